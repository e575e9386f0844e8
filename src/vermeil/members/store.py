"""Keeps a slow member's work between runs.

    STORE/MEMBER/layer-KEY/BATCH.jsonl   one native file per batch
    STORE/MEMBER/model-KEY/              what it learnt from the gold, or replies in unfinished batches

A model's key covers the member's settings and the gold. A layer's key covers the text too.
"""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import utime
from pathlib import Path

import orjson

from vermeil.corpus import Corpus
from vermeil.corpus.table import EMPTY
from vermeil.digests import SHORT_DIGEST_LENGTH, bytes_digest, value_digest
from vermeil.errors import InputError
from vermeil.files.output import atomic_write
from vermeil.files.source import Source
from vermeil.formats import native

FORMAT_VERSION = 1
MAX_STORED_VERSIONS = 3  # A member keeps its most recently used layers and models.
_STORED_FILE = re.compile(
    rf"[0-9a-f]{{{SHORT_DIGEST_LENGTH}}}\.jsonl|model\.json|arrays\.safetensors"
)


def short_digest(*values: object) -> str:
    return value_digest(*values)[:SHORT_DIGEST_LENGTH]


def corpus_digest(corpus: Corpus) -> str:
    return bytes_digest(map(native.to_lines, corpus.batches()))[:SHORT_DIGEST_LENGTH]


class MemberStore:
    """One member's stored work for one gold and one text, which is divided into `batches`."""

    def __init__(
        self, store: Path, name: str, settings: str, gold: Corpus, batches: Sequence[Corpus]
    ):
        self._root = store / _folder_name(name)
        learnt = short_digest(FORMAT_VERSION, settings, corpus_digest(gold))
        self._batches = batches
        self._files = [f"{short_digest(learnt, corpus_digest(batch))}.jsonl" for batch in batches]
        self._layer_folder = self._root / f"layer-{short_digest(self._files)}"
        self.model_folder = self._root / f"model-{learnt}"

    def get(self, number: int) -> Corpus | None:
        """Return the layer over a batch, even if it was stored as a part of another text."""
        own = self._layer_folder / self._files[number]
        for path in [own] if own.exists() else self._root.glob(f"layer-*/{own.name}"):
            with suppress(InputError):  # A damaged file is made again.
                layer = Corpus.concat(native.read(Source(path, {"encoding": "utf-8"})))
                if layer.texts == self._batches[number].texts:
                    if path != own:
                        self.put(number, layer)
                    return layer
        return None

    def put(self, number: int, layer: Corpus) -> None:
        bare = replace(layer, tokens=EMPTY, sentences=EMPTY, extras=[None] * len(layer))
        with atomic_write(self._layer_folder / self._files[number], cache=True) as stream:
            stream.write(native.to_lines(bare))

    def clear_stale(self) -> None:
        """Remove old work. Call it only after success, so that failures never evict good work."""
        now = time.time_ns()
        for kind, current in (("layer", self._layer_folder), ("model", self.model_folder)):
            if current.exists():
                utime(current, ns=(now, now))
            folders = self._root.glob(f"{kind}-{'[0-9a-f]' * SHORT_DIGEST_LENGTH}")
            by_use = sorted(folders, key=lambda path: (path == current, path.stat().st_mtime_ns))
            for stale in by_use[:-MAX_STORED_VERSIONS]:
                _clear(stale)


class StoredReplies:
    """A language model's replies about one batch, kept until the batch's layer is stored.

    Each is appended to a file as it arrives, so that no way of stopping loses what was paid for.
    Without a `folder`, nothing is kept.
    """

    _lock = threading.Lock()

    def __init__(self, folder: Path | None, batch: Corpus):
        self._file = folder and folder / f"{short_digest(list(batch.texts))}.jsonl"
        self._replies: dict[str, str] = {}
        if self._file and self._file.exists():
            for line in self._file.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill may have cut the line short.
                    self._replies.update(orjson.loads(line))

    def get(self, passage: str) -> str | None:
        return self._replies.get(passage)

    def add(self, passage: str, reply: str) -> None:
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self._file.open("ab") as stream:
                stream.write(b"\n" + orjson.dumps({passage: reply}))

    def clear(self) -> None:
        if self._file:
            self._file.unlink(missing_ok=True)


def _clear(folder: Path) -> None:
    """Remove the stored work, and the folder too unless someone has put other files in it."""
    with suppress(OSError):
        for file in list(folder.iterdir()):
            if _STORED_FILE.fullmatch(file.name):
                file.unlink()
        folder.rmdir()


def _folder_name(name: str) -> str:
    """Leave the member's options out of the name, so that new settings replace old ones."""
    plain = re.sub(r"^(\w+)\[.*?\]", r"\1", name)
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', plain)[:60].strip('-') or 'member'}-{short_digest(plain)[:8]}"

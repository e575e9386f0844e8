"""Runs a study's trials on several cores, and keeps each one so that a stopped study resumes."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun, log, muted, track
from vermeil.files.output import atomic_write
from vermeil.own_code import code_digest
from vermeil.parallel import ordered_map

T = TypeVar("T")

Name = tuple[str | int, ...]
Measured = dict[Name, NDArray[Any]]
Trial = Callable[[], Measured]

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """What the trials measured, in the order in which they were listed."""

    measured: list[Measured]

    def __getitem__(self, name: Name) -> list[NDArray[Any]]:
        """One array from each trial that has `name`: the repeats."""
        return [own[name] for own in self.measured if name in own]

    def joined(self, *name: str | int) -> list[NDArray[Any]]:
        """The trials as folds of one repeat."""
        return [np.concatenate(self[name])] if self[name] else []

    def mean(self, *name: str | int) -> int | None:
        return round(float(np.mean(self[name]))) if self[name] else None


@dataclass(frozen=True)
class Trials:
    """`folder` is particular to the data and to the settings that change a trial's result."""

    folder: Path | None
    jobs: int | None

    def run(self, trials: Mapping[str, Trial]) -> Record:
        done = {key: own for key in trials if (own := self._kept(key)) is not None}
        if done:
            log.info(f"{len(done):,} of {count_noun(len(trials), 'trial')} were already done.")

        def run_one(key: str) -> tuple[str, Measured]:
            with muted():
                measured = trials[key]()
            self._keep(key, measured)
            return key, measured

        left = [key for key in trials if key not in done]
        done.update(track(ordered_map(run_one, left, self.jobs), "Trials", len(left)))
        return Record([done[key] for key in trials])

    def _keep(self, key: str, measured: Measured) -> None:
        if self.folder:
            packed, names = io.BytesIO(), np.frombuffer(orjson.dumps(list(measured)), np.uint8)
            np.savez_compressed(packed, *measured.values(), names=names)
            with atomic_write(self.folder / f"{key}.npz", cache=True) as stream:
                stream.write(packed.getvalue())

    def _kept(self, key: str) -> Measured | None:
        if not (self.folder and (path := self.folder / f"{key}.npz").is_file()):
            return None
        try:
            with path.open("rb") as stream, np.load(stream) as arrays:
                names = orjson.loads(arrays["names"].tobytes())
                return {tuple(name): arrays[f"arr_{i}"] for i, name in enumerate(names)}
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            log.warning(f"{path} is damaged, so that trial is run again.")
            return None


def digest(settings: Mapping[str, Any], corpora: Iterable[Corpus | None]) -> str:
    """Changes whenever a kept trial could be out of date."""
    parts: list[Any] = [FORMAT, code_digest(), settings]
    for corpus in corpora:
        parts.append(corpus and corpus.texts)
        for table in (corpus.spans, corpus.tokens, corpus.sentences) if corpus else ():
            columns = np.stack([table.doc, table.start, table.end, table.label])
            parts += [table.labels, hashlib.sha256(columns.tobytes()).hexdigest()]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def once(make: Callable[[], T]) -> Callable[[], T]:
    """Work that trials share. It is done when one first needs it, so never if all were kept."""
    cached, lock = cache(make), Lock()

    def made() -> T:
        with lock:
            return cached()

    return made

"""Short names for content, which change when it does."""

import hashlib
import os
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.files.output import PathName
from vermeil.formats import native

DIGEST_LENGTH = 24


def digest(*parts: object) -> str:
    """Of plain values: strings, numbers, and lists and dictionaries of them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:DIGEST_LENGTH]


def corpus_digest(corpus: Corpus) -> str:
    total = hashlib.sha256()
    for batch in corpus.batches():
        total.update(native.to_lines(batch))
    return total.hexdigest()[:DIGEST_LENGTH]


def content_digest(path: PathName) -> str:
    """Of a file, or of the names and content of the files below a folder."""
    root = Path(path)
    if root.is_dir():
        names = sorted(name for name in os.listdir(root) if not _is_incidental(name))  # noqa: PTH208
        return digest([(name, content_digest(root / name)) for name in names])
    if not root.is_file():
        return digest(None)
    with root.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]


def _is_incidental(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"

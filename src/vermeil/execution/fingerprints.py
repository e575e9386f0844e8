"""Digests of everything that a shard's bytes depend on."""

import hashlib
from collections.abc import Mapping

import numpy as np

from vermeil.corpus import Corpus
from vermeil.execution.places import files_read
from vermeil.files.provenance import file_digest
from vermeil.io.inputs import Part


def digest(*values: object) -> str:
    """Of plain data and arrays. Anything else is an error, as its `repr` may leave things out."""
    return hashlib.sha256(ascii(_plain(values)).encode()).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, set | frozenset):
        return sorted(value)
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    raise TypeError(f"a fingerprint holds plain data and arrays, not {type(value).__name__}")


def content_digest(part: Part) -> str | None:
    """Of the bytes, since a file can change and keep its size and time."""
    if isinstance(part, Corpus):
        return None
    return digest([file_digest(path) for path in files_read(part)])


def input_digest(part: Part, content: str | None) -> str | None:
    """Of the content, and of all else about the input that its shard depends on."""
    if isinstance(part, Corpus):
        return None
    place = part.name, part.stem, part.root is None, bool(part.archive)
    return digest(place, part.superseded, content)

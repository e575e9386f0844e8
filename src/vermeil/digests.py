"""SHA-256 digests of bytes, plain values, files and Vermeil's own source.

Digests name cached work and detect changed files. Many are stored on disk, so changing how one is
computed makes that work stale. Each function returns 64 hexadecimal digits, which callers may cut.
The fast 64-bit hashes of words and texts are in `compiled/hashing.py`.
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path

SHORT_DIGEST_LENGTH = 24  # 96 bits: short enough for a file name, and safe from chance collisions
_READ_BYTES = 1 << 16


def bytes_digest(data: bytes | Iterable[bytes]) -> str:
    """Return the digest of some bytes, which may come in several chunks."""
    digest = hashlib.sha256()
    for chunk in [data] if isinstance(data, bytes) else data:
        digest.update(chunk)
    return digest.hexdigest()


def value_digest(*values: object) -> str:
    """Return the digest of strings, numbers, arrays, and lists, sets and dictionaries of them.

    Any other object raises `TypeError`, because its `repr` may leave out part of its state.
    """
    return bytes_digest(ascii(_plain_value(values)).encode())


def file_chunks(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Yield a file's bytes, a little at a time."""
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        yield from iter(partial(stream.read, _READ_BYTES), b"")


def file_digest(path: str | os.PathLike[str]) -> str:
    """Return the digest of a file's bytes."""
    # `hashlib.file_digest` clears a large buffer for each file, which is slow for many small ones.
    return bytes_digest(file_chunks(path))


def path_digest(path: str | os.PathLike[str]) -> str:
    """Return a short digest of a file, or of the names and contents of everything in a folder.

    Hidden files and `__pycache__` do not count. All missing paths have the same digest.
    """
    root = Path(path)
    if root.is_dir():
        names = sorted(child.name for child in root.iterdir())
        names = [name for name in names if not name.startswith(".") and name != "__pycache__"]
        digest = value_digest([(name, path_digest(root / name)) for name in names])
    else:
        digest = file_digest(root) if root.is_file() else value_digest(None)
    return digest[:SHORT_DIGEST_LENGTH]


@cache
def code_digest() -> str:
    """Return the digest of Vermeil's source, which can change while the version number does not."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return bytes_digest(bytes.fromhex(file_digest(file)) for file in files)


def _plain_value(value: object) -> object:
    """Return `value` in a form whose `repr` is complete and the same in every process."""
    numpy = sys.modules.get("numpy")  # no value can be an array until NumPy has been imported
    if numpy and isinstance(value, numpy.ndarray | numpy.generic) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, bytes_digest(value.tobytes())
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = map(_plain_value, value)
        return list(items) if isinstance(value, list) else tuple(items)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a digest is made from plain data and arrays, not {type(value).__name__}")

"""Finds a cache folder that only the user can write to, even when the user has no home."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def user_cache_folder() -> Path | None:
    """Return `~/.cache/vermeil`, or else a folder among the temporary files, or else None.

    Numba's caches hold pickles and machine code, so whoever can write them can run code as the
    user. A folder that someone else owns, or could change or replace, is therefore skipped.
    """
    for folder in _candidates():
        with suppress(OSError):
            folder.parent.mkdir(0o700, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
            if _is_private(folder) and is_writable(folder):
                return folder
    return None


def is_writable(folder: Path) -> bool:
    """Return whether files can be made in the folder, which is created if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _candidates() -> Iterator[Path]:
    with suppress(RuntimeError):  # there is no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vermeil")
    with suppress(OSError):  # there is no temporary folder
        user = "" if sys.platform == "win32" else f"-{os.getuid()}"
        yield Path(tempfile.gettempdir(), f"vermeil-cache{user}")


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":
        return True  # both places lie in the user's profile
    own, parent = folder.lstat(), folder.parent.stat()
    others_write = stat.S_IWGRP | stat.S_IWOTH
    can_be_replaced = parent.st_uid not in (0, os.getuid()) or (
        parent.st_mode & others_write and not parent.st_mode & stat.S_ISVTX
    )
    is_own = stat.S_ISDIR(own.st_mode) and own.st_uid == os.getuid()
    return is_own and not own.st_mode & others_write and not can_be_replaced

"""Hidden staging folders for work in progress, which a later run clears if their owner was killed.

The owner holds a lock, and the system drops it when the owner ends, however that happens. Where
there are no locks (Windows, some network mounts) no folder is ever treated as abandoned.
"""

import os
import secrets
import shutil
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

if sys.platform != "win32":
    import fcntl

_SUFFIX, _LOCK, _EARLIER = ".partial", "lock", "earlier"


def lock(file: IO[bytes], *, shared: bool = False, wait: bool = True) -> bool:
    """Lock `file` until it is closed, or return False if its file system has no locks.

    Without `wait`, raise BlockingIOError if someone else holds it.
    """
    if sys.platform == "win32":
        return False
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True


def is_staged(path: Path) -> bool:
    """Return whether `path` lies in a staging folder, and so is a part of some unfinished output."""
    return any(part.startswith(".") and part.endswith(_SUFFIX) for part in path.parent.parts)


class StagingFolder:
    """A new folder beside `target`. It lasts until it is closed or no longer referred to."""

    def __init__(self, target: Path, mode: int = 0o777):
        target.parent.mkdir(parents=True, exist_ok=True)
        prefix = f".{target.name[:50]}."
        _clear_abandoned(target.parent, prefix)
        lock_file = None
        while lock_file is None:
            self.folder = target.with_name(f"{prefix}{secrets.token_hex(6)}{_SUFFIX}")
            self.folder.mkdir(mode)
            lock_file = _lock_folder(self.folder)
        self.close = weakref.finalize(self, _release, self.folder, lock_file, os.getpid())

    @classmethod
    def temporary(cls) -> Self:
        """Make a private staging folder among the system's temporary files."""
        return cls(Path(tempfile.gettempdir(), "vermeil"), 0o700)

    def set_aside(self, path: Path) -> Path:
        """Move `path` in here. Whoever clears this folder puts it back unless it was replaced."""
        (self.folder / _EARLIER).mkdir(exist_ok=True)
        shutil.rmtree(self.folder / _EARLIER / path.name, ignore_errors=True)
        return path.rename(self.folder / _EARLIER / path.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _lock_folder(folder: Path) -> IO[bytes] | None:
    """Return the folder's locked file, or None if another run cleared the folder just before."""
    with suppress(FileNotFoundError):
        file = (folder / _LOCK).open("ab")
        lock(file)
        if (folder / _LOCK).exists() and os.fstat(file.fileno()).st_nlink:
            return file
        file.close()
    return None


def _release(folder: Path, lock_file: IO[bytes], owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's folder alone
        with lock_file:
            _restore_and_delete(folder)
        shutil.rmtree(folder, ignore_errors=True)  # NFS keeps a folder while a file in it is open


def _restore_and_delete(folder: Path) -> None:
    """Put back whatever was set aside and never replaced, and delete the rest."""
    for earlier in (folder / _EARLIER).glob("*"):
        if not (folder.parent / earlier.name).exists():
            with suppress(OSError):
                earlier.rename(folder.parent / earlier.name)
    shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned(parent: Path, prefix: str) -> None:
    with suppress(PermissionError):  # a folder can be writable without being readable
        for name in os.listdir(parent):  # noqa: PTH208
            if name.startswith(prefix) and name.endswith(_SUFFIX):
                with suppress(OSError):
                    _clear_if_abandoned(parent / name)


def _clear_if_abandoned(folder: Path) -> None:
    if sys.platform != "win32" and folder.lstat().st_uid == os.getuid() and not folder.is_symlink():
        with (folder / _LOCK).open("ab") as file:
            if lock(file, wait=False):
                _restore_and_delete(folder)

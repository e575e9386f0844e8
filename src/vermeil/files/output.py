"""Atomic writing: an output appears whole or not at all, and never in place of an input.

Every file and folder is put in place by the same four steps:

1. It is written in a staging folder beside its place (`staging`).
2. What is there now is backed up, unless it is the command's own unchanged output (`backups`).
3. The command, its inputs and the new digests are recorded (`invocation`, `provenance`).
4. It is renamed into place.
"""

import ctypes
import errno
import gzip
import io
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, cast

from vermeil.digests import file_digest
from vermeil.errors import InputError, is_out_of_room
from vermeil.files.backups import back_up, backup_reason, duplicate
from vermeil.files.invocation import current_invocation
from vermeil.files.provenance import (
    HIDDEN_FOLDERS,
    FileDigests,
    OutputRecord,
    delete_records,
    digest_files,
    list_files,
    load_records,
    save_records,
    top_entry,
)
from vermeil.files.staging import StagingFolder, is_staged

PathName = str | os.PathLike[str]

_MAX_SYNCED_FILES = 100  # in one folder, since a million documents would each wait for the disk
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # Linux's constants for renameat2
_GZIP_LEVEL = 3


def refuse_replacing(output: PathName, inputs: Iterable[PathName]) -> None:
    """Raise if writing the file or folder `output` would destroy one of `inputs`."""
    target = Path(output).resolve()
    if output == "-" or not target.exists():
        return
    for name in inputs:
        path = Path(name).resolve()
        if name != "-" and path.exists() and (path.samefile(target) or path.is_relative_to(target)):
            raise InputError.at(
                output,
                None,
                f"writing here would replace the input {name}",
                "Choose another output.",
            )


@contextmanager
def name_in_errors(output: PathName) -> Iterator[None]:
    """Make an error in writing name `output`, where it would name a staged file or nothing."""
    try:
        yield
    except OSError as error:
        if is_out_of_room(error) or ".partial" in str(error.filename):
            error.filename = str(output)
        raise


@contextmanager
def atomic_write(output: PathName, *, cache: bool = False) -> Iterator[IO[bytes]]:
    """Open a stream that becomes `output` if the block ends without an error.

    `-` stands for standard output, and a name that ends in `.gz` is compressed.
    A `cache` file has a digest for its name and holds no one's work, so it needs no record.
    """
    if output == "-" and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write may stop half-way without an error.
        with os.fdopen(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
        return
    if output == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(output).is_dir():
        raise InputError.at(output, None, "this is a folder", "Name a file.")
    if Path(output).exists() and not Path(output).is_file():  # a pipe or device cannot be replaced
        with Path(output).open("wb") as stream:
            yield stream
        return
    path = Path(output).resolve()
    with name_in_errors(output), StagingFolder(path) as staging:
        staged = staging.folder / "new"
        with staged.open("wb") as stream:
            if path.exists():
                shutil.copymode(path, staged)
            if os.fspath(output).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if cache or is_staged(path):
            staged.replace(path)
        else:
            publish(staged, path)


def publish(
    staged: Path, path: Path, inputs: Collection[Path] | None = None, digest: str | None = None
) -> None:
    """Move the finished file `staged` out of its staging folder to `path`.

    `inputs` are what it was made from, by default those of the running command. Pass its `digest`,
    if known, to save reading it again.
    """
    new = {"": digest or file_digest(staged)}
    while True:
        stats = _file_stats(path)
        old, records = digest_files(path), load_records(path)
        if reason := backup_reason(old, new, records):
            back_up(path, old, path, reason, staged.parent)
        _record_output(path, old, new, records, inputs, staged.parent)
        if _file_stats(path) == stats:  # or else someone has saved the file meanwhile
            break
    staged.replace(path)


def _record_output(
    path: Path,
    old: FileDigests,
    new: FileDigests,
    records: list[OutputRecord],
    inputs: Collection[Path] | None,
    staging: Path,
) -> OutputRecord:
    """Save the record of `new` beside that of `old`, so that either is known after a kill."""
    record = current_invocation.get().record_output(path, new, inputs)
    earlier = [other for other in records if other.digests.items() <= old.items()] or records
    save_records([record, *earlier[:1]] if old != new else [record], staging)
    return record


def _file_stats(path: Path) -> dict[str, tuple[int, int, int]]:
    """Return each file's inode, size and time, which are quicker to compare than its bytes."""
    stats = ((key, os.lstat(file)) for key, file in list_files(path))
    return {key: (status.st_ino, status.st_size, status.st_mtime_ns) for key, status in stats}


def remove_output(output: PathName, reason: str | None = None) -> None:
    """Remove a file or folder. It is backed up as if it were replaced, or always with a `reason`."""
    path = Path(output).parent.resolve() / Path(output).name
    with name_in_errors(output), StagingFolder(path) as staging, suppress(FileNotFoundError):
        old = digest_files(path)
        if old and (reason := reason or backup_reason(old, {}, load_records(path))):
            back_up(path, old, path, reason, staging.folder)
        path.rename(staging.folder / "removed")
        delete_records(path)


def recorded_files(output: PathName) -> set[str]:
    """Return the files that the running command is known to have written at `output`."""
    command, records = current_invocation.get().command, load_records(Path(output).resolve())
    return {name for record in records if record.command == command for name in record.digests}


def check_replaceable(output: PathName, is_ours: Callable[[Path], bool]) -> None:
    """Raise unless `output` is absent, an empty folder, or a folder whose entries are all ours."""
    path = Path(output)
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.stat().st_mode) or not all(
            entry.name in HIDDEN_FOLDERS or is_ours(entry) for entry in path.iterdir()
        ):
            cause = "it exists and holds something else, which would be lost"
            raise InputError.at(output, None, cause, "Choose a new or empty folder.")


@contextmanager
def atomic_folder(
    output: PathName, is_ours: Callable[[Path], bool], *, keep_others: bool = False
) -> Iterator[Path]:
    """Make an empty folder that becomes `output` if the block ends without an error.

    An existing folder is refused unless `is_ours` accepts all its entries. With `keep_others`,
    those that the command has written neither now nor before stay in it.
    """
    check_replaceable(output, is_ours)
    path = Path(output).resolve()
    with name_in_errors(output), StagingFolder(path) as staging:
        staged = staging.folder / "new"
        staged.mkdir()
        with suppress(FileNotFoundError):
            shutil.copymode(path, staged)
        yield staged
        for file in islice(filter(Path.is_file, staged.iterdir()), _MAX_SYNCED_FILES):
            with file.open("ab") as stream:
                os.fsync(stream.fileno())
        if is_staged(path):
            staged.rename(path)
            return
        check_replaceable(output, is_ours)
        _publish_folder(staged, path, staging, keep_others)


def _publish_folder(staged: Path, path: Path, staging: StagingFolder, keep_others: bool) -> None:
    """Do for a folder what `publish` does for a file."""
    new, records = digest_files(staged), load_records(path)
    ours = set(map(top_entry, (*new, *recorded_files(path))))
    checked_stats, old = {}, {}
    with suppress(FileNotFoundError):  # there is no earlier folder, or another run is replacing it
        stats, names = _file_stats(path), {entry.name for entry in path.iterdir()}
        kept = names - ours if keep_others else names & set(HIDDEN_FOLDERS)
        for name in kept:
            duplicate(path / name, staged / name)
        old = digest_files(path, exclude=kept)
        if reason := backup_reason(old, new, records):
            back_up(path, old, path, reason, staging.folder)
        checked_stats = stats
    record = _record_output(path, old, new, records, None, staging.folder)

    def back_up_late_changes(replaced: Path, successor: Path) -> None:
        """Digesting a large folder takes long enough for someone to save a file in it."""
        if _file_stats(replaced) != checked_stats:
            late, current = digest_files(replaced), {}
            with suppress(FileNotFoundError):
                current = digest_files(successor)
            if reason := backup_reason(late, current, load_records(path) + records):
                back_up(replaced, late, path, reason, staging.folder)

    # This repeats only if another run has just put its own folder there.
    while not _try_rename(staged, path):
        if _try_exchange(staged, path):
            try:
                back_up_late_changes(staged, path)
            except BaseException:
                _try_exchange(staged, path)
                raise
            break
        with suppress(FileNotFoundError):
            back_up_late_changes(staging.set_aside(path), staged)
    with suppress(OSError):  # this only drops the record of the folder that is now gone
        save_records([record], staging.folder)


def _try_rename(folder: Path, target: Path) -> bool:
    """Rename a folder, or return False if a folder that is not empty is in the way."""
    try:
        folder.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _try_exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, as Linux can on local disks, or return False."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(swap and not swap(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE))

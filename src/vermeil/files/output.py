"""Output that appears whole or not at all, and never in place of an input.

All output is put in place here. A command replaces only its own unchanged output in silence, and
keeps a backup of anything else.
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

from vermeil.errors import InputError, is_out_of_room
from vermeil.files.backups import back_up, duplicate, reason_to_keep
from vermeil.files.provenance import (
    HOUSEKEEPING,
    Contents,
    Record,
    contents_of,
    file_digest,
    files_in,
    forget,
    new_record,
    records_of,
    running,
    save_records,
)
from vermeil.files.staging import StagingFolder, is_scratch

PathName = str | os.PathLike[str]

_MOST_SYNCED = 100  # files of a folder; a million documents would each wait for the disk
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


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
def errors_naming(output: PathName) -> Iterator[None]:
    """Let a failure to write name `output`, and not a hidden file or none."""
    try:
        yield
    except OSError as error:
        if is_out_of_room(error) or ".partial" in str(error.filename):
            error.filename = str(output)
        raise


@contextmanager
def atomic_write(output: PathName, *, cache: bool = False) -> Iterator[IO[bytes]]:
    """A stream that becomes `output` when the block ends well. `-` and `.gz` work.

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
    with errors_naming(output), StagingFolder(path) as scratch:
        partial = scratch.folder / "new"
        with partial.open("wb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            if os.fspath(output).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 3, stream, mtime=0) as compressed:
                    yield cast(IO[bytes], compressed)
            else:
                yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if cache or is_scratch(path):
            partial.replace(path)
        else:
            publish(partial, path)


def publish(
    staged: Path, path: Path, inputs: Collection[Path] | None = None, digest: str | None = None
) -> None:
    """Move the finished file `staged` out of its scratch folder to `path`.

    `inputs` are what it was made from, by default those of the running command. `digest` saves
    reading it again.
    """
    new = {"": digest or file_digest(staged)}
    seen = None
    while seen != (seen := _stamps(path)):  # again if it was saved while it was being read
        old, records = contents_of(path), records_of(path)
        if reason := reason_to_keep(old, new, records):
            back_up(path, old, path, reason, staged.parent)
        _record(path, old, new, records, inputs, staged.parent)
    staged.replace(path)


def _record(
    path: Path,
    old: Contents,
    new: Contents,
    records: list[Record],
    inputs: Collection[Path] | None,
    scratch: Path,
) -> Record:
    """The record of `old` stays beside that of `new`, so that either is known after a kill."""
    running.get().note_written(path)
    record = new_record(path, new, running.get().inputs if inputs is None else inputs)
    earlier = [own for own in records if own.contents.items() <= old.items()] or records
    save_records([record, *earlier[:1]] if old != new else [record], scratch / "record")
    return record


def _stamps(path: Path) -> dict[str, tuple[int, int, int]]:
    """What saving a file changes, which is quicker to compare than its bytes."""
    found = ((name, os.lstat(file)) for name, file in files_in(path))
    return {name: (own.st_ino, own.st_size, own.st_mtime_ns) for name, own in found}


def remove_output(output: PathName, reason: str | None = None) -> None:
    """Remove a file or folder. A backup is kept as on replacing it, or always given a `reason`."""
    path = Path(output).parent.resolve() / Path(output).name
    with errors_naming(output), StagingFolder(path) as scratch, suppress(FileNotFoundError):
        old = contents_of(path)
        if old and (reason := reason or reason_to_keep(old, {}, records_of(path))):
            back_up(path, old, path, reason, scratch.folder)
        path.rename(scratch.folder / "removed")
        forget(path)


def written_before(output: PathName) -> set[str]:
    """The files that the running command is known to have written at `output`."""
    own = [r for r in records_of(Path(output).resolve()) if r.command == running.get().command]
    return {name for record in own for name in record.contents}


def check_replaceable(output: PathName, is_ours: Callable[[Path], bool]) -> None:
    """Raise unless `output` is absent, an empty folder, or a folder whose entries are all ours."""
    path = Path(output)
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(path.stat().st_mode) or not all(
            entry.name in HOUSEKEEPING or is_ours(entry) for entry in path.iterdir()
        ):
            cause = "it exists and holds something else, which would be lost"
            raise InputError.at(output, None, cause, "Choose a new or empty folder.")


@contextmanager
def atomic_folder(
    output: PathName, is_ours: Callable[[Path], bool], *, keep_others: bool = False
) -> Iterator[Path]:
    """An empty folder that becomes `output` when the block ends well.

    An existing folder is refused unless `is_ours` accepts all its entries. With `keep_others`,
    those that the command has written neither now nor before stay in it.
    """
    check_replaceable(output, is_ours)
    path = Path(output).resolve()
    with errors_naming(output), StagingFolder(path) as scratch:
        partial = scratch.folder / "new"
        partial.mkdir()
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        yield partial
        for file in islice(filter(Path.is_file, partial.iterdir()), _MOST_SYNCED):
            with file.open("ab") as stream:
                os.fsync(stream.fileno())
        if is_scratch(path):
            partial.rename(path)
            return
        check_replaceable(output, is_ours)
        _publish_folder(partial, path, scratch, keep_others)


def _publish_folder(partial: Path, path: Path, scratch: StagingFolder, keep_others: bool) -> None:
    new, records = contents_of(partial), records_of(path)
    ours = {name.partition("/")[0] for name in (*new, *written_before(path))}
    seen, old = {}, {}
    with suppress(FileNotFoundError):  # there is no earlier folder, or another run is replacing it
        stamps, names = _stamps(path), {entry.name for entry in path.iterdir()}
        staying = names - ours if keep_others else names & set(HOUSEKEEPING)
        for name in staying:
            duplicate(path / name, partial / name)
        old = contents_of(path, staying)
        if reason := reason_to_keep(old, new, records):
            back_up(path, old, path, reason, scratch.folder)
        seen = stamps
    record = _record(path, old, new, records, None, scratch.folder)

    def keep_late_changes(replaced: Path, successor: Path) -> None:
        """Reading a large folder takes long enough for someone to save a file in it."""
        if _stamps(replaced) != seen:
            late, now = contents_of(replaced), {}
            with suppress(FileNotFoundError):
                now = contents_of(successor)
            if reason := reason_to_keep(late, now, records_of(path) + records):
                back_up(replaced, late, path, reason, scratch.folder)

    while not _renamed(partial, path):  # again only if another run has just put its own there
        if _exchanged(partial, path):
            try:
                keep_late_changes(partial, path)
            except BaseException:
                _exchanged(partial, path)
                raise
            break
        with suppress(FileNotFoundError):
            keep_late_changes(scratch.set_aside(path), partial)
    with suppress(OSError):  # this only drops the record of the folder that is now gone
        save_records([record], scratch.folder / "record")


def _renamed(folder: Path, target: Path) -> bool:
    try:
        folder.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _exchanged(one: Path, other: Path) -> bool:
    """Swap two folders in one step, as Linux can on local disks."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(swap and not swap(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE))

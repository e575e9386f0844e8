"""Which command wrote an output, from what, and with what content.

The records lie in a hidden folder beside the output, so they move with it and leave its bytes
alone. A record that is lost or damaged costs a needless backup and nothing else.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vermeil.feedback import count_noun, log

RECORDS, BACKUPS = ".vermeil", ".vermeil-backups"
HOUSEKEEPING = (RECORDS, BACKUPS)

# A digest for each file of a folder, by its relative path. A lone file is under "".
Contents = dict[str, str]


@dataclass(frozen=True)
class Invocation:
    """The command that is running. All paths are resolved."""

    command: str
    inputs: frozenset[Path] = frozenset()  # its main ones, without gold or models
    earlier_outputs: frozenset[Path] = frozenset()  # its own, which lie among those inputs
    # The same for each other folder that it reads, such as that of the gold.
    other_folders: dict[Path, frozenset[Path]] = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)

    def left_out_of(self, folder: Path) -> frozenset[Path]:
        """The command's outputs, from this run or earlier, in a folder that it is about to read."""
        real = folder.resolve()
        return self._earlier_in(real) | {path for path in self.written if real in path.parents}

    def note_written(self, output: Path) -> None:
        if self is not _DIRECT_CALL:
            self.written.add(output)

    def _earlier_in(self, real: Path) -> frozenset[Path]:
        if real in self.inputs or self is _DIRECT_CALL:
            return self.earlier_outputs
        if real not in self.other_folders:
            # An edited one is a person's work, which may well be meant as gold.
            self.other_folders[real] = found = frozenset(
                own.output
                for own in records_below(real)
                if own.command == self.command
                and real in own.inputs
                and contents_of(own.output) == own.contents
            )
            self.report_passing_over(found)
        return self.other_folders[real]

    def report_passing_over(self, outputs: frozenset[Path]) -> None:
        if outputs:
            what, first = count_noun(len(outputs), "earlier output"), shown(min(outputs))
            log.warning(
                f"Passed over {what} of `{self.command}` among the inputs (first: {first})."
            )


def is_within(path: Path, places: frozenset[Path]) -> bool:
    if not places:
        return False
    real = path.resolve()
    return not places.isdisjoint([real, *real.parents])


def shown(path: Path) -> Path:
    """The path as it is written in messages."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


# Outside any command, the writer is a direct call such as `vermeil.write` or `vermeil.save`.
_DIRECT_CALL = Invocation("write")
running = ContextVar("running", default=_DIRECT_CALL)


@dataclass(frozen=True)
class Record:
    output: Path
    command: str
    relative_inputs: list[str]
    contents: Contents

    @cached_property
    def inputs(self) -> list[Path]:
        return [Path(os.path.normpath(self.output.parent / name)) for name in self.relative_inputs]


def file_digest(path: str | Path) -> str:
    # `hashlib.file_digest` clears a large buffer for each file, which is slow for many small ones.
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        while chunk := stream.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()


def files_in(path: Path) -> Iterator[tuple[str, str]]:
    """The key in `Contents` and the path of each file. Links are not followed."""

    def below(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                yield from below(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.path

    if path.is_dir() and not path.is_symlink():
        yield from below(str(path), "")
    elif os.path.lexists(path):
        yield "", str(path)


def contents_of(path: Path, leaving_out: Container[str] = ()) -> Contents:
    """Every byte is read, since an edit can keep a file's size and time."""
    files = (own for own in files_in(path) if own[0].partition("/")[0] not in leaving_out)
    return {name: _digest(file) for name, file in files}


def _digest(file: str) -> str:
    if os.path.islink(file):  # noqa: PTH114
        return f"link to {os.readlink(file)}"  # noqa: PTH115
    return file_digest(file) if os.path.isfile(file) else "special"  # noqa: PTH113


def make_hidden_folder(folder: Path) -> None:
    """Everyone who can write beside the folder can write in it, as a team's shared folder needs."""
    if not folder.parent.exists():
        make_hidden_folder(folder.parent)
    with suppress(FileExistsError):
        folder.mkdir()
        with suppress(OSError):  # some file systems have no modes
            shutil.copymode(folder.parent, folder)


def _record_file(output: Path) -> Path:
    key = hashlib.sha256(os.fsencode(output.name)).hexdigest()[:24]
    return output.parent / RECORDS / "outputs" / key


def _loaded(file: Path) -> list[Record]:
    try:
        return [
            Record(
                file.parents[2] / own["name"],
                own["command"],
                list(own["inputs"]),
                dict(own["sha256"]),
            )
            for own in json.loads(file.read_bytes())
        ]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def records_of(output: Path) -> list[Record]:
    """The latest record first, then that of the output which it was about to replace."""
    return _loaded(_record_file(output))


def records_below(folder: Path) -> Iterator[Record]:
    """The latest record of each output in the folder and its visible subfolders."""
    for parent, folders, _ in os.walk(folder):
        for file in Path(parent, RECORDS, "outputs").glob("*") if RECORDS in folders else ():
            yield from _loaded(file)[:1]
        folders[:] = [name for name in folders if not name.startswith(".")]


def new_record(output: Path, contents: Contents, inputs: Iterable[Path]) -> Record:
    around = running.get().other_folders.keys() & output.parents
    relative = sorted(relative_path(path, output.parent) for path in {*inputs, *around})
    return Record(output, running.get().command, relative, contents)


def relative_path(path: Path, start: Path) -> str:
    """Windows has no relative path to another drive, so that one stays absolute."""
    return os.path.relpath(path, start) if path.drive == start.drive else str(path)


def save_records(records: list[Record], draft: Path) -> None:
    """Replace an output's records in one step, by way of the temporary file `draft`."""
    rows = [
        {
            "name": own.output.name,
            "command": own.command,
            "inputs": own.relative_inputs,
            "sha256": own.contents,
        }
        for own in records
    ]
    draft.write_text(json.dumps(rows, sort_keys=True), "ascii")
    file = _record_file(records[0].output)
    with suppress(PermissionError):  # another user's records must not stop this user's output
        make_hidden_folder(file.parent)
        draft.replace(file)


def forget(output: Path) -> None:
    _record_file(output).unlink(missing_ok=True)

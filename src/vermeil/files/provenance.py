"""The hidden folder in which Vermeil records what it wrote.

    FOLDER/.vermeil/outputs/KEY   the command, inputs and digests of one output in FOLDER
    FOLDER/.vermeil/pending/KEY   the input of one shard that a run has still to write
    FOLDER/.vermeil/receipts/     what each shard was made from (see `execution.shard_folder`)

The records lie beside the outputs, so they move with them and leave their bytes alone. `backups`
uses them to tell a person's work from Vermeil's, and `invocation` to keep a command from reading
its own output. A record that is lost or damaged costs a needless backup and nothing else.
"""

import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from vermeil.digests import SHORT_DIGEST_LENGTH, bytes_digest, file_digest
from vermeil.errors import InputError
from vermeil.feedback import count_noun

RECORDS_FOLDER, BACKUPS_FOLDER = ".vermeil", ".vermeil-backups"
HIDDEN_FOLDERS = (RECORDS_FOLDER, BACKUPS_FOLDER)

# The digest of each file in a folder, by its relative path. A single file has the key "".
FileDigests = dict[str, str]


@dataclass(frozen=True)
class OutputRecord:
    """Which command wrote a file or folder, from which inputs, and with what content."""

    output: Path
    command: str
    relative_inputs: list[str]
    digests: FileDigests

    @classmethod
    def create(
        cls, output: Path, command: str, inputs: Iterable[Path], digests: FileDigests
    ) -> Self:
        relative = sorted(_relative_path(path, output.parent) for path in inputs)
        return cls(output, command, relative, digests)

    @cached_property
    def inputs(self) -> list[Path]:
        return [Path(os.path.normpath(self.output.parent / name)) for name in self.relative_inputs]

    def is_unchanged(self) -> bool:
        """Return whether the output still holds what the command wrote."""
        return digest_files(self.output) == self.digests


def load_records(output: Path) -> list[OutputRecord]:
    """Return the output's latest record, then perhaps that of the version which it replaced."""
    return _read_records(_record_file(output))


def find_records(folder: Path) -> Iterator[OutputRecord]:
    """Yield the latest record of each output in the folder and its visible subfolders."""
    for parent, folders, _ in os.walk(folder):
        if RECORDS_FOLDER in folders:
            for file in Path(parent, RECORDS_FOLDER, "outputs").glob("*"):
                yield from _read_records(file)[:1]
        folders[:] = [name for name in folders if not name.startswith(".")]


def save_records(records: list[OutputRecord], staging: Path) -> None:
    """Replace one output's records in one step, by way of a file in the folder `staging`."""
    rows = [
        {
            "name": record.output.name,
            "command": record.command,
            "inputs": record.relative_inputs,
            "sha256": record.digests,
        }
        for record in records
    ]
    draft, file = staging / "record", _record_file(records[0].output)
    draft.write_text(json.dumps(rows, sort_keys=True), "ascii")
    with suppress(PermissionError):  # another user's records must not stop this user's output
        make_shared_folder(file.parent)
        draft.replace(file)


def delete_records(output: Path) -> None:
    _record_file(output).unlink(missing_ok=True)


def _record_file(output: Path) -> Path:
    return output.parent / RECORDS_FOLDER / "outputs" / _file_key(output.name)


def _read_records(file: Path) -> list[OutputRecord]:
    try:
        return [
            OutputRecord(
                file.parents[2] / row["name"],
                row["command"],
                list(row["inputs"]),
                dict(row["sha256"]),
            )
            for row in json.loads(file.read_bytes())
        ]
    except (OSError, ValueError, LookupError, TypeError):
        return []


class PendingShards:
    """Markers for the shards that a run has still to write, so that no one reads half a corpus.

    Each shard has its own marker, which names its input. So the tasks of a job array can share a
    folder, and any later run can finish what another began.
    """

    def __init__(self, folder: Path):
        self._folder = folder
        self._markers = folder / RECORDS_FOLDER / "pending"

    def add(self, shard: str, input_path: Path | None) -> None:
        self._markers.mkdir(exist_ok=True)
        name = _relative_path(input_path, self._folder) if input_path else ""
        (self._markers / _file_key(shard)).write_bytes(os.fsencode(name))

    def discard(self, shard: str) -> None:
        (self._markers / _file_key(shard)).unlink(missing_ok=True)

    def discard_obsolete(self, finished_inputs: Container[Path | None]) -> None:
        """Stop waiting for shards whose input is gone, or was finished under another name."""
        for marker, path in self._inputs().items():
            if path and (path in finished_inputs or not path.exists()):
                marker.unlink(missing_ok=True)

    def describe_missing(self, root: Path) -> str | None:
        """Return what the folder lacks, if anything, when it is read as a part of `root`.

        A shard is not missed if its input lies in `root`, and so is itself being read.
        """
        inputs = self._inputs().values()
        missing = [path for path in inputs if not (path and path.is_relative_to(root.resolve()))]
        if not missing:
            return None
        shards = count_noun(len(missing), "shard")
        cause = f"the run that writes this folder has not finished {shards}"
        first = min(filter(None, missing), default=None)
        return f"{cause} (first: that of {display_path(first)})" if first else cause

    def require_finished(self, root: Path) -> None:
        if cause := self.describe_missing(root):
            remedy = "Wait for that run, or run it again. To use the folder as it is, delete"
            raise InputError.at(self._folder, None, cause, f"{remedy} {self._markers}.")

    def _inputs(self) -> dict[Path, Path | None]:
        """Return each marker with its shard's input, or with None if that was not a file."""
        inputs = {}
        for marker in self._markers.glob("*"):
            with suppress(FileNotFoundError):  # its shard has just been finished
                name = os.fsdecode(marker.read_bytes())
                path = Path(os.path.normpath(self._folder.resolve() / name))
                inputs[marker] = path if name else None
        return inputs


def list_files(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the key in `FileDigests` and the path of each file. Links are not followed."""

    def walk(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                yield from walk(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.path

    if path.is_dir() and not path.is_symlink():
        yield from walk(str(path), "")
    elif os.path.lexists(path):
        yield "", str(path)


def top_entry(key: str) -> str:
    """Return the entry of the top folder that holds the file with this key in `FileDigests`."""
    return key.partition("/")[0]


def digest_files(path: Path, exclude: Container[str] = ()) -> FileDigests:
    """Digest a file, or a folder without the entries named in `exclude`.

    Every byte is read, since an edit can keep a file's size and time.
    """
    return {key: _digest(file) for key, file in list_files(path) if top_entry(key) not in exclude}


def _digest(file: str) -> str:
    if os.path.islink(file):  # noqa: PTH114
        return f"link to {os.readlink(file)}"  # noqa: PTH115
    return file_digest(file) if os.path.isfile(file) else "special"  # noqa: PTH113


def make_shared_folder(folder: Path) -> None:
    """Make a folder with its parent's permissions, so that a team can share the parent."""
    if not folder.parent.exists():
        make_shared_folder(folder.parent)
    with suppress(FileExistsError):
        folder.mkdir()
        with suppress(OSError):  # some file systems have no modes
            shutil.copymode(folder.parent, folder)


def display_path(path: Path) -> Path:
    """Return the path as messages give it: relative, if it lies in the working folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _relative_path(path: Path, start: Path) -> str:
    """Windows has no relative path to another drive, so such a path stays absolute."""
    return os.path.relpath(path, start) if path.drive == start.drive else str(path)


def _file_key(name: str) -> str:
    return bytes_digest(os.fsencode(name))[:SHORT_DIGEST_LENGTH]

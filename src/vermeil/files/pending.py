"""Marks for the shards that a run has still to make, so that no one reads its folder as whole.

Each shard has its own mark, which names its input. So the tasks of a job array share a folder,
and any later run can finish what another began.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.files.provenance import RECORDS, relative_path, shown


def _marks(folder: Path) -> Path:
    return folder / RECORDS / "pending"


def mark_file(folder: Path, shard: str) -> Path:
    return _marks(folder) / hashlib.sha256(os.fsencode(shard)).hexdigest()[:24]


def mark_pending(folder: Path, shard: str, source: Path | None) -> None:
    _marks(folder).mkdir(exist_ok=True)
    text = os.fsencode(relative_path(source, folder)) if source else b""
    mark_file(folder, shard).write_bytes(text)


def pending_in(folder: Path) -> dict[Path, Path | None]:
    """Each mark, with its shard's input if that was a file."""
    found = {}
    for mark in _marks(folder).glob("*"):
        with suppress(FileNotFoundError):  # its shard has just been finished
            name = os.fsdecode(mark.read_bytes())
            found[mark] = Path(os.path.normpath(folder.resolve() / name)) if name else None
    return found


def unfinished(folder: Path, root: Path) -> str | None:
    """What `folder` lacks, if anything, when it is read as a part of `root`.

    A shard is not missed if its input is itself being read.
    """
    sources = pending_in(folder).values()
    missing = [own for own in sources if not (own and own.is_relative_to(root.resolve()))]
    if not missing:
        return None
    cause = f"the run that writes this folder has not finished {count_noun(len(missing), 'shard')}"
    first = min(filter(None, missing), default=None)
    return cause + (f" (first: that of {shown(first)})" if first else "")


def refuse_unfinished(folder: Path, root: Path) -> None:
    if cause := unfinished(folder, root):
        remedy = "Wait for that run, or run it again. To use the folder as it is, delete"
        raise InputError.at(folder, None, cause, f"{remedy} {_marks(folder)}.")

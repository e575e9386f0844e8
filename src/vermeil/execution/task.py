"""The task of writing one shard, which is the same in this process, in another and on a cluster."""

import os
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vermeil.digests import code_digest, file_digest, value_digest
from vermeil.errors import VermeilError
from vermeil.execution.job import StreamJob
from vermeil.execution.shard_folder import Receipt, ShardFolder
from vermeil.files.source import Source
from vermeil.io.reading import Part


@dataclass(frozen=True)
class Shard:
    """One input, and the name of its output within the folder."""

    number: int
    name: str
    part: Part


@dataclass(frozen=True)
class ShardRun:
    """What all the shards of a run share, the model included. Each worker gets it once."""

    job: StreamJob
    output: str  # as the user wrote it
    folder: ShardFolder
    staging: Path
    settings_digest: str  # of the model, the options and Vermeil's code
    code_digest: str
    can_reuse_shards: bool

    def staged_path(self, shard: Shard) -> Path:
        # The end of the name keeps the extension, and stays within the limit on a name's length.
        return self.staging / f"{shard.number}-{Path(shard.name).name[-100:]}"


class ShardResult(NamedTuple):
    """What a worker sends back for one shard."""

    number: int
    receipt: Receipt
    reused: bool


@dataclass(frozen=True)
class _StagedPath(os.PathLike[str]):
    """A path in the staging folder, which messages call by the name that it will have."""

    path: Path
    name: str

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return self.name


def portable_copy(part: Part) -> Part:
    """Return a copy that can be sent to a process with another working folder."""
    if not isinstance(part, Source):
        return part
    source = copy(part)
    source.release_buffer()
    source.path, source.stored = source.path.absolute(), source.stored.absolute()
    source.root = source.root and source.root.absolute()
    source.archive, source.spool = bool(source.archive), None
    return source


def make_shard(run: ShardRun, shard: Shard, threads: int = 1) -> ShardResult:
    """Leave the shard in the run's staging folder, unless it is already finished.

    Only the process that began the run gives shards their final names. So a worker that outlives
    it cannot overwrite the work of a later run.
    """
    if code_digest() != run.code_digest:
        raise VermeilError(
            "A worker has another version of Vermeil. Install the same one on every machine, and "
            "start the workers again."
        )
    if not run.staging.is_dir():
        raise VermeilError(
            f"A worker cannot see {run.folder.path}. Keep the inputs and the output on a file "
            "system that every machine has at the same path."
        )
    content = _content_digest(shard.part)
    input_digest = _input_digest(shard.part, content) if run.can_reuse_shards else None
    if receipt := run.folder.valid_receipt(shard.name, run.settings_digest, input_digest):
        return ShardResult(shard.number, receipt, reused=True)
    staged = run.staged_path(shard)
    output = _StagedPath(staged, run.output + shard.name)
    totals = run.job.write([shard.part], output, threads, sketch=True)
    if input_digest and content != _content_digest(shard.part):  # it changed while it was read
        input_digest = None
    receipt = Receipt(
        settings=run.settings_digest,
        input=input_digest,
        content=content,
        sketch=totals.sketch,
        output=file_digest(staged),
        totals=totals.to_json(),
    )
    return ShardResult(shard.number, receipt, reused=False)


def _content_digest(part: Part) -> str | None:
    """Digest the input's bytes, since a file can change and keep its size and time."""
    if not isinstance(part, Source):
        return None
    return value_digest([file_digest(path) for path in part.paths_read()])


def _input_digest(part: Part, content: str | None) -> str | None:
    """Digest the content, and everything else about the input that its shard depends on."""
    if not isinstance(part, Source):
        return None
    place = part.name, part.stem, part.root is None, bool(part.archive)
    return value_digest(place, part.superseded, content)

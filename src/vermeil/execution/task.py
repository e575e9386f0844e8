"""The making of one shard, which is the same in this process, in another and on a cluster."""

import os
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vermeil.errors import VermeilError
from vermeil.execution.fingerprints import content_digest, input_digest
from vermeil.execution.folder import Receipt, ShardFolder
from vermeil.execution.job import Job
from vermeil.files.provenance import file_digest
from vermeil.files.source import Source
from vermeil.io.inputs import Part
from vermeil.own_code import code_digest


@dataclass(frozen=True)
class Run:
    """What all the shards of a run share, the model included. Each worker gets it once."""

    job: Job
    output: str  # as the user wrote it
    folder: ShardFolder
    staging: Path
    settings: str
    reusable: bool
    code: str

    def staged(self, shard: "Shard") -> Path:
        return self.staging / f"{shard.number}-{Path(shard.name).name[-100:]}"


@dataclass(frozen=True)
class Shard:
    number: int
    name: str
    part: Part


class Made(NamedTuple):
    number: int
    receipt: Receipt
    reused: bool


@dataclass(frozen=True)
class _Staged(os.PathLike[str]):
    """Written at `path`, but known in messages by the name that it will have."""

    path: Path
    name: str

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return self.name


def portable(part: Part) -> Part:
    """A copy that can be sent to a process with another working folder."""
    if not isinstance(part, Source):
        return part
    source = copy(part)
    source.forget_head()
    source.path, source.stored = source.path.absolute(), source.stored.absolute()
    source.root = source.root and source.root.absolute()
    source.archive, source.spool = bool(source.archive), None
    return source


def make_shard(run: Run, shard: Shard, threads: int = 1) -> Made:
    """Leave the shard in the run's staging folder, unless it is already finished.

    Only the process that began the run gives shards their final names. So a worker that outlives
    it cannot overwrite the work of a later run.
    """
    if code_digest() != run.code:
        raise VermeilError(
            "A worker has another version of Vermeil. Install the same one on every machine, and "
            "start the workers again."
        )
    if not run.staging.is_dir():
        raise VermeilError(
            f"A worker cannot see {run.folder.path}. Keep the inputs and the output on a file "
            "system that every machine has at the same path."
        )
    content = content_digest(shard.part)
    source = input_digest(shard.part, content) if run.reusable else None
    if receipt := run.folder.finished(shard.name, run.settings, source):
        return Made(shard.number, receipt, reused=True)
    staged = run.staged(shard)
    output = _Staged(staged, run.output + shard.name)
    totals = run.job.write([shard.part], output, threads, sketch=True)
    if source and content != content_digest(shard.part):  # it changed while it was read
        source = None
    receipt = Receipt(
        settings=run.settings,
        input=source,
        content=content,
        sketch=totals.sketch,
        output=file_digest(staged),
        totals=totals.to_json(),
    )
    return Made(shard.number, receipt, reused=False)

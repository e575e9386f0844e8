"""Passing a corpus of any size through a function, into one file or many shards."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vermeil.errors import UsageError
from vermeil.execution.job import Job, Sums, Transform
from vermeil.execution.places import is_sharded, refuse_replacing_inputs
from vermeil.feedback import count_noun, progress
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.io.inputs import Inputs, as_list, open_inputs, paths_in, settled
from vermeil.io.label_options import Relabelling
from vermeil.io.label_sets import limit_labels
from vermeil.settings.files import ReadOptions, WriteOptions

__all__ = ["Transform", "Written", "check_scheduler", "is_built_in", "is_sharded", "stream"]


@dataclass
class Written:
    """What a streaming command wrote."""

    files: list[str] = field(default_factory=list)
    documents: int = 0
    spans: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)  # what happened in reading
    losses: list[str] = field(default_factory=list)  # what the output's format could not hold
    sums: Sums = field(default_factory=dict, compare=False)  # of what the transform counted

    def to_json(self) -> dict[str, Any]:
        return {
            "files": self.files,
            "documents": self.documents,
            "spans": dict(self.spans),
            "notes": self.notes,
            "losses": self.losses,
        }

    def __str__(self) -> str:
        place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
        amounts = f"{count_noun(self.documents, 'document')} with {count_noun(self.spans.total(), 'span')}"
        return f"Wrote {amounts} to {place}."


def is_built_in(model: object) -> bool:
    """Only then is its state a fingerprint: a user's own class can change with its state the same."""
    return type(model).__module__.startswith("vermeil.")


def check_scheduler(scheduler: str | None, output: PathName | None, writing: WriteOptions) -> None:
    """Refuse, before any work is done, an output that a cluster cannot share out."""
    if scheduler is not None and (output is None or not is_sharded(output, writing)):
        raise UsageError(
            "--scheduler shares out one shard per input file. Write to a folder, as in -o out/, "
            "in a format that holds many documents in a file."
        )


def stream(
    inputs: Inputs,
    transform: Transform,
    output: PathName,
    reading: ReadOptions,
    writing: WriteOptions,
    *,
    title: str,
    jobs: int | None = None,
    scheduler: str | None = None,
    fingerprint: Callable[[], object] | None = None,
    keeps_annotation: bool = False,
) -> Written:
    """Pass every batch through `transform` into `output`: a file, or with a trailing `/` a
    folder with one shard per input file.

    `transform` may run in other threads, processes or machines, so it keeps no totals: it can
    return whole numbers beside its batch, and the result has their `sums`. `fingerprint` gives
    plain data and arrays that settle all that `transform` does. Without it, no shard is reused.
    With `keeps_annotation`, files that go into one are first compared for absent labels.
    """
    check_scheduler(scheduler, output, writing)
    inputs, labels = as_list(inputs), Relabelling(reading)
    parts, job = open_inputs(inputs, reading), Job(transform, reading, writing)
    compared = DataNotes()
    if is_sharded(output, writing):
        from vermeil.execution.shards import write_shards

        files, totals = write_shards(job, parts, output, title, jobs, scheduler, fingerprint)
    else:
        files = [os.fspath(output)]
        refuse_replacing_inputs(files, parts, paths_in(inputs))
        parts = settled(parts)
        if keeps_annotation:
            parts = limit_labels(parts, reading, compared)
            compared.report()  # now, since it explains why a format may refuse them
        with progress(title) as advance:
            totals = job.write(parts, output, jobs, advance)
    labels.met = totals.labels_met
    labels.report_unmet(totals.notes)
    totals.notes.report()
    totals.losses.report(os.fspath(output))
    notes, losses = compared.messages() + totals.notes.messages(), totals.losses.messages()
    return Written(files, totals.documents, totals.spans, notes, losses, totals.sums)

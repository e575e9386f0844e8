"""Streaming a corpus of any size through a function, into one file or a folder of shards.

`job` writes one output file. `shards` runs a job for each input file, as the `task` that `local`
or `cluster` workers carry out, and `shard_folder` keeps the receipts that let a run be resumed.
"""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vermeil.errors import UsageError
from vermeil.execution.job import StreamJob, Sums, Transform
from vermeil.feedback import count_noun, progress
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.corpora import Inputs, as_list, open_inputs, path_inputs, refuse_replacing_inputs
from vermeil.io.labels import Relabelling, limit_labels
from vermeil.io.reading import input_size, mark_revisions
from vermeil.results import Result
from vermeil.settings.files import ReadOptions, WriteOptions

__all__ = ["Transform", "Written", "check_scheduler", "is_built_in", "is_sharded", "stream"]


@dataclass
class Written(Result):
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

    def summary(self) -> list[str]:
        place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
        documents = count_noun(self.documents, "document")
        return [f"Wrote {documents} with {count_noun(self.spans.total(), 'span')} to {place}."]


def is_built_in(model: object) -> bool:
    """Return whether the model's class is Vermeil's own, so that its state can be a fingerprint.

    The code of a user's class can change while its state stays the same.
    """
    return type(model).__module__.startswith("vermeil.")


def is_sharded(output: PathName, writing: WriteOptions) -> bool:
    """Return whether `output` asks for a folder with one shard for each input file."""
    name, to_format = os.fspath(output), writing.get("to_format")
    if to_format and format_for(name, to_format).per_document:
        return False
    has_slash = name.endswith(("/", os.sep))
    if not has_slash and Path(name).is_dir():
        raise UsageError(
            f"{name} is a folder. Name a file, or write {name}/ for one shard per input."
        )
    return has_slash


def check_scheduler(scheduler: str | None, output: PathName | None, writing: WriteOptions) -> None:
    """Refuse, before any work is done, an output that a cluster cannot divide among its workers."""
    if scheduler is not None and (output is None or not is_sharded(output, writing)):
        raise UsageError(
            "`scheduler=...` writes one shard per input file. Name an output folder, such as out/, "
            "and a format that holds many documents in a file."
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
    """Pass every batch of `inputs` through `transform`, and write the results.

    Args:
        inputs: Files, folders or corpora.
        transform: Returns a new batch, alone or with a dictionary of counts, whose totals become
            the result's `sums`. It may run on other threads or machines, so it must keep no state.
        output: A file, or with a trailing `/` a folder with one shard for each input file.
        reading: How to read the inputs.
        writing: How to write the output.
        title: The title of the progress bar.
        jobs: How many cores to use. The default is all.
        scheduler: The address or file of a Dask scheduler, whose workers then write the shards.
        fingerprint: Returns plain data and arrays that determine all that `transform` does.
            Without it, no shard is reused.
        keeps_annotation: Whether the inputs' spans reach the output. If so, files that go into
            one output are first compared for labels that some were not asked about.
    """
    check_scheduler(scheduler, output, writing)
    inputs, labels = as_list(inputs), Relabelling(reading)
    parts, job = open_inputs(inputs, reading), StreamJob(transform, reading, writing)
    label_notes = DataNotes()
    if is_sharded(output, writing):
        from vermeil.execution.shards import write_shards  # loads the worker libraries

        files, totals = write_shards(job, parts, output, title, jobs, scheduler, fingerprint)
    else:
        files = [os.fspath(output)]
        refuse_replacing_inputs(files, parts, path_inputs(inputs))
        mark_revisions(parts)
        if keeps_annotation:
            parts = limit_labels(parts, reading, label_notes)
            label_notes.report()  # now, since it explains why a format may refuse them
        with progress(title, sum(map(input_size, parts))) as advance:
            totals = job.write(parts, output, jobs, advance)
    labels.met = totals.labels_met
    labels.report_unmet(totals.notes)
    totals.notes.report()
    totals.losses.report(os.fspath(output))
    notes, losses = label_notes.messages() + totals.notes.messages(), totals.losses.messages()
    return Written(files, totals.documents, totals.spans, notes, losses, totals.sums)

"""`preempt`: keep only the text that probably holds a span."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.execution import Transform, Written, check_scheduler, is_built_in, stream
from vermeil.feedback import log, muted
from vermeil.files.output import PathName
from vermeil.formats.registry import FORMATS, Format, format_for
from vermeil.io.inputs import (
    Inputs,
    as_list,
    check_outputs,
    read,
    read_batches,
    read_prefix,
    rereadable,
)
from vermeil.parallel import ordered_map
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.taggers.storage import check_model_folder
from vermeil.workflows.drawn import lost_record
from vermeil.workflows.preempting import Preempted, Preempter, new_detector
from vermeil.workflows.preempting.marginals import STUDIED_CHARACTERS
from vermeil.workflows.preempting.methods import DEFAULT_METHOD
from vermeil.workflows.preempting.preempter import Recall, check_has_features
from vermeil.workflows.preempting.sieve import Sieve


@writes_from("raw")
def preempt(
    raw: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    model: PathName | Preempter | None = None,
    recall: Recall = None,
    labels: Sequence[str] = (),
    per_label: bool = False,
    whole_documents: bool = False,
    method: str | None = None,
    cost: float | None = None,
    groups: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    strongest: int = 0,
    empty_share: float = 0.0,
    rejected: PathName | None = None,
    save: PathName | None = None,
    cut: bool = False,
    report: PathName | None = None,
    to_format: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Preempted:
    """Select the sentences of `raw` that probably hold a span, learning from `gold` or using a
    fitted `model`. The selection streams to `output`, or else is the result's `corpus`.

    `recall` is the share of entity-bearing sentences to keep: 0.95 by default, and "own" for the
    method's own rule. `cost`, `groups` and `lengths` set the paper's methods, of whose features
    the `strongest` are listed. `empty_share` of the predicted-empty sentences are kept too, and
    the rest go to `rejected`. The fitted pre-empter is written to the folder `save`.
    Outputs that end in `/` get a shard for each input, which a Dask `scheduler` can share out.
    """
    raw, gold = as_list(raw), as_list(gold)
    if bool(gold) == (model is not None):
        raise UsageError("Give either --gold to learn from, or --model with a saved pre-empter.")
    relabelling = map(reading.get, ("map_labels", "keep_labels", "drop_labels"))
    if model is None:
        detector = new_detector(
            method or DEFAULT_METHOD, seed, cost=cost, groups=groups, lengths=lengths
        )
        preempter = Preempter(
            detector,
            recall=recall,
            labels=labels,
            per_label=per_label,
            whole_documents=whole_documents,
        )
    elif any((labels, per_label, whole_documents, method, cost, groups, lengths, *relabelling)):
        raise UsageError(
            "A fitted pre-empter keeps its method, features, labels and unit. To change them, "
            "fit another with --gold."
        )
    else:
        preempter = model if isinstance(model, Preempter) else Preempter.load(model)
        preempter = preempter if recall is None else preempter.at_recall(recall)
    if strongest:
        check_has_features(preempter.detector)
    sieve = Sieve(preempter, empty_share, cut, seed)
    kept_in = [] if model is None or isinstance(model, Preempter) else [model]
    outputs = {"--output": output, "--rejected": rejected, "--report": report}
    check_outputs({**outputs, "--save": save}, [*raw, *gold, *kept_in])
    kept_as, _ = (_format_of(path, to_format) for path in (output, rejected))
    writing = WriteOptions(to_format=to_format)
    for path in (output, rejected or output):
        check_scheduler(scheduler, path, writing)
    if save is not None:
        _check_model_place(save, outputs.values())

    raw = rereadable(raw, reading)
    if model is None:
        annotated = read(gold, **reading)
        with muted():  # whatever reading has to say, it says when the text is streamed
            start = read_prefix(
                raw, reading, STUDIED_CHARACTERS if preempter.detector.reads_raw else 1
            )
        preempter.fit(annotated, start, jobs=jobs)
        del start
    if save is not None:
        preempter.save(save)
    result = _apply(sieve, raw, output, rejected, reading, writing, jobs, scheduler)
    if strongest:
        result.strongest = preempter.strongest(strongest)
    for warning in result.warnings:
        log.warning(warning)
    if kept_as is FORMATS["conll"]:
        log.warning(lost_record(output))
    if report is not None:
        from vermeil.reports.preempt import write_report

        with muted():
            result.sample = sieve.sift(read_prefix(raw, reading, 1))[0]
        write_report(result, report)
    return result


def _format_of(output: PathName | None, name: str | None) -> Format | None:
    """Asked before fitting, so that a format that cannot be written wastes no time."""
    if output is None:
        return None
    return format_for("shards/" if os.fspath(output).endswith(("/", os.sep)) else output, name)


def _check_model_place(save: PathName, others: Iterable[PathName | None]) -> None:
    check_model_folder(save)
    if any(Path(save).resolve() in Path(other).resolve().parents for other in others if other):
        raise UsageError("--save needs a folder of its own. Write the text outside it.")


def _apply(
    sieve: Sieve,
    raw: Inputs,
    output: PathName | None,
    rejected: PathName | None,
    reading: ReadOptions,
    writing: WriteOptions,
    jobs: int | None,
    scheduler: str | None,
) -> Preempted:
    def write(transform: Transform, path: PathName, title: str) -> Written:
        def fingerprint() -> object:
            return title, sieve.preempter.state(), sieve.empty_share, sieve.cut, sieve.seed

        known = is_built_in(sieve.preempter) and is_built_in(sieve.preempter.detector)
        return stream(
            raw,
            transform,
            path,
            reading,
            writing,
            title=title,
            jobs=jobs,
            scheduler=scheduler,
            fingerprint=fingerprint if known else None,
        )

    total, corpus, files = sieve.sift(Corpus.of_texts([]))[1], None, []
    if output is None:
        selections = []
        for selection, tally in ordered_map(sieve.sift, read_batches(raw, **reading), jobs):
            selections.append(selection)
            total = total.plus(tally.to_sums())
        corpus = Corpus.concat(selections)
    else:
        written = write(sieve.keeps, output, "Pre-empting")
        total, files = total.plus(written.sums), written.files
    if rejected is not None:
        with muted():
            files += write(sieve.rejects, rejected, "Rejecting").files
    result = Preempted.of(sieve.preempter, total)
    result.corpus, result.files = corpus, files
    return result

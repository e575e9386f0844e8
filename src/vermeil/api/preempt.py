"""`vermeil.preempt`, which keeps only the text that probably holds a span."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.execution import Transform, Written, check_scheduler, is_built_in, stream
from vermeil.feedback import log, muted
from vermeil.files.output import PathName
from vermeil.formats.registry import FORMATS, Format, format_for
from vermeil.io.corpora import (
    Inputs,
    as_list,
    check_outputs,
    make_rereadable,
    read,
    read_prefix,
    track_batches,
)
from vermeil.parallel import ordered_map
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.selection import PreemptSettings
from vermeil.taggers import ProbabilisticTagger, crf_with_vectors
from vermeil.taggers.storage import check_model_folder
from vermeil.workflows.drawn import lost_record_warning
from vermeil.workflows.preempting import Preempted, Preempter, new_detector
from vermeil.workflows.preempting.filtering import PreemptFilter
from vermeil.workflows.preempting.marginals import MAX_RAW_SAMPLE
from vermeil.workflows.preempting.methods import DEFAULT_METHOD
from vermeil.workflows.preempting.preempter import check_has_features


@takes_settings(PreemptSettings)
@writes_from("raw")
def preempt(
    raw: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    model: PathName | Preempter | None = None,
    tagger: ProbabilisticTagger | None = None,
    rejected: PathName | None = None,
    save: PathName | None = None,
    report: PathName | None = None,
    to_format: str | None = None,
    scheduler: str | None = None,
    settings: PreemptSettings,
    **reading: Unpack[ReadOptions],
) -> Preempted:
    """Keep the sentences that probably hold a span.

    With `recall="own"`, the method decides by its own rule and no threshold is set for recall.

    Args:
        raw: The text to filter.
        output: Where to stream the selection. A name that ends in `/` gets a shard per input.
        gold: Annotated text to learn from.
        model: A fitted pre-empter or its folder, in place of `gold`.
        tagger: An untrained tagger, in place of the default method's CRF.
        rejected: Where to write the sentences and labels that were skipped.
        save: A folder in which to save the fitted pre-empter.
        report: Where to write the result as a web page.
        to_format: The format of the outputs, if their extensions do not say.
        scheduler: The address of a Dask scheduler that shares out the shards.

    Returns:
        The expected recall and the work saved. Without `output`, `corpus` is the selection.

    Example:
        >>> kept = vermeil.preempt("raw.jsonl", gold="gold.jsonl", recall=0.9).corpus
    """
    raw, gold = as_list(raw), as_list(gold)
    if bool(gold) == (model is not None):
        raise UsageError(
            "Give either `gold=...` to learn from, or `model=...` with a saved pre-empter."
        )
    relabels = any(map(reading.get, ("map_labels", "keep_labels", "drop_labels")))
    if model is None:
        preempter = _new_preempter(settings, tagger)
    elif settings.affects_fitting or relabels or tagger is not None:
        raise UsageError(
            "A fitted pre-empter keeps its method, features, labels and unit. To change them, "
            "fit another with `gold=...`."
        )
    else:
        preempter = model if isinstance(model, Preempter) else Preempter.load(model)
        preempter = preempter if settings.recall is None else preempter.at_recall(settings.recall)
    if settings.strongest:
        check_has_features(preempter.detector)
    text_filter = PreemptFilter(preempter, settings.empty_share, settings.cut, settings.seed)
    model_folders = [] if model is None or isinstance(model, Preempter) else [model]
    outputs = {"`output=...`": output, "`rejected=...`": rejected, "`report=...`": report}
    inputs = [*raw, *gold, *model_folders, *as_list(settings.vectors)]
    check_outputs({**outputs, "`save=...`": save}, inputs)
    output_format, _ = (_output_format(path, to_format) for path in (output, rejected))
    writing = WriteOptions(to_format=to_format)
    for path in (output, rejected or output):
        check_scheduler(scheduler, path, writing)
    if save is not None:
        _check_save_folder(save, outputs.values())

    raw = make_rereadable(raw, reading)
    if model is None:
        annotated = read(gold, **reading)
        with muted():  # Any warnings about the text are given when it is streamed.
            start = read_prefix(
                raw, reading, MAX_RAW_SAMPLE if preempter.detector.uses_raw_text else 1
            )
        preempter.fit(annotated, start, jobs=settings.jobs)
        del start
    if save is not None:
        preempter.save(save)
    result = _apply(text_filter, raw, output, rejected, reading, writing, settings.jobs, scheduler)
    if settings.strongest:
        result.strongest = preempter.strongest(settings.strongest)
    for warning in result.warnings:
        log.warning(warning)
    if output_format is FORMATS["conll"]:
        log.warning(lost_record_warning(output))
    if report is not None:
        from vermeil.reports.preempt import write_report

        with muted():
            result.sample = text_filter.apply(read_prefix(raw, reading, 1))[0]
        write_report(result, report)
    return result


def _new_preempter(settings: PreemptSettings, tagger: ProbabilisticTagger | None) -> Preempter:
    if settings.vectors is not None:
        tagger = crf_with_vectors(settings.vectors, settings.seed, tagger or settings.method)
    detector = new_detector(
        settings.method or DEFAULT_METHOD,
        settings.seed,
        cost=settings.cost,
        groups=settings.groups,
        lengths=settings.lengths,
        tagger=tagger,
    )
    return Preempter(
        detector,
        recall=settings.recall,
        labels=settings.labels,
        per_label=settings.per_label,
        whole_documents=settings.whole_documents,
    )


def _output_format(output: PathName | None, name: str | None) -> Format | None:
    """Return an output's format. This runs before fitting, so that a bad one wastes no time."""
    if output is None:
        return None
    return format_for("shards/" if os.fspath(output).endswith(("/", os.sep)) else output, name)


def _check_save_folder(save: PathName, others: Iterable[PathName | None]) -> None:
    check_model_folder(save)
    if any(Path(save).resolve() in Path(other).resolve().parents for other in others if other):
        raise UsageError("`save=...` needs a folder of its own. Write the text outside it.")


def _apply(
    text_filter: PreemptFilter,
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
            return (
                title,
                text_filter.preempter.state(),
                text_filter.empty_share,
                text_filter.cut,
                text_filter.seed,
            )

        known = all(
            map(is_built_in, [text_filter.preempter, *text_filter.preempter.detector.models])
        )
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

    total, corpus, files = text_filter.apply(Corpus.of_texts([]))[1], None, []
    if output is None:
        selections = []
        for selection, counts in ordered_map(
            text_filter.apply, track_batches(raw, reading, "Filtering"), jobs
        ):
            selections.append(selection)
            total = total.plus(counts.to_sums())
        corpus = Corpus.concat(selections)
    else:
        written = write(text_filter.keep, output, "Pre-empting")
        total, files = total.plus(written.sums), written.files
    if rejected is not None:
        with muted():
            files += write(text_filter.reject, rejected, "Rejecting").files
    result = Preempted.of(text_filter.preempter, total)
    result.corpus, result.files = corpus, files
    return result

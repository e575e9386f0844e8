"""The `merge` function, which combines several annotators' spans."""

from pathlib import Path
from typing import Unpack

from vermeil.api.merge_inputs import earlier_merges, read_layers_and_gold
from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.corpora import Inputs, as_list, check_output, path_inputs, write
from vermeil.merging.disputes import as_selection
from vermeil.merging.merged import Merged, run_merge
from vermeil.merging.methods import METHODS, get_method
from vermeil.settings.files import ReadOptions
from vermeil.settings.merging import DEFAULT_DISPUTES, MergeSettings
from vermeil.settings.options import takes_settings
from vermeil.workflows.audit.corrections import apply_corrections, is_audit_line


@takes_settings(MergeSettings)
@writes_from("inputs", earlier_merges)
def merge(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    disputes: PathName | None = None,
    report: PathName | None = None,
    settings: MergeSettings,
    to_format: str | None = None,
    scheme: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Merged:
    """Merge several annotators' spans into one corpus.

    Args:
        inputs: A file or corpus for each annotator, or lines that name their annotator.
        output: Where to write the merged corpus.
        gold: Correct answers. The method learns from them, and they are final where they were asked.
        disputes: Where to write the sentences that most need an expert.
        report: Where to write an HTML page about the merge.
        to_format: The format of the output, if its extension does not say.
        scheme: The tag scheme of the output, for formats that have tags.
        **reading: How to read the files. See `ReadOptions`.

    Returns:
        The merged `corpus`, the `candidates` with their scores, and the ratings of the `annotators`.

    Example:
        >>> merged = vermeil.merge(["ann.jsonl", "bob.conll"], "merged.jsonl")
        >>> merged.annotators[0].precision
    """
    files, gold = as_list(inputs), as_list(gold)
    targets = [target for target in (output, disputes, report) if target is not None]
    for target in targets:
        check_output(target, files, gold)
    if len({Path(target).resolve() for target in targets}) < len(targets):
        raise UsageError("Give the output, the disputes and the report different names.")
    for corpus_file, named in ((output, to_format), (disputes, None)):
        if corpus_file is not None:
            format_for(corpus_file, named)
    _check_settings(settings, bool(gold))
    if settings.most_disputes is not None and disputes is None:
        log.warning("`most_disputes=...` has no effect without a file for `disputes=...`.")

    layers, reference = read_layers_and_gold(files, gold, reading)
    if reference is not None and (audited := is_audit_line(reference)).any():
        # These answer for one place each, so they correct the layers and overrule nothing else.
        layers = [own.corpus for own in apply_corrections(layers, reference[audited])]
        reference = None if audited.all() else reference[~audited]
    merged = run_merge(layers, reference, settings)
    _warn_if_nothing_shared(merged, bool(gold), reference is not None)
    if output is not None:
        write(merged.corpus, output, to_format=to_format, scheme=scheme)
    if disputes is not None:
        worst = merged.disputes(
            DEFAULT_DISPUTES if settings.most_disputes is None else settings.most_disputes
        )
        write(as_selection(merged.corpus, worst), disputes)
        log.info(f"Wrote {count_noun(len(worst), 'disputed sentence')} to {disputes}.")
    if report is not None:
        from vermeil.reports.merge import write_report

        write_report(merged, report, path_inputs(files))
    return merged


def _check_settings(settings: MergeSettings, has_gold: bool) -> None:
    """Refuse options that do not suit the method, before any file is read."""
    get_method(settings.method, settings.threshold, settings.tune)
    weighted = [name for name, kind in METHODS.items() if getattr(kind, "uses_weights", False)]
    if settings.weights and isinstance(settings.method, str) and settings.method not in weighted:
        raise UsageError(
            f"{settings.method} takes no weights. Choose a method from: {', '.join(weighted)}."
        )
    if settings.tune and not has_gold:
        raise UsageError("Thresholds are tuned on gold. Give it with `gold=...`.")


def _warn_if_nothing_shared(merged: Merged, has_answers: bool, has_gold: bool) -> None:
    judgments = merged.judgments
    if len(judgments.annotators) == 1 and not has_answers:
        log.warning(
            f"There is only one annotator, {judgments.annotators[0]!r}. Give each a file of its own, "
            'or name it in an "annotator" field.'
        )
    elif len(judgments.annotators) > 1 and judgments.ballots.judges.max(initial=0) == 1:
        log.warning("No span was judged by two annotators. Check that the ids or texts match.")
    if (
        has_gold
        and not (judgments.gold_asked.start < judgments.documents.base[len(merged.corpus)]).any()
    ):
        log.warning(
            "The gold answers for none of the merged text. Check that the ids or texts match."
        )

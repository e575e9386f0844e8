"""`vermeil.merge`."""

from pathlib import Path
from typing import Unpack

from vermeil.api.earlier_merges import earlier_merges
from vermeil.api.merge_inputs import read_layers_and_gold
from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName
from vermeil.formats.registry import format_for
from vermeil.io.inputs import Inputs, as_list, check_output, write
from vermeil.merging import DEFAULT_METHOD, Merged, Method, Weights, merge_layers
from vermeil.merging.disputes import as_selection
from vermeil.merging.methods import WEIGHING, method_named
from vermeil.merging.vote import Thresholds
from vermeil.settings.files import ReadOptions
from vermeil.workflows.audit.corrections import apply_corrections, is_audit_line


@writes_from("inputs", earlier_merges)
def merge(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    method: str | Method = DEFAULT_METHOD,
    gold: Inputs | None = None,
    threshold: Thresholds | None = None,
    tune: bool = False,
    weights: Weights | None = None,
    trim: bool = False,
    flat: bool = False,
    disputes: PathName | None = None,
    most_disputes: int = 100,
    report: PathName | None = None,
    seed: int = 0,
    to_format: str | None = None,
    scheme: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Merged:
    """Merge several annotators' spans into one corpus, which is the result's `corpus`.

    An annotator is a line's `annotator` or else its file. The method learns from `gold`, which is
    final where it was asked. `disputes` receives the sentences that most need an expert.
    `merging.merge_layers` explains the other options.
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
    method_named(method, threshold, tune)
    if weights and isinstance(method, str) and method not in WEIGHING:
        raise UsageError(f"{method} takes no weights. Choose a method from: {', '.join(WEIGHING)}.")
    if tune and not gold:
        raise UsageError("Thresholds are tuned on gold. Give it with --gold.")

    layers, reference = read_layers_and_gold(files, gold, reading)
    if reference is not None and (audited := is_audit_line(reference)).any():
        # These answer for one place each, so they correct the layers and overrule nothing else.
        layers = [own.corpus for own in apply_corrections(layers, reference[audited])]
        reference = None if audited.all() else reference[~audited]
    merged = merge_layers(
        layers,
        method,
        gold=reference,
        trim=trim,
        weights=weights,
        threshold=threshold,
        tune=tune,
        flat=flat,
        seed=seed,
    )
    _warn_of_nothing_shared(merged, bool(gold), reference is not None)
    if output is not None:
        write(merged.corpus, output, to_format=to_format, scheme=scheme)
    if disputes is not None:
        worst = merged.disputes(most_disputes)
        write(as_selection(merged.corpus, worst), disputes)
        log.info(f"Wrote {count_noun(len(worst), 'disputed sentence')} to {disputes}.")
    if report is not None:
        from vermeil.reports.merge import write_report

        write_report(merged, report)
    return merged


def _warn_of_nothing_shared(merged: Merged, has_answers: bool, has_gold: bool) -> None:
    panel = merged.panel
    if len(panel.annotators) == 1 and not has_answers:
        log.warning(
            f"There is only one annotator, {panel.annotators[0]!r}. Give each a file of its own, "
            'or name it in an "annotator" field.'
        )
    elif len(panel.annotators) > 1 and panel.ballots.judges.max(initial=0) == 1:
        log.warning("No span was judged by two annotators. Check that the ids or texts match.")
    if has_gold and not (panel.gold_asked.start < panel.documents.base[len(merged.corpus)]).any():
        log.warning(
            "The gold answers for none of the merged text. Check that the ids or texts match."
        )

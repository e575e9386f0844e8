"""The `agree` function, which measures inter-annotator agreement."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.io.corpora import Inputs, as_list, check_output, path_inputs, read_together
from vermeil.scoring.agreement import Agreement, measure_agreement
from vermeil.settings.files import ReadOptions


@writes_from("inputs")
def agree(
    inputs: Inputs,
    *,
    trim: bool = False,
    report: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> Agreement:
    """Measure how far annotators agree, on the text and labels that they share.

    Args:
        inputs: A file or corpus for each annotator, or lines that name their annotator.
        trim: Ignore stopwords and punctuation at the edges of spans.
        report: Where to write an HTML page that shows the disagreements.
        **reading: How to read the files. See `ReadOptions`.

    Returns:
        Span F1, Cohen's kappa and Krippendorff's alpha, overall and by label, annotator and pair.

    Example:
        >>> vermeil.agree(["first.jsonl", "second.conll"]).f1
    """
    inputs = as_list(inputs)
    check_output(report, inputs)
    if not inputs:
        raise UsageError("There is nothing to compare. Give files or corpora.")
    result = measure_agreement(read_together(inputs, reading), trim)
    if alone := result.pairs.unpaired():
        log.warning(
            f"These annotators were not compared, as they have no text shared with anyone: {', '.join(alone)}."
        )
    if report is not None:
        from vermeil.reports.agree import write_report

        write_report(result, report, path_inputs(inputs))
    return result

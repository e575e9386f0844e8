"""`vermeil.agree`."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.io.inputs import Inputs, as_list, check_output, read_together
from vermeil.scoring.agreement import Agreement, agreement
from vermeil.settings.files import ReadOptions


@writes_from("inputs")
def agree(
    inputs: Inputs,
    *,
    trim: bool = False,
    report: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> Agreement:
    """Span F1, kappa and alpha between the annotators of `inputs`, on the material they share.

    `trim` ignores stopwords and punctuation at the edges of spans.
    """
    inputs = as_list(inputs)
    check_output(report, inputs)
    if not inputs:
        raise UsageError("There is nothing to compare. Give files or corpora.")
    result = agreement(read_together(inputs, reading), trim)
    compared = {name for pair in result.pairs for name in pair}
    if alone := [name for name in result.annotators if name not in compared]:
        log.warning(f"Not compared, for want of material shared with anyone: {', '.join(alone)}.")
    if report is not None:
        from vermeil.reports.agree import write_report

        write_report(result, report)
    return result

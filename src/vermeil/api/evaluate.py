"""`vermeil.evaluate`."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.io.inputs import Inputs, check_output, read_together
from vermeil.scoring.evaluation import Evaluation, evaluation
from vermeil.settings.files import ReadOptions


@writes_from(None)
def evaluate(
    gold: Inputs,
    predicted: Inputs,
    other: Inputs | None = None,
    *,
    trim: bool = False,
    strict: bool = False,
    shared: bool = False,
    unit: str | None = None,
    seed: int = 0,
    report: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Exact-match precision, recall and F1 of `predicted`, and with `other` a paired test.

    `trim` ignores stopwords and punctuation at the edges of spans. `strict` counts gold spans that
    a system gave no answer about as missed. `shared` lets the files hold different documents.
    `unit` is what the test and the intervals resample: "document", "passage" or "sentence".
    """
    check_output(report, gold, predicted, other)
    outputs = [system for system in (predicted, other) if system is not None]
    # A label that a system never gives is one that it missed, so only the gold's files are tested.
    reference, *systems = read_together([gold, *outputs], reading, tested=1)
    result = evaluation(
        reference,
        systems,
        trim=trim,
        strict=strict,
        shared=shared,
        unit=unit,
        seed=seed,
    )
    for note in result.notes:
        log.warning(note)
    if report is not None:
        from vermeil.reports.evaluate import write_report

        write_report(result, report)
    return result

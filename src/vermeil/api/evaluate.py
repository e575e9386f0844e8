"""The `evaluate` function, which scores systems against gold."""

from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName
from vermeil.io.corpora import Inputs, as_list, check_outputs, read_together
from vermeil.scoring.evaluation import Evaluation, evaluate_systems
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.scoring import EvaluateSettings


@takes_settings(EvaluateSettings)
@writes_from(None)
def evaluate(
    gold: Inputs,
    predicted: Inputs,
    other: Inputs | None = None,
    *,
    settings: EvaluateSettings,
    report: PathName | None = None,
    save_rules: PathName | None = None,
    **reading: Unpack[ReadOptions],
) -> Evaluation:
    """Score a system's spans against gold by exact match, or compare two systems.

    Args:
        gold: The files or corpora with the correct spans.
        predicted: A system's spans over the same texts.
        other: A second system's spans, for a paired significance test.
        report: Where to write an HTML page that shows the errors.
        save_rules: Where to write a CSV file of rules for `tag`, one for each wrong phrase whose
            rule would fix more errors than it causes.
        **reading: How to read the files. See `ReadOptions`.

    Returns:
        Precision, recall and F1 overall and by label, with an interval and the errors by kind.

    Example:
        >>> vermeil.evaluate("gold.jsonl", "found.jsonl", trim=True).f1
    """
    inputs = [*as_list(gold), *as_list(predicted), *as_list(other)]
    check_outputs({"`report=...`": report, "`save_rules=...`": save_rules}, inputs)
    if save_rules not in (None, "-") and Path(save_rules or "").suffix.lower() not in (
        ".csv",
        ".tsv",
    ):
        raise UsageError("`save_rules=...` writes a table. Give a name that ends in .csv or .tsv.")
    outputs = [system for system in (predicted, other) if system is not None]
    # A label that a system never gives is one that it missed, so only the gold's files are tested.
    reference, *systems = read_together([gold, *outputs], reading, tested=1)
    result = evaluate_systems(reference, systems, settings)
    for note in result.notes:
        log.warning(note)
    if save_rules is not None:
        from vermeil.workflows.starting_rules import suggest_rules, write_rules

        write_rules(rules := suggest_rules(result), save_rules)
        log.info(f"Wrote {count_noun(len(rules), 'rule')} to {save_rules}. Read them before use.")
    if report is not None:
        from vermeil.reports.evaluate import write_report

        write_report(result, report, save_rules)
    return result

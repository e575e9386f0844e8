"""The report of `vermeil preempt`, which plots the expected recall against the work saved."""

import numpy as np

from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion
from vermeil.reports.page import Block, Page
from vermeil.reports.select import asked_examples, export_conclusion
from vermeil.results import percent
from vermeil.workflows.preempting import Preempted

_MIN_PLOTTED_RECALL = 0.5  # The curve ends here, because nobody chooses less.


def write_report(result: Preempted, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: Preempted) -> Page:
    name, worst = result.weakest, result.verdicts[result.weakest]
    which = f" ({name}, the lowest)" if len(result.verdicts) > 1 else ""
    shown = result.corpus or result.sample
    return Page(
        "Pre-empting",
        f"Which of {count_noun(result.units, result.unit)} probably hold a span, by the "
        f"{result.preempter.detector.display_name} method.",
        [
            blocks.tiles(
                ("Work saved, %", percent(result.work_saved), "of all tasks"),
                (
                    f"Expected recall{which}",
                    percent(worst.promise.recall),
                    f"95% interval {worst.interval_text}",
                ),
                (f"{result.unit.title()}s kept", result.kept, f"of {result.units:,}"),
                ("Tokens kept", result.kept_tokens, f"of {result.tokens:,}"),
            ),
            *map(blocks.note, result.warnings),
            *blocks.summary(result),
            blocks.section(
                "Recall against work saved",
                _curve(result),
                about=f"Recall is the share of {result.unit}s with a span that are kept, estimated "
                "from the gold by cross-validation. The work saved is counted on the raw text.",
            ),
            None if shown is None else asked_examples(shown, result.unit),
        ],
        _conclusion(result),
    )


def _conclusion(result: Preempted) -> Conclusion:
    recall = result.verdicts[result.weakest].promise.recall
    saved = f"Annotators can skip {percent(result.work_saved)}% of the work. "
    if np.isnan(recall):
        cost = "There is too little gold to say how many spans that will miss."
    else:
        label = f"a span of {result.weakest}" if len(result.verdicts) > 1 else "a span"
        cost = f"They should still see about {percent(recall)}% of the {result.unit}s that hold {label}."
    return export_conclusion(saved + cost, result.files)


def _curve(result: Preempted) -> Block:
    series, points = [], {}
    for name, outcome in result.verdicts.items():
        recall, skipped = np.array(outcome.curve).T
        shown = recall >= min(_MIN_PLOTTED_RECALL, outcome.promise.recall)
        if shown.sum() > 1:
            series.append(charts.Series(name, 100 * recall[shown], 100 * skipped[shown]))
            points[name] = (100 * outcome.skipped, 100 * outcome.promise.recall)
    if not series:
        return None
    lowest = min(np.min(one.y) for one in series)
    series.append(charts.Series("at random", [100, lowest], [0, 100 - lowest], dashed=True))
    x_label = f"{result.unit.title()}s skipped, %"
    return charts.lines(
        "Dots mark the thresholds used", series, x_label, "Expected recall, %", points=points
    )

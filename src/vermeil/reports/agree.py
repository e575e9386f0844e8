"""The page of `vermeil agree`, and the parts of it that other pages borrow."""

import numpy as np

from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import HOW_TO_READ, passages
from vermeil.reports.sentences import Sentences
from vermeil.results import percent
from vermeil.scoring.agreement import Agreement

_DISPUTES = 30
_FEW, _MOST_MAPPED = 10, 24  # annotators


def write_report(result: Agreement, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: Agreement) -> Page:
    overall, labels = result.overall, result.pool.stack.labels
    f1, overlap_f1, kappa, alpha = overall.cells()[:4]
    kinds = charts.Series("", [overall.boundary, overall.label, overall.missed])
    several = len(result.annotators) > 2
    return Page(
        "Agreement",
        result.summary(),
        [
            blocks.tiles(
                ("Span F1", f1, "same offsets and label"),
                ("Overlap F1", overlap_f1, "overlapping, same label"),
                ("Cohen's kappa", kappa, "on tokens"),
                ("Krippendorff's alpha", alpha, "on tokens"),
            ),
            blocks.section(
                "Labels",
                blocks.table(*result.label_table(), total=True),
                blocks.columns(
                    charts.bars(
                        "Disagreements by kind",
                        ["Boundary", "Label", "Missed"],
                        [kinds],
                        "Disagreements",
                        "{:,.0f}",
                    ),
                    blocks.confusion_map(
                        "What the other annotator has there",
                        labels,
                        [*labels, "no span"],
                        result.confusion,
                        "one ↓ the other →",
                    ),
                ),
            ),
            blocks.section(
                "Annotators",
                pair_map(result),
                blocks.table(*result.annotator_table(), caption="Each against all the others"),
                blocks.folded("Every pair", blocks.table(*result.pair_table(), left=2)),
                about="Where alpha is higher without an annotator, that annotator lowers the agreement.",
            )
            if several
            else None,
            blocks.section("The most disputed sentences", _disputes(result), about=HOW_TO_READ),
        ],
    )


def pair_map(result: Agreement) -> Block:
    names = list(result.annotators)
    caption = "Agreement of each pair, as span F1"
    if len(names) > _FEW:
        busiest = sorted(names, key=lambda name: -result.annotators[name].spans)[:_MOST_MAPPED]
        if len(busiest) < len(names):
            caption += f" (the {len(busiest)} busiest annotators of {len(names):,})"
        names = sorted(busiest, key=lambda name: -np.nan_to_num(result.annotators[name].f1))
    pairs = [[result.between(first, second) for second in names] for first in names]
    values = [[np.nan if pair is None else pair.f1 for pair in row] for row in pairs]
    written = percent if len(names) <= _FEW else lambda share: f"{100 * share:.0f}"
    return blocks.heat_map(caption, names, names, values, written=written)


def _disputes(result: Agreement) -> Block:
    pool = result.pool
    sentences = Sentences(pool.stack)
    against, judges = pool.dissent()
    # A span weighs 1 when the annotators are evenly split, however many they are.
    worst = sentences.heaviest(pool.spans, 4 * against / (judges + 1) ** 2, _DISPUTES)
    return passages(sentences.groups(worst), pool.stack.labels, filters=True)

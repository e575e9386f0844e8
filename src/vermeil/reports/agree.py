"""The page of `vermeil agree`, and the parts of it that other pages borrow."""

from collections.abc import Sequence

import numpy as np

from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import HOW_TO_READ, MAX_RANKED, passages
from vermeil.reports.sentences import SentenceIndex
from vermeil.results import percent
from vermeil.scoring.agreement import MAX_LISTED_PAIRS, MAX_PRINTED_PAIRS, Agreement
from vermeil.scoring.comparisons import count_dissent

_GOOD_F1, _FAIR_F1 = 0.85, 0.7
_MAX_UNSORTED_ANNOTATORS, _MAX_MAPPED_ANNOTATORS = 10, 24


def write_report(result: Agreement, path: PathName, files: Sequence[PathName] = ()) -> None:
    page_of(result, files).write(path)


def page_of(result: Agreement, files: Sequence[PathName] = ()) -> Page:
    """Return the report. `files` are the inputs, which the suggested command names."""
    overall, labels = result.overall, result.layers.labels
    f1, overlap_f1, kappa, alpha = overall.cells()[:4]
    kinds = charts.Series("", [overall.boundary, overall.label, overall.missed])
    several = len(result.annotators) > 2
    listed = "Every pair"
    if len(result.pairs) > MAX_LISTED_PAIRS:
        listed = (
            f"The {MAX_LISTED_PAIRS:,} of {len(result.pairs):,} pairs that share the most spans"
        )
    return Page(
        "Agreement",
        "How far the annotators agree, on the text and labels that they share.",
        [
            blocks.tiles(
                ("Span F1", f1, "same offsets and label"),
                ("Overlap F1", overlap_f1, "overlapping, same label"),
                ("Cohen's kappa", kappa, "on tokens"),
                ("Krippendorff's alpha", alpha, "on tokens"),
            ),
            *blocks.summary(result),
            blocks.section(
                "Disagreements",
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
                blocks.folded(listed, blocks.table_of(result.pair_table()))
                if len(result.pairs) > MAX_PRINTED_PAIRS
                else None,
            )
            if several
            else None,
            blocks.section("The most disputed sentences", _disputes(result), about=HOW_TO_READ),
        ],
        _conclusion(result, [file_or(name, "FILE") for name in files] or ["FILES"]),
    )


def _conclusion(result: Agreement, files: list[str]) -> Conclusion:
    overall = result.overall
    look = ("view", *files, "--disagreements", "-o", "disagreements.html")
    if np.isnan(overall.f1):
        verdict = "Nobody marked a span in the text that the annotators share. So agreement cannot be measured."
        return Conclusion(verdict, "Check what the files hold.", ("stats", *files))
    how = (
        "well" if overall.f1 >= _GOOD_F1 else "fairly well" if overall.f1 >= _FAIR_F1 else "poorly"
    )
    kinds = {
        "where a span starts or ends": overall.boundary,
        "which label a span has": overall.label,
        "whether there is a span at all": overall.missed,
    }
    commonest = max(kinds, key=lambda kind: kinds[kind])
    verdict = f"The annotators agree {how}, with an F1 of {percent(overall.f1)} between them. " + (
        f"They differ most often on {commonest}." if kinds[commonest] else "They never differ."
    )
    if overall.f1 < _FAIR_F1:
        return Conclusion(verdict, "Read their disagreements, and improve the guidelines.", look)
    merge = ("merge", *files, "--disputes", "disputes.jsonl", "-o", "merged.jsonl")
    return Conclusion(verdict, "Merge their answers, and list the disputes for an expert.", merge)


def pair_map(result: Agreement) -> Block:
    """Return a heat map of the span F1 between each two annotators."""
    names = list(result.annotators)
    caption = "Agreement of each pair, as span F1"
    if len(names) > _MAX_UNSORTED_ANNOTATORS:
        busiest = sorted(names, key=lambda name: -result.annotators[name].spans)[
            :_MAX_MAPPED_ANNOTATORS
        ]
        if len(busiest) < len(names):
            caption += f" (the {len(busiest)} busiest annotators of {len(names):,})"
        names = sorted(busiest, key=lambda name: -np.nan_to_num(result.annotators[name].f1))
    pairs = [[result.between(first, second) for second in names] for first in names]
    values = [[np.nan if pair is None else pair.f1 for pair in row] for row in pairs]
    written = (
        percent if len(names) <= _MAX_UNSORTED_ANNOTATORS else lambda share: f"{100 * share:.0f}"
    )
    return blocks.heat_map(caption, names, names, values, written=written)


def _disputes(result: Agreement) -> Block:
    layers = result.layers
    sentences = SentenceIndex(layers)
    against, judges = count_dissent(layers)
    # A span weighs 1 when the annotators are evenly split, however many they are.
    worst = sentences.top_sentences(
        layers.span_table, 4 * against / (judges + 1) ** 2, len(sentences.table)
    )
    return passages(
        sentences.groups(worst[:MAX_RANKED]), layers.labels, filters=True, total=len(worst)
    )

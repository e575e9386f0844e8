"""The page of `vermeil evaluate`: scores, confusions, and errors in context."""

import numpy as np

from vermeil.corpus.sampling import sample_rows
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import passages
from vermeil.reports.sentences import SentenceIndex
from vermeil.results import percent
from vermeil.scoring.evaluation import Evaluation, SystemResult
from vermeil.scoring.significance import interval

_MAX_EXAMPLES = 12
_MAX_CHARTED_LABELS = 15
_KIND_TITLES = {
    "label": "Wrong label",
    "boundary": "Wrong boundary",
    "label_and_boundary": "Wrong label and boundary",
    "missed": "Missed",
    "spurious": "Spurious",
}


def write_report(result: Evaluation, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: Evaluation) -> Page:
    names = " and ".join(system.name for system in result.systems)
    matching = "after trimming stopwords and punctuation" if result.trim else "of offsets and label"
    return Page(
        "Evaluation",
        f"{names} against {result.gold_name}, by exact match {matching}.",
        [
            _headline(result),
            *map(blocks.note, result.notes),
            *blocks.summary(result),
            blocks.columns(_label_chart(result), _error_chart(result)),
            *(part for system in result.systems for part in _error_sections(result, system)),
        ],
    )


def _headline(result: Evaluation) -> Block:
    def f1(title: str, system: SystemResult) -> tuple[str, ...]:
        low, high = map(percent, system.interval)
        return title, percent(system.scores.f1), f"95% interval {low} to {high}"

    scores = result.scores
    if result.difference is not None:
        return blocks.tiles(
            *(f1(f"F1 of {system.name}", system) for system in result.systems),
            ("Difference", f"{100 * result.difference.f1:+.2f}", f"p = {result.p_value:.4f}"),
        )
    return blocks.tiles(
        f1("F1", result.systems[0]),
        (
            "Precision",
            percent(scores.precision),
            f"{scores.correct:,} of {scores.predicted:,} predicted",
        ),
        ("Recall", percent(scores.recall), f"{scores.correct:,} of {scores.gold:,} in the gold"),
    )


def _label_chart(result: Evaluation) -> Block:
    counts = result.scores.gold_spans.label_counts()
    names = sorted(sorted(counts, key=lambda name: -counts[name])[:_MAX_CHARTED_LABELS])
    if not names:
        return None
    series = []
    for system in result.systems:
        own = [system.scores.labels[name] for name in names]
        low, high = 100 * np.array([interval(scores) for scores in own]).T
        series.append(charts.Series(system.name, [100 * s.f1 for s in own], low=low, high=high))
    which = "label" if len(names) == len(counts) else f"label (the {len(names)} commonest)"
    return charts.bars(f"F1 by {which}, with 95% intervals", names, series, "F1")


def _error_chart(result: Evaluation) -> Block:
    series = [charts.Series(s.name, list(s.errors.counts().values())) for s in result.systems]
    names = [_KIND_TITLES[kind] for kind in result.systems[0].errors.by_kind]
    return charts.bars("Errors by kind", names, series, "Spans", "{:,.0f}")


def _error_sections(result: Evaluation, system: SystemResult) -> list[Block]:
    errors = system.errors
    of = f" of {system.name}" if len(result.systems) > 1 else ""
    names = [*errors.labels, "no span"]
    layers = result.layers.select([0, 1 + result.systems.index(system)], ["gold", "predicted"])
    sentences = SentenceIndex(layers)
    examples: list[Block] = []
    for kind, spans in errors.by_kind.items():
        drawn = sample_rows(np.unique(sentences.locate(spans)), _MAX_EXAMPLES)
        examples.append(
            blocks.folded(
                f"{_KIND_TITLES[kind]}: {len(spans):,}",
                passages(sentences.groups(drawn), layers.labels),
                opened=not any(examples),
            )
        )
    return [
        blocks.section(
            f"Confusions{of}",
            blocks.confusion_map(
                "Confusion of overlapping spans",
                names,
                names,
                errors.confusion,
                "gold ↓ predicted →",
            ),
        ),
        blocks.section(
            f"Errors{of} in context",
            *examples,
            about=f"Up to {_MAX_EXAMPLES} random sentences for each kind. "
            "A dashed span is one that the other row lacks.",
        ),
    ]

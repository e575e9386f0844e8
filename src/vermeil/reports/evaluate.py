"""The page of `vermeil evaluate`: scores, confusions, and errors in context."""

import numpy as np

from vermeil.corpus.sampling import sample_rows
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import passages
from vermeil.reports.sentences import SentenceIndex
from vermeil.results import percent
from vermeil.scoring.evaluation import Evaluation, SystemResult
from vermeil.scoring.significance import interval

_MAX_EXAMPLES = 12
_MAX_CHARTED_LABELS = 15
_MAX_CURVES = 8
_SIGNIFICANCE = 0.05
_WIDE_INTERVAL = 0.15
_WORTHWHILE_GAIN, _MIN_SPANS_TO_TUNE = 0.02, 50
_REPEATED_SHARE = 0.2
# What the spans are fit for, by the lower of precision and recall.
_USES = (
    (0.9, "That is good enough for most uses without checking."),
    (0.75, "That is good enough to search and count with, but check any span that matters."),
    (0.5, "That makes a draft for a person to correct."),
    (0.0, "That is too poor to rely on."),
)
_KIND_TITLES = {
    "label": "Wrong label",
    "boundary": "Wrong boundary",
    "label_and_boundary": "Wrong label and boundary",
    "missed": "Missed",
    "spurious": "Spurious",
}


def write_report(result: Evaluation, path: PathName, rules: PathName | None = None) -> None:
    page_of(result, rules).write(path)


def page_of(result: Evaluation, rules: PathName | None = None) -> Page:
    """Return the report. `rules` is the starting rules file, if one was saved."""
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
            *(_curve_section(result, system) for system in result.systems),
            *(part for system in result.systems for part in _error_sections(result, system)),
        ],
        Conclusion(_verdict(result), *_next_step(result, rules)),
    )


def _verdict(result: Evaluation) -> str:
    scores, (low, high) = result.scores, result.systems[0].interval
    if not scores.gold:
        return "The gold has no span to find. These scores therefore say nothing about the tagger."
    found = (
        f"finds {scores.recall:.0%} of the {count_noun(scores.gold, 'span')} in the gold, and "
        f"{scores.precision:.0%} of what it marks is right."
    )
    if result.difference is not None:
        better, worse = sorted(result.systems, key=lambda system: -system.scores.f1)
        gap = f"{100 * abs(result.difference.f1):.1f} points of F1"
        if result.difference.p_value < _SIGNIFICANCE:
            comparison = f"{better.name} is better than {worse.name} by {gap}, which is unlikely to be chance."
        else:
            comparison = f"The two systems differ by {gap}, which could be chance."
        return f"{comparison} {result.systems[0].name} {found}"
    use = next(words for floor, words in _USES if min(scores.precision, scores.recall) >= floor)
    doubt = ""
    if high - low > _WIDE_INTERVAL:
        doubt = f" The gold is too small to be sure: F1 could be from {100 * low:.0f} to {100 * high:.0f}."
    return f"The tagger {found} {use}{doubt}"


def _next_step(result: Evaluation, rules: PathName | None) -> tuple[str, tuple[PathName, ...]]:
    gold, system = file_or(result.gold_name, "GOLD"), result.systems[0]
    if not result.scores.gold:
        return "See what the gold holds.", ("stats", gold)
    retag = ("tag", "MODEL", "TEXT", "-o", "tagged.jsonl")
    command: tuple[PathName, ...]
    if rules is not None:
        return "Delete the rules that you disagree with, and tag again.", (*retag, "--rules", rules)
    raised = [
        word
        for label, curve in system.curves.items()
        if curve.f1[curve.best] - curve.f1[0] >= _WORTHWHILE_GAIN
        and system.scores.labels[label].gold >= _MIN_SPANS_TO_TUNE
        for word in ("--threshold", f"{label}={curve.threshold[curve.best]:g}")
    ]
    if raised:
        return "A higher threshold gives a better F1 here, so tag again with it.", (*retag, *raised)
    if system.phrases.repeated_share >= _REPEATED_SHARE:
        command = ("evaluate", gold, file_or(system.name, "PREDICTED"), "--save-rules", "rules.csv")
        return "Many errors recur, so save them as rules that correct the tagger.", command
    if result.f1 >= _USES[0][0]:
        return "Few errors are left, so tag the rest of your text.", retag
    command = ("select", "TEXT", "--gold", "TRAINING_GOLD", "--budget", "5000", "-o", "next.jsonl")
    return "Few errors recur, so choose more text to annotate and train on.", command


def _curve_section(result: Evaluation, system: SystemResult) -> Block:
    labels = sorted(system.curves, key=lambda label: -system.scores.labels[label].gold)
    drawn = []
    for label in sorted(labels[:_MAX_CURVES]):
        curve = system.curves[label]
        values = {"Precision": curve.precision, "Recall": curve.recall, "F1": curve.f1}
        some = curve.precision > 0  # Precision means nothing once no span is left.
        series = [charts.Series(n, 100 * y[some], curve.threshold[some]) for n, y in values.items()]
        if some.any():
            drawn.append(charts.lines(label, series, "Threshold", "Percent"))
    of = f" of {system.name}" if len(result.systems) > 1 else ""
    return blocks.section(
        f"Precision and recall{of} by threshold",
        *(blocks.columns(*drawn[n : n + 2]) for n in range(0, len(drawn), 2)),
        about="A higher threshold keeps only the spans that the tagger is surer of.",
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
    # With one system, the summary has shown these already.
    frequent = map(blocks.table_of, system.phrases.tables()) if of else ()
    return [
        blocks.section(f"Frequent errors{of}", *frequent),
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

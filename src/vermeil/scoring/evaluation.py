"""Evaluates one or two systems against gold, with error analysis and significance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.layers import AlignedLayers
from vermeil.errors import InputError
from vermeil.feedback import count_noun, progress
from vermeil.results import Result, Table, percent
from vermeil.scoring.curves import ThresholdCurve, curve_table, threshold_curves
from vermeil.scoring.matching import MatchKind, find_overlapping, match_spans
from vermeil.scoring.phrases import PhraseErrors, phrase_errors
from vermeil.scoring.scores import Scores, align_with_gold, f1_from_counts, score_layers
from vermeil.scoring.significance import Difference, Interval, difference, interval
from vermeil.settings.scoring import EvaluateSettings

_LOW_THRESHOLD = 0.2
_GOLD_KINDS = {
    "label": MatchKind.LABEL,
    "boundary": MatchKind.BOUNDARY,
    "label_and_boundary": MatchKind.BOTH,
    "missed": MatchKind.NOTHING,
}


@dataclass(frozen=True, eq=False)
class ErrorAnalysis:
    """A system's errors by kind, and its confusion matrix.

    Each gold span that was not found has one kind. A prediction that explains none is spurious.
    """

    by_kind: dict[str, SpanTable]
    labels: list[str]
    confusion: Ints  # gold label by predicted label; the last row and column are "no span"

    def counts(self) -> dict[str, int]:
        return {kind: len(spans) for kind, spans in self.by_kind.items()}


def analyse_errors(scores: Scores) -> ErrorAnalysis:
    documents, gold, predicted = scores.documents, scores.gold_spans, scores.predicted_spans
    outcome, partner = match_spans(documents, gold, predicted)
    wrong = np.ones(len(predicted), bool)
    wrong[partner[scores.found]] = False
    spurious = predicted[wrong & (find_overlapping(documents, predicted, gold[~scores.found]) < 0)]
    by_kind = {kind: gold[outcome == value] for kind, value in _GOLD_KINDS.items()}

    labels = list(scores.labels)
    none = len(labels)
    confusion = np.zeros((none + 1, none + 1), np.int64)
    predicted_label = np.append(predicted.label_indices(labels), none)[partner]
    np.add.at(confusion, (gold.label_indices(labels), predicted_label), 1)
    np.add.at(confusion[none], spurious.label_indices(labels), 1)
    return ErrorAnalysis({**by_kind, "spurious": spurious}, labels, confusion)


@dataclass(frozen=True, eq=False)
class SystemResult:
    """One system's scores, the confidence interval of its F1, and its errors."""

    name: str
    scores: Scores
    interval: Interval
    errors: ErrorAnalysis

    @cached_property
    def curves(self) -> dict[str, ThresholdCurve]:
        return threshold_curves(self.scores)

    @cached_property
    def phrases(self) -> PhraseErrors:
        return phrase_errors(self.scores)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.scores.to_json(),
            "interval": list(self.interval),
            "errors": self.errors.counts(),
            "curves": {label: curve.to_json() for label, curve in self.curves.items()},
            **self.phrases.to_json(),
        }

    def summary(self, caption: str = "By label") -> list[str | Table]:
        counts = self.errors.counts()
        errors = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
        low, high = map(percent, self.interval)
        return [
            self.scores.label_table(caption),
            f"The 95% interval of F1 is {low} to {high}.",
            f"Errors by kind: {errors}.",
        ]

    def details(self) -> list[str | Table]:
        """Return what a threshold would do, and the most frequent errors."""
        if not self.curves:
            return [*self.phrases.tables()]
        parts: list[str | Table] = [curve_table(self.curves, "By threshold")]
        lowest = min(curve.threshold[0] for curve in self.curves.values())
        if lowest > _LOW_THRESHOLD:
            parts.append(
                f"No span has a score below {lowest:g}. To see the whole curve, tag with "
                "`threshold=0.05`."
            )
        return [*parts, *self.phrases.tables()]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """The result of `evaluate`. `precision`, `recall`, `f1` and `labels` are the first system's."""

    layers: AlignedLayers
    systems: list[SystemResult]
    difference: Difference | None
    trim: bool
    notes: list[str]  # what was left out of the scores, and why

    @property
    def gold_name(self) -> str:
        return self.layers.annotators[0]

    @property
    def scores(self) -> Scores:
        return self.systems[0].scores

    @property
    def precision(self) -> float:
        return self.scores.precision

    @property
    def recall(self) -> float:
        return self.scores.recall

    @property
    def f1(self) -> float:
        return self.scores.f1

    @property
    def labels(self) -> dict[str, Scores]:
        return self.scores.labels

    @property
    def curves(self) -> dict[str, ThresholdCurve]:
        """Precision, recall and F1 against the threshold, for each label that has scores."""
        return self.systems[0].curves

    @property
    def phrases(self) -> PhraseErrors:
        """The counts of the `false`, `missed` and `confused` phrases."""
        return self.systems[0].phrases

    @property
    def p_value(self) -> float | None:
        return None if self.difference is None else self.difference.p_value

    def comparison(self) -> str:
        """Return a sentence that compares the two systems, or nothing if there is only one."""
        if self.difference is None:
            return ""
        low, high = (f"{100 * edge:+.2f}" for edge in self.difference.interval)
        units = self.scores.units
        return (
            f"The F1 of {self.systems[0].name} minus that of {self.systems[1].name} is "
            f"{100 * self.difference.f1:+.2f} (95% interval {low} to {high}), with p = "
            f"{self.difference.p_value:.4f} by paired randomisation of {count_noun(len(units), units.kind)}."
        )

    def to_json(self) -> dict[str, Any]:
        result = {
            **self.systems[0].to_json(),
            "trim": self.trim,
            "unit": self.scores.units.kind,
            "notes": self.notes,
        }
        if self.difference is not None:
            result["other"] = self.systems[1].to_json()
            result["difference"] = self.difference.to_json()
            result["p_value"] = self.p_value
        return result

    def summary(self) -> list[str | Table]:
        if self.difference is None:
            return [*self.systems[0].summary(), *self.systems[0].details()]
        parts: list[str | Table] = []
        for system in self.systems:
            parts += [f"These are the scores of {system.name}.", *system.summary(system.name)]
        return [*parts, self.comparison()]

    def __repr__(self) -> str:
        return f"<Evaluation: {', '.join(f'{s.name} F1 {s.scores.f1:.3f}' for s in self.systems)}>"


@progress("Scoring")
def evaluate_systems(
    gold: Corpus, systems: Sequence[Corpus], settings: EvaluateSettings
) -> Evaluation:
    """Score one or two systems against `gold`, and test the difference between two."""
    layers = align_with_gold(gold, systems, settings.trim, settings.shared)
    results, seed = score_layers(layers, settings.strict, settings.unit), settings.seed
    names = [system.name for system in systems]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    if len(results[0].unanswered) and not results[0].gold:
        cause = f"no gold span lies where {' and '.join(names)} gave an answer"
        remedy = "Check that the files cover the same documents and use the same labels."
        raise InputError.at(gold.name, None, cause, remedy)
    return Evaluation(
        layers,
        [
            SystemResult(name, scores, interval(scores, seed), analyse_errors(scores))
            for name, scores in zip(names, results, strict=True)
        ],
        difference(results[0], results[1], seed) if len(results) > 1 else None,
        settings.trim,
        _omission_notes(gold.name, names, results),
    )


def _omission_notes(gold_name: str, names: list[str], results: list[Scores]) -> list[str]:
    notes = []
    first = results[0]
    if left_out := len(first.unanswered):
        as_missed = f1_from_counts([first.correct, first.predicted, first.gold + left_out])
        notes.append(
            f"Not scored: {left_out:,} of {count_noun(first.gold + left_out, 'gold span')} "
            f"({', '.join(first.unanswered.label_counts())}), where {' or '.join(names)} gave no "
            f"answer. Counting them as missed makes F1 {percent(float(as_missed))}; see `strict=True`."
        )
    for name, scores in zip(names, results, strict=True):
        if len(scores.unjudged):
            notes.append(
                f"Not scored: {count_noun(len(scores.unjudged), 'span')} of {name} "
                f"({', '.join(scores.unjudged.label_counts())}), which {gold_name} was not annotated for."
            )
        own, gold = scores.predicted_spans.label_counts(), scores.gold_spans.label_counts()
        if own and gold and own.keys().isdisjoint(gold):
            notes.append(
                f"{name} ({', '.join(own)}) has no label in common with {gold_name} ({', '.join(gold)}). "
                "If a file has several tag columns, choose one with `column=...`."
            )
    if not first.gold:
        notes.append(f"{gold_name} has no span to find, so every score is 0.")
    return notes

"""One or two systems against a gold standard, with intervals and the paired test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.results import Displayable, percent
from vermeil.scoring.layers import Stack
from vermeil.scoring.mistakes import Mistakes, mistakes_of
from vermeil.scoring.pairing import pair
from vermeil.scoring.scores import Scores, f1_of, score_stack
from vermeil.scoring.significance import Difference, Interval, difference, interval


@dataclass(frozen=True, eq=False)
class System:
    name: str
    scores: Scores
    interval: Interval
    mistakes: Mistakes

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.scores.to_json(),
            "interval": list(self.interval),
            "errors": self.mistakes.counts(),
        }

    def __str__(self) -> str:
        errors = ", ".join(
            f"{count:,} {kind.replace('_', ' ')}" for kind, count in self.mistakes.counts().items()
        )
        low, high = map(percent, self.interval)
        return f"{self.scores}\n\n95% interval of F1: {low} to {high}\nErrors: {errors}"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Displayable):
    """`precision`, `recall`, `f1` and `labels` are those of the first system."""

    stack: Stack
    systems: list[System]
    difference: Difference | None
    trim: bool
    notes: list[str]  # what was left out of the scores, and why

    @property
    def gold_name(self) -> str:
        return self.stack.layers[0].name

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
    def p_value(self) -> float | None:
        return None if self.difference is None else self.difference.p_value

    def verdict(self) -> str:
        """The comparison of two systems in a sentence."""
        if self.difference is None:
            return ""
        low, high = (f"{100 * edge:+.2f}" for edge in self.difference.interval)
        units = self.scores.units
        return (
            f"F1 of {self.systems[0].name} less that of {self.systems[1].name}: "
            f"{100 * self.difference.f1:+.2f} (95% interval {low} to {high}), p = "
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

    def __str__(self) -> str:
        if self.difference is None:
            return str(self.systems[0])
        return "\n\n".join([*(f"{s.name}\n{s}" for s in self.systems), self.verdict()])

    def __repr__(self) -> str:
        return f"<Evaluation: {', '.join(f'{s.name} F1 {s.scores.f1:.3f}' for s in self.systems)}>"


def evaluation(
    gold: Corpus,
    systems: Sequence[Corpus],
    *,
    trim: bool = False,
    strict: bool = False,
    shared: bool = False,
    unit: str | None = None,
    seed: int = 0,
) -> Evaluation:
    stack = pair(gold, systems, trim, shared)
    results = score_stack(stack, strict, unit)
    names = [system.name for system in systems]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    if len(results[0].unanswered) and not results[0].gold:
        cause = f"no gold span lies where {' and '.join(names)} gave an answer"
        remedy = "Check that the files cover the same documents and use the same labels."
        raise InputError.at(gold.name, None, cause, remedy)
    return Evaluation(
        stack,
        [
            System(name, scores, interval(scores, seed), mistakes_of(scores))
            for name, scores in zip(names, results, strict=True)
        ],
        difference(results[0], results[1], seed) if len(results) > 1 else None,
        trim,
        _notes(gold.name, names, results),
    )


def _notes(gold_name: str, names: list[str], results: list[Scores]) -> list[str]:
    notes = []
    first = results[0]
    if left_out := len(first.unanswered):
        as_missed = f1_of([first.correct, first.predicted, first.gold + left_out])
        notes.append(
            f"Not scored: {left_out:,} of {count_noun(first.gold + left_out, 'gold span')} "
            f"({', '.join(first.unanswered.label_counts())}), where {' or '.join(names)} gave no "
            f"answer. Counting them as missed makes F1 {percent(float(as_missed))}; see --strict."
        )
    for name, scores in zip(names, results, strict=True):
        if len(scores.unjudged):
            notes.append(
                f"Not scored: {count_noun(len(scores.unjudged), 'span')} of {name} "
                f"({', '.join(scores.unjudged.label_counts())}), which {gold_name} does not speak for."
            )
        own, gold = scores.predicted_spans.label_counts(), scores.gold_spans.label_counts()
        if own and gold and own.keys().isdisjoint(gold):
            notes.append(
                f"{name} ({', '.join(own)}) has no label in common with {gold_name} ({', '.join(gold)}). "
                "If a file has several tag columns, choose one with --column."
            )
    if not first.gold:
        notes.append(f"{gold_name} has no span to find, so every score is 0.")
    return notes

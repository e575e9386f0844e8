"""Exact-match precision, recall and F1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.results import Displayable, percent
from vermeil.scoring.layers import Stack
from vermeil.scoring.matching import identical
from vermeil.scoring.pairing import pair
from vermeil.scoring.units import Units, units_of
from vermeil.tables import text_table

CORRECT, PREDICTED, GOLD = range(3)


def f1_of(counts: ArrayLike) -> Floats:
    """F1 from (correct, predicted, gold) on the last axis; 0 without spans, as in conlleval."""
    array = np.asarray(counts)
    return 2 * array[..., CORRECT] / np.maximum(array[..., PREDICTED] + array[..., GOLD], 1)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Displayable):
    """One system against the gold. `labels[name]` is a `Scores` too."""

    documents: Corpus
    units: Units
    gold_spans: SpanTable  # those that were scored
    predicted_spans: SpanTable  # likewise
    found: Bools  # for each gold span
    unanswered: SpanTable  # gold spans left out, because a system was not asked there
    unjudged: SpanTable  # predicted spans left out, because the gold was not asked there

    @property
    def correct(self) -> int:
        return int(self.found.sum())

    @property
    def predicted(self) -> int:
        return len(self.predicted_spans)

    @property
    def gold(self) -> int:
        return len(self.gold_spans)

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return float(f1_of([self.correct, self.predicted, self.gold]))

    @cached_property
    def by_unit(self) -> Ints:
        """A row of (correct, predicted, gold) for each of `units`."""
        tables = (self.gold_spans[self.found], self.predicted_spans, self.gold_spans)
        return np.column_stack(
            [
                np.bincount(self.units.of(self.documents, table), minlength=len(self.units))
                for table in tables
            ]
        )

    @cached_property
    def labels(self) -> dict[str, "Scores"]:
        """The labels that either side has, in alphabetical order."""
        used = self.gold_spans.label_counts().keys() | self.predicted_spans.label_counts().keys()
        return {name: self.only([name]) for name in sorted(used)}

    def only(self, labels: Sequence[str]) -> "Scores":
        """The scores on some of the labels together."""
        gold, predicted, unanswered, unjudged = (
            table.label_in(labels) >= 0
            for table in (self.gold_spans, self.predicted_spans, self.unanswered, self.unjudged)
        )
        return replace(
            self,
            gold_spans=self.gold_spans[gold],
            predicted_spans=self.predicted_spans[predicted],
            found=self.found[gold],
            unanswered=self.unanswered[unanswered],
            unjudged=self.unjudged[unjudged],
        )

    def figures(self) -> dict[str, Any]:
        names = ("precision", "recall", "f1", "gold", "predicted", "correct")
        return {name: getattr(self, name) for name in names}

    def to_json(self) -> dict[str, Any]:
        return {
            **self.figures(),
            "labels": {name: scores.figures() for name, scores in self.labels.items()},
            "unanswered": len(self.unanswered),
            "unjudged": len(self.unjudged),
        }

    def table(self) -> tuple[list[str], list[list[object]]]:
        """A header, a row for each label, and one for them all."""
        return ["Label", "Precision", "Recall", "F1", "Gold", "Predicted", "Correct"], [
            [name, *map(percent, (s.precision, s.recall, s.f1)), s.gold, s.predicted, s.correct]
            for name, s in [*self.labels.items(), ("Overall", self)]
        ]

    def __str__(self) -> str:
        return text_table(*self.table())

    def __repr__(self) -> str:
        return (
            f"<Scores: precision {self.precision:.3f}, recall {self.recall:.3f}, f1 {self.f1:.3f}>"
        )


def score(gold: Corpus, predicted: Corpus, trim: bool = False, strict: bool = False) -> Scores:
    """Score `predicted` wherever both corpora were asked.

    With `strict`, gold spans that `predicted` was not asked about count as missed, which suits
    comparing taggers that know different labels. `trim` drops stopwords and punctuation at the
    edges of spans, and leaves out spans that hold nothing else.
    """
    return score_stack(pair(gold, [predicted], trim), strict)[0]


def score_stack(stack: Stack, strict: bool = False, unit: str | None = None) -> list[Scores]:
    """Score each layer against the first, all of them on the same material."""
    gold, *systems = stack.layers
    judged = gold.spans[stack.is_asked(gold, gold.spans)]
    units = units_of(stack.documents, judged, unit)

    def is_answered(spans: SpanTable) -> Bools:
        answered = np.ones(len(spans), bool)
        for system in () if strict else systems:
            answered &= stack.is_asked(system, spans)
        return answered

    answered = is_answered(judged)
    scored, unanswered = judged[answered], judged[~answered]
    results = []
    for system in systems:
        judgeable = stack.is_asked(gold, system.spans)
        predicted = system.spans[judgeable & is_answered(system.spans)]
        found = identical(stack.documents, scored, predicted) >= 0
        unjudged = system.spans[~judgeable]
        results.append(
            Scores(stack.documents, units, scored, predicted, found, unanswered, unjudged)
        )
    return results

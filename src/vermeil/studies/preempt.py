"""How well each method tells which sentences hold a span (Derczynski and Bontcheva, Tables 3, 5,
9 and 10), and how many microtasks that avoids."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.feedback import count_noun
from vermeil.studies.design import Materials
from vermeil.studies.estimates import EMPTY_SKIPPED, SKIPPED, gain
from vermeil.studies.outcome import Cell, Chart, Table
from vermeil.studies.sampling import require_enough, with_spans
from vermeil.studies.sentences import (
    YES_NO_MEASURES,
    SentenceDesign,
    keeps,
    measures,
    yes_no_counts,
)
from vermeil.studies.trials import Measured, Record, Trials
from vermeil.workflows.preempting.detector import ANY
from vermeil.workflows.preempting.methods import DEFAULT_METHOD, METHODS
from vermeil.workflows.units import Units

_ALWAYS = "always yes"
_PAPER_SIZES = (10, 100, 1_000, 10_000)
_MEASURES = {**YES_NO_MEASURES, "Tasks avoided": SKIPPED, "Empty skipped": EMPTY_SKIPPED}


@dataclass(frozen=True)
class Preempt(SentenceDesign):
    name = "preempt"
    question = "Which sentences can annotators skip?"

    sizes: tuple[int, ...] = ()  # training sentences
    methods: tuple[str, ...] = (
        "random",
        "proper-noun",
        "maxent",
        "svm",
        "svm-cost",
        DEFAULT_METHOD,
    )
    per_label: bool = True  # also pre-empt each label apart

    def settled(self, materials: Materials) -> Self:
        for method in set(self.methods) - set(METHODS):
            raise UsageError.unknown("method", method, METHODS)
        pool = self.split(materials)[0]
        sizes = self.sizes or tuple(sorted({min(size, len(pool)) for size in _PAPER_SIZES[:-1]}))
        require_enough(pool, len(pool), max(*sizes, 1), "sentences outside the test set", "--sizes")
        return replace(self, sizes=sizes, per_label=self.per_label and len(pool.labels) > 1)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        pool, test = self.split(materials)
        holding = Units.of(test, whole_documents=True).holding(pool.labels)
        truth: dict[str, Bools] = {ANY: with_spans(test)}
        truth |= dict(zip(pool.labels, holding.T, strict=True)) if self.per_label else {}

        def trial(method: str, size: int, repeat: int) -> Measured:
            gold, seed = pool[np.sort(self.order(pool, repeat)[:size])], self.seed + repeat
            kept = keeps(method, gold, test, seed, per_label=False)
            kept |= keeps(method, gold, test, seed, per_label=True) if self.per_label else {}
            # A label that the draw lacks: the default promises recall, and the others learn "no".
            unseen = np.full(len(test), method == DEFAULT_METHOD)
            return {
                (method, size, label): yes_no_counts(test, kept.get(label, unseen), answers)
                for label, answers in truth.items()
            }

        record = trials.run(
            {
                f"{method}-{size}-{repeat}": partial(trial, method, size, repeat)
                for repeat in range(self.repeats)
                for method in self.methods
                for size in self.sizes
            }
        )
        about = (
            f"Tested on {len(test):,} sentences; means of {count_noun(self.repeats, 'draw')}. {DEFAULT_METHOD} is "
            "Vermeil's default, set to keep 95% of the sentences with spans. The others decide by "
            "their own rule, as in the paper. Tasks avoided is the share of all sentences skipped, "
            "and empty skipped the share of those with no span."
        )
        chart = Chart("lines", "Sentences", ["F1", "Empty skipped"], series="Method", axis="")
        return [
            Table(
                "Any span" if label == ANY else f"Label {label}",
                self._rows(record, label, test, answers),
                about if label == ANY else "",
                chart,
            )
            for label, answers in truth.items()
        ]

    def _rows(
        self, record: Record, label: str, test: Corpus, answers: Bools
    ) -> list[dict[str, Cell]]:
        always = [yes_no_counts(test, np.ones_like(answers), answers)]
        rows: list[dict[str, Cell]] = [
            {"Method": _ALWAYS, "Sentences": None, **measures(always, _MEASURES)}
        ]
        for method in self.methods:
            for size in self.sizes:
                own = record[method, size, label]
                better = {"F1 − always yes": gain(own, always * len(own))}
                rows.append(
                    {"Method": method, "Sentences": size, **measures(own, _MEASURES), **better}
                )
        return rows

"""The budget of a selection, and the cost of a unit.

Costs are whole numbers of tokens or judgments, so rounding can never overspend.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.settings.selection import SelectSettings
from vermeil.workflows import costing

_MAX_COST = 1 << 60  # Sums of costs must fit in 64 bits.


@dataclass(frozen=True)
class Budget:
    """The amount that may be spent. A task, one worker's look at one unit, costs the unit's
    tokens, or 1, or `price`.

    Money must also pay for what `tasks export` adds: a task for each label, check questions and
    follow-up rounds.

    Attributes:
        per_label: Whether a unit is asked only the labels that pre-empting keeps.
        label_count: How many labels a budget in money pays for. While that is unknown (0), the
            selection is the most that the money could buy, and the export keeps what fits.
    """

    amount: float = _MAX_COST
    unit: str = "tokens"
    price: float | None = None
    workers: int = 1
    per_label: bool = False
    label_count: int = 0

    @classmethod
    def from_settings(cls, settings: SelectSettings, label_count: int) -> Self:
        label_count = 0 if settings.price is None else label_count
        default_workers = costing.DEFAULT_WORKERS if settings.per_label or label_count else 1
        return cls(
            settings.budget,
            settings.budget_unit,
            settings.price,
            settings.workers or default_workers,
            settings.per_label,
            label_count,
        )

    @cached_property
    def max_cost(self) -> int:
        """The most that the selected units may cost, in tokens or judgments."""
        if self.price is None:
            return min(math.floor(self.amount), _MAX_COST)
        if not self.label_count:
            return costing.affordable_judgments(self.amount, self.price)
        limit = costing.first_round_limit(self.amount, self.price)
        return self.workers * costing.largest_count_within(limit, limit, self._worst_case_judgments)

    def _worst_case_judgments(self, tasks: int) -> int:
        if self.per_label:
            # Each label's check questions are rounded up, so labels with one task cost the most.
            others = min(self.label_count, tasks) - 1
            return self.first_round_judgments([tasks - others, *[1] * others])
        return self.first_round_judgments([math.ceil(tasks / self.label_count)] * self.label_count)

    def first_round_judgments(self, tasks_by_label: Iterable[int]) -> int:
        """Return the judgments that `tasks export` makes of these tasks, with check questions."""
        sizes = list(tasks_by_label)
        checks = costing.check_question_judgments(sizes, self.workers, costing.DEFAULT_CHECKS)
        return self.workers * sum(sizes) + checks

    @property
    def tasks_per_question(self) -> int:
        """A question is about one label with `per_label`, and otherwise about all of them."""
        return self.workers * (1 if self.per_label else self.label_count or 1)

    def costs(self, tokens: Ints, questions: Ints) -> Ints:
        """Return the cost of each unit, given its numbers of tokens and of questions."""
        size = tokens if self.unit == "tokens" else 1
        return (size * questions.astype(np.int64) * self.tasks_per_question).astype(np.int64)

    def to_amount(self, cost: int) -> float:
        """Convert a cost to the budget's own unit."""
        return round(cost * self.price, 9) if self.price else cost

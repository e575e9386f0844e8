"""What may be spent, and what a unit costs. All sums are in whole numbers, so none overshoots."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vermeil.arrays import Ints
from vermeil.errors import UsageError
from vermeil.workflows import costing

UNITS = ("tokens", "sentences", "money")
_BOUNDLESS = 1 << 60


@dataclass(frozen=True)
class Budget:
    """A task is one worker's look at one sentence. It costs its tokens, or 1, or `price`.

    Money must also pay for what `tasks export` adds: a task for each of `labels`, check questions
    and follow-up rounds. While the labels are unknown (0), the selection is the most that the
    money could buy, and the export keeps the part of it that fits.
    """

    amount: float
    unit: str = "tokens"
    price: float | None = None
    workers: int = 1
    per_label: bool = False  # a unit is asked only the labels that pre-empting keeps
    labels: int = 0

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise UsageError.unknown("budget unit", self.unit, UNITS)
        if (self.unit == "money") != (self.price is not None):
            raise UsageError("A budget in money needs --price, and --price needs --unit money.")
        for option, value in (
            ("budget", self.amount),
            ("price", self.price),
            ("workers", self.workers),
        ):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"--{option} must be a number above 0, not {value}.")

    @cached_property
    def steps(self) -> int:
        """What the selection itself may take, in tokens or in judgments."""
        if self.price is None:
            return min(math.floor(self.amount), _BOUNDLESS)
        if not self.labels:
            return costing.judgments_for(self.amount, self.price)
        limit = costing.first_round_limit(self.amount, self.price)
        return self.workers * costing.most_within(limit, limit, self._most_judgments)

    def _most_judgments(self, tasks: int) -> int:
        if self.per_label:  # each label's check questions are rounded up, which is worst like this
            others = min(self.labels, tasks) - 1
            return self.first_round([tasks - others, *[1] * others])
        return self.first_round([math.ceil(tasks / self.labels)] * self.labels)

    def first_round(self, tasks_by_label: Iterable[int]) -> int:
        """The judgments that `tasks export` makes of these tasks, with its check questions."""
        sizes = list(tasks_by_label)
        checks = costing.check_judgments(sizes, self.workers, costing.DEFAULT_CHECKS)
        return self.workers * sum(sizes) + checks

    @property
    def tasks_per_question(self) -> int:
        """A question is about one label with `per_label`, and otherwise about all of them."""
        return self.workers * (1 if self.per_label else self.labels or 1)

    def costs(self, tokens: Ints, questions: Ints) -> Ints:
        """In steps, for units of so many tokens that are each asked so many questions."""
        size = tokens if self.unit == "tokens" else 1
        return (size * questions.astype(np.int64) * self.tasks_per_question).astype(np.int64)

    def amount_of(self, steps: int) -> float:
        return round(steps * self.price, 9) if self.price else steps

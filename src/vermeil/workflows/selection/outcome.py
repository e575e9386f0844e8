"""What selecting chose, and what it cost."""

from dataclasses import dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.results import Displayable
from vermeil.workflows.selection.budget import Budget


@dataclass(eq=False)
class Selected(Displayable):
    corpus: Corpus
    budget: Budget
    spent: float
    unit: str  # "sentence" or "document"
    units: int
    tokens: int
    at_random: int  # units
    asked: dict[str, int]  # units per label, if labels were chosen
    pool_units: int
    repeats: int  # units that would have been taken, but were in the gold or like one taken
    warnings: list[str]
    files: list[str] = field(default_factory=list)

    @property
    def tasks(self) -> int:
        questions = sum(self.asked.values()) if self.asked else self.units
        return questions * self.budget.tasks_per_question

    @property
    def first_round(self) -> float | None:
        """What `tasks export --gold` will cost, check questions included. None while unknown."""
        budget = self.budget
        if not budget.labels:
            return None
        sizes = list(self.asked.values()) or [self.units] * budget.labels
        return budget.amount_of(budget.first_round(sizes))

    @property
    def further_costs(self) -> str:
        """What a budget in money pays for besides `spent`, in words."""
        if self.budget.price is None:
            return ""
        if self.first_round is None:
            return (
                "The labels are not known yet, so this is the most that the money could buy. "
                "`tasks export` will keep as much of it as the budget pays for."
            )
        return (
            f"With check questions the first round costs up to {self.first_round:,.10g}. "
            "The rest of the budget is for follow-up rounds."
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "budget": self.budget.amount,
            "budget_unit": self.budget.unit,
            "spent": self.spent,
            "first_round": self.first_round,
            "workers": self.budget.workers,
            "tasks": self.tasks,
            "unit": self.unit,
            "units": self.units,
            "tokens": self.tokens,
            "at_random": self.at_random,
            "labels": self.asked,
            "pool_units": self.pool_units,
            "repeats": self.repeats,
            "warnings": self.warnings,
            "files": self.files,
        }

    def __str__(self) -> str:
        budget = self.budget
        how = (
            " at random"
            if self.at_random == self.units
            else f", {self.at_random:,} of them at random"
            if self.at_random
            else ""
        )
        what = f"at {budget.price:g} a task" if budget.price else budget.unit
        lines = [
            f"Selected {self.units:,} of {count_noun(self.pool_units, self.unit)} "
            f"({count_noun(self.tokens, 'token')}){how}.",
            f"Spent {self.spent:,.10g} of {budget.amount:,.10g} {what}, on "
            f"{count_noun(self.tasks, 'task')} with {count_noun(budget.workers, 'worker')} for each "
            f"{self.unit}{' and label' * bool(self.asked or budget.labels)}.",
        ]
        if self.further_costs:
            lines.append(self.further_costs)
        if self.asked:
            lines.append(f"Asked: {', '.join(f'{name} {n:,}' for name, n in self.asked.items())}.")
        if self.repeats:
            lines.append(
                f"Passed over {count_noun(self.repeats, 'repeat')} of the gold or the batch."
            )
        return "\n".join([*lines, *(f"Wrote {name}." for name in self.files)])

"""What paid annotation costs. `select` and `tasks` both count with this, so a budget holds from
the selection to the last follow-up round.

A judgment is one worker's answer to one task, and all sums are in whole judgments. A selection
carries its budget in the field `budget`, in which each document has its own share. Selections can
therefore be divided or joined, and the shares still add up.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import log

FIELD = "budget"
DEFAULT_WORKERS = 2
DEFAULT_CHECKS = 0.1  # check questions for each real task
FOLLOW_UP_SHARE = 0.15  # of a budget, held back from the first round


def share_of(count: int, share: float) -> int:
    return math.ceil(round(count * share, 6))


def judgments_for(amount: float, price: float) -> int:
    """How many judgments `amount` pays for. Rounding lets 0.3 pay for three at 0.1."""
    return math.floor(round(min(amount / price, 2**60), 6))


def first_round_limit(amount: float, price: float) -> int:
    """The judgments that the first round may take."""
    return share_of(judgments_for(amount, price), 1 - FOLLOW_UP_SHARE)


def check_judgments(project_sizes: Iterable[int], workers: int, checks: float) -> int:
    """The most judgments that check questions add to projects with so many real tasks."""
    return workers * sum(share_of(size, checks) for size in project_sizes)


def most_within(limit: int, count: int, judgments: Callable[[int], int]) -> int:
    """The largest number up to `count` whose `judgments` are within `limit`, or else 0."""
    return bisect_right(range(1, count + 1), limit, key=judgments)


@dataclass(frozen=True)
class RecordedBudget:
    """A budget in money, with the settings under which `select` spent it."""

    amount: float
    price: float
    workers: int | None
    whole_documents: bool


def with_budget(selection: Corpus, budget: RecordedBudget | None) -> Corpus:
    """The selection with `budget` in place of any earlier one, shared by the questions asked."""
    extras = [
        {name: value for name, value in (own or {}).items() if not is_budget_field(name, value)}
        for own in selection.extras
    ]
    if budget:
        sizes = [sum(len(r.labels or [None]) for r in own or ()) for own in selection.asked]
        each, record = budget.amount / max(sum(sizes), 1), asdict(budget)
        for own, size in zip(extras, sizes, strict=True):
            own[FIELD] = record | {"amount": each * size}
    return replace(selection, extras=[own or None for own in extras])


def is_budget_field(name: str, value: Any) -> bool:
    """False for a field of the user's that has the same name."""
    fields = RecordedBudget.__dataclass_fields__
    return name == FIELD and isinstance(value, dict) and value.keys() == fields.keys()


def budget_in(selection: Corpus) -> RecordedBudget | None:
    """The sum of the documents' shares, at the highest price and number of workers among them."""
    shares = [
        _share(selection, doc, own[FIELD])
        for doc, own in enumerate(selection.extras)
        if own and is_budget_field(FIELD, own.get(FIELD))
    ]
    if not shares:
        return None
    amount = float(f"{math.fsum(share.amount for share in shares):.12g}")
    if len(shares) < len(selection):
        log.warning(
            f"Only {len(shares):,} of the {len(selection):,} documents were selected for a budget "
            f"in money. Their {amount:,.10g} must pay for all, unless you give --budget."
        )
    return RecordedBudget(
        amount,
        max(share.price for share in shares),
        max((share.workers for share in shares if share.workers), default=None),
        all(share.whole_documents for share in shares),
    )


def _share(selection: Corpus, doc: int, record: dict[str, Any]) -> RecordedBudget:
    share = RecordedBudget(**record)
    numbers = (share.amount, share.price, 1 if share.workers is None else share.workers)
    if type(numbers[2]) is int and all(type(n) in (int, float) and n > 0 for n in numbers):
        return share
    raise InputError(
        f'{selection.describe(doc)}: the amount, price and workers in "{FIELD}" must be numbers '
        "above 0. Correct them, or remove the field."
    )

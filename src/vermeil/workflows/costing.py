"""The cost of paid annotation.

`select` and `tasks` both count costs here, so a budget holds from the selection to the last
follow-up round. A judgment is one worker's answer to one task, and all sums are in whole judgments.

A selection records its budget in the field `budget`, in which each document has its own share.
Selections can therefore be divided or joined, and the shares still add up.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import log

BUDGET_FIELD = "budget"
DEFAULT_WORKERS = 2
DEFAULT_CHECKS = 0.1  # check questions for each real task
FOLLOW_UP_SHARE = 0.15  # This share of a budget is held back from the first round.


def round_up_share(count: int, share: float) -> int:
    """Return `share` of `count`, rounded up after removing floating-point error."""
    return math.ceil(round(count * share, 6))


def affordable_judgments(amount: float, price: float) -> int:
    """Return how many judgments `amount` pays for. Rounding lets 0.3 pay for three at 0.1."""
    return math.floor(round(min(amount / price, 2**60), 6))


def first_round_limit(amount: float, price: float) -> int:
    """Return how many judgments the first round may take."""
    return round_up_share(affordable_judgments(amount, price), 1 - FOLLOW_UP_SHARE)


def check_question_judgments(project_sizes: Iterable[int], workers: int, checks: float) -> int:
    """Return the most judgments that check questions add to projects of these sizes."""
    return workers * sum(round_up_share(size, checks) for size in project_sizes)


def largest_count_within(limit: int, count: int, judgments: Callable[[int], int]) -> int:
    """Return the largest n up to `count` for which `judgments(n)` is within `limit`, or else 0.

    This is a binary search, so `judgments` must never decrease as n grows.
    """
    return bisect_right(range(1, count + 1), limit, key=judgments)


@dataclass(frozen=True)
class RecordedBudget:
    """A budget in money, with the settings under which `select` spent it."""

    amount: float
    price: float
    workers: int | None
    whole_documents: bool


def attach_budget(selection: Corpus, budget: RecordedBudget | None) -> Corpus:
    """Return the selection with `budget` in place of any earlier one.

    Each document's share is in proportion to the number of questions that it asks.
    """
    extras = [
        {name: value for name, value in (fields or {}).items() if not is_budget_field(name, value)}
        for fields in selection.extras
    ]
    if budget:
        sizes = [sum(len(r.labels or [None]) for r in fields or ()) for fields in selection.asked]
        per_question, record = budget.amount / max(sum(sizes), 1), asdict(budget)
        for fields, size in zip(extras, sizes, strict=True):
            fields[BUDGET_FIELD] = record | {"amount": per_question * size}
    return replace(selection, extras=[fields or None for fields in extras])


def is_budget_field(name: str, value: Any) -> bool:
    """Tell a recorded budget from any other field, even a user's field of the same name."""
    keys = RecordedBudget.__dataclass_fields__.keys()
    return name == BUDGET_FIELD and isinstance(value, dict) and value.keys() == keys


def read_budget(selection: Corpus) -> RecordedBudget | None:
    """Add up the documents' shares, and take the highest price and number of workers among them."""
    shares = [
        _read_share(selection, doc, fields[BUDGET_FIELD])
        for doc, fields in enumerate(selection.extras)
        if fields and is_budget_field(BUDGET_FIELD, fields.get(BUDGET_FIELD))
    ]
    if not shares:
        return None
    amount = float(f"{math.fsum(share.amount for share in shares):.12g}")
    if len(shares) < len(selection):
        log.warning(
            f"Only {len(shares):,} of the {len(selection):,} documents were selected for a budget "
            f"in money. Their {amount:,.10g} must pay for all, unless you give `budget=...`."
        )
    return RecordedBudget(
        amount,
        max(share.price for share in shares),
        max((share.workers for share in shares if share.workers), default=None),
        all(share.whole_documents for share in shares),
    )


def _read_share(selection: Corpus, doc: int, record: dict[str, Any]) -> RecordedBudget:
    share = RecordedBudget(**record)
    workers = 1 if share.workers is None else share.workers
    numbers = (share.amount, share.price, workers)
    if type(workers) is int and all(type(n) in (int, float) and n > 0 for n in numbers):
        return share
    raise InputError(
        f'{selection.describe(doc)}: the amount, price and workers in "{BUDGET_FIELD}" must be numbers '
        "above 0. Correct them, or remove the field."
    )

"""The options of `tasks export`, and those that `tasks import` and `tasks pull` share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed

MAX_WORKERS = 100  # for one task
BUDGET_NEEDS_PRICE = "`budget=...` is an amount of money, so it needs `price=...` too."


def _parse_share(typed: str) -> float:
    text = typed.strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise UsageError(f"{text!r} is not a share. Write it as 20% or 0.2.")
    return share


def _share_option(help: str) -> Option:
    return Option(help, "SHARE", parse=_parse_share)


def _check_range(name: str, value: float | None, minimum: float, maximum: float = math.inf) -> None:
    if value is not None and not (minimum <= value <= maximum and math.isfinite(value)):
        allowed = f"of {minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise UsageError(f"`{name}=...` cannot be {value:g}. Give a number {allowed}.")


@dataclass(frozen=True, kw_only=True)
class ExportSettings:
    """What the tasks ask, how many workers answer them, and what they may cost."""

    to: Annotated[
        str, Option("The annotation tool: label-studio, turkle, doccano or prodigy.", "TOOL")
    ]
    labels: Annotated[
        Sequence[str] | None,
        Option(
            "The labels to ask about. The default is those of the input, the gold and the model.",
            "NAME",
            repeated=True,
        ),
    ] = None
    all_labels: Annotated[bool, Option("Ask about all the labels in one task.")] = False
    documents: Annotated[bool, Option("Make each task a whole document, not a sentence.")] = False
    workers: Annotated[
        int | None,
        Option("How many workers answer each task. The default is 2, or 1 for disputes.", "N"),
    ] = None
    overlap: Annotated[
        float, _share_option("Give only this share of the tasks to more than one worker.")
    ] = 1.0
    checks: Annotated[
        float | None,
        _share_option(
            "How many check questions to add, as a share of the tasks. With gold, the default "
            "is a tenth."
        ),
    ] = None
    keep_spans: Annotated[bool, Option("Pre-annotate the tasks with the input's spans.")] = False
    price: Annotated[float | None, Option("The pay for one judgment.", "AMOUNT")] = None
    budget: Annotated[
        float | None,
        Option("The most that all rounds may cost. The default is the selection's.", "AMOUNT"),
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        _check_range("workers", self.workers, 1, MAX_WORKERS)
        _check_range("overlap", self.overlap, 0, 1)
        _check_range("checks", self.checks, 0, 1)
        _check_range("price", self.price, 0)
        _check_range("budget", self.budget, 0)
        if self.workers == 1 and 0 < self.overlap < 1:
            raise UsageError("`overlap=...` needs `workers=2` or more.")


@dataclass(frozen=True, kw_only=True)
class ImportSettings:
    """How answers are paid for, and when a task needs more workers."""

    price: Annotated[
        float | None, Option("The pay for one judgment. The default is the batch's.", "AMOUNT")
    ] = None
    budget: Annotated[
        float | None,
        Option("The most that all rounds may cost. The default is the batch's.", "AMOUNT"),
    ] = None
    min_accuracy: Annotated[
        float,
        _share_option(
            "Workers who score below this on the check questions do not finish a task. The "
            "default is a half."
        ),
    ] = 0.5
    max_workers: Annotated[
        int, Option("The largest number of workers for a disputed task.", "N", 1)
    ] = 5

    def __post_init__(self) -> None:
        _check_range("price", self.price, 0)
        _check_range("budget", self.budget, 0)
        _check_range("min_accuracy", self.min_accuracy, 0, 1)

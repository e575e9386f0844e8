"""The options of `audit`."""

from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """How many probable errors an audit lists, and how it cross-validates."""

    top: Annotated[int, Option("List at most this many findings.", "N", 1)] = 1000
    folds: Annotated[
        int, Option("The number of folds. One tagger is trained for each.", "N", 2)
    ] = 4
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.top < 1 or self.folds < 2:
            raise UsageError("`top=...` must be at least 1, and `folds=...` at least 2.")

"""The options of `evaluate` and `view`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed

RESAMPLING_UNITS = ("document", "sentence", "passage")


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings:
    """How systems are scored against gold."""

    trim: Annotated[bool, Option("Ignore stopwords and punctuation at the edges of spans.")] = False
    strict: Annotated[
        bool, Option("Count the gold spans that a system gave no answer about as missed.")
    ] = False
    shared: Annotated[
        bool, Option("Score only the documents that all the files hold, if the files differ.")
    ] = False
    unit: Annotated[
        str | None,
        Option("What the intervals and the test resample: document, passage or sentence.", "NAME"),
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.unit not in (None, *RESAMPLING_UNITS):
            raise UsageError.unknown("unit", str(self.unit), RESAMPLING_UNITS)


@dataclass(frozen=True, kw_only=True)
class ViewSettings:
    """Which documents and sentences a page shows."""

    limit: Annotated[
        int, Option("If there are more documents than this, show a random sample.", "N", 1)
    ] = 200
    labels: Annotated[
        Sequence[str],
        Option("Show only the sentences that have a span with this label.", "NAME", repeated=True),
    ] = ()
    disagreements: Annotated[
        bool, Option("Show only the sentences on which the layers differ.")
    ] = False
    seed: Seed = 0

    def __post_init__(self) -> None:
        if self.limit < 1:
            raise UsageError("There is nothing to show. Set `limit=...` to 1 or more.")

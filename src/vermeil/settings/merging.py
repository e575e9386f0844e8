"""The options of `merge`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed

# An integer is a number of votes, and a float is a share of the annotators who were asked.
Threshold = int | float
# One threshold, or one for each label. The key None stands for the other labels.
Thresholds = Threshold | Mapping[str | None, Threshold]
# For each annotator's name, a weight, or a weight for each label.
Weights = Mapping[str, float | Mapping[str, float]]

DEFAULT_METHOD = "auto"
DEFAULT_DISPUTES = 100


def parse_thresholds(given: list[str] | None) -> dict[str | None, Threshold] | None:
    """Parse command-line values such as `3`, `0.4`, `40%` and `NP=4`."""
    thresholds: dict[str | None, Threshold] = {}
    for item in given or ():
        label, _, value = (part.strip() for part in item.rpartition("="))
        try:
            share = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            raise UsageError(
                f"{item!r} is not a value for `threshold=...`. Give a number of votes (3) or a "
                "share (0.4), for all labels or for one (NP=3)."
            ) from None
        thresholds[label or None] = int(value) if value.isdecimal() else share
    return thresholds or None


def parse_weights(given: list[str]) -> dict[str, float] | None:
    """Parse command-line values such as `ann=2`."""
    weights = {}
    for item in given:
        name, _, value = item.rpartition("=")
        try:
            weights[name] = float(value)
        except ValueError:
            raise UsageError(
                f"{item!r} is not a value for `weights=...`. Give a name and a number, such as ann=2."
            ) from None
    return weights or None


@dataclass(frozen=True, kw_only=True)
class MergeSettings:
    """How several annotators' spans are merged. In Python, `method` may be a `Method` object."""

    method: Annotated[
        Any, Option("The merge method: auto, vote, weighted, borda, union or dawid-skene.", "NAME")
    ] = DEFAULT_METHOD
    threshold: Annotated[
        Thresholds | None,
        Option(
            "The number (3) or share (0.4) of votes that a span needs, for all labels or for one. "
            "The default is half.",
            "[LABEL=]N",
            repeated=True,
            parse=parse_thresholds,
        ),
    ] = None
    tune: Annotated[bool, Option("Choose the thresholds that score best on the gold.")] = False
    weights: Annotated[
        Weights | None,
        Option(
            "How much an annotator counts. The default is 1.",
            "ANNOTATOR=N",
            repeated=True,
            parse=parse_weights,
        ),
    ] = None
    trim: Annotated[
        bool, Option("Treat spans that differ only in edge stopwords and punctuation as the same.")
    ] = False
    flat: Annotated[bool, Option("Remove overlaps from the merged spans.")] = False
    most_disputes: Annotated[
        int | None,
        Option(f"How many disputed sentences to write. The default is {DEFAULT_DISPUTES}.", "N", 1),
    ] = None
    seed: Seed = 0

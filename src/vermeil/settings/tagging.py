"""The options of `tag` and `adjust`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from vermeil.errors import UsageError
from vermeil.settings.options import Option

EVERY_OTHER_LABEL = "*"


def _parse_thresholds(typed: Sequence[str]) -> dict[str, float]:
    thresholds = {}
    for item in typed:
        label, _, number = item.rpartition("=")
        try:
            thresholds[label.strip() or EVERY_OTHER_LABEL] = float(number)
        except ValueError:
            raise UsageError(
                f"{item!r} is not a threshold. Write a number from 0 to 1, such as 0.7 or PER=0.7."
            ) from None
    return thresholds


@dataclass(frozen=True, kw_only=True)
class TagSettings:
    """How a model's spans are corrected."""

    threshold: Annotated[
        float | Mapping[str, float] | None,
        Option(
            "The lowest score of a span, for all labels or for one. A higher threshold gives "
            "fewer false spans, and misses more.",
            "[LABEL=]P",
            repeated=True,
            parse=_parse_thresholds,
        ),
    ] = None
    rules: Annotated[
        Any,
        Option(
            "A table with the columns term, label and perhaps id, which wins over the model. The "
            "label O forbids a term, and a term that starts with re: is a regular expression.",
            "FILE",
            repeated=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        for value in self.thresholds.values():
            if not (isinstance(value, Real) and 0 <= value <= 1):
                raise UsageError(f"`threshold=...` takes a number from 0 to 1, not {value!r}.")

    @property
    def thresholds(self) -> Mapping[str, float]:
        """The threshold of each label that was named, and under "*" that of all the others."""
        if isinstance(self.threshold, Mapping):
            return self.threshold
        return {} if self.threshold is None else {EVERY_OTHER_LABEL: self.threshold}

"""The built-in merge methods by name."""

from collections.abc import Callable

from vermeil.errors import UsageError
from vermeil.merging.auto import Auto
from vermeil.merging.borda import Borda
from vermeil.merging.dawid_skene import DawidSkene
from vermeil.merging.panel import Method
from vermeil.merging.union import Union
from vermeil.merging.vote import Thresholds, Vote
from vermeil.merging.weighted import Weighted

VOTES: dict[str, type[Vote]] = {"vote": Vote, "weighted": Weighted, "borda": Borda}
METHODS: dict[str, Callable[[], Method]] = {
    "auto": Auto,
    **VOTES,
    "union": Union,
    "dawid-skene": DawidSkene,
}
DEFAULT_METHOD = "auto"
WEIGHING = ("auto", "weighted", "borda")  # the methods that use the annotators' weights


def method_named(
    method: str | Method, threshold: Thresholds | None = None, tune: bool = False
) -> Method:
    if isinstance(method, str) and method not in METHODS:
        raise UsageError.unknown("merge method", method, METHODS)
    if threshold is None and not tune:
        return METHODS[method]() if isinstance(method, str) else method
    if not (isinstance(method, str) and method in VOTES):
        raise UsageError(
            f"Only the votes take a threshold. Choose a method from: {', '.join(VOTES)}."
        )
    return VOTES[method](tune=tune) if threshold is None else VOTES[method](threshold, tune)

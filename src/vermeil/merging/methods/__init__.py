"""The built-in merge methods, one in each module, and their names."""

from collections.abc import Callable

from vermeil.errors import UsageError
from vermeil.merging.judgments import Method
from vermeil.merging.methods.auto.model import Auto
from vermeil.merging.methods.borda import Borda
from vermeil.merging.methods.dawid_skene import DawidSkene
from vermeil.merging.methods.union import Union
from vermeil.merging.methods.vote import Vote
from vermeil.merging.methods.weighted import Weighted
from vermeil.settings.merging import Thresholds

VOTES: dict[str, type[Vote]] = {"vote": Vote, "weighted": Weighted, "borda": Borda}
METHODS: dict[str, Callable[[], Method]] = {
    "auto": Auto,
    **VOTES,
    "union": Union,
    "dawid-skene": DawidSkene,
}


def get_method(
    method: str | Method, threshold: Thresholds | None = None, tune: bool = False
) -> Method:
    """Return the built-in method with this name, or `method` itself if it is not a name."""
    if isinstance(method, str) and method not in METHODS:
        raise UsageError.unknown("merge method", method, METHODS)
    if threshold is None and not tune:
        return METHODS[method]() if isinstance(method, str) else method
    if not (isinstance(method, str) and method in VOTES):
        raise UsageError(
            f"Only the votes take a threshold. Choose a method from: {', '.join(VOTES)}."
        )
    return VOTES[method](tune=tune) if threshold is None else VOTES[method](threshold, tune)

"""The options of `select` and `preempt`, the two ways to choose text for annotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from vermeil.errors import UsageError
from vermeil.settings.options import Jobs, Option, Seed, Vectors

BUDGET_UNITS = ("tokens", "sentences", "money")
MAX_LISTED_FEATURES = 200

# A share, "own" for the method's own decision rule, or None for the method's default.
Recall = float | Literal["own"] | None


def _parse_recall(given: str) -> float:
    try:
        return float(given)
    except ValueError:
        raise UsageError(f"`recall=...` must be a share such as 0.95, not {given!r}.") from None


def _parse_lengths(given: list[str]) -> list[int]:
    if not all(item.isdecimal() for item in given):
        raise UsageError("Each value of `lengths=...` must be an n-gram length: 1, 2 or 3.")
    return list(map(int, given))


def _check_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise UsageError(f"`{name}=...` must be a share from 0 to 1, not {value}.")


@dataclass(frozen=True, kw_only=True)
class _SharedSettings:
    per_label: Annotated[
        bool, Option("Ask each sentence only about the labels that it probably holds.")
    ] = False
    labels: Annotated[
        Sequence[str],
        Option(
            "Ask only about these labels. This implies `per_label=True`.", "NAME", repeated=True
        ),
    ] = ()
    whole_documents: Annotated[
        bool, Option("Choose whole documents, such as tweets, instead of sentences.")
    ] = False
    cut: Annotated[bool, Option("Write each chosen sentence as a document of its own.")] = False
    vectors: Vectors = None
    seed: Seed = 0
    jobs: Jobs = None

    def __post_init__(self) -> None:
        labels = [self.labels] if isinstance(self.labels, str) else self.labels
        object.__setattr__(self, "labels", tuple(labels))
        object.__setattr__(self, "per_label", self.per_label or bool(labels))


@dataclass(frozen=True, kw_only=True)
class SelectSettings(_SharedSettings):
    """How much `select` may spend, and how it chooses."""

    budget: Annotated[float, Option("The most to spend.", "AMOUNT")]
    unit: Annotated[
        str | None,
        Option("What the budget counts: tokens (the default), sentences or money.", "NAME"),
    ] = None
    price: Annotated[
        float | None, Option("The pay for one judgment. The budget is then in money.", "AMOUNT")
    ] = None
    workers: Annotated[
        int | None,
        Option(
            "How many workers do each task. The default is 2 with `per_label=True` or "
            "`price=...`, and otherwise 1.",
            "N",
            1,
        ),
    ] = None
    random: Annotated[bool, Option("Draw a random sample, as happens without gold.")] = False
    random_share: Annotated[float, Option("Draw this share of the budget at random.", "SHARE")] = (
        0.0
    )
    recall: Annotated[
        float | None,
        Option("With `per_label=True`, the recall for each label. The default is 0.95.", "SHARE"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget_unit not in BUDGET_UNITS:
            raise UsageError.unknown("budget unit", self.budget_unit, BUDGET_UNITS)
        if (self.budget_unit == "money") != (self.price is not None):
            raise UsageError(
                'A budget in money needs `price=...`, and a price needs `unit="money"`.'
            )
        for name in ("budget", "price", "workers"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"`{name}=...` must be a number above 0, not {value}.")
        _check_share("random_share", self.random_share)
        if self.recall is not None and not self.per_label:
            raise UsageError(
                "`recall=...` decides which labels are asked, so it needs `per_label=True`."
            )

    @property
    def budget_unit(self) -> str:
        return self.unit or ("tokens" if self.price is None else "money")


@dataclass(frozen=True, kw_only=True)
class PreemptSettings(_SharedSettings):
    """How `preempt` scores sentences, and how many it keeps. In Python, `recall` may be "own"."""

    recall: Annotated[
        Recall,
        Option(
            "The share of the sentences with a span to keep. The default is 0.95.",
            "SHARE",
            parse=_parse_recall,
        ),
    ] = None
    empty_share: Annotated[
        float, Option("Also keep this share of the sentences that are predicted empty.", "SHARE")
    ] = 0.0
    method: Annotated[
        str | None,
        Option(
            "The method: crf (the default), maxent, svm, svm-cost, proper-noun or random.", "NAME"
        ),
    ] = None
    cost: Annotated[
        float | None,
        Option("How many false alarms a miss costs an SVM. The default for svm-cost is 5.", "J"),
    ] = None
    groups: Annotated[
        Sequence[str] | None,
        Option(
            "Use only these n-gram features: character, shape or token.", "GROUP", repeated=True
        ),
    ] = None
    lengths: Annotated[
        Sequence[int] | None,
        Option(
            "Use only these n-gram lengths: 1, 2 or 3.", "N", repeated=True, parse=_parse_lengths
        ),
    ] = None
    strongest: Annotated[
        int, Option("List this many of the strongest n-gram features.", "N", 0, MAX_LISTED_FEATURES)
    ] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share("empty_share", self.empty_share)

    @property
    def affects_fitting(self) -> bool:
        """Whether any setting is given that a fitted pre-empter cannot change."""
        of_method = (self.method, self.cost, self.groups, self.lengths, self.vectors)
        return self.per_label or self.whole_documents or any(of_method)

"""The interface of a pre-empting method, and the targets that it predicts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus import Corpus
from vermeil.taggers.model_state import State
from vermeil.workflows.units import TextUnits

ANY = "any"


@dataclass(frozen=True)
class DetectionTargets:
    """What is predicted of each unit: whether it holds any of `labels`, or each one in turn.

    Scores and answers have a column for each target.
    """

    labels: tuple[str, ...]
    per_label: bool

    @property
    def names(self) -> Sequence[str]:
        return self.labels if self.per_label else (ANY,)

    def answers(self, gold: TextUnits) -> Bools:
        """Return, per unit and target, whether the gold has such a span."""
        has_span = gold.has_span(self.labels)
        return has_span if self.per_label else np.asarray(has_span.any(axis=1, keepdims=True))

    def is_judged(self, gold: TextUnits) -> Bools:
        """Return, per unit and target, whether the annotation settles the answer."""
        judged = gold.is_judged(self.labels)
        return judged if self.per_label else np.asarray(judged.all(axis=1, keepdims=True))


class Detector(ABC):
    """Scores units. The higher the score, the likelier the unit is to hold a span.

    Attributes:
        own_threshold: By the method's own rule, units that score at least this are kept.
        is_baseline: Whether the method follows its own rule unless it is given a recall.
        uses_raw_text: Whether `prepare` gains from a large sample of the raw text.
    """

    name: ClassVar[str]
    own_threshold: ClassVar[float]
    is_baseline: ClassVar[bool] = False
    uses_raw_text: ClassVar[bool] = False

    @property
    def models(self) -> list[object]:
        """This detector and any model inside it."""
        return [self]

    @property
    def display_name(self) -> str:
        return self.name

    def prepare(self, gold: Corpus, raw: Corpus) -> None:  # noqa: B027
        """Learn, once for all folds, whatever does not depend on the gold's spans."""

    @abstractmethod
    def fit(self, gold: TextUnits, targets: DetectionTargets) -> Self:
        """Train on the gold, replacing what an earlier call learnt."""

    @abstractmethod
    def score(self, units: TextUnits) -> Floats:
        """Return a score for each unit and target."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: State, targets: DetectionTargets) -> Self: ...

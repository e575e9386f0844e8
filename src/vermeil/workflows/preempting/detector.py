"""What every pre-empting method offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus import Corpus
from vermeil.taggers.model_state import State
from vermeil.workflows.units import Units

ANY = "any"


@dataclass(frozen=True)
class Questions:
    """What is asked of each unit: whether it holds any of `labels`, or each one in turn.

    Scores and answers have a column per question.
    """

    labels: tuple[str, ...]
    per_label: bool

    @property
    def names(self) -> Sequence[str]:
        return self.labels if self.per_label else (ANY,)

    def answers(self, gold: Units) -> Bools:
        holding = gold.holding(self.labels)
        return holding if self.per_label else np.asarray(holding.any(axis=1, keepdims=True))

    def were_put(self, gold: Units) -> Bools:
        judged = gold.judged(self.labels)
        return judged if self.per_label else np.asarray(judged.all(axis=1, keepdims=True))


class Feature(NamedTuple):
    group: str
    value: str
    weight: float


class Detector(ABC):
    """Scores units: the higher, the likelier to hold a span. `fit` replaces all that was learnt."""

    name: ClassVar[str]
    cut: ClassVar[float]  # by the method's own rule, units that score at least this are kept
    is_baseline: ClassVar[bool] = False  # baselines follow their own rule unless given a recall
    reads_raw: ClassVar[bool] = False

    def study(self, gold: Corpus, raw: Corpus) -> None:  # noqa: B027
        """Learn, once for all folds, whatever does not depend on the gold's spans."""

    @abstractmethod
    def fit(self, gold: Units, questions: Questions) -> Self: ...

    @abstractmethod
    def score(self, units: Units) -> Floats: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: State, questions: Questions) -> Self: ...

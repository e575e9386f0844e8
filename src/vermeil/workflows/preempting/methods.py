"""The pre-empting methods by name, and the paper's two baselines: proper nouns and chance."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus.characters import UPPER
from vermeil.corpus.sampling import hash_uniform
from vermeil.errors import UsageError
from vermeil.taggers import ProbabilisticTagger
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.model_state import State, require_valid
from vermeil.workflows.preempting.detector import DetectionTargets, Detector
from vermeil.workflows.preempting.marginals import TaggerDetector
from vermeil.workflows.preempting.ngrams import (
    CostWeightedSVMDetector,
    MaxEntDetector,
    NgramDetector,
    SVMDetector,
)
from vermeil.workflows.units import TextUnits

_PROPER_NOUN_TAGS = frozenset(
    ("NNP", "NNPS", "PROPN", "NP")
)  # Penn, Universal Dependencies, EAGLES


class ProperNounDetector(Detector):
    """The score is the number of proper nouns, whatever the label.

    The POS tagger is learnt from the gold's POS column, or is the packaged English one. Where it
    has no tag for proper nouns, they are the capitalised words that do not open a sentence.
    """

    name = "proper-noun"
    own_threshold = 1.0
    is_baseline = True
    tagger_: PosTagger | None

    def __init__(self, seed: int = 0):
        self.seed = seed

    def fit(self, gold: TextUnits, targets: DetectionTargets) -> Self:
        tagger, self.targets = PosTagger.fit(gold.tokens, self.seed), targets
        has_proper_nouns = (tagger.classifier or tagger.english) and _PROPER_NOUN_TAGS.intersection(
            tagger.tags
        )
        self.tagger_ = tagger if has_proper_nouns else None
        return self

    def score(self, units: TextUnits) -> Floats:
        tokens = units.tokens
        if self.tagger_:
            proper = np.isin(self.tagger_.tags, list(_PROPER_NOUN_TAGS))[
                self.tagger_.values(tokens)
            ]
        else:
            proper = (units.corpus.kinds[tokens.start] == UPPER) & ~tokens.opens
        counts = units.sum_tokens(tokens, proper.astype(float))
        return np.tile(counts[:, None], len(self.targets.names))

    def state(self) -> State:
        return {"tagger": self.tagger_.state() if self.tagger_ else None}

    @classmethod
    def restore(cls, state: State, targets: DetectionTargets) -> Self:
        model = cls()
        model.targets = targets
        model.tagger_ = PosTagger.restore(state["tagger"]) if state["tagger"] else None
        return model


class RandomDetector(Detector):
    """Keeps a unit with the probability that a unit of the gold holds a span."""

    name = "random"
    own_threshold = 0.0
    is_baseline = True
    shares_: Floats

    def __init__(self, seed: int = 0):
        self.seed = seed

    def fit(self, gold: TextUnits, targets: DetectionTargets) -> Self:
        is_judged = targets.is_judged(gold)
        self.shares_ = (targets.answers(gold) & is_judged).sum(axis=0) / np.maximum(
            is_judged.sum(axis=0), 1
        )
        return self

    def score(self, units: TextUnits) -> Floats:
        drawn = [
            hash_uniform(units.corpus, units.start, units.end, f"chance {self.seed} {target}")
            for target in range(len(self.shares_))
        ]
        return self.shares_ - np.column_stack(drawn)

    def state(self) -> State:
        return {"seed": self.seed, "shares": self.shares_}

    @classmethod
    def restore(cls, state: State, targets: DetectionTargets) -> Self:
        model = cls(int(state["seed"]))
        model.shares_ = state["shares"]
        require_valid(model.shares_.shape == (len(targets.names),))
        return model


METHODS: dict[str, type[Detector]] = {
    method.name: method
    for method in (
        TaggerDetector,
        MaxEntDetector,
        SVMDetector,
        CostWeightedSVMDetector,
        ProperNounDetector,
        RandomDetector,
    )
}
DEFAULT_METHOD = TaggerDetector.name


def new_detector(
    method: str = DEFAULT_METHOD,
    seed: int = 0,
    *,
    cost: float | None = None,
    groups: Sequence[str] | None = None,
    lengths: Sequence[int] | None = None,
    tagger: ProbabilisticTagger | None = None,
) -> Detector:
    """Make an untrained detector.

    `cost` is an SVM's cost factor, `groups` and `lengths` choose the n-gram features, and
    `tagger` takes the place of the default method's CRF.
    """
    if method not in METHODS:
        raise UsageError.unknown("method", method, METHODS)
    kind = METHODS[method]
    if cost is not None and not issubclass(kind, SVMDetector):
        raise UsageError(f"`cost=...` is for an SVM, not for {method}. Add `method='svm-cost'`.")
    if tagger is not None and kind is not TaggerDetector:
        raise UsageError(f"The method {method} uses no tagger. Leave out one of the two.")
    if (groups is not None or lengths is not None) and not issubclass(kind, NgramDetector):
        raise UsageError(
            f"{method} has no n-gram features. Set `method=...` to maxent, svm or svm-cost."
        )
    given = {"cost": cost, "groups": groups, "lengths": lengths, "tagger": tagger}
    make: Callable[..., Detector] = kind
    return make(seed, **{name: value for name, value in given.items() if value is not None})

"""The paper's baselines: keep what has a proper noun, or keep at random."""

from typing import Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.compiled.hashing import hash_ranges, hash_strings
from vermeil.corpus.characters import UPPER
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.model_state import State, require_valid
from vermeil.workflows.preempting.detector import Detector, Questions
from vermeil.workflows.units import Units

_PROPER = frozenset(("NNP", "NNPS", "PROPN", "NP"))  # Penn, Universal Dependencies, EAGLES


def lots(units: Units, purpose: str) -> Floats:
    """A number from 0 to 1 for each unit, which depends only on its text and on `purpose`."""
    keys = hash_ranges(units.corpus.codes, units.start, units.end) ^ hash_strings([purpose])
    mixed = hash_ranges(keys.view(np.uint32), *(2 * np.arange(len(keys)) + [[0], [2]]))
    return (mixed >> np.uint64(11)) / 2.0**53


class ProperNouns(Detector):
    """The score is the number of proper nouns, whatever the label.

    The POS tagger is learnt from the gold's POS column, or is the packaged English one. Where it
    has no tag for proper nouns, they are the capitalised words that do not open a sentence.
    """

    name = "proper-noun"
    cut = 1.0
    is_baseline = True
    tagger_: PosTagger | None

    def __init__(self, seed: int = 0):
        self.seed = seed

    def fit(self, gold: Units, questions: Questions) -> Self:
        tagger, self.questions = PosTagger.fit(gold.tokens, self.seed), questions
        knows_them = (tagger.classifier or tagger.english) and _PROPER.intersection(tagger.tags)
        self.tagger_ = tagger if knows_them else None
        return self

    def score(self, units: Units) -> Floats:
        tokens = units.tokens
        if self.tagger_:
            proper = np.isin(self.tagger_.tags, list(_PROPER))[self.tagger_.values(tokens)]
        else:
            proper = (units.corpus.kinds[tokens.start] == UPPER) & ~tokens.opens
        counts = units.totals(tokens, proper.astype(float))
        return np.tile(counts[:, None], len(self.questions.names))

    def state(self) -> State:
        return {"tagger": self.tagger_.state() if self.tagger_ else None}

    @classmethod
    def restore(cls, state: State, questions: Questions) -> Self:
        model = cls()
        model.questions = questions
        model.tagger_ = PosTagger.restore(state["tagger"]) if state["tagger"] else None
        return model


class Chance(Detector):
    """Keeps a unit with the probability that a unit of the gold holds a span."""

    name = "random"
    cut = 0.0
    is_baseline = True
    shares_: Floats

    def __init__(self, seed: int = 0):
        self.seed = seed

    def fit(self, gold: Units, questions: Questions) -> Self:
        put = questions.were_put(gold)
        self.shares_ = (questions.answers(gold) & put).sum(axis=0) / np.maximum(put.sum(axis=0), 1)
        return self

    def score(self, units: Units) -> Floats:
        drawn = [lots(units, f"chance {self.seed} {q}") for q in range(len(self.shares_))]
        return self.shares_ - np.column_stack(drawn)

    def state(self) -> State:
        return {"seed": self.seed, "shares": self.shares_}

    @classmethod
    def restore(cls, state: State, questions: Questions) -> Self:
        model = cls(int(state["seed"]))
        model.shares_ = state["shares"]
        require_valid(model.shares_.shape == (len(questions.names),))
        return model

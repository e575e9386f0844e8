"""A support-vector chunker in the manner of YamCha (Kudo and Matsumoto 2001)."""

from itertools import combinations

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.taggers.features import Features, FeatureSet
from vermeil.taggers.stepwise_tagger import StepwiseTagger
from vermeil.taggers.stepwise_training import train_hinge
from vermeil.taggers.templates import at, atoms_of

_INPUTS = (*at(range(-2, 3), "word", "pos"), "class[-1]", "class[-2]")
_C = 1.0
# Over binary inputs, (1 + x.y)^2 = 1 + 3 (shared inputs) + 2 (shared pairs of inputs).
_SQUARED_VALUE = {0: 1, 1: 3, 2: 2}


class SVM(StepwiseTagger):
    """A degree-2 polynomial kernel over words and POS tags within two tokens and the two tags
    before, made linear by listing the pairs. One class against the rest, C = 1, decoded greedily.
    Margins are not probabilities, so spans have no score."""

    name = "svm"
    templates = ("", *_INPUTS, *map(" ".join, combinations(_INPUTS, 2)))
    beam, softmax, smallest_weight = 1, False, 0.0

    def _train(
        self,
        feature_set: FeatureSet,
        features: Features,
        classes: int,
        allowed: Ints,
        weight: Floats,
    ) -> Floats:
        templates = [*feature_set.word_features, *feature_set.token_templates]
        squares = np.array([_SQUARED_VALUE[len(atoms_of(t))] for t in templates], np.float32)
        return train_hinge(
            features, len(feature_set.keys), classes, allowed, _C * weight, squares, self.seed
        )

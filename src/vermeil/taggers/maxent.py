"""A maximum-entropy chunker in the manner of OpenNLP's (Ratnaparkhi 1998)."""

from vermeil.arrays import Floats, Ints
from vermeil.taggers.features import Features, FeatureSet
from vermeil.taggers.stepwise_tagger import StepwiseTagger
from vermeil.taggers.stepwise_training import train_softmax
from vermeil.taggers.templates import at, ngrams


class MaxEnt(StepwiseTagger):
    """Words within two tokens, word bigrams, POS 1- to 3-grams and the two tags before, with a beam
    of 10 over legal sequences. A span's score is the product of its tokens' probabilities."""

    name = "maxent"
    templates = (
        *at(range(-2, 3), "word", "pos"),
        *ngrams("word", 2, reach=1),
        *ngrams("pos", 2),
        *ngrams("pos", 3),
        "class[-1]",
        "class[-2]",
        "class[-1] class[-2]",
        "pos[0] class[-1]",
        "pos[-1] pos[0] class[-1]",
        "pos[0] pos[1] class[-1]",
        "word[0] class[-1]",
    )
    beam, softmax, smallest_weight = 10, True, 0.01

    def _train(
        self,
        feature_set: FeatureSet,
        features: Features,
        classes: int,
        allowed: Ints,
        weight: Floats,
    ) -> Floats:
        return train_softmax(features, len(feature_set.keys), classes, allowed, weight, self.seed)

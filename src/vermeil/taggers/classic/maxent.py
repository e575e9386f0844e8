"""A maximum-entropy chunker like OpenNLP's (Ratnaparkhi 1998)."""

from vermeil.arrays import Floats, Ints
from vermeil.taggers.classic.history_chunker import HistoryChunker
from vermeil.taggers.classic.history_classifier import train_maxent
from vermeil.taggers.features.feature_set import FeatureSet, TrainingFeatures
from vermeil.taggers.features.templates import at, ngrams


class MaxEntChunker(HistoryChunker):
    """A maximum-entropy classifier, decoded with a beam of 10 over legal tag sequences.

    Its features are the words within two tokens, word bigrams, POS n-grams and the two previous
    classes. A span's score is the product of its tokens' probabilities. See the base class for the
    parameters and an example.
    """

    name = "maxent"
    templates = (
        *at(range(-2, 3), "word", "pos"),
        *ngrams("word", 2, max_offset=1),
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
    beam, softmax, min_weight = 10, True, 0.01

    def _train(
        self,
        feature_set: FeatureSet,
        features: TrainingFeatures,
        classes: int,
        allowed: Ints,
        weight: Floats,
    ) -> Floats:
        return train_maxent(features, len(feature_set.keys), classes, allowed, weight, self.seed)

"""The base class of the `maxent` and `svm` chunkers."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.classic.history_classifier import CLASS, HistoryClassifier
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.decoding.spans import TokenSpans
from vermeil.taggers.decoding.tag_sets import (
    allowed_iob_classes,
    iob_classes,
    iob_spans,
    legal_iob_transitions,
)
from vermeil.taggers.features.feature_set import FeatureSet, TrainingFeatures
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.model_state import State
from vermeil.taggers.training_data import TrainingData


class HistoryChunker(TokenTagger):
    """Chooses IOB2 classes from left to right, from words, POS tags and its previous choices.

    Args:
        seed: The seed for the order of the training tokens.
        pos: A trained POS tagger, which several chunkers may share. By default one is trained.

    Example:
        >>> chunker = vermeil.train("gold.conll", tagger="maxent")
        >>> spans = chunker("The protein may bind the receptor.")
    """

    templates: ClassVar[tuple[str, ...]]
    beam: ClassVar[int]
    softmax: ClassVar[bool]  # Whether the scores can be turned into probabilities.
    min_weight: ClassVar[float]  # A feature is pruned unless it has a larger weight.
    pos_: PosTagger
    classifier_: HistoryClassifier

    def __init__(self, seed: int = 0, pos: PosTagger | None = None):
        super().__init__(seed)
        self.pos = pos

    @abstractmethod
    def _train(
        self,
        feature_set: FeatureSet,
        features: TrainingFeatures,
        classes: int,
        allowed: Ints,
        weight: Floats,
    ) -> Floats: ...

    def fit(self, data: TrainingData) -> Self:
        self._record_training_data(data)
        examples, legal = data.examples, legal_iob_transitions(len(self.labels))
        tokens = examples.tokens
        self.pos_ = self.pos or PosTagger.fit(tokens, self.seed)
        columns = {
            "pos": self.pos_.training_values(tokens),
            CLASS: iob_classes(examples).astype(np.uint64),
        }
        feature_set, features = FeatureSet.learn(
            self.templates, WordFeatures(), tokens, legal.shape[1], columns
        )
        weight = np.repeat(examples.weight, np.diff(tokens.sentence_bounds))
        weights = self._train(
            feature_set, features, len(legal) - 2, allowed_iob_classes(examples), weight
        )
        self.classifier_ = HistoryClassifier.pruned(feature_set, weights, legal, self.min_weight)
        return self

    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        columns = {"pos": self.pos_.values(tokens)}
        classes, confidence = self.classifier_.decode(tokens, columns, self.beam, self.softmax)
        return iob_spans(classes, tokens.opens, confidence if self.softmax else None)

    def state(self) -> State:
        return {**super().state(), "pos": self.pos_.state(), "classifier": self.classifier_.state()}

    def _load_state(self, state: State) -> None:
        self.pos_ = PosTagger.restore(state["pos"])
        self.classifier_ = HistoryClassifier.restore(
            state["classifier"], legal_iob_transitions(len(self.labels)), ["pos"]
        )

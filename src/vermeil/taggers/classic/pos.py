"""The POS tagger whose output the `maxent`, `svm` and `transformation` chunkers read."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled.simd import padded
from vermeil.corpus import Corpus
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.classic.english_pos import RuleBasedPosTagger, english_pos
from vermeil.taggers.classic.history_classifier import CLASS, HistoryClassifier, train_maxent
from vermeil.taggers.decoding.lattice import transition_matrix
from vermeil.taggers.features.feature_set import FeatureSet
from vermeil.taggers.features.lexicon import TAGS, is_english
from vermeil.taggers.features.spelling import SPELLING_ATTRIBUTES, spelling_attributes
from vermeil.taggers.features.templates import Columns, at
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.model_state import State

# The column "ruled" holds the tag from the English rules.
_TEMPLATES = (
    *at([0], "word", "pattern", "tail", "prefix1", "prefix3", "suffix1", "suffix2", "suffix4"),
    *at([0], "tag_listed", "tag_lower shape", "ruled"),
    *at([-1, 0, 1], "suffix3", "shape", "tag_class"),
    *at([-2, -1, 0, 1, 2], "lower", "tag"),
    "ruled[1]",
    "tag_class[0] tag[1]",
    "class[-1]",
    "class[-1] class[-2]",
    "lower[0] class[-1]",
    "tag_class[0] class[-1]",
)
_BEAM = 3
_MIN_WEIGHT = 0.02  # A feature is pruned unless it has a larger weight.
_MAX_TRAINING_TOKENS = 250_000


@dataclass(frozen=True, eq=False)
class PosTagger:
    """A maximum-entropy POS tagger (Ratnaparkhi 1996), trained on the data's POS column.

    For English text, the tags of the rule-based tagger are among its features. If the data has no
    POS column, English is tagged by those rules alone. In any other language, a word's shape and
    last two letters are then used in place of a tag.

    Example:
        >>> tokens = TrainingData(vermeil.read("gold.conll")).examples.tokens
        >>> tag_numbers = PosTagger.fit(tokens).values(tokens)
    """

    english: RuleBasedPosTagger | None
    classifier: HistoryClassifier | None = None
    tags: tuple[str, ...] = TAGS
    # Chunkers that share this tagger ask about the same batch, which is then tagged only once.
    _cache: WeakKeyDictionary[Corpus, tuple[Ints, Ints, Hashes]] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __reduce__(self) -> tuple[type["PosTagger"], tuple[object, ...]]:
        return PosTagger, (self.english, self.classifier, self.tags)

    @classmethod
    def fit(cls, tokens: Tokens, seed: int = 0) -> "PosTagger":
        untrained = cls(english_pos() if is_english(tokens) else None)
        given, tags = tokens.given_pos(), tokens.corpus.tokens.labels
        rows = np.flatnonzero(given >= 0)[:_MAX_TRAINING_TOKENS]
        if not len(rows):
            return untrained
        tagged = Tokens(tokens.corpus, tokens.start[rows], tokens.end[rows], tokens.opens[rows])
        word_features = WordFeatures(untrained.english.lexicon if untrained.english else None)
        columns = {**untrained._columns(tagged), CLASS: given[rows].astype(np.uint64)}
        feature_set, features = FeatureSet.learn(
            _TEMPLATES, word_features, tagged, padded(len(tags)), columns
        )
        allowed = np.eye(len(tags), padded(len(tags)), dtype=np.uint8)[given[rows]]
        weight = np.ones(len(rows), np.float32)
        weights = train_maxent(features, len(feature_set.keys), len(tags), allowed, weight, seed)
        classifier = HistoryClassifier.pruned(
            feature_set, weights, _all_transitions(tags), _MIN_WEIGHT
        )
        return cls(untrained.english, classifier, tags)

    def _columns(self, tokens: Tokens) -> Columns:
        return {"ruled": self.english.tag_ids(tokens).astype(np.uint64)} if self.english else {}

    def values(self, tokens: Tokens) -> Hashes:
        """Return each token's index in `tags`, or a hash of its shape and suffix."""
        segmentation = tokens.start, tokens.sentence_bounds
        cached = self._cache.get(tokens.corpus)
        if cached is None or not all(map(np.array_equal, segmentation, cached)):
            cached = self._cache[tokens.corpus] = (*segmentation, self._predict(tokens))
        return cached[2]

    def _predict(self, tokens: Tokens) -> Hashes:
        if self.classifier:
            tag_ids, _ = self.classifier.decode(tokens, self._columns(tokens), _BEAM, softmax=True)
            return tag_ids.astype(np.uint64)
        if self.english:
            return self.english.tag_ids(tokens).astype(np.uint64)
        shape, suffix = (
            spelling_attributes(tokens.vocabulary)[SPELLING_ATTRIBUTES.index(name)]
            for name in ("shape", "suffix2")
        )
        return (shape ^ (suffix >> np.uint64(1)))[tokens.vocabulary.ids]

    def training_values(self, tokens: Tokens) -> Hashes:
        """Return the corpus's own POS tags where it has them, and `values` elsewhere."""
        number = {tag: i for i, tag in enumerate(self.tags)}
        known = [number.get(tag, -1) for tag in tokens.corpus.tokens.labels]
        given: Ints = np.array([*known, -1])[tokens.given_pos()]
        if (given >= 0).all():
            return given.astype(np.uint64)
        return np.where(given >= 0, given.astype(np.uint64), self.values(tokens))

    def state(self) -> State:
        return {
            "english": self.english.state() if self.english else None,
            "learnt": self.classifier.state() if self.classifier else None,
            "tags": list(self.tags),
        }

    @classmethod
    def restore(cls, state: State) -> "PosTagger":
        english = state["english"] and RuleBasedPosTagger.restore(state["english"])
        tags = tuple(state["tags"])
        classifier = state["learnt"] and HistoryClassifier.restore(
            state["learnt"], _all_transitions(tags), ["ruled"] if english else []
        )
        return cls(english, classifier, tags)


def _all_transitions(tags: tuple[str, ...]) -> Ints:
    ones = np.ones(len(tags))
    return transition_matrix(np.outer(ones, ones), ones, ones)

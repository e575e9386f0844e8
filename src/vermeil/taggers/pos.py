"""The POS tagger that the paper's chunkers read."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled.simd import padded
from vermeil.corpus import Corpus
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.english_pos import EnglishPos, english_pos
from vermeil.taggers.features import FeatureSet
from vermeil.taggers.lattice import chain_of
from vermeil.taggers.saved import State
from vermeil.taggers.stepwise import CLASS, Stepwise
from vermeil.taggers.stepwise_training import train_softmax
from vermeil.taggers.templates import Columns, at
from vermeil.taggers.words import spelling
from vermeil.taggers.words.knowledge import WordKnowledge
from vermeil.taggers.words.lexicon import TAGS, is_english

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
_MOST_TOKENS = 250_000


@dataclass(frozen=True, eq=False)
class PosTagger:
    """Learnt from the training data's POS column if it has one, leaning on the English lexicon if
    it is English. With no such column the lexicon and its rules do the tagging. In another language
    a word's shape and last two letters then stand in for its part of speech."""

    english: EnglishPos | None
    learnt: Stepwise | None = None
    tags: tuple[str, ...] = TAGS
    # Chunkers that share this tagger ask about the same batch, which is then tagged only once.
    _answered: WeakKeyDictionary[Corpus, tuple[Ints, Ints, Hashes]] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )

    def __reduce__(self) -> tuple[type["PosTagger"], tuple[object, ...]]:
        return PosTagger, (self.english, self.learnt, self.tags)

    @classmethod
    def fit(cls, tokens: Tokens, seed: int = 0) -> "PosTagger":
        untrained = cls(english_pos() if is_english(tokens) else None)
        given, tags = tokens.given_pos(), tokens.corpus.tokens.labels
        rows = np.flatnonzero(given >= 0)[:_MOST_TOKENS]
        if not len(rows):
            return untrained
        tagged = Tokens(tokens.corpus, tokens.start[rows], tokens.end[rows], tokens.opens[rows])
        knowledge = WordKnowledge(untrained.english.lexicon if untrained.english else None)
        columns = {**untrained._columns(tagged), CLASS: given[rows].astype(np.uint64)}
        feature_set, features = FeatureSet.learn(
            _TEMPLATES, knowledge, tagged, padded(len(tags)), columns
        )
        allowed = np.eye(len(tags), padded(len(tags)), dtype=np.uint8)[given[rows]]
        weights = train_softmax(
            features,
            len(feature_set.keys),
            len(tags),
            allowed,
            np.ones(len(rows), np.float32),
            seed,
        )
        return cls(
            untrained.english, Stepwise.pruned(feature_set, weights, _any_order(tags), 0.02), tags
        )

    def _columns(self, tokens: Tokens) -> Columns:
        return {"ruled": self.english.tag_ids(tokens).astype(np.uint64)} if self.english else {}

    def values(self, tokens: Tokens) -> Hashes:
        """Each token's position in `tags`, or its stand-in."""
        division = tokens.start, tokens.sentence_bounds
        earlier = self._answered.get(tokens.corpus)
        if earlier is None or not all(map(np.array_equal, division, earlier)):
            earlier = self._answered[tokens.corpus] = (*division, self._tagged(tokens))
        return earlier[2]

    def _tagged(self, tokens: Tokens) -> Hashes:
        if self.learnt:
            return self.learnt.decode(tokens, self._columns(tokens), _BEAM, softmax=True)[0].astype(
                np.uint64
            )
        if self.english:
            return self.english.tag_ids(tokens).astype(np.uint64)
        shape, suffix = (
            spelling.spelling(tokens.vocabulary)[spelling.NAMES.index(name)]
            for name in ("shape", "suffix2")
        )
        return (shape ^ (suffix >> np.uint64(1)))[tokens.vocabulary.ids]

    def training_values(self, tokens: Tokens) -> Hashes:
        """Like `values`, but the given tags where there are any, as the paper trains on them."""
        number = {tag: i for i, tag in enumerate(self.tags)}
        known = [number.get(tag, -1) for tag in tokens.corpus.tokens.labels]
        given: Ints = np.array([*known, -1])[tokens.given_pos()]
        if (given >= 0).all():
            return given.astype(np.uint64)
        return np.where(given >= 0, given.astype(np.uint64), self.values(tokens))

    def state(self) -> State:
        return {
            "english": self.english.state() if self.english else None,
            "learnt": self.learnt.state() if self.learnt else None,
            "tags": list(self.tags),
        }

    @classmethod
    def restore(cls, state: State) -> "PosTagger":
        english, tags = (
            state["english"] and EnglishPos.restore(state["english"]),
            tuple(state["tags"]),
        )
        learnt = state["learnt"] and Stepwise.restore(
            state["learnt"], _any_order(tags), ["ruled"] if english else []
        )
        return cls(english, learnt, tags)


def _any_order(tags: tuple[str, ...]) -> Ints:
    ones = np.ones(len(tags))
    return chain_of(np.outer(ones, ones), ones, ones)

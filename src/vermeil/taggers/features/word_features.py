"""Combines the sources of word features: spelling, a lexicon, raw text and pretrained vectors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Hashes
from vermeil.corpus.tokens import Vocabulary
from vermeil.taggers.features.lexicon import LEXICON_ATTRIBUTES, Lexicon
from vermeil.taggers.features.spelling import LOWER_CASE, SPELLING_ATTRIBUTES, spelling_attributes
from vermeil.taggers.features.vectors import WordVectors
from vermeil.taggers.features.word_statistics import DISTRIBUTIONAL_ATTRIBUTES, WordStatistics
from vermeil.taggers.model_state import State


@dataclass(frozen=True, eq=False)
class WordFeatures:
    """Computes the attributes and the vector of any word. Spelling attributes are always included.

    An attribute is a 64-bit value, and 0 means that the word does not have it.

    Args:
        lexicon: A lexicon of POS tags.
        statistics: The clusters, vectors and capitalisation that were learnt from raw text.
        pretrained: Word vectors and clusters from another model.
    """

    lexicon: Lexicon | None = None
    statistics: WordStatistics | None = None
    pretrained: WordVectors | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the attributes that `describe` returns, in order."""
        lexical = LEXICON_ATTRIBUTES if self.lexicon else ()
        distributional = DISTRIBUTIONAL_ATTRIBUTES if self.statistics else ()
        pretrained = self.pretrained.names if self.pretrained else ()
        return SPELLING_ATTRIBUTES + lexical + distributional + pretrained

    @property
    def dimensions(self) -> int:
        return self.dimensions_at(0)

    def dimensions_at(self, offset: int) -> int:
        """Return how many leading dimensions are read of the vector of the word at `offset`."""
        learnt = self.statistics.vectors.shape[1] if self.statistics else 0
        return learnt + (self.pretrained.dimensions_at(offset) if self.pretrained else 0)

    def without_singletons(self) -> "WordFeatures":
        return replace(self, statistics=self.statistics and self.statistics.without_singletons())

    def describe(self, words: Vocabulary) -> tuple[Hashes, Floats]:
        """Return the attributes, with shape (attributes, words), and a vector for each word."""
        rows = [spelling_attributes(words)]
        vectors = [np.zeros((len(words), 0), np.float32)]
        if self.lexicon:
            rows.append(self.lexicon.attributes(words))
        if self.statistics:
            word_rows = self.statistics.rows(rows[0][LOWER_CASE])
            rows.append(self.statistics.values[:, word_rows])
            vectors.append(self.statistics.vectors[word_rows])
        if self.pretrained:
            clusters, pretrained = self.pretrained.describe(words)
            rows.append(clusters)
            vectors.append(pretrained)
        return np.concatenate(rows), np.concatenate(vectors, axis=1, dtype=np.float32)

    def state(self) -> State:
        return {
            "lexicon": self.lexicon.state() if self.lexicon else None,
            "usage": self.statistics.state() if self.statistics else None,
            "inherited": self.pretrained.state() if self.pretrained else None,
        }

    @classmethod
    def restore(cls, state: State) -> "WordFeatures":
        return cls(
            Lexicon.restore(state["lexicon"]) if state["lexicon"] else None,
            WordStatistics.restore(state["usage"]) if state["usage"] else None,
            WordVectors.restore(state["inherited"]) if state["inherited"] else None,
        )

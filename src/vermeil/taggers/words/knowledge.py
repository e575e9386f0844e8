"""Combines the sources of word features: spelling, a lexicon, raw text and pretrained vectors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Hashes
from vermeil.corpus.tokens import Vocabulary
from vermeil.taggers.saved import State
from vermeil.taggers.words.lexicon import LEXICON_ATTRIBUTES, Lexicon
from vermeil.taggers.words.spelling import (
    LOWER_CASE,
    SPELLING_ATTRIBUTES,
    WORD,
    spelling_attributes,
)
from vermeil.taggers.words.usage import DISTRIBUTIONAL_ATTRIBUTES, Usage
from vermeil.taggers.words.vectors import WordVectors


@dataclass(frozen=True, eq=False)
class WordKnowledge:
    """Computes the attributes and the vector of any word. Spelling attributes are always included.

    An attribute is a 64-bit value, and 0 means that the word does not have it.

    Args:
        lexicon: A lexicon of POS tags.
        statistics: The clusters, vectors and capitalisation that were learnt from raw text.
        inherited: Word vectors from another model.
    """

    lexicon: Lexicon | None = None
    statistics: Usage | None = None
    inherited: WordVectors | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the attributes that `describe` returns, in order."""
        lexical = LEXICON_ATTRIBUTES if self.lexicon else ()
        return (
            SPELLING_ATTRIBUTES + lexical + (DISTRIBUTIONAL_ATTRIBUTES if self.statistics else ())
        )

    @property
    def dimensions(self) -> int:
        return sum(part.vectors.shape[1] for part in (self.statistics, self.inherited) if part)

    def for_unseen_text(self) -> "WordKnowledge":
        return replace(self, statistics=self.statistics and self.statistics.for_unseen_text())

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
        if self.inherited:
            vectors.append(self.inherited.of(rows[0][WORD]))
        return np.concatenate(rows), np.concatenate(vectors, axis=1, dtype=np.float32)

    def state(self) -> State:
        return {
            "lexicon": self.lexicon.state() if self.lexicon else None,
            "usage": self.statistics.state() if self.statistics else None,
            "inherited": self.inherited.state() if self.inherited else None,
        }

    @classmethod
    def restore(cls, state: State) -> "WordKnowledge":
        return cls(
            Lexicon.restore(state["lexicon"]) if state["lexicon"] else None,
            Usage.restore(state["usage"]) if state["usage"] else None,
            WordVectors.restore(state["inherited"]) if state["inherited"] else None,
        )

"""All that a model knows of words, from spelling, the lexicon, raw text and a teacher together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Hashes
from vermeil.corpus.tokens import Vocabulary
from vermeil.taggers.saved import State
from vermeil.taggers.words import lexicon, spelling, usage
from vermeil.taggers.words.lexicon import Lexicon
from vermeil.taggers.words.usage import Usage
from vermeil.taggers.words.vectors import WordVectors


@dataclass(frozen=True, eq=False)
class WordKnowledge:
    lexicon: Lexicon | None = None
    usage: Usage | None = None
    inherited: WordVectors | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The attributes that `describe` gives, in order."""
        return spelling.NAMES + lexicon.NAMES * bool(self.lexicon) + usage.NAMES * bool(self.usage)

    @property
    def dimensions(self) -> int:
        return sum(part.vectors.shape[1] for part in (self.usage, self.inherited) if part)

    def for_unseen_text(self) -> "WordKnowledge":
        return replace(self, usage=self.usage and self.usage.for_unseen_text())

    def describe(self, words: Vocabulary) -> tuple[Hashes, Floats]:
        """A row per attribute, and a vector per word."""
        rows = [spelling.spelling(words)]
        vectors = [np.zeros((len(words), 0), np.float32)]
        if self.lexicon:
            rows.append(self.lexicon.attributes(words))
        if self.usage:
            known = self.usage.rows(rows[0][spelling.LOWER_CASE])
            rows.append(self.usage.values[:, known])
            vectors.append(self.usage.vectors[known])
        if self.inherited:
            vectors.append(self.inherited.of(rows[0][spelling.WORD]))
        return np.concatenate(rows), np.concatenate(vectors, axis=1, dtype=np.float32)

    def state(self) -> State:
        return {
            "lexicon": self.lexicon.state() if self.lexicon else None,
            "usage": self.usage.state() if self.usage else None,
            "inherited": self.inherited.state() if self.inherited else None,
        }

    @classmethod
    def restore(cls, state: State) -> "WordKnowledge":
        return cls(
            Lexicon.restore(state["lexicon"]) if state["lexicon"] else None,
            Usage.restore(state["usage"]) if state["usage"] else None,
            WordVectors.restore(state["inherited"]) if state["inherited"] else None,
        )

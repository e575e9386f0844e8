"""Minimal-commitment chunking in the manner of MetaMap's parser."""

import re
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.compiled.hashing import text_of
from vermeil.corpus.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.tokens import Tokens, learn_conventions
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.english_pos import EnglishPos, english_pos
from vermeil.taggers.examples import TrainingData
from vermeil.taggers.saved import State
from vermeil.taggers.states import Found
from vermeil.taggers.templates import places
from vermeil.taggers.words.lexicon import TAGS


def letters_by_tag(kinds: dict[str, str]) -> Ints:
    """A letter for each POS tag, from the tags of each letter. Any other tag is a barrier."""
    letter = {tag: kind for kind, tags in kinds.items() for tag in tags.split()}
    return np.array([ord(letter.get(tag, _BARRIER)) for tag in TAGS], np.uint32)


_BARRIER = "|"
_BY_TAG = letters_by_tag(
    {
        "d": "DT PDT PRP$ WP$ POS",
        "n": "NN NNS NNP NNPS FW CD",
        "a": "JJ JJR JJS $ #",
        "p": "PRP WP WDT EX",
        "v": "VB VBP VBZ MD",
        "e": "VBN VBD",
        "g": "VBG",
        "r": "RB RBR RBS",
        "t": "TO",
        "i": "IN",
    }
)
_PHRASE = re.compile(
    r"""
    (?P<NP> p
        | d+ (?: r*[aeg] | n )* n       # after a determiner, participles are modifiers
        | (?<=i) r? e [an]* n           # and after a preposition: "of activated cells"
        | (?: r(?=a) )? [an]* n
        | d+ a* )
    | (?P<VP> (?: t r* )? (?: v (?: r* [veg] )* | [eg] (?: r* e (?![an]) )? ) (?: t r* v e? )? )
    """,
    re.VERBOSE,
)


class Barrier(TokenTagger):
    """Untrained rules for English NP and VP. Closed-class words, verbs and punctuation end a noun
    phrase; a verb phrase is a run of verbs with their adverbs and `to`. Rules give no score."""

    name = "barrier"
    labels = ("NP", "VP")
    phrase = _PHRASE  # over one letter per token
    pos_: EnglishPos

    def fit(self, data: TrainingData) -> Self:
        """Takes nothing from the data but how it divides words."""
        self.conventions = learn_conventions(data.gold) if len(data.gold) else DEFAULT_CONVENTIONS
        self.pos_ = english_pos()
        return self

    def letters(self, tokens: Tokens) -> Ints:
        return _BY_TAG[self.pos_.tag_ids(tokens)]

    def find_in(self, tokens: Tokens) -> Found:
        place = places(tokens)
        letters = np.full(place[-1] + 1, ord(_BARRIER), np.uint32)
        letters[place] = self.letters(tokens)
        phrases = [
            (*match.span(), match.lastgroup == "VP")
            for match in self.phrase.finditer(text_of(letters))
        ]
        start, end, label = np.array(phrases, np.int64).reshape(-1, 3).T
        return Found(
            np.searchsorted(place, start),
            np.searchsorted(place, end),
            label,
            np.full(len(label), np.nan),
        )

    def state(self) -> State:
        return {**super().state(), "pos": self.pos_.state()}

    def _restore_learnt(self, state: State) -> None:
        self.labels, self.pos_ = Barrier.labels, EnglishPos.restore(state["pos"])

"""Rule-based chunking at barrier words, like MetaMap's parser (Aronson and Lang 2010)."""

import re
from typing import Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.compiled.hashing import decode_code_points
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.segmenter import learn_conventions
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.classic.english_pos import RuleBasedPosTagger, english_pos
from vermeil.taggers.decoding.spans import TokenSpans
from vermeil.taggers.features.lexicon import TAGS
from vermeil.taggers.features.templates import padded_positions
from vermeil.taggers.model_state import State
from vermeil.taggers.training_data import TrainingData


def letters_by_tag(kinds: dict[str, str]) -> Ints:
    """Map each POS tag to a letter, given each letter's tags. Any other tag is a barrier."""
    letter = {tag: kind for kind, tags in kinds.items() for tag in tags.split()}
    return np.array([ord(letter.get(tag, _BARRIER)) for tag in TAGS], np.uint32)


_BARRIER = "|"
_LETTER_BY_TAG = letters_by_tag(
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
_PATTERN = re.compile(
    r"""
    (?P<NP> p
        | d+ (?: r*[aeg] | n )* n       # After a determiner, participles are modifiers.
        | (?<=i) r? e [an]* n           # So they are after a preposition: "of activated cells".
        | (?: r(?=a) )? [an]* n
        | d+ a* )
    | (?P<VP> (?: t r* )? (?: v (?: r* [veg] )* | [eg] (?: r* e (?![an]) )? ) (?: t r* v e? )? )
    """,
    re.VERBOSE,
)


class BarrierChunker(TokenTagger):
    """Finds English noun and verb phrases with a regular expression over POS tags.

    Closed-class words, verbs and punctuation end a noun phrase. A verb phrase is a run of verbs
    with their adverbs and `to`. The labels are always NP and VP, and spans have no score.

    Example:
        >>> chunker = vermeil.train("gold.conll", tagger="barrier")
        >>> spans = chunker("The protein may bind the receptor.")
    """

    name = "barrier"
    labels = ("NP", "VP")
    pattern = _PATTERN  # It matches the result of `letters`, which has one letter for each token.
    pos_: RuleBasedPosTagger

    def fit(self, data: TrainingData) -> Self:
        """Learn only how the gold is tokenised. The rules themselves need no training."""
        self.conventions = learn_conventions(data.gold) if len(data.gold) else DEFAULT_CONVENTIONS
        self.pos_ = english_pos()
        return self

    def letters(self, tokens: Tokens) -> Ints:
        return _LETTER_BY_TAG[self.pos_.tag_ids(tokens)]

    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        position = padded_positions(tokens)
        letters = np.full(position[-1] + 1, ord(_BARRIER), np.uint32)
        letters[position] = self.letters(tokens)
        phrases = [
            (*match.span(), match.lastgroup == "VP")
            for match in self.pattern.finditer(decode_code_points(letters))
        ]
        start, end, label = np.array(phrases, np.int64).reshape(-1, 3).T
        return TokenSpans(
            np.searchsorted(position, start),
            np.searchsorted(position, end),
            label,
            np.full(len(label), np.nan),
        )

    def state(self) -> State:
        return {**super().state(), "pos": self.pos_.state()}

    def _load_state(self, state: State) -> None:
        self.labels, self.pos_ = BarrierChunker.labels, RuleBasedPosTagger.restore(state["pos"])

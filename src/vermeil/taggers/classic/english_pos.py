"""A rule-based English POS tagger (Brill 1995) with Penn Treebank tags, which needs no training.

A word's tag is looked up in the lexicon and then corrected by Brill's contextual rules (MIT
licence), which the `textblob` package ships.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vermeil.arrays import Ints
from vermeil.compiled.hashing import hash_strings
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.classic.rewrite_rules import TAG, RewriteRules, apply_rules
from vermeil.taggers.features.lexicon import (
    CAN_BE_NOUN,
    CAN_BE_VERB,
    LEXICON_ATTRIBUTES,
    TAGS,
    Lexicon,
    english_lexicon,
    textblob_lines,
)
from vermeil.taggers.features.spelling import SPELLING_ATTRIBUTES, spelling_attributes
from vermeil.taggers.features.templates import PADDING, pad_sentences, padded_positions
from vermeil.taggers.model_state import State

# These are the rows that the rules read, besides TAG.
_WORD, _CAN_BE_VERB, _CAN_BE_NOUN, _ENDS_IN_ING = range(1, 5)
_ROWS = 5

# Brill's tagger changes a word's tag only to one that it has been seen with, but the packaged
# lexicon keeps one tag per word. These are the changes that English allows, and what each needs.
_VERB = (_CAN_BE_VERB, 1)
_NOUN = (_CAN_BE_NOUN, 1)
_PLAIN = (_ENDS_IN_ING, 0)
_ING = (_ENDS_IN_ING, 1)
_ALLOWED_CHANGES = {
    **dict.fromkeys(["VB VBP", "VBP VB", "VBD VBN", "VBN VBD", "POS VBZ", "VBN JJ", "VBD JJ"], ()),
    **dict.fromkeys(["NN VB", "NN VBP", "JJ VB", "JJ VBP", "NNS VBZ"], (_VERB, _PLAIN)),
    **dict.fromkeys(["VB NN", "VBP NN", "VBZ NNS", "VBG NN", "JJ NN"], (_NOUN,)),
    "NN VBG": (_ING,),
}
# These rules of our own run after Brill's, and handle the noun compounds of technical prose.
_EXTRA_RULES = """
    PRP NN WDPREVTAG NN I; PRP NN WDNEXTTAG I NN; DT NN WDPREVTAG NN A; IN WDT WDNEXTTAG that VBZ
    NN VBP PREVTAG WDT; NN VBP PREVWD which; NN VBP PREVBIGRAM NNS RB; NN VBP PREVBIGRAM PRP RB
    NN VBP PREVTAG NNS; NN VB PREVWD not; NN VB SURROUNDTAG TO DT
    NNS VBZ NEXTTAG DT; NNS VBZ NEXTTAG PRP$; NNS VBZ PREVTAG WDT; NNS VBZ PREVTAG RB
    NNS VBZ SURROUNDTAG NN JJ; NNS VBZ SURROUNDTAG NN NN; NNS VBZ SURROUNDTAG NN TO
    NNS VBZ RBIGRAM results from; VBZ NNS NEXTTAG VBP; VBZ NNS NEXTWD were; VBZ NNS NEXTWD of
    VB NN NEXTWD of; VBP NN NEXTWD of; VB NN PREVTAG JJ; VB NN PREVTAG IN; VBP NN PREVTAG DT
    VB VBP PREVTAG NNS; VB VBP PREVTAG WDT; VB NN PREVTAG NN; VBG NN NEXTWD of
    NN VBG NEXTTAG DT; NN VBG SURROUNDTAG NNS TO
"""

# Each of Brill's rule types gives a row and a range of offsets for each of its arguments.
_CONDITIONS = {
    "CURWD": [(_WORD, 0, 0)],
    "PREVWD": [(_WORD, -1, -1)],
    "NEXTWD": [(_WORD, 1, 1)],
    "PREV1OR2WD": [(_WORD, -2, -1)],
    "PREVTAG": [(TAG, -1, -1)],
    "NEXTTAG": [(TAG, 1, 1)],
    "PREV2TAG": [(TAG, -2, -2)],
    "NEXT2TAG": [(TAG, 2, 2)],
    "PREV1OR2TAG": [(TAG, -2, -1)],
    "NEXT1OR2TAG": [(TAG, 1, 2)],
    "PREV1OR2OR3TAG": [(TAG, -3, -1)],
    "SURROUNDTAG": [(TAG, -1, -1), (TAG, 1, 1)],
    "PREVBIGRAM": [(TAG, -2, -2), (TAG, -1, -1)],
    "NEXTBIGRAM": [(TAG, 1, 1), (TAG, 2, 2)],
    "LBIGRAM": [(_WORD, -1, -1), (_WORD, 0, 0)],
    "RBIGRAM": [(_WORD, 0, 0), (_WORD, 1, 1)],
    "WDPREVTAG": [(TAG, -1, -1), (_WORD, 0, 0)],
    "WDNEXTTAG": [(_WORD, 0, 0), (TAG, 1, 1)],
    "WDAND2AFT": [(_WORD, 0, 0), (_WORD, 2, 2)],
    "WDAND2TAGAFT": [(_WORD, 0, 0), (TAG, 2, 2)],
    "WDAND2TAGBFR": [(TAG, -2, -2), (_WORD, 0, 0)],
}
_SENTENCE_EDGE = "STAART"  # Brill's rules spell the sentence boundary this way.


@dataclass(frozen=True, eq=False)
class RuleBasedPosTagger:
    """A lexicon and contextual rules. `english_pos()` returns the packaged ones."""

    lexicon: Lexicon
    rules: RewriteRules

    def tag_ids(self, tokens: Tokens) -> Ints:
        """Return each token's index in `TAGS`."""
        attributes, ids = self.lexicon.attributes(tokens.vocabulary), tokens.vocabulary.ids
        tag = attributes[0] - np.uint64(1)
        classes = (attributes[LEXICON_ATTRIBUTES.index("tag_class")] - attributes[0]).astype(
            np.int64
        ) // len(TAGS)
        ending = (
            spelling_attributes(tokens.vocabulary)[SPELLING_ATTRIBUTES.index("suffix3")]
            == hash_strings(["ing"])[0]
        )
        flags = np.array([classes & CAN_BE_VERB > 0, classes & CAN_BE_NOUN > 0, ending], np.uint64)
        position = padded_positions(tokens)
        values = pad_sentences(np.vstack([tag, tokens.vocabulary.hashes, flags])[:, ids], position)
        apply_rules(values, self.rules, position[tokens.opens])
        return values[TAG, position].astype(np.int64)

    def state(self) -> State:
        return {"lexicon": self.lexicon.state(), "rules": self.rules.state()}

    @classmethod
    def restore(cls, state: State) -> "RuleBasedPosTagger":
        return cls(
            Lexicon.restore(state["lexicon"]),
            RewriteRules.restore(state["rules"], _ROWS, len(TAGS)),
        )


def _value(row: int, name: str) -> int:
    if name == _SENTENCE_EDGE:
        return int(PADDING)
    return int(hash_strings([name])[0]) if row == _WORD else TAGS.index(name)


@cache
def english_pos() -> RuleBasedPosTagger:
    rules = []
    extra = filter(str.strip, re.split("[;\n]", _EXTRA_RULES))
    for line in [*textblob_lines("en-context.txt"), *extra]:
        before, after, kind, *arguments = line.split()
        try:
            conditions = [
                (row, first, last, _value(row, argument))
                for (row, first, last), argument in zip(_CONDITIONS[kind], arguments, strict=True)
            ]
            change = TAGS.index(before), TAGS.index(after)
        except (KeyError, ValueError):  # The rule uses a tag that the lexicon never gives.
            continue
        if any(row == _WORD and first == 0 for row, first, _, _ in conditions):
            needs: Sequence[tuple[int, int]] = ()  # The rule names its word.
        elif {before, after} <= {"IN", "DT", "WDT"}:
            needs = [(_WORD, _value(_WORD, "that"))]
        elif f"{before} {after}" in _ALLOWED_CHANGES:
            needs = _ALLOWED_CHANGES[f"{before} {after}"]
        else:
            continue
        conditions += [(row, 0, 0, value) for row, value in needs]
        rules.append((*change, conditions))
    return RuleBasedPosTagger(english_lexicon(), RewriteRules.of(rules))

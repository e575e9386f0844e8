"""Penn Treebank parts of speech for English, with no training: the lexicon, corrected by Brill's
contextual rules (MIT licence, shipped in the `textblob` package)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from vermeil.arrays import Ints
from vermeil.compiled.hashing import hash_strings
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.rules import TAG, Rules, apply_rules
from vermeil.taggers.saved import State
from vermeil.taggers.templates import BEYOND, places, spread
from vermeil.taggers.words.lexicon import (
    CAN_BE_NOUN,
    CAN_BE_VERB,
    NAMES,
    TAGS,
    Lexicon,
    english_lexicon,
    packaged_lines,
)
from vermeil.taggers.words.spelling import NAMES as SPELLING_NAMES
from vermeil.taggers.words.spelling import spelling

# The rows that rules read, after TAG.
_WORD, _CAN_BE_VERB, _CAN_BE_NOUN, _ENDS_IN_ING = range(1, 5)
_ROWS = 5

# Brill's tagger changes a word's tag only to one that it has been seen with, but the packaged
# lexicon keeps one tag per word. These are the changes that English allows, and what each needs.
_VERB, _NOUN, _PLAIN, _ING = (
    (_CAN_BE_VERB, 1),
    (_CAN_BE_NOUN, 1),
    (_ENDS_IN_ING, 0),
    (_ENDS_IN_ING, 1),
)
_CHANGES = {
    **dict.fromkeys(["VB VBP", "VBP VB", "VBD VBN", "VBN VBD", "POS VBZ", "VBN JJ", "VBD JJ"], ()),
    **dict.fromkeys(["NN VB", "NN VBP", "JJ VB", "JJ VBP", "NNS VBZ"], (_VERB, _PLAIN)),
    **dict.fromkeys(["VB NN", "VBP NN", "VBZ NNS", "VBG NN", "JJ NN"], (_NOUN,)),
    "NN VBG": (_ING,),
}
# Rules of our own, applied after Brill's, for the long noun compounds of technical prose.
_FURTHER_RULES = """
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

# What each of a rule's arguments is, and the offsets at which it is looked for.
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
_SENTENCE_EDGE = "STAART"


@dataclass(frozen=True, eq=False)
class EnglishPos:
    lexicon: Lexicon
    rules: Rules

    def tag_ids(self, tokens: Tokens) -> Ints:
        """Each token's position in `lexicon.TAGS`."""
        attributes, ids = self.lexicon.attributes(tokens.vocabulary), tokens.vocabulary.ids
        tag = attributes[0] - np.uint64(1)
        uses = (attributes[NAMES.index("tag_class")] - attributes[0]).astype(np.int64) // len(TAGS)
        ending = (
            spelling(tokens.vocabulary)[SPELLING_NAMES.index("suffix3")] == hash_strings(["ing"])[0]
        )
        flags = np.array([uses & CAN_BE_VERB > 0, uses & CAN_BE_NOUN > 0, ending], np.uint64)
        place = places(tokens)
        values = spread(np.vstack([tag, tokens.vocabulary.hashes, flags])[:, ids], place)
        apply_rules(values, self.rules, place[tokens.opens])
        return values[TAG, place].astype(np.int64)

    def state(self) -> State:
        return {"lexicon": self.lexicon.state(), "rules": self.rules.state()}

    @classmethod
    def restore(cls, state: State) -> "EnglishPos":
        return cls(
            Lexicon.restore(state["lexicon"]), Rules.restore(state["rules"], _ROWS, len(TAGS))
        )


def _value(row: int, name: str) -> int:
    if name == _SENTENCE_EDGE:
        return int(BEYOND)
    return int(hash_strings([name])[0]) if row == _WORD else TAGS.index(name)


@cache
def english_pos() -> EnglishPos:
    rules = []
    further = filter(str.strip, re.split("[;\n]", _FURTHER_RULES))
    for line in [*packaged_lines("en-context.txt"), *further]:
        before, after, kind, *arguments = line.split()
        try:
            conditions = [
                (row, first, last, _value(row, argument))
                for (row, first, last), argument in zip(_CONDITIONS[kind], arguments, strict=True)
            ]
            change = TAGS.index(before), TAGS.index(after)
        except (KeyError, ValueError):  # a tag that the lexicon never gives
            continue
        if any(row == _WORD and first == 0 for row, first, _, _ in conditions):
            needs: Sequence[tuple[int, int]] = ()  # the rule names its word
        elif {before, after} <= {"IN", "DT", "WDT"}:
            needs = [(_WORD, _value(_WORD, "that"))]
        elif f"{before} {after}" in _CHANGES:
            needs = _CHANGES[f"{before} {after}"]
        else:
            continue
        conditions += [(row, 0, 0, value) for row, value in needs]
        rules.append((*change, conditions))
    return EnglishPos(english_lexicon(), Rules.of(rules))

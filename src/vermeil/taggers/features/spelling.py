"""Attributes of a word's spelling. Saved models depend on their exact values."""

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import SEED, Hash, hash_range, mix
from vermeil.corpus.characters import DIGIT, FOLDED, MARK, PUNCTUATION
from vermeil.corpus.tokens import Vocabulary

_AFFIXES = 5
_MAX_LENGTH = 12
_MAX_PATTERN_RUN = 4
SPELLING_ATTRIBUTES = (
    "word",
    "lower",  # Every digit is replaced by 0.
    "shape",  # The shape of IL-2R is X-0X.
    "pattern",  # This is the shape with short runs kept: XX-0X.
    "length",
    "head",  # This is the part before the first hyphen or slash.
    "tail",  # This is the part after the last one.
    *(f"prefix{n}" for n in range(1, _AFFIXES + 1)),
    *(f"suffix{n}" for n in range(1, _AFFIXES + 1)),
)
WORD, LOWER_CASE, _SHAPE, _PATTERN, _LENGTH, _HEAD, _TAIL, _PREFIXES = range(8)
_SUFFIXES = _PREFIXES + _AFFIXES
_ZERO, HYPHEN, _SLASH = map(ord, "0-/")


def spelling_attributes(words: Vocabulary) -> Hashes:
    return _spelling_attributes(
        words.corpus.codes, words.corpus.kinds, FOLDED, words.start, words.end
    )


@inlined
def _lower_case_hash(codes: Ints, kinds: Ints, folded: Ints, start: int, end: int) -> Hash:
    state = SEED
    for i in range(start, end):
        state = mix(state, np.uint32(_ZERO) if kinds[i] == DIGIT else folded[codes[i]])
    return state


@kernel
def _spelling_attributes(
    codes: Ints, kinds: Ints, folded: Ints, starts: Ints, ends: Ints
) -> Hashes:
    values = np.zeros((len(SPELLING_ATTRIBUTES), len(starts)), np.uint64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        values[WORD, word] = hash_range(codes, start, end)
        values[LOWER_CASE, word] = _lower_case_hash(codes, kinds, folded, start, end)
        values[_LENGTH, word] = min(end - start, _MAX_LENGTH)
        shape = pattern = SEED
        before, repeats, first_hyphen, last_hyphen = -1, 0, 0, 0
        for i in range(start, end):
            if kinds[i] == MARK:
                continue
            symbol = int(folded[codes[i]] if kinds[i] == PUNCTUATION else kinds[i])
            repeats = repeats + 1 if symbol == before else 0
            before = symbol
            if repeats == 0:
                shape = mix(shape, symbol)
            if repeats < _MAX_PATTERN_RUN:
                pattern = mix(pattern, symbol)
            if symbol in (HYPHEN, _SLASH) and start < i < end - 1:
                first_hyphen, last_hyphen = first_hyphen or i, i
        values[_SHAPE, word], values[_PATTERN, word] = shape, pattern
        if first_hyphen:
            values[_HEAD, word] = _lower_case_hash(codes, kinds, folded, start, first_hyphen)
            values[_TAIL, word] = _lower_case_hash(codes, kinds, folded, last_hyphen + 1, end)
        for n in range(1, min(_AFFIXES, end - start) + 1):
            values[_PREFIXES + n - 1, word] = _lower_case_hash(
                codes, kinds, folded, start, start + n
            )
            values[_SUFFIXES + n - 1, word] = _lower_case_hash(codes, kinds, folded, end - n, end)
    return values

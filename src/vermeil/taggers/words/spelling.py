"""Attributes of a word's spelling. Saved models depend on these exact values."""

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import SEED, Hash, hash_range, mix
from vermeil.corpus.characters import DIGIT, FOLDED, MARK, PUNCTUATION
from vermeil.corpus.tokens import Vocabulary

_AFFIXES = 5
NAMES = (
    "word",
    "lower",  # with every digit as 0
    "shape",  # IL-2R is X-0X
    "pattern",  # the shape with runs of up to four: XX-0X
    "length",
    "head",  # before the first hyphen or slash
    "tail",  # after the last
    *(f"prefix{n}" for n in range(1, _AFFIXES + 1)),
    *(f"suffix{n}" for n in range(1, _AFFIXES + 1)),
)
WORD, LOWER_CASE, _SHAPE, _PATTERN, _LENGTH, _HEAD, _TAIL, _PREFIXES = range(8)
_SUFFIXES = _PREFIXES + _AFFIXES
_ZERO, HYPHEN, _SLASH = map(ord, "0-/")


def spelling(words: Vocabulary) -> Hashes:
    return _spelling(words.corpus.codes, words.corpus.kinds, FOLDED, words.start, words.end)


@inlined
def _lower(codes: Ints, kinds: Ints, folded: Ints, start: int, end: int) -> Hash:
    state = SEED
    for i in range(start, end):
        state = mix(state, np.uint32(_ZERO) if kinds[i] == DIGIT else folded[codes[i]])
    return state


@kernel
def _spelling(codes: Ints, kinds: Ints, folded: Ints, starts: Ints, ends: Ints) -> Hashes:
    values = np.zeros((len(NAMES), len(starts)), np.uint64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        values[WORD, word] = hash_range(codes, start, end)
        values[LOWER_CASE, word] = _lower(codes, kinds, folded, start, end)
        values[_LENGTH, word] = min(end - start, 12)
        shape = pattern = SEED
        before, run, first_joint, last_joint = -1, 0, 0, 0
        for i in range(start, end):
            if kinds[i] == MARK:
                continue
            symbol = int(folded[codes[i]] if kinds[i] == PUNCTUATION else kinds[i])
            run = run + 1 if symbol == before else 0
            before = symbol
            if run == 0:
                shape = mix(shape, symbol)
            if run < 4:
                pattern = mix(pattern, symbol)
            if symbol in (HYPHEN, _SLASH) and start < i < end - 1:
                first_joint, last_joint = first_joint or i, i
        values[_SHAPE, word], values[_PATTERN, word] = shape, pattern
        if first_joint:
            values[_HEAD, word] = _lower(codes, kinds, folded, start, first_joint)
            values[_TAIL, word] = _lower(codes, kinds, folded, last_joint + 1, end)
        for n in range(1, min(_AFFIXES, end - start) + 1):
            values[_PREFIXES + n - 1, word] = _lower(codes, kinds, folded, start, start + n)
            values[_SUFFIXES + n - 1, word] = _lower(codes, kinds, folded, end - n, end)
    return values

"""Attributes of a word's spelling. Saved models depend on their exact values."""

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import SEED, Hash, mix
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
def _lower_case(codes: Ints, kinds: Ints, folded: Ints, at: int) -> Hash:
    code = folded[codes[np.uint64(at)]]
    return np.uint32(_ZERO) if kinds[np.uint64(at)] == DIGIT else code


@inlined
def _lower_case_hash(codes: Ints, kinds: Ints, folded: Ints, start: int, end: int) -> Hash:
    state = SEED
    for i in range(start, end):
        state = mix(state, _lower_case(codes, kinds, folded, i))
    return state


@kernel
def _spelling_attributes(
    codes: Ints, kinds: Ints, folded: Ints, starts: Ints, ends: Ints
) -> Hashes:
    values = np.empty((len(SPELLING_ATTRIBUTES), len(starts)), np.uint64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        # The end of a loop over a word is unpredictable, so one loop does all that it can.
        exact = lower = shape = pattern = SEED
        before, repeats, first_hyphen, last_hyphen = -1, 0, 0, 0
        for i in range(start, end):
            kind, code = kinds[np.uint64(i)], _lower_case(codes, kinds, folded, i)
            exact, lower = mix(exact, codes[np.uint64(i)]), mix(lower, code)
            if kind == MARK:
                continue
            symbol = int(code if kind == PUNCTUATION else kind)
            repeats = repeats + 1 if symbol == before else 0
            before = symbol
            shape = mix(shape, symbol) if repeats == 0 else shape
            pattern = mix(pattern, symbol) if repeats < _MAX_PATTERN_RUN else pattern
            if (symbol == HYPHEN or symbol == _SLASH) and start < i < end - 1:  # noqa: SIM109
                first_hyphen, last_hyphen = first_hyphen or i, i
        values[WORD, word], values[LOWER_CASE, word] = exact, lower
        values[_SHAPE, word], values[_PATTERN, word] = shape, pattern
        values[_LENGTH, word] = min(end - start, _MAX_LENGTH)
        values[_HEAD, word] = values[_TAIL, word] = 0
        if first_hyphen:
            values[_HEAD, word] = _lower_case_hash(codes, kinds, folded, start, first_hyphen)
            values[_TAIL, word] = _lower_case_hash(codes, kinds, folded, last_hyphen + 1, end)
        for n in range(_AFFIXES):
            prefix = suffix = np.uint64(0)
            if n < end - start:
                shorter = values[_PREFIXES + n - 1, word] if n else SEED
                prefix = mix(shorter, _lower_case(codes, kinds, folded, start + n))
                suffix = _lower_case_hash(codes, kinds, folded, end - n - 1, end)
            values[_PREFIXES + n, word], values[_SUFFIXES + n, word] = prefix, suffix
    return values

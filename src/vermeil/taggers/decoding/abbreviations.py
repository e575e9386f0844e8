"""Finds the abbreviations that a text defines, as in "Huntington disease (HD)".

The rule is that of Schwartz and Hearst (2003): the short form's characters occur in order in the
words before the bracket, and its first character starts one of them.
"""

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.compiled import inlined, kernel
from vermeil.corpus.characters import DIGIT, FOLDED, LOWER, UPPER
from vermeil.corpus.tokens import Tokens

_MIN_CHARACTERS, _MAX_CHARACTERS = 2, 10
_SPARE_WORDS = 5  # A long form has at most this many more words than its short form has characters.
_OPEN, _CLOSE, _COMMA, _SEMICOLON = map(ord, "(),;")


def find_short_forms(tokens: Tokens) -> Ints:
    """Return the tokens that are defined as short forms. Each long form ends before the bracket."""
    corpus = tokens.corpus
    return _find(corpus.codes, corpus.kinds, FOLDED, tokens.start, tokens.end, tokens.opens)


@kernel
def _find(codes: Ints, kinds: Ints, folded: Ints, start: Ints, end: Ints, opens: Bools) -> Ints:
    found, count = np.empty(len(start), np.int64), 0
    for t in range(2, len(start) - 1):
        if codes[start[t - 1]] != _OPEN or opens[t - 1] or opens[t]:
            continue
        after, length = codes[start[t + 1]], end[t] - start[t]
        is_closed = not opens[t + 1] and after in (_CLOSE, _COMMA, _SEMICOLON)
        if not (is_closed and _looks_short(kinds, start[t], end[t])):
            continue
        first = t - 2
        while not opens[first] and t - 1 - first < min(length + _SPARE_WORDS, 2 * length):
            first -= 1
        wanted = end[t] - 1
        for i in range(end[t - 2] - 1, start[first] - 1, -1):
            while not _is_alphanumeric(kinds[wanted]):
                wanted -= 1
            if folded[codes[i]] != folded[codes[wanted]]:
                continue
            if wanted > start[t]:
                wanted -= 1
            elif i == start[first] or not _is_alphanumeric(kinds[i - 1]):
                found[count] = t
                count += 1
                break
    return found[:count]


@inlined
def _is_alphanumeric(kind: int) -> bool:
    return kind in (LOWER, UPPER, DIGIT)


@inlined
def _looks_short(kinds: Ints, start: int, end: int) -> bool:
    """Whether a word starts with a letter, and at least half of it is capitals and digits."""
    if kinds[start] not in (LOWER, UPPER) or not _MIN_CHARACTERS <= end - start <= _MAX_CHARACTERS:
        return False
    capitals = 0
    for i in range(start, end):
        capitals += kinds[i] in (UPPER, DIGIT)
    return 2 * capitals >= end - start

"""The compiled sentence splitter. It works on tokens, so it also serves input that has them."""

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.corpus.characters import DIGIT, EMOJI, LOWER, NEWLINE, PUNCTUATION, UNSPACED, is_letter
from vermeil.corpus.segmentation.conventions import TokeniserRules
from vermeil.corpus.segmentation.tokeniser import (
    DOT,
    code_tuple,
    is_sentence_opener,
    is_stop_without_space,
)

MAX_SENTENCE_TOKENS = 5000  # A longer run of tokens is divided, which bounds memory.
_MAX_WRAPPED_LINE = 120  # Text with a longer line was not wrapped to fit a page.
_MAX_ABBREVIATION_LENGTH = 4  # A longer word is not taken for an unlisted abbreviation.

_STOPS = code_tuple(".!?…؟।۔")
_UNSPACED_STOPS = code_tuple("。！？｡។။")
# What may stand between a stop and the next sentence. Digits too, for citations: shown.[12]
_CLOSERS = code_tuple("[)]}\"'’”»）」』")
_CONTINUERS = code_tuple(",;:)]}.!?")
_RETURN, _LINE_FEED = code_tuple("\r\n")
_ONE = np.uint64(1)  # Unsigned indices spare Numba a test for negative ones.


@inlined
def line_breaks(codes: Ints, kinds: Ints, start: int, end: int) -> int:
    """Count the line breaks between two positions. CR LF counts as one."""
    count = 0
    for i in range(start, end):
        count += kinds[i] == NEWLINE and not (codes[i] == _RETURN and codes[i + 1] == _LINE_FEED)
    return count


@inner_kernel
def is_wrapped(codes: Ints, kinds: Ints, start: Ints, end: Ints) -> bool:
    """Return whether the text was wrapped: all lines are short, and many run on in lower case."""
    line_start, breaks, run_on = start[0], 0, 0
    for t in range(1, len(start)):
        found = line_breaks(codes, kinds, end[t - 1], start[t])
        if found:
            line_start = start[t]
            breaks += 1
            run_on += (
                found == 1 and kinds[start[t]] == LOWER and codes[end[t - 1] - 1] not in _STOPS
            )
        elif end[t] - line_start > _MAX_WRAPPED_LINE:
            return False
    return run_on > 0 and 4 * run_on >= breaks


@inner_kernel
def _stop_ends_sentence(
    codes: Ints,
    kinds: Ints,
    folded: Ints,
    rules: TokeniserRules,
    start: Ints,
    end: Ints,
    stop: int,
    t: int,
) -> bool:
    """Return whether token `t` starts a sentence, when only closers lie between it and `stop`."""
    first = start[t]
    if codes[start[stop]] in _UNSPACED_STOPS:
        return codes[first] not in _UNSPACED_STOPS
    if first == end[t - 1]:
        return kinds[first] == UNSPACED or is_stop_without_space(codes, kinds, first - 1)
    if codes[first] in _CONTINUERS and end[t] - first == 1:
        return False
    if kinds[start[stop]] != PUNCTUATION:  # an abbreviation
        return is_sentence_opener(codes, kinds, folded, rules, first)
    if kinds[first] != LOWER:
        return True
    if t > stop + 1 or end[stop] - start[stop] > 1 or stop == 0:  # "Why?" he said ... and left
        return False
    if codes[start[stop]] != DOT or end[stop - 1] - start[stop - 1] > _MAX_ABBREVIATION_LENGTH:
        return True
    for i in range(first, end[t]):  # p53, mRNA and c-fos open sentences in lower case
        if kinds[i] != LOWER:
            return True
    return not is_letter(kinds[end[stop - 1] - 1])


@kernel
def find_sentence_starts(
    codes: Ints,
    kinds: Ints,
    folded: Ints,
    rules: TokeniserRules,
    start: Ints,
    end: Ints,
    doc_bounds: Ints,
    docs: Ints,
) -> Bools:
    """Return whether each token starts a sentence. Documents other than `docs` are not divided."""
    opens = np.zeros(len(start), np.bool_)
    for first in doc_bounds:
        if first < len(start):
            opens[first] = True
    for doc in docs:
        first, last = doc_bounds[doc], doc_bounds[doc + 1]
        stop, opened, breaks_needed = -1, first, 0
        for t in range(first + 1, last):
            gap, following = np.uint64(end[np.uint64(t - 1)]), np.uint64(start[np.uint64(t)])
            # Most tokens follow a word and at most one space, and one branch passes them all.
            is_plain = (kinds[gap - _ONE] != PUNCTUATION) & (kinds[gap] != NEWLINE)
            if (
                is_plain
                & (following - gap <= _ONE)
                & (stop < 0)
                & (t - opened < MAX_SENTENCE_TOKENS)
            ):
                continue
            final = codes[end[t - 1] - 1]
            if kinds[end[t - 1] - 1] == PUNCTUATION and (
                final in _STOPS or final in _UNSPACED_STOPS
            ):
                stop = t - 1
            breaks = line_breaks(codes, kinds, end[t - 1], start[t])
            if breaks and not breaks_needed:
                breaks_needed = 1 + is_wrapped(codes, kinds, start[first:last], end[first:last])
            if (breaks and breaks >= breaks_needed) or t - opened >= MAX_SENTENCE_TOKENS:
                opens[t] = True
            elif stop >= 0:
                if kinds[start[t]] == EMOJI or (
                    start[t] == end[t - 1]
                    and (codes[start[t]] in _CLOSERS or kinds[start[t]] == DIGIT)
                ):
                    continue
                opens[t] = _stop_ends_sentence(codes, kinds, folded, rules, start, end, stop, t)
            stop = -1
            if opens[t]:
                opened = t
    return opens

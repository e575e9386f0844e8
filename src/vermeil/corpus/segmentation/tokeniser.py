"""The compiled tokeniser. Every character that is not white space ends up in exactly one token.

All functions take the `codes` and `kinds` of a corpus. Each text there ends with a line break,
so a scan that stops at white space never leaves the text, and `kinds[-1]` is a line break too.
"""

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.hashing import SEED, Hash, find, mix
from vermeil.corpus.characters import (
    DIGIT,
    EMOJI,
    LOWER,
    MARK,
    PUNCTUATION,
    SPACE,
    UNSPACED,
    UPPER,
    is_alphanumeric,
    is_letter,
    is_space,
)
from vermeil.corpus.segmentation.conventions import JOINABLE_BELOW, TokeniserRules

DOT, APOSTROPHE = ord("."), ord("'")
_ZERO_WIDTH_JOINER = 0x200D
_FLAG_LETTERS_FROM, _FLAG_LETTERS_TO = 0x1F1E6, 0x1F1FF
_MAX_BRACKET_LENGTH = 16


def code_tuple(text: str) -> tuple[int, ...]:
    """Return the code points of a text as a tuple, which kernels can use as a constant."""
    return tuple(map(ord, text))


_REPEATABLE = code_tuple(".-!?*=`'_~")
_AFTER_LINK = code_tuple(".,;:!?'’”]}…")
_NOT_IN_LINK = code_tuple('<>"，。')
_EYES, _MOUTHS = code_tuple(":;="), code_tuple(")(DPpO/|*]")
_LINK_SCHEME, _WWW, _PLUS_MINUS, _HEART = map(code_tuple, ("://", "www.", "+/-", "<3"))
_HYPHEN, _OPEN, _CLOSE, _N, _SPACE = code_tuple("-()n ")
_NUMBER, _COMPARISONS = code_tuple("No"), code_tuple("<>=")


@inlined
def _matches_at(codes: Ints, at: int, expected: tuple[int, ...]) -> bool:
    for code in expected:
        if codes[at] != code:
            return False
        at += 1
    return True


@inlined
def folded_hash(codes: Ints, folded: Ints, start: int, end: int) -> Hash:
    """Return the hash of `codes[start:end]` in folded case."""
    state = SEED
    for i in range(start, end):
        state = mix(state, folded[codes[i]])
    return state


@inlined
def _run_end(kinds: Ints, at: int) -> int:
    """Return the position after the letters, digits and combining marks that start at `at`."""
    while LOWER <= kinds[np.uint64(at)] <= MARK:
        at += 1
    return at


@inlined
def _side(kind: int) -> int:
    return 2 if kind == DIGIT else 1 if LOWER <= kind <= MARK else 0


@inlined
def _joins(joins: Ints, mark: int, left: int, right: int) -> bool:
    return mark < JOINABLE_BELOW and (joins[mark] >> (3 * _side(left) + _side(right))) & 1 == 1


@inlined
def _link_end(codes: Ints, kinds: Ints, start: int) -> int:
    end, depth = start, 0
    while not is_space(kinds[end]) and kinds[end] not in (UNSPACED, EMOJI):
        depth += int(codes[end] == _OPEN) - int(codes[end] == _CLOSE)
        if depth < 0 or codes[end] in _NOT_IN_LINK:
            break
        end += 1
    while end > start and codes[end - 1] in _AFTER_LINK:
        end -= 1
    return end


@inlined
def _clitic_end(codes: Ints, kinds: Ints, folded: Ints, clitics: Hashes, start: int) -> int:
    """Return the end of the clitic, such as `'s` or `n't`, at `start`, or else `start`."""
    apostrophe = start + 1 if folded[codes[start]] == _N else start
    if folded[codes[apostrophe]] != APOSTROPHE:
        return start
    end = _run_end(kinds, apostrophe + 1)
    return end if find(clitics, folded_hash(codes, folded, start, end)) >= 0 else start


@inlined
def _bracket_end(codes: Ints, kinds: Ints, start: int) -> int:
    end = start + 1
    while end < start + _MAX_BRACKET_LENGTH and not is_space(kinds[end]) and codes[end] != _OPEN:
        end += 1
        if codes[end - 1] == _CLOSE:
            return end
    return start


@inlined
def _is_listed(codes: Ints, kinds: Ints, folded: Ints, words: Hashes, start: int) -> bool:
    return find(words, folded_hash(codes, folded, start, _run_end(kinds, start))) >= 0


@inlined
def is_sentence_opener(
    codes: Ints, kinds: Ints, folded: Ints, rules: TokeniserRules, start: int
) -> bool:
    """Return whether a capitalised function word, such as `The`, starts at `start`."""
    is_initial = kinds[start] == UPPER and codes[start + 1] == DOT
    return (
        kinds[start] == UPPER
        and not is_initial
        and _is_listed(codes, kinds, folded, rules.openers, start)
    )


@inlined
def is_stop_without_space(codes: Ints, kinds: Ints, at: int) -> bool:
    """Return whether a full stop ends a sentence with no space, as in `left.They` or `shown.12`."""
    if codes[at] != DOT or at < 3 or not kinds[at - 1] == kinds[at - 2] == kinds[at - 3] == LOWER:
        return False
    return kinds[at + 1] == DIGIT or (kinds[at + 1] == UPPER and kinds[at + 2] == LOWER)


@inner_kernel
def _is_abbreviation(
    codes: Ints,
    kinds: Ints,
    folded: Ints,
    rules: TokeniserRules,
    previous: int,
    start: int,
    dot: int,
) -> bool:
    """Return whether the word before `dot` keeps it. The token before that is at `previous`."""
    if codes[dot + 1] == DOT or not is_letter(kinds[dot - 1]):
        return False
    if dot - start >= 3 and codes[dot - 2] == DOT:  # U.S., e.g.
        return True
    if dot - start > 1:
        if dot - start == 2 and _matches_at(codes, start, _NUMBER):  # No. 5
            return codes[dot + 1] == _SPACE and dot + 2 < len(codes) and kinds[dot + 2] == DIGIT
        is_acronym = dot - start < 4 and kinds[dot - 1] == UPPER  # MS and CO are not Ms. and Co.
        return (
            not is_acronym
            and find(rules.abbreviations, folded_hash(codes, folded, start, dot)) >= 0
        )
    following = dot + 2
    if following >= len(codes) or codes[dot + 1] != _SPACE:
        return False
    if kinds[following] == LOWER:  # E. coli, but not "kappa B. p50 binds"
        after = _run_end(kinds, following)
        is_gene = codes[after] == _HYPHEN and after - following < 4
        return kinds[after - 1] == LOWER and kinds[following + 1] == LOWER and not is_gene
    if kinds[start] != UPPER or kinds[following] != UPPER:
        return False
    if is_sentence_opener(codes, kinds, folded, rules, following):
        return False
    # "by J. Smith" and "Ada J. Smith" have an initial; "NF-kappa B. Cells" has not.
    if previous < 0 or not is_letter(kinds[previous]):
        return True
    if kinds[previous] == UPPER:
        return codes[_run_end(kinds, previous)] != _HYPHEN
    return _is_listed(codes, kinds, folded, rules.openers, previous)


@inner_kernel
def _word_end(
    codes: Ints, kinds: Ints, folded: Ints, rules: TokeniserRules, start: int, end: int
) -> int:
    """Extend the letters or digits from `start` to `end` over the marks that join."""
    if _matches_at(codes, start, _WWW) or _matches_at(codes, end, _LINK_SCHEME):
        return _link_end(codes, kinds, end)
    while kinds[end] == PUNCTUATION:
        mark, left, right = folded[codes[end]], kinds[end - 1], kinds[end + 1]
        if mark == APOSTROPHE:
            if _clitic_end(codes, kinds, folded, rules.clitics, end) > end:
                break
            if end - 1 > start and _clitic_end(codes, kinds, folded, rules.clitics, end - 1) > end:
                return end - 1
        if rules.brackets and mark == _OPEN and _bracket_end(codes, kinds, end) > end:
            end = _run_end(kinds, _bracket_end(codes, kinds, end))
            continue
        if left == PUNCTUATION:  # 5'-end: the word goes on past its last mark
            if mark == DOT or not is_alphanumeric(right):
                break
            left = LOWER
        if codes[end + 1] == codes[end] or _matches_at(codes, end, _PLUS_MINUS):
            break
        if is_stop_without_space(codes, kinds, end) or _matches_at(
            codes, _run_end(kinds, end + 1), _LINK_SCHEME
        ):
            break
        if not _joins(rules.joins, mark, left, right):
            break
        end = _run_end(kinds, end + 1)
    return end


@inner_kernel
def _symbol_end(codes: Ints, kinds: Ints, start: int) -> int:
    """Return the end of an emoji sequence, an emoticon, a run such as `...` or one character."""
    end = start + 1
    if _FLAG_LETTERS_FROM <= codes[start] <= _FLAG_LETTERS_TO:
        end += _FLAG_LETTERS_FROM <= codes[end] <= _FLAG_LETTERS_TO
    elif codes[start] in _REPEATABLE:
        while codes[end] == codes[start]:
            end += 1
    elif _matches_at(codes, start, _PLUS_MINUS):
        end = start + 3
    if is_space(kinds[start - 1]):
        mouth = start + 1 + (codes[start + 1] == _HYPHEN)
        is_face = codes[start] in _EYES and codes[mouth] in _MOUTHS
        if (is_face or _matches_at(codes, start, _HEART)) and is_space(kinds[mouth + 1]):
            return mouth + 1
    while kinds[end] == MARK:
        joins_next = codes[end] == _ZERO_WIDTH_JOINER and kinds[end + 1] >= EMOJI
        end += 2 if joins_next else 1
    return end


@kernel
def tokenise(
    codes: Ints, kinds: Ints, folded: Ints, rules: TokeniserRules, base: Ints, docs: Ints
) -> tuple[Ints, Ints]:
    """Return the start and end positions of the tokens in `docs`."""
    starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    count = 0
    for doc in docs:
        at, previous, stop = base[doc], -1, base[doc + 1]
        while at < stop:
            kind = kinds[np.uint64(at)]
            if is_space(kind):
                at += 1
                continue
            is_word = is_alphanumeric(kind)
            end = at
            if previous >= 0 and is_alphanumeric(kinds[np.uint64(at - 1)]):
                end = _clitic_end(codes, kinds, folded, rules.clitics, at)
            elif kind == PUNCTUATION and is_alphanumeric(kinds[at + 1]):
                opens_word = (
                    is_space(kinds[at - 1]) or codes[at] != DOT or codes[at - 1] in _COMPARISONS
                )
                is_word = opens_word and _joins(rules.joins, folded[codes[at]], 0, kinds[at + 1])
            if end == at and not is_word:
                end = _symbol_end(codes, kinds, at)
            elif end == at:
                end = _run_end(kinds, at + 1)
                if kinds[np.uint64(end)] == PUNCTUATION:
                    end = _word_end(codes, kinds, folded, rules, at, end)
                    if codes[end] == DOT:
                        end += _is_abbreviation(codes, kinds, folded, rules, previous, at, end)
            end = max(end, at + 1)  # whatever the conventions, the scan moves on
            starts[np.uint64(count)], ends[np.uint64(count)] = at, end
            count += 1
            at, previous = end + (kinds[np.uint64(end)] == SPACE), at
    return starts[:count].copy(), ends[:count].copy()

"""Token and sentence boundaries learnt from where annotated spans begin and end.

A rule is the hash of one context of a possible boundary, such as "before the suffix 에서" or
"after `Yahoo!`". Rules may be generous, because a tagger can span a needless cut and can end a
span without a sentence break. Saved models hold the hashes, so the contexts are part of their format.
"""

from typing import Any

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints, ranges, run_bounds, run_numbers
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import SEED, Hash, build_table, find_all, hash_range, mix
from vermeil.corpus.characters import (
    DIGIT,
    FOLDED,
    LOWER,
    MARK,
    NEWLINE,
    PUNCTUATION,
    UPPER,
    is_space,
)
from vermeil.corpus.segmentation.sentences import MAX_SENTENCE_TOKENS, line_breaks
from vermeil.corpus.segmentation.tokeniser import folded_hash
from vermeil.corpus.tokens import Tokens, Vocabulary

# The contexts of a position inside a word, and of a sentence break. Both start with the exact one.
_EXACT, _PREFIX, _PREFIX_AND_NEXT, _SUFFIX, _SUFFIX_AND_PREVIOUS, _CHANGE_OF_CLASS = range(6)
_WORD_BEFORE, _WORD_AFTER, _SHAPES, _SHAPES_AND_LENGTH = range(1, 5)

# Per context: how often a rule may apply for each span that needs it. Chosen on development data.
_CUTS_PER_SPAN = (0, 2, 30, 2, 30, 10)
_JOINS_PER_SPAN = (0, 20, 20, 20, 20)
_RARE_SHARE = 0.02  # If fewer spans need rules, one odd word may be a slip and is not generalised.
_MAX_STOP_TOKENS = 3  # A sentence may end in several tokens, as in `!")`
_SHORT_WORD = 5  # Contexts do not tell longer lengths apart.
_ZERO = ord("0")


def apply_cuts(tokens: Tokens, rules: Hashes) -> Tokens:
    """Divide the tokens wherever a rule in the hash table applies. Each word is looked up once."""
    words = tokens.vocabulary
    cut = _matching_rows(rules, _word_contexts(words))
    inner = run_bounds(words.end - words.start - 1)
    word = np.searchsorted(inner, cut, side="right") - 1
    bounds = np.searchsorted(cut, inner)
    size = len(tokens) + int(words.counts[word].sum())
    offsets = cut - inner[word] + 1
    start, end, opens = _divide_tokens(
        tokens.start, tokens.end, tokens.opens, words.ids, bounds, offsets, size
    )
    return Tokens(tokens.corpus, start, end, opens)


def remove_false_breaks(tokens: Tokens, rules: Hashes, breaks: Ints) -> Bools:
    """Return `tokens.opens` without those of `breaks` at which one of the rules applies."""
    opens = tokens.opens.copy()
    false = breaks[_matching_rows(rules, _sentence_contexts(tokens, breaks))]
    opens[false] = False
    bounds = np.append(np.flatnonzero(opens), len(opens))
    opens[false] = np.diff(bounds)[np.searchsorted(bounds, false) - 1] > MAX_SENTENCE_TOKENS
    return opens


def learn_cuts(tokens: Tokens, judged: Bools) -> frozenset[int]:
    """Return rules that cut a token wherever a span begins or ends inside it, and similar words.

    `judged` says whether each token is annotated.
    """
    corpus = tokens.corpus
    edges = np.concatenate(corpus.positions(corpus.spans))
    cuts = np.unique(edges[tokens.is_inside_token(edges)])
    if not len(cuts):
        return frozenset()
    words = tokens.vocabulary
    contexts, inner = _word_contexts(words), run_bounds(words.end - words.start - 1)
    holder = np.searchsorted(tokens.start, cuts) - 1
    needed = contexts[inner[words.ids[holder]] + cuts - tokens.start[holder] - 1]
    occurrences = np.bincount(words.ids[judged], minlength=len(words))[run_numbers(inner)]
    return _choose_rules(needed, contexts, occurrences, _CUTS_PER_SPAN, len(corpus.spans))


def learn_false_breaks(tokens: Tokens, judged: Bools) -> frozenset[int]:
    """Return rules that remove each sentence break inside a span, and similar breaks."""
    first, last = tokens.token_ranges(tokens.corpus.spans)
    breaks = tokens.sentence_breaks()
    crossed = np.isin(breaks, ranges(first + 1, np.maximum(last, first + 1)))
    if not crossed.any():
        return frozenset()
    contexts = _sentence_contexts(tokens, breaks)
    return _choose_rules(contexts[crossed], contexts, judged[breaks], _JOINS_PER_SPAN, len(first))


def _choose_rules(
    needed: Hashes, contexts: Hashes, occurrences: Ints, limits: tuple[int, ...], spans: int
) -> frozenset[int]:
    """Return the `needed` contexts that apply seldom enough where they are not needed.

    A row of `needed` is a boundary that a span asks for, and a row of `contexts` is a possible one
    with its `occurrences`. A boundary that no chosen context covers is kept by its exact context.
    """
    general = needed[:, _EXACT + 1 :]
    candidates, first, needs = np.unique(general, return_index=True, return_counts=True)
    allowed = needs * np.array(limits)[first % general.shape[1] + 1]
    found = find_all(build_table(candidates), contexts[:, _EXACT + 1 :].ravel())
    at = np.flatnonzero(found >= 0)
    applies = np.bincount(found[at], occurrences[at // general.shape[1]], len(candidates))
    is_good = applies <= allowed
    if len(needed) < _RARE_SHARE * spans:
        distinct = np.unique(needed, axis=0)[:, _EXACT + 1 :]
        is_good &= np.unique(distinct, return_counts=True)[1] > 1
    is_kept = np.isin(general, candidates[is_good])
    return frozenset([*general[is_kept].tolist(), *needed[~is_kept.any(axis=1), _EXACT].tolist()])


def _matching_rows(rules: Hashes, contexts: Hashes) -> Ints:
    return np.unique(np.flatnonzero(find_all(rules, contexts.ravel()) >= 0) // contexts.shape[1])


def _word_contexts(words: Vocabulary) -> Hashes:
    return _cut_contexts(words.corpus.codes, words.corpus.kinds, FOLDED, words.start, words.end)


def _sentence_contexts(tokens: Tokens, breaks: Ints) -> Hashes:
    corpus = tokens.corpus
    text = (corpus.codes, corpus.kinds, FOLDED)
    return _break_contexts(*text, tokens.start, tokens.end, tokens.opens, breaks)


@kernel
def _divide_tokens(
    start: Ints, end: Ints, opens: Bools, ids: Ints, bounds: Ints, offsets: Ints, size: int
) -> tuple[Ints, Ints, Bools]:
    """Cut each token of word `w` at `offsets[bounds[w] : bounds[w + 1]]`, giving `size` tokens."""
    starts, ends = np.empty(size, np.int64), np.empty(size, np.int64)
    firsts = np.zeros(size, np.bool_)
    count = 0
    for t in range(len(start)):
        starts[count], firsts[count] = start[t], opens[t]
        for cut in range(bounds[ids[t]], bounds[ids[t] + 1]):
            ends[count] = starts[count + 1] = start[t] + offsets[cut]
            count += 1
        ends[count] = end[t]
        count += 1
    return starts, ends, firsts


@inlined
def _folded_character(codes: Ints, kinds: Ints, folded: Ints, at: int) -> Any:
    return _ZERO if kinds[at] == DIGIT else np.int64(folded[codes[at]])


@inlined
def _character_class(codes: Ints, kinds: Ints, folded: Ints, at: int) -> Any:
    """Return the kind of a character, or the character itself if it is punctuation."""
    return np.int64(folded[codes[at]]) if kinds[at] == PUNCTUATION else np.int64(kinds[at])


@inlined
def _seed(context: int) -> Hash:
    return mix(SEED, context)


@kernel
def _cut_contexts(codes: Ints, kinds: Ints, folded: Ints, starts: Ints, ends: Ints) -> Hashes:
    """Hash each context (a column) of each position inside each word (a row)."""
    contexts = np.empty((np.sum(ends - starts - 1), _CHANGE_OF_CLASS + 1), np.uint64)
    row = 0
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        whole, prefix, suffix = hash_range(codes, start, end), _seed(_PREFIX), _seed(_SUFFIX)
        for at in range(end - 1, start, -1):
            suffix = mix(suffix, _folded_character(codes, kinds, folded, at))
            contexts[row + at - start - 1, _SUFFIX] = suffix
        for at in range(start + 1, end):
            left, right = (
                _character_class(codes, kinds, folded, at - 1),
                _character_class(codes, kinds, folded, at),
            )
            prefix = mix(prefix, _folded_character(codes, kinds, folded, at - 1))
            exact = mix(mix(whole, _EXACT), at - start)
            contexts[row, _EXACT], contexts[row, _PREFIX] = exact, prefix
            contexts[row, _PREFIX_AND_NEXT] = mix(mix(prefix, _PREFIX_AND_NEXT), right)
            contexts[row, _SUFFIX_AND_PREVIOUS] = mix(
                mix(contexts[row, _SUFFIX], kinds[start] == UPPER), left
            )
            is_title_case = left == UPPER and right == LOWER and kinds[at - 2] != UPPER
            changes = left != right and left != MARK and right != MARK and not is_title_case
            contexts[row, _CHANGE_OF_CLASS] = (
                mix(mix(_seed(_CHANGE_OF_CLASS), left), right) if changes else exact
            )
            if left == right == DIGIT:  # all digits look alike, so IL-2|R would cut IL-1|2
                for context in range(_EXACT + 1, _CHANGE_OF_CLASS):
                    contexts[row, context] = mix(contexts[row, context], DIGIT)
            row += 1
    return contexts


@kernel
def _break_contexts(
    codes: Ints, kinds: Ints, folded: Ints, start: Ints, end: Ints, opens: Bools, breaks: Ints
) -> Hashes:
    """Hash the contexts of each of `breaks`. All include the marks and line breaks before it."""
    contexts = np.empty((len(breaks), _SHAPES_AND_LENGTH + 1), np.uint64)
    for row, after in enumerate(breaks):
        before = after - 1
        while (
            kinds[start[before]] == PUNCTUATION
            and not opens[before]
            and after - before <= _MAX_STOP_TOKENS
        ):
            before -= 1
        lines = min(line_breaks(codes, kinds, end[after - 1], start[after]), 2)
        gap = mix(_seed(NEWLINE), lines)
        for at in range(end[before], start[after]):
            if not is_space(kinds[at]):
                gap = mix(gap, folded[codes[at]])
        left = mix(mix(gap, _WORD_BEFORE), folded_hash(codes, folded, start[before], end[before]))
        right = hash_range(codes, start[after], end[after])
        shapes = mix(mix(mix(gap, _SHAPES), kinds[start[before]]), kinds[start[after]])
        contexts[row, _EXACT], contexts[row, _WORD_BEFORE] = mix(left, right), left
        contexts[row, _WORD_AFTER] = mix(mix(gap, _WORD_AFTER), right)
        contexts[row, _SHAPES] = shapes
        contexts[row, _SHAPES_AND_LENGTH] = mix(
            shapes, min(end[before] - start[before], _SHORT_WORD)
        )
    return contexts

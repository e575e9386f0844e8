"""`segment`, which finds a corpus's tokens and sentences, and the learning of its conventions."""

from collections import Counter
from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Ints, ranges
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.characters import DIGIT, FOLDED, LOWER, PUNCTUATION, UNCASED
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.segmentation import boundaries
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, SIDES, Conventions
from vermeil.corpus.segmentation.sentences import find_sentence_starts
from vermeil.corpus.segmentation.tokeniser import tokenise
from vermeil.corpus.table import SpanTable
from vermeil.corpus.tokens import Tokens

_MAX_LEARNING_CHARACTERS = 3_000_000  # Joins and abbreviations are learnt from this much text.


def segment(corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> Tokens:
    """Return the tokens and sentences of a corpus, dividing raw text by `conventions`.

    Tokens and sentences that came with the input are kept, with two exceptions. The learnt cuts
    apply to every token, and the learnt false breaks apply if `conventions.overrides_given` is set.
    """
    text, documents = (corpus.codes, corpus.kinds, FOLDED, conventions.rules), len(corpus.texts)
    start, end = tokenise(*text, corpus.base, _documents_without(corpus.tokens, documents))
    if len(corpus.tokens):
        given_start, given_end = corpus.positions(corpus.tokens)
        start = np.sort(np.concatenate([start, given_start]), kind="stable")
        end = np.sort(np.concatenate([end, given_end]), kind="stable")
    undivided = _documents_without(corpus.sentences, documents)
    opens = find_sentence_starts(*text, start, end, start.searchsorted(corpus.base), undivided)
    if len(corpus.sentences):
        firsts = np.searchsorted(start, np.concatenate(corpus.positions(corpus.sentences)))
        opens[firsts[firsts < len(start)]] = True
    tokens = Tokens(corpus, start, end, opens)
    if conventions.false_breaks:
        breaks = tokens.sentence_breaks()
        if len(corpus.sentences) and not conventions.overrides_given:
            breaks = breaks[~_has_given(tokens, corpus.sentences)[breaks]]
        opens = boundaries.remove_false_breaks(tokens, conventions.false_break_table, breaks)
        tokens = replace(tokens, opens=opens)
    if conventions.cuts:
        tokens = boundaries.apply_cuts(tokens, conventions.cut_table)
    return tokens


def learnt_cuts(corpus: Corpus, conventions: Conventions) -> Ints:
    """Return the positions inside words at which the learnt rules let a span begin or end."""
    if not conventions.cuts:
        return np.zeros(0, np.int64)
    words = segment(corpus, replace(conventions, cuts=frozenset()))
    start = boundaries.apply_cuts(words, conventions.cut_table).start
    return np.setdiff1d(start, words.start, assume_unique=True)


def _has_given(tokens: Tokens, given: SpanTable) -> Bools:
    """Return whether each token's document has any row in `given`."""
    return np.repeat(np.diff(given.bounds(len(tokens.corpus))) > 0, np.diff(tokens.doc_bounds))


def _documents_without(given: SpanTable, documents: int) -> Ints:
    if not len(given):
        return np.arange(documents)
    return np.flatnonzero(np.diff(given.bounds(documents)) == 0)


def learn_conventions(corpus: Corpus) -> Conventions:
    """Return the conventions that make raw text look most like this corpus.

    Its tokens are imitated. In untokenised text, a mark at which spans often start or end (`DM` in
    `DM-associated`) stops joining words. Any spans that still cut a token or cross a sentence break
    then teach the rules of `boundaries.py`.
    """
    sample = next(corpus.batches(_MAX_LEARNING_CHARACTERS))
    tokenised = np.diff(sample.tokens.bounds(len(sample))) > 0
    conventions = DEFAULT_CONVENTIONS
    if tokenised.any():
        conventions = conventions.adapted_to_tokens(
            *_count_words_and_lone_marks(segment(sample if tokenised.all() else sample[tokenised]))
        )
    if len(sample.spans):
        conventions = conventions.adapted_to_spans(
            *_count_marks_at_spans(segment(sample, conventions))
        )
    return _add_boundary_rules(conventions, corpus) if len(corpus.spans) else conventions


def learn_sentence_conventions(corpus: Corpus) -> Conventions:
    """Return the default conventions, without the sentence breaks that this corpus's spans cross.

    They divide text that people will annotate, so that no such span is cut in two.
    """
    if not len(corpus.spans):
        return DEFAULT_CONVENTIONS
    false_breaks = _add_boundary_rules(DEFAULT_CONVENTIONS, corpus).false_breaks
    return replace(DEFAULT_CONVENTIONS, false_breaks=false_breaks)


def _add_boundary_rules(conventions: Conventions, corpus: Corpus) -> Conventions:
    tokens = segment(corpus, conventions)
    edges = np.concatenate(corpus.positions(corpus.spans))
    cut = np.searchsorted(tokens.start, edges[tokens.is_inside_token(edges)]) - 1
    first, last = tokens.token_ranges(corpus.spans)
    crossed = np.flatnonzero(tokens.opens & ~tokens.join_sentences_across(first, last).opens)
    if not len(cut) and not len(crossed):
        return conventions
    judged = np.asarray(asked_mask(corpus, tokens.start, tokens.end, corpus.labels).any(axis=1))
    return replace(
        conventions,
        cuts=boundaries.learn_cuts(tokens, judged),
        false_breaks=boundaries.learn_false_breaks(tokens, judged),
        overrides_given=bool(
            _has_given(tokens, corpus.tokens)[cut].any()
            or _has_given(tokens, corpus.sentences)[crossed].any()
        ),
    )


def _count_patterns(corpus: Corpus, left: Ints, mark: Ints, right: Ints) -> Counter[str]:
    """Count the join patterns of the marks at `mark`, whose sides are at `left` and `right`."""

    def side(positions: Ints) -> Ints:
        kinds = corpus.kinds[positions]
        return np.where(kinds == DIGIT, 2, (kinds >= LOWER) & (kinds <= UNCASED))

    keys = FOLDED[corpus.codes[mark]].astype(np.int64) * 9 + side(left) * 3 + side(right)
    distinct, counts = (column.tolist() for column in np.unique(keys, return_counts=True))
    patterns = (SIDES[key // 3 % 3] + chr(key // 9) + SIDES[key % 3] for key in distinct)
    return Counter(dict(zip(patterns, counts, strict=True)))


def _count_words_and_lone_marks(tokens: Tokens) -> tuple[Counter[str], Counter[str]]:
    corpus, counts = tokens.corpus, tokens.vocabulary.counts.tolist()
    lone = (tokens.end - tokens.start == 1) & (corpus.kinds[tokens.start] == PUNCTUATION)
    at = np.flatnonzero(lone[1:-1]) + 1
    marks = _count_patterns(corpus, tokens.end[at - 1] - 1, tokens.start[at], tokens.start[at + 1])
    return Counter(dict(zip(tokens.words, counts, strict=True))), marks


def _count_marks_at_spans(tokens: Tokens) -> tuple[Counter[str], Counter[str]]:
    """Count the joining marks at the edges of spans, and all marks at or inside spans."""
    corpus = tokens.corpus
    start, end = corpus.positions(corpus.spans)
    edges = np.concatenate([start - 1, end])
    cuts = edges[tokens.is_inside_token(np.concatenate([start, end]))]
    if not len(cuts):
        return Counter(), Counter()

    def patterns_at(positions: Ints) -> Counter[str]:
        marks = positions[corpus.kinds[positions] == PUNCTUATION]
        return _count_patterns(corpus, marks - 1, marks, marks + 1)

    cut = patterns_at(cuts)
    return cut, cut + patterns_at(ranges(start, end))

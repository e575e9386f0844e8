"""A corpus seen as sentences of tokens."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, ranges
from vermeil.compiled.hashing import hash_ranges, number_keys, text_of
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.characters import DIGIT, FOLDED, LOWER, PUNCTUATION, UNCASED, UNSPACED
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.segmentation import boundaries
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, SIDES, Conventions
from vermeil.corpus.segmentation.sentences import find_sentence_starts
from vermeil.corpus.segmentation.tokeniser import tokenise
from vermeil.corpus.table import NO_LABEL, SpanTable

_LEARNING_CHARACTERS = 3_000_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The distinct words of some tokens, each as its first occurrence."""

    corpus: Corpus
    ids: Ints  # per token
    start: Ints  # per word, a position in the corpus
    end: Ints
    hashes: Hashes

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.ids, minlength=len(self))


@dataclass(frozen=True, eq=False)
class Tokens:
    """Tokens as positions in `corpus.codes`, in order. Sentences never cross documents."""

    corpus: Corpus
    start: Ints
    end: Ints
    opens: Bools  # whether each token opens a sentence

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def sentence_bounds(self) -> Ints:
        """Sentence `s` holds tokens `bounds[s]` to `bounds[s + 1]`."""
        return np.concatenate((self.opens.nonzero()[0], (len(self),)))

    @cached_property
    def doc_bounds(self) -> Ints:
        return np.searchsorted(self.start, self.corpus.base)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        hashes = hash_ranges(self.corpus.codes, self.start, self.end)
        ids, first = number_keys(hashes)
        return Vocabulary(self.corpus, ids, self.start[first], self.end[first], hashes[first])

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary as strings; token `t` is `words[vocabulary.ids[t]]`."""
        text, vocabulary = text_of(self.corpus.codes), self.vocabulary
        bounds = zip(vocabulary.start.tolist(), vocabulary.end.tolist(), strict=True)
        return [text[start:end] for start, end in bounds]

    def given_pos(self) -> Ints:
        """Each token's POS tag as a position in `corpus.tokens.labels`, or NO_LABEL."""
        given = self.corpus.tokens
        start, end = self.corpus.positions(given)
        holder = np.searchsorted(start, self.start, side="right") - 1
        inside = self.start < np.append(end, 0)[holder]
        return np.where(inside, np.append(given.label, NO_LABEL)[holder], NO_LABEL)

    def sentence_breaks(self) -> Ints:
        """The tokens that open a sentence but not a document."""
        return np.setdiff1d(self.sentence_bounds, self.doc_bounds, assume_unique=True)

    def sentence_table(self) -> SpanTable:
        return self.span_table(self.sentence_bounds[:-1], self.sentence_bounds[1:])

    def span_table(
        self,
        first: Ints,
        last: Ints,
        label: Ints | None = None,
        labels: tuple[str, ...] | list[str] = (),
        score: Floats | None = None,
    ) -> SpanTable:
        """Character spans from token ranges (`last` exclusive)."""
        return self.corpus.table_at(self.start[first], self.end[last - 1], label, labels, score)

    def token_ranges(self, spans: SpanTable) -> tuple[Ints, Ints]:
        """The tokens that each span touches (`last` exclusive). No token gives `first >= last`."""
        start, end = self.corpus.positions(spans)
        first = np.searchsorted(self.end, start, side="right")
        return first, np.where(end > start, np.searchsorted(self.start, end), first)

    def is_inside_token(self, positions: Ints) -> Bools:
        holder = np.searchsorted(self.start, positions) - 1
        return positions < np.append(self.end, 0)[holder]

    def cut_at(self, positions: Ints) -> "Tokens":
        """These tokens, divided at any of `positions` that fall inside one."""
        cuts = np.unique(positions[self.is_inside_token(positions)])
        if not len(cuts):
            return self
        after = np.searchsorted(self.start, cuts)
        start, end = np.insert(self.start, after, cuts), np.insert(self.end, after - 1, cuts)
        return Tokens(self.corpus, start, end, np.insert(self.opens, after, False))

    def joined_across(self, first: Ints, last: Ints) -> "Tokens":
        """These tokens, with no sentence break inside any of the token ranges."""
        opens = self.opens.copy()
        opens[ranges(first + 1, np.maximum(last, first + 1))] = False
        return replace(self, opens=opens)

    def by_character_where_unspaced(self) -> "Tokens":
        """With given words in scripts such as Chinese divided as raw text would be."""
        if not len(self.corpus.tokens):
            return self
        unspaced = self.corpus.kinds == UNSPACED
        return self.cut_at(np.flatnonzero(unspaced))


def segment(corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> Tokens:
    """Text that lacks tokens or sentences is segmented by `conventions`.

    Given ones are kept, except that the learnt cuts apply to every token, and the learnt false
    breaks apply to given sentences if the conventions override those.
    """
    text = (corpus.codes, corpus.kinds, FOLDED, conventions.rules)
    start, end = tokenise(*text, corpus.base, _lacking(corpus.tokens, len(corpus)))
    if len(corpus.tokens):
        given = corpus.positions(corpus.tokens)
        start, end = (
            np.sort(np.concatenate(pair), kind="stable")
            for pair in zip((start, end), given, strict=True)
        )
    opens = find_sentence_starts(
        *text, start, end, start.searchsorted(corpus.base), _lacking(corpus.sentences, len(corpus))
    )
    if len(corpus.sentences):
        firsts = np.searchsorted(start, np.concatenate(corpus.positions(corpus.sentences)))
        opens[firsts[firsts < len(start)]] = True
    tokens = Tokens(corpus, start, end, opens)
    if conventions.false_breaks:
        breaks = tokens.sentence_breaks()
        if len(corpus.sentences) and not conventions.overrides_given:
            breaks = breaks[~_has_given(tokens, corpus.sentences)[breaks]]
        opens = boundaries.without_false_breaks(tokens, conventions.false_break_table, breaks)
        tokens = replace(tokens, opens=opens)
    if conventions.cuts:
        tokens = Tokens(corpus, *boundaries.with_cuts(tokens, conventions.cut_table))
    return tokens


def learnt_cuts(corpus: Corpus, conventions: Conventions) -> Ints:
    """The positions inside words at which the gold has taught that a span may begin or end."""
    if not conventions.cuts:
        return np.zeros(0, np.int64)
    words = segment(corpus, replace(conventions, cuts=frozenset()))
    start = boundaries.with_cuts(words, conventions.cut_table)[0]
    return np.setdiff1d(start, words.start, assume_unique=True)


def _has_given(tokens: Tokens, given: SpanTable) -> Bools:
    """Per token: whether its document has any row in `given`."""
    return np.repeat(np.diff(given.bounds(len(tokens.corpus))) > 0, np.diff(tokens.doc_bounds))


def _lacking(given: SpanTable, documents: int) -> Ints:
    if not len(given):
        return np.arange(documents)
    return np.flatnonzero(np.diff(given.bounds(documents)) == 0)


def learn_conventions(corpus: Corpus) -> Conventions:
    """The conventions that make raw text look most like this corpus.

    Given tokens are imitated. In untokenised text, a mark at which spans often start or end
    (`DM` in `DM-associated`) stops joining words. Whatever spans still cut a token or cross a
    sentence break then teach the rules of `corpus.boundaries`.
    """
    sample = next(corpus.batches(_LEARNING_CHARACTERS))
    tokenised = np.diff(sample.tokens.bounds(len(sample))) > 0
    conventions = DEFAULT_CONVENTIONS
    if tokenised.any():
        conventions = conventions.following(
            *_count_words_and_lone_marks(segment(sample if tokenised.all() else sample[tokenised]))
        )
    if len(sample.spans):
        conventions = conventions.parting(*_count_marks_at_spans(segment(sample, conventions)))
    return _fitted_to_spans(conventions, corpus) if len(corpus.spans) else conventions


def learn_sentence_conventions(corpus: Corpus) -> Conventions:
    """The default conventions, without the sentence breaks that this corpus's spans cross.

    They divide text that people will annotate, so that no such span is cut in two.
    """
    if not len(corpus.spans):
        return DEFAULT_CONVENTIONS
    false_breaks = _fitted_to_spans(DEFAULT_CONVENTIONS, corpus).false_breaks
    return replace(DEFAULT_CONVENTIONS, false_breaks=false_breaks)


def _fitted_to_spans(conventions: Conventions, corpus: Corpus) -> Conventions:
    tokens = segment(corpus, conventions)
    edges = np.concatenate(corpus.positions(corpus.spans))
    cut = np.searchsorted(tokens.start, edges[tokens.is_inside_token(edges)]) - 1
    first, last = tokens.token_ranges(corpus.spans)
    crossed = np.flatnonzero(tokens.opens & ~tokens.joined_across(first, last).opens)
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
    """The marks at some positions, each between the sides that stand at two others."""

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

"""`Tokens`, which views a corpus as sentences of tokens, and the fitting of spans to tokens."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, ranges, run_bounds
from vermeil.compiled.hashing import decode_code_points, hash_ranges, number_keys
from vermeil.corpus.characters import UNSPACED
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.table import NO_LABEL, SpanTable
from vermeil.feedback import count_noun

_TRUE = np.ones(1, bool)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The distinct words of some tokens, numbered in order of first appearance.

    Attributes:
        corpus: The corpus that the tokens are in.
        ids: The word number of each token.
        start: The position in `corpus.codes` at which each word first occurs.
        end: The position at which that occurrence ends.
        hashes: The hash of each word.
    """

    corpus: Corpus
    ids: Ints
    start: Ints
    end: Ints
    hashes: Hashes

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def counts(self) -> Ints:
        """The number of times that each word occurs."""
        return np.bincount(self.ids, minlength=len(self))


@dataclass(frozen=True, eq=False)
class Tokens:
    """All the tokens of a corpus in order, as parallel arrays. `segment` makes them.

    A sentence never crosses from one document to the next. A range of tokens is written as `first`
    and `last`, where `last` is exclusive.

    Attributes:
        corpus: The corpus that the tokens are in.
        start: The position of each token's first character in `corpus.codes`.
        end: The position just after its last character.
        opens: Whether each token is the first of its sentence.
    """

    corpus: Corpus
    start: Ints
    end: Ints
    opens: Bools

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def sentence_bounds(self) -> Ints:
        """The tokens of each sentence: `s` has those from `bounds[s]` to `bounds[s + 1]`."""
        return np.concatenate((self.opens, _TRUE)).nonzero()[0]

    @cached_property
    def doc_bounds(self) -> Ints:
        """The tokens of each document: `d` has those from `bounds[d]` to `bounds[d + 1]`."""
        return np.searchsorted(self.start, self.corpus.base)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The distinct words, and the word number of each token."""
        hashes = hash_ranges(self.corpus.codes, self.start, self.end)
        ids, first = number_keys(hashes)
        return Vocabulary(self.corpus, ids, self.start[first], self.end[first], hashes[first])

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary as strings. Token `t` is `words[vocabulary.ids[t]]`."""
        text, vocabulary = decode_code_points(self.corpus.codes), self.vocabulary
        bounds = zip(vocabulary.start.tolist(), vocabulary.end.tolist(), strict=True)
        return [text[start:end] for start, end in bounds]

    def given_pos(self) -> Ints:
        """Return the index of each token's POS tag in `corpus.tokens.labels`, or `NO_LABEL`."""
        given = self.corpus.tokens
        start, end = self.corpus.positions(given)
        holder = np.searchsorted(start, self.start, side="right") - 1
        inside = self.start < np.append(end, 0)[holder]
        return np.where(inside, np.append(given.label, NO_LABEL)[holder], NO_LABEL)

    def sentence_breaks(self) -> Ints:
        """Return the tokens that start a sentence but not a document."""
        return np.setdiff1d(self.sentence_bounds, self.doc_bounds, assume_unique=True)

    def sentence_table(self) -> SpanTable:
        """Return the sentences as character spans."""
        return self.span_table(self.sentence_bounds[:-1], self.sentence_bounds[1:])

    def span_table(
        self,
        first: Ints,
        last: Ints,
        label: Ints | None = None,
        labels: tuple[str, ...] | list[str] = (),
        score: Floats | None = None,
    ) -> SpanTable:
        """Return ranges of tokens as character spans."""
        return self.corpus.table_from_positions(
            self.start[first], self.end[last - 1], label, labels, score
        )

    def token_ranges(self, spans: SpanTable) -> tuple[Ints, Ints]:
        """Return the range of tokens that each span touches. If it has none, `first >= last`."""
        start, end = self.corpus.positions(spans)
        first = np.searchsorted(self.end, start, side="right")
        return first, np.where(end > start, np.searchsorted(self.start, end), first)

    def is_inside_token(self, positions: Ints) -> Bools:
        """Return whether each position lies between two characters of one token."""
        holder = np.searchsorted(self.start, positions) - 1
        return positions < np.append(self.end, 0)[holder]

    def cut_at(self, positions: Ints) -> "Tokens":
        """Return these tokens, divided at any of `positions` that fall inside one."""
        cuts = np.unique(positions[self.is_inside_token(positions)])
        if not len(cuts):
            return self
        after = np.searchsorted(self.start, cuts)
        start, end = np.insert(self.start, after, cuts), np.insert(self.end, after - 1, cuts)
        return Tokens(self.corpus, start, end, np.insert(self.opens, after, False))

    def join_sentences_across(self, first: Ints, last: Ints) -> "Tokens":
        """Return these tokens with no sentence break inside any of the token ranges."""
        opens = self.opens.copy()
        opens[ranges(first + 1, np.maximum(last, first + 1))] = False
        return replace(self, opens=opens)

    def split_unspaced_words(self) -> "Tokens":
        """Return these tokens with words in scripts such as Chinese divided by character."""
        if not len(self.corpus.tokens):
            return self
        unspaced = self.corpus.kinds == UNSPACED
        return self.cut_at(np.flatnonzero(unspaced))


@dataclass(frozen=True, eq=False)
class FlatSpans:
    """Spans as tags need them: on whole tokens, inside one sentence and never overlapping.

    Attributes:
        tokens: The tokens and sentences, after any changes that the spans needed.
        spans: The spans that were kept.
        first: The first token of each span.
        last: The token after its last.
        counts: The number of spans that had each kind of problem, keyed by its description.
        exact: The number of spans that fitted the tokens and sentences as they were.
    """

    tokens: Tokens
    spans: SpanTable
    first: Ints
    last: Ints
    counts: dict[str, int]
    exact: int

    @property
    def changes(self) -> list[str]:
        """A message that counts the spans which a tagger of these tokens cannot find, if any."""
        start, end = self.tokens.corpus.positions(self.spans)
        padded = (start != self.tokens.start[self.first]) | (end != self.tokens.end[self.last - 1])
        counts = {**self.counts, "began or ended with white space": int(padded.sum())}
        causes = [f"{count:,} {what}" for what, count in counts.items() if count]
        if not causes:
            return []
        total = len(self.tokens.corpus.spans.distinct())
        share = f"{total - self.exact:,} of {count_noun(total, 'span')}"
        return [f"the model cannot represent {share}: {'; '.join(causes)}"]


def fit_to_tokens(tokens: Tokens) -> FlatSpans:
    """Reconcile a corpus's spans with its tokens, changing the tokens rather than the spans.

    A token that a span cuts is divided there, and sentences that a span crosses are joined. Of
    overlapping spans the longest stays. A span that holds no token is left out.
    """
    corpus = tokens.corpus
    distinct = corpus.spans.distinct()
    first, last = tokens.token_ranges(distinct)
    with_text = distinct[first < last]
    spans = with_text.flattened()
    start, end = corpus.positions(spans)
    cutting = tokens.is_inside_token(start) | tokens.is_inside_token(end)
    tokens = tokens.cut_at(np.concatenate([start[cutting], end[cutting]]))
    first, last = tokens.token_ranges(spans)
    sentence = run_bounds(tokens.opens.view(np.uint8))
    crossing = sentence[last] != sentence[first + 1]
    if crossing.any():
        tokens = tokens.join_sentences_across(first[crossing], last[crossing])
    counts = {
        "cut a token, which was divided there": int(cutting.sum()),
        "crossed a sentence end, so the sentences were joined": int(crossing.sum()),
        "overlapped a longer or earlier one, which was used instead": len(with_text) - len(spans),
        "held no token and could not be used": len(distinct) - len(with_text),
    }
    exact = ~cutting & ~crossing & (start == tokens.start[first]) & (end == tokens.end[last - 1])
    return FlatSpans(tokens, spans, first, last, counts, int(exact.sum()))

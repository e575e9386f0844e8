"""Counts how each annotated phrase is labelled wherever it occurs."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Hashes, Ints, run_bounds
from vermeil.compiled.hashing import build_table, find_all
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.tokens import FlatSpans, Tokens

_MAX_PHRASE_TOKENS = 8
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
UNMARKED, OTHER = -1, -2


@dataclass(frozen=True, eq=False)
class PhraseOccurrences:
    """Every occurrence of a sequence of words that is annotated somewhere."""

    places: SpanArray  # its label is that of the span just there, UNMARKED, or OTHER for an overlap
    phrase: Ints
    counts: Ints  # per phrase and label; the last column counts the unmarked occurrences

    def count(self, spans: SpanArray, label: Ints | int) -> Ints:
        """Return how often the words of each span have `label` in other places."""
        row = _without_labels(self.places).find(_without_labels(spans))
        found, label = row >= 0, np.broadcast_to(label, len(spans))
        counts = np.zeros(len(spans), np.int64)
        here = self.places.label[row[found]] == label[found]
        counts[found] = self.counts[self.phrase[row[found]], label[found]] - here
        return counts

    def with_commonest_labels(self) -> SpanArray:
        """Return each occurrence with its phrase's commonest label."""
        label = self.counts[:, :-1].argmax(axis=1)[self.phrase]
        return SpanArray.of(self.places.start, self.places.end, label)


def _without_labels(spans: SpanArray) -> SpanArray:
    return SpanArray.of(spans.start, spans.end, np.zeros(len(spans)))


def find_phrases(flat: FlatSpans, labels: list[str]) -> PhraseOccurrences:
    """Find every occurrence of each span's words, by rolling hashes of token n-grams."""
    tokens, own_label = flat.tokens, flat.spans.label_indices(labels)
    words = tokens.vocabulary.hashes[tokens.vocabulary.ids]
    marked = np.zeros(len(tokens) + 1, np.int64)
    marked[flat.first] += 1
    marked[flat.last] -= 1
    covered = run_bounds(np.cumsum(marked))
    parts, keys, grams = [], [], words
    for length in range(1, _MAX_PHRASE_TOKENS + 1):
        own = flat.last - flat.first == length
        first = _occurrences(tokens, grams, grams[flat.first[own]], length)
        label = np.where(covered[first + length] > covered[first], OTHER, UNMARKED)
        label[np.searchsorted(first, flat.first[own])] = own_label[own]
        parts.append(SpanArray.of(tokens.start[first], tokens.end[first + length - 1], label))
        keys.append(grams[first])
        grams = grams[:-1] * _HASH_MULTIPLIER + words[length:]
    places = SpanArray.concat(parts)
    distinct, phrase = np.unique(np.concatenate(keys), return_inverse=True)
    counts = np.zeros((len(distinct), len(labels) + 1), np.int32)
    np.add.at(counts, (phrase[places.label >= 0], places.label[places.label >= 0]), 1)
    # A phrase is left unmarked only where its label was asked.
    asked = asked_mask(tokens.corpus, places.start, places.end, labels)
    asked = asked[np.arange(len(places)), counts.argmax(axis=1)[phrase]]
    places.label[(places.label == UNMARKED) & ~asked] = OTHER
    counts[:, UNMARKED] = np.bincount(phrase[places.label == UNMARKED], minlength=len(distinct))
    return PhraseOccurrences(places, phrase, counts)


def _occurrences(tokens: Tokens, grams: Hashes, wanted: Hashes, length: int) -> Ints:
    """Return the tokens at which one of `wanted` starts, if it ends in the same sentence."""
    first = np.flatnonzero(find_all(build_table(np.unique(wanted)), grams) >= 0)
    sentence = np.cumsum(tokens.opens)
    return first[sentence[first] == sentence[first + length - 1]]

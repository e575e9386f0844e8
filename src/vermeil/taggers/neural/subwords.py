"""Converts tokens to an encoder's subword pieces, and those to windows and padded batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from vermeil.arrays import Bools, Ints, ranges, run_bounds, run_numbers
from vermeil.corpus.characters import LOWER
from vermeil.corpus.tokens import Tokens

_MAX_PIECES = 16  # Only a word's first piece is labelled, and a URL can have hundreds.
_MAX_WORD_LENGTH = 99  # WordPiece treats a word of more than 100 characters as unknown.
_OVERLAP_DIVISOR = 8  # A window has an eighth of its length as context on each side.


@dataclass(frozen=True, eq=False)
class Windows:
    """The token ranges that the encoder reads. Every token is labelled by exactly one.

    Window `w` reads tokens `first[w]` to `last[w]`, and labels `label_first[w]` to `label_last[w]`.
    """

    pieces: Ints
    bounds: Ints  # The pieces of token `t` are `pieces[bounds[t] : bounds[t + 1]]`.
    first: Ints
    last: Ints
    label_first: Ints
    label_last: Ints

    @property
    def lengths(self) -> Ints:
        return self.bounds[self.last] - self.bounds[self.first]


@dataclass(frozen=True, eq=False)
class SubwordBatch:
    """Padded rows of pieces. Token `tokens[i]` starts at `ids[row[i], column[i]]`."""

    ids: Ints
    attention_mask: Bools
    tokens: Ints
    row: Ints
    column: Ints


class SubwordTokenizer:
    """Splits words into pieces with a `tokenizers.Tokenizer`, once for each word type."""

    def __init__(self, tokenizer: Any, max_length: int, padding: int, unknown: int):
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # This keeps "[SEP]" in the user's text as text.
        self.tokenizer, self.max_length = tokenizer, max_length
        self.padding, self.unknown = padding, unknown
        probe = tokenizer.encode("a")
        inner = [i for i, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        self.prefix_ids, self.suffix_ids = probe.ids[: inner[0]], probe.ids[inner[-1] + 1 :]
        self.capacity = max_length - len(self.prefix_ids) - len(self.suffix_ids)

    def encode(self, words: Sequence[str]) -> list[list[int]]:
        # The space makes a byte-level tokeniser treat each one as the start of a word.
        spaced = [f" {word[:_MAX_WORD_LENGTH]}" for word in words]
        max_pieces = min(_MAX_PIECES, max(self.capacity // 4, 1))
        encoded = self.tokenizer.encode_batch_fast(spaced, add_special_tokens=False)
        return [word.ids[:max_pieces] or [self.unknown] for word in encoded]

    def encode_truecased(self, words: Sequence[str]) -> list[list[int]]:
        """Encode upper-case words, each in the case that the encoder knows best.

        A cased encoder splits JAPAN into three meaningless pieces, while Japan is one piece.
        Vocabularies are in order of frequency, so a tie goes to the lower ids.
        """
        spellings = (words, [word.title() for word in words], [word.lower() for word in words])

        def best(original: list[int], *others: list[int]) -> list[int]:
            if len(original) == 1:
                return original
            return min(original, *others, key=lambda ids: (len(ids), ids))

        return list(map(best, *map(self.encode, spellings)))

    def windows(self, tokens: Tokens, truecase: bool = True) -> Windows:
        """Make one window for each sentence, or several overlapping ones if it is too long."""
        words, ids = tokens.words, tokens.vocabulary.ids.astype(np.int64)
        all_caps = _is_in_all_caps_sentence(tokens) & truecase
        all_caps_words, position = np.unique(ids[all_caps], return_inverse=True)
        ids[all_caps] = len(words) + position
        by_word = self.encode(words) + self.encode_truecased([words[w] for w in all_caps_words])
        word_bounds = run_bounds(np.fromiter(map(len, by_word), np.int64, len(by_word)))
        start, end = word_bounds[ids], word_bounds[ids + 1]
        pieces = np.fromiter(chain.from_iterable(by_word), np.int64)[ranges(start, end)]
        bounds = run_bounds(end - start)

        first, last = tokens.sentence_bounds[:-1], tokens.sentence_bounds[1:]
        fits = bounds[last] - bounds[first] <= self.capacity
        rows = np.column_stack([first, last, first, last])[fits].tolist()
        for sentence in zip(first[~fits].tolist(), last[~fits].tolist(), strict=True):
            rows.extend(self._overlapping_windows(bounds, *sentence))
        return Windows(pieces, bounds, *np.array(rows, np.int64).reshape(-1, 4).T)

    def _overlapping_windows(self, bounds: Ints, first: int, last: int) -> Iterator[list[int]]:
        def token_at(piece: int) -> int:
            return int(np.searchsorted(bounds, piece, side="right")) - 1

        context, label_first = self.capacity // _OVERLAP_DIVISOR, first
        while label_first < last:
            start = max(first, int(np.searchsorted(bounds, bounds[label_first] - context)))
            end = min(last, token_at(bounds[start] + self.capacity))
            label_last = (
                last if end == last else max(label_first + 1, token_at(bounds[end] - context))
            )
            yield [start, end, label_first, label_last]
            label_first = label_last

    def batch(self, windows: Windows, chosen: Ints) -> SubwordBatch:
        start, end = windows.bounds[windows.first[chosen]], windows.bounds[windows.last[chosen]]
        lead, tail = len(self.prefix_ids), len(self.suffix_ids)
        used = lead + (end - start) + tail
        ids = np.full((len(chosen), used.max()), self.padding, np.int64)
        for number, (a, b) in enumerate(zip(start.tolist(), end.tolist(), strict=True)):
            ids[number, : used[number]] = [*self.prefix_ids, *windows.pieces[a:b], *self.suffix_ids]
        label_first, label_last = windows.label_first[chosen], windows.label_last[chosen]
        tokens, row = (
            ranges(label_first, label_last),
            run_numbers(run_bounds(label_last - label_first)),
        )
        column = lead + windows.bounds[tokens] - start[row]
        return SubwordBatch(ids, np.arange(ids.shape[1]) < used[:, None], tokens, row, column)


def batches_by_length(lengths: Ints, order: Ints, max_pieces: int) -> list[Ints]:
    """Split `order`, which runs from short to long, into batches of at most `max_pieces`."""
    batches, start, longest = [], 0, 0
    for position, length in enumerate(lengths[order].tolist()):
        if position > start and max(longest, length) * (position - start + 1) > max_pieces:
            batches.append(order[start:position])
            start, longest = position, 0
        longest = max(longest, length)
    return [*batches, order[start:]] if len(order) else []


def _is_in_all_caps_sentence(tokens: Tokens) -> Bools:
    lower_before = run_bounds((tokens.corpus.kinds == LOWER).view(np.uint8))
    bounds = tokens.sentence_bounds
    has_lower_case = (
        lower_before[tokens.end[bounds[1:] - 1]] > lower_before[tokens.start[bounds[:-1]]]
    )
    return np.repeat(~has_lower_case, np.diff(bounds))

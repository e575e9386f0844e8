"""Seeded samples of rows, documents and text.

These bound the time and memory of a job. To hold data out for testing, use `sample_groups` or
`corpus/splitting.py`, which keep related documents on one side.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled.hashing import hash_ranges, hash_strings
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.excerpts import cut
from vermeil.corpus.table import SpanTable

Seed = int | list[int] | np.random.Generator

_SHRINK_FACTOR = 0.8  # a full reservoir keeps this share of its documents


def random_generator(seed: int, purpose: str, repeat: int = 0) -> np.random.Generator:
    """Return a generator that is independent of those for other purposes and repeats."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), repeat])


def random_order(count: int, seed: Seed) -> Ints:
    """Return the numbers below `count` in a random order."""
    return np.random.default_rng(seed).permutation(count)


def sample_rows(rows: int | Ints, size: int | None, seed: Seed = 0) -> Ints:
    """Return at most `size` of `rows`, drawn without replacement and then sorted.

    An integer stands for all the rows below it.
    """
    return np.sort(np.random.default_rng(seed).permutation(rows)[:size])


def rows_within(order: Ints, lengths: Ints, characters: int) -> Ints:
    """Return the first rows of `order`, up to and including the one that reaches `characters`."""
    sizes = lengths[order]
    return order[np.cumsum(sizes) - sizes < characters]


def sample_groups(groups: Ints, size: int, seed: Seed) -> tuple[Ints, Ints]:
    """Draw `size` rows, a whole group at a time. Return them, and the rows of the other groups.

    What remains of the group at which the draw ends goes to neither side.
    """
    rank = np.argsort(random_order(int(groups.max()) + 1, seed))[groups]
    drawn = np.argsort(rank, kind="stable")[:size]
    return np.sort(drawn), np.flatnonzero(rank > rank[drawn[-1]])


def sample_documents(corpus: Corpus, characters: int, seed: Seed) -> Corpus:
    """Return random documents of about `characters` in all, in their original order.

    A document that is longer than that by itself is cut short at a space. Every layer over the
    same texts gives the same sample.
    """
    rows = rows_within(random_order(len(corpus), seed), corpus.lengths, characters)
    sample = corpus[np.sort(rows)]
    if sample.lengths.max(initial=0) <= characters:
        return sample
    ends = [_prefix_length(text, characters) for text in sample.texts]
    return cut(sample, SpanTable.build(np.arange(len(sample)), np.zeros(len(sample)), ends))


def _prefix_length(text: str, characters: int) -> int:
    if len(text) <= characters:
        return len(text)
    return text.rfind(" ", characters // 2, characters) + 1 or characters


def systematic_sample(corpus: Corpus, characters: int) -> Corpus:
    """Return every n-th document, with n chosen to leave about `characters` or somewhat more."""
    return corpus[:: max(1, corpus.size // characters)]


def sample_prefixes(
    sources: Iterable[Iterable[Corpus]], characters: int, characters_each: int
) -> Corpus:
    """Return the first `characters_each` of each source in turn, up to `characters` in all.

    A source yields batches, and is read no further than needed. Shuffle the sources first.
    """
    pieces: list[Corpus] = []
    size = 0
    for source in sources:
        target = min(size + characters_each, characters)
        for piece in (part for batch in source for part in batch.batches(characters_each // 4)):
            pieces.append(piece)
            size += piece.size
            if size >= target:
                break
        if size >= characters:
            break
    return Corpus.concat(pieces)


def hash_uniform(corpus: Corpus, start: Ints, end: Ints, purpose: str) -> Floats:
    """Return a number from 0 to 1 for the text between each pair of positions.

    The numbers are uniform, and depend only on the text and on `purpose`. So a sample that is
    drawn with them does not change with the batch size or the order of the documents.
    """
    keys = hash_ranges(corpus.codes, start, end) ^ hash_strings([purpose])
    first_half = 2 * np.arange(len(keys))
    rehashed = hash_ranges(keys.view(np.uint32), first_half, first_half + 2)
    return (rehashed >> np.uint64(11)) / 2.0**53  # a float holds the top 53 bits exactly


class Reservoir:
    """A uniform sample of a stream of documents, held in at most `max_characters`.

    Each document gets a random key from 0 to 1, and is kept while its key is below `share`. That
    threshold falls whenever the sample outgrows its limit.

    Attributes:
        share: The probability that a document of the stream is in the sample.
        documents_seen: How many documents the stream has had.
        documents: How many documents are in the sample.
        characters: The size of the sample.
    """

    def __init__(self, batches: Iterable[Corpus], max_characters: int, seed: int) -> None:
        self.share = 1.0
        self.documents_seen = self.documents = self.characters = 0
        self._batches, self._keys = [Corpus.of_texts([])], [np.zeros(0)]
        random = np.random.default_rng([seed, 0])
        for batch in batches:
            self.documents_seen += len(batch)
            self._add(batch, random.random(len(batch)))
            while self.characters > max_characters and self.documents > 1:
                self._shrink()

    def _add(self, batch: Corpus, keys: Floats) -> None:
        kept = keys < self.share
        self._batches.append(batch[kept])
        self._keys.append(keys[kept])
        self.documents += len(self._batches[-1])
        self.characters += self._batches[-1].size

    def _shrink(self) -> None:
        self.share *= _SHRINK_FACTOR
        self.documents = self.characters = 0
        for _ in range(len(self._batches)):  # one at a time, so that no text is held twice
            self._add(self._batches.pop(0), self._keys.pop(0))

    def batches(self) -> Iterator[Corpus]:
        """Yield shallow copies of the batches, so that the arrays cached on each are freed."""
        return map(replace, self._batches)

    def sample(self, characters: int) -> Corpus:
        """Return random documents of about `characters` in all, and at least one."""
        lowest_key = min((keys.min() for keys in self._keys if len(keys)), default=0)
        threshold = max(self.share * characters / max(self.characters, 1), lowest_key)
        pairs = zip(self._batches, self._keys, strict=True)
        return Corpus.concat(batch[keys <= threshold] for batch, keys in pairs)

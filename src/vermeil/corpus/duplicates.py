"""Finds duplicates and near-duplicates, such as retweets, whatever their tokens or case.

Two texts are near-duplicates when they share most of their word bigrams, or when one quotes most of
the other. Links, hashtags and retweet marks are ignored. `duplicate_clusters` finds them in a whole
corpus, and `DuplicateFilter` among texts that arrive one at a time.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from vermeil.arrays import Hashes, Ints, run_bounds
from vermeil.compiled import kernel
from vermeil.compiled.hashing import SEED, code_points, mix
from vermeil.corpus.characters import (
    FOLDED,
    MARK,
    UNSPACED,
    character_kinds,
    is_alphanumeric,
    is_space,
)

_SOCIAL_MARKUP = regex.compile(
    r"(?i)\b(?:rt|mt|via) ?@ ?\w+|https? ?: ?//\S*|\bwww\.\S+|# ?\p{L}\w*"
)
_MIN_OVERLAP = 0.7  # Near-duplicates share this much of the longer text's bigrams.
_MIN_QUOTED = 0.8  # A quotation repeats this much of the shorter text's bigrams.
_MIN_QUOTED_BIGRAMS = 6  # With fewer, it is only a common phrase.
_MAX_POSTINGS = 16  # A bigram as common as this tells nothing, and would make look-ups slow.
_MINHASH_COUNT = 8
_BATCH_TEXTS = 4096


class NormalisedWords(NamedTuple):
    """The case-folded words of some texts. Text `t` has `hashes[bounds[t] : bounds[t + 1]]`."""

    hashes: Hashes
    bounds: Ints
    text_hashes: Hashes  # For each text, this is a hash of all its letters and digits.


def normalised_words(texts: Sequence[str]) -> NormalisedWords:
    """Return the hashed, case-folded words of the texts, without links, hashtags and the like."""
    starts = range(0, max(len(texts), 1), _BATCH_TEXTS)
    batches = [_batch_words(texts[first : first + _BATCH_TEXTS]) for first in starts]
    hashes, counts, text_hashes = (np.concatenate(column) for column in zip(*batches, strict=True))
    return NormalisedWords(hashes, run_bounds(counts), text_hashes)


def _batch_words(texts: Sequence[str]) -> tuple[Hashes, Ints, Hashes]:
    cleaned = [_strip_social_markup(text) for text in texts]
    codes = code_points("\n".join([*cleaned, ""]))
    base = run_bounds(np.fromiter(map(len, cleaned), np.int64, len(cleaned)) + 1)
    hashes, bounds, text_hashes = _hash_words(codes, character_kinds(codes), FOLDED, base)
    return hashes.copy(), np.diff(bounds), text_hashes  # the copy frees the unused room


def _strip_social_markup(text: str) -> str:
    if "@" in text or "#" in text or "//" in text or "www." in text:
        return _SOCIAL_MARKUP.sub(" ", text).strip() or text
    return text


def duplicate_clusters(words: NormalisedWords) -> Ints:
    """Return a cluster number for each text. The order of the texts does not matter.

    Every text is a near-duplicate of the longest in its cluster, so clusters do not grow in chains.
    Candidates are a text's neighbours in several orderings by MinHash (Bawa, Condie and Ganesan
    2005), which keeps the work proportional to the size of the corpus.
    """
    lengths = np.diff(words.bounds)
    order = np.lexsort((-lengths, words.text_hashes))
    _, first, text_hash = np.unique(
        words.text_hashes[order], return_index=True, return_inverse=True
    )
    longest_first = np.argsort(-lengths[order[first]], kind="stable")
    bigrams, bounds, minima = _bigram_sets(words.hashes, words.bounds, order[first][longest_first])
    candidates = np.full((len(first), 2 * _MINHASH_COUNT), len(first), np.int32)
    for k in range(_MINHASH_COUNT):
        a, b, c = (minima[(k + i) % _MINHASH_COUNT].astype(np.uint64) for i in (0, 1, 3))
        ranked = np.argsort(a << 32 | (b & 0xFFFF) << 16 | c & 0xFFFF, kind="stable")
        alike = np.flatnonzero(np.diff(a[ranked]) == 0)
        candidates[ranked[alike], 2 * k] = ranked[alike + 1]
        candidates[ranked[alike + 1], 2 * k + 1] = ranked[alike]
    clusters = np.empty(len(order), np.int64)
    clusters[order] = _cluster_leaders(bigrams, bounds, candidates)[np.argsort(longest_first)][
        text_hash
    ]
    return clusters


class DuplicateFilter:
    """Rejects near-duplicates of the texts added so far, using an inverted index of bigrams."""

    def __init__(self) -> None:
        self._text_hashes: set[int] = set()
        self._bigrams: list[frozenset[int]] = []
        self._postings: dict[int, list[int]] = {}

    def add(self, text: str) -> None:
        """Add a text, even if it is a near-duplicate of an earlier one."""
        text_hash, bigrams = _hash_and_bigrams(text)
        if text_hash not in self._text_hashes:
            self._keep(text_hash, bigrams)

    def __contains__(self, text: str) -> bool:
        """Return whether a text is the same as, or a near-duplicate of, one that was added."""
        text_hash, bigrams = _hash_and_bigrams(text)
        return text_hash in self._text_hashes or self._has_near_duplicate(bigrams)

    def add_if_new(self, text: str) -> bool:
        """Add a text unless it is a near-duplicate, and return whether it was added."""
        text_hash, bigrams = _hash_and_bigrams(text)
        if text_hash in self._text_hashes or self._has_near_duplicate(bigrams):
            return False
        self._keep(text_hash, bigrams)
        return True

    def _keep(self, text_hash: int, bigrams: frozenset[int]) -> None:
        self._text_hashes.add(text_hash)
        for bigram in bigrams:
            if len(postings := self._postings.setdefault(bigram, [])) < _MAX_POSTINGS:
                postings.append(len(self._bigrams))
        self._bigrams.append(bigrams)

    def _has_near_duplicate(self, bigrams: frozenset[int]) -> bool:
        hits = Counter(chain.from_iterable(self._postings.get(bigram, ()) for bigram in bigrams))
        others = (self._bigrams[other] for other, _ in hits.most_common(_MAX_POSTINGS))
        return any(
            _are_near_duplicates(len(bigrams & other), len(bigrams), len(other)) for other in others
        )


def _hash_and_bigrams(text: str) -> tuple[int, frozenset[int]]:
    words, _, text_hashes = _batch_words([text])
    return int(text_hashes[0]), frozenset(map(hash, pairwise(words.tolist())))


@kernel
def _are_near_duplicates(shared: int, size: int, other_size: int) -> bool:
    quoted = max(_MIN_QUOTED * min(size, other_size), _MIN_QUOTED_BIGRAMS)
    return shared > 0 and shared >= min(_MIN_OVERLAP * max(size, other_size), quoted)


@kernel
def _hash_words(codes: Ints, kinds: Ints, folded: Ints, base: Ints) -> tuple[Hashes, Ints, Hashes]:
    hashes = np.empty(len(codes), np.uint64)
    bounds, text_hashes = np.zeros(len(base), np.int64), np.empty(len(base) - 1, np.uint64)
    count = 0
    for text in range(len(text_hashes)):
        letters, symbols, in_word = SEED, SEED, False
        for i in range(base[text], base[text + 1]):
            kind = kinds[i]
            if is_alphanumeric(kind) or kind == UNSPACED or (in_word and kind == MARK):
                if kind == UNSPACED or not in_word:
                    hashes[count] = SEED
                    count += 1
                hashes[count - 1] = mix(hashes[count - 1], folded[codes[i]])
                letters, in_word = mix(letters, folded[codes[i]]), kind != UNSPACED
            else:
                in_word = False
                if not is_space(kind):
                    symbols = mix(symbols, codes[i])
        bounds[text + 1] = count
        text_hashes[text] = letters if count > bounds[text] else symbols
    return hashes[:count], bounds, text_hashes


@kernel
def _bigram_sets(words: Hashes, word_bounds: Ints, texts: Ints) -> tuple[Hashes, Ints, Ints]:
    """Return the sorted, distinct bigrams of each of `texts`, their bounds and their MinHashes."""
    bigrams, bounds = np.empty(len(words), np.uint64), np.zeros(len(texts) + 1, np.int64)
    minima = np.full((_MINHASH_COUNT, len(texts)), 0xFFFFFFFF, np.uint32)
    for row, text in enumerate(texts):
        first, end = word_bounds[text], bounds[row]
        own = bigrams[end : end + max(word_bounds[text + 1] - first - 1, 0)]
        for i in range(len(own)):
            own[i] = mix(mix(SEED, words[first + i]), words[first + i + 1])
        own.sort()
        for bigram in own:
            if end == bounds[row] or bigram != bigrams[end - 1]:
                bigrams[end] = bigram
                end += 1
                for k in range(_MINHASH_COUNT):
                    minima[k, row] = min(minima[k, row], np.uint32(mix(mix(bigram, k), k)))
        bounds[row + 1] = end
    return bigrams, bounds, minima


@kernel
def _cluster_leaders(bigrams: Hashes, bounds: Ints, candidates: Ints) -> Ints:
    """Return, for each text from the longest down, the text whose cluster it joins, or itself."""
    leaders = np.arange(len(candidates))
    for text in range(len(leaders)):
        own = bigrams[bounds[text] : bounds[text + 1]]
        for candidate in candidates[text]:
            if candidate >= text:
                continue
            leader = leaders[candidate]
            other = bigrams[bounds[leader] : bounds[leader + 1]]
            shared = i = j = 0
            while i < len(own) and j < len(other):
                a, b = own[i], other[j]
                shared, i, j = shared + (a == b), i + (a <= b), j + (a >= b)
            if _are_near_duplicates(shared, len(own), len(other)):
                leaders[text] = leader
                break
    return leaders

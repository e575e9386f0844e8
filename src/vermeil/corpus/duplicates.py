"""Duplicates and near-duplicates, such as retweets, however they are tokenised or capitalised.

Two texts are near-duplicates when they share most of their word bigrams, or when one quotes most
of the other. Links, hashtags and retweet marks are ignored. `duplicate_clusters` finds them in a
whole corpus, and `DuplicateFilter` among texts that arrive one at a time.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from vermeil.arrays import Hashes, Ints, bounds_of
from vermeil.compiled import kernel
from vermeil.compiled.hashing import SEED, code_points, mix
from vermeil.corpus.characters import FOLDED, MARK, UNSPACED, is_alphanumeric, is_space, kinds_of

_IGNORED = regex.compile(r"(?i)\b(?:rt|mt|via) ?@ ?\w+|https? ?: ?//\S*|\bwww\.\S+|# ?\p{L}\w*")
_MIN_OVERLAP = 0.7  # of the longer text's bigrams
_MIN_QUOTED, _MIN_QUOTED_BIGRAMS = 0.8, 6  # of the shorter's, which must not be a mere phrase
_MAX_POSTINGS = 16  # a bigram as common as this tells nothing, and would make look-ups slow
_MIN_HASHES = 8
_BATCH = 4096  # texts


class Words(NamedTuple):
    """The case-folded words of some texts. Text `t` has `hashes[bounds[t] : bounds[t + 1]]`."""

    hashes: Hashes
    bounds: Ints
    spellings: Hashes  # per text, a hash of its letters and digits


def normalised_words(texts: Sequence[str]) -> Words:
    batches = (texts[first : first + _BATCH] for first in range(0, max(len(texts), 1), _BATCH))
    hashes, counts, spellings = map(np.concatenate, zip(*map(_batch_words, batches), strict=True))
    return Words(hashes, bounds_of(counts), spellings)


def _batch_words(texts: Sequence[str]) -> tuple[Hashes, Ints, Hashes]:
    cleaned = [_without_ignored(text) for text in texts]
    codes = code_points("\n".join([*cleaned, ""]))
    base = bounds_of(np.fromiter(map(len, cleaned), np.int64, len(cleaned)) + 1)
    hashes, bounds, spellings = _words(codes, kinds_of(codes), FOLDED, base)
    return hashes.copy(), np.diff(bounds), spellings  # the copy frees the unused room


def _without_ignored(text: str) -> str:
    if "@" in text or "#" in text or "//" in text or "www." in text:
        return _IGNORED.sub(" ", text).strip() or text
    return text


def duplicate_clusters(words: Words) -> Ints:
    """A cluster number for each text, which does not depend on the order of the texts.

    Every text is a near-duplicate of the longest in its cluster, so clusters do not grow in
    chains. Candidates are a text's neighbours in several orderings by MinHash (Bawa, Condie and
    Ganesan 2005), which keeps the work proportional to the size of the corpus.
    """
    lengths = np.diff(words.bounds)
    order = np.lexsort((-lengths, words.spellings))
    _, first, spelling = np.unique(words.spellings[order], return_index=True, return_inverse=True)
    longest_first = np.argsort(-lengths[order[first]], kind="stable")
    bigrams, bounds, minima = _bigram_sets(words.hashes, words.bounds, order[first][longest_first])
    candidates = np.full((len(first), 2 * _MIN_HASHES), len(first), np.int32)
    for k in range(_MIN_HASHES):
        a, b, c = (minima[(k + i) % _MIN_HASHES].astype(np.uint64) for i in (0, 1, 3))
        ranked = np.argsort(a << 32 | (b & 0xFFFF) << 16 | c & 0xFFFF, kind="stable")
        alike = np.flatnonzero(np.diff(a[ranked]) == 0)
        candidates[ranked[alike], 2 * k] = ranked[alike + 1]
        candidates[ranked[alike + 1], 2 * k + 1] = ranked[alike]
    clusters = np.empty(len(order), np.int64)
    clusters[order] = _leaders(bigrams, bounds, candidates)[np.argsort(longest_first)][spelling]
    return clusters


class DuplicateFilter:
    """The texts taken so far, indexed by their word bigrams."""

    def __init__(self) -> None:
        self._spellings: set[int] = set()
        self._bigrams: list[frozenset[int]] = []
        self._postings: dict[int, list[int]] = {}

    def add(self, text: str) -> None:
        spelling, bigrams = _spelling_and_bigrams(text)
        if spelling not in self._spellings:
            self._keep(spelling, bigrams)

    def add_if_new(self, text: str) -> bool:
        spelling, bigrams = _spelling_and_bigrams(text)
        if spelling in self._spellings or self._has_near_duplicate(bigrams):
            return False
        self._keep(spelling, bigrams)
        return True

    def _keep(self, spelling: int, bigrams: frozenset[int]) -> None:
        self._spellings.add(spelling)
        for bigram in bigrams:
            if len(postings := self._postings.setdefault(bigram, [])) < _MAX_POSTINGS:
                postings.append(len(self._bigrams))
        self._bigrams.append(bigrams)

    def _has_near_duplicate(self, bigrams: frozenset[int]) -> bool:
        hits = Counter(chain.from_iterable(self._postings.get(bigram, ()) for bigram in bigrams))
        others = (self._bigrams[other] for other, _ in hits.most_common(_MAX_POSTINGS))
        return any(_are_near(len(bigrams & other), len(bigrams), len(other)) for other in others)


def _spelling_and_bigrams(text: str) -> tuple[int, frozenset[int]]:
    words, _, spellings = _batch_words([text])
    return int(spellings[0]), frozenset(map(hash, pairwise(words.tolist())))


@kernel
def _are_near(shared: int, size: int, other_size: int) -> bool:
    quoted = max(_MIN_QUOTED * min(size, other_size), _MIN_QUOTED_BIGRAMS)
    return shared > 0 and shared >= min(_MIN_OVERLAP * max(size, other_size), quoted)


@kernel
def _words(codes: Ints, kinds: Ints, folded: Ints, base: Ints) -> tuple[Hashes, Ints, Hashes]:
    hashes = np.empty(len(codes), np.uint64)
    bounds, spellings = np.zeros(len(base), np.int64), np.empty(len(base) - 1, np.uint64)
    count = 0
    for text in range(len(spellings)):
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
        spellings[text] = letters if count > bounds[text] else symbols
    return hashes[:count], bounds, spellings


@kernel
def _bigram_sets(words: Hashes, word_bounds: Ints, texts: Ints) -> tuple[Hashes, Ints, Ints]:
    """The sorted, distinct bigrams of each of `texts`, their bounds, and their MinHash values."""
    bigrams, bounds = np.empty(len(words), np.uint64), np.zeros(len(texts) + 1, np.int64)
    minima = np.full((_MIN_HASHES, len(texts)), 0xFFFFFFFF, np.uint32)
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
                for k in range(_MIN_HASHES):
                    minima[k, row] = min(minima[k, row], np.uint32(mix(mix(bigram, k), k)))
        bounds[row + 1] = end
    return bigrams, bounds, minima


@kernel
def _leaders(bigrams: Hashes, bounds: Ints, candidates: Ints) -> Ints:
    """For each text, longest first, the earlier text whose cluster it joins, or else itself."""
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
            if _are_near(shared, len(own), len(other)):
                leaders[text] = leader
                break
    return leaders

"""Finding many terms in a text at once, on word boundaries.

Terms and text are both read as *atoms*: a run of letters and digits, or any other single character
that is not white space. A match is a run of whole atoms, so it cuts no word unless the gold does, and
spacing does not matter: `IL-2` matches the tokenised `IL - 2`. The search walks a trie of atoms that is held as a
hash table of prefixes, from every atom of the text at once.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints, bounds_of
from vermeil.compiled.hashing import build_table, find_all, hash_ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.characters import FOLDED, LOWER, MARK, NEWLINE, UNSPACED, UPPER
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.tokens import Tokens, learnt_cuts

CASES = ("smart", "exact", "ignore")
_NO_CUTS = np.zeros(0, np.int64)
_STIR = np.uint64(0xD6E8FEB86659FD93)
_FINAL_SIGMA, _SIGMA = ord("ς"), ord("σ")


@dataclass(frozen=True, eq=False)
class _Atoms:
    start: Ints
    end: Ints
    exact: Hashes
    folded: Hashes
    bounds: Ints  # of each document

    @classmethod
    def of(cls, corpus: Corpus, cuts: Ints = _NO_CUTS) -> Self:
        kinds, codes = corpus.kinds, corpus.codes
        in_word = (kinds >= LOWER) & (kinds <= MARK)
        joins = np.zeros(len(kinds) + 1, bool)
        joins[1:-1] = in_word[1:] & in_word[:-1]
        joins[1:-1] |= (kinds[1:] == MARK) & (kinds[:-1] >= UNSPACED)
        joins[cuts] = False
        printed = kinds > NEWLINE
        start, end = np.flatnonzero(printed & ~joins[:-1]), np.flatnonzero(printed & ~joins[1:]) + 1
        folded = FOLDED[codes]  # this also straightens quotes and hyphens
        exact = np.where(in_word, codes, folded)
        folded[folded == _FINAL_SIGMA] = _SIGMA
        hashes = hash_ranges(exact, start, end), hash_ranges(folded, start, end)
        return cls(start, end, *hashes, np.searchsorted(start, corpus.base))


def _extended(prefix: Hashes, atom: Hashes) -> Hashes:
    product = (prefix * _STIR + atom) * _STIR
    return product ^ (product >> np.uint64(32))


def _hashed(terms: Corpus) -> tuple[Hashes, Hashes, Hashes, Bools]:
    """Each term as written and with its case folded, all their folded prefixes, and which terms
    have a capital."""
    atoms = _Atoms.of(terms)
    first, length = atoms.bounds[:-1], np.diff(atoms.bounds)
    exact, folded = np.zeros((2, len(terms)), np.uint64)
    prefixes = [folded[:0]]
    alive, depth = np.flatnonzero(length), 0
    while len(alive):
        exact[alive] = _extended(exact[alive], atoms.exact[first[alive] + depth])
        folded[alive] = _extended(folded[alive], atoms.folded[first[alive] + depth])
        prefixes.append(folded[alive])
        depth += 1
        alive = alive[length[alive] > depth]
    has_capital = np.logical_or.reduceat(terms.kinds == UPPER, terms.base[:-1])
    return exact, folded, np.concatenate(prefixes), has_capital


class _Lookup:
    """From a term's hash to its label. Of equal terms, the first counts."""

    def __init__(self, keys: Hashes, labels: Ints):
        self._table, self._labels = build_table(keys[::-1].copy()), np.append(labels[::-1], -1)

    def __call__(self, keys: Hashes) -> Ints:
        return self._labels[find_all(self._table, keys)]


class TermIndex:
    """With `smart` case, a term in lower case matches any case, and a term with capitals matches
    as it is written or wholly in capitals."""

    def __init__(self, terms: list[str], label: Ints, labels: list[str], case: str):
        self.labels = labels
        parts = map(_hashed, Corpus.of_texts(terms).batches())
        exact, folded, prefixes, has_capital = map(np.concatenate, zip(*parts, strict=True))
        self._prefixes = build_table(prefixes)
        loose = ~has_capital if case == "smart" else np.full(len(terms), case == "ignore")
        shouted = has_capital & (case == "smart")
        self._as_written = _Lookup(exact, label)
        self._in_any_case = _Lookup(folded[loose], label[loose])
        self._in_capitals = _Lookup(folded[shouted], label[shouted])

    def find(self, corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> SpanTable:
        """Where matches overlap, the longest stays. A match may also end at a learnt cut."""
        found = self._matches(corpus, _Atoms.of(corpus))
        if len(cuts := learnt_cuts(corpus, conventions)):
            found += self._matches(corpus, _Atoms.of(corpus, cuts))
        start, end, label = map(np.concatenate, zip(*found, strict=True))
        whole = ~(_cuts_given_token(corpus, start) | _cuts_given_token(corpus, end))
        whole |= conventions.overrides_given
        spans = corpus.table_at(start[whole], end[whole], label[whole], self.labels)
        return spans.flattened()

    def _matches(self, corpus: Corpus, atoms: _Atoms) -> list[tuple[Ints, Ints, Ints]]:
        """The start, end and label of the matches of each length."""
        may_follow = np.ones(len(atoms.start) + 1, bool)
        may_follow[atoms.bounds] = False
        may_follow[np.searchsorted(atoms.start, corpus.positions(corpus.sentences)[0])] = False
        lower_before = bounds_of((corpus.kinds == LOWER).view(np.uint8))
        first = last = np.arange(len(atoms.start))
        exact = folded = np.zeros(len(first), np.uint64)
        found = [(first[:0], first[:0], first[:0])]
        while len(first):
            folded = _extended(folded, atoms.folded[last])
            alive = find_all(self._prefixes, folded) >= 0
            first, last, folded = first[alive], last[alive], folded[alive]
            exact = _extended(exact[alive], atoms.exact[last])
            start, end = atoms.start[first], atoms.end[last]
            label = self._as_written(exact)
            label = np.where(label < 0, self._in_any_case(folded), label)
            unsettled = (label < 0) & (lower_before[start] == lower_before[end])
            label[unsettled] = self._in_capitals(folded[unsettled])
            found.append((start[label >= 0], end[label >= 0], label[label >= 0]))
            goes_on = may_follow[last + 1]
            first, last = first[goes_on], last[goes_on] + 1
            exact, folded = exact[goes_on], folded[goes_on]
        return found


def _cuts_given_token(corpus: Corpus, positions: Ints) -> Bools:
    given = Tokens(corpus, *corpus.positions(corpus.tokens), np.zeros(len(corpus.tokens), bool))
    return given.is_inside_token(positions)

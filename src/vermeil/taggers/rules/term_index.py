"""Finds many terms in a text at once, on word boundaries.

Terms and text are both read as *atoms*. An atom is a run of letters and digits, or any other single
character that is not white space. A match is a run of whole atoms, so it cuts no word unless the
gold does, and spacing does not matter: `IL-2` matches the tokenised `IL - 2`. The search walks a
trie of atoms, held as a hash table of prefixes, from every atom of the text.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import (
    SEED,
    Hash,
    build_key_filter,
    build_table,
    find,
    find_all,
    may_contain,
    mix,
)
from vermeil.corpus import Corpus
from vermeil.corpus.characters import FOLDED, LOWER, MARK, NEWLINE, PUNCTUATION, UNSPACED, UPPER
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learnt_cuts

CASES = ("smart", "exact", "ignore")
_FINAL_SIGMA, _SIGMA = ord("ς"), ord("σ")
_ATOM_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_AS_WRITTEN, _IN_CAPITALS, _IN_ANY_CASE = range(3)  # the columns of `_Trie.terms`
_NO_CUTS = np.zeros(0, np.int64)

_KINDS = np.arange(16)
_IN_WORD = (_KINDS >= LOWER) & (_KINDS <= MARK)
# Whether a character of the column's kind continues an atom after one of the row's kind.
_JOINS = _IN_WORD[:, None] & _IN_WORD
_JOINS[UNSPACED : PUNCTUATION + 1, MARK] = True


class TermMatches(NamedTuple):
    """Matches as positions in `Corpus.codes`, each with the number of its term."""

    start: Ints
    end: Ints
    term: Ints

    @classmethod
    def concat(cls, parts: Sequence["TermMatches"]) -> "TermMatches":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Ints | Bools) -> "TermMatches":
        return TermMatches(self.start[rows], self.end[rows], self.term[rows])


class _Atoms(NamedTuple):
    """The atoms of a corpus as positions, and the hash of each with its case folded."""

    start: Ints
    end: Ints
    folded: Hashes

    @classmethod
    def of(cls, corpus: Corpus, cuts: Ints = _NO_CUTS) -> "_Atoms":
        start, end = np.empty((2, corpus.size + 1), np.int64)  # Untouched memory costs nothing.
        folded, cuts = np.empty(corpus.size + 1, np.uint64), np.append(cuts, corpus.size)
        count = _fill_atoms(corpus.codes, corpus.kinds, FOLDED, _JOINS, cuts, start, end, folded)
        return cls(start[:count], end[:count], folded[:count])


class _Trie(NamedTuple):
    """A node is a prefix of a term, and its key is the hash of its atoms with case folded."""

    key_filter: Ints
    nodes: Hashes  # a hash table from a key to a row of `terms`
    terms: Ints  # for each node and way of matching, a term that ends there, or -1
    spellings: Hashes  # a hash table from the hash of a term as it is written to its number


class TermIndex:
    """Finds many terms in a text at once. Of equal terms, the first counts.

    With `smart` case, a term in lower case matches any case, and a term with capitals matches as
    it is written or wholly in capitals.
    """

    def __init__(self, terms: Sequence[str], case: str = "smart"):
        # Accents may be stored as part of a letter or after it, in the list and in the text.
        accented = [number for number, term in enumerate(terms) if not term.isascii()]
        forms = [unicodedata.normalize(f, terms[n]) for n in accented for f in ("NFC", "NFD")]
        numbers = np.append(np.arange(len(terms)), np.repeat(np.array(accented, np.int64), 2))
        listed = Corpus.of_texts([*terms, *forms])
        atoms = _Atoms.of(listed)
        bounds = np.searchsorted(atoms.start, listed.base)
        keys, exact, has_capital = _hash_terms(listed.codes, listed.kinds, FOLDED, atoms, bounds)
        # Later rows overwrite earlier ones below, so the first term goes last.
        order = np.argsort(numbers, kind="stable")[::-1]
        order = order[np.diff(bounds)[order] > 0]
        self._numbers = numbers[order]
        distinct, node_of = np.unique(keys, return_inverse=True)
        node, has_capital = node_of[bounds[order + 1] - 1], has_capital[order]
        ways = {
            _AS_WRITTEN: np.ones(len(order), bool),
            _IN_CAPITALS: has_capital & (case == "smart"),
            _IN_ANY_CASE: ~has_capital if case == "smart" else np.full(len(order), case != "exact"),
        }
        at_node = np.full((len(distinct), len(ways)), -1, np.int32)
        for way, chosen in ways.items():
            np.maximum.at(at_node[:, way], node[chosen], np.flatnonzero(chosen).astype(np.int32))
        self._trie = _Trie(
            build_key_filter(distinct), build_table(distinct), at_node, build_table(exact[order])
        )

    def find(self, corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> TermMatches:
        """Return every match, including those that overlap. None crosses a given sentence's end."""
        found = [self._find_among(corpus, _Atoms.of(corpus))]
        if len(cuts := learnt_cuts(corpus, conventions)):
            found.append(self._find_among(corpus, _Atoms.of(corpus, cuts)))
        return TermMatches.concat(found)

    def _find_among(self, corpus: Corpus, atoms: _Atoms) -> TermMatches:
        may_follow = np.ones(len(atoms.start) + 1, bool)
        for positions in (corpus.base, corpus.positions(corpus.sentences)[0]):
            may_follow[np.searchsorted(atoms.start, positions)] = False
        text, room = (corpus.codes, corpus.kinds, FOLDED), len(may_follow)
        while True:
            found = np.empty((3, room), np.int64)
            count = _search(self._trie, *text, atoms, may_follow, found)
            if count <= room:
                start, end, term = found[:, :count]
                return TermMatches(start, end, self._numbers[term])
            room = count


@kernel
def _fill_atoms(
    codes: Ints,
    kinds: Ints,
    fold: Ints,
    joins: Bools,
    cuts: Ints,
    start: Ints,
    end: Ints,
    folded: Hashes,
) -> int:
    """Find and hash the atoms, and return their number. `cuts` ends with the length of `codes`."""
    # Word lengths are unpredictable, so each step writes the next atom's slot and does not branch.
    count, first, state, position = np.uint64(0), 0, np.uint64(0), 0
    for cut in cuts:
        previous = np.uint8(0)
        for i in range(position, cut):
            kind, code = kinds[np.uint64(i)], fold[codes[np.uint64(i)]]
            continues = joins[previous, kind]
            count += np.uint64((previous > NEWLINE) & (not continues))
            first = first if continues else i
            state = state * _ATOM_MULTIPLIER if continues else np.uint64(0)
            state += np.uint64(_SIGMA) if code == _FINAL_SIGMA else np.uint64(code)
            start[count], end[count], folded[count] = first, i + 1, state
            previous = kind
        count += np.uint64(previous > NEWLINE)
        position = cut
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _spelling(
    codes: Ints, kinds: Ints, fold: Ints, key: Hash, start: int, end: int
) -> tuple[Hash, bool, bool]:
    """Return the hash of a match as it is written, and whether it has lower case and capitals."""
    has_lower = has_capital = False
    for i in range(start, end):
        kind = kinds[i]
        if kind > NEWLINE:
            key = mix(key, codes[i] if kind <= MARK else fold[codes[i]])  # straightens quotes
            has_lower |= kind == LOWER
            has_capital |= kind == UPPER
    return key, has_lower, has_capital


@kernel
def _hash_terms(
    codes: Ints, kinds: Ints, fold: Ints, atoms: _Atoms, bounds: Ints
) -> tuple[Hashes, Hashes, Bools]:
    """Return the keys of all prefixes, each term's hash as written, and whether it has a capital."""
    keys = np.empty(len(atoms.start), np.uint64)
    exact, has_capital = np.zeros(len(bounds) - 1, np.uint64), np.zeros(len(bounds) - 1, np.bool_)
    for term in range(len(exact)):
        key, first, last = SEED, bounds[term], bounds[term + 1]
        for atom in range(first, last):
            key = keys[atom] = mix(key, atoms.folded[atom])
        if first < last:
            exact[term], _, has_capital[term] = _spelling(
                codes, kinds, fold, key, atoms.start[first], atoms.end[last - 1]
            )
    return keys, exact, has_capital


@kernel
def _search(
    trie: _Trie, codes: Ints, kinds: Ints, fold: Ints, atoms: _Atoms, may_follow: Bools, found: Ints
) -> int:
    """Write the start, end and term of as many matches as fit in `found`, and count them all."""
    key_filter, nodes, terms, spellings = trie
    start, end, folded = atoms
    # The walks advance together, one atom at a time, so that their cache misses overlap.
    firsts, keys = np.empty(len(start) + 1, np.int64), np.empty(len(start) + 1, np.uint64)
    alive = count = depth = 0
    for atom in range(len(start)):
        firsts[alive], keys[alive] = atom, mix(SEED, folded[atom])
        alive += np.int64(may_contain(key_filter, keys[alive]))
    while alive:
        walks, alive = find_all(nodes, keys[:alive]), 0
        for walk in range(len(walks)):
            node, first, key = walks[walk], firsts[walk], keys[walk]
            last = first + depth
            if node < 0:
                continue
            if terms[node, _AS_WRITTEN] >= 0:
                exact, has_lower, _ = _spelling(codes, kinds, fold, key, start[first], end[last])
                term = find(spellings, exact)
                if term < 0:
                    term = terms[node, _IN_ANY_CASE]
                if term < 0 and not has_lower:
                    term = terms[node, _IN_CAPITALS]
                if term >= 0 and count < found.shape[1]:
                    found[0, count], found[1, count], found[2, count] = (
                        start[first],
                        end[last],
                        term,
                    )
                count += term >= 0
            if may_follow[last + 1]:
                firsts[alive], keys[alive] = first, mix(key, folded[last + 1])
                alive += np.int64(may_contain(key_filter, keys[alive]))
        depth += 1
    return count

"""Finds many terms in a text at once, on word boundaries.

Terms and text are both read as *atoms*. An atom is a run of letters and digits, or any other single
character that is not white space. A match is a run of whole atoms, so it cuts no word unless the
gold does, and spacing does not matter: `IL-2` matches the tokenised `IL - 2`. The search starts at
every atom, and goes on while a Bloom filter says that the atoms so far begin some term.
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
    find_all,
    may_contain,
    mix,
    number_keys,
)
from vermeil.compiled.simd import prefetch
from vermeil.corpus import Corpus
from vermeil.corpus.characters import FOLDED, LOWER, MARK, NEWLINE, PUNCTUATION, UNSPACED, UPPER
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learnt_cuts

CASES = ("smart", "exact", "ignore")
_FINAL_SIGMA = ord("ς")
_ATOM_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_CASE_MATTERS, _IN_CAPITALS, _IN_ANY_CASE = range(3)  # the columns of `_TermTables.terms`
_BLOCK_ATOMS = 2048
_PREFIX_BITS = np.uint64(0x821 << 52)  # Flipping them moves a key only within its word of a filter.
_NO_CUTS = np.zeros(0, np.int64)

_KINDS = np.arange(16)
_IN_WORD = (_KINDS >= LOWER) & (_KINDS <= MARK)
# Whether a character of the column's kind continues an atom after one of the row's kind.
_JOINS = (_IN_WORD[:, None] & _IN_WORD).astype(np.uint8)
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
    """The atoms of a corpus, and the hash of each with its case folded."""

    bounds: Ints  # Atom `i`, with the white space before it, runs from `bounds[i]` to the next.
    folded: Hashes

    @classmethod
    def of(cls, corpus: Corpus, cuts: Ints = _NO_CUTS) -> "_Atoms":
        bounds = np.empty(corpus.size + 2, np.int64)  # Untouched memory costs nothing.
        folded, cuts = np.empty(corpus.size + 1, np.uint64), np.append(cuts, corpus.size)
        bounds[0] = 0
        count = _fill_atoms(corpus.codes, corpus.kinds, FOLDED, _JOINS, cuts, bounds[1:], folded)
        return cls(bounds[: count + 1], folded[:count])

    def first_after(self, positions: Ints) -> Ints:
        """Return the first atom that ends after each position."""
        return np.searchsorted(self.bounds[1:], positions, side="right")


class _TermTables(NamedTuple):
    """The tables of a search. A *key* is the hash of some atoms with their case folded."""

    key_filter: Ints  # the keys of whole terms, and of their prefixes with `_PREFIX_BITS` flipped
    rows: Hashes  # a hash table from the key of a term to a row of `terms`
    terms: Ints  # for each key and way of matching, a term or -1
    spellings: Hashes  # a hash table from the hash of a term as it is written to its number
    max_atoms: int


class TermIndex:
    """Finds many terms in a text at once. Of equal terms, the first counts.

    With `smart` case, a term in lower case matches any case, and a term with capitals matches as
    it is written or wholly in capitals.
    """

    def __init__(self, terms: Sequence[str], case: str = "smart"):
        # Accents may be stored as part of a letter or after it, in the list and in the text.
        accented = np.flatnonzero(~np.fromiter(map(str.isascii, terms), bool, len(terms)))
        forms = [
            unicodedata.normalize(f, terms[n]) for n in accented.tolist() for f in ("NFC", "NFD")
        ]
        numbers = np.append(np.arange(len(terms)), np.repeat(accented, 2))
        listed = Corpus.of_texts([*terms, *forms])
        atoms = _Atoms.of(listed)
        bounds = atoms.first_after(listed.base)
        keys, exact, has_capital = _hash_terms(listed.codes, listed.kinds, FOLDED, atoms, bounds)
        # Later rows overwrite earlier ones below, so the first term goes last.
        order = np.argsort(numbers, kind="stable")[::-1]
        order = order[np.diff(bounds)[order] > 0]
        self._numbers = numbers[order]
        last_atoms, has_capital = bounds[order + 1] - 1, has_capital[order]
        row, first = number_keys(keys[last_atoms])
        ways = {
            _CASE_MATTERS: has_capital | (case == "exact"),
            _IN_CAPITALS: has_capital & (case == "smart"),
            _IN_ANY_CASE: ~has_capital if case == "smart" else np.full(len(order), case != "exact"),
        }
        by_way = np.full((len(first), len(ways)), -1, np.int32)
        for way, chosen in ways.items():
            np.maximum.at(by_way[:, way], row[chosen], np.flatnonzero(chosen).astype(np.int32))
        prefixes = np.delete(keys, last_atoms)
        prefixes = prefixes[number_keys(prefixes)[1]]
        self._tables = _TermTables(
            build_key_filter(np.append(keys[last_atoms], prefixes ^ _PREFIX_BITS)),
            build_table(keys[last_atoms[first]]),
            by_way,
            build_table(exact[order]),
            int(np.diff(bounds).max(initial=0)),
        )

    def find(self, corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> TermMatches:
        """Return every match, including those that overlap. None crosses a given sentence's end."""
        found = [self._find_among(corpus, _Atoms.of(corpus))]
        if len(cuts := learnt_cuts(corpus, conventions)):
            found.append(self._find_among(corpus, _Atoms.of(corpus, cuts)))
        return TermMatches.concat(found)

    def _find_among(self, corpus: Corpus, atoms: _Atoms) -> TermMatches:
        may_follow = np.ones(len(atoms.bounds), bool)
        for positions in (corpus.base, corpus.positions(corpus.sentences)[0]):
            may_follow[atoms.first_after(positions)] = False
        text, room = (corpus.codes, corpus.kinds, FOLDED), len(may_follow)
        while True:
            found = np.empty((3, room), np.int64)
            count = _search(self._tables, *text, atoms, may_follow, found)
            if count <= room:
                start, end, term = found[:, :count]
                return TermMatches(start, end, self._numbers[term])
            room = count


@kernel
def _fill_atoms(
    codes: Ints,
    kinds: Ints,
    fold: Ints,
    joins: Ints,
    cuts: Ints,
    end: Ints,
    folded: Hashes,
) -> int:
    """Find and hash the atoms, and return their number. `cuts` ends with the length of `codes`."""
    # Word lengths are unpredictable, so each step writes the next atom's slot and does not branch.
    count, state, position = np.uint64(0), np.uint64(0), 0
    for cut in cuts:
        previous = np.uint8(0)
        for i in range(position, cut):
            kind, code = kinds[np.uint64(i)], fold[codes[np.uint64(i)]]
            continues = joins[previous, kind]
            count += np.uint64(np.uint8(previous > NEWLINE) > continues)
            state = (state * _ATOM_MULTIPLIER) & np.uint64(-np.int64(continues))
            state += np.uint64(code) + np.uint64(code == _FINAL_SIGMA)  # σ follows ς in Unicode.
            end[count], folded[count] = i + 1, state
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
    keys = np.empty(len(atoms.folded), np.uint64)
    exact, has_capital = np.zeros(len(bounds) - 1, np.uint64), np.zeros(len(bounds) - 1, np.bool_)
    for term in range(len(exact)):
        key, first, last = SEED, bounds[term], bounds[term + 1]
        for atom in range(first, last):
            key = keys[atom] = mix(key, atoms.folded[atom])
        if first < last:
            exact[term], _, has_capital[term] = _spelling(
                codes, kinds, fold, key, atoms.bounds[first], atoms.bounds[last]
            )
    return keys, exact, has_capital


@kernel
def _search(
    tables: _TermTables,
    codes: Ints,
    kinds: Ints,
    fold: Ints,
    atoms: _Atoms,
    may_follow: Bools,
    found: Ints,
) -> int:
    """Write the start, end and term of as many matches as fit in `found`, and count them all."""
    key_filter, rows, terms, spellings, max_atoms = tables
    bounds, folded = atoms
    # The walks of a block advance together and without branches, so their cache misses overlap.
    firsts, keys = np.empty(_BLOCK_ATOMS, np.uint64), np.empty(_BLOCK_ATOMS, np.uint64)
    hit_firsts, hit_keys = np.empty_like(firsts), np.empty_like(keys)
    term, has_lower = np.empty(_BLOCK_ATOMS, np.int32), np.zeros(_BLOCK_ATOMS, np.bool_)
    is_hit, goes_on = np.empty_like(firsts), np.empty_like(firsts)
    count = 0
    for block in range(0, len(folded), _BLOCK_ATOMS):
        alive = min(_BLOCK_ATOMS, len(folded) - block)
        for walk in range(alive):
            firsts[walk], keys[walk] = block + walk, SEED
        for depth in range(max_atoms):
            # The filter has a loop of its own, so that no store has to wait for its cache misses.
            for walk in range(alive):
                last = firsts[walk] + np.uint64(depth)
                key = keys[walk] = mix(keys[walk], folded[last])
                is_prefix = may_contain(key_filter, key ^ _PREFIX_BITS)
                is_hit[walk] = may_contain(key_filter, key)
                goes_on[walk] = is_prefix & np.uint64(may_follow[last + np.uint64(1)])
            going_on = hits = np.uint64(0)
            for walk in range(alive):
                first, key, new, goes = firsts[walk], keys[walk], is_hit[walk], goes_on[walk]
                hit_firsts[hits], hit_keys[hits] = firsts[going_on], keys[going_on] = first, key
                hits, going_on = hits + new, going_on + goes
            row = find_all(rows, hit_keys[:hits])
            for hit in range(len(row)):
                prefetch(terms, max(row[hit], 0), 0)
            cased, positions = 0, np.empty(len(row), np.int64)
            for hit in range(len(row)):
                term[hit] = terms[row[hit], _IN_ANY_CASE] if row[hit] >= 0 else -1
                if row[hit] >= 0 and terms[row[hit], _CASE_MATTERS] >= 0:
                    atom = np.int64(hit_firsts[hit])
                    hit_keys[cased], has_lower[cased], _ = _spelling(
                        codes, kinds, fold, hit_keys[hit], bounds[atom], bounds[atom + depth + 1]
                    )
                    positions[cased] = hit
                    cased += 1
            for n, as_written in enumerate(find_all(spellings, hit_keys[:cased])):
                hit = positions[n]
                if as_written >= 0:
                    term[hit] = as_written
                elif term[hit] < 0 and not has_lower[n]:
                    term[hit] = terms[row[hit], _IN_CAPITALS]
            for hit in range(len(row)):
                if term[hit] >= 0 and count < found.shape[1]:
                    atom = np.int64(hit_firsts[hit])
                    start = bounds[atom] + (kinds[bounds[atom]] <= NEWLINE)  # seldom more than one
                    while kinds[start] <= NEWLINE:
                        start += 1
                    found[0, count], found[1, count] = start, bounds[atom + depth + 1]
                    found[2, count] = term[hit]
                count += term[hit] >= 0
            alive = np.int64(going_on)  # type: ignore[assignment]
            if not alive:
                break
    return count

"""A member that matches lists of terms, on word boundaries.

Terms and text are both read as *atoms*. An atom is a run of letters and digits, or any other single
character that is not white space. A match is a run of whole atoms, so it cuts no word unless the
gold does, and spacing does not matter: `IL-2` matches the tokenised `IL - 2`. The search walks a
trie of atoms, held as a hash table of prefixes, from every atom of the text at once.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints, run_bounds
from vermeil.compiled.hashing import build_table, find_all, hash_ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.characters import FOLDED, LOWER, MARK, NEWLINE, UNSPACED, UPPER
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.relabelling import LabelSpellings
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, learnt_cuts
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.members.base import BatchMember
from vermeil.members.term_lists import LAYOUTS, read_terms
from vermeil.taggers.decoding.spans import MAX_LABELS

_LIST_SUFFIXES = ("", ".txt", ".tsv", ".csv", ".lst")
_NOT_A_LIST = re.compile(r"\.|readme$|licen[cs]e$", re.IGNORECASE)
CASES = ("smart", "exact", "ignore")
_NO_CUTS = np.zeros(0, np.int64)
_HASH_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_FINAL_SIGMA, _SIGMA = ord("ς"), ord("σ")


class Gazetteer(BatchMember):
    """Matches the terms in `path`, a file with a term on each line or a folder of such files.

    A term's label is in `column` (by default the second; 0 for none). Failing that it is the only
    one of `labels`, or else the file's name. `layout` overrides the inferred layout.
    """

    slow = False
    segments_like_gold = True

    def __init__(
        self,
        path: str,
        case: str = "smart",
        column: int | None = None,
        labels: Sequence[str] = (),
        layout: str | None = None,
    ):
        if case not in CASES:
            raise UsageError.unknown("case option", case, CASES)
        if layout is not None and layout not in LAYOUTS:
            raise UsageError.unknown("layout", layout, LAYOUTS)
        self.name = f"gazetteer:{path}"
        terms: list[str] = []
        names: list[str] = []
        # The corpus's encoding says nothing about a list that was made elsewhere.
        for source in _lists_at(Path(path).expanduser()):
            default = labels[0] if len(labels) == 1 else source.stem
            own_terms, own_names = read_terms(source, layout, column, labels)
            if len(labels) != 1 and "" in own_names and any(own_names):
                log.warning(
                    f"{source.name}: no label follows {count_noun(own_names.count(''), 'term')}, "
                    f"such as {own_terms[own_names.index('')]!r}, so {default!r} stands in."
                )
            terms += own_terms
            names += [name or default for name in own_names]
        if not terms:
            raise InputError.at(path, None, "there are no terms", "Put one term on each line.")
        label, written = number_labels(names)
        respelt, known = number_labels(list(map(LabelSpellings().of, written)))
        label = respelt[label]
        if len(known) > MAX_LABELS:
            cause = f"the label column holds {len(known):,} different values, such as {known[0]!r}"
            remedy = "Name the column with column=N, or give column=0 and label=NAME."
            raise InputError.at(path, None, cause, remedy)
        # Accents may be stored as part of a letter or after it, in the list and in the text.
        accented = [number for number, term in enumerate(terms) if not term.isascii()]
        for form in ("NFC", "NFD"):
            terms += [unicodedata.normalize(form, terms[number]) for number in accented]
        label = np.concatenate([label, label[accented], label[accented]])
        self._index = TermIndex(terms, label, known, case)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
        for whole in batches:
            yield Corpus.concat(
                batch.with_spans(
                    self._index.find(batch, conventions), self.name, self._index.labels
                )
                for batch in whole.batches()
            )


def _lists_at(path: Path) -> list[Source]:
    if not path.is_dir():
        return [Source(path, {})]
    files = (Source(own, {}) for own in sorted(path.iterdir()) if own.is_file())
    return [
        source
        for source in files
        if source.suffix in _LIST_SUFFIXES and not _NOT_A_LIST.match(source.stem)
    ]


@dataclass(frozen=True, eq=False)
class _Atoms:
    """The atoms of a corpus, with their hashes as written and with case folded."""

    start: Ints
    end: Ints
    exact: Hashes
    folded: Hashes
    bounds: Ints  # Where each document's atoms begin.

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
        folded = FOLDED[codes]  # This also straightens quotes and hyphens.
        exact = np.where(in_word, codes, folded)
        folded[folded == _FINAL_SIGMA] = _SIGMA
        hashes = hash_ranges(exact, start, end), hash_ranges(folded, start, end)
        return cls(start, end, *hashes, np.searchsorted(start, corpus.base))


def _extend_hash(prefix: Hashes, atom: Hashes) -> Hashes:
    product = (prefix * _HASH_MULTIPLIER + atom) * _HASH_MULTIPLIER
    return product ^ (product >> np.uint64(32))


def _hash_terms(terms: Corpus) -> tuple[Hashes, Hashes, Hashes, Bools]:
    """Return the terms' exact and folded hashes, all folded prefixes, and which have a capital."""
    atoms = _Atoms.of(terms)
    first, length = atoms.bounds[:-1], np.diff(atoms.bounds)
    exact, folded = np.zeros((2, len(terms)), np.uint64)
    prefixes = [folded[:0]]
    alive, depth = np.flatnonzero(length), 0
    while len(alive):
        exact[alive] = _extend_hash(exact[alive], atoms.exact[first[alive] + depth])
        folded[alive] = _extend_hash(folded[alive], atoms.folded[first[alive] + depth])
        prefixes.append(folded[alive])
        depth += 1
        alive = alive[length[alive] > depth]
    has_capital = np.logical_or.reduceat(terms.kinds == UPPER, terms.base[:-1])
    return exact, folded, np.concatenate(prefixes), has_capital


class _TermLookup:
    """Maps a term's hash to its label. Of equal terms, the first counts."""

    def __init__(self, keys: Hashes, labels: Ints):
        self._table, self._labels = build_table(keys[::-1].copy()), np.append(labels[::-1], -1)

    def __call__(self, keys: Hashes) -> Ints:
        return self._labels[find_all(self._table, keys)]


class TermIndex:
    """Finds many terms in a text at once.

    With `smart` case, a term in lower case matches any case, and a term with capitals matches as
    it is written or wholly in capitals.
    """

    def __init__(self, terms: list[str], label: Ints, labels: list[str], case: str):
        self.labels = labels
        parts = map(_hash_terms, Corpus.of_texts(terms).batches())
        exact, folded, prefixes, has_capital = map(np.concatenate, zip(*parts, strict=True))
        self._prefixes = build_table(prefixes)
        loose = ~has_capital if case == "smart" else np.full(len(terms), case == "ignore")
        in_capitals = has_capital & (case == "smart")
        self._as_written = _TermLookup(exact, label)
        self._in_any_case = _TermLookup(folded[loose], label[loose])
        self._in_capitals = _TermLookup(folded[in_capitals], label[in_capitals])

    def find(self, corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS) -> SpanTable:
        """Return the matches, keeping the longest of any that overlap."""
        found = self._matches(corpus, _Atoms.of(corpus))
        if len(cuts := learnt_cuts(corpus, conventions)):
            found += self._matches(corpus, _Atoms.of(corpus, cuts))
        start, end, label = map(np.concatenate, zip(*found, strict=True))
        whole = ~(_cuts_given_token(corpus, start) | _cuts_given_token(corpus, end))
        whole |= conventions.overrides_given
        spans = corpus.table_from_positions(start[whole], end[whole], label[whole], self.labels)
        return spans.flattened()

    def _matches(self, corpus: Corpus, atoms: _Atoms) -> list[tuple[Ints, Ints, Ints]]:
        """Return the start, end and label of the matches of each length."""
        may_follow = np.ones(len(atoms.start) + 1, bool)
        may_follow[atoms.bounds] = False
        may_follow[np.searchsorted(atoms.start, corpus.positions(corpus.sentences)[0])] = False
        lower_before = run_bounds((corpus.kinds == LOWER).view(np.uint8))
        first = last = np.arange(len(atoms.start))
        exact = folded = np.zeros(len(first), np.uint64)
        found = [(first[:0], first[:0], first[:0])]
        while len(first):
            folded = _extend_hash(folded, atoms.folded[last])
            alive = find_all(self._prefixes, folded) >= 0
            first, last, folded = first[alive], last[alive], folded[alive]
            exact = _extend_hash(exact[alive], atoms.exact[last])
            start, end = atoms.start[first], atoms.end[last]
            label = self._as_written(exact)
            label = np.where(label < 0, self._in_any_case(folded), label)
            unmatched = (label < 0) & (lower_before[start] == lower_before[end])
            label[unmatched] = self._in_capitals(folded[unmatched])
            found.append((start[label >= 0], end[label >= 0], label[label >= 0]))
            goes_on = may_follow[last + 1]
            first, last = first[goes_on], last[goes_on] + 1
            exact, folded = exact[goes_on], folded[goes_on]
        return found


def _cuts_given_token(corpus: Corpus, positions: Ints) -> Bools:
    given = Tokens(corpus, *corpus.positions(corpus.tokens), np.zeros(len(corpus.tokens), bool))
    return given.is_inside_token(positions)

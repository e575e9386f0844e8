"""`RuleSet`: terms and regular expressions that add spans to a tagger's, or forbid them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, repeat
from typing import Any

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.compiled import kernel
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.relabelling import LabelSpellings
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.table import EncodedExtras
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.rules.term_index import TermIndex, TermMatches

FORBIDDEN = "O"
PATTERN_PREFIX = "re:"
_PATTERN_SECONDS = 10  # for one pattern in one document
_WORD_CHARACTER = r"[\p{Ll}\p{Lu}\p{N}\p{M}]"
_NOT_INSIDE_A_WORD = rf"(?!(?<={_WORD_CHARACTER}){_WORD_CHARACTER})"


def compile_pattern(term: str) -> Any:
    """Compile a term that starts with `re:`, so that its matches cut no word.

    Raises:
        ValueError: It is not a valid regular expression.
    """
    import regex

    pattern = term.removeprefix(PATTERN_PREFIX).strip()
    try:
        regex.compile(pattern)  # Inside the group below, `a)(b` would pass.
        return regex.compile(f"{_NOT_INSIDE_A_WORD}(?:{pattern}){_NOT_INSIDE_A_WORD}")
    except regex.error as error:
        raise ValueError(str(error)) from error


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules as parallel lists. Of rules that match the same words, the first counts.

    Attributes:
        terms: Each rule's term, or `re:` and a regular expression.
        term_labels: The label that it gives, or `O` if it forbids spans within its match.
        concepts: The id that it gives a span as the field `concept`, or "".
        case: How the case of terms is matched. See `TermIndex`.
    """

    terms: Sequence[str]
    term_labels: Sequence[str]
    concepts: Sequence[str]
    case: str = "smart"

    def __add__(self, other: "RuleSet") -> "RuleSet":
        return RuleSet(
            [*self.terms, *other.terms],
            [*self.term_labels, *other.term_labels],
            [*self.concepts, *other.concepts],
        )

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleSet, (
            self.terms,
            self.term_labels,
            self.concepts,
            self.case,
        )  # without the index

    def respelt(self, known: Sequence[str] = ()) -> "RuleSet":
        """Return the rules with each label spelt as in `known`, or else as it is first met."""
        spelt = LabelSpellings([FORBIDDEN, *known]).of
        names = {
            name: name if name in known else spelt(name) for name in sorted({*self.term_labels})
        }
        return replace(self, term_labels=list(map(names.__getitem__, self.term_labels)))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels that the rules give."""
        return tuple(sorted({*self.term_labels} - {FORBIDDEN}))

    @cached_property
    def _label_numbers(self) -> Ints:
        numbers, names = number_labels(self.term_labels)
        return np.array([self.labels.index(n) if n != FORBIDDEN else -1 for n in names], int)[
            numbers
        ]

    @cached_property
    def _patterns(self) -> dict[int, Any]:
        numbers = compress(
            range(len(self)), map(str.startswith, self.terms, repeat(PATTERN_PREFIX))
        )
        return {number: compile_pattern(self.terms[number]) for number in numbers}

    @cached_property
    def _index(self) -> TermIndex:
        terms = list(self.terms)
        for number in self._patterns:
            terms[number] = ""
        return TermIndex(terms, self.case)

    @cached_property
    def _span_fields(self) -> EncodedExtras:
        """The fields that each rule gives its spans, followed by none."""
        fields = [
            {"rule": term, "concept": concept} if concept else {"rule": term}
            for term, concept in zip(self.terms, self.concepts, strict=True)
        ]
        return EncodedExtras.of([*fields, None])

    def matches(
        self, corpus: Corpus, conventions: Conventions = DEFAULT_CONVENTIONS
    ) -> TermMatches:
        """Return every match of every rule, including those that overlap."""
        of_patterns = [self._pattern_matches(corpus, number) for number in self._patterns]
        found = TermMatches.concat([self._index.find(corpus, conventions), *of_patterns])
        if conventions.overrides_given or not len(corpus.tokens):
            return found
        given = Tokens(corpus, *corpus.positions(corpus.tokens), np.zeros(len(corpus.tokens), bool))
        return found.take(~(given.is_inside_token(found.start) | given.is_inside_token(found.end)))

    def _pattern_matches(self, corpus: Corpus, number: int) -> TermMatches:
        found, search = [], self._patterns[number].finditer
        for doc, (text, base) in enumerate(zip(corpus.texts, corpus.base.tolist(), strict=False)):
            try:
                for match in search(text, timeout=_PATTERN_SECONDS):
                    if stripped := match[0].strip():
                        start = base + match.start() + match[0].index(stripped)
                        found.append((start, start + len(stripped), number))
            except TimeoutError:
                raise InputError(
                    f"{corpus.describe(doc)}: the rule {self.terms[number]!r} took more than "
                    f"{_PATTERN_SECONDS} seconds. Remove nested repetition, such as (a+)+, from it."
                ) from None
        return TermMatches(*np.array(found, np.int64).reshape(-1, 3).T.copy())

    def apply(
        self, corpus: Corpus, spans: SpanTable, conventions: Conventions = DEFAULT_CONVENTIONS
    ) -> SpanTable:
        """Return a tagger's `spans` with the rules applied.

        Of matches that overlap, the longest counts. It replaces every span that it overlaps or, if
        its label is `O`, removes the spans that lie within it.
        """
        found = self.matches(corpus, conventions)
        found = found.take(_longest_disjoint(found, corpus.size))
        label = self._label_numbers[found.term]
        kept = spans[_is_left_alone(*corpus.positions(spans), found.start, found.end, label < 0)]
        start, end, rule = found.take(label >= 0)
        made = corpus.table_from_positions(
            start, end, label[label >= 0], self.labels, np.ones(len(rule))
        )
        if len(made) and kept.extras is not None:
            made = replace(made, extras=self._span_fields[rule])
        both = SpanTable.concat([kept, made], [0, 0])
        if len(made) and kept.extras is None:  # Joining tables would decode the fields.
            both = replace(both, extras=self._span_fields[np.append(np.full(len(kept), -1), rule)])
        return both[np.argsort(corpus.positions(both)[0], kind="stable")]

    def state(self) -> State:
        columns = {"terms": self.terms, "labels": self.term_labels, "concepts": self.concepts}
        return {name: list(column) for name, column in columns.items()}

    @classmethod
    def restore(cls, state: State) -> "RuleSet":
        columns = [list(map(str, state[name])) for name in ("terms", "labels", "concepts")]
        require_valid(len(set(map(len, columns))) == 1)
        return cls(columns[0], columns[1], columns[2])


def _longest_disjoint(found: TermMatches, size: int) -> Ints:
    """Return the rows that win, in order of position: the longest, the earliest, the first rule."""
    start, end, rule = found
    priority = (start - end) * size + start
    order = np.argsort(priority)
    if not np.diff(priority[order]).all():  # Ties are rare, and sorting by two keys is slow.
        order = np.lexsort((rule, priority))
    kept = _disjoint_rows(start, end, order, size)
    return kept[np.argsort(start[kept], kind="stable")]


@kernel
def _disjoint_rows(start: Ints, end: Ints, order: Ints, size: int) -> Ints:
    """Visit the rows in `order`, and return each that overlaps none of those already kept."""
    taken, kept, count = np.zeros(size, np.bool_), np.empty(len(order), np.int64), 0
    for row in order:
        # Longer rows come first, so one that overlaps this row covers one of its ends.
        if not (taken[start[row]] or taken[end[row] - 1]):
            taken[start[row] : end[row]] = True
            kept[count] = row
            count += 1
    return kept[:count]


@kernel
def _is_left_alone(
    start: Ints, end: Ints, match_start: Ints, match_end: Ints, forbids: Bools
) -> Bools:
    """Return whether each span survives the matches, which are disjoint and in order."""
    survives = np.ones(len(start), np.bool_)
    match = 0
    for span in range(len(start)):
        while match > 0 and match_end[match - 1] > start[span]:
            match -= 1
        while match < len(match_end) and match_end[match] <= start[span]:
            match += 1
        while match < len(match_end) and match_start[match] < end[span]:
            is_within = match_start[match] <= start[span] and end[span] <= match_end[match]
            survives[span] &= forbids[match] and not is_within
            match += 1
    return survives

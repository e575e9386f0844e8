"""`Corpus`, which holds documents as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from vermeil import hooks
from vermeil.arrays import Bools, Hashes, Ints, run_bounds
from vermeil.compiled import kernel
from vermeil.compiled.hashing import SEED, code_points, mix
from vermeil.corpus.characters import character_kinds, is_space
from vermeil.corpus.document import Document, Region
from vermeil.corpus.table import EMPTY, NO_LABEL, SpanTable
from vermeil.errors import InputError
from vermeil.results import Displayable

BATCH_CHARACTERS = 1 << 21  # about how much text is processed at a time
GENERATED_ID_PREFIX = "text-"  # starts an id that was generated from the text
OFFSET_ADVICE = "Offsets count code points from 0, and the end is exclusive."
UNDERSCORE = ord("_")


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Displayable):
    """An immutable sequence of `Document`s, stored as columns.

    Make one with `vermeil.read` or `Corpus.of`. Indexing with an integer gives a document, and
    indexing with a slice, a mask or an array gives a corpus.

    An *offset* counts characters from the start of one document. Compiled code instead sees all the
    texts as one array, `codes`. An index into that array is a *position*: `base[doc] + offset`.

    Attributes:
        texts: The text of each document.
        ids: The id of each document, or None.
        annotators: The annotator of each document, or None.
        annotated: Whether each document is annotated. One that is may still have no spans.
        asked: The regions and labels that were annotated in each document, or None for all.
        extras: Any other fields that each document had in its file.
        spans: The spans of all the documents.
        tokens: The tokens that came with the input, with their POS tags as labels. `segment`
            returns the tokens of every document, and tokenises those that came with none.
        sentences: The sentences that came with the input.
        name: The file's name. Messages use it, and it stands in for a missing annotator.

    Example:
        >>> corpus = Corpus.of([Document("Ada left.", [Span(0, 3, "PER")]), "A raw text."])
        >>> annotated = corpus[corpus.annotated]
    """

    texts: list[str]
    ids: list[str | None]
    annotators: list[str | None]
    annotated: Bools
    asked: list[Sequence[Region] | None]
    extras: list[Mapping[str, Any] | None]
    spans: SpanTable = EMPTY
    tokens: SpanTable = EMPTY
    sentences: SpanTable = EMPTY
    name: str = "corpus"

    @classmethod
    def of_texts(cls, texts: list[str], name: str = "corpus") -> "Corpus":
        """Make an unannotated corpus from strings."""
        n = len(texts)
        return cls(
            texts, [None] * n, [None] * n, np.zeros(n, bool), [None] * n, [None] * n, name=name
        )

    @classmethod
    def of(cls, documents: Any, name: str | None = None) -> "Corpus":
        """Make a corpus from Python values, and check that the offsets fit the texts.

        Args:
            documents: A text, a `Document` or a dictionary with the fields of the native file, any
                iterable of these, or a data frame. A string is always a text, never a path.
            name: What messages call the corpus.
        """
        if isinstance(documents, Iterator):
            documents = list(documents)
        is_listed = isinstance(documents, list | tuple)
        if is_listed and set(map(type, documents)) == {str}:
            return cls.of_texts(list(documents), "corpus" if name is None else name)
        if not (is_listed and all(isinstance(item, str | Document) for item in documents)):
            read = documents if isinstance(documents, Corpus) else hooks.read_values(documents)
            return read if name is None else replace(read, name=name)
        docs = [Document(item) if isinstance(item, str) else item for item in documents]
        spans = [span for doc in docs for span in doc.spans or ()]
        corpus = cls(
            [doc.text for doc in docs],
            [doc.id for doc in docs],
            [doc.annotator for doc in docs],
            np.array([doc.spans is not None for doc in docs], bool),
            [doc.asked for doc in docs],
            [doc.extras or None for doc in docs],
            SpanTable.build(
                _document_column([doc.spans for doc in docs]),
                [span.start for span in spans],
                [span.end for span in spans],
                *number_labels([span.label for span in spans]),
                [np.nan if span.score is None else span.score for span in spans],
                [span.extras or None for span in spans],
            ),
            offset_table([doc.tokens for doc in docs], [doc.pos for doc in docs]),
            offset_table([doc.sentences for doc in docs]),
            "corpus" if name is None else name,
        )
        if fault := corpus.first_offset_error():
            raise InputError(f"{corpus.describe(fault[0])}: {fault[1]}. {OFFSET_ADVICE}")
        return corpus

    @classmethod
    def concat(cls, corpora: Iterable["Corpus"]) -> "Corpus":
        """Return the documents of several corpora as one corpus."""
        parts = list(corpora)
        if len(parts) <= 1:
            return parts[0] if parts else cls.of_texts([])
        shifts = run_bounds(np.array([len(part) for part in parts])).tolist()
        names = list(dict.fromkeys(part.name for part in parts))
        return cls(
            list(chain.from_iterable(part.texts for part in parts)),
            list(chain.from_iterable(part.ids for part in parts)),
            list(chain.from_iterable(part.annotators for part in parts)),
            np.concatenate([part.annotated for part in parts]),
            list(chain.from_iterable(part.asked for part in parts)),
            list(chain.from_iterable(part.extras for part in parts)),
            SpanTable.concat([part.spans for part in parts], shifts),
            SpanTable.concat([part.tokens for part in parts], shifts),
            SpanTable.concat([part.sentences for part in parts], shifts),
            names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more",
        )

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<Corpus {self.name!r}: {len(self):,} documents, {len(self.spans):,} spans>"

    def __iter__(self) -> Iterator[Document]:
        spans, tokens, sentences = self.spans, self.tokens, self.sentences
        span_values = spans.to_spans(self.texts)
        rows = (pairwise(table.bounds(len(self)).tolist()) for table in (spans, tokens, sentences))
        for d, ((a, b), token_rows, sentence_rows) in enumerate(zip(*rows, strict=True)):
            yield Document(
                self.texts[d],
                span_values[a:b] if self.annotated[d] else None,
                self.ids[d],
                self.annotators[d],
                self.asked[d],
                offset_pairs(tokens, *token_rows),
                label_names(tokens, *token_rows),
                offset_pairs(sentences, *sentence_rows),
                self.extras[d],
            )

    @overload
    def __getitem__(self, which: int) -> Document: ...
    @overload
    def __getitem__(self, which: slice | Ints | Bools | Sequence[int]) -> "Corpus": ...
    def __getitem__(self, which: Any) -> "Document | Corpus":
        if isinstance(which, int | np.integer):
            return next(iter(self._take([range(len(self))[which]])))
        if isinstance(which, slice):
            return self._take(np.arange(*which.indices(len(self))))
        return self._take(np.arange(len(self))[which])

    def _take(self, which: ArrayLike) -> "Corpus":
        docs = np.asarray(which, np.int64)
        listed = docs.tolist()
        return Corpus(
            [self.texts[d] for d in listed],
            [self.ids[d] for d in listed],
            [self.annotators[d] for d in listed],
            self.annotated[docs],
            [self.asked[d] for d in listed],
            [self.extras[d] for d in listed],
            self.spans.take_documents(docs),
            self.tokens.take_documents(docs),
            self.sentences.take_documents(docs),
            self.name,
        )

    def batches(self, characters: int = BATCH_CHARACTERS) -> Iterator["Corpus"]:
        """Yield consecutive parts of about `characters` each. No document is divided."""
        if self.size <= characters:
            yield self
            return
        cuts = np.flatnonzero(np.diff(self.base[:-1] // characters)) + 1
        for first, last in pairwise([0, *cuts.tolist(), len(self)]):
            yield self[first:last]

    def with_spans(
        self, spans: SpanTable, annotator: str | None = None, labels: Sequence[str] | None = None
    ) -> "Corpus":
        """Return the same texts with `spans` as their annotation, in place of any that they had.

        If the spans come from a tagger, `labels` are those that it knows. The result is then no
        evidence about any other label.
        """
        n = len(self)
        asked: Sequence[Region] | None = (
            None if labels is None else (Region(labels=labels, tagger=True),)
        )
        return replace(
            self,
            spans=spans,
            annotated=np.ones(n, bool),
            annotators=[annotator] * n,
            asked=[asked] * n,
        )

    def unannotated(self) -> "Corpus":
        """Return the same texts, tokens and sentences without the annotation."""
        return replace(self.with_spans(EMPTY), annotated=np.zeros(len(self), bool))

    @property
    def labels(self) -> list[str]:
        """The labels in use, sorted."""
        return list(self.spans.label_counts())

    @cached_property
    def lengths(self) -> Ints:
        """The number of characters in each text."""
        return np.fromiter(map(len, self.texts), np.int64, len(self.texts))

    @cached_property
    def base(self) -> Ints:
        """The position in `codes` at which each text starts, followed by the length of `codes`."""
        return run_bounds(self.lengths + 1)

    @property
    def size(self) -> int:
        """The number of characters, counting a line break after each text."""
        return int(self.base[-1])

    @cached_property
    def codes(self) -> Ints:
        """The Unicode code points of all the texts, with a line break after each text."""
        return code_points("\n".join([*self.texts, ""]))

    @cached_property
    def kinds(self) -> Ints:
        """The character class of each of `codes`, such as `UPPER` or `DIGIT` in `characters.py`."""
        return character_kinds(self.codes)

    def positions(self, table: SpanTable) -> tuple[Ints, Ints]:
        """Return the start and end of each row of a table, as positions in `codes`."""
        base = self.base[table.doc]
        return base + table.start, base + table.end

    def table_from_positions(
        self,
        start: Ints,
        end: Ints,
        label: Ints | None = None,
        labels: Iterable[str] = (),
        score: ArrayLike | None = None,
    ) -> SpanTable:
        """Make a table from positions in `codes`. This is the inverse of `positions`."""
        doc = self.base.searchsorted(start, side="right") - 1
        base = self.base[doc]
        return SpanTable.build(doc, start - base, end - base, label, labels, score)

    @cached_property
    def fingerprints(self) -> Hashes:
        """A hash of each text that ignores white space, and `_`, which CoNLL writes for it."""
        if self.size > 2 * BATCH_CHARACTERS and len(parts := list(self.batches())) > 1:
            # Each batch is dropped once it is hashed, which frees its code points.
            return np.concatenate([parts.pop(0).fingerprints for _ in range(len(parts))])
        return _fingerprints(self.codes, self.kinds, self.base[:-1], self.base[1:])

    def span_fingerprints(self, table: SpanTable) -> Hashes:
        """Return the fingerprint of each row's text, as if it were a document."""
        return _fingerprints(self.codes, self.kinds, *self.positions(table))

    def written_ids(self) -> list[str]:
        """Return each document's id, or one generated from its text if it has none."""
        if None not in self.ids:
            return self.ids  # type: ignore[return-value]
        return [
            f"{GENERATED_ID_PREFIX}{fingerprint:016x}" if given is None else given
            for given, fingerprint in zip(self.ids, self.fingerprints.tolist(), strict=True)
        ]

    def describe(self, doc: int) -> str:
        """Return the words by which a message refers to a document."""
        given = self.ids[doc]
        return f"{self.name}, document {doc + 1 if given is None else repr(given)}"

    def first_offset_error(self) -> tuple[int, str] | None:
        """Return a document whose offsets do not fit its text, and the reason, or else None.

        Kernels do not check bounds, so every corpus that is read must pass this check.
        """
        for kind, table in (
            ("span", self.spans),
            ("token", self.tokens),
            ("sentence", self.sentences),
        ):
            if not len(table):
                continue
            bad = (
                (table.start < 0)
                | (table.end < table.start)
                | (table.end > self.lengths[table.doc])
            )
            problem = "does not fit a text of {} characters"
            if kind != "span" and not bad.any():
                bad = table.end == table.start
                bad[1:] |= (table.doc[1:] == table.doc[:-1]) & (table.start[1:] < table.end[:-1])
                problem = "is empty, out of order or overlaps the one before"
            if bad.any():
                row = int(bad.argmax())
                doc = int(table.doc[row])
                where = f"the {kind} from {table.start[row]} to {table.end[row]}"
                return doc, f"{where} {problem.format(len(self.texts[doc]))}"
        for doc, regions in enumerate(self.asked if any(self.asked) else ()):
            for region in regions or ():
                length = len(self.texts[doc])
                start, end = region.bounds(length)
                if not 0 <= start <= end <= length:
                    where = f"the asked region from {start} to {end}"
                    return doc, f"{where} does not fit a text of {length} characters"
        return None


def number_labels(names: Sequence[str | None]) -> tuple[Ints, list[str]]:
    """Return the index of each name among the distinct names, and those names in order."""
    labels = sorted(name for name in set(names) if name is not None)
    number: dict[str | None, int] = {name: i for i, name in enumerate(labels)}
    number[None] = NO_LABEL
    return np.fromiter(map(number.__getitem__, names), np.int64, len(names)), labels


def _document_column(groups: Sequence[Sequence[Any] | None]) -> Ints:
    """Return the `doc` column of a table that has a row for each item of each group."""
    return np.repeat(np.arange(len(groups)), [len(group) if group else 0 for group in groups])


def offset_table(
    pairs: Sequence[Sequence[Sequence[int]] | None], names: Sequence[Sequence[str] | None] = ()
) -> SpanTable:
    """Make a table from each document's (start, end) pairs and, optionally, their labels."""
    if not any(pairs):
        return EMPTY
    flat = np.fromiter(chain.from_iterable(chain.from_iterable(filter(None, pairs))), np.int64)
    start, end = flat.reshape(-1, 2).T.copy()
    if not any(names):
        return SpanTable.build(_document_column(pairs), start, end)
    padded: Iterator[Sequence[str | None]] = (
        own or [None] * len(rows or ()) for rows, own in zip(pairs, names, strict=True)
    )
    return SpanTable.build(
        _document_column(pairs), start, end, *number_labels(list(chain(*padded)))
    )


def offset_pairs(table: SpanTable, first: int, last: int) -> list[tuple[int, int]] | None:
    """Return the (start, end) pairs of a range of rows, or None if the range is empty."""
    if first == last:
        return None
    return list(zip(table.start[first:last].tolist(), table.end[first:last].tolist(), strict=True))


def label_names(table: SpanTable, first: int, last: int) -> list[str] | None:
    """Return the labels of a range of rows, or None if they have none."""
    if first == last or table.label[first] == NO_LABEL:
        return None
    return [table.labels[label] for label in table.label[first:last].tolist()]


@kernel
def _fingerprints(codes: Ints, kinds: Ints, start: Ints, end: Ints) -> Hashes:
    hashes = np.empty(len(start), np.uint64)
    for row in range(len(hashes)):
        state = SEED
        for i in range(start[row], end[row]):
            if not is_space(kinds[i]) and codes[i] != UNDERSCORE:
                state = mix(state, codes[i])
        hashes[row] = state
    return hashes

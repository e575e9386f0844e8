"""A corpus: documents held as columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from vermeil.arrays import Bools, Hashes, Ints, bounds_of
from vermeil.compiled import kernel
from vermeil.compiled.hashing import SEED, code_points, mix
from vermeil.corpus.characters import is_space, kinds_of
from vermeil.corpus.document import Document, Region, Span
from vermeil.corpus.table import EMPTY, NO_LABEL, SpanTable
from vermeil.errors import InputError
from vermeil.results import Displayable

BATCH_CHARACTERS = 1 << 21
MADE_ID_PREFIX = "text-"
UNDERSCORE = ord("_")


@dataclass(frozen=True, eq=False, repr=False)
class Corpus(Displayable):
    """An immutable sequence of `Document`s.

    Make one with `Corpus.of(documents_or_strings)`. Indexing with a number gives a document;
    a slice or an array gives a corpus.

    Kernels see all the texts joined by line breaks (`codes`). A *position* is an index into that
    array, `base[doc] + offset`.
    """

    texts: list[str]
    ids: list[str | None]
    annotators: list[str | None]
    annotated: Bools
    asked: list[Sequence[Region] | None]
    extras: list[Mapping[str, Any] | None]
    spans: SpanTable = EMPTY
    tokens: SpanTable = EMPTY  # only those that came with the input; their labels are POS tags
    sentences: SpanTable = EMPTY  # likewise
    name: str = "corpus"  # the file's name: used in messages, and where there is no annotator

    @classmethod
    def of_texts(cls, texts: list[str], name: str = "corpus") -> "Corpus":
        n = len(texts)
        return cls(
            texts, [None] * n, [None] * n, np.zeros(n, bool), [None] * n, [None] * n, name=name
        )

    @classmethod
    def of(cls, documents: Iterable[Document | str], name: str = "corpus") -> "Corpus":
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
                _owners([doc.spans for doc in docs]),
                [span.start for span in spans],
                [span.end for span in spans],
                *number_labels([span.label for span in spans]),
                [np.nan if span.score is None else span.score for span in spans],
                [span.extras or None for span in spans],
            ),
            offset_table([doc.tokens for doc in docs], [doc.pos for doc in docs]),
            offset_table([doc.sentences for doc in docs]),
            name,
        )
        if fault := corpus.first_fault():
            raise InputError(f"{corpus.describe(fault[0])}: {fault[1]}. {OFFSET_ADVICE}")
        return corpus

    @classmethod
    def concat(cls, corpora: Iterable["Corpus"]) -> "Corpus":
        parts = list(corpora)
        if len(parts) <= 1:
            return parts[0] if parts else cls.of_texts([])
        shifts = bounds_of(np.array([len(part) for part in parts])).tolist()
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
        span_values = list(
            map(
                Span,
                spans.start.tolist(),
                spans.end.tolist(),
                [spans.labels[label] for label in spans.label.tolist()],
                [None if score != score else score for score in spans.score.tolist()],
                [None] * len(spans) if spans.extras is None else spans.extras,
            )
        )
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
        """Consecutive parts of about `characters` each. No document is divided."""
        if self.base[-1] <= characters:
            yield self
            return
        cuts = np.flatnonzero(np.diff(self.base[:-1] // characters)) + 1
        for first, last in pairwise([0, *cuts.tolist(), len(self)]):
            yield self[first:last]

    def with_spans(
        self, spans: SpanTable, annotator: str | None = None, labels: Sequence[str] | None = None
    ) -> "Corpus":
        """Return a new layer over the whole of each text, from a tagger that knows `labels` if given."""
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
        return replace(self.with_spans(EMPTY), annotated=np.zeros(len(self), bool))

    @property
    def labels(self) -> list[str]:
        """The labels in use, sorted."""
        return list(self.spans.label_counts())

    @cached_property
    def lengths(self) -> Ints:
        return np.fromiter(map(len, self.texts), np.int64, len(self.texts))

    @cached_property
    def base(self) -> Ints:
        """The position of each text in `codes`, followed by the length of `codes`."""
        return bounds_of(self.lengths + 1)

    @property
    def size(self) -> int:
        """The number of characters, counting a line break after each text."""
        return int(self.base[-1])

    @cached_property
    def codes(self) -> Ints:
        return code_points("\n".join([*self.texts, ""]))

    @cached_property
    def kinds(self) -> Ints:
        return kinds_of(self.codes)

    def positions(self, table: SpanTable) -> tuple[Ints, Ints]:
        base = self.base[table.doc]
        return base + table.start, base + table.end

    def table_at(
        self,
        start: Ints,
        end: Ints,
        label: Ints | None = None,
        labels: Iterable[str] = (),
        score: ArrayLike | None = None,
    ) -> SpanTable:
        """The inverse of `positions`."""
        doc = self.base.searchsorted(start, side="right") - 1
        base = self.base[doc]
        return SpanTable.build(doc, start - base, end - base, label, labels, score)

    @cached_property
    def fingerprints(self) -> Hashes:
        """A hash of each text that ignores white space, and `_`, which CoNLL writes for it."""
        if self.base[-1] > 2 * BATCH_CHARACTERS and len(parts := list(self.batches())) > 1:
            return np.concatenate([parts.pop(0).fingerprints for _ in range(len(parts))])
        return _fingerprints(self.codes, self.kinds, self.base[:-1], self.base[1:])

    def fingerprints_of(self, table: SpanTable) -> Hashes:
        """What `fingerprints` would be if each stretch were a document."""
        return _fingerprints(self.codes, self.kinds, *self.positions(table))

    def written_ids(self) -> list[str]:
        """The given ids, and one made from the text where there is none."""
        if None not in self.ids:
            return self.ids  # type: ignore[return-value]
        return [
            f"{MADE_ID_PREFIX}{fingerprint:016x}" if given is None else given
            for given, fingerprint in zip(self.ids, self.fingerprints.tolist(), strict=True)
        ]

    def describe(self, doc: int) -> str:
        """How a message points to a document."""
        given = self.ids[doc]
        return f"{self.name}, document {doc + 1 if given is None else repr(given)}"

    def first_fault(self) -> tuple[int, str] | None:
        """A document whose offsets do not fit its text, and how. Kernels rely on there being none."""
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


OFFSET_ADVICE = "Offsets count code points from 0, and the end is exclusive."


def number_labels(names: Sequence[str | None]) -> tuple[Ints, list[str]]:
    labels = sorted(name for name in set(names) if name is not None)
    number: dict[str | None, int] = {name: i for i, name in enumerate(labels)}
    number[None] = NO_LABEL
    return np.fromiter(map(number.__getitem__, names), np.int64, len(names)), labels


def _owners(groups: Sequence[Sequence[Any] | None]) -> Ints:
    return np.repeat(np.arange(len(groups)), [len(group) if group else 0 for group in groups])


def offset_table(
    pairs: Sequence[Sequence[Sequence[int]] | None], names: Sequence[Sequence[str] | None] = ()
) -> SpanTable:
    """A table from each document's (start, end) pairs and, optionally, their labels."""
    if not any(pairs):
        return EMPTY
    flat = np.fromiter(chain.from_iterable(chain.from_iterable(filter(None, pairs))), np.int64)
    start, end = flat.reshape(-1, 2).T.copy()
    if not any(names):
        return SpanTable.build(_owners(pairs), start, end)
    padded: Iterator[Sequence[str | None]] = (
        own or [None] * len(rows or ()) for rows, own in zip(pairs, names, strict=True)
    )
    return SpanTable.build(_owners(pairs), start, end, *number_labels(list(chain(*padded))))


def offset_pairs(table: SpanTable, first: int, last: int) -> list[tuple[int, int]] | None:
    if first == last:
        return None
    return list(zip(table.start[first:last].tolist(), table.end[first:last].tolist(), strict=True))


def label_names(table: SpanTable, first: int, last: int) -> list[str] | None:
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

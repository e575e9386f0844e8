"""Matches the documents of several corpora, and moves their spans onto one common text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus.asked import is_fully_annotated, region_table, regions_by_document
from vermeil.corpus.characters import NEWLINE
from vermeil.corpus.corpus import GENERATED_ID_PREFIX, UNDERSCORE, Corpus
from vermeil.corpus.table import SpanTable
from vermeil.errors import InputError


@dataclass(frozen=True, eq=False)
class Alignment:
    """Several corpora whose documents have been matched.

    Attributes:
        documents: Each document once, in order of appearance and without annotation.
        layers: Each input corpus, with its spans moved onto the texts of `documents`.
        index: For each corpus, the number in `documents` of each of its rows.
    """

    documents: Corpus
    layers: list[Corpus]
    index: list[Ints]

    def __getitem__(self, corpora: slice) -> "Alignment":
        return Alignment(self.documents, self.layers[corpora], self.index[corpora])

    @property
    def labels(self) -> list[str]:
        """The labels that any corpus uses or was asked about, sorted."""
        labels = {label for layer in self.layers for label in layer.spans.labels}
        for layer in self.layers:
            questions = {tuple(regions) for regions in layer.asked if regions}
            labels.update(name for own in questions for r in own for name in r.labels or ())
        return sorted(labels)


def align(corpora: Sequence[Corpus]) -> Alignment:
    """Match documents by id or, where one has none, by text, ignoring white space.

    Texts that an annotator repeats within a file are separate documents and pair up in order.
    Files that hold the same running text, divided differently into documents (such as CoNLL
    without `-DOCSTART-`), take the coarser division. One id with two texts is an error.
    """
    corpora = _unify_divisions(corpora)
    index, sources = _match_documents(corpora)
    documents = Corpus.concat(
        c[rows] for c, rows in zip(corpora, sources, strict=True)
    ).unannotated()
    ids = list(documents.ids)
    layers = []
    for corpus, rows in zip(corpora, index, strict=True):
        for doc, given in zip(rows.tolist(), corpus.ids, strict=True):
            ids[doc] = given if ids[doc] is None else ids[doc]
        layers.append(_move_to_common_texts(corpus, documents, rows))
    return Alignment(replace(documents, ids=ids), layers, index)


def _match_documents(corpora: Sequence[Corpus]) -> tuple[list[Ints], list[Ints]]:
    """Return each corpus's document numbers, and the rows at which it adds a new document."""
    by_id: dict[str, int] = {}
    by_text: dict[int, list[int]] = {}
    origin: list[tuple[Corpus, int, int]] = []
    with_id: set[int] = set()
    first_without_id: Counter[int] = (
        Counter()
    )  # per text, the first of its documents with no id yet
    index: list[Ints] = []
    sources: list[Ints] = []
    for before, corpus in zip([None, *corpora], corpora, strict=False):
        if before is not None and _has_same_rows(corpus, before):
            index.append(index[-1])
            sources.append(np.zeros(0, np.int64))
            continue
        repeats: Counter[tuple[str | None, int]] = Counter()
        docs, new = [], []
        rows = zip(corpus.ids, corpus.annotators, corpus.fingerprints.tolist(), strict=True)
        for row, (given, annotator, text) in enumerate(rows):
            same_text = by_text.setdefault(text, [])
            if given is None or given == f"{GENERATED_ID_PREFIX}{text:016x}":
                given, occurrence = None, repeats[annotator, text]
                repeats[annotator, text] += 1
            elif given in by_id:
                earlier, earlier_row, earlier_text = origin[by_id[given]]
                if earlier_text != text:
                    raise InputError(
                        f"{corpus.describe(row)} has another text than {earlier.describe(earlier_row)}: "
                        f"{first_difference(corpus.texts[row], earlier.texts[earlier_row])}. "
                        "Give different texts different ids."
                    )
                docs.append(by_id[given])
                continue
            else:
                while (
                    first_without_id[text] < len(same_text)
                    and same_text[first_without_id[text]] in with_id
                ):
                    first_without_id[text] += 1
                occurrence = first_without_id[text]
            if occurrence == len(same_text):
                same_text.append(len(origin))
                origin.append((corpus, row, text))
                new.append(row)
            if given is not None:
                by_id[given] = same_text[occurrence]
                with_id.add(same_text[occurrence])
            docs.append(same_text[occurrence])
        index.append(np.array(docs, np.int64))
        sources.append(np.array(new, np.int64))
    return index, sources


def _has_same_rows(corpus: Corpus, other: Corpus) -> bool:
    """Return whether two one-annotator files list the same documents in order, as most do."""
    return (
        corpus.ids == other.ids
        and len(set(corpus.annotators)) == len(set(other.annotators)) == 1
        and (corpus.texts == other.texts or np.array_equal(corpus.fingerprints, other.fingerprints))
    )


def first_difference(text: str, other: str) -> str:
    """Quote both texts around the first character in which they differ."""
    text, other = " ".join(text.split()), " ".join(other.split())
    pairs = zip(text.replace(" ", ""), other.replace(" ", ""), strict=False)
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def excerpt(spaced: str) -> str:
        non_space = [i for i, character in enumerate(spaced) if character != " "]
        at = non_space[same] if same < len(non_space) else len(spaced)
        return repr(spaced[max(0, at - 30) : at + 30])

    return f"{excerpt(text)} against {excerpt(other)}"


def _unify_divisions(corpora: Sequence[Corpus]) -> list[Corpus]:
    """Give corpora that hold the same running text the coarsest division into documents."""
    coarsest = min(corpora, key=len)

    def has_same_running_text(corpus: Corpus) -> bool:
        if len(corpus) == len(coarsest) or (
            any(corpus.ids) and any(coarsest.ids) and not _has_no_given_ids(corpus)
        ):
            return False
        if (
            not 0.5 < corpus.base[-1] / max(coarsest.base[-1], 1) < 2
            or len(set(corpus.annotators)) > 1
        ):
            return False
        own, other = (
            c.codes[non_space_positions(c, underscores=False)] for c in (corpus, coarsest)
        )
        return np.array_equal(own, other)

    return [transfer(c, coarsest) if has_same_running_text(c) else c for c in corpora]


def _has_no_given_ids(corpus: Corpus) -> bool:
    return all(given is None or given.startswith(GENERATED_ID_PREFIX) for given in corpus.ids)


def _move_to_common_texts(corpus: Corpus, documents: Corpus, rows: Ints) -> Corpus:
    texts = (documents.texts[doc] for doc in rows.tolist())
    differs = np.fromiter(map(str.__ne__, corpus.texts, texts), bool, len(rows))
    if not differs.any():
        return corpus
    original = corpus[differs]
    transferred = replace(
        transfer(original, documents[rows[differs]]),
        ids=original.ids,
        annotators=original.annotators,
        extras=original.extras,
    )
    order = np.concatenate([np.flatnonzero(~differs), np.flatnonzero(differs)])
    return Corpus.concat([corpus[~differs], transferred])[np.argsort(order)]


def non_space_positions(corpus: Corpus, underscores: bool) -> Ints:
    """Return the positions that are not white space, with or without those of underscores."""
    non_space = corpus.kinds > NEWLINE
    return np.flatnonzero(non_space if underscores else non_space & (corpus.codes != UNDERSCORE))


def transfer(source: Corpus, target: Corpus) -> Corpus:
    """Return `target` with the annotation of `source`, whose text differs only in white space."""
    before, after = (
        non_space_positions(source, underscores=True),
        non_space_positions(target, underscores=True),
    )
    if not np.array_equal(source.codes[before], target.codes[after]):
        before, after = (
            non_space_positions(source, underscores=False),
            non_space_positions(target, underscores=False),
        )

    def transferred(table: SpanTable) -> SpanTable:
        first, last = (np.searchsorted(before, edge) for edge in source.positions(table))
        kept = first < last
        placed = target.table_from_positions(after[first[kept]], after[last[kept] - 1] + 1)
        end = np.minimum(placed.end, target.lengths[placed.doc])
        return replace(table[kept], doc=placed.doc, start=placed.start, end=end)

    annotator = source.annotators[0] if len(source) else None
    layer = replace(target.with_spans(transferred(source.spans), annotator), name=source.name)
    if is_fully_annotated(source):
        return layer
    if len(source) != len(target):
        asked = regions_by_document(transferred(region_table(source)), target.lengths)
        return replace(layer, asked=asked, annotated=np.array([regions != () for regions in asked]))
    asked = regions_by_document(transferred(region_table(source, answered=False)), target.lengths)
    asked = [None if old is None else new for old, new in zip(source.asked, asked, strict=True)]
    return replace(layer, asked=asked, annotated=source.annotated)

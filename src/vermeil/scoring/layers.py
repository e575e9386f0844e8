"""Annotators' spans and asked regions on one common text, where they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import align
from vermeil.corpus.asked import region_table
from vermeil.corpus.table import NO_LABEL
from vermeil.corpus.trimming import trim_spans
from vermeil.scoring.matching import overlapping


@dataclass(frozen=True, eq=False)
class Layer:
    """What one annotator or system said. Both tables are sorted."""

    name: str
    spans: SpanTable  # each once, none empty
    asked: SpanTable  # as from `region_table`


@dataclass(frozen=True, eq=False)
class Stack:
    """Layers whose tables number documents as `documents` does, and labels as `labels` does."""

    documents: Corpus
    labels: tuple[str, ...]
    layers: list[Layer]

    def is_asked(self, layer: Layer, spans: SpanTable) -> Bools:
        """Whether `layer` was asked about each span's label on any part of its text.

        A part is enough, so that a span cannot escape judgment by running out of a region.
        """
        asked, documents = layer.asked, self.documents
        general = asked.label == NO_LABEL
        found = overlapping(documents, spans, asked[general]) >= 0
        if not general.all():
            found |= overlapping(documents, spans, asked[~general], same_label=True) >= 0
        return found


def stack_files(
    documents: Corpus, corpora: Sequence[Corpus], index: Sequence[Ints], trim: bool
) -> Stack:
    """One layer for each corpus, whose row `r` holds the text of `documents[index[i][r]]`."""
    labels = tuple(sorted({label for corpus in corpora for label in corpus.labels}))

    def placed(table: SpanTable, rows: Ints) -> SpanTable:
        label = table.label_in(labels)
        moved = replace(table, doc=rows[table.doc], label=label, labels=labels)
        return moved[(label != NO_LABEL) | (table.label == NO_LABEL)]

    layers = []
    for corpus, rows in zip(corpora, index, strict=True):
        spans = trim_spans(documents, placed(corpus.spans, rows), stopwords=trim)
        asked = placed(region_table(corpus), rows).sorted()
        layers.append(
            Layer(
                corpus.name,
                spans[spans.start < spans.end].distinct(),
                asked[asked.start < asked.end],
            )
        )
    return Stack(documents, labels, layers)


def stack_annotators(corpora: Sequence[Corpus], trim: bool = False) -> Stack:
    """One layer for each annotator of each corpus. A corpus's name stands in for a missing one."""
    aligned = align(corpora)
    names: list[str] = []
    parts: list[Corpus] = []
    index: list[Ints] = []
    for corpus, layer, docs in zip(corpora, aligned.layers, aligned.index, strict=True):
        rows_of: dict[str, list[int]] = {}
        for row, annotator in enumerate(layer.annotators):
            rows_of.setdefault(annotator or corpus.name, []).append(row)
        for name, listed in rows_of.items():
            rows = np.array(listed)
            part = layer if len(rows_of) == 1 else layer[rows]
            # Batches of one annotator's work belong together, but two opinions of a text do not.
            at = names.index(name) if name in names else None
            if at is not None and part.annotators[0] and not np.isin(docs[rows], index[at]).any():
                parts[at] = Corpus.concat([parts[at], part])
                index[at] = np.concatenate([index[at], docs[rows]])
                continue
            if at is not None and name != corpus.name:
                name = f"{name} ({corpus.name})"
            names.append(name if name not in names else f"{name} {len(names) + 1}")
            parts.append(part)
            index.append(docs[rows])
    named = [replace(part, name=name) for part, name in zip(parts, names, strict=True)]
    return stack_files(aligned.documents, named, index, trim)

"""Cuts sentences out of layers, to show them as passages."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Ints, ranges
from vermeil.corpus import Corpus, Document, Region, Span, SpanTable
from vermeil.corpus.corpus import GENERATED_ID_PREFIX
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.reports.passages import Group, Passage

_MAX_TOKENS = 200  # a longer sentence is shown in parts
_TITLE_CHARACTERS = 50


def document_title(documents: Corpus, doc: int) -> str:
    """Return a document's id, or its first words if it has none but a generated one."""
    given = documents.ids[doc]
    if given and not given.startswith(GENERATED_ID_PREFIX):
        return given
    start = " ".join(documents.texts[doc][: 20 * _TITLE_CHARACTERS].split())
    if len(start) <= _TITLE_CHARACTERS:
        return start or f"document {doc + 1:,}"
    return start[:_TITLE_CHARACTERS].rsplit(" ", 1)[0] + "…"


@dataclass(frozen=True, eq=False)
class SentenceIndex:
    """The sentences of aligned layers, joined wherever a span crosses a sentence break."""

    layers: AlignedLayers

    @cached_property
    def table(self) -> SpanTable:
        tokens = segment(self.layers.documents)
        tokens = tokens.join_sentences_across(*tokens.token_ranges(self.layers.span_table))
        first, last = tokens.sentence_bounds[:-1], tokens.sentence_bounds[1:]
        opens = tokens.opens.copy()
        for long in np.flatnonzero(last - first > _MAX_TOKENS).tolist():
            opens[first[long] : last[long] : _MAX_TOKENS] = True
        return replace(tokens, opens=opens).sentence_table()

    def locate(self, spans: SpanTable) -> Ints:
        """Return the sentence in which each span starts."""
        documents = self.layers.documents
        start, sentence_end = documents.positions(spans)[0], documents.positions(self.table)[1]
        return np.minimum(np.searchsorted(sentence_end, start, side="right"), len(self.table) - 1)

    def top_sentences(self, spans: SpanTable, weights: Floats, count: int) -> Ints:
        """Rank sentences by the total weight of their spans over the root of their length."""
        totals = np.bincount(self.locate(spans), weights, len(self.table))
        order = np.argsort(-totals / np.sqrt(self.table.end - self.table.start), kind="stable")[
            :count
        ]
        return order[totals[order] > 0]

    def groups(self, which: Ints) -> list[Group]:
        """Return each of some distinct sentences under its document's title."""
        titles = (
            document_title(self.layers.documents, doc) for doc in self.table.doc[which].tolist()
        )
        return [(title, [own]) for title, own in zip(titles, self.passages(which), strict=True)]

    def passages(self, which: Ints) -> list[Passage]:
        """Return the answer of each layer that covers each of some distinct sentences."""
        layers, in_order = self.layers, np.sort(which)
        parts = self.table[in_order]
        spans: list[dict[int, list[Span]]] = [{} for _ in which]
        asked: list[dict[int, list[Region]]] = [{} for _ in which]
        table, owner = layers.span_table, layers.spans.annotator
        for part, row, start, end in self._clip(table, parts):
            score = None if np.isnan(table.score[row]) else float(table.score[row])
            extras = None if table.extras is None else table.extras[row]
            span = Span(start, end, layers.labels[table.label[row]], score, extras)
            spans[part].setdefault(owner[row], []).append(span)
        table, owner = layers.table(layers.asked), layers.asked.annotator
        for part, row, start, end in self._clip(table, parts):
            labels = None if table.label[row] == NO_LABEL else [layers.labels[table.label[row]]]
            asked[part].setdefault(owner[row], []).append(Region(start, end, labels))

        def passage(part: int) -> Passage:
            text = layers.documents.texts[parts.doc[part]][parts.start[part] : parts.end[part]]
            return [
                Document(
                    text,
                    spans[part].get(layer, ()),
                    annotator=layers.annotators[layer] if len(layers.annotators) > 1 else None,
                    asked=asked[part].get(layer, ()),
                )
                for layer in sorted(spans[part].keys() | asked[part].keys())
            ] or [Document(text, asked=() if len(table) else None)]

        return list(map(passage, np.searchsorted(in_order, which).tolist()))

    def _clip(self, table: SpanTable, parts: SpanTable) -> Iterator[tuple[int, int, int, int]]:
        """Yield (part, row, start, end) for each overlap, with offsets inside the part."""
        (start, end), (part_start, part_end) = map(self.layers.documents.positions, (table, parts))
        first = np.searchsorted(part_end, start, side="right")
        last = np.maximum(np.searchsorted(part_start, end), first)
        part, row = ranges(first, last), np.repeat(np.arange(len(table)), last - first)
        edges = (
            np.clip(e[row], part_start[part], part_end[part]) - part_start[part]
            for e in (start, end)
        )
        return zip(part.tolist(), row.tolist(), *(edge.tolist() for edge in edges), strict=True)

"""Cuts sentences out of layers, to show them as passages."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Ints, ranges
from vermeil.corpus import Corpus, Document, Region, Span, SpanTable
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.reports.passages import Group, Passage
from vermeil.scoring.crosswise import pooled
from vermeil.scoring.layers import Stack

_MOST_TOKENS = 200  # a longer sentence is shown in parts


def title_of(documents: Corpus, doc: int) -> str:
    return documents.ids[doc] or f"document {doc + 1:,}"


@dataclass(frozen=True, eq=False)
class Sentences:
    """The sentences of a stack's documents, joined where a span crosses a break."""

    stack: Stack

    @cached_property
    def _spans(self) -> tuple[SpanTable, Ints]:
        return pooled(self.stack, [layer.spans for layer in self.stack.layers])

    @cached_property
    def table(self) -> SpanTable:
        tokens = segment(self.stack.documents)
        tokens = tokens.joined_across(*tokens.token_ranges(self._spans[0]))
        first, last = tokens.sentence_bounds[:-1], tokens.sentence_bounds[1:]
        opens = tokens.opens.copy()
        for long in np.flatnonzero(last - first > _MOST_TOKENS).tolist():
            opens[first[long] : last[long] : _MOST_TOKENS] = True
        return replace(tokens, opens=opens).sentence_table()

    def holding(self, spans: SpanTable) -> Ints:
        """The sentence in which each span starts."""
        documents = self.stack.documents
        start, sentence_end = documents.positions(spans)[0], documents.positions(self.table)[1]
        return np.minimum(np.searchsorted(sentence_end, start, side="right"), len(self.table) - 1)

    def heaviest(self, spans: SpanTable, weights: Floats, count: int) -> Ints:
        """The sentences whose spans weigh most for the root of their length, heaviest first."""
        totals = np.bincount(self.holding(spans), weights, len(self.table))
        order = np.argsort(-totals / np.sqrt(self.table.end - self.table.start), kind="stable")[
            :count
        ]
        return order[totals[order] > 0]

    def groups(self, which: Ints) -> list[Group]:
        """Each of some distinct sentences under its document's name."""
        titles = (title_of(self.stack.documents, doc) for doc in self.table.doc[which].tolist())
        return [(title, [own]) for title, own in zip(titles, self.passages(which), strict=True)]

    def passages(self, which: Ints) -> list[Passage]:
        """For each of some distinct sentences, the answers of the layers that speak of it."""
        stack, in_order = self.stack, np.sort(which)
        parts = self.table[in_order]
        spans: list[dict[int, list[Span]]] = [{} for _ in which]
        asked: list[dict[int, list[Region]]] = [{} for _ in which]
        table, owner = self._spans
        for part, row, start, end in self._clipped(table, parts):
            score = None if np.isnan(table.score[row]) else float(table.score[row])
            extras = None if table.extras is None else table.extras[row]
            span = Span(start, end, stack.labels[table.label[row]], score, extras)
            spans[part].setdefault(owner[row], []).append(span)
        table, owner = pooled(stack, [layer.asked for layer in stack.layers])
        for part, row, start, end in self._clipped(table, parts):
            labels = None if table.label[row] == NO_LABEL else [stack.labels[table.label[row]]]
            asked[part].setdefault(owner[row], []).append(Region(start, end, labels))

        def passage(part: int) -> Passage:
            text = stack.documents.texts[parts.doc[part]][parts.start[part] : parts.end[part]]
            return [
                Document(
                    text,
                    spans[part].get(layer, ()),
                    annotator=stack.layers[layer].name if len(stack.layers) > 1 else None,
                    asked=asked[part].get(layer, ()),
                )
                for layer in sorted(spans[part].keys() | asked[part].keys())
            ] or [Document(text, asked=() if len(table) else None)]

        return list(map(passage, np.searchsorted(in_order, which).tolist()))

    def _clipped(self, table: SpanTable, parts: SpanTable) -> Iterator[tuple[int, int, int, int]]:
        """(part, row, start, end) wherever a row overlaps a part, with offsets in the part."""
        (start, end), (part_start, part_end) = map(self.stack.documents.positions, (table, parts))
        first = np.searchsorted(part_end, start, side="right")
        last = np.maximum(np.searchsorted(part_start, end), first)
        part, row = ranges(first, last), np.repeat(np.arange(len(table)), last - first)
        edges = (
            np.clip(e[row], part_start[part], part_end[part]) - part_start[part]
            for e in (start, end)
        )
        return zip(part.tolist(), row.tolist(), *(edge.tolist() for edge in edges), strict=True)

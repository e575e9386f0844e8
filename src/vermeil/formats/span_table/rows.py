"""Lays a corpus out as one row for each span.

Every row repeats its document's text, so that any row can be deleted or moved. A long document is
divided into passages, since repeating it whole would take quadratic space.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from vermeil.corpus import Corpus, Document, SpanTable
from vermeil.corpus.asked import without_tagger_limit
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.formats import native
from vermeil.formats.shared.sheets import normalise_name

Row = dict[str, Any]

FIRST_COLUMNS = ("id", "phrase", "label", "start", "end", "score", "sentence")
# These serve for reading the table back. `written_offsets` shows whether offsets were edited.
LAST_COLUMNS = ("text", "text_start", "asked", "written_offsets")
SPAN_FIELD_PREFIX = "span_"
_RESERVED = {normalise_name(name) for name in (*FIRST_COLUMNS, *LAST_COLUMNS, "annotator")}
_MAX_SENTENCE_TOKENS = 200
_PASSAGE_CHARACTERS = 4_000
_MAX_PASSAGE_CHARACTERS = 14_000  # with text that has no spans; this fits in an Excel cell


def span_rows(batch: Corpus) -> Iterator[Row]:
    """Yield a row for each span, and a row with no phrase for each annotated text that has none."""
    batch = without_tagger_limit(batch)
    sentences = _sentences(batch)
    starts, bounds = sentences.start.tolist(), sentences.bounds(len(batch)).tolist()
    for document, name, (first, last) in zip(
        batch, batch.written_ids(), pairwise(bounds), strict=True
    ):
        if document.spans is not None:
            edges = [0, *starts[first + 1 : last], len(document.text)]
            yield from _document_rows(document, name, edges)


def _sentences(batch: Corpus) -> SpanTable:
    """Return the sentences, divided where they are very long and joined where a span crosses."""
    tokens = segment(batch)
    bounds = tokens.sentence_bounds
    place = np.arange(len(tokens)) - np.repeat(bounds[:-1], np.diff(bounds))
    tokens = replace(tokens, opens=place % _MAX_SENTENCE_TOKENS == 0)
    return tokens.join_sentences_across(*tokens.token_ranges(batch.spans)).sentence_table()


def _document_rows(document: Document, name: str, sentence_edges: list[int]) -> Iterator[Row]:
    text, spans = document.text, sorted(document.spans or ())
    shared: Row = {"id": name, "annotator": document.annotator}
    if document.asked is not None:
        shared["asked"] = _cell(list(map(native.region_record, document.asked)))
    shared |= {_field_column(key): _cell(own) for key, own in (document.extras or {}).items()}
    passage_edges = _passage_edges(sentence_edges, [span.start for span in spans])
    if not spans:
        for start, end in pairwise(passage_edges):
            yield shared | {"text": text[start:end], "text_start": start or None}
    for span in spans:
        start, end = _enclosing(passage_edges, span.start)
        yield {
            "phrase": document.covered(span),
            "label": span.label,
            "start": span.start,
            "end": span.end,
            "score": None if span.score is None else round(span.score, 4),
            "sentence": text[slice(*_enclosing(sentence_edges, span.start))].strip(),
            **_span_fields(span.extras or {}),
            **shared,
            "text": text[start:end],
            "text_start": start or None,
            "written_offsets": f"{span.start} to {span.end}",
        }


def _enclosing(edges: list[int], offset: int) -> tuple[int, int]:
    after = min(bisect_right(edges, offset), len(edges) - 1)
    return edges[after - 1], edges[after]


def _passage_edges(sentence_edges: list[int], span_starts: list[int]) -> list[int]:
    """Group the sentences into passages. Each gets a span if it can, since only then has it a row."""
    with_span = {_enclosing(sentence_edges, start)[0] for start in span_starts}
    edges, has_span = [0], False
    for start, end in pairwise(sentence_edges):
        may_divide = has_span and start in with_span
        limit = _PASSAGE_CHARACTERS if may_divide else _MAX_PASSAGE_CHARACTERS
        if start > edges[-1] and end - edges[-1] > limit:
            edges.append(start)
            has_span = False
        has_span = has_span or start in with_span
    return [*edges, sentence_edges[-1]]


def _span_fields(fields: Mapping[str, Any]) -> Row:
    return {SPAN_FIELD_PREFIX + key: _cell(own) for key, own in fields.items() if key != "text"}


def _field_column(name: str) -> str:
    """Return the column for a document's field, with a prefix if the table reserves its name."""
    is_reserved = normalise_name(name) in _RESERVED or name.startswith(SPAN_FIELD_PREFIX)
    return f"source_{name}" if is_reserved else name


def _cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()

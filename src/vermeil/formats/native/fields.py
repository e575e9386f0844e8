"""The native file's spans, tokens and regions, checked and turned into columns."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Region, SpanTable
from vermeil.corpus.corpus import (
    OFFSET_ADVICE,
    number_labels,
)
from vermeil.corpus.table import EMPTY
from vermeil.errors import InputError
from vermeil.formats.native.span_lists import SPAN_FIELDS
from vermeil.formats.native.writing import span_record
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.standoff import Mention, SpanResolver, locate, mention, whole_number

_SPAN_SHAPE = 'Write each span as {"start": 0, "end": 3, "label": "PER"}.'


class Malformed(Exception):
    """Takes the cause and the remedy."""


def all_are(values: Iterable[Any], *types: type) -> bool:
    return set(map(type, values)) <= set(types)


def span_field(records: list[Record], present: set[str]) -> str:
    """spaCy's examples and `Doc.to_json` call their spans `entities` and `ents`."""
    for field in sorted(present & {"entities", "ents"}):
        first = next(
            (r[field][0] for r in records if r.get(field) and type(r[field]) is list), None
        )
        if (type(first) is list and len(first) == 3) or (
            type(first) is dict and first.keys() >= {*SPAN_FIELDS[:3]}
        ):
            return field
    return "spans"


def verified(
    by_document: list[Any], texts: list[str], ids: list[Any], placing: SpanResolver
) -> list[Any]:
    """Spans that repeat their `text` are checked against it, which also reveals their unit."""
    skipping = placing.option("skip_bad_spans")
    for doc, spans in enumerate(by_document):
        if spans and (skipping or (type(spans[0]) is dict and "text" in spans[0])):
            try:
                mentions = list(map(span_mention, spans))
                by_document[doc] = list(
                    map(span_record, placing.within(ids[doc]).spans(texts[doc], mentions))
                )
            except (KeyError, TypeError, ValueError) as error:
                raise Malformed(f"a span is malformed ({error})", _SPAN_SHAPE) from None
    return by_document


def span_mention(span: Any, ignored: Sequence[str] = ()) -> Mention:
    """A span of the native file, or of one like it, before its offsets are trusted."""
    span = dict(zip(SPAN_FIELDS, span, strict=False)) if type(span) is list else span
    extras = {k: span[k] for k in span if k not in (*SPAN_FIELDS, "text", *ignored)}
    start, end, label = (span[field] for field in SPAN_FIELDS[:3])
    return mention(
        start, end, label, quote=span.get("text"), score=span.get("score"), extras=extras
    )


def regions_of(saved: Any, where: str) -> tuple[Region, ...] | None:
    """The `asked` field, which other formats carry along unchanged."""
    try:
        return None if saved is None else tuple(map(region_of, saved))
    except Malformed as fault:
        raise InputError.at(where, None, *fault.args) from None


def span_table(by_document: list[list[Any] | None]) -> SpanTable:
    spans = list(chain.from_iterable(filter(None, by_document)))
    if not spans:
        return EMPTY
    if not all_are(spans, dict):
        spans = [dict(zip(SPAN_FIELDS, s, strict=False)) if type(s) is list else s for s in spans]
    try:
        start, end, label = (list(map(itemgetter(field), spans)) for field in SPAN_FIELDS[:3])
    except (KeyError, TypeError):
        raise Malformed('a span lacks "start", "end" or "label"', _SPAN_SHAPE) from None
    if not all_are(label, str) or "" in label:
        raise Malformed("a span's label is empty or not a string", _SPAN_SHAPE)
    scores, extras = None, None
    if others := sum(map(len, spans)) - 3 * len(spans):
        scores = list(map(dict.get, spans, repeat("score")))
        if not all_are(scores, float, int, type(None)):
            raise Malformed("a span's score is not a number", "Correct it or leave it out.")
        others -= len(scores) - scores.count(None)
    if others:
        extras = [{k: v for k, v in span.items() if k not in SPAN_FIELDS} or None for span in spans]
    docs = np.repeat(np.arange(len(by_document)), [len(found or ()) for found in by_document])
    return SpanTable.build(
        docs,
        _whole(start),
        _whole(end),
        *number_labels(label),
        np.array(scores, float) if scores else None,
        extras,
    )


def _whole(offsets: list[Any]) -> Ints:
    """Offsets, which another program may have written as 3.0 or "3"."""
    try:
        try:
            packed = array("q", offsets)
        except TypeError:
            packed = array("q", map(whole_number, offsets))
    except (ValueError, OverflowError):
        raise Malformed(
            "an offset is not a whole number, or is far too large", OFFSET_ADVICE
        ) from None
    return np.array(packed, np.int64)


def region_of(saved: Any) -> Region:
    if type(saved) is dict and saved.keys() <= {"start", "end", "labels", "tagger"}:
        start, end, labels = saved.get("start"), saved.get("end"), saved.get("labels")
        listed = labels is None or (type(labels) is list and all_are(labels, str))
        if listed and all_are((start, end), int, type(None)):
            return Region(start, end, labels, tagger=saved.get("tagger") is True)
    remedy = 'Write each as {"start": 0, "end": 15, "labels": ["PER"]}; any field may be left out.'
    raise Malformed('a region in "asked" is malformed', remedy)


def segment_table(
    by_document: list[Any], texts: list[str], field: str, pos: list[Any]
) -> SpanTable:
    """Tokens or sentences, from pairs, from objects with offsets, or from the strings themselves."""

    def pairs(items: list[Any], text: str) -> Sequence[Any]:
        if type(items[0]) is str:
            return _locate(items, text, field)
        return [(item["start"], item["end"]) for item in items] if type(items[0]) is dict else items

    try:
        found = [
            pairs(own, text) if own else () for own, text in zip(by_document, texts, strict=False)
        ]
        rows = list(chain.from_iterable(found))
        if set(map(len, rows)) - {2}:
            raise TypeError
    except (KeyError, TypeError):
        raise Malformed(f'"{field}" is malformed', "Write each as [start, end].") from None
    counts = list(map(len, found))
    tags = _pos_tags(pos, counts or [0] * len(pos)) if any(pos) else (None, [])
    if not rows:
        return EMPTY
    start, end = _whole(list(chain.from_iterable(rows))).reshape(-1, 2).T.copy()
    return SpanTable.build(np.repeat(np.arange(len(counts)), counts), start, end, *tags)


def _pos_tags(by_document: list[Any], counts: list[int]) -> tuple[Ints, list[str]]:
    padded = [tags or [None] * count for tags, count in zip(by_document, counts, strict=True)]
    with suppress(TypeError):
        numbers, names = number_labels(list(chain.from_iterable(padded)))
        if list(map(len, padded)) == counts and all_are(names, str):
            return numbers, names
    raise Malformed('"pos" does not match "tokens"', "Give one POS tag per token.")


def _locate(pieces: list[str], text: str, field: str) -> list[tuple[int, int]]:
    if (found := locate(pieces, text)) is None:
        cause = f'the strings in "{field}" are not all in the text, in that order'
        raise Malformed(cause, "Give [start, end] pairs, or rename the field.")
    return found

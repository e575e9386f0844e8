"""Reads the native file.

For speed, a whole batch of records is validated and converted one field at a time. Only when that
fails is the batch read again line by line, to find the line to report.
"""

import gc
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, filterfalse, repeat
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.corpus import (
    OFFSET_ADVICE,
    number_labels,
)
from vermeil.corpus.table import EMPTY
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source
from vermeil.formats.native.token_lists import parse_with_tokens
from vermeil.formats.native.writing import SPAN_FIELDS, span_record
from vermeil.formats.shared import json_records
from vermeil.formats.shared.annotation_fields import refuse_unread_fields
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.sheets import id_as_text, join_cells
from vermeil.formats.shared.standoff import (
    Mention,
    SpanResolver,
    find_in_order,
    make_mention,
    parse_offset,
)
from vermeil.settings.files import ReadOptions

_SPAN_ADVICE = 'Write each span as {"start": 0, "end": 3, "label": "PER"}.'


def read(source: Source) -> Iterator[Corpus]:
    if not json_records.is_json_lines(source):
        records = [record for _, record in json_records.read_records(source)]
        corpus = from_records(records, source.reading, source.name, source.notes)
        refuse_unread_fields(corpus, SpanResolver.for_source(source))
        yield from corpus.batches()
        return
    for first_line, lines in source.line_batches():
        try:
            filled = list(filterfalse(str.isspace, lines))
            with _gc_paused():
                corpus = _read_lines(filled, SpanResolver.for_source(source))
        except (_MalformedRecord, InputError) as batch_error:
            for number, line in enumerate(lines, first_line):
                try:
                    _to_corpus(
                        _parse_lines([line.rstrip("\n")] if line.strip() else []),
                        SpanResolver.for_source(source, number),
                    )
                except _MalformedRecord as fault:
                    raise source.error(number, *fault.args) from None
            raise source.error(None, *batch_error.args) from None
        refuse_unread_fields(corpus, SpanResolver.for_source(source))
        yield corpus


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection. Parsed JSON has no cycles, and looking doubles the reading time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def from_records(
    records: list[Record], reading: ReadOptions, name: str, notes: DataNotes | None = None
) -> Corpus:
    """Convert records of the native file to a corpus. This empties the records."""
    try:
        return _to_corpus(records, SpanResolver(name, reading, notes))
    except _MalformedRecord as fault:
        raise InputError.at(name, None, *fault.args) from None


def _read_lines(lines: list[str], resolver: SpanResolver) -> Corpus:
    if lines and '"tokens":' in lines[0]:
        with suppress(_MalformedRecord):
            if parsed := parse_with_tokens(lines, _parse_lines):
                return _to_corpus(parsed[0], resolver, parsed[1])
    return _to_corpus(_parse_lines(lines), resolver)


def _parse_lines(lines: list[str]) -> list[Record]:
    try:
        records = list(map(json_records.loads, lines))
    except orjson.JSONDecodeError as error:
        cause = f"this is not valid JSON ({error.msg}, at column {error.colno})"
        raise _MalformedRecord(cause, "Put one whole JSON object on each line.") from None
    if not _have_types(records, dict):
        raise _MalformedRecord("this is not a JSON object", 'Write each line as {"text": "..."}.')
    return records


def _to_corpus(
    records: list[Record], resolver: SpanResolver, tokens: SpanTable | None = None
) -> Corpus:
    """Convert records, and any `tokens` taken from them, to a corpus. Check its offsets."""
    corpus = _extract_columns(records, resolver)
    if tokens is not None:
        corpus = replace(corpus, tokens=tokens)
    if fault := corpus.first_offset_error():
        given = corpus.ids[fault[0]]
        place = f"in document {given!r}, " if given else ""
        raise _MalformedRecord(place + fault[1], OFFSET_ADVICE)
    return corpus


def _extract_columns(records: list[Record], resolver: SpanResolver) -> Corpus:
    """Move each known field from the records into a column. What remains becomes extra fields."""
    present = set().union(*records)

    def pop(field: str, *types: type) -> list[Any]:
        if field not in present:
            return [None] * len(records)
        values = [record.pop(field, None) for record in records]
        if not _have_types(values, type(None), *types):
            expected = "a list" if list in types else "a string"
            raise _MalformedRecord(
                f'"{field}" is not {expected}', "Correct the field, or rename it."
            )
        return values

    def pop_names(field: str) -> list[str | None]:
        return [
            value if value is None or (type(value) is str and value) else id_as_text(value)
            for value in pop(field, str, int, float)
        ]

    def pop_lists(field: str) -> list[Any]:
        """Pop only lists, so that a field such as a count of `tokens` passes through."""
        if field not in present:
            return []
        return [r.pop(field) if type(r.get(field)) is list else None for r in records]

    def match_case(field: str) -> str:
        alike = (other for other in sorted(present) if other.lower() == field.lower())
        return field if field in present else next(alike, field)

    id_field = resolver.option("id_field")
    text_fields = [match_case(resolver.option("text_field") or "text")]
    if text_fields[0] not in present:
        text_fields = [match_case(field.strip()) for field in text_fields[0].split(",")]
    if not present.intersection(text_fields) and "text" in present:
        text_fields, id_field = ["text"], None  # the options were meant for another input
    parts = [pop(field, str) for field in text_fields]
    texts: list[Any] = (
        parts[0]
        if len(parts) == 1
        else [join_cells(own) or None for own in zip(*parts, strict=True)]
    )
    if None in texts:
        fields = ", ".join(sorted(present - {*text_fields})) or "none"
        cause = f'there is no "{text_fields[0]}" (other fields: {fields})'
        raise _MalformedRecord(cause, "Name the field that holds the text with `text_field=...`.")
    ids = pop_names(match_case(id_field or "id"))
    if id_field and None in ids:
        raise _MalformedRecord(
            f'there is no "{id_field}"', "Name the field that holds the id with `id_field=...`."
        )
    spans = pop(
        match_case("spans")
        if match_case("spans") in present
        else _find_span_field(records, present),
        list,
    )
    spans = _check_quotes(spans, texts, ids, resolver)
    tokens = _segment_table(pop_lists("tokens"), texts, "tokens", pop_lists("pos"))
    return Corpus(
        texts,
        ids,
        pop_names("annotator"),
        np.array([found is not None for found in spans], bool),
        [
            None if regions is None else tuple(map(_parse_region, regions))
            for regions in pop("asked", list)
        ],
        sentences=_segment_table(pop_lists("sentences"), texts, "sentences", []),
        extras=[record or None for record in records],
        spans=_span_table(spans),
        tokens=tokens,
        name=resolver.where,
    )


class _MalformedRecord(Exception):
    """An invalid record whose line is not known yet. The arguments are the cause and the remedy."""


def _have_types(values: Iterable[Any], *types: type) -> bool:
    return set(map(type, values)) <= set(types)


def _find_span_field(records: list[Record], present: set[str]) -> str:
    """Return the field that holds the spans. spaCy calls it `entities` or `ents`."""
    for field in sorted(present & {"entities", "ents"}):
        first = next(
            (r[field][0] for r in records if r.get(field) and type(r[field]) is list), None
        )
        if (type(first) is list and len(first) == 3) or (
            type(first) is dict and first.keys() >= {*SPAN_FIELDS[:3]}
        ):
            return field
    return "spans"


def _check_quotes(
    by_document: list[Any], texts: list[str], ids: list[Any], resolver: SpanResolver
) -> list[Any]:
    """Check the spans that repeat their `text` against it, and convert them to code points."""
    skipping = resolver.option("skip_bad_spans")
    for doc, spans in enumerate(by_document):
        if spans and (skipping or (type(spans[0]) is dict and "text" in spans[0])):
            try:
                mentions = list(map(span_mention, spans))
                by_document[doc] = list(
                    map(span_record, resolver.within(ids[doc]).spans(texts[doc], mentions))
                )
            except (KeyError, TypeError, ValueError) as error:
                raise _MalformedRecord(f"a span is malformed ({error})", _SPAN_ADVICE) from None
    return by_document


def span_mention(span: Any, ignored: Sequence[str] = ()) -> Mention:
    """Convert a span of the native file, or of a similar format, to a mention."""
    span = dict(zip(SPAN_FIELDS, span, strict=False)) if type(span) is list else span
    extras = {k: span[k] for k in span if k not in (*SPAN_FIELDS, "text", *ignored)}
    start, end, label = (span[field] for field in SPAN_FIELDS[:3])
    return make_mention(
        start, end, label, quote=span.get("text"), score=span.get("score"), extras=extras
    )


def parse_regions(saved: Any, where: str) -> tuple[Region, ...] | None:
    """Parse the `asked` field of a record, which other formats pass through unchanged."""
    try:
        return None if saved is None else tuple(map(_parse_region, saved))
    except _MalformedRecord as fault:
        raise InputError.at(where, None, *fault.args) from None


def _span_table(by_document: list[list[Any] | None]) -> SpanTable:
    """Convert each document's list of spans to one table."""
    spans = list(chain.from_iterable(filter(None, by_document)))
    if not spans:
        return EMPTY
    if not _have_types(spans, dict):
        spans = [dict(zip(SPAN_FIELDS, s, strict=False)) if type(s) is list else s for s in spans]
    try:
        start, end, label = (list(map(itemgetter(field), spans)) for field in SPAN_FIELDS[:3])
    except (KeyError, TypeError):
        raise _MalformedRecord('a span lacks "start", "end" or "label"', _SPAN_ADVICE) from None
    if not _have_types(label, str) or "" in label:
        raise _MalformedRecord("a span's label is empty or not a string", _SPAN_ADVICE)
    scores, extras = None, None
    if others := sum(map(len, spans)) - 3 * len(spans):
        scores = list(map(dict.get, spans, repeat("score")))
        if not _have_types(scores, float, int, type(None)):
            raise _MalformedRecord("a span's score is not a number", "Correct it or leave it out.")
        others -= len(scores) - scores.count(None)
    if others:
        extras = [{k: v for k, v in span.items() if k not in SPAN_FIELDS} or None for span in spans]
    docs = np.repeat(np.arange(len(by_document)), [len(found or ()) for found in by_document])
    return SpanTable.build(
        docs,
        _offset_array(start),
        _offset_array(end),
        *number_labels(label),
        np.array(scores, float) if scores else None,
        extras,
    )


def _offset_array(offsets: list[Any]) -> Ints:
    """Return offsets as an array. Other programs may write 3 as `3.0` or `"3"`."""
    try:
        try:
            packed = array("q", offsets)
        except TypeError:
            packed = array("q", map(parse_offset, offsets))
    except (ValueError, OverflowError):
        raise _MalformedRecord(
            "an offset is not a whole number, or is far too large", OFFSET_ADVICE
        ) from None
    return np.array(packed, np.int64)


def _parse_region(saved: Any) -> Region:
    if type(saved) is dict and saved.keys() <= {"start", "end", "labels", "tagger"}:
        start, end, labels = saved.get("start"), saved.get("end"), saved.get("labels")
        listed = labels is None or (type(labels) is list and _have_types(labels, str))
        if listed and _have_types((start, end), int, type(None)):
            return Region(start, end, labels, tagger=saved.get("tagger") is True)
    remedy = 'Write each as {"start": 0, "end": 15, "labels": ["PER"]}; any field may be left out.'
    raise _MalformedRecord('a region in "asked" is malformed', remedy)


def _segment_table(
    by_document: list[Any], texts: list[str], field: str, pos: list[Any]
) -> SpanTable:
    """Convert tokens or sentences to a table. Each is a pair, an object with offsets or a string."""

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
        raise _MalformedRecord(f'"{field}" is malformed', "Write each as [start, end].") from None
    counts = list(map(len, found))
    tags = _pos_tags(pos, counts or [0] * len(pos)) if any(pos) else (None, [])
    if not rows:
        return EMPTY
    start, end = _offset_array(list(chain.from_iterable(rows))).reshape(-1, 2).T.copy()
    return SpanTable.build(np.repeat(np.arange(len(counts)), counts), start, end, *tags)


def _pos_tags(by_document: list[Any], counts: list[int]) -> tuple[Ints, list[str]]:
    """Return the id of each token's POS tag, and the tags' names."""
    padded = [tags or [None] * count for tags, count in zip(by_document, counts, strict=True)]
    with suppress(TypeError):
        numbers, names = number_labels(list(chain.from_iterable(padded)))
        if list(map(len, padded)) == counts and _have_types(names, str):
            return numbers, names
    raise _MalformedRecord('"pos" does not match "tokens"', "Give one POS tag per token.")


def _locate(pieces: list[str], text: str, field: str) -> list[tuple[int, int]]:
    if (found := find_in_order(pieces, text)) is None:
        cause = f'the strings in "{field}" are not all in the text, in that order'
        raise _MalformedRecord(cause, "Give [start, end] pairs, or rename the field.")
    return found

"""Reads the native file, checking each batch as columns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson

from vermeil.corpus import Corpus
from vermeil.corpus.corpus import (
    OFFSET_ADVICE,
)
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.files.source import Source
from vermeil.formats.native.fields import (
    Malformed,
    all_are,
    region_of,
    segment_table,
    span_field,
    span_table,
    verified,
)
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.sheets import joined_text, name_of
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions


def read(source: Source) -> Iterator[Corpus]:
    if not json_records.is_json_lines(source):
        records = [record for _, record in json_records.records(source)]
        yield from from_records(records, source.reading, source.name, source.tally).batches()
        return
    for first_line, block in source.blocks():
        lines = block.split("\n")
        try:
            filled = [line for line in lines if line and not line.isspace()]
            with _no_collection():
                corpus = _corpus_of(_parsed(filled), source.placing())
        except (Malformed, InputError) as batch_fault:
            # The batch is checked as columns, for speed; only now is it worth finding the line.
            for number, line in enumerate(lines, first_line):
                try:
                    _corpus_of(_parsed([line] if line.strip() else []), source.placing(number))
                except Malformed as fault:
                    raise source.error(number, *fault.args) from None
            raise source.error(None, *batch_fault.args) from None
        yield corpus


@contextmanager
def _no_collection() -> Iterator[None]:
    """Parsed JSON has no cycles, and searching it for some would double the time to read it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def from_records(
    records: list[Record], reading: ReadOptions, name: str, tally: DataNotes | None = None
) -> Corpus:
    """The inverse of `to_records`. The records are used up."""
    try:
        return _corpus_of(records, SpanResolver(name, reading, tally))
    except Malformed as fault:
        raise InputError.at(name, None, *fault.args) from None


def _parsed(lines: list[str]) -> list[Record]:
    try:
        records = list(map(json_records.loads, lines))
    except orjson.JSONDecodeError as error:
        cause = f"this is not valid JSON ({error.msg}, at column {error.colno})"
        raise Malformed(cause, "Put one whole JSON object on each line.") from None
    if not all_are(records, dict):
        raise Malformed("this is not a JSON object", 'Write each line as {"text": "..."}.')
    return records


def _corpus_of(records: list[Record], placing: SpanResolver) -> Corpus:
    corpus = _columns_of(records, placing)
    if fault := corpus.first_fault():
        given = corpus.ids[fault[0]]
        raise Malformed(f"in document {given!r}, " * bool(given) + fault[1], OFFSET_ADVICE)
    return corpus


def _columns_of(records: list[Record], placing: SpanResolver) -> Corpus:
    present = set().union(*records)

    def pop(field: str, *types: type) -> list[Any]:
        if field not in present:
            return [None] * len(records)
        values = [record.pop(field, None) for record in records]
        if not all_are(values, type(None), *types):
            expected = "a list" if list in types else "a string"
            raise Malformed(f'"{field}" is not {expected}', "Correct the field, or rename it.")
        return values

    def pop_names(field: str) -> list[str | None]:
        return [
            value if type(value) is str and value else name_of(value)
            for value in pop(field, str, int, float)
        ]

    def pop_lists(field: str) -> list[Any]:
        """Someone else's field of the same name, such as a count of tokens, passes through."""
        if field not in present:
            return []
        return [r.pop(field) if type(r.get(field)) is list else None for r in records]

    def spelling(field: str) -> str:
        alike = (other for other in sorted(present) if other.lower() == field.lower())
        return field if field in present else next(alike, field)

    id_field = placing.option("id_field")
    text_fields = [spelling(placing.option("text_field") or "text")]
    if text_fields[0] not in present:
        text_fields = [spelling(field.strip()) for field in text_fields[0].split(",")]
    if not present.intersection(text_fields) and "text" in present:
        text_fields, id_field = ["text"], None  # Vermeil's own file beside a foreign one
    parts = [pop(field, str) for field in text_fields]
    texts: list[Any] = (
        parts[0]
        if len(parts) == 1
        else [joined_text(own) or None for own in zip(*parts, strict=True)]
    )
    if None in texts:
        fields = ", ".join(sorted(present - {*text_fields})) or "none"
        cause = f'there is no "{text_fields[0]}" (other fields: {fields})'
        raise Malformed(cause, "Name the field that holds the text with --text-field.")
    ids = pop_names(spelling(id_field or "id"))
    if id_field and None in ids:
        raise Malformed(
            f'there is no "{id_field}"', "Name the field that holds the id with --id-field."
        )
    spans = pop(
        spelling("spans") if spelling("spans") in present else span_field(records, present), list
    )
    spans = verified(spans, texts, ids, placing)
    tokens = segment_table(pop_lists("tokens"), texts, "tokens", pop_lists("pos"))
    return Corpus(
        texts,
        ids,
        pop_names("annotator"),
        np.array([found is not None for found in spans], bool),
        [
            None if regions is None else tuple(map(region_of, regions))
            for regions in pop("asked", list)
        ],
        sentences=segment_table(pop_lists("sentences"), texts, "sentences", []),
        extras=[record or None for record in records],
        spans=span_table(spans),
        tokens=tokens,
        name=placing.where,
    )

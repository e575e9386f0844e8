"""Writes the native file."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, pairwise, repeat
from pathlib import Path
from typing import Any

import orjson

from vermeil.corpus import Corpus, Region, Span, SpanTable
from vermeil.corpus.corpus import (
    label_names,
    offset_pairs,
)
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import suffix_of
from vermeil.formats.native.span_lists import span_lists
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.settings.files import WriteOptions


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        if suffix_of(Path(output)) == ".json":  # other programs expect one value there
            json_records.write_list((r for batch in batches for r in to_records(batch)), stream)
        else:
            stream.writelines(map(to_lines, batches))


def to_lines(corpus: Corpus) -> bytes:
    lines = io.BytesIO()  # unlike `join`, this frees each line's large buffer before the next
    with _as_json(corpus):
        lines.writelines(map(json_records.dumps, _records(corpus, orjson.Fragment)))
    return lines.getvalue()


def to_records(corpus: Corpus) -> list[Record]:
    """One dictionary per line of the file."""
    with _as_json(corpus):
        return _records(corpus, orjson.loads)


@contextmanager
def _as_json(corpus: Corpus) -> Iterator[None]:
    try:
        yield
    except orjson.JSONEncodeError as error:
        remedy = "Keep to valid Unicode text, numbers, lists and dictionaries."
        raise InputError.at(
            corpus.name, None, f"it cannot be written as JSON ({error})", remedy
        ) from None


def _records(corpus: Corpus, from_json: Callable[[bytes], Any]) -> list[Record]:
    ids, n = corpus.written_ids(), len(corpus)
    records: list[Record] = [{"id": i, "text": t} for i, t in zip(ids, corpus.texts, strict=True)]

    def put(field: str, values: Iterable[Any]) -> None:
        for record, value in zip(records, values, strict=True):
            if value is not None:
                record[field] = value

    def rows(table: SpanTable) -> Iterator[tuple[int, int]]:
        return pairwise(table.bounds(n).tolist())

    if any(corpus.annotators):
        put("annotator", corpus.annotators)
    if corpus.asked.count(None) < n:
        put("asked", _asked_column(corpus, from_json))
    judged = zip(corpus.annotated.tolist(), span_lists(corpus.spans, n), strict=True)
    put("spans", [from_json(spans) if annotated else None for annotated, spans in judged])
    if len(corpus.tokens):
        put("tokens", (offset_pairs(corpus.tokens, *own) for own in rows(corpus.tokens)))
        put("pos", (label_names(corpus.tokens, *own) for own in rows(corpus.tokens)))
    if len(corpus.sentences):
        put("sentences", (offset_pairs(corpus.sentences, *own) for own in rows(corpus.sentences)))
    for record, extras in zip(records, corpus.extras if any(corpus.extras) else (), strict=False):
        for field, value in (extras or {}).items():
            record.setdefault(field, value)
    return records


def _asked_column(corpus: Corpus, from_json: Callable[[bytes], Any]) -> Iterator[Any]:
    """A tagger's documents all share one `asked`, which is then serialised only once."""
    for regions, run in groupby(corpus.asked):
        if regions is None:
            yield from run
        else:
            saved = orjson.dumps(list(map(region_record, regions)))
            yield from map(from_json, repeat(saved, len(list(run))))


def region_record(region: Region) -> Record:
    fields = {"start": region.start, "end": region.end, "labels": region.labels}
    record = {name: value for name, value in fields.items() if value is not None}
    return {**record, "tagger": True} if region.tagger else record


def span_record(span: Span) -> Record:
    record = {"start": span.start, "end": span.end, "label": span.label}
    return {**record, **(span.extras or {}), **record} | (
        {} if span.score is None else {"score": span.score}
    )

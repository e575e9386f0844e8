"""Writes the native file.

For speed, spans are serialised without a Python object for each: orjson writes every column of
values, and a compiled kernel interleaves the pieces.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from vermeil.arrays import Ints, run_bounds
from vermeil.compiled import inlined, kernel
from vermeil.corpus import Corpus, Region, Span, SpanTable
from vermeil.corpus.table import EncodedExtras
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import file_suffix
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.settings.files import WriteOptions

SPAN_FIELDS = ("start", "end", "label", "score")
_FIXED_PIECES = (b'{"start":', b',"end":', b',"score":')
_START, _END, _SCORE = range(len(_FIXED_PIECES))
_COMMA, _OPEN, _CLOSE, _OPEN_BRACE, _CLOSE_BRACE, _QUOTE, _BACKSLASH, _NULL = b',[]{}"\\n'


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        if file_suffix(Path(output)) == ".json":  # other programs expect one value there
            json_records.write_list((r for batch in batches for r in to_records(batch)), stream)
        else:
            stream.writelines(map(to_lines, batches))


def to_lines(corpus: Corpus) -> bytes:
    """Return a corpus as JSON Lines."""
    lines = io.BytesIO()  # unlike `join`, this frees each line's large buffer before the next
    with _json_errors(corpus):
        lines.writelines(map(json_records.dumps, _build_records(corpus, orjson.Fragment)))
    return lines.getvalue()


def to_records(corpus: Corpus) -> list[Record]:
    """Return a dictionary for each line of the native file."""
    with _json_errors(corpus):
        return _build_records(corpus, orjson.loads)


@contextmanager
def _json_errors(corpus: Corpus) -> Iterator[None]:
    """Report a value that JSON cannot store as an error in the input."""
    try:
        yield
    except orjson.JSONEncodeError as error:
        remedy = "Keep to valid Unicode text, numbers, lists and dictionaries."
        raise InputError.at(
            corpus.name, None, f"it cannot be written as JSON ({error})", remedy
        ) from None


def _build_records(corpus: Corpus, from_json: Callable[[bytes], Any]) -> list[Record]:
    """Return a record for each document. `from_json` wraps or parses the serialised fields."""
    ids, n = corpus.written_ids(), len(corpus)
    records: list[Record] = [{"id": i, "text": t} for i, t in zip(ids, corpus.texts, strict=True)]

    def put(field: str, values: Iterable[Any]) -> None:
        for record, value in zip(records, values, strict=True):
            if value is not None:
                record[field] = value

    def rows(table: SpanTable) -> Iterator[tuple[int, int]]:
        return pairwise(table.bounds(n).tolist())

    def offsets(table: SpanTable) -> Iterator[Any]:
        pairs = np.column_stack([table.start, table.end])
        return (from_json(_dumps(pairs[a:b])) if a < b else None for a, b in rows(table))

    if any(corpus.annotators):
        put("annotator", corpus.annotators)
    if corpus.asked.count(None) < n:
        put("asked", _asked_column(corpus, from_json))
    judged = zip(corpus.annotated.tolist(), _serialise_spans(corpus.spans, n), strict=True)
    put("spans", [from_json(spans) if annotated else None for annotated, spans in judged])
    if len(corpus.tokens):
        put("tokens", offsets(corpus.tokens))
        tags = np.array([*corpus.tokens.labels, None], object)[corpus.tokens.label].tolist()
        put("pos", (tags[a:b] if any(tags[a:b]) else None for a, b in rows(corpus.tokens)))
    if len(corpus.sentences):
        put("sentences", offsets(corpus.sentences))
    for record, extras in zip(records, corpus.extras if any(corpus.extras) else (), strict=False):
        for field, value in (extras or {}).items():
            record.setdefault(field, value)
    return records


def _asked_column(corpus: Corpus, from_json: Callable[[bytes], Any]) -> list[Any]:
    """Return each document's `asked` field. A run of equal ones is serialised only once."""
    column: list[Any] = []
    for regions, run in groupby(corpus.asked):
        count = len(list(run))
        if regions is None:
            column += [None] * count
            continue
        saved = orjson.dumps(list(map(region_record, regions)))
        if from_json is orjson.Fragment:  # it is immutable, so the records can share one
            column += [from_json(saved)] * count
        else:
            column += map(from_json, repeat(saved, count))
    return column


def region_record(region: Region) -> Record:
    fields = {"start": region.start, "end": region.end, "labels": region.labels}
    record = {name: value for name, value in fields.items() if value is not None}
    return {**record, "tagger": True} if region.tagger else record


def span_record(span: Span) -> Record:
    record: Record = {"start": span.start, "end": span.end, "label": span.label}
    record = {**record, **(span.extras or {}), **record}  # its own fields come first, and win
    return record if span.score is None else {**record, "score": span.score}


def _other_fields(spans: SpanTable) -> bytes:
    """Return a JSON list of each span's other fields, without any that its own would clash with."""
    if isinstance(spans.extras, EncodedExtras):
        return spans.extras.to_json()
    extras = [] if spans.extras is None else spans.extras.tolist()
    if not set().union(*filter(None, extras)).isdisjoint(SPAN_FIELDS):
        extras = [own and {k: v for k, v in own.items() if k not in SPAN_FIELDS} for own in extras]
    return _dumps(extras)


def _serialise_spans(spans: SpanTable, documents: int) -> list[bytes]:
    """Return each document's spans as a JSON list."""
    if not len(spans):
        return [b"[]"] * documents
    pieces = [*_FIXED_PIECES, *(b',"label":' + _dumps(label) for label in spans.labels)]
    label, sizes = spans.label + len(_FIXED_PIECES), np.array(list(map(len, pieces)))
    numbers = ((spans.start, np.int64), (spans.end, np.int64), (spans.score, float))
    columns = [_dumps(np.ascontiguousarray(*column)) for column in numbers]
    lists = tuple(np.frombuffer(column, np.uint8) for column in (*columns, _other_fields(spans)))
    size = sum(map(len, lists)) + sizes[label].sum() + len(spans) * sum(map(len, _FIXED_PIECES))
    text = np.empty(size + 2 * documents, np.uint8)
    joined = np.frombuffer(b"".join(pieces), np.uint8), run_bounds(sizes)
    bounds = _assemble(lists, joined, label, spans.bounds(documents), text)
    written = text[: bounds[-1]].tobytes()
    return [written[first:last] for first, last in pairwise(bounds.tolist())]


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


@inlined
def _piece(pieces: tuple[Ints, Ints], number: int, text: Ints, at: int) -> int:
    """Copy piece `number` to `text` at `at`, and return the position after it."""
    joined, bounds = pieces
    for i in range(bounds[number], bounds[number + 1]):
        text[np.uint64(at)] = joined[np.uint64(i)]
        at += 1
    return at


@inlined
def _item(listed: Ints, read: int, text: Ints, at: int) -> tuple[int, int]:
    """Copy the number at `read` in a JSON list, and return both positions after it."""
    while listed[np.uint64(read)] != _COMMA and listed[np.uint64(read)] != _CLOSE:
        text[np.uint64(at)] = listed[np.uint64(read)]
        read, at = read + 1, at + 1
    return read + 1, at


@inlined
def _fields(listed: Ints, read: int, text: Ints, at: int) -> tuple[int, int]:
    """Close a span with the fields of the object at `read` in a JSON list, if there is one."""
    if listed[read] != _OPEN_BRACE or listed[read + 1] == _CLOSE_BRACE:
        text[at] = _CLOSE_BRACE
        skipped = 5 if listed[read] == _NULL else 3 if listed[read] == _OPEN_BRACE else 0
        return read + skipped, at + 1  # past `null,`, past `{},` or still in an empty list
    text[at] = _COMMA
    depth, in_string = 1, False
    while depth:
        read, at = read + 1, at + 1
        text[np.uint64(at)] = byte = listed[np.uint64(read)]
        if byte == _BACKSLASH:
            read, at = read + 1, at + 1
            text[at] = listed[read]
        in_string ^= byte == _QUOTE
        if byte >= _OPEN_BRACE and not in_string:
            depth += 1 if byte == _OPEN_BRACE else -1
    return read + 2, at + 1


@kernel
def _assemble(
    lists: tuple[Ints, ...], pieces: tuple[Ints, Ints], label: Ints, rows: Ints, text: Ints
) -> Ints:
    """Write each document's JSON list into `text`, and return where each list starts and ends."""
    starts, ends, scores, extras = lists
    bounds = np.zeros(len(rows), np.int64)
    at, start, end, score, extra = 0, 1, 1, 1, 1
    for doc in range(len(rows) - 1):
        text[at] = _OPEN
        at += 1
        for row in range(rows[doc], rows[doc + 1]):
            start, at = _item(starts, start, text, _piece(pieces, _START, text, at))
            end, at = _item(ends, end, text, _piece(pieces, _END, text, at))
            at = _piece(pieces, label[row], text, at)
            is_scored = scores[score] != _NULL
            score, after = _item(scores, score, text, _piece(pieces, _SCORE, text, at))
            extra, at = _fields(extras, extra, text, after if is_scored else at)
            text[at] = _COMMA
            at += row + 1 < rows[doc + 1]
        text[at] = _CLOSE
        bounds[doc + 1] = at = at + 1
    return bounds

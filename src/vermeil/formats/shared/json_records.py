"""Reads and writes JSON objects, in JSON Lines or in a file that is one JSON value."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

import orjson

from vermeil.files.limits import MAX_LINE_CHARACTERS
from vermeil.files.source import Source

Record = dict[str, Any]

_SAMPLE_RECORDS = 500
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN')


def is_json_lines(source: Source) -> bool:
    """Return whether the file has a JSON object on each line."""
    source.require_unicode("JSON")
    head = source.head.lstrip()
    if not head or (source.suffix in (".jsonl", ".ndjson") and not head.startswith(("[", "{\n"))):
        return True
    if not head.startswith("{"):
        return False
    with source.text() as stream:
        lines = filter(None, map(str.strip, iter(lambda: stream.readline(MAX_LINE_CHARACTERS), "")))
        return next(lines, "").endswith("}") and next(lines, "").startswith("{")


def read_records(source: Source) -> Iterator[tuple[int | None, Record]]:
    """Yield each object in the file with its line number, which is None outside JSON Lines."""
    if is_json_lines(source):
        for number, line in source.lines():
            if line.strip():
                yield number, _require_object(_parse(line, number, source), number, source)
        return
    whole = _parse(source.whole_text(), None, source)
    for record in whole if type(whole) is list else [whole]:
        yield None, _require_object(record, None, source)


def sample_records(source: Source) -> list[Record]:
    """Return the first objects, to identify the format. Invalid lines are left for the reader."""
    if not is_json_lines(source):
        return [record for _, record in read_records(source)][:_SAMPLE_RECORDS]
    found = []
    for line in source.head_lines()[:_SAMPLE_RECORDS]:
        with suppress(orjson.JSONDecodeError):
            found.append(loads(line))
    if not found and source.head.strip():
        return [record for _, record in islice(read_records(source), 1)]
    return [record for record in found if type(record) is dict]


def loads(text: str) -> Any:
    """Parse JSON, reading as null the bare NaN that Python and pandas write for a missing value."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if "NaN" not in text:
            raise
        return orjson.loads(_STRING_OR_NAN.sub(lambda found: found[1] or "null", text))


def _parse(text: str, line: int | None, source: Source) -> Any:
    try:
        return loads(text)
    except orjson.JSONDecodeError as error:
        cause = f"this is not valid JSON ({error.msg}, at column {error.colno})"
        remedy = "Put one whole JSON object on each line." if line else "Correct it."
        raise source.error(line or error.lineno, cause, remedy) from None


def _require_object(record: Any, line: int | None, source: Source) -> Record:
    if type(record) is not dict:
        raise source.error(line, "this is not a JSON object", 'Write each as {"text": "..."}.')
    return record


# Serialises a value as one line of JSON.
dumps = partial(orjson.dumps, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY)


def write_list(
    items: Iterable[Record], stream: IO[bytes], opening: bytes = b"[", closing: bytes = b"]"
) -> None:
    """Write a JSON list with an item on each line, holding one item in memory at a time."""
    stream.write(opening)
    for number, item in enumerate(items):
        stream.write((b",\n" if number else b"\n") + dumps(item)[:-1])
    stream.write(b"\n" + closing + b"\n")

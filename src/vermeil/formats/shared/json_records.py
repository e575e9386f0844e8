"""Reads and writes JSON objects, in JSON Lines or in a file that is one JSON value."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

import orjson

from vermeil.corpus.schemes import parse_tag
from vermeil.errors import InputError
from vermeil.files.limits import MAX_LINE_CHARACTERS
from vermeil.files.source import Source

Record = dict[str, Any]

_SAMPLE_RECORDS = 500
_CONTINUED_LINE = re.compile(r'\{(?:[^\n]*[,\[{:])?[ \t]*\n\s*+(?!\{\s*")|\{[^\n]*[\[:][ \t]*\n')
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_TEXT_KEYS = {"text", "tokens", "words", "tokenized_text", "sentence", "content"}
_STRUCTURE_KEYS = {"passages", "%FEATURE_STRUCTURES"}  # of BioC and UIMA, which are single records
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN')


def is_json_lines(source: Source) -> bool:
    """Return whether the file has a JSON object on each line."""
    source.require_unicode("JSON")
    head = source.head.lstrip()
    if _CONTINUED_LINE.match(head):
        return False
    if not head or (source.suffix in (".jsonl", ".ndjson") and not head.startswith("[")):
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
    for value in _top_level_values(source):
        for record in _unwrap(value):
            yield None, _require_object(as_record(record), None, source)


def _top_level_values(source: Source) -> list[Any]:
    """Return the file's one JSON value, or the values that follow one another in it."""
    text = source.whole_text()
    try:
        return [_parse(text, None, source)]
    except InputError as error:
        values, at, decoder = [], 0, json.JSONDecoder()  # unlike orjson, it says where a value ends
        while (at := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            try:
                end = decoder.raw_decode(text, at)[1]
                values.append(loads(text[at:end]))
            except (ValueError, RecursionError) as fault:
                if not values:
                    raise error from None
                line = (
                    getattr(fault, "lineno", 1) if isinstance(fault, json.JSONDecodeError) else None
                )
                cause = f"this is not valid JSON ({getattr(fault, 'msg', 'nested too deeply')})"
                raise source.error(line, cause, "Correct it.") from None
            at = end
        return values


def unzip_tagged_words(value: Any) -> Record | None:
    """Convert a sentence such as `[["Mira", "B-PER"], ["left", "O"]]` to tokens and tags."""
    is_tagged = type(value) is list and all(
        type(item) is list
        and len(item) > 1
        and set(map(type, item)) == {str}
        and parse_tag(item[-1])
        for item in value
    )
    if not (value and is_tagged) or (len(value) == 2 and all(map(parse_tag, value[1]))):
        return None
    return {"tokens": [item[0] for item in value], "ner_tags": [item[-1] for item in value]}


def as_record(value: Any) -> Any:
    """Convert spaCy's `[text, {"entities": ...}]`, or `[tokens, tags]`, to a record."""
    if tagged := unzip_tagged_words(value):
        return tagged
    if type(value) not in (list, tuple) or len(value) != 2:
        return value
    first, second = value
    if type(first) is str and type(second) in (dict, list):
        return (
            {**second, "text": first}
            if type(second) is dict
            else {"text": first, "entities": second}
        )
    is_words = type(first) is list and all(type(word) is str for word in first)
    return {"tokens": first, "tags": second} if is_words and type(second) is list else value


def _unwrap(value: Any) -> list[Any]:
    """Return the records in a value: itself, its items, or those of the one list of texts inside it."""
    if type(value) is list:
        return [value] if as_record(value) is not value else [v for v in value if v is not None]
    if type(value) is dict and not value.keys() & {*_TEXT_KEYS, *_STRUCTURE_KEYS}:
        inner = [own for own in value.values() if type(own) in (list, dict)]
        found = [own for own in map(_unwrap, inner) if own and _is_text_record(own[0])]
        if len(found) == 1 and not any(type(own) is str and " " in own for own in value.values()):
            return found[0] if found[0] != [value.get("data")] else [value]
    return [value]


def _is_text_record(value: Any) -> bool:
    record = as_record(value)
    return type(record) is dict and bool(record.keys() & _TEXT_KEYS) and "start" not in record


def to_json_value(value: Any) -> Any:
    """Convert a cell to a JSON value, dropping the nulls that Arrow puts in absent fields."""
    if isinstance(value, dict):
        return {str(key): to_json_value(own) for key, own in value.items() if own is not None}
    if isinstance(value, list | tuple):
        return list(map(to_json_value, value))
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    return value if value is None or isinstance(value, str | int | float) else str(value)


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

"""Rows of a dataset or a data frame as documents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from vermeil.corpus import Corpus, Document
from vermeil.corpus.schemes import parse_tag
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.formats import native
from vermeil.formats.shared import sheets
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.standoff import SpanResolver, locate, spaced
from vermeil.formats.shared.tags import TagReader
from vermeil.settings.files import ReadOptions

SENTENCE_NUMBER = "sentence_number"  # above 0 where a row continues the document before it
ClassNames = Mapping[str, Sequence[str]]

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")
_POS_COLUMNS = ("pos_tags", "pos")


def corpora_of(
    rows: Iterable[Record], names: ClassNames, placing: SpanResolver
) -> Iterator[Corpus]:
    """`names` gives the meaning of the numbers in each column of class labels."""
    rows = iter(rows)
    start = list(islice(rows, 1000))
    if not start:
        return
    words = next((name for name in ("tokens", "words") if _first_item(start, name, str)), None)
    if words is None or "spans" in start[0]:
        yield from _texts(chain(start, rows), list(start[0]), placing)
        return
    column = _tag_column(start, words, names, placing)
    documents = (
        _document(group, words, column, names, placing) for group in _grouped(chain(start, rows))
    )
    yield from TagReader(placing.where, placing.tally or DataNotes()).annotate_documents(documents)


def _first_item(rows: list[Record], column: str, kind: type) -> Any:
    values = (row.get(column) for row in rows)
    first = next((value[0] for value in values if isinstance(value, list) and value), None)
    return [first] if isinstance(first, kind) else None


def _tag_column(
    rows: list[Record], words: str, names: ClassNames, placing: SpanResolver
) -> str | None:
    columns, chosen = list(rows[0]), placing.option("column")
    if chosen is not None:
        if str(chosen).isdecimal() and 0 < int(chosen) <= len(columns):
            return columns[int(chosen) - 1]
        if chosen not in columns:
            cause = f"there is no column {chosen!r} among {', '.join(columns)}"
            raise InputError.at(placing.where, None, cause, "Give --column one of them.")
        return chosen

    def holds_tags(column: str) -> bool:
        values = names.get(column) or _first_item(rows, column, str) or ()
        return column != words and isinstance(rows[0][column], list) and any(map(parse_tag, values))

    conventional = (name for name in _TAG_COLUMNS if name in columns)
    return next(chain(conventional, filter(holds_tags, reversed(columns))), None)


def _grouped(rows: Iterable[Record]) -> Iterator[list[Record]]:
    group: list[Record] = []
    for row in rows:
        continues = (
            group
            and row.get("id") == group[-1].get("id")
            and row.get(SENTENCE_NUMBER) == (group[-1].get(SENTENCE_NUMBER) or 0) + 1
        )
        if group and not continues:
            yield group
            group = []
        group.append(row)
    if group:
        yield group


def _named(group: list[Record], column: str, words: str, names: ClassNames) -> list[Any]:
    values: list[Any] = []
    for row in group:
        own = [None] * len(row[words]) if row.get(column) is None else row[column]
        if len(own) != len(row[words]):
            raise ValueError(
                f"row {row.get('id', '')} has {len(own)} {column} for {len(row[words])} tokens"
            )
        values += own
    classes = names.get(column)
    return (
        values if classes is None else [None if v is None or v < 0 else classes[v] for v in values]
    )


def _document(
    group: list[Record], words: str, column: str | None, names: ClassNames, placing: SpanResolver
) -> tuple[Document, list[str | None] | None]:
    sentences = [[word if word.strip() else "_" for word in row[words]] for row in group]
    text, tokens, lines = spaced(sentences)
    given = "".join(row.get("text") or "" for row in group if isinstance(row.get("text"), str))
    if given and (found := locate(list(chain(*sentences)), given)) is not None:
        moved = dict(zip(chain(*tokens), chain(*found), strict=True))
        text, tokens, lines = given, found, [(moved[a], moved[b]) for a, b in lines]
    tags = _named(group, column, words, names) if column else None
    if tags and not all(tag is None or isinstance(tag, str) for tag in tags):
        cause = f'"{column}" holds numbers, and the file does not say which tags they stand for'
        raise InputError.at(
            placing.where,
            None,
            cause,
            "Save it as Parquet with its ClassLabel feature, or write the tags as strings.",
        )
    first = group[0]
    pos_column = next((name for name in _POS_COLUMNS if name in first and name != column), None)
    pos = _named(group, pos_column, words, names) if pos_column else []
    identifier = first.get(placing.option("id_field") or "id")
    document = Document(
        text,
        id=None if identifier is None else str(identifier),
        annotator=str(first.get("annotator") or "") or None,
        tokens=tokens,
        pos=pos if pos and all(isinstance(tag, str) for tag in pos) else None,
        sentences=lines,
    )
    return document, None if all(row.get(column or "") is None for row in group) else tags


def _texts(rows: Iterator[Record], columns: list[str], placing: SpanResolver) -> Iterator[Corpus]:
    text, identifier = sheets.columns_of(columns, placing.reading or {})
    if not text:
        raise sheets.no_text_column(columns, placing)
    sheets.check_id_column(identifier, columns, placing)
    reading = ReadOptions(skip_bad_spans=placing.option("skip_bad_spans"))
    while some := list(islice(rows, 2000)):
        records = []
        for row in some:
            record = {name: plain(value) for name, value in row.items() if value is not None}
            parts = [record.pop(columns[i], None) for i in text]
            record["id"] = None if identifier is None else record.pop(columns[identifier], None)
            record["text"] = sheets.joined_text(parts)
            records.append(record)
        kept = [r for r in records if r["text"] or "spans" in r]
        placing.note("Left out {} with no text", "row", len(records) - len(kept))
        yield native.from_records(kept, reading, placing.where, placing.tally)


def plain(value: Any) -> Any:
    """A value that JSON can hold. Arrow fills the absent fields of an object with nulls."""
    if isinstance(value, dict):
        return {str(key): plain(own) for key, own in value.items() if own is not None}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return value if value is None or isinstance(value, str | int | float) else str(value)

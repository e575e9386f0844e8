"""Hugging Face datasets, saved as Parquet, Arrow or JSON.

A row holds either a sentence's `tokens` and `ner_tags`, or a plain text.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import orjson

from vermeil.corpus import Corpus, Document, schemes
from vermeil.corpus.schemes import parse_tag
from vermeil.errors import InputError, require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats import native
from vermeil.formats.shared import json_records, sheets
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.standoff import SpanResolver, locate, spaced
from vermeil.formats.shared.tags import TagReader, count_selections, tagged
from vermeil.settings.files import ReadOptions, WriteOptions

SENTENCE_NUMBER = "sentence_number"  # above 0 where a row continues the document before it
ClassNames = Mapping[str, Sequence[str]]

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")
_POS_COLUMNS = ("pos_tags", "pos")
HOLDS = Holds(annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True)
_UNLABELLED = -1
_COLUMNS = ("id", SENTENCE_NUMBER, "text", "tokens", "ner_tags", "pos_tags", "annotator")


def read_rows(rows: Iterable[Record], names: ClassNames, placing: SpanResolver) -> Iterator[Corpus]:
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
            record = {
                name: to_json_value(value) for name, value in row.items() if value is not None
            }
            parts = [record.pop(columns[i], None) for i in text]
            record["id"] = None if identifier is None else record.pop(columns[identifier], None)
            record["text"] = sheets.joined_text(parts)
            records.append(record)
        kept = [r for r in records if r["text"] or "spans" in r]
        placing.note("Left out {} with no text", "row", len(records) - len(kept))
        yield native.from_records(kept, reading, placing.where, placing.tally)


def to_json_value(value: Any) -> Any:
    """A value that JSON can hold. Arrow fills the absent fields of an object with nulls."""
    if isinstance(value, dict):
        return {str(key): to_json_value(own) for key, own in value.items() if own is not None}
    if isinstance(value, list | tuple):
        return list(map(to_json_value, value))
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    return value if value is None or isinstance(value, str | int | float) else str(value)


def read_table(schema: Any, batches: Iterable[Any], placing: SpanResolver) -> Iterator[Corpus]:
    described = orjson.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    names = {}
    for column, feature in described.get("info", {}).get("features", {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature")
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            names[column] = inner["names"]
    records = (row for batch in batches for row in batch.to_pylist())
    return read_rows(records, names, placing)


def _columns(
    batch: Corpus, numbers: dict[str, int], writing: WriteOptions, tally: DataNotes
) -> dict[str, list[Any]]:
    """A row for each sentence. The rows' texts add up to the document's."""
    tags = tagged(batch, writing, tally)
    count_selections(batch, tally)
    tokens = tags.flat.tokens
    used = np.bincount(tags.ids, minlength=len(tags.names)) > 0
    own = [
        numbers.setdefault(name, len(numbers)) if met else 0
        for name, met in zip(tags.names, used, strict=True)
    ]
    ner = np.where(tags.known, np.array(own)[tags.ids], _UNLABELLED).tolist()
    words = np.array(tokens.words, object)[tokens.vocabulary.ids].tolist()
    pos = np.array([*batch.tokens.labels, None], object)[tokens.given_pos()].tolist()
    table = []
    for doc, (name, (first, last)) in enumerate(
        zip(batch.written_ids(), pairwise(tokens.doc_bounds.tolist()), strict=True)
    ):
        text, openers = batch.texts[doc], np.flatnonzero(tokens.opens[first:last])[1:] + first
        cuts = pairwise([0, *(tokens.start[openers] - batch.base[doc]).tolist(), len(text)])
        for number, ((a, b), (start, end)) in enumerate(
            zip(pairwise([first, *openers.tolist(), last]), cuts, strict=True)
        ):
            own_tags = ner[a:b] if a < b or batch.annotated[doc] else None
            own_pos = None if None in pos[a:b] or a == b else pos[a:b]
            table.append(
                (
                    name,
                    number,
                    text[start:end],
                    words[a:b],
                    own_tags,
                    own_pos,
                    batch.annotators[doc],
                )
            )
    return dict(zip(_COLUMNS, map(list, zip(*table, strict=True)), strict=True))


def _class_names(met: Iterable[str], writing: WriteOptions) -> list[str]:
    """Every tag of every label in a fixed order, so that files with the same labels agree."""
    prefixes = schemes.scheme_named(writing.get("scheme") or "iob2").prefixes
    labels = sorted({tag[2:] for tag in met if tag != "O"})
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in dict.fromkeys(prefixes))]


def to_table(batches: Iterable[Corpus], writing: WriteOptions, tally: DataNotes) -> Any:
    """The whole table at once, because its schema has to name every tag."""
    pa = require("pyarrow", "arrow")
    string, strings = pa.string(), pa.list_(pa.string())
    types = (string, pa.int32(), string, strings, pa.list_(pa.int64()), strings, string)
    schema, numbers = pa.schema(zip(_COLUMNS, types, strict=True)), {"O": 0}
    parts = [
        pa.RecordBatch.from_pydict(_columns(batch, numbers, writing, tally), schema)
        for batch in batches
    ]
    names = _class_names(numbers, writing)
    final = np.array([*map(names.index, numbers), _UNLABELLED])
    table = pa.Table.from_batches(parts, schema)
    renumbered = [
        pa.ListArray.from_arrays(part.offsets, final[part.values.to_numpy()], mask=part.is_null())
        for part in table["ner_tags"].chunks
    ]
    table = table.set_column(
        _COLUMNS.index("ner_tags"), "ner_tags", pa.chunked_array(renumbered, types[4])
    )
    table = table.drop_columns(
        [name for name in _COLUMNS[5:] if table[name].null_count == len(table)]
    )
    value = {"dtype": "string", "_type": "Value"}
    features: dict[str, Any] = {
        field.name: {"feature": value, "_type": "Sequence"}
        if field.type == strings
        else {**value, "dtype": str(field.type)}
        for field in table.schema
    }
    features["ner_tags"] = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}
    return table.replace_schema_metadata(
        {"huggingface": orjson.dumps({"info": {"features": features}})}
    )


def read_json(source: Source) -> Iterator[Corpus]:
    return read_rows(
        (row for _, row in json_records.records(source)), {}, SpanResolver.for_source(source)
    )


def read_parquet(source: Source) -> Iterator[Corpus]:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    with source.expecting("Parquet", also=(pa.ArrowException, OSError)), source.binary() as stream:
        file = parquet.ParquetFile(stream)
        yield from read_table(
            file.schema_arrow, file.iter_batches(2000), SpanResolver.for_source(source)
        )


def write_parquet(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    table = to_table(batches, writing, tally)
    with atomic_write(output) as stream:
        require("pyarrow.parquet", "arrow").write_table(table, stream, row_group_size=10_000)


def read_arrow(source: Source) -> Iterator[Corpus]:
    pa = require("pyarrow", "arrow")

    def checked(batch: Any) -> Any:
        batch.validate(full=True)  # Arrow trusts the offsets in a file unless told not to
        return batch

    with (
        source.expecting("Arrow", also=(pa.ArrowException, OSError, MemoryError)),
        source.binary() as stream,
    ):
        if source.magic.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = batches = pa.ipc.open_stream(stream)
        yield from read_table(reader.schema, map(checked, batches), SpanResolver.for_source(source))


def write_arrow(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    table, ipc = to_table(batches, writing, tally), require("pyarrow.ipc", "arrow")
    opener = ipc.new_file if str(output).lower().endswith(".feather") else ipc.new_stream
    with atomic_write(output) as stream, opener(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=10_000)

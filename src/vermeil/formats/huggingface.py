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
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import SpanResolver, find_in_order, join_tokens
from vermeil.formats.shared.tags import TagReader, encode_tags, note_lost_selections
from vermeil.settings.files import ReadOptions, WriteOptions

SENTENCE_NUMBER = "sentence_number"  # above 0 where a row continues the document before it
ClassNames = Mapping[str, Sequence[str]]

_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")
_POS_COLUMNS = ("pos_tags", "pos")
CAPABILITIES = Capabilities(
    annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True
)
_UNLABELLED = -1
_SAMPLE_ROWS = 1000
_BATCH_ROWS = 2000
_WRITTEN_BATCH_ROWS = 10_000
_COLUMNS = ("id", SENTENCE_NUMBER, "text", "tokens", "ner_tags", "pos_tags", "annotator")


def read_rows(
    rows: Iterable[Record], names: ClassNames, resolver: SpanResolver
) -> Iterator[Corpus]:
    """Read the rows of a dataset or data frame. `names` lists each column's class labels."""
    rows = iter(rows)
    start = list(islice(rows, _SAMPLE_ROWS))
    if not start:
        return
    words = next((name for name in ("tokens", "words") if _first_item(start, name, str)), None)
    if words is None or "spans" in start[0]:
        yield from _read_texts(chain(start, rows), list(start[0]), resolver)
        return
    column = _tag_column(start, words, names, resolver)
    documents = (
        _parse_document(group, words, column, names, resolver)
        for group in _group_by_document(chain(start, rows))
    )
    yield from TagReader(resolver.where, resolver.notes or DataNotes()).annotate_documents(
        documents
    )


def _first_item(rows: list[Record], column: str, kind: type) -> Any:
    """Return the first item of a list column, in a list, or None if it is not of this `kind`."""
    values = (row.get(column) for row in rows)
    first = next((value[0] for value in values if isinstance(value, list) and value), None)
    return [first] if isinstance(first, kind) else None


def _tag_column(
    rows: list[Record], words: str, names: ClassNames, resolver: SpanResolver
) -> str | None:
    """Return the chosen column, or one with a usual name, or the last that holds tags."""
    columns, chosen = list(rows[0]), resolver.option("column")
    if chosen is not None:
        if str(chosen).isdecimal() and 0 < int(chosen) <= len(columns):
            return columns[int(chosen) - 1]
        if chosen not in columns:
            cause = f"there is no column {chosen!r} among {', '.join(columns)}"
            raise InputError.at(resolver.where, None, cause, "Give `column=...` one of them.")
        return chosen

    def holds_tags(column: str) -> bool:
        values = names.get(column) or _first_item(rows, column, str) or ()
        return column != words and isinstance(rows[0][column], list) and any(map(parse_tag, values))

    conventional = (name for name in _TAG_COLUMNS if name in columns)
    return next(chain(conventional, filter(holds_tags, reversed(columns))), None)


def _group_by_document(rows: Iterable[Record]) -> Iterator[list[Record]]:
    """Group the consecutive rows that are sentences of one document."""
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


def _token_values(group: list[Record], column: str, words: str, names: ClassNames) -> list[Any]:
    """Return a column's value for each token, with class numbers replaced by their names."""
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


def _parse_document(
    group: list[Record], words: str, column: str | None, names: ClassNames, resolver: SpanResolver
) -> tuple[Document, list[str | None] | None]:
    """Return the document that a group of rows makes, and its tags if it has any."""
    sentences = [[word if word.strip() else "_" for word in row[words]] for row in group]
    text, tokens, lines = join_tokens(sentences)
    given = "".join(row.get("text") or "" for row in group if isinstance(row.get("text"), str))
    if given and (found := find_in_order(list(chain(*sentences)), given)) is not None:
        moved = dict(zip(chain(*tokens), chain(*found), strict=True))
        text, tokens, lines = given, found, [(moved[a], moved[b]) for a, b in lines]
    tags = _token_values(group, column, words, names) if column else None
    if tags and not all(tag is None or isinstance(tag, str) for tag in tags):
        cause = f'"{column}" holds numbers, and the file does not say which tags they stand for'
        raise InputError.at(
            resolver.where,
            None,
            cause,
            "Save it as Parquet with its ClassLabel feature, or write the tags as strings.",
        )
    first = group[0]
    pos_column = next((name for name in _POS_COLUMNS if name in first and name != column), None)
    pos = _token_values(group, pos_column, words, names) if pos_column else []
    identifier = first.get(resolver.option("id_field") or "id")
    document = Document(
        text,
        id=None if identifier is None else str(identifier),
        annotator=str(first.get("annotator") or "") or None,
        tokens=tokens,
        pos=pos if pos and all(isinstance(tag, str) for tag in pos) else None,
        sentences=lines,
    )
    return document, None if all(row.get(column or "") is None for row in group) else tags


def _read_texts(
    rows: Iterator[Record], columns: list[str], resolver: SpanResolver
) -> Iterator[Corpus]:
    """Read rows that hold whole texts, and perhaps the other fields of the native file."""
    text, identifier = sheets.find_columns(columns, resolver.reading or {})
    if not text:
        raise sheets.missing_text_error(columns, resolver)
    sheets.check_id_column(identifier, columns, resolver)
    reading = ReadOptions(skip_bad_spans=resolver.option("skip_bad_spans"))
    while batch_rows := list(islice(rows, _BATCH_ROWS)):
        records = []
        for row in batch_rows:
            record = {
                name: to_json_value(value) for name, value in row.items() if value is not None
            }
            parts = [record.pop(columns[i], None) for i in text]
            record["id"] = None if identifier is None else record.pop(columns[identifier], None)
            record["text"] = sheets.join_cells(parts)
            records.append(record)
        kept = [r for r in records if r["text"] or "spans" in r]
        resolver.note("Left out {} with no text", "row", len(records) - len(kept))
        yield native.from_records(kept, reading, resolver.where, resolver.notes)


def to_json_value(value: Any) -> Any:
    """Convert a cell to a JSON value, dropping the nulls that Arrow puts in absent fields."""
    if isinstance(value, dict):
        return {str(key): to_json_value(own) for key, own in value.items() if own is not None}
    if isinstance(value, list | tuple):
        return list(map(to_json_value, value))
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    return value if value is None or isinstance(value, str | int | float) else str(value)


def read_table(schema: Any, batches: Iterable[Any], resolver: SpanResolver) -> Iterator[Corpus]:
    """Read Arrow record batches, with the class labels that their schema lists."""
    metadata = orjson.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    names = {}
    for column, feature in metadata.get("info", {}).get("features", {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature")
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            names[column] = inner["names"]
    records = (row for batch in batches for row in batch.to_pylist())
    return read_rows(records, names, resolver)


def _to_columns(
    batch: Corpus, numbers: dict[str, int], options: WriteOptions, notes: DataNotes
) -> dict[str, list[Any]]:
    """Return a batch as columns with a row for each sentence, whose texts add up to the document.

    Tags are numbered in the order in which they are met, and `numbers` records this.
    """
    tags = encode_tags(batch, options, notes)
    note_lost_selections(batch, notes)
    tokens = tags.flat.tokens
    used = np.bincount(tags.ids, minlength=len(tags.names)) > 0
    own = [
        numbers.setdefault(name, len(numbers)) if met else 0
        for name, met in zip(tags.names, used, strict=True)
    ]
    ner = np.where(tags.known, np.array(own)[tags.ids], _UNLABELLED).tolist()
    words = np.array(tokens.words, object)[tokens.vocabulary.ids].tolist()
    pos = np.array([*batch.tokens.labels, None], object)[tokens.given_pos()].tolist()
    columns: dict[str, list[Any]] = {name: [] for name in _COLUMNS}
    bounds = tokens.doc_bounds.tolist()
    for doc, name in enumerate(batch.written_ids()):
        text, first, last = batch.texts[doc], bounds[doc], bounds[doc + 1]
        starts = np.flatnonzero(tokens.opens[first:last])[1:] + first  # of the later sentences
        cuts = [0, *(tokens.start[starts] - batch.base[doc]).tolist(), len(text)]
        for number, (a, b) in enumerate(pairwise([first, *starts.tolist(), last])):
            columns["id"].append(name)
            columns[SENTENCE_NUMBER].append(number)
            columns["text"].append(text[cuts[number] : cuts[number + 1]])
            columns["tokens"].append(words[a:b])
            columns["ner_tags"].append(ner[a:b] if a < b or batch.annotated[doc] else None)
            columns["pos_tags"].append(None if None in pos[a:b] or a == b else pos[a:b])
            columns["annotator"].append(batch.annotators[doc])
    return columns


def _class_names(met: Iterable[str], options: WriteOptions) -> list[str]:
    """Return every tag of every label in a fixed order, so that files with the same labels agree."""
    prefixes = schemes.get_scheme(options.get("scheme") or "iob2").prefixes
    labels = sorted({tag[2:] for tag in met if tag != "O"})
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in dict.fromkeys(prefixes))]


def to_table(batches: Iterable[Corpus], options: WriteOptions, notes: DataNotes) -> Any:
    """Return the batches as one Arrow table. It is built whole because its schema lists every tag."""
    pa = require("pyarrow", "arrow")
    string, strings, tag_ids = pa.string(), pa.list_(pa.string()), pa.list_(pa.int64())
    types = (string, pa.int32(), string, strings, tag_ids, strings, string)
    schema, numbers = pa.schema(zip(_COLUMNS, types, strict=True)), {"O": 0}
    parts = [
        pa.RecordBatch.from_pydict(_to_columns(batch, numbers, options, notes), schema)
        for batch in batches
    ]
    names = _class_names(numbers, options)
    final = np.array([*map(names.index, numbers), _UNLABELLED])
    table = pa.Table.from_batches(parts, schema)
    renumbered = [
        pa.ListArray.from_arrays(part.offsets, final[part.values.to_numpy()], mask=part.is_null())
        for part in table["ner_tags"].chunks
    ]
    table = table.set_column(
        _COLUMNS.index("ner_tags"), "ner_tags", pa.chunked_array(renumbered, tag_ids)
    )
    table = table.drop_columns(
        [name for name in ("pos_tags", "annotator") if table[name].null_count == len(table)]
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
    """Read rows of tokens and tags, as `Dataset.to_json` writes them."""
    return read_rows(
        (row for _, row in json_records.read_records(source)), {}, SpanResolver.for_source(source)
    )


def read_parquet(source: Source) -> Iterator[Corpus]:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    with source.expecting("Parquet", also=(pa.ArrowException, OSError)), source.binary() as stream:
        file = parquet.ParquetFile(stream)
        yield from read_table(
            file.schema_arrow, file.iter_batches(_BATCH_ROWS), SpanResolver.for_source(source)
        )


def write_parquet(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    table = to_table(batches, options, notes)
    with atomic_write(output) as stream:
        require("pyarrow.parquet", "arrow").write_table(
            table, stream, row_group_size=_WRITTEN_BATCH_ROWS
        )


def read_arrow(source: Source) -> Iterator[Corpus]:
    """Read the Arrow stream that `save_to_disk` writes, or a Feather file."""
    pa = require("pyarrow", "arrow")

    def validate(batch: Any) -> Any:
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
        yield from read_table(
            reader.schema, map(validate, batches), SpanResolver.for_source(source)
        )


def write_arrow(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    table, ipc = to_table(batches, options, notes), require("pyarrow.ipc", "arrow")
    opener = ipc.new_file if str(output).lower().endswith(".feather") else ipc.new_stream
    with atomic_write(output) as stream, opener(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=_WRITTEN_BATCH_ROWS)

"""Hugging Face datasets, saved as Parquet or Arrow.

Vermeil writes a row of `tokens` and `ner_tags` for each sentence, and reads rows of any shape.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from vermeil.corpus import Corpus, schemes
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.records import BATCH_ROWS, SENTENCE_NUMBER, read_rows
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tags import encode_tags, note_lost_selections
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True
)
_UNLABELLED = -1
_WRITTEN_BATCH_ROWS = 10_000
_COLUMNS = ("id", SENTENCE_NUMBER, "text", "tokens", "ner_tags", "pos_tags", "annotator")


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


def read_parquet(source: Source) -> Iterator[Corpus]:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    with source.expecting("Parquet", also=(pa.ArrowException, OSError)), source.binary() as stream:
        file = parquet.ParquetFile(stream)
        yield from read_table(
            file.schema_arrow, file.iter_batches(BATCH_ROWS), SpanResolver.for_source(source)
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

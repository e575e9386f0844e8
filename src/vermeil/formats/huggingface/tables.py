"""Between Arrow tables, as `datasets` lays them out, and corpora."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from vermeil.corpus import Corpus, schemes
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.formats.huggingface import rows
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tags import count_selections, tagged
from vermeil.settings.files import WriteOptions

HOLDS = Holds(annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True)
_UNLABELLED = -1
_COLUMNS = ("id", rows.SENTENCE_NUMBER, "text", "tokens", "ner_tags", "pos_tags", "annotator")


def corpora_of(schema: Any, batches: Iterable[Any], placing: SpanResolver) -> Iterator[Corpus]:
    described = orjson.loads((schema.metadata or {}).get(b"huggingface", b"{}"))
    names = {}
    for column, feature in described.get("info", {}).get("features", {}).items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature")
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            names[column] = inner["names"]
    records = (row for batch in batches for row in batch.to_pylist())
    return rows.corpora_of(records, names, placing)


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


def table_of(batches: Iterable[Corpus], writing: WriteOptions, tally: DataNotes) -> Any:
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

"""Reads plain Python values as corpora: dictionaries, data frames, datasets and spaCy's `Doc`s."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from vermeil.corpus import Corpus, Document, Span
from vermeil.errors import InputError, UsageError
from vermeil.files.notes import DataNotes
from vermeil.formats.shared import sheets
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions


def is_table(value: object) -> bool:
    """Return whether the value is a data frame, a dataset, or a column of texts from one."""
    if _is_from(value, "pandas", "Series"):  # A column may also list files.
        return not all(isinstance(v, os.PathLike | str) and os.path.lexists(v) for v in value)  # type: ignore[attr-defined]
    return (
        _is_from(value, "pandas", "DataFrame")
        or _is_from(value, "datasets", "Dataset", "DatasetDict", "Column")
        or _is_from(value, "pyarrow", "Table")
        or _is_from(value, "polars", "DataFrame")
    )


def is_one_value(value: object) -> bool:
    """Return whether the value is one document or one table, although it may be iterable."""
    singles = (str, bytes, os.PathLike, Document, Corpus, Mapping)
    return (
        isinstance(value, singles)
        or _is_doc(value)
        or is_table(value)
        or not isinstance(value, Iterable)
    )


def _is_from(value: object, package: str, *names: str) -> bool:
    """Test for a class of an optional package, without importing it."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == package
        for kind in type(value).__mro__
    )


def _is_doc(value: object) -> bool:
    return _is_from(value, "spacy", "Doc")


def read_values(values: Any, reading: ReadOptions | None = None) -> Corpus:
    """Return one value, or any mixture of values, as a corpus. Here a string is a text."""
    notes, parts = DataNotes(), []
    for reader, run in groupby([values] if is_one_value(values) else values, _reader_for):
        resolver = SpanResolver(
            "data frame" if reader is _tables else "corpus", reading or {}, notes
        )
        try:
            parts += reader(list(run), resolver)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError.at(resolver.where, None, str(error), "Correct that row.") from error
    notes.report()
    return Corpus.concat(parts)


def _reader_for(value: object) -> Any:
    if isinstance(value, str | Document):
        return _documents
    if type(value) is dict and not _is_columns(value):
        return _records
    if isinstance(value, Corpus) or is_table(value) or _is_columns(value):
        return _tables
    if isinstance(value, Mapping) or _is_pair(value):
        return _records
    if _is_doc(value):
        return _spacy_docs
    if isinstance(value, os.PathLike):
        raise UsageError(f"{value} is a path. Read it with vermeil.read({os.fspath(value)!r}).")
    raise UsageError(
        f"{value!r:.60} is not a document. Give a text, a Document, a data frame, or a dictionary "
        'such as {"text": "Ada left."} or {"tokens": ["Ada", "left"]}.'
    )


def _is_columns(value: object) -> bool:
    """Return whether the value is like `{"text": ["Ada left.", "It rained."]}`."""
    is_record = not isinstance(value, Mapping) or not isinstance(value.get("text"), list)
    return not is_record and all(isinstance(column, list) for column in value.values())  # type: ignore[attr-defined]


def _is_pair(value: object) -> bool:
    """Return whether the value is a text and its spans, as in spaCy's training examples."""
    is_two = isinstance(value, tuple | list) and len(value) == 2
    return is_two and isinstance(value[0], str) and isinstance(value[1], Mapping | list)  # type: ignore[index]


def _documents(items: list[Any], resolver: SpanResolver) -> Iterator[Corpus]:
    yield Corpus.of(items)


def _spacy_docs(docs: list[Any], resolver: SpanResolver) -> Iterator[Corpus]:
    from vermeil.formats import docbin

    yield docbin.docs_to_corpus(docs, "spaCy", resolver.notes or DataNotes(), None)


def _records(items: Sequence[Any], resolver: SpanResolver) -> Iterator[Corpus]:
    from vermeil.formats import records
    from vermeil.formats.shared.json_records import to_json_value

    return records.read_rows([to_json_value(_as_record(item)) for item in items], {}, resolver)


def _as_record(item: Any) -> dict[str, Any]:
    if not isinstance(item, Mapping):
        text, spans = item
        item = {
            "text": text,
            "spans": spans.get("entities") if isinstance(spans, Mapping) else spans,
        }
    record = {str(name): value for name, value in item.items()}
    if isinstance(record.get("spans"), list | tuple):
        record["spans"] = list(map(_as_span_record, record["spans"]))
    return record


def _as_span_record(span: Any) -> Any:
    from vermeil.formats.native.writing import span_record

    if isinstance(span, tuple | list):
        return dict(zip(("start", "end", "label"), span, strict=False))
    return span_record(span) if isinstance(span, Span) else span


def _tables(tables: list[Any], resolver: SpanResolver) -> Iterator[Corpus]:
    from vermeil.formats import huggingface

    for table in tables:
        if isinstance(table, Corpus):
            yield table
        elif _is_from(table, "datasets", "DatasetDict"):
            raise UsageError(f"Choose one split of the dataset: {', '.join(table)}.")
        elif _is_from(table, "datasets", "Dataset"):
            batches, own = table.with_format("arrow").iter(2000), replace(resolver, where="dataset")
            yield from huggingface.read_table(table.features.arrow_schema, batches, own)
        elif _is_from(table, "pyarrow", "Table"):
            yield from huggingface.read_table(table.schema, table.to_batches(), resolver)
        elif rows := _rows_of(table, resolver.reading or {}):
            yield from _records(rows, resolver)


def _rows_of(table: Any, reading: ReadOptions) -> list[dict[str, Any]]:
    if isinstance(table, Mapping):
        return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    if _is_from(table, "datasets", "Column"):
        return [{"text": text} for text in table]
    if _is_from(table, "polars", "DataFrame"):
        return table.to_dicts()
    if table.ndim == 1:
        table = table.to_frame(reading.get("text_field") or "text")
    frame = _with_index_as_column(table, reading)
    return frame.convert_dtypes().astype(object).where(frame.notna(), None).to_dict("records")


def _with_index_as_column(frame: Any, reading: ReadOptions) -> Any:
    """Keep an index other than 0, 1, 2...: as the id if it can be one, and otherwise as a field."""
    index, names = frame.index, [*frame.columns]
    if not any(index.names) and index.tolist() == list(range(len(index))):
        return frame
    if index.name is not None and index.name in names:
        return frame.reset_index(drop=True)
    kept = frame.reset_index(allow_duplicates=True)
    has_id = sheets.find_columns([*kept.columns], reading)[1] is not None or reading.get("id_field")
    if has_id or index.nlevels > 1 or not index.is_unique:
        return kept.loc[:, ~kept.columns.duplicated(keep="last")]
    return frame.reset_index(drop=True).assign(id=list(map(str, index)))

"""Reads the rows of a span table from each kind of file."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from vermeil.corpus import Corpus, Document
from vermeil.errors import require
from vermeil.files.source import Source
from vermeil.formats import delimited, excel
from vermeil.formats.span_table.columns import SpanHeader, find_span_header, table_rows
from vermeil.formats.span_table.documents import to_documents


def is_span_table(source: Source, format_name: str) -> bool:
    """Return whether a file in the format csv, excel or parquet has a row for each span."""
    if format_name == "csv":
        return _delimited_header(source)[1] is not None
    if format_name == "excel":
        return any(find_span_header(rows, source.reading) for rows in excel.peek_sheets(source))
    with _open_parquet(source) as file:
        names = [own.name for own in file.schema_arrow if not own.type.num_fields]  # not lists
        return find_span_header([names], source.reading) is not None


def _delimited_header(source: Source) -> tuple[str, SpanHeader | None]:
    for delimiter in ",\t;|":
        with suppress(csv.Error):
            rows = csv.reader(source.head_lines(), delimiter=delimiter, skipinitialspace=True)
            if header := find_span_header(rows, source.reading):
                return delimiter, header
    return ",", None


def read_csv(source: Source) -> Iterator[Corpus | Document]:
    delimiter, header = _delimited_header(source)
    if header and "written_offsets" in header.columns:  # Offsets count every space and line end.
        numbered = delimited.parse_rows(source, "", delimiter=delimiter)
    else:
        numbered = delimited.table_rows(source, delimiter)
    rows = (list(map(delimited.unescape_formula, row)) for _, row in numbered)
    return to_documents(table_rows(rows, source.name, source.reading), source)


read_tsv = read_csv


def read_excel(source: Source) -> Iterator[Corpus | Document]:
    sheets, tables = excel.read_sheets(source), []
    for number, rows in enumerate(sheets, 1):
        if find_span_header(rows, source.reading):
            name = source.name if len(sheets) == 1 else f"{source.name}, sheet {number}"
            tables.append(table_rows(iter(rows), name, source.reading))
    source.note("Skipped {} with no columns for spans", "sheet", len(sheets) - len(tables))
    return to_documents(chain.from_iterable(tables), source)


@contextmanager
def _open_parquet(source: Source) -> Iterator[Any]:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    with source.expecting("Parquet", also=(pa.ArrowException, OSError)), source.binary() as stream:
        yield parquet.ParquetFile(stream)


def read_parquet(source: Source) -> Iterator[Corpus | Document]:
    def rows(file: Any) -> Iterator[Sequence[str]]:
        yield file.schema_arrow.names
        for batch in file.iter_batches():
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield ["" if cell is None or cell != cell else str(cell) for cell in row]

    with _open_parquet(source) as file:
        yield from to_documents(table_rows(rows(file), source.name, source.reading), source)

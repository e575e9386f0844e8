"""Writes the rows of a span table in each kind of file."""

import csv
import io
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import IO, Any

from vermeil.corpus import Corpus
from vermeil.errors import InputError, require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.formats.delimited import escape_formula
from vermeil.formats.span_table.rows import FIRST_COLUMNS, LAST_COLUMNS, span_rows
from vermeil.settings.files import WriteOptions

_MAX_EXCEL_ROWS, _MAX_EXCEL_CELL = 1_048_576, 32_767
_EXCEL_WIDTHS = {"id": 14, "phrase": 30, "label": 16, "sentence": 80, "text": 40}
# A workbook stores a control character as _xHHHH_, so it must also escape text of that form.
_EXCEL_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass
class _StoredRows:
    """Rows that wait in a temporary file, since the columns are known only after the last one."""

    file: IO[bytes]
    batches: int = 0
    spans: int = 0
    texts_without_spans: int = 0
    used: dict[str, None] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        others = [name for name in self.used if name not in (*FIRST_COLUMNS, *LAST_COLUMNS)]
        last = [name for name in LAST_COLUMNS if name in self.used or name == "text"]
        return [*FIRST_COLUMNS, *others, *last]

    def add(self, batch: Corpus) -> None:
        rows = list(span_rows(batch))
        self.used |= {name: None for row in rows for name, cell in row.items() if cell is not None}
        self.batches += 1
        self.spans += len(batch.spans)
        self.texts_without_spans += int(batch.annotated.sum()) - len(set(batch.spans.doc.tolist()))
        pickle.dump(rows, self.file)

    def cells(self, with_span: bool = True) -> Iterator[list[list[Any]]]:
        """Yield the rows that have a span, or those that have none, one batch at a time."""
        self.file.seek(0)
        columns = self.columns
        for _ in range(self.batches):
            rows = (row for row in pickle.load(self.file) if ("label" in row) == with_span)
            yield [list(map(row.get, columns)) for row in rows]

    def note_texts_without_spans(self, notes: DataNotes) -> None:
        message = "has no row for {} with no span (.xlsx keeps them on a second sheet)"
        notes.add(message, "document", self.texts_without_spans)


@contextmanager
def _stored_rows(batches: Iterable[Corpus], notes: DataNotes) -> Iterator[_StoredRows]:
    with tempfile.TemporaryFile() as file:
        rows = _StoredRows(file)
        for batch in batches:
            rows.add(batch)
            notes.add(
                "left out {} that nobody annotated", "document", int((~batch.annotated).sum())
            )
        yield rows


def _write_delimited(
    delimiter: str,
    batches: Iterable[Corpus],
    output: PathName,
    options: WriteOptions,
    notes: DataNotes,
) -> None:
    with _stored_rows(batches, notes) as rows, atomic_write(output) as stream:
        stream.write("\ufeff".encode())  # the byte-order mark tells Excel that this is UTF-8
        for batch in chain([[rows.columns]], rows.cells()):
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC).writerows(
                [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
                for row in batch
            )
            stream.write(buffer.getvalue().encode())
        rows.note_texts_without_spans(notes)


write_csv, write_tsv = partial(_write_delimited, ","), partial(_write_delimited, "\t")


def write_parquet(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    types = dict.fromkeys(("start", "end", "text_start"), pa.int64()) | {"score": pa.float64()}
    with _stored_rows(batches, notes) as rows, atomic_write(output) as stream:
        schema = pa.schema((name, types.get(name, pa.string())) for name in rows.columns)
        with parquet.ParquetWriter(stream, schema) as writer:
            for batch in filter(None, rows.cells()):
                writer.write_table(pa.table(list(zip(*batch, strict=True)), schema=schema))
        rows.note_texts_without_spans(notes)


def write_excel(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    """Write a sheet of spans, and a second sheet of the texts in which there are none."""
    book = require("openpyxl", "excel").Workbook(write_only=True)
    with _stored_rows(batches, notes) as rows:
        _check_excel_limits(rows, output)
        _fill_sheet(book.create_sheet("spans"), rows.columns, rows.cells())
        if rows.texts_without_spans:
            _fill_sheet(book.create_sheet("no spans"), rows.columns, rows.cells(with_span=False))
    with atomic_write(output) as stream:
        book.save(stream)


def _escape_for_excel(text: str) -> str:
    return _EXCEL_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _check_excel_limits(rows: _StoredRows, output: PathName) -> None:
    remedy = "Write .csv or .parquet instead."
    if max(rows.spans, rows.texts_without_spans) >= _MAX_EXCEL_ROWS:
        raise InputError.at(output, None, f"a sheet holds only {_MAX_EXCEL_ROWS:,} rows", remedy)
    for row in chain.from_iterable(chain(rows.cells(), rows.cells(with_span=False))):
        for cell in row:
            is_long = isinstance(cell, str) and len(cell) > _MAX_EXCEL_CELL // len("_x0000_")
            if is_long and len(_escape_for_excel(cell).encode("utf-16-le")) > 2 * _MAX_EXCEL_CELL:
                cause = f"document {row[0]!r} needs a cell of over {_MAX_EXCEL_CELL:,} characters"
                raise InputError.at(output, None, cause, remedy)


def _fill_sheet(sheet: Any, columns: list[str], batches: Iterable[list[list[Any]]]) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter

    def as_cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, _escape_for_excel(value))
        cell.data_type, cell.number_format = "s", "@"  # text, now and after it is edited
        return cell

    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A:{get_column_letter(len(columns))}"
    for number, name in enumerate(columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = _EXCEL_WIDTHS.get(name, 11)
    for row in chain([columns], chain.from_iterable(batches)):
        sheet.append(list(map(as_cell, row)))

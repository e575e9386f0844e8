"""Excel and OpenDocument workbooks, with a row for each text on every sheet that has a text column."""

import zipfile
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from vermeil.corpus import Corpus
from vermeil.errors import require
from vermeil.files.limits import MAX_WHOLE_FILE_SIZE, max_unpacked_bytes
from vermeil.files.source import Source
from vermeil.formats import records
from vermeil.formats.shared import sheets

Sheets = list[list[list[str]]]  # the cells of each row of each sheet

_peeked: WeakKeyDictionary[Source, Sheets] = WeakKeyDictionary()


def _cell_text(value: object) -> str:
    """Return a cell as text. A workbook stores the id 123 as 123.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def peek_sheets(source: Source) -> Sheets:
    """Do what `read_sheets` does, and keep the result in case this workbook is the next to be read."""
    _peeked.clear()
    _peeked[source] = tables = read_sheets(source)
    return tables


def read_sheets(source: Source) -> Sheets:
    """Return the cells of each sheet that is not empty."""
    if (peeked := _peeked.pop(source, None)) is not None:
        return peeked
    calamine = require("python_calamine", "excel")
    with source.expecting("Excel data", also=(calamine.CalamineError, zipfile.BadZipFile)):
        if zipfile.is_zipfile(source.stored):
            limit = min(max_unpacked_bytes(source.stored.stat().st_size), 4 * MAX_WHOLE_FILE_SIZE)
            with zipfile.ZipFile(source.stored) as zipped:
                if sum(entry.file_size for entry in zipped.infolist()) > limit:
                    cause = f"it unpacks to more than {limit:,} bytes"
                    raise source.error(None, cause, "Save the texts as CSV.")
        with source.binary() as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        tables = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        )
        return [[list(map(_cell_text, row)) for row in table] for table in tables if table]


def read(source: Source) -> Iterator[Corpus]:
    tables = read_sheets(source)
    headers = [sheets.find_header(table, source.reading) for table in tables]
    if tables and not any(headers):
        headers[0] = sheets.default_header(tables[0], source)
    source.note("Skipped {} with no text column", "sheet", headers.count(None))
    for table, header in zip(tables, headers, strict=True):
        if header:
            rows = enumerate(table[header.row + 1 :], header.row + 2)
            yield from records.read_table(rows, header, source)

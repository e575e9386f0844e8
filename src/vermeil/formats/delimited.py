"""CSV and TSV: a row for each text.

Vermeil's own tables start with the columns `id`, `text` and `spans`, and are read back whole.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import orjson

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source, file_suffix
from vermeil.formats import native, records
from vermeil.formats.shared import sheets
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions, WriteOptions

CAPABILITIES = Capabilities(
    annotators=True, scores=True, fragments=True, span_fields=True, unannotated=True, partial=True
)
_WRITTEN_COLUMNS = ["id", "text", "spans", "annotator", "asked"]
_JSON_COLUMNS = ("spans", "asked")
_MIN_REGULAR_ROWS = 0.8  # the share of a table's rows that are as wide as its header
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")


def escape_formula(cell: str) -> str:
    """Put a quote before a cell that a spreadsheet would otherwise run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Remove the quote that protects a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _delimiters(source: Source) -> str:
    """Return the possible delimiters, with the most likely first."""
    return ",\t;|" if source.suffix == ".csv" else "\t,;|"


def _first_rows(source: Source, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    lines = (line + "\n" for line in source.head_lines())
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            rows.append(row)
            if len(rows) == sheets.MAX_HEADER_ROW:
                break
    return rows


def _find_header(source: Source, reading: ReadOptions) -> tuple[str, sheets.Header] | None:
    """Return the delimiter and the header, if one of the first rows names the text column."""
    found = [(d, sheets.find_header(_first_rows(source, d), reading)) for d in _delimiters(source)]
    named = [(delimiter, header) for delimiter, header in found if header]
    return max(named, key=lambda pair: (-pair[1].row, len(pair[1].names)), default=None)


def has_header(source: Source) -> bool:
    """Return whether the file starts with a header and rows of the same width."""
    found = _find_header(source, source.reading)
    if not found or found[1].row or len(found[1].names) < 2:
        return False
    rows = filter(None, _first_rows(source, found[0]))
    widths = [len(row) == len(found[1].names) for row in rows]
    return sum(widths) > max(1, _MIN_REGULAR_ROWS * len(widths))


def has_annotated_cells(source: Source) -> bool:
    """Return whether the file is a table in which one cell holds all the tags or spans of a text."""
    if source.suffix not in (".csv", ".tsv", ".tab"):  # a folder may hold a million texts
        names = re.split("[\t,;|]", source.head.partition("\n")[0].replace('"', ""))
        if not ("tokens" in names or sheets.find_columns(names[:50], source.reading)[0]):
            return False
    if not (found := _find_header(source, source.reading)) or len(found[1].names) < 2:
        return False
    rows = _first_rows(source, found[0])[found[1].row + 1 :]
    sample = [
        records.table_record(row, found[1]) for row in rows if len(row) == len(found[1].names)
    ]
    return 2 * len(sample) > len(rows) and records.has_own_shape(sample, SpanResolver(source.name))


def _find_layout(source: Source) -> tuple[str, sheets.Header]:
    """Return the delimiter and the header, making up a header if the table has none."""
    if found := _find_header(source, source.reading):
        return found

    def regular_width(delimiter: str) -> int:
        widths = sorted(len(row) for row in _first_rows(source, delimiter) if row) or [0]
        return widths[len(widths) // 4]

    delimiter = max(_delimiters(source), key=regular_width)
    return delimiter, sheets.default_header(_first_rows(source, delimiter), source)


def parse_rows(
    source: Source, newline: str | None, **dialect: Any
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line."""
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    lines = (line for _, block in source.blocks(newline) for line in io.StringIO(block, newline=""))
    reader = csv.reader(lines, strict=True, **dialect)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = 'Close each quoted cell, and write a quotation mark inside one as "".'
        raise source.error(line, f"the row cannot be read ({error})", remedy) from error


def _quotes_cells(source: Source) -> bool:
    """Return whether quotes in a TSV file enclose cells. Scripts often write them as plain text."""
    csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)
    lines = (line + "\n" for _, line in source.lines())
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def table_rows(source: Source, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line number. A quoted cell may follow spaces."""
    has_quotes = any('"' in block for _, block in source.blocks())
    if has_quotes and (delimiter != "\t" or _quotes_cells(source)):
        return parse_rows(source, None, delimiter=delimiter, skipinitialspace=True)
    lines = chain.from_iterable(block[:-1].split("\n") for _, block in source.blocks())
    return enumerate(map(str.split, lines, repeat(delimiter)), 1)


def read(source: Source) -> Iterator[Corpus | Document]:
    delimiter, header = _find_layout(source)
    if header.names == _WRITTEN_COLUMNS and not source.reading.get("text_field"):
        yield from _read_annotated(
            islice(parse_rows(source, "", delimiter=delimiter), header.row + 1, None), source
        )
        return
    # Spaces that open a cell are part of its text, unless the header has them too.
    spaced = any(f"{delimiter} " in line for line in source.head_lines()[header.row :][:1])
    quoting = csv.QUOTE_MINIMAL if delimiter != "\t" or _quotes_cells(source) else csv.QUOTE_NONE
    rows = parse_rows(source, None, delimiter=delimiter, quoting=quoting, skipinitialspace=spaced)

    def checked_rows() -> Iterator[tuple[int, list[str]]]:
        for line, row in islice(rows, header.row + 1, None):
            if len(header.names) == 1:
                row = [delimiter.join(row).rstrip(delimiter)] if len(row) > 1 else row
            elif any(map(str.strip, row[len(header.names) :])):
                cause = f"the row has {len(row)} cells where the header has {len(header.names)}"
                raise source.error(line, cause, f"Put quotes around cells that hold {delimiter!r}.")
            yield line, row

    yield from records.read_table(checked_rows(), header, source)


def read_named_rows(source: Source, column: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row as a dictionary with its line number. The header is the row with `column`."""
    found = _find_header(source, ReadOptions(text_field=column))
    if not found:
        raise source.error(
            None, f'there is no column "{column}"', "Check that it is the right file."
        )
    delimiter, header = found
    for line, row in islice(parse_rows(source, "", delimiter=delimiter), header.row + 1, None):
        if any(map(str.strip, row)):
            yield line, dict(zip(header.names, chain(row, repeat("")), strict=False))


def _read_annotated(rows: Iterator[tuple[int, list[str]]], source: Source) -> Iterator[Corpus]:
    """Read a table that Vermeil wrote, with its spans and asked regions."""
    while batch := list(islice(rows, 1000)):
        parsed = []
        for line, row in (pair for pair in batch if any(pair[1])):
            record: dict[str, Any] = dict(
                zip(_WRITTEN_COLUMNS, map(unescape_formula, row), strict=False)
            )
            with source.expecting("JSON", line):
                record |= {name: orjson.loads(record.get(name) or "null") for name in _JSON_COLUMNS}
            parsed.append(record)
        yield native.from_records(parsed, source.reading, source.name, source.notes)


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    tabs = file_suffix(Path(output)) in (".tsv", ".tab") or options.get("to_format") == "tsv"

    def encode_rows(rows: Iterable[Iterable[str]]) -> bytes:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter="\t" if tabs else ",", quoting=csv.QUOTE_ALL).writerows(rows)
        return buffer.getvalue().encode()

    def cell(value: Any) -> str:
        return (
            escape_formula(value or "") if type(value) is not list else orjson.dumps(value).decode()
        )

    with atomic_write(output) as stream:
        stream.write("\ufeff".encode())  # the byte-order mark tells Excel that this is UTF-8
        stream.write(encode_rows([_WRITTEN_COLUMNS]))
        for batch in batches:
            rows = ([cell(r.get(n)) for n in _WRITTEN_COLUMNS] for r in native.to_records(batch))
            stream.write(encode_rows(rows))

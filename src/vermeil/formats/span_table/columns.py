"""Recognises the header of a span table, and gives its rows as dictionaries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from vermeil.errors import InputError
from vermeil.formats.shared import sheets
from vermeil.settings.files import ReadOptions

# The usual names of each column, normalised, with the most likely first.
_NAMES = {
    "phrase": "phrase spantext entitytext mentiontext quotedphrase quote mention span entity term",
    "label": "label spanlabel entitylabel entitytype type tag category class entity",
    "start": "start startchar startoffset spanstart begin",
    "end": "end endchar endoffset spanend",
    "score": "score",
    "sentence": "sentence",
    "annotator": "annotator",
    "asked": "asked",
    "text_start": "textstart",
    "written_offsets": "writtenoffsets",
}


@dataclass(frozen=True)
class SpanRow:
    """A row, with the table's own columns by their standard names and the others as `fields`."""

    place: str  # the file, sheet and row, for messages
    cells: dict[str, str]
    fields: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "").strip()

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError.at(self.place, None, cause, remedy)


@dataclass(frozen=True)
class SpanHeader:
    """The row that names the columns, and the position of each column that has a meaning."""

    row: int
    names: Sequence[str]
    text: list[int]
    columns: dict[str, int]


def find_span_header(rows: Iterable[Sequence[str]], reading: ReadOptions) -> SpanHeader | None:
    """Return the first row that names a text, a label, and a phrase or offsets."""
    for number, names in enumerate(islice(rows, sheets.MAX_HEADER_ROW)):
        text, identifier = sheets.find_columns(names, reading)
        columns = {} if identifier is None else {"id": identifier}
        keys = list(map(sheets.normalise_name, names))
        for column, usual in _NAMES.items():
            places = (keys.index(key) for key in usual.split() if key in keys)
            if free := [at for at in places if at not in (*text, *columns.values())]:
                columns[column] = free[0]
        has_place = "phrase" in columns or columns.keys() >= {"start", "end"}
        if text and "label" in columns and has_place:
            return SpanHeader(number, [name.strip() for name in names], text, columns)
    return None


def table_rows(rows: Iterator[Sequence[str]], name: str, reading: ReadOptions) -> Iterator[SpanRow]:
    """Yield the rows below the header, numbered as a spreadsheet numbers them."""
    first = list(islice(rows, sheets.MAX_HEADER_ROW))
    if not (header := find_span_header(first, reading)):
        cause = "it lacks a column for the text, the phrase or the label"
        raise InputError.at(name, None, cause, "Name the columns text, phrase and label.")
    width, used = len(header.names), {*header.text, *header.columns.values()}
    others = [(at, own) for at, own in enumerate(header.names) if own and at not in used]
    texts: dict[str, str] = {}  # keeps one copy of a text that many rows repeat
    for number, row in enumerate(chain(first[header.row + 1 :], rows), header.row + 2):
        if not any(map(str.strip, row)) or [cell.strip() for cell in row] == header.names:
            continue
        place, padded = f"{name}, row {number}", [*row, *[""] * (width - len(row))]
        if any(map(str.strip, row[width:])):
            cause = f"it has {len(row)} cells where the header has {width}"
            raise InputError.at(
                place, None, cause, "Put quotes around cells that hold a delimiter."
            )
        text = sheets.join_cells([padded[at] for at in header.text])
        cells = {column: padded[at] for column, at in header.columns.items()}
        cells["text"] = texts.setdefault(text, text)
        fields = {own: padded[at].strip() for at, own in others if padded[at].strip()}
        yield SpanRow(place, cells, fields)

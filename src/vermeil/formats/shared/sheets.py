"""Reads tables as documents, by finding the header row and the text and id columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from vermeil.corpus import Document
from vermeil.errors import InputError
from vermeil.files.source import Source
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions

MAX_HEADER_ROW = 30  # how far down the header may be
# The usual names of each column, normalised, with the most likely first.
_TEXT_NAMES = "text fulltext tweettext tweet content body sentence document message".split()
_TITLE_NAMES = "title articletitle ti".split()
_ABSTRACT_NAMES = "abstract abstracts abstracttext abstractnote ab".split()
_ID_NAMES = "id docid documentid pmid pubmedid tweetid idstr textid".split()
_MISSING_VALUES = ("", "NA", "N/A", "NULL", "nan", "NaN", "[No abstract available]")


def normalise_name(name: object) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\s_.#:*()-]+", "", str(name)).casefold()


@dataclass(frozen=True)
class Header:
    """A table's column names, and the positions of its text columns and its id column."""

    row: int  # counted from 0; -1 where the table has none
    names: list[str]
    text: list[int]
    id: int | None


def find_columns(names: Sequence[object], reading: ReadOptions) -> tuple[list[int], int | None]:
    """Return the positions of the text columns (none if they are missing) and of the id column."""
    keys = list(map(normalise_name, names))

    def first(candidates: Iterable[str]) -> list[int]:
        return [keys.index(key) for key in candidates if key in keys][:1]

    if given := reading.get("text_field"):
        parts = [normalise_name(part) for part in given.split(",")]
        text = first([normalise_name(given)])
        if not text and set(parts) <= set(keys):
            text = [keys.index(part) for part in parts]
    else:
        text = (
            first(_TEXT_NAMES[:1])
            or first(_ABSTRACT_NAMES)
            or first(_TEXT_NAMES)
            or first(_TITLE_NAMES)
        )
        if text == first(_ABSTRACT_NAMES):
            text = first(_TITLE_NAMES) + text
    id_field = reading.get("id_field")
    return text, next(iter(first([normalise_name(id_field)] if id_field else _ID_NAMES)), None)


def find_header(rows: Sequence[Sequence[str]], reading: ReadOptions) -> Header | None:
    """Return the header: the widest of the first rows that names the text column."""
    found = []
    for number, row in enumerate(rows[:MAX_HEADER_ROW]):
        text, identifier = find_columns(row, reading)
        if not text and not reading.get("text_field"):
            text = _token_list_column(row, rows[number + 1 : number + 2], reading)
        if text:
            found.append(Header(number, [name.strip() for name in row], text, identifier))
    return max(found, key=lambda header: sum(map(bool, header.names)), default=None)


def _token_list_column(
    names: Sequence[str], below: Sequence[Sequence[str]], reading: ReadOptions
) -> list[int]:
    """Return the column whose cells each hold a sentence's tokens, if there is one."""
    wanted = (normalise_name(reading.get("token_field") or "tokens"), "words", "tokenizedtext")
    cells = enumerate(zip(names, below[0] if below else (), strict=False))
    return [
        i
        for i, (name, cell) in cells
        if normalise_name(name) in wanted and (cell.startswith("[") or " " in cell.strip())
    ][:1]


def default_header(rows: Sequence[Sequence[str]], source: Source) -> Header:
    """Return a header for a table that does not name its text column.

    The options must give the columns by number, or the table must have only one.
    """
    text, identifier = source.reading.get("text_field"), source.reading.get("id_field")
    width = max(map(len, rows), default=1)
    if text and text.isdecimal() and int(text) and (identifier or "1").isdecimal():
        names = [f"column {n + 1}" for n in range(max(width, int(text), int(identifier or 0)))]
        return Header(-1, names, [int(text) - 1], int(identifier) - 1 if identifier else None)
    filled = {i for row in rows for i, cell in enumerate(row) if cell.strip()}
    if text or len(filled) > 1:
        raise missing_text_error(
            max(rows, key=lambda row: sum(map(bool, row))), SpanResolver.for_source(source)
        )
    column = min(filled, default=0)
    top = next((n for n, row in enumerate(rows) if "".join(row).strip()), -1)
    is_name = top >= 0 and re.fullmatch(r"[\w.-]{1,30}", rows[top][column].strip(), re.ASCII)
    return Header(top if is_name else -1, [""] * (column + 1), [column], None)


def missing_text_error(names: Iterable[object], resolver: SpanResolver) -> InputError:
    """Return the error for a table whose text column cannot be found."""
    listed = ", ".join(str(name)[:30] for name in names)[:300]
    cause = f'there is no column "{resolver.option("text_field") or "text"}" (found: {listed})'
    remedy = (
        "Give `text_field=...` the name of the text column, or its number if there is no header."
    )
    return InputError.at(resolver.where, None, cause, remedy)


def check_id_column(column: int | None, names: Iterable[str], resolver: SpanResolver) -> None:
    """Raise an error if the `id_field` option names a column that is missing."""
    if column is None and (wanted := resolver.option("id_field")):
        cause = f'there is no column "{wanted}" (found: {", ".join(names)})'
        raise InputError.at(
            resolver.where, None, cause, "Name the id's column with `id_field=...`."
        )


def id_as_text(value: object) -> str | None:
    """Return an id as text, undoing the 123.0 that spreadsheets and data frames make of 123."""
    return None if value is None else re.sub(r"^(\d+)\.0$", r"\1", str(value).strip()) or None


def join_cells(parts: Sequence[str | None]) -> str:
    """Join cells such as a title and an abstract with line breaks, leaving out missing ones."""
    if len(parts) == 1:
        return parts[0] or ""
    return "\n".join(part.strip() for part in parts if part and part.strip() not in _MISSING_VALUES)


def rows_to_documents(
    rows: Iterable[tuple[int, Sequence[str]]], header: Header, source: Source
) -> Iterator[Document]:
    """Yield a document for each numbered row below the header. Other columns become its fields."""
    check_id_column(header.id, header.names, SpanResolver.for_source(source))
    used = {*header.text, header.id}
    others = [(i, name) for i, name in enumerate(header.names) if name and i not in used]
    for line, row in rows:
        cells = [*row, *[""] * (len(header.names) - len(row))]
        text = join_cells([cells[i] for i in header.text]).rstrip()
        if not text or [cell.strip() for cell in row] == header.names:
            source.note("Left out {} with no text", "row", any(map(str.strip, row)), line)
            continue
        identifier = None if header.id is None else id_as_text(cells[header.id])
        fields = {unreserved_name(name): cells[i].strip() for i, name in others if cells[i].strip()}
        yield Document(text, id=identifier, extras=fields)


def unreserved_name(name: str) -> str:
    """Return a field's name, with the prefix `source_` if the native file reserves that name."""
    reserved = ("id", "text", "annotator", "asked", "spans", "tokens", "pos", "sentences")
    return f"source_{name}" if name in reserved else name

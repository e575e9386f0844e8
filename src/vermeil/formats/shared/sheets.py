"""Rows of cells as documents: finding the header, the text and the id. CSV and Excel share this."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from vermeil.corpus import Document
from vermeil.errors import InputError
from vermeil.files.source import Source
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions

HEADER_WITHIN = 30  # rows
_TEXT = "text fulltext tweettext tweet content body sentence document message".split()
_TITLE = "title articletitle ti".split()
_ABSTRACT = "abstract abstracts abstracttext abstractnote ab".split()
_ID = "id docid documentid pmid pubmedid tweetid idstr textid".split()
_MISSING = ("", "NA", "N/A", "NULL", "nan", "NaN", "[No abstract available]")


def plain(name: object) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\s_.#:*()-]+", "", str(name)).casefold()


@dataclass(frozen=True)
class Header:
    row: int  # counted from 0; -1 where the table has none
    names: list[str]
    text: list[int]
    id: int | None


def columns_of(names: Sequence[object], reading: ReadOptions) -> tuple[list[int], int | None]:
    """The columns that make up the text (none if they are not there), and the id's."""
    keys = list(map(plain, names))

    def first(candidates: Iterable[str]) -> list[int]:
        return [keys.index(key) for key in candidates if key in keys][:1]

    if given := reading.get("text_field"):
        parts = [plain(part) for part in given.split(",")]
        text = first([plain(given)]) or [
            keys.index(part) for part in parts if set(parts) <= {*keys}
        ]
    else:
        text = first(_TEXT[:1]) or first(_ABSTRACT) or first(_TEXT) or first(_TITLE)
        text = first(_TITLE) + text if text == first(_ABSTRACT) else text
    id_field = reading.get("id_field")
    return text, next(iter(first([plain(id_field)] if id_field else _ID)), None)


def find_header(rows: Sequence[Sequence[str]], reading: ReadOptions) -> Header | None:
    """The widest of the first rows that names the text's column. Rows above it are titles."""
    found = []
    for number, row in enumerate(rows[:HEADER_WITHIN]):
        text, identifier = columns_of(row, reading)
        if text:
            found.append(Header(number, [name.strip() for name in row], text, identifier))
    return max(found, key=lambda header: sum(map(bool, header.names)), default=None)


def assumed_header(rows: Sequence[Sequence[str]], source: Source) -> Header:
    """For a table that does not name its text: columns given by number, or its only column."""
    text, identifier = source.reading.get("text_field"), source.reading.get("id_field")
    width = max(map(len, rows), default=1)
    if text and text.isdecimal() and int(text) and (identifier or "1").isdecimal():
        names = [f"column {n + 1}" for n in range(max(width, int(text), int(identifier or 0)))]
        return Header(-1, names, [int(text) - 1], int(identifier) - 1 if identifier else None)
    filled = {i for row in rows for i, cell in enumerate(row) if cell.strip()}
    if text or len(filled) > 1:
        raise no_text_column(
            max(rows, key=lambda row: sum(map(bool, row))), SpanResolver.for_source(source)
        )
    column = min(filled, default=0)
    top = next((n for n, row in enumerate(rows) if "".join(row).strip()), -1)
    is_name = top >= 0 and re.fullmatch(r"[\w.-]{1,30}", rows[top][column].strip(), re.ASCII)
    return Header(top if is_name else -1, [""] * (column + 1), [column], None)


def no_text_column(names: Iterable[object], placing: SpanResolver) -> InputError:
    listed = ", ".join(str(name)[:30] for name in names)[:300]
    cause = f'there is no column "{placing.option("text_field") or "text"}" (found: {listed})'
    remedy = "Give --text-field the text's column: its name, or its number if there is no header."
    return InputError.at(placing.where, None, cause, remedy)


def check_id_column(column: int | None, names: Iterable[str], placing: SpanResolver) -> None:
    if column is None and (wanted := placing.option("id_field")):
        cause = f'there is no column "{wanted}" (found: {", ".join(names)})'
        raise InputError.at(placing.where, None, cause, "Name the id's column with --id-field.")


def name_of(value: object) -> str | None:
    """An id as text. Spreadsheets and data frames turn 123 into 123.0."""
    return None if value is None else re.sub(r"^(\d+)\.0$", r"\1", str(value).strip()) or None


def joined_text(parts: Sequence[str | None]) -> str:
    """A title and an abstract are one text, with a line break between them."""
    if len(parts) == 1:
        return parts[0] or ""
    return "\n".join(part.strip() for part in parts if part and part.strip() not in _MISSING)


def documents_of(
    rows: Iterable[tuple[int, Sequence[str]]], header: Header, source: Source
) -> Iterator[Document]:
    """`rows` are those below the header, each with its line. Other columns pass through."""
    check_id_column(header.id, header.names, SpanResolver.for_source(source))
    used = {*header.text, header.id}
    others = [(i, name) for i, name in enumerate(header.names) if name and i not in used]
    for line, row in rows:
        cells = [*row, *[""] * (len(header.names) - len(row))]
        text = joined_text([cells[i] for i in header.text]).rstrip()
        if not text or [cell.strip() for cell in row] == header.names:
            source.note("Left out {} with no text", "row", any(map(str.strip, row)), line)
            continue
        identifier = None if header.id is None else name_of(cells[header.id])
        fields = {passing_name(name): cells[i].strip() for i, name in others if cells[i].strip()}
        yield Document(text, id=identifier, extras=fields)


def passing_name(name: str) -> str:
    """Someone else's field must not be taken for one of the native file's own."""
    own = ("id", "text", "annotator", "asked", "spans", "tokens", "pos", "sentences")
    return f"source_{name}" if name in own else name

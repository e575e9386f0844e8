"""Reads a list of terms: one on each line, a table with labels, or many on a line.

A comma may divide columns (`Ada,PER`), divide terms (`Ada, Bob, Cy`) or belong to a term
(`Washington, D.C.`). The start of the file decides which, and a guess is reported.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files.source import Source
from vermeil.formats import delimited, excel
from vermeil.taggers.rules.rule_set import FORBIDDEN, PATTERN_PREFIX, compile_pattern

MAX_TERM_CHARACTERS = 1000
LAYOUTS = ("lines", "columns", "list")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_MAX_HEADER_ROW = 10
_SAMPLE_LINES = 1000
_MIN_CELLS_IN_A_LIST = 2.5  # This is a mean per line. A term seldom has two commas.
COMMENTS = ("# ", "```")
_SPECIAL_STARTS = (*COMMENTS, "'")
_TERM_HEADINGS = {"term", "terms", "name", "names", "text", "phrase", "pattern"}
_LABEL_HEADINGS = {"label", "type", "category", "class", "tag"}
_ID_HEADINGS = {"id", "identifier", "concept", "concept id", "concept_id", "kb_id", "cui"}
_COMMON_LABELS = {"per", "person", "loc", "location", "gpe", "org", "organisation", "misc"}
_COMMON_LABELS |= {"organization", "disease", "chemical", "drug", "gene", "protein", "species"}
_LABEL = re.compile(r"[^\W\d]\w*(?:[ -][^\W\d]\w*)?")
# The comma of 1,25-dihydroxyvitamin D or of N,N-dimethylglycine divides nothing.
_LOCANT_COMMA = re.compile(r"(?<![^\W\d]{2})(?<=[\w'′]),(?=(?:\w{1,3}['′]*,)*\w{1,3}['′]*\)?-)")
_PLACEHOLDER = "\ue000"  # This replaces such a comma while a line is divided.


class _ListLayout(NamedTuple):
    name: str
    delimiter: str
    label_is_last: bool = False  # If so, any earlier delimiter belongs to the term.


class TermList(NamedTuple):
    """The columns of a list. A missing label or id is ""."""

    terms: list[str]
    labels: list[str]
    ids: list[str]
    lines: list[int]


def read_terms(
    source: Source, layout: str | None, column: int | None, labels: Collection[str]
) -> TermList:
    """Return the terms of a text file or a workbook. The user or the model named `labels`."""
    known = _COMMON_LABELS | {label.lower() for label in (*labels, FORBIDDEN)}
    found = _ListLayout("columns", "")
    rows: Iterable[tuple[int, list[str]]]
    if source.suffix in WORKBOOK_SUFFIXES:
        rows = enumerate(next(iter(excel.read_sheets(source)), []), 1)
    else:
        found = _layout(source, layout, column, known)
        rows = delimited.table_rows(source, found.delimiter)
    term_at, label_at, id_at, width = 0, 1, -1, 0
    if found.name == "list":
        cells = ((n, _cells(line, found.delimiter)) for n, line in source.lines())
        rows = ((n, [cell]) for n, row in cells for cell in row)
    else:
        top = list(islice((row for row in rows if "".join(row[1]).strip()), _MAX_HEADER_ROW))
        if header := _header([row for _, row in top], source):
            id_at, width = _position(top[header[0]][1], _ID_HEADINGS), len(top[header[0]][1])
            top, term_at, label_at = top[header[0] + 1 :], *header[1:]
        elif column is None and _label_comes_first([row for _, row in top], known):
            term_at, label_at = 1, 0
        rows = chain(top, rows)
    if column is not None:
        label_at = column - 1
    terms, names, ids, lines = listed = TermList([], [], [], [])
    for line, row in rows:
        if found.label_is_last and len(row) > 2:
            row = _joined_before_label(row, found.delimiter)
        size = len(row)
        term = row[term_at].strip() if term_at < size else ""
        if term.startswith(_SPECIAL_STARTS):
            if term.startswith(COMMENTS):
                continue
            term = delimited.unescape_formula(term)
        if term.startswith(PATTERN_PREFIX):
            if 0 < width < size and any(row[width:]):
                cause = f"the row has {size} cells where the header has {width}"
                raise source.error(line, cause, "Put quotes around the regular expression.")
            check_pattern(term, source.name, line)
        elif not (term := term.rstrip(",;")):
            continue
        if len(term) > MAX_TERM_CHARACTERS:
            cause = f"a term is longer than {MAX_TERM_CHARACTERS:,} characters"
            raise source.error(line, cause, "Put one term on each line.")
        terms.append(term)
        names.append(row[label_at].strip() if 0 <= label_at < size else "")
        ids.append(row[id_at].strip() if 0 <= id_at < size else "")
        lines.append(line)
    return listed


def check_pattern(term: str, place: str, line: int | None) -> None:
    """Raise an error that names the place if a term that starts with `re:` is not valid."""
    try:
        compile_pattern(term)
    except ValueError as error:
        cause = f"{term!r} is not a valid regular expression ({error})"
        raise InputError.at(place, line, cause, "Correct it.") from None


def _layout(source: Source, named: str | None, column: int | None, known: set[str]) -> _ListLayout:
    lines = list(islice((line for _, line in source.lines() if line.strip()), _SAMPLE_LINES))
    if named == "lines" or not lines:
        return _ListLayout("lines", "\t")
    tables = {mark: [_cells(line, mark) for line in lines] for mark in "\t;|,"}
    divided = {mark: [row for row in rows if len(row) > 1] for mark, rows in tables.items()}
    for mark, rows in tables.items():
        header = _header(rows[:_MAX_HEADER_ROW], source)
        if header and named != "list" and len(rows[header[0]]) > 1:
            is_pair = len(rows[header[0]]) == 2 and header[1:] == (0, 1)
            return _ListLayout("columns", mark, label_is_last=is_pair and mark == ",")

    def has_labels(mark: str) -> bool:
        return _mostly_known([row[-1] for row in divided[mark]], known)

    marks = [mark for mark in tables if 2 * len(divided[mark]) > len(lines) or has_labels(mark)]
    # Terms hold commas far more often than they hold the other marks.
    delimiter = marks[0] if marks else max(divided, key=lambda mark: len(divided[mark]))
    if named:
        return _ListLayout(named, delimiter)
    if not marks or delimiter == "\t" or divided["\t"]:
        return _ListLayout("lines", "\t")
    rows = divided[delimiter]
    if column is not None or _label_comes_first(rows, known):
        return _ListLayout("columns", delimiter)
    if has_labels(delimiter) or _are_labels([row[-1] for row in rows], lines, delimiter):
        return _ListLayout("columns", delimiter, label_is_last=min(map(len, rows)) == 2)
    if len(rows) > 1 and _are_labels([row[1] for row in rows], lines, delimiter):
        return _ListLayout("columns", delimiter)
    return _guess_layout(source, delimiter, lines, rows)


def _guess_layout(
    source: Source, delimiter: str, lines: list[str], rows: list[list[str]]
) -> _ListLayout:
    """Guess the layout of a file whose lines hold `delimiter`, with no sign of labels after it."""
    widths = Counter(map(len, rows))
    if source.suffix == ".csv" and len(widths) == 1 and (len(rows) > 1 or 2 in widths):
        return _ListLayout("columns", delimiter)
    is_list = sum(map(len, rows)) >= _MIN_CELLS_IN_A_LIST * len(lines)
    example = next(line for line in lines if len(_cells(line, delimiter)) > 1)
    log.warning(
        f"{source.name}: a line such as {example.strip()[:60]!r} is ambiguous, and was read as "
        f"{'several terms' if is_list else 'one term'}. Give gazetteer[layout=lines] for one term "
        "on a line, layout=list for several, or layout=columns for a term and its label."
    )
    return _ListLayout("list", delimiter) if is_list else _ListLayout("lines", "\t")


def _mostly_known(cells: list[str], known: set[str]) -> bool:
    return 2 * sum(cell.strip().lower() in known for cell in cells) > len(cells)


def _label_comes_first(rows: list[list[str]], known: set[str]) -> bool:
    """Return whether rows look like `PER,Ada`, and unlike `gene,TERM` or `drug,chemical`."""
    first, second = ([row[at] for row in rows if len(row) == 2] for at in (0, 1))
    is_varied = len(set(second)) > 1 and len(set(second)) >= len(set(first))
    return is_varied and _mostly_known(first, known) and not _mostly_known(second, known)


def _are_labels(cells: list[str], lines: list[str], delimiter: str) -> bool:
    """Return whether a column holds labels, and not the ends of terms such as `Paris, Texas`."""
    if 2 * sum(f"{delimiter} " not in line for line in lines) <= len(lines):
        return False
    names = [cell for cell in cells if _LABEL.fullmatch(cell)]
    if len(names) < 0.9 * len(cells):
        return False
    is_repeated = 2 * len(set(names)) <= len(names)
    in_capitals = all(name.isupper() and not re.search(r"\d", name) for name in names)
    return is_repeated or (in_capitals and len(lines) > 1)


def _cells(line: str, delimiter: str) -> list[str]:
    """Return one line's cells, without the empty ones at its end."""
    line = _LOCANT_COMMA.sub(_PLACEHOLDER, line) if delimiter == "," else line
    cells = line.split(delimiter)
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return _without_empty_end([cell.replace(_PLACEHOLDER, ",").strip() for cell in cells])


def _without_empty_end(row: list[str]) -> list[str]:
    while row and not row[-1].strip():
        row.pop()
    return row


def _joined_before_label(row: list[str], delimiter: str) -> list[str]:
    if len(row) > 2 and len(row := _without_empty_end(row)) > 2:
        return [delimiter.join(row[:-1]), row[-1]]
    return row


def _position(row: list[str], headings: set[str]) -> int:
    return next((at for at, cell in enumerate(row) if cell.strip().lower() in headings), -1)


def _header(rows: list[list[str]], source: Source) -> tuple[int, int, int] | None:
    """Return the header's row, the term's column and the label's (-1 for none), if any."""
    for number, row in enumerate(rows):
        term_at, label_at = _position(row, _TERM_HEADINGS), _position(row, _LABEL_HEADINGS)
        is_table = len(row) > 1 or source.suffix in (".csv", ".tsv")
        # Below the first row, only a row that names both columns is taken for a header.
        if min(term_at, label_at) >= 0 or (
            number == 0 and is_table and (term_at >= 0 or label_at > 0)
        ):
            return number, max(term_at, 0), label_at
    return None

"""Splits the start of a CoNLL file into columns, and finds those that hold tags."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from vermeil.corpus.schemes import parse_tag
from vermeil.files.limits import MAX_COLUMNS
from vermeil.files.source import Source
from vermeil.formats.shared.sheets import normalise_name
from vermeil.formats.shared.tag_spellings import are_brackets, is_number, is_outside, is_positional

DOCSTART = "-DOCSTART-"
ABSENT = -1
UNJUDGED = "?"  # the tag of a token that an annotator did not see
MAJORITY = 0.8  # the share of lines that counts as "most", since real files have stray lines
MIN_REGULAR_ROWS = 0.5  # the share of rows that must have the usual number of columns
WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
TAG_NAMES = ("nertags", "nertag", "ner", "ne", "tag", "tags", "label", "labels", "entity")
_SAMPLE_LINES = 3000
_MIN_TAG_SHARE = 0.5  # a tag column has this share of tags such as B-PER...
_MIN_OUTSIDE_SHARE = 0.3  # ...or, if its labels have no prefix, this share of O
_MIN_ROWS_FOR_MAJORITY = 20
_MAX_TAGS = 200
_LABEL = re.compile(r"[^\W\d][\w./-]*")
_ONTONOTES_COLUMNS = 11  # those up to the entities; each sentence has its own number of others

Column = tuple[str, ...]


def split_line(line: str, separator: str, width: int = 0) -> list[str]:
    """Split a line into fields. Knowing the `width` lets the separator itself be a token."""
    if separator == " ":
        return list(filter(None, line.replace("\t", " ").split(" ")))
    if separator == "\t":
        return [field.strip(" ") for field in line.rstrip(" \t").split("\t")]
    fields = line.split(separator)
    with suppress(csv.Error):
        fields = next(csv.reader([line], delimiter=separator, strict=True), [])
    if width and len(fields) > width and line.strip(separator):  # the separator as a token
        unquoted = re.findall(rf"(.[^{separator}]*)[{separator}]?", line)
        fields = unquoted if len(unquoted) == width else line.rsplit(separator, width - 1)
    return [field.strip() for field in fields]


def share(values: Column, test: Callable[[str], object]) -> float:
    """Return the share of the values that pass the test."""
    return sum(n for value, n in Counter(values).items() if test(value)) / max(len(values), 1)


def holds_tags(column: Column) -> bool:
    """Return whether the values are mostly tags such as `B-PER`, are brackets, or are often `O`."""
    judged = tuple(value for value in column if value != UNJUDGED)
    others = {value for value in set(judged) if not is_outside(value)}
    return (
        share(judged, lambda tag: tag in ("O", "o") or is_positional(tag)) >= _MIN_TAG_SHARE
        or share(judged, "O".__eq__) >= _MIN_OUTSIDE_SHARE
        or (bool(judged) and {*judged} <= {"B", "I", "O"})
        or (bool(others) and all(is_positional(tag) and not tag.islower() for tag in others))
        or are_brackets(judged)
    )


def _may_hold_tags(column: Column) -> bool:
    """Return whether the values could be numbered tags, or labels beside another word for `O`."""
    counts = Counter(column)
    if not 1 < len(counts) <= _MAX_TAGS:
        return False
    top_share = max(counts.values()) / len(column)
    if all(map(is_number, counts)):
        return top_share >= _MIN_OUTSIDE_SHARE and ("0" in counts or top_share > _MIN_TAG_SHARE)
    return all(is_outside(value) or _LABEL.fullmatch(value) for value in counts) and (
        share(column, is_outside) >= _MIN_OUTSIDE_SHARE
        or any(value.isalpha() and is_outside(value) for value in counts)
        or (top_share > _MIN_TAG_SHARE and len(column) >= _MIN_ROWS_FOR_MAJORITY)
    )


class ColumnSample:
    """The first rows of a file, split by the separator that fits them."""

    def __init__(self, source: Source):
        self.lines = source.head_lines()[:_SAMPLE_LINES]
        self.has_docstart = any(line.startswith(DOCSTART) for line in self.lines)
        filled = [
            (number, line)
            for number, line in enumerate(self.lines, 1)
            if line.strip() and not line.startswith(DOCSTART)
        ]
        # A line that starts with # may be a comment, so it is used only if there is no other.
        self.filled = [pair for pair in filled if not pair[1].startswith("#")] or [
            pair for pair in filled if not pair[1].startswith("# ")
        ]
        tabs = self._mostly(lambda line: "\t" in line.rstrip())
        self._split_lines("\t" if tabs else " ")
        is_settled = tabs or (self.regular_share >= MIN_REGULAR_ROWS and self.sure_tag_columns)
        for separator in "" if is_settled else ",;|":
            if self._mostly(lambda line, mark=separator: mark in line):
                self._split_lines(separator)
                if self.tag_columns:
                    return
                self._split_lines(" ")

    def _mostly(self, test: Callable[..., bool]) -> bool:
        """Return whether most lines pass the test."""
        return sum(test(line) for _, line in self.filled) > MAJORITY * len(self.filled)

    def _split_lines(self, separator: str) -> None:
        """Split the lines by `separator`, and look for a header row."""
        self.separator = separator
        rows = [split_line(line, separator) for _, line in self.filled]
        last = _ONTONOTES_COLUMNS - 1
        self.is_ontonotes = all(len(row) > last for row in rows) and are_brackets(
            cell for row in rows for cell in (row[5], row[last])
        )
        if self.is_ontonotes:
            rows = [row[:_ONTONOTES_COLUMNS] for row in rows]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
        self.header, self.names = 0, list[str]()
        for at, row in enumerate(rows[:5]):
            if len(row) == self.width and self._is_header(row, rows[at + 1 :], at == 0):
                self.header, self.names = self.filled[at][0], list(map(normalise_name, row))
                rows = rows[at + 1 :]
                break
        self.rows = [row for row in rows if any(row)]
        regular_rows = [row for row in self.rows if len(row) == self.width]
        self.regular_share = len(regular_rows) / max(len(self.rows), 1)
        self.columns: list[Column] = list(zip(*regular_rows, strict=True)) or [()] * self.width
        self.__dict__.pop("sure_tag_columns", None)

    def _is_header(self, row: list[str], below: list[list[str]], is_first: bool) -> bool:
        """A header names the words, and either names the tags or stands above some like `B-PER`."""
        names = set(map(normalise_name, row))
        if not names & {*WORD_NAMES} or any(map(parse_tag, row)):
            return False
        columns = zip(*(other for other in below if len(other) == len(row)), strict=True)
        return bool(names & {*TAG_NAMES}) or (
            is_first
            and any(
                name not in column
                and not (is_outside(name) or is_positional(name))
                and all(tag == "O" or is_positional(tag) for tag in set(column))
                for name, column in zip(row, columns, strict=False)
            )
        )

    def find_column(self, candidates: tuple[str, ...]) -> int:
        """Return the column with the first of these names that the header has, or ABSENT."""
        return next((self.names.index(name) for name in candidates if name in self.names), ABSENT)

    @cached_property
    def sure_tag_columns(self) -> list[int]:
        """The columns whose values show that they are tags."""
        if self.is_ontonotes:
            return [self.width - 1]
        later = range(1, self.width) if self.width <= MAX_COLUMNS else ()
        found = [i for i in later if holds_tags(self.columns[i])]
        if any(UNJUDGED in self.columns[i] for i in found):  # an annotator may start further down
            found = sorted({*found, *(i for i in later if {*self.columns[i]} == {UNJUDGED})})
        first = set(self.columns[0])
        if later and first and all(tag == "O" or is_positional(tag) for tag in first):
            # Words such as "B-cell" look like tags too, so the first column must be the better fit.
            other_tags = {tag for i in found for tag in self.columns[i]}
            if not found or not all(tag == "O" or is_positional(tag) for tag in other_tags):
                return [0]
        return found

    @property
    def tag_columns(self) -> list[int]:
        """The sure tag columns, or else the named or last column if it could hold tags."""
        if self.sure_tag_columns or not 1 < self.width <= MAX_COLUMNS:
            return self.sure_tag_columns
        column = self.find_column(TAG_NAMES) if self.names else self.width - 1
        return [column] if column != ABSENT and _may_hold_tags(self.columns[column]) else []

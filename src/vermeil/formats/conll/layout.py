"""Works out which column of a CoNLL file holds what, from the start of the file."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from vermeil.corpus.schemes import parse_tag
from vermeil.files.limits import MAX_COLUMNS
from vermeil.files.source import Source
from vermeil.formats.shared.sheets import normalise_name
from vermeil.formats.shared.tags import are_bare_labels

DOCSTART = "-DOCSTART-"
ABSENT = -1
UNJUDGED = "?"  # the tag of a token that an annotator did not see
_SAMPLE_LINES = 3000
_MAJORITY = 0.8  # the share of lines that counts as "most", since real files have stray lines
_MIN_TAG_SHARE = 0.5  # a tag column has this share of tags such as B-PER...
_MIN_OUTSIDE_SHARE = 0.3  # ...or, if its labels have no prefix, this share of O
_MAX_SPACED_WORDS = 0.2  # with more spaces than this in its "words", a file is a table of texts
_MAX_POS_TAGS = 200
_MAX_MEAN_WORD_LENGTH = 12
_WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
_TAG_NAMES = ("nertags", "nertag", "ner", "ne", "tag", "tags", "label", "labels", "entity")
_SENTENCE_NAMES = ("sentence", "sentenceid", "sentid", "sentenceidx", "sentencenumber")

Column = tuple[str, ...]


@dataclass(frozen=True)
class ColumnLayout:
    """The separator of a CoNLL file and the meaning of its columns, which count from 0."""

    separator: str  # a space stands for any run of spaces and tabs
    width: int
    header: int  # the line that names the columns, or 0
    word: int
    tags: dict[str | None, int]  # each annotator's column
    pos: int  # or ABSENT
    sentence: int  # a column that numbers the sentences, or ABSENT
    bare_labels: bool  # `PER` in place of `I-PER`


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


class _ColumnSample:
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
        for separator in ",;|" if not tabs and not self.tag_columns else "":
            if self._mostly(lambda line, mark=separator: mark in line):
                self._split_lines(separator)
                if self.tag_columns:
                    return
                self._split_lines(" ")

    def _mostly(self, test: Callable[..., bool]) -> bool:
        """Return whether most lines pass the test."""
        return sum(test(line) for _, line in self.filled) > _MAJORITY * len(self.filled)

    def _split_lines(self, separator: str) -> None:
        """Split the lines by `separator`, and look for a header row."""
        self.separator = separator
        rows = [split_line(line, separator) for _, line in self.filled]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
        self.header, self.names = 0, list[str]()
        for at, row in enumerate(rows[:5]):
            names = list(map(normalise_name, row))
            if (
                len(row) == self.width
                and {*names} & {*_WORD_NAMES}
                and {*names} & {*_TAG_NAMES}
                and not any(map(parse_tag, row))
            ):
                self.header, self.names, rows = self.filled[at][0], names, rows[at + 1 :]
                break
        self.rows = [row for row in rows if any(row)]
        regular_rows = [row for row in self.rows if len(row) == self.width]
        self.regular_share = len(regular_rows) / max(len(self.rows), 1)
        self.columns: list[Column] = list(zip(*regular_rows, strict=True)) or [()] * self.width
        self.__dict__.pop("tag_columns", None)

    def find_column(self, candidates: tuple[str, ...]) -> int:
        """Return the column with the first of these names that the header has, or ABSENT."""
        return next((self.names.index(name) for name in candidates if name in self.names), ABSENT)

    @cached_property
    def tag_columns(self) -> list[int]:
        """The columns that hold mostly tags with a prefix, or that often hold `O`."""

        def holds_tags(column: Column) -> bool:
            judged = tuple(value for value in column if value != UNJUDGED)
            return (
                _share(judged, parse_tag) >= _MIN_TAG_SHARE
                or _share(judged, "O".__eq__) >= _MIN_OUTSIDE_SHARE
                or (bool(judged) and {*judged} <= {"B", "I", "O"})
            )

        later = range(1, self.width) if self.width <= MAX_COLUMNS else ()
        found = [i for i in later if holds_tags(self.columns[i])]
        if any(UNJUDGED in self.columns[i] for i in found):  # an annotator may start further down
            found = sorted({*found, *(i for i in later if {*self.columns[i]} == {UNJUDGED})})
        return found


_cached_sample = lru_cache(maxsize=1)(_ColumnSample)  # detection and reading both need it


def has_tags(source: Source) -> bool:
    """Return whether the file looks like CoNLL with a tag column."""
    sample = _cached_sample(source)
    if sample.has_docstart:
        return True
    if sample.regular_share < 0.5 or not sample.tag_columns:
        return False
    tags = [tag for i in sample.tag_columns for tag in sample.columns[i] if tag != UNJUDGED]
    is_prose = not any(tag.upper() == "O" for tag in tags) and not all(map(str.isupper, tags))
    if len(sample.columns[0]) < (5 if is_prose else 2):  # as in "sent by e-mail"
        return False
    words = sample.columns[_word_column(sample)]
    return _share(words, lambda word: " " in word) < _MAX_SPACED_WORDS and (
        sample.regular_share >= _MAJORITY or sample.width <= 4
    )


def has_bare_tokens(source: Source) -> bool:
    """Return whether the file has sentences with a token, and perhaps its POS tag, on each line."""
    sample = _cached_sample(source)
    rows, lines = sample.rows, sample.lines
    return (
        sample.width <= 2
        and sample.regular_share == 1
        and any(not line.strip() for line in "\n".join(lines).strip().split("\n"))
        and sum(len(row[0]) for row in rows) <= _MAX_MEAN_WORD_LENGTH * len(rows)
        and len(rows) > 1.5 * sum(not line.strip() for line in lines[:-1])
    )


def _word_column(sample: _ColumnSample) -> int:
    """Return the column of the words, which is the second if the first numbers the tokens."""
    if sample.names:
        return sample.find_column(_WORD_NAMES)
    first = sample.columns[0]
    numbered = first[:2] in (("1", "2"), ("0", "1")) and _share(first, str.isdigit) > _MAJORITY
    return int(numbered and sample.width > 1 and 1 not in sample.tag_columns)


def find_layout(source: Source) -> ColumnLayout:
    """Return the layout of a CoNLL file."""
    sample = _cached_sample(source)
    if sample.width > MAX_COLUMNS:
        raise source.error(
            None, f"it has more than {MAX_COLUMNS:,} columns", "Check `from_format=...`."
        )
    columns, word = sample.columns, _word_column(sample)
    tags = _tag_columns_by_annotator(sample, source)
    after = word + 1
    has_pos = (
        after < sample.width
        and after not in tags.values()
        and _is_pos(columns[after], columns[word])
    )
    bare = are_bare_labels(v for tag in tags.values() for v in set(columns[tag]) if v != UNJUDGED)
    return ColumnLayout(
        sample.separator,
        sample.width,
        sample.header,
        word,
        tags,
        after if has_pos else ABSENT,
        sample.find_column(_SENTENCE_NAMES),
        bare,
    )


def _share(values: Column, test: Callable[[str], object]) -> float:
    """Return the share of the values that pass the test."""
    return sum(n for value, n in Counter(values).items() if test(value)) / max(len(values), 1)


def _tag_columns_by_annotator(sample: _ColumnSample, source: Source) -> dict[str | None, int]:
    """Return each annotator's tag column.

    Where several columns use `?` for tokens that were not seen, each is one annotator's.
    """
    chosen, found, width = source.reading.get("column"), sample.tag_columns, sample.width
    is_matrix = sum(UNJUDGED in sample.columns[i] for i in found) > 1
    if chosen == "all" or (chosen is None and is_matrix):
        return {sample.names[i] if sample.names else f"column-{i + 1}": i for i in found}
    if chosen is None or width == 1:
        named = sample.find_column(_TAG_NAMES)
        return {None: named if named in found else found[-1]} if found else {}
    if normalise_name(chosen) in sample.names:
        return {None: sample.names.index(normalise_name(chosen))}
    number = int(chosen) if str(chosen).removeprefix("-").isdecimal() else 0
    if not (2 <= number <= width or -width < number < 0):
        cause = f"there is no tag column {chosen!r} among its {width} columns"
        raise source.error(None, cause, f"Give `column=...` a number from 2 to {width}, or all.")
    return {None: number - 1 if number > 0 else width + number}


def _is_pos(values: Column, words: Column) -> bool:
    """Return whether a column holds POS tags, rather than span tags, lemmas or placeholders."""
    lemma_count = sum(
        value.lower() == word.lower()
        for value, word in zip(values, words, strict=True)
        if word.isalpha()
    )
    is_other = (
        _share(values, lambda value: value == UNJUDGED or parse_tag(value)) >= _MIN_TAG_SHARE
        or lemma_count > len(words) / 4
        or set(values) <= {"_", "-", "-X-"}
    )
    return not is_other and len(set(values)) <= _MAX_POS_TAGS

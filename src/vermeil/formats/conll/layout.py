"""Which column of a CoNLL file holds what, judged from the start of the file."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from vermeil.corpus.schemes import parse_tag
from vermeil.files.limits import MOST_COLUMNS
from vermeil.files.source import Source
from vermeil.formats.shared.sheets import plain
from vermeil.formats.shared.tags import are_bare

DOCSTART = "-DOCSTART-"
ABSENT = -1
UNJUDGED = "?"
_MOST = 0.8
_MOST_POS_TAGS = 200
_LONGEST_AVERAGE_WORD = 12
_WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
_TAG_NAMES = ("nertags", "nertag", "ner", "ne", "tag", "tags", "label", "labels", "entity")
_SENTENCE_NAMES = ("sentence", "sentenceid", "sentid", "sentenceidx", "sentencenumber")

Column = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    separator: str  # a space stands for any run of spaces and tabs
    width: int
    header: int  # the line that names the columns, or 0
    word: int
    tags: dict[str | None, int]  # each annotator's column
    pos: int  # or ABSENT
    sentence: int  # a column that numbers the sentences, or ABSENT
    bare_labels: bool  # `PER` in place of `I-PER`


def split_line(line: str, separator: str, width: int = 0) -> list[str]:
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


class _Sample:
    """The first rows of a file, divided by the separator that suits them."""

    def __init__(self, source: Source):
        self.lines = source.head_lines()[:3000]
        self.marked = any(line.startswith(DOCSTART) for line in self.lines)
        filled = [
            (number, line)
            for number, line in enumerate(self.lines, 1)
            if line.strip() and not line.startswith(DOCSTART)
        ]
        # Either comments or hashtags: no guide to the layout, unless there is nothing else.
        self.filled = [pair for pair in filled if not pair[1].startswith("#")] or [
            pair for pair in filled if not pair[1].startswith("# ")
        ]
        tabs = self._mostly(lambda line: "\t" in line.rstrip())
        self._divide("\t" if tabs else " ")
        for separator in ",;|" if not tabs and not self.tag_columns else "":
            if self._mostly(lambda line, mark=separator: mark in line):
                self._divide(separator)
                if self.tag_columns:
                    return
                self._divide(" ")

    def _mostly(self, test: Callable[..., bool]) -> bool:
        return sum(test(line) for _, line in self.filled) > _MOST * len(self.filled)

    def _divide(self, separator: str) -> None:
        self.separator = separator
        rows = [split_line(line, separator) for _, line in self.filled]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
        self.header, self.names = 0, list[str]()
        for at, row in enumerate(rows[:5]):
            names = list(map(plain, row))
            if (
                len(row) == self.width
                and {*names} & {*_WORD_NAMES}
                and {*names} & {*_TAG_NAMES}
                and not any(map(parse_tag, row))
            ):
                self.header, self.names, rows = self.filled[at][0], names, rows[at + 1 :]
                break
        self.rows = [row for row in rows if any(row)]
        regular = [row for row in self.rows if len(row) == self.width]
        self.regular = len(regular) / max(len(self.rows), 1)
        self.columns: list[Column] = list(zip(*regular, strict=True)) or [()] * self.width
        self.__dict__.pop("tag_columns", None)

    def named(self, candidates: tuple[str, ...]) -> int:
        return next((self.names.index(name) for name in candidates if name in self.names), ABSENT)

    @cached_property
    def tag_columns(self) -> list[int]:
        """The columns of prefixed tags, and those that are often `O`."""

        def holds_tags(column: Column) -> bool:
            judged = tuple(value for value in column if value != UNJUDGED)
            return (
                _share(judged, parse_tag) >= 0.5
                or _share(judged, "O".__eq__) >= 0.3
                or (bool(judged) and {*judged} <= {"B", "I", "O"})
            )

        later = range(1, self.width) if self.width <= MOST_COLUMNS else ()
        found = [i for i in later if holds_tags(self.columns[i])]
        if any(UNJUDGED in self.columns[i] for i in found):  # an annotator may start further down
            found = sorted({*found, *(i for i in later if {*self.columns[i]} == {UNJUDGED})})
        return found


_sample_of = lru_cache(maxsize=1)(_Sample)  # recognising a file and reading it ask in turn


def has_tags(source: Source) -> bool:
    sample = _sample_of(source)
    if sample.marked:
        return True
    if sample.regular < 0.5 or not sample.tag_columns:
        return False
    tags = [tag for i in sample.tag_columns for tag in sample.columns[i] if tag != UNJUDGED]
    is_prose = not any(tag.upper() == "O" for tag in tags) and not all(map(str.isupper, tags))
    if len(sample.columns[0]) < (5 if is_prose else 2):  # as in "sent by e-mail"
        return False
    words = sample.columns[_word_column(sample)]
    return _share(words, lambda word: " " in word) < 0.2 and (
        sample.regular >= _MOST or sample.width <= 4
    )


def has_bare_tokens(source: Source) -> bool:
    """Whether it is a token on each line, perhaps with its POS tag, in sentences."""
    sample = _sample_of(source)
    rows, lines = sample.rows, sample.lines
    return (
        sample.width <= 2
        and sample.regular == 1
        and any(not line.strip() for line in "\n".join(lines).strip().split("\n"))
        and sum(len(row[0]) for row in rows) <= _LONGEST_AVERAGE_WORD * len(rows)
        and len(rows) > 1.5 * sum(not line.strip() for line in lines[:-1])
    )


def _word_column(sample: _Sample) -> int:
    if sample.names:
        return sample.named(_WORD_NAMES)
    first = sample.columns[0]
    numbered = first[:2] in (("1", "2"), ("0", "1")) and _share(first, str.isdigit) > _MOST
    return int(numbered and sample.width > 1 and 1 not in sample.tag_columns)


def find_layout(source: Source) -> Layout:
    sample = _sample_of(source)
    if sample.width > MOST_COLUMNS:
        raise source.error(None, f"it has more than {MOST_COLUMNS:,} columns", "Check --from.")
    columns, word = sample.columns, _word_column(sample)
    tags = _tags(sample, source)
    after = word + 1
    has_pos = (
        after < sample.width
        and after not in tags.values()
        and _is_pos(columns[after], columns[word])
    )
    bare = are_bare(v for tag in tags.values() for v in set(columns[tag]) if v != UNJUDGED)
    return Layout(
        sample.separator,
        sample.width,
        sample.header,
        word,
        tags,
        after if has_pos else ABSENT,
        sample.named(_SENTENCE_NAMES),
        bare,
    )


def _share(values: Column, test: Callable[[str], object]) -> float:
    return sum(n for value, n in Counter(values).items() if test(value)) / max(len(values), 1)


def _tags(sample: _Sample, source: Source) -> dict[str | None, int]:
    """Several columns with `?` for "did not see it" are several annotators."""
    chosen, found, width = source.reading.get("column"), sample.tag_columns, sample.width
    is_matrix = sum(UNJUDGED in sample.columns[i] for i in found) > 1
    if chosen == "all" or (chosen is None and is_matrix):
        return {sample.names[i] if sample.names else f"column-{i + 1}": i for i in found}
    if chosen is None or width == 1:
        named = sample.named(_TAG_NAMES)
        return {None: named if named in found else found[-1]} if found else {}
    if plain(chosen) in sample.names:
        return {None: sample.names.index(plain(chosen))}
    number = int(chosen) if str(chosen).removeprefix("-").isdecimal() else 0
    if not (2 <= number <= width or -width < number < 0):
        cause = f"there is no tag column {chosen!r} among its {width} columns"
        raise source.error(None, cause, f"Give --column a number from 2 to {width}, or all.")
    return {None: number - 1 if number > 0 else width + number}


def _is_pos(values: Column, words: Column) -> bool:
    echoes = sum(
        value.lower() == word.lower()
        for value, word in zip(values, words, strict=True)
        if word.isalpha()
    )
    is_other = (
        _share(values, lambda value: value == UNJUDGED or parse_tag(value)) >= 0.5
        or echoes > len(words) / 4
        or set(values) <= {"_", "-", "-X-"}
    )
    return not is_other and len(set(values)) <= _MOST_POS_TAGS

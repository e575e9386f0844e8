"""Works out which column of a CoNLL file holds what, from the start of the file."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from vermeil.corpus.schemes import parse_tag
from vermeil.files.limits import MAX_COLUMNS
from vermeil.files.source import Source
from vermeil.formats.conll.sample import (
    ABSENT,
    MAJORITY,
    MIN_REGULAR_ROWS,
    TAG_NAMES,
    UNJUDGED,
    WORD_NAMES,
    Column,
    ColumnSample,
    holds_tags,
    share,
)
from vermeil.formats.shared.sheets import normalise_name
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tag_spellings import (
    TagSpelling,
    are_brackets,
    is_number,
    is_outside,
    is_positional,
)

# OntoNotes and HIPE open each document with a comment.
DOCUMENT_COMMENT = re.compile(r"^#(?:begin document| *(?:hipe\d*:)?document_id *=).*", re.MULTILINE)
END_OF_SENTENCE = "EndOfSentence"  # a flag in HIPE's MISC column
_MAX_SPACED_WORDS = 0.2  # with more spaces than this in its "words", a file is a table of texts
_MAX_TAG_ROWS = 0.45  # the share of rows that may hold nothing but tags
_MIN_OUTSIDE = 0.4  # the share of tokens outside any span, where little else shows a tag column
_MAX_POS_TAGS = 200
_MIN_NESTED, _MAX_REPEATED = 0.95, 0.1  # shares of the spans in a second level of nesting
_MAX_MEAN_WORD_LENGTH = 12
_MIN_ROWS_FOR_IDS = 10  # fewer rows may repeat a word by chance
_NUMBER_OR_RANGE = re.compile(r"\d+(?:[-:.]\d+)?")
_SYNTAX_LABEL = re.compile(r"[-(](?:NP|VP|PP|TOP)\b")
_SENTENCE_NAMES = ("sentence", "sentenceid", "sentid", "sentenceidx", "sentencenumber")


@dataclass(frozen=True)
class ColumnLayout:
    """The separator of a CoNLL file and the meaning of its columns, which count from 0."""

    separator: str  # a space stands for any run of spaces and tabs
    width: int
    header: int  # the line that names the columns, or 0
    word: int
    tags: dict[str | None, list[int]]  # each annotator's columns, one for each level of nesting
    pos: int  # or ABSENT
    sentence: int  # a column that numbers the sentences, or ABSENT
    flags: int  # a column that may hold END_OF_SENTENCE, or ABSENT
    spelling: TagSpelling
    is_ragged: bool  # rows may have more than `width` columns
    has_document_comments: bool


_cached_sample = lru_cache(maxsize=1)(ColumnSample)  # detection and reading both need it


def has_tags(source: Source) -> bool:
    """Return whether the file looks like CoNLL with a tag column."""
    sample = _cached_sample(source)
    if sample.has_docstart:
        return True
    if sample.regular_share < MIN_REGULAR_ROWS or not sample.tag_columns:
        return False
    tags = [tag for i in sample.tag_columns for tag in sample.columns[i] if tag != UNJUDGED]
    is_prose = not any(map(is_outside, tags)) and not all(map(str.isupper, tags))
    is_unmistakable = are_brackets(tags) or (
        sample.separator == "\t" and all(tag.startswith(("B-", "I-")) for tag in tags)
    )
    is_prose = is_prose and not is_unmistakable
    if len(sample.columns[0]) < (5 if is_prose else 2 - is_unmistakable):  # as in "sent by e-mail"
        return False
    word = _word_column(sample, source)
    words = sample.columns[word]
    tag_rows = sum(all(own == "O" or is_positional(own) for own in row) for row in sample.rows)
    if tag_rows >= _MAX_TAG_ROWS * len(sample.rows) and not sample.names:
        return False  # lines of words take turns with lines of tags
    if not sample.sure_tag_columns and not _has_token_rows(sample, word, source):
        return False
    # Under tags that can be nothing else, a token may be a name such as "New York".
    are_names = (
        any(tag.startswith("B-") for tag in tags)
        and all(tag == "O" or (is_positional(tag) and not is_prose) for tag in set(tags))
        and sum(word.count(" ") for word in words) <= 1.5 * len(words)
    )
    return (are_names or share(words, lambda word: " " in word) < _MAX_SPACED_WORDS) and (
        sample.regular_share >= MAJORITY or sample.width <= 4
    )


def _has_token_rows(sample: ColumnSample, word: int, source: Source) -> bool:
    """Return whether the rows are tokens, and not short texts that each have a class."""
    if sample.names:
        return sample.names[word] != "text"
    words, tags = sample.columns[word], sample.columns[sample.tag_columns[0]]
    return (
        sample.regular_share == 1
        and sample.width <= 4
        and not source.reading.get("text_field")
        and sum(map(len, words)) <= _MAX_MEAN_WORD_LENGTH * len(words)
        and share(tags, is_outside) >= _MIN_OUTSIDE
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


def _is_counter(column: Column) -> bool:
    """Return whether a column numbers the tokens or gives their offsets."""
    return len(column) > 1 and share(column, _NUMBER_OR_RANGE.fullmatch) > MAJORITY


def _is_identifier(column: Column) -> bool:
    """Return whether a column keeps its value from row to row, as a document's name does."""
    repeats = sum(a == b for a, b in pairwise(column))
    is_likely = len(column) >= _MIN_ROWS_FOR_IDS or any(map(str.isdigit, "".join(column[:1])))
    return is_likely and repeats > MAJORITY * (len(column) - 1)


def _word_column(sample: ColumnSample, source: Source) -> int:
    """Return the column of the words: the first that holds no tags, numbers or identifiers."""
    given = normalise_name(source.reading.get("token_field") or "")
    if given.isdecimal() and 0 < int(given) <= sample.width:
        return int(given) - 1
    if sample.names:
        return sample.find_column((given, *WORD_NAMES) if given else WORD_NAMES)
    if sample.is_ontonotes:
        return 3
    tag_columns = sample.tag_columns
    others = [i for i in range(sample.width) if i not in tag_columns] or [0]
    is_word = (
        not (_is_counter(sample.columns[i]) or _is_identifier(sample.columns[i])) for i in others
    )
    return next((i for i, fits in zip(others, is_word, strict=True) if fits), others[0])


def find_layout(source: Source) -> ColumnLayout:
    """Return the layout of a CoNLL file."""
    sample = _cached_sample(source)
    if sample.width > MAX_COLUMNS:
        raise source.error(
            None, f"it has more than {MAX_COLUMNS:,} columns", "Check `from_format=...`."
        )
    columns, word = sample.columns, _word_column(sample, source)
    tags = _tag_columns_by_annotator(sample, word, source)
    used = [column for own in tags.values() for column in own]
    after = word + 1
    has_pos = after < sample.width and after not in used and _is_pos(columns[after], columns[word])
    counts = Counter(tag for column in used for tag in columns[column] if tag != UNJUDGED)
    what = f"column {used[0] + 1}" if used else ""
    return ColumnLayout(
        sample.separator,
        sample.width,
        sample.header,
        word,
        tags,
        after if has_pos else ABSENT,
        sample.find_column(_SENTENCE_NAMES),
        sample.find_column(("misc",)),
        TagSpelling.infer(counts, SpanResolver.for_source(source), what),
        sample.is_ontonotes,
        bool(DOCUMENT_COMMENT.search(source.head)),
    )


def _tag_columns_by_annotator(
    sample: ColumnSample, word: int, source: Source
) -> dict[str | None, list[int]]:
    """Return each annotator's tag columns.

    Where several columns use `?` for tokens that were not seen, each is one annotator's.
    """
    chosen, found = source.reading.get("column"), [i for i in sample.tag_columns if i != word]
    is_matrix = sum(UNJUDGED in sample.columns[i] for i in found) > 1
    if chosen == "all" or (chosen is None and is_matrix):
        return {sample.names[i] if sample.names else f"column-{i + 1}": [i] for i in found}
    if chosen is None or sample.width == 1:
        return {None: _default_tag_columns(sample, found, source)} if found else {}
    return {None: [_chosen_column(sample, word, part, source) for part in str(chosen).split(",")]}


def _chosen_column(sample: ColumnSample, word: int, chosen: str, source: Source) -> int:
    """Return the column that a name or a number in the `column` option stands for."""
    if normalise_name(chosen) in sample.names:
        return sample.names.index(normalise_name(chosen))
    width = sample.width
    number = int(chosen) if chosen.strip().removeprefix("-").isdecimal() else 0
    column = number - 1 if number > 0 else width + number
    if column == word or not 0 <= column < width:
        cause = f"there is no tag column {chosen!r} among its {width} columns"
        remedy = f"Give `column=...` a number from {1 if word else 2} to {width}, or all."
        raise source.error(None, cause, remedy)
    return column


def _default_tag_columns(sample: ColumnSample, found: list[int], source: Source) -> list[int]:
    """Return the named tag column, or the levels of nested entities, or else one of `found`."""
    if (named := sample.find_column(TAG_NAMES)) in found:
        return [named]
    columns = sample.columns
    entities = [i for i in found if not any(map(_SYNTAX_LABEL.search, set(columns[i])))]
    filled = [i for i in entities if not all(map(is_outside, set(columns[i])))]
    if sample.names:
        return (filled or entities or found)[:1]
    if len(filled) > 1 and _is_nested(columns[filled[0]], columns[filled[1]]):
        return entities
    if filled and found[-1] not in filled and found[-1] in entities:
        if _is_counter(columns[0]):  # GermEval, where few entities have another inside
            return entities
        SpanResolver.for_source(source).refuse_unread(
            f"its last tag column starts with no span, but column {filled[-1] + 1} has some",
            f"Choose with `column={filled[-1] + 1}` or `column={found[-1] + 1}`.",
        )
    return found[-1:]


def _is_nested(first: Column, second: Column) -> bool:
    """Return whether the second column holds spans that lie inside or around those of the first.

    A second column of predictions would repeat most of the first, and one of finer labels would tag
    the same tokens.
    """
    runs: list[list[tuple[str, str]]] = [[]]  # the pairs of tags under each span of `second`
    for tag, other in zip(first, second, strict=True):
        if is_outside(other) or other.startswith("B"):
            runs.append([])
        if not is_outside(other):
            runs[-1].append((tag, other))
    runs = [run for run in runs if run]
    touching = sum(any(not is_outside(tag) for tag, _ in run) for run in runs)
    repeated = sum(all(tag == other for tag, other in run) for run in runs)
    same_tokens = sum(is_outside(a) == is_outside(b) for a, b in zip(first, second, strict=True))
    return (
        touching >= _MIN_NESTED * len(runs)
        and repeated <= _MAX_REPEATED * len(runs)
        and same_tokens < len(first)
    )


def _is_pos(values: Column, words: Column) -> bool:
    """Return whether a column holds POS tags, rather than span tags, lemmas or placeholders."""
    lemma_count = sum(
        value.lower() == word.lower()
        for value, word in zip(values, words, strict=True)
        if word.isalpha()
    )
    is_other = (
        share(values, lambda value: value == UNJUDGED or parse_tag(value)) >= 0.5
        or (holds_tags(values) and "O" not in values)
        or all(map(is_number, set(values)))
        or lemma_count > len(words) / 4
        or set(values) <= {"_", "-", "-X-"}
    )
    return not is_other and len(set(values)) <= _MAX_POS_TAGS

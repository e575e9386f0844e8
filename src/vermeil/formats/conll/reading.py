"""Reads CoNLL columns. The text is the tokens, joined by spaces, with a sentence on each line.

`-DOCSTART-` opens a document. Until one appears, each sentence is a document.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vermeil.arrays import Bools, Ints, run_bounds
from vermeil.compiled import kernel
from vermeil.compiled.hashing import code_points, decode_code_points, hash_ranges, number_keys
from vermeil.corpus import Corpus, schemes
from vermeil.corpus.characters import character_kinds, is_space
from vermeil.corpus.corpus import UNDERSCORE
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.files.limits import MAX_MARKUP_CHARACTERS
from vermeil.files.source import Source
from vermeil.formats.conll.layout import (
    DOCUMENT_COMMENT,
    END_OF_SENTENCE,
    ColumnLayout,
    find_layout,
)
from vermeil.formats.conll.sample import ABSENT, DOCSTART, UNJUDGED, split_line
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tag_spellings import brackets_to_tags
from vermeil.formats.shared.tags import (
    NOT_A_TAG,
    NOT_A_TAG_ADVICE,
    TagLevel,
    TagReader,
    parse_tags,
)

_TAB, _LINE_FEED, _SPACE = map(ord, "\t\n ")
_LINE, _WORD = range(2)
_UP_TO_LAST_BLANK_LINE = re.compile(r"(?s).*\n(?=[ \t]*\n)")
_SCHEME_BY_SUFFIX = {".bio": "iob2", ".iob2": "iob2", ".bioes": "bioes", ".bilou": "bioes"}


def read(source: Source) -> Iterator[Corpus]:
    layout = find_layout(source)
    tags = TagReader(SpanResolver.for_source(source), _SCHEME_BY_SUFFIX.get(source.suffix))
    for first_line, block in _document_blocks(source, layout):
        yield _ColumnBlock(block, first_line, layout, source).corpus(tags)
    tags.finish()


def _normalised_blocks(source: Source, layout: ColumnLayout) -> Iterator[tuple[int, str]]:
    """Yield blocks of lines, with the header blanked and any other separator turned into tabs."""
    for line, block in source.blocks():
        if line == 1 and layout.header:
            block = "\n" * layout.header + block.split("\n", layout.header)[-1]
        if layout.has_document_comments:
            block = DOCUMENT_COMMENT.sub(DOCSTART, block)
        if layout.separator not in " \t":
            rows = (split_line(row, layout.separator, layout.width) for row in block.split("\n"))
            block = "\n".join(map("\t".join, rows))
        yield line, block


def _document_blocks(source: Source, layout: ColumnLayout) -> Iterator[tuple[int, str]]:
    """Yield blocks of lines that end between documents, each with its first line number."""
    pending: list[str] = []
    pending_line, has_docstart = 1, False
    for line, block in _normalised_blocks(source, layout):
        has_docstart = has_docstart or DOCSTART in block
        if has_docstart:
            cut = block.rfind(f"\n{DOCSTART}") + 1
        else:
            cut = found.end() if (found := _UP_TO_LAST_BLANK_LINE.match(block)) else 0
        if line > 1 and cut:
            yield pending_line, "".join([*pending, block[:cut]])
            pending, pending_line = [], line + block.count("\n", 0, cut)
            block = block[cut:]
        pending.append(block)
        if sum(map(len, pending)) > MAX_MARKUP_CHARACTERS:
            raise source.too_long(pending_line, "the document", MAX_MARKUP_CHARACTERS)
    yield pending_line, "".join(pending)


@kernel
def _split(
    codes: Ints, kinds: Ints, lines: int, tabs: bool, slot_of: Ints
) -> tuple[Ints, Ints, Ints]:
    """Split the text into fields, and return each line's field count and the fields' offsets.

    `slot_of` gives the row of `start` and `end` that each column fills. Row `_LINE` holds the
    offsets of the whole line, and a column that is mapped to it is skipped.
    """
    slots = 1
    for slot in slot_of:  # `max` would make loading this kernel import SciPy's linear algebra
        slots = max(slots, slot + 1)
    start, end = np.zeros((slots, lines), np.int64), np.zeros((slots, lines), np.int64)
    widths = np.zeros(lines, np.int64)
    at = 0
    for line in range(lines):
        start[_LINE, line] = at
        field = 0
        while codes[at] != _LINE_FEED:
            while not tabs and (codes[at] == _SPACE or codes[at] == _TAB):
                at += 1
            first = at
            while codes[at] != _LINE_FEED and codes[at] != _TAB and (tabs or codes[at] != _SPACE):
                at += 1
            last = at
            while first < last and is_space(kinds[first]):
                first += 1
            while first < last and is_space(kinds[last - 1]):
                last -= 1
            if field < len(slot_of) and slot_of[field] != _LINE:
                start[slot_of[field], line], end[slot_of[field], line] = first, last
            field += 1
            if first < last:
                widths[line] = field
            at += codes[at] != _LINE_FEED
        end[_LINE, line] = at
        at += 1
    return widths, start, end


@kernel
def _join(codes: Ints, start: Ints, end: Ints, opens: Bools, placed: Ints) -> Ints:
    """Copy each token to its offset in `placed`, with spaces between and a sentence on each line."""
    joined = np.full(placed[-1], _LINE_FEED, np.uint32)
    for t in range(len(start)):
        if not opens[t]:
            joined[placed[t] - 1] = _SPACE
        joined[placed[t]] = UNDERSCORE  # stands for a blank token
        for i in range(end[t] - start[t]):
            joined[placed[t] + i] = codes[start[t] + i]
    return joined


class _ColumnBlock:
    """A block of whole documents, with the offsets of the needed fields on each line."""

    def __init__(self, text: str, first_line: int, layout: ColumnLayout, source: Source):
        self.text, self.first_line, self.layout, self.source = text, first_line, layout, source
        self.codes = code_points(text)
        self.slot_of = np.zeros(layout.width, np.int64)
        self.tag_columns = [column for own in layout.tags.values() for column in own]
        wanted = dict.fromkeys(
            [layout.word, layout.pos, layout.sentence, layout.flags, *self.tag_columns]
        )
        for slot, column in enumerate((c for c in wanted if c != ABSENT), _WORD):
            self.slot_of[column] = slot
        self.widths, self.start, self.end = _split(
            self.codes,
            character_kinds(self.codes),
            text.count("\n"),
            layout.separator != " ",
            self.slot_of,
        )
        if layout.is_ragged:
            self.widths = np.minimum(self.widths, layout.width)
        if layout.separator == " " and layout.width == 2 and self.tag_columns == [1]:
            self._find_missing_words()

    def _field(self, slot: int, line: int) -> str:
        return self.text[self.start[slot, line] : self.end[slot, line]]

    def _find_missing_words(self) -> None:
        """Read a line that has only a space and a tag as a blank token with that tag."""
        indented = (self.widths == 1) & (self.start[_WORD] > self.start[_LINE])
        self.start[_WORD + 1, indented] = self.start[_WORD, indented]
        self.end[_WORD + 1, indented] = self.end[_WORD, indented]
        self.end[_WORD, indented] = self.start[_WORD, indented]
        self.widths[indented] = 2

    def _values(self, column: int) -> tuple[Ints, list[str]]:
        """Return a column as an id for each line, and the distinct strings that the ids index."""
        start, end = self.start[self.slot_of[column]], self.end[self.slot_of[column]]
        ids, first = number_keys(hash_ranges(self.codes, start, end))
        bounds = zip(start[first].tolist(), end[first].tolist(), strict=True)
        return ids, [self.text[a:b] for a, b in bounds]

    def _tags(self, column: int) -> list[TagLevel]:
        """Return a column's tags, with an item for each line in each level of nesting."""
        ids, values = self._values(column)
        tags = [None if tag == UNJUDGED else tag for tag in values]
        if self.layout.spelling.brackets:
            by_line = brackets_to_tags(map(tags.__getitem__, ids.tolist()))
            numbers = {tag: i for i, tag in enumerate(dict.fromkeys(by_line))}
            ids, tags = np.array(list(map(numbers.get, by_line)), np.int64), list(numbers)
        levels = parse_tags(tags, self.layout.spelling)
        return [(role[ids], label[ids], labels) for role, label, labels in levels]

    def _line_error(self, line: int, roles: list[Ints]) -> InputError:
        """Return the error for a line that is neither a token nor a comment."""
        number, width = self.first_line + line, self.layout.width
        if self.widths[line] != width:
            found = count_noun(self.widths[line], "column")
            cause = f"{self._field(_LINE, line)[:60]!r} has {found} where others have {width}"
            return self.source.error(number, cause, "Give every token the same columns.")
        columns = zip(self.tag_columns, roles, strict=True)
        column = next(column for column, role in columns if role[line] == NOT_A_TAG)
        remedy = f"Tags look like O, B-PER and I-PER. {NOT_A_TAG_ADVICE}"
        cause = f"{self._field(self.slot_of[column], line)[:60]!r} is not a tag"
        return self.source.error(number, cause, remedy)

    def _token_lines(self, is_boundary: Bools, roles: list[Ints]) -> Ints:
        """Return the lines that hold tokens, and refuse any other line that is not a comment."""
        is_token = ~is_boundary & (self.widths == self.layout.width)
        if self.layout.word:  # the line cannot start with the token "#"
            is_token &= self.codes[self.start[_LINE]] != ord("#")
        for role in roles:
            is_token &= role != NOT_A_TAG
        for line in np.flatnonzero(~is_boundary & ~is_token).tolist():
            whole = self._field(_LINE, line).strip()
            if whole != "#" and not (whole.startswith("#") and self._is_comment(whole)):
                raise self._line_error(line, roles)
        return np.flatnonzero(is_token)

    def _is_comment(self, line: str) -> bool:
        return " " in line or self.layout.word > 0

    def corpus(self, reader: TagReader) -> Corpus:
        """Return the block as a corpus, with a layer for each annotator."""
        layout = self.layout
        tags = {column: self._tags(column) for column in self.tag_columns}
        opens_document = np.zeros(len(self.widths), bool)
        for slot in (_WORD, _LINE) if layout.word else (_WORD,):
            may_open = self.codes[self.start[slot]] == ord(DOCSTART[0])
            may_open &= self.end[slot] - self.start[slot] >= len(DOCSTART)
            for line in np.flatnonzero(may_open).tolist():
                opens_document[line] |= self._field(slot, line).upper().startswith(DOCSTART)
        is_boundary = opens_document | (self.widths == 0)
        roles = [tags[column][0][0] for column in self.tag_columns]
        lines = self._token_lines(is_boundary, roles)
        opens = np.diff(np.cumsum(is_boundary)[lines], prepend=-1) > 0
        if layout.sentence != ABSENT:
            ids, numbers = self._values(layout.sentence)
            given = np.flatnonzero(np.array(list(map(bool, numbers)), bool)[ids[lines]])
            opens[given[np.diff(ids[lines[given]], prepend=-1) != 0]] = True
        if layout.flags != ABSENT:
            ids, flags = self._values(layout.flags)
            ends = np.array([END_OF_SENTENCE in own for own in flags], bool)[ids[lines[:-1]]]
            for role in roles:  # sentences were divided by a program, and must not cut a span
                ends &= role[lines[1:]] != schemes.INSIDE
            opens[1:] |= ends
        corpus = self._tokenised_corpus(lines, opens, np.cumsum(opens_document)[lines])
        layers = []
        for annotator, columns in layout.tags.items():
            levels = [
                (role[lines], label[lines], labels)
                for column in columns
                for role, label, labels in tags[column]
            ]
            layer = reader.annotate(corpus, levels, lines + self.first_line)
            layers.append(replace(layer, annotators=[annotator] * len(corpus)))
        return _interleave_layers(layers) if len(layers) > 1 else next(iter(layers), corpus)

    def _tokenised_corpus(self, lines: Ints, opens: Bools, document: Ints) -> Corpus:
        """Return the documents with their tokens, POS tags and sentences, but no spans."""
        firsts = np.flatnonzero(np.where(document == 0, opens, np.diff(document, prepend=0) > 0))
        start, end = self.start[_WORD, lines], self.end[_WORD, lines]
        if len(blank := lines[start == end]):
            self.source.note("Read {} as _", "blank token", len(blank), self.first_line + blank[0])
        placed = run_bounds(np.maximum(end - start, 1) + 1)
        joined = decode_code_points(_join(self.codes, start, end, opens, placed))
        edges = [*placed[firsts].tolist(), len(joined)]
        corpus = Corpus.of_texts([joined[a : b - 1] for a, b in pairwise(edges)], self.source.name)
        pos, names = None, list[str]()
        if self.layout.pos != ABSENT:
            ids, values = self._values(self.layout.pos)
            used = np.bincount(ids[lines], minlength=len(values)) > 0
            pos = (np.cumsum(used) - 1)[ids[lines]]
            names = [values[i] for i in np.flatnonzero(used)]
        sentences = placed[np.append(np.flatnonzero(opens), len(lines))]
        return replace(
            corpus,
            tokens=corpus.table_from_positions(placed[:-1], placed[1:] - 1, pos, names),
            sentences=corpus.table_from_positions(sentences[:-1], sentences[1:] - 1),
        )


def _interleave_layers(layers: list[Corpus]) -> Corpus:
    """Return each document once for every annotator who saw it, or unannotated if nobody did."""
    seen = np.array([layer.annotated for layer in layers])
    unseen = seen.sum(axis=0) == 0
    parts = [layer[layer.annotated] for layer in layers] + [layers[0].unannotated()[unseen]]
    documents = np.concatenate([np.nonzero(seen)[1], np.flatnonzero(unseen)])
    return Corpus.concat(parts)[np.argsort(documents, kind="stable")]

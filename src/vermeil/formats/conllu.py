"""CoNLL-U and CoNLL-U Plus.

The writer adds a CONLL:NER column to the ten standard ones, and records spacing in MISC so that
the text comes back exactly. The `conllu` package is not used because it takes a token that starts
with `#` for a comment, and CoNLL-U Plus files without an ID column have such tokens.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from vermeil.corpus import Corpus, Document
from vermeil.corpus.schemes import parse_tag
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.plain_text import line_groups, on_one_line
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.standoff import Pair, locate
from vermeil.formats.shared.tags import TagReader, count_selections, tagged
from vermeil.settings.files import WriteOptions

STANDARD = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC".split()
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": "\\\\"}
_UNESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_COLUMNS = re.compile(r"^# *global\.columns *=(.*)$", re.MULTILINE | re.IGNORECASE)
_TAG_IN_MISC = r"(?:^|[|\t])(?:{})=([^|\n]+)"
HOLDS = Holds(annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True)


def escaped(spaces: str) -> str:
    return "".join(_ESCAPES.get(c) or f"\\u{ord(c):04X}" if ord(c) < 0x10000 else c for c in spaces)


def spaces_in(misc: str, name: str) -> str | None:
    found = re.search(rf"(?:^|\|){name}=([^|]*)", misc) if name in misc else None
    return found and re.sub(
        r"\\u([0-9A-Fa-f]{4})|\\.",
        lambda m: chr(int(m[1], 16)) if m[1] else _UNESCAPED.get(m[0], m[0]),
        found[1],
    )


class _Columns:
    def __init__(self, source: Source):
        declared = _COLUMNS.search(source.head)
        self.names = declared[1].upper().split() if declared else STANDARD
        rows = [
            row
            for line in source.head_lines()[:3000]
            if len(row := line.rstrip().split("\t")) == len(self.names)
        ]
        filled = {name: {row[i] for row in rows} - {"_"} for i, name in enumerate(self.names)}
        self.form = self.names.index("FORM")
        self.id, self.misc = self._first("ID"), self._first("MISC")
        self.pos = self._first(*(name for name in ("UPOS", "XPOS") if filled.get(name)))
        chosen = str(source.reading.get("column") or "")
        tagged = [
            n
            for n in self.names
            if n not in STANDARD and (n.endswith("NER") or _are_tags(filled[n]))
        ]
        self.tag = self._first(chosen.upper()) if chosen else self._first(*reversed(tagged))
        if chosen.removeprefix("-").isdecimal() and 0 < abs(int(chosen)) <= len(self.names):
            self.tag = int(chosen) - 1 if int(chosen) > 0 else len(self.names) + int(chosen)
        pattern = _TAG_IN_MISC.format(re.escape(chosen) or "NER|NE|ner|name")
        self.in_misc = None
        if (
            self.tag is None
            and self.misc is not None
            and source.contains(pattern.replace("([^|\\n]+)", r"(?:[BIESLU]-|O\b)"))
        ):
            self.in_misc = re.compile(pattern)
        elif self.tag is None and chosen:
            cause = f"there is no column {chosen!r} among {' '.join(self.names)}"
            raise source.error(None, cause, "Give --column one of them, or a key of MISC.")

    def _first(self, *names: str) -> int | None:
        return next((self.names.index(name) for name in names if name in self.names), None)

    def tag_of(self, row: list[str]) -> str | None:
        """In CoNLL-U Plus, `_` is "not annotated" and `*` is "nothing here"."""
        if self.tag is not None:
            return {"_": None, "*": "O"}.get(row[self.tag], row[self.tag])
        if self.in_misc and self.misc is not None:
            return found[1] if (found := self.in_misc.search(row[self.misc])) else "O"
        return None


def _are_tags(values: set[str]) -> bool:
    return bool(values) and all(value == "*" or parse_tag(value) for value in values)


@dataclass
class _Builder:
    id: str | None = None
    annotator: str | None = None
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    pending: str = ""  # white space that counts only if more text follows
    tokens: list[Pair] = field(default_factory=list)
    sentences: list[Pair] = field(default_factory=list)
    pos: list[str] = field(default_factory=list)
    tags: list[str | None] = field(default_factory=list)

    def _append(self, text: str) -> None:
        self.pieces.append(text)
        self.length += len(text)

    def add(self, rows: list[list[str]], comments: dict[str, str], columns: _Columns) -> None:
        forms = [row[columns.form] for row in rows]
        miscs = ["" if columns.misc is None else row[columns.misc] for row in rows]
        gaps = [spaces_in(m, "SpacesAfter") or ("" if "SpaceAfter=No" in m else " ") for m in miscs]
        text = comments.get("text", "")
        if (
            text
            and not any("Spaces" in misc for misc in miscs)
            and "".join(text.split()) == "".join("".join(forms).split())
        ):
            places = locate(forms, text)
            gaps[:-1] = [text[a:b] for (_, a), (b, _) in pairwise(places)] if places else gaps[:-1]
        opens_paragraph = self.pending == " " and any(key.startswith("newpar") for key in comments)
        self._append(
            ("\n\n" if opens_paragraph else self.pending)
            + (spaces_in(miscs[0], "SpacesBefore") or "")
        )
        first = self.length
        for form, gap in zip(forms, [*gaps[:-1], ""], strict=True):
            self.tokens.append((self.length, self.length + len(form)))
            self._append(form + gap)
        self.sentences.append((first, self.length))
        self.pending = gaps[-1]
        if "SpacesAfter" in miscs[-1]:
            self._append(self.pending)
            self.pending = ""
        self.pos += ["_" if columns.pos is None else row[columns.pos] for row in rows]
        self.tags += map(columns.tag_of, rows)

    def finished(self) -> tuple[Document, list[str | None]]:
        pos = self.pos if set(self.pos) != {"_"} else None
        text = "".join(self.pieces)
        return Document(
            text, None, self.id, self.annotator, None, self.tokens, pos, self.sentences
        ), self.tags


def _surface_tokens(rows: list[list[str]], columns: _Columns) -> list[list[str]]:
    """A token such as `3-4` stands for its words, and takes the first one's tags. Empty nodes go."""
    if columns.id is None:
        return rows
    kept, covered = [], 0
    for at, row in enumerate(rows):
        first, dash, last = row[columns.id].partition("-")
        if dash:
            word = list(rows[at + 1])
            word[columns.form], covered = row[columns.form], int(last)
            if columns.misc is not None:
                word[columns.misc] = f"{row[columns.misc]}|{word[columns.misc]}"
            kept.append(word)
        elif "." not in first and not (covered and int(first) <= covered):
            kept.append(row)
    return kept


def _sentences(
    source: Source, columns: _Columns
) -> Iterator[tuple[dict[str, str], list[list[str]]]]:
    comments: dict[str, str] = {}
    for first, lines in line_groups(source):
        rows = []
        for number, line in enumerate(lines, first):
            row = line.rstrip().split("\t")
            if line.startswith("#") and (
                columns.id == 0 or len(row) != len(columns.names) or line.startswith("# ")
            ):
                key, _, value = line[1:].partition("=")
                comments[key.strip()] = value.strip()
            elif len(row) != len(columns.names) or not row[columns.form]:
                cause = f"{line[:60]!r} does not fill the {len(columns.names)} columns"
                raise source.error(
                    number, cause, "Divide columns by tabs, and write _ in empty ones."
                )
            else:
                rows.append(row)
        with source.expecting("CoNLL-U", first):
            rows = _surface_tokens(rows, columns)
        if rows:
            yield comments, rows
            comments = {}


def _documents(source: Source) -> Iterator[tuple[Document, list[str | None]]]:
    """`# newdoc` opens a document. Until one appears, each sentence is a document."""
    columns, builder, marked = _Columns(source), _Builder(), False
    for comments, rows in _sentences(source, columns):
        opens = any(key.startswith("newdoc") for key in comments)
        marked = marked or opens
        if opens or not marked:
            if builder.tokens:
                yield builder.finished()
            builder = _Builder(comments.get("newdoc id") or None, comments.get("annotator") or None)
        builder.add(rows, comments, columns)
        if builder.length > LONGEST_DOCUMENT:
            raise source.too_long(None, "a document", LONGEST_DOCUMENT)
    if builder.tokens:
        yield builder.finished()


def read(source: Source) -> Iterator[Corpus]:
    return TagReader(source.name, source.tally).annotate_documents(_documents(source))


def _cell(value: str) -> str:
    return on_one_line(value).replace("\t", " ")


def _misc(before: str, after: str, is_last: bool) -> str:
    usual = "" if is_last else " "
    parts = [f"SpacesBefore={escaped(before)}"] * bool(before)
    if after != usual:
        parts.append(f"SpacesAfter={escaped(after)}" if after else "SpaceAfter=No")
    return "|".join(parts) or "_"


def _lines(batch: Corpus, writing: WriteOptions, tally: DataNotes) -> Iterator[str]:
    tags = tagged(batch, writing, tally)
    tokens, names = tags.flat.tokens, tags.tags("_")
    pos = np.array([*batch.tokens.labels, "_"], object)[tokens.given_pos()]
    count_selections(batch, tally)
    for doc, (name, (first, last)) in enumerate(
        zip(batch.written_ids(), pairwise(tokens.doc_bounds.tolist()), strict=True)
    ):
        tally.add("left out {} with no token", "document", first == last)
        if first == last:
            continue
        text, name, annotator = batch.texts[doc], _cell(name), batch.annotators[doc]
        yield f"# newdoc id = {name}\n" + f"# annotator = {_cell(annotator or '')}\n" * bool(
            annotator
        )
        start, end = (
            (edge[first:last] - batch.base[doc]).tolist() for edge in (tokens.start, tokens.end)
        )
        start.append(len(text))
        openers = [*np.flatnonzero(tokens.opens[first:last]).tolist(), last - first]
        for number, (a, b) in enumerate(pairwise(openers), 1):
            yield f"# sent_id = {name}-{number}\n# text = {_cell(text[start[a] : end[b - 1]])}\n"
            for t in range(a, b):
                misc = _misc(
                    text[: start[0]] if t == 0 else "",
                    text[end[t] : start[t + 1]],
                    t == last - first - 1,
                )
                form, xpos, tag = map(
                    _cell, (text[start[t] : end[t]], pos[first + t], names[first + t] or "_")
                )
                yield f"{t - a + 1}\t{form}\t_\t_\t{xpos}\t_\t_\t_\t_\t{misc}\t{tag}\n"
            yield "\n"


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(f"# global.columns = {' '.join(STANDARD)} CONLL:NER\n".encode())
        for batch in batches:
            stream.write("".join(_lines(batch, writing, tally)).encode())

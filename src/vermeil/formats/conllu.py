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
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.plain_text import line_groups, replace_line_breaks
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import Pair, SpanResolver, find_in_order
from vermeil.formats.shared.tag_spellings import is_positional
from vermeil.formats.shared.tags import TagReader, encode_tags, note_lost_selections
from vermeil.settings.files import WriteOptions

_STANDARD_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC".split()
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": "\\\\"}
_UNESCAPED = {escape: character for character, escape in _ESCAPES.items()}
_SAMPLE_LINES = 3000
_COLUMNS_COMMENT = re.compile(r"^# *global\.columns *=(.*)$", re.MULTILINE | re.IGNORECASE)
_MISC_ENTRY = re.compile(r"[|\t]([\w:.-]+)=([^|\t\n]+)(?=[^\t\n]*$)", re.MULTILINE)
_ENTITY_KEY = re.compile(
    r"ner?(?:[-_]?tags?)?|name|(?:named_?)?ent(?:ity)?(?:_?type)?", re.IGNORECASE
)
_OPENING_TAG = re.compile(r"[BISU][-_][A-Za-z]{2}.*|\w{2,}[-_]B")
_MAX_MISC_TAGS = 1000
_PLAIN_LABEL = re.compile(r"[A-Za-z]+(?:[-_.][A-Za-z]+)*")
CAPABILITIES = Capabilities(
    annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True
)


def _escape_spaces(spaces: str) -> str:
    """Return white space as the MISC column spells it."""
    return "".join(_ESCAPES.get(c) or f"\\u{ord(c):04X}" if ord(c) < 0x10000 else c for c in spaces)


def _misc_spaces(misc: str, name: str) -> str | None:
    """Return the white space that the key `name` gives in a MISC cell, or None."""
    found = re.search(rf"(?:^|\|){name}=([^|]*)", misc) if name in misc else None
    return found and re.sub(
        r"\\u([0-9A-Fa-f]{4})|\\.",
        lambda m: chr(int(m[1], 16)) if m[1] else _UNESCAPED.get(m[0], m[0]),
        found[1],
    )


class _ConlluColumns:
    """The positions of the columns that are read, and where the tags are."""

    def __init__(self, source: Source):
        declared = _COLUMNS_COMMENT.search(source.head)
        self.names = declared[1].upper().split() if declared else _STANDARD_COLUMNS
        rows = [
            row
            for line in source.head_lines()[:_SAMPLE_LINES]
            if len(row := line.rstrip().split("\t")) == len(self.names)
        ]
        filled = {name: {row[i] for row in rows} - {"_"} for i, name in enumerate(self.names)}
        self.blank: str | None = None  # the tag that `_` stands for
        self.form = self.names.index("FORM")
        self.id, self.misc = self._first("ID"), self._first("MISC")
        self.pos = self._first(*(name for name in ("UPOS", "XPOS") if filled.get(name)))
        chosen = str(source.reading.get("column") or "")
        tagged = [
            n
            for n in self.names
            if n not in _STANDARD_COLUMNS and (n.endswith("NER") or _are_tags(filled[n]))
        ]
        self.tag = self._first(chosen.upper()) if chosen else self._first(*reversed(tagged))
        if chosen.removeprefix("-").isdecimal() and 0 < abs(int(chosen)) <= len(self.names):
            self.tag = int(chosen) - 1 if int(chosen) > 0 else len(self.names) + int(chosen)
        self.in_misc = None
        if self.tag is None and self.misc is not None and (key := _tag_key(source, chosen)):
            self.in_misc = re.compile(rf"(?:^|\|){re.escape(key)}=([^|]+)")
        elif self.tag is None and not chosen:  # some corpora put tags in a standard column
            spare = [n for n in self.names if n != "FORM" and _are_opening_tags(filled[n])]
            self.tag = self._first(*reversed(spare))
            self.blank = "O"
        elif self.tag is None:
            cause = f"there is no column {chosen!r} among {' '.join(self.names)}"
            raise source.error(None, cause, "Give `column=...` one of them, or a key of MISC.")

    def _first(self, *names: str) -> int | None:
        return next((self.names.index(name) for name in names if name in self.names), None)

    def get_tag(self, row: list[str]) -> str | None:
        """Return a row's tag. In CoNLL-U Plus, `_` means not annotated and `*` means outside."""
        if self.tag is not None:
            return {"_": self.blank, "*": "O"}.get(row[self.tag], row[self.tag])
        if self.in_misc and self.misc is not None:
            return found[1] if (found := self.in_misc.search(row[self.misc])) else "O"
        return None


def _are_tags(values: set[str]) -> bool:
    return bool(values) and all(value in ("*", "O") or is_positional(value) for value in values)


def _are_opening_tags(values: set[str]) -> bool:
    """Return whether the values are tags, and not only codes that look like them, such as `S-3`."""
    return _are_tags(values) and any(map(_OPENING_TAG.fullmatch, values))


def _tag_key(source: Source, chosen: str) -> str | None:
    """Return the key of MISC that holds the tags, if there is one."""
    values: dict[str, set[str]] = {}
    for _, block in source.blocks():
        for key, value in set(_MISC_ENTRY.findall(block)):
            if len(own := values.setdefault(key, set())) < _MAX_MISC_TAGS:
                own.add(value)
        if chosen in values or any(
            _ENTITY_KEY.fullmatch(key) and (own == {"O"} or _are_opening_tags(own))
            for key, own in values.items()
        ):
            break
    if chosen:
        return chosen if chosen in values else None
    named = sorted(filter(_ENTITY_KEY.fullmatch, values))
    for key in named:
        tags = [tag for tag in values[key] if is_positional(tag) or _PLAIN_LABEL.fullmatch(tag)]
        if any(map(parse_tag, tags)) or (key.lower() != "name" and len(tags) == len(values[key])):
            return key
    if others := [key for key in sorted(values) if _are_opening_tags(values[key])]:
        return others[-1]
    for key in (key for key in named if key.lower() != "name"):
        SpanResolver.for_source(source).refuse_unread(
            f"{key}= in MISC seems to mark entities, but {min(values[key])[:40]!r} is not a tag",
            "Rewrite its values as B-PER and I-PER.",
        )
    return None


@dataclass
class _DocumentBuilder:
    """Collects the sentences of one document, and rebuilds its text."""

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

    def add(self, rows: list[list[str]], comments: dict[str, str], columns: _ConlluColumns) -> None:
        """Append a sentence, spaced as its `# text` comment or its MISC cells say."""
        forms = [row[columns.form] for row in rows]
        miscs = ["" if columns.misc is None else row[columns.misc] for row in rows]
        gaps = [
            _misc_spaces(m, "SpacesAfter") or ("" if "SpaceAfter=No" in m else " ") for m in miscs
        ]
        text = comments.get("text", "")
        if (
            text
            and not any("Spaces" in misc for misc in miscs)
            and "".join(text.split()) == "".join("".join(forms).split())
        ):
            places = find_in_order(forms, text)
            gaps[:-1] = [text[a:b] for (_, a), (b, _) in pairwise(places)] if places else gaps[:-1]
        opens_paragraph = self.pending == " " and any(key.startswith("newpar") for key in comments)
        self._append(
            ("\n\n" if opens_paragraph else self.pending)
            + (_misc_spaces(miscs[0], "SpacesBefore") or "")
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
        self.tags += map(columns.get_tag, rows)

    def build(self) -> tuple[Document, list[str | None]]:
        """Return the document and its tags."""
        pos = self.pos if set(self.pos) != {"_"} else None
        text = "".join(self.pieces)
        document = Document(
            text,
            None,
            self.id,
            self.annotator,
            tokens=self.tokens,
            pos=pos,
            sentences=self.sentences,
        )
        return document, self.tags


def _surface_tokens(rows: list[list[str]], columns: _ConlluColumns) -> list[list[str]]:
    """Replace the words of a multiword token, such as `3-4`, with one row, and drop empty nodes.

    The multiword token takes the tags of its first word.
    """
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
    source: Source, columns: _ConlluColumns
) -> Iterator[tuple[dict[str, str], list[list[str]]]]:
    """Yield the comments and the rows of each sentence."""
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
    """Yield each document with its tags. Until `# newdoc` appears, each sentence is a document."""
    columns, builder, has_newdoc = _ConlluColumns(source), _DocumentBuilder(), False
    for comments, rows in _sentences(source, columns):
        opens = any(key.startswith("newdoc") for key in comments)
        has_newdoc = has_newdoc or opens
        if opens or not has_newdoc:
            if builder.tokens:
                yield builder.build()
            builder = _DocumentBuilder(
                comments.get("newdoc id") or None, comments.get("annotator") or None
            )
        builder.add(rows, comments, columns)
        if builder.length > MAX_DOCUMENT_CHARACTERS:
            raise source.too_long(None, "a document", MAX_DOCUMENT_CHARACTERS)
    if builder.tokens:
        yield builder.build()


def read(source: Source) -> Iterator[Corpus]:
    return TagReader(SpanResolver.for_source(source)).annotate_documents(_documents(source))


def _cell(value: str) -> str:
    return replace_line_breaks(value).replace("\t", " ")


def _misc_cell(before: str, after: str, is_last: bool) -> str:
    """Return the MISC cell that records the white space around a token."""
    usual = "" if is_last else " "
    parts = [f"SpacesBefore={_escape_spaces(before)}"] if before else []
    if after != usual:
        parts.append(f"SpacesAfter={_escape_spaces(after)}" if after else "SpaceAfter=No")
    return "|".join(parts) or "_"


def _lines(batch: Corpus, options: WriteOptions, notes: DataNotes) -> Iterator[str]:
    """Yield the lines of a batch."""
    tags = encode_tags(batch, options, notes)
    tokens, names = tags.flat.tokens, tags.tags("_")
    pos = np.array([*batch.tokens.labels, "_"], object)[tokens.given_pos()]
    note_lost_selections(batch, notes)
    bounds = tokens.doc_bounds.tolist()
    for doc, name in enumerate(batch.written_ids()):
        first, last = bounds[doc], bounds[doc + 1]
        notes.add("left out {} with no token", "document", first == last)
        if first == last:
            continue
        text, name, annotator = batch.texts[doc], _cell(name), batch.annotators[doc]
        yield f"# newdoc id = {name}\n"
        if annotator:
            yield f"# annotator = {_cell(annotator)}\n"
        start = (tokens.start[first:last] - batch.base[doc]).tolist()
        end = (tokens.end[first:last] - batch.base[doc]).tolist()
        start.append(len(text))
        sentence_starts = [*np.flatnonzero(tokens.opens[first:last]).tolist(), last - first]
        for number, (a, b) in enumerate(pairwise(sentence_starts), 1):
            yield f"# sent_id = {name}-{number}\n# text = {_cell(text[start[a] : end[b - 1]])}\n"
            for t in range(a, b):
                misc = _misc_cell(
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
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(f"# global.columns = {' '.join(_STANDARD_COLUMNS)} CONLL:NER\n".encode())
        for batch in batches:
            stream.write("".join(_lines(batch, options, notes)).encode())

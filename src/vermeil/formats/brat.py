"""brat standoff: a `.txt` file and an `.ann` file for each document."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source, sibling
from vermeil.formats.plain_text import encode_text, replace_line_breaks
from vermeil.formats.shared.document_files import (
    document_id,
    documents_with_ids,
    write_document_files,
)
from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.shared.standoff import Mention, Pair, SpanResolver, span_fragments
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(fragments=True, span_fields=("concept",), unannotated=True)
_TEXT_BOUND = re.compile(r"(T\S*)\s+(\S+) (\d+ \d+(?: ?; ?\d+ \d+)*)(?:[\t ](.*))?")
_REFERENCE = re.compile(r"N\S*\s+\S+ (T\S*) (\S+)")
_OTHER = re.compile(r"(?:[REAMN#]\S*|\*)\s")
_LINE = re.compile("[^\r\n]+")


def read(source: Source) -> Iterator[Document]:
    """Read the document of a `.txt` or `.ann` file. A text with no `.ann` file is not annotated."""
    companion = sibling(source.path, ".txt" if source.suffix == ".ann" else ".ann")
    if not companion.is_file():
        if source.suffix == ".ann":
            raise source.error(None, f"its text, {companion.name}, is missing", "Put it beside it.")
        yield Document(source.whole_text(MAX_DOCUMENT_CHARACTERS), id=document_id(source))
        return
    other = Source(companion, source.reading, source.root)
    other.notes = source.notes
    annotations, texts = (source, other) if source.suffix == ".ann" else (other, source)
    text = texts.whole_text(MAX_DOCUMENT_CHARACTERS)
    if annotations.decoding.is_guess and texts.decoding.is_guess:
        annotations.decoding = texts.decoding  # the quotes alone are too few to judge by
    other.note_guessed_encoding()
    spans = SpanResolver.for_source(annotations).spans(text, _mentions(annotations))
    yield Document(text, spans, document_id(source))


def _mentions(source: Source) -> list[Mention]:
    """Return the text-bound annotations of an `.ann` file, with their concept references."""
    mentions: list[tuple[str, Mention]] = []
    concepts: dict[str, str] = {}
    for number, line in source.lines():
        if found := _TEXT_BOUND.fullmatch(line.lstrip()):
            name, label, place, quote = found.groups()
            offsets = list(map(int, re.findall(r"\d+", place)))
            parts = list(zip(offsets[::2], offsets[1::2], strict=True))
            mentions.append((name, Mention(parts, label, quote or None)))
        elif found := _REFERENCE.match(line):
            concepts[found[1]] = found[2]
        elif line.strip() and (line.startswith("T") or not _OTHER.match(line)):
            remedy = "Write a span as: T1, a tab, LABEL START END, a tab, its text."
            raise source.error(number, f"{line[:60]!r} is not a brat annotation", remedy)
        elif line.strip():
            source.note(
                "Left out {} with relations, events, attributes or notes", "line", 1, number
            )
    return [
        replace(mention, extras={"concept": concepts[name]}) if name in concepts else mention
        for name, mention in mentions
    ]


def _split_at_line_breaks(text: str, parts: list[Pair]) -> list[Pair]:
    """Split fragments at line breaks, as brat requires. Empty fragments preserve the span's edges."""
    pieces = [found.span() for start, end in parts for found in _LINE.finditer(text, start, end)]
    first, last = parts[0][0], parts[-1][1]
    pieces = pieces if pieces and pieces[0][0] == first else [(first, first), *pieces]
    return pieces if pieces[-1][1] == last else [*pieces, (last, last)]


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    def render(document: Document) -> dict[str, bytes]:
        text, content = document.text, encode_text(document.text)
        if document.spans is None:
            return {".txt": content}
        lines = []
        for number, span in enumerate(document.spans, 1):
            parts = _split_at_line_breaks(text, span_fragments(span))
            place = ";".join(f"{start} {end}" for start, end in parts)
            quote = replace_line_breaks(" ".join(text[start:end] for start, end in parts)).replace(
                "\t", " "
            )
            label = re.sub(r"\s", "_", span.label)
            notes.add("wrote _ for white space in the label of {}", "span", label != span.label)
            lines.append(f"T{number}\t{label} {place}\t{quote}\n")
            if concept := "".join(str((span.extras or {}).get("concept") or "").split()):
                lines.append(f"N{number}\tReference T{number} {concept}\t{quote}\n")
        return {".ann": "".join(lines).encode(), ".txt": content}

    write_document_files(documents_with_ids(batches), render, output, notes)

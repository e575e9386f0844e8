"""Plain text, with a document on each line, in each paragraph or in each file."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared.document_files import (
    document_id,
    documents_with_ids,
    write_document_files,
)
from vermeil.formats.shared.losses import Capabilities
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(ids=False, unannotated=True, partial=True)
CAPABILITIES_FILES = Capabilities(unannotated=True, partial=True)  # file names store the ids
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# These describe hard-wrapped text.
_MIN_MARGIN, _MAX_MARGIN = 30, 160  # in characters
_FULL_LINE = 0.85  # the share of the margin that a line and the next word reach
_MIN_FULL_LINES = 0.7  # the share of lines that are full
_MIN_CONTINUED_LINES = 0.4  # the share of lines whose sentence goes on in the next line
_SENTENCE_ENDS = tuple('.!?"”’)。！？')


def read_lines(source: Source) -> Iterator[Corpus]:
    """Read each line that is not blank as a document."""
    for _, block in source.blocks():
        yield Corpus.of_texts(list(filter(None, map(str.rstrip, block.split("\n")))), source.name)


def replace_line_breaks(text: str, notes: DataNotes | None = None) -> str:
    """Replace each line break with a space, so that no offset moves."""
    line, breaks = _LINE_BREAK.subn(" ", text)
    if notes:
        notes.add("wrote {} as spaces", "line break", breaks)
    return line


def _note_lost_annotation(batch: Corpus, notes: DataNotes) -> None:
    """Count the spans and asked regions that plain text cannot store."""
    notes.add("holds only text, so left out {}", "span", len(batch.spans))
    notes.add("cannot hold the asked regions of {}", "document", sum(map(bool, batch.asked)))


def write_lines(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            _note_lost_annotation(batch, notes)
            stream.write(
                "".join(replace_line_breaks(text, notes) + "\n" for text in batch.texts).encode()
            )


def read_files(source: Source) -> Iterator[Document]:
    """Read a whole file as one document, whose id is the file's name."""
    yield Document(source.whole_text(MAX_DOCUMENT_CHARACTERS), id=document_id(source))


def encode_text(text: str) -> bytes:
    """Encode a text as UTF-8.

    A text that starts with U+FEFF gets a byte-order mark, so that reading keeps that character.
    """
    return text.encode("utf-8-sig" if text.startswith("\ufeff") else "utf-8")


def write_files(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    def count_losses() -> Iterator[Corpus]:
        for batch in batches:
            _note_lost_annotation(batch, notes)
            yield batch

    write_document_files(
        documents_with_ids(count_losses()),
        lambda doc: {".txt": encode_text(doc.text)},
        output,
        notes,
    )


def is_hard_wrapped(source: Source) -> bool:
    """Return whether most lines end in mid-sentence, where the next word would pass a margin."""
    lines = [line.strip() for line in source.head_lines()]
    line_pairs = [(line, after) for line, after in pairwise(lines) if line and after]
    if not line_pairs:
        return False
    margin = sorted(len(line) for line, _ in line_pairs)[len(line_pairs) * 9 // 10]
    full = sum(
        len(line) + len(after.split()[0]) >= _FULL_LINE * margin for line, after in line_pairs
    )
    unfinished = [after for line, after in line_pairs if not line.endswith(_SENTENCE_ENDS)]
    continued = sum(not after[0].isupper() for after in unfinished)
    return (
        _MIN_MARGIN <= margin <= _MAX_MARGIN
        and full >= _MIN_FULL_LINES * len(line_pairs)
        and continued >= _MIN_CONTINUED_LINES * len(line_pairs)
        and any(mark in source.head for mark in ".!?。")
    )


def read_paragraphs(source: Source) -> Iterator[Document]:
    """Read each run of lines between blank lines as a document."""
    if not source.reading.get("from_format"):
        message = (
            "Read {} as hard-wrapped text, with a document for each paragraph; "
            "`from_format='lines'` or `from_format='text'` divides it otherwise"
        )
        source.note(message, "file")
    for _, lines in line_groups(source):
        yield Document("\n".join(lines))


def line_groups(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each run of lines between blank lines, with the number of its first line."""
    group: list[str] = []
    first = size = 0
    for number, line in source.lines():
        if line.strip():
            first, size = (first, size + len(line) + 1) if group else (number, len(line))
            if size > MAX_DOCUMENT_CHARACTERS:
                raise source.too_long(first, "the text up to a blank line", MAX_DOCUMENT_CHARACTERS)
            group.append(line)
        elif group:
            yield first, group
            group = []
    if group:
        yield first, group

"""Plain text, with a document on each line, in each paragraph or in each file."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared.document_files import documents_in, id_of, write_each
from vermeil.formats.shared.losses import Holds
from vermeil.settings.files import WriteOptions

HOLDS = Holds(ids=False, unannotated=True, partial=True)
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
HOLDS_FILES = Holds(unannotated=True, partial=True)
_NARROWEST, _WIDEST = 30, 160
_SENTENCE_ENDS = tuple('.!?"”’)。！？')


def read_lines(source: Source) -> Iterator[Corpus]:
    for _, block in source.blocks():
        yield Corpus.of_texts(list(filter(None, map(str.rstrip, block.split("\n")))), source.name)


def on_one_line(text: str, tally: DataNotes | None = None) -> str:
    """The text with a space for each line break, so that no offset moves."""
    line, breaks = _LINE_BREAK.subn(" ", text)
    if tally:
        tally.add("wrote {} as spaces", "line break", breaks)
    return line


def count_annotation(batch: Corpus, tally: DataNotes) -> None:
    tally.add("holds only text, so left out {}", "span", len(batch.spans))
    tally.add("cannot hold the asked regions of {}", "document", sum(map(bool, batch.asked)))


def write_lines(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            count_annotation(batch, tally)
            stream.write("".join(on_one_line(text, tally) + "\n" for text in batch.texts).encode())


def read_files(source: Source) -> Iterator[Document]:
    yield Document(source.whole_text(LONGEST_DOCUMENT), id=id_of(source))


def encoded(text: str) -> bytes:
    """A text that starts with U+FEFF gets a byte-order mark, or reading would take it for one."""
    return text.encode("utf-8-sig" if text.startswith("\ufeff") else "utf-8")


def write_files(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    def counting() -> Iterator[Corpus]:
        for batch in batches:
            count_annotation(batch, tally)
            yield batch

    write_each(documents_in(counting()), lambda doc: {".txt": encoded(doc.text)}, output, tally)


def is_hard_wrapped(source: Source) -> bool:
    """Whether most lines end in mid-sentence, where the next word would pass a common margin."""
    lines = [line.strip() for line in source.head_lines()]
    inner = [(line, after) for line, after in pairwise(lines) if line and after]
    if not inner:
        return False
    margin = sorted(len(line) for line, _ in inner)[len(inner) * 9 // 10]
    full = sum(len(line) + len(after.split()[0]) >= 0.85 * margin for line, after in inner)
    unfinished = [after for line, after in inner if not line.endswith(_SENTENCE_ENDS)]
    carried_on = sum(not after[0].isupper() for after in unfinished)
    return (
        _NARROWEST <= margin <= _WIDEST
        and full >= 0.7 * len(inner)
        and carried_on >= 0.4 * len(inner)
        and any(mark in source.head for mark in ".!?。")
    )


def read_paragraphs(source: Source) -> Iterator[Document]:
    if not source.reading.get("from_format"):
        message = (
            "Read {} as hard-wrapped text, with a document for each paragraph; "
            "--from lines or --from text divides it otherwise"
        )
        source.note(message, "file")
    for _, lines in line_groups(source):
        yield Document("\n".join(lines))


def line_groups(source: Source, keep: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """The runs of lines between blank ones, each with its first line's number.

    A line that starts with `keep` does not count as blank.
    """
    held: list[str] = []
    first = size = 0
    for number, line in source.lines():
        if line.strip() or (held and keep and line.startswith(keep)):
            first, size = (first, size + len(line) + 1) if held else (number, len(line))
            if size > LONGEST_DOCUMENT:
                raise source.too_long(first, "the text up to a blank line", LONGEST_DOCUMENT)
            held.append(line)
        elif held:
            yield first, held
            held = []
    if held:
        yield first, held

"""Plain text with one document on each line."""

import re
from collections.abc import Iterable, Iterator

from vermeil.corpus import Corpus
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.shared.losses import Holds
from vermeil.settings.files import WriteOptions

HOLDS = Holds(ids=False, unannotated=True, partial=True)
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def read(source: Source) -> Iterator[Corpus]:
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


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        for batch in batches:
            count_annotation(batch, tally)
            stream.write("".join(on_one_line(text, tally) + "\n" for text in batch.texts).encode())

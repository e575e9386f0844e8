"""Plain text with a blank line after each document. This is how hard-wrapped text is read."""

from collections.abc import Iterator
from itertools import pairwise

from vermeil.corpus import Document
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.source import Source

_NARROWEST, _WIDEST = 30, 160
_SENTENCE_ENDS = tuple('.!?"”’)。！？')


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


def read(source: Source) -> Iterator[Document]:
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

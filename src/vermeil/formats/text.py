"""Plain text with one document in each file, named after it. This is how folders are read."""

from collections.abc import Iterable, Iterator

from vermeil.corpus import Corpus, Document
from vermeil.files.limits import LONGEST_DOCUMENT
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.lines import count_annotation
from vermeil.formats.shared.document_files import documents_in, id_of, write_each
from vermeil.formats.shared.losses import Holds
from vermeil.settings.files import WriteOptions

HOLDS = Holds(unannotated=True, partial=True)


def read(source: Source) -> Iterator[Document]:
    yield Document(source.whole_text(LONGEST_DOCUMENT), id=id_of(source))


def encoded(text: str) -> bytes:
    """A text that starts with U+FEFF gets a byte-order mark, or reading would take it for one."""
    return text.encode("utf-8-sig" if text.startswith("\ufeff") else "utf-8")


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    def counting() -> Iterator[Corpus]:
        for batch in batches:
            count_annotation(batch, tally)
            yield batch

    write_each(documents_in(counting()), lambda doc: {".txt": encoded(doc.text)}, output, tally)

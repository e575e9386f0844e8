"""Reading and writing corpora. Each file format is one module; `registry` lists them."""

from collections.abc import Iterable, Iterator, Sequence

from vermeil.corpus import Corpus, Document
from vermeil.corpus.absence import asked_only
from vermeil.corpus.corpus import BATCH_CHARACTERS
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Mapper, Source
from vermeil.formats.registry import FORMATS, format_for
from vermeil.formats.shared.losses import fitted
from vermeil.io.detection import detect
from vermeil.io.folders import sources_at
from vermeil.settings.files import WriteOptions

__all__ = ["is_one_document", "read_batches", "settle_revisions", "sources_at", "write_batches"]


def _format_of(source: Source) -> str:
    source.format = source.format or detect(source)
    return source.format


def is_one_document(source: Source) -> bool:
    """Whether the file's format has a file for each document."""
    name = _format_of(source)
    source.forget_head()
    return FORMATS[name].per_document


def settle_revisions(sources: Sequence[Source], mapper: Mapper = map) -> None:
    """Tell each PubMed file which of its records the input later revises or deletes."""
    if pubmed := [s for s in sources if s.suffix == ".xml" and _format_of(s) == "pubmed"]:
        FORMATS["pubmed"].module.settle_revisions(pubmed, mapper)


def read_batches(sources: Iterable[Source], tally: DataNotes | None = None) -> Iterator[Corpus]:
    """The documents in order, in batches of even size however they are spread over files.

    What happens to the data is added to `tally` or, without one, logged at the end.
    """
    notes = tally or DataNotes()
    held: list[Corpus] = []
    loose: list[Document] = []
    size, name = 0, ""

    def gather() -> None:
        if loose:
            held.append(Corpus.of(loose, name))
            loose.clear()

    def full_batch() -> Corpus:
        gather()
        batch = Corpus.concat(held)
        held.clear()
        return batch

    for source in sources:
        source.tally = notes
        for part in _parts_of(source):
            if isinstance(part, Document):
                name = name if loose else source.name
                loose.append(part)
                size += len(part.text) + 1
            else:
                gather()
                held.append(part)
                size += int(part.base[-1])
            if size >= BATCH_CHARACTERS // 8:
                yield full_batch()
                size = 0
        # What a map makes of `asked` depends on the labels of the file itself.
        if size and source.reading.get("map_labels") and not is_one_document(source):
            yield full_batch()
            size = 0
    if held or loose:
        yield full_batch()
    if tally is None:
        notes.report()


def _parts_of(source: Source) -> Iterator[Corpus | Document]:
    name = _format_of(source)
    with source.expecting(name):
        found = False
        for part in FORMATS[name].module.read(source):
            found = found or isinstance(part, Document) or len(part) > 0
            if source.asked_labels is not None:
                part = part if isinstance(part, Corpus) else Corpus.of([part], source.name)
                part = asked_only(part, source.asked_labels)
            yield part
    source.note("Found no document in {}", "file", not found)
    source.note_guessed_encoding()
    source.forget_head()


def write_batches(
    batches: Iterable[Corpus],
    output: PathName,
    writing: WriteOptions,
    tally: DataNotes | None = None,
) -> None:
    """What the format cannot hold is added to `tally` or, without one, logged at the end."""
    format = format_for(output, writing.get("to_format"))
    module = format.module
    losses = tally or DataNotes()
    if writing.get("scheme") and (not module.HOLDS.tags or format is FORMATS["docbin"]):
        losses.add("did not use --scheme for {}, since this format has no tags", "file")
    try:
        module.write(
            fitted(batches, module.HOLDS, output, writing, losses), output, writing, losses
        )
    except UnicodeEncodeError as error:
        cause = f"{error.object[max(0, error.start - 20) : error.end]!r} is not valid Unicode"
        raise InputError.at(output, None, cause, "Remove the lone surrogate.") from None
    if tally is None:
        losses.report(str(output))

"""The one pass that turns input files into batches of documents.

1. `open_sources` makes a `Source` of a file, or of each corpus file in a folder or an archive.
2. `identify` works out the format of a source, and remembers it.
3. The source decompresses and decodes its bytes when they are first needed.
4. `read_sources` runs the format's reader, and gathers what it yields into batches.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vermeil.corpus import Corpus, Document
from vermeil.corpus.absence import limit_to_labels
from vermeil.corpus.corpus import BATCH_CHARACTERS
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Mapper, ProjectFile, Source
from vermeil.formats.registry import FORMATS
from vermeil.io.detection import identify, is_archive
from vermeil.io.folders import list_archive, list_folder, select_corpus_files
from vermeil.io.inception import select_project_files
from vermeil.settings.files import ReadOptions

# An input that has been opened: a file, or a corpus that is already in memory.
Part = Source | Corpus

_MIN_BATCH_CHARACTERS = BATCH_CHARACTERS // 8  # a smaller batch waits for more documents


def open_sources(path: PathName, reading: ReadOptions) -> list[Source]:
    """Return the file at `path`, or the corpus files in that folder or archive, sorted by name."""
    if path != "-" and Path(path).is_dir():
        return select_corpus_files(os.fspath(path), list_folder(Path(path), reading))
    source = Source(path, reading)
    if in_project := select_project_files(source.name, [source], list_archive)[0]:
        return in_project
    if is_archive(source):
        return select_corpus_files(source.name, list_archive(source))
    source.release_buffer()
    return [source]


def holds_one_document(part: Part) -> bool:
    """Return whether `part` is a file in a format that has one file for each document."""
    # To tell which kind of table a workbook holds, it would have to be parsed.
    if isinstance(part, Corpus) or part.suffix in FORMATS["excel"].suffixes:
        return False
    return FORMATS[_peek_format(part)].per_document


def mark_revisions(parts: Sequence[Part], mapper: Mapper = map) -> None:
    """Tell each PubMed file which of its records are revised or deleted."""
    xml_files = [part for part in parts if isinstance(part, Source) and part.suffix == ".xml"]
    if pubmed_files := [source for source in xml_files if _peek_format(source) == "pubmed"]:
        FORMATS["pubmed"].module.settle_revisions(pubmed_files, mapper)


def _peek_format(source: Source) -> str:
    """Identify a file that will be read later, without keeping its start in memory until then."""
    name = identify(source)
    source.release_buffer()
    return name


def read_sources(parts: Iterable[Part], notes: DataNotes | None = None) -> Iterator[Corpus]:
    """Yield the documents in order, in batches of even size however they are spread over files.

    What happens to the data is added to `notes`. Without `notes`, it is logged at the end.
    """
    collected = notes or DataNotes()
    batch = _BatchBuilder()
    for part in parts:
        if isinstance(part, Corpus):
            yield from batch.flush()
            yield from part.batches()
            continue
        for item in _read_file(part, collected):
            batch.add(item, part.name)
            if batch.characters >= _MIN_BATCH_CHARACTERS:
                yield from batch.flush()
        # How a label map changes `asked` depends on the file's own labels, so files must not mix.
        if batch.characters and part.reading.get("map_labels") and not holds_one_document(part):
            yield from batch.flush()
    yield from batch.flush()
    if notes is None:
        collected.report()


def input_size(part: Part) -> int:
    """Return the stored bytes of a file, or the characters of a corpus in memory."""
    return part.stored.stat().st_size if isinstance(part, Source) else part.size


def read_with_shares(
    parts: list[Part], notes: DataNotes, add_share: Callable[[int], None]
) -> Iterator[Corpus]:
    """Yield the batches, and pass `add_share` the amount of `input_size` that each one took."""
    start = end = characters = reported = 0
    current: Part | None = None

    def followed() -> Iterator[Part]:
        nonlocal start, end, characters, current
        for part in parts:
            current, characters, end = part, 0, end + input_size(part)
            yield part
            start = end

    for batch in read_sources(followed(), notes):
        characters += batch.size
        position = current.position if isinstance(current, Source) else 0
        # What was loaded whole has no position, so its text has to stand in for its bytes.
        reached = max(reported, min(start + (position or characters), end))
        add_share(reached - reported)
        reported = reached
        yield batch


def join_small_corpora(parts: Iterable[Part]) -> Iterator[Part]:
    """Join neighbouring corpora that are too small to be worth the fixed cost of a batch."""
    batch = _BatchBuilder()
    for part in parts:
        if isinstance(part, Corpus) and part.size < _MIN_BATCH_CHARACTERS:
            batch.add(part, part.name)
            if batch.characters >= _MIN_BATCH_CHARACTERS:
                yield from batch.flush()
        else:
            yield from (*batch.flush(), part)
    yield from batch.flush()


def _read_file(source: Source, notes: DataNotes) -> Iterator[Corpus | Document]:
    """Identify one file and run its format's reader. Every file that is read passes through here."""
    source.notes = notes
    name = identify(source)
    has_documents = False
    with source.expecting(name):
        for item in FORMATS[name].read(source):
            has_documents = has_documents or isinstance(item, Document) or len(item) > 0
            if source.project_file:
                item = _with_project_names(item, source.project_file, source.name)
            if source.asked_labels is not None:
                corpus = item if isinstance(item, Corpus) else Corpus.of([item], source.name)
                item = limit_to_labels(corpus, source.asked_labels)
            yield item
    if not has_documents:
        source.note("Found no document in {}", "file")
    source.note_guessed_encoding()
    source.release_buffer()


def _with_project_names(item: Corpus | Document, entry: ProjectFile, name: str) -> Corpus:
    """Name a project's annotator and, if the file holds it whole, its document."""
    corpus = (
        item if isinstance(item, Corpus) else Corpus.of([replace(item, id=entry.document)], name)
    )
    corpus = corpus if entry.annotator else corpus.unannotated()
    return replace(corpus, annotators=[entry.annotator] * len(corpus))


class _BatchBuilder:
    """Collects single documents and small corpora, in order, until they make a batch."""

    def __init__(self) -> None:
        self.characters = 0
        self._corpora: list[Corpus] = []
        self._documents: list[Document] = []  # those that came after the last corpus
        self._name = ""  # of the file that the first of `_documents` came from

    def add(self, item: Corpus | Document, file_name: str) -> None:
        if isinstance(item, Document):
            if not self._documents:
                self._name = file_name
            self._documents.append(item)
            self.characters += len(item.text) + 1
        else:
            self._pack_documents()
            self._corpora.append(item)
            self.characters += item.size

    def flush(self) -> list[Corpus]:
        """Return the batch collected so far, if there is one, and begin another."""
        self._pack_documents()
        batches = [Corpus.concat(self._corpora)] if self._corpora else []
        self._corpora, self.characters = [], 0
        return batches

    def _pack_documents(self) -> None:
        if self._documents:
            self._corpora.append(Corpus.of(self._documents, self._name))
            self._documents = []

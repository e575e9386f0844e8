"""BioC JSON: a collection, a list of collections, or a document on each line."""

from collections.abc import Iterable, Iterator

from vermeil.corpus import Corpus, Document
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.bioc import documents
from vermeil.formats.shared import json_records
from vermeil.formats.shared.document_files import documents_in
from vermeil.settings.files import WriteOptions

HOLDS = documents.HOLDS
_OPENING = b'{"source":"Vermeil","date":"","key":"","infons":{},"documents":['


def read(source: Source) -> Iterator[Document]:
    judged = source.contains(r'"locations"\s*:')
    for line, record in json_records.records(source):
        held = [record] if "passages" in record else record.get("PubTator3") or record["documents"]
        for document in held:
            yield documents.document_of(document, source.placing(line), judged)


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        records = map(documents.record_of, documents_in(batches))
        json_records.write_list(records, stream, _OPENING, b"]}")

"""GATE's bdocjs."""

from collections.abc import Iterable, Iterator

from vermeil.corpus import Corpus, Document
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.formats.gate import documents
from vermeil.formats.shared import json_records
from vermeil.formats.shared.document_files import documents_in, write_each
from vermeil.formats.shared.standoff import CODE_POINTS, UTF16, ruler
from vermeil.settings.files import WriteOptions

HOLDS = documents.HOLDS


def read(source: Source) -> Iterator[Document]:
    for line, record in json_records.records(source):
        if line:  # several in one file cannot all be named after it
            name = record.get("name") or f"{source.stem}#{line}"
            record["features"] = {"vermeil.id": name, **(record.get("features") or {})}
        unit = UTF16 if record.get("offset_type") == "j" else CODE_POINTS
        yield from documents.documents_of(record, ruler(record["text"], unit), source)


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    def render(document: Document) -> dict[str, bytes]:
        return {".bdocjs": json_records.dumps(documents.record_of(document))}

    write_each(documents_in(batches), render, output, tally)

"""spaCy's DocBin (`.spacy`), through spaCy itself."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice

from vermeil.corpus import Corpus
from vermeil.errors import require
from vermeil.files.limits import LARGEST_WHOLE_FILE, most_unpacked
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import BLOCK_CHARACTERS, Source
from vermeil.formats.shared import spacy_docs
from vermeil.settings.files import WriteOptions

HOLDS = spacy_docs.HOLDS


def _check_size(packed: bytes, source: Source) -> None:
    room = limit = min(most_unpacked(len(packed)), 16 * LARGEST_WHOLE_FILE)
    inflater = zlib.decompressobj()
    for at in range(0, len(packed), BLOCK_CHARACTERS // 32):
        room -= len(inflater.decompress(packed[at : at + BLOCK_CHARACTERS // 32]))
        if room < 0:
            raise source.error(None, f"it unpacks to more than {limit:,} bytes", "Divide it.")


def read(source: Source) -> Iterator[Corpus]:
    spacy = require("spacy", "spacy")
    column = source.reading.get("column")
    with source.binary() as stream, source.expecting("DocBin", also=(zlib.error,)):
        packed = stream.read(LARGEST_WHOLE_FILE + 1)
        if len(packed) > LARGEST_WHOLE_FILE:
            raise source.too_long(None, "the file", LARGEST_WHOLE_FILE)
        _check_size(packed, source)
        docs = spacy.tokens.DocBin().from_bytes(packed).get_docs(spacy.blank("xx").vocab)
        while some := list(islice(docs, 500)):
            yield spacy_docs.corpus_of(some, source.name, source.tally, str(column or "") or None)


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    spacy = require("spacy", "spacy")
    attributes = ["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID"]
    vocab, saved = spacy.blank("xx").vocab, spacy.tokens.DocBin(attributes, store_user_data=True)
    for batch in batches:
        for doc in spacy_docs.docs_of(batch, vocab, tally):
            saved.add(doc)
    with atomic_write(output) as stream:
        stream.write(saved.to_bytes())

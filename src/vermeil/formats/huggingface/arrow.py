"""Arrow: the stream that `save_to_disk` writes, or a Feather file."""

from collections.abc import Iterable, Iterator
from typing import Any

from vermeil.corpus import Corpus
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.huggingface import tables
from vermeil.settings.files import WriteOptions

HOLDS = tables.HOLDS


def read(source: Source) -> Iterator[Corpus]:
    pa = require("pyarrow", "arrow")

    def checked(batch: Any) -> Any:
        batch.validate(full=True)  # Arrow trusts the offsets in a file unless told not to
        return batch

    with (
        source.expecting("Arrow", also=(pa.ArrowException, OSError, MemoryError)),
        source.binary() as stream,
    ):
        if source.magic.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = batches = pa.ipc.open_stream(stream)
        yield from tables.corpora_of(reader.schema, map(checked, batches), source.placing())


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    table, ipc = tables.table_of(batches, writing, tally), require("pyarrow.ipc", "arrow")
    opener = ipc.new_file if str(output).lower().endswith(".feather") else ipc.new_stream
    with atomic_write(output) as stream, opener(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=10_000)

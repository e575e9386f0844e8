"""Parquet, as on the Hugging Face Hub."""

from collections.abc import Iterable, Iterator

from vermeil.corpus import Corpus
from vermeil.errors import require
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats.huggingface import tables
from vermeil.settings.files import WriteOptions

HOLDS = tables.HOLDS


def read(source: Source) -> Iterator[Corpus]:
    parquet, pa = require("pyarrow.parquet", "arrow"), require("pyarrow", "arrow")
    with source.expecting("Parquet", also=(pa.ArrowException, OSError)), source.binary() as stream:
        file = parquet.ParquetFile(stream)
        yield from tables.corpora_of(file.schema_arrow, file.iter_batches(2000), source.placing())


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    table = tables.table_of(batches, writing, tally)
    with atomic_write(output) as stream:
        require("pyarrow.parquet", "arrow").write_table(table, stream, row_group_size=10_000)

"""Tables with one row for each span, as CSV, TSV, Excel or Parquet.

`rows` lays a corpus out as rows, and `writing` stores them. `reading` takes such a table back, even
after it was sorted and corrected, and `phrases` finds the place in the text that a row means.
"""

from vermeil.formats.shared.losses import Capabilities
from vermeil.formats.span_table.reading import (
    is_span_table,
    read_csv,
    read_excel,
    read_parquet,
    read_tsv,
)
from vermeil.formats.span_table.writing import write_csv, write_excel, write_parquet, write_tsv

__all__ = [
    "CAPABILITIES",
    "is_span_table",
    "read_csv",
    "read_excel",
    "read_parquet",
    "read_tsv",
    "write_csv",
    "write_excel",
    "write_parquet",
    "write_tsv",
]

CAPABILITIES = Capabilities(
    annotators=True,
    scores=True,
    fragments=True,
    fields=True,
    span_fields=True,
    unannotated=True,
    partial=True,
)

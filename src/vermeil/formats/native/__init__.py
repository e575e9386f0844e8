"""Vermeil's own file: JSON Lines, one line per document and annotator."""

from vermeil.formats.native.reading import from_records, parse_regions, read, span_mention
from vermeil.formats.native.writing import region_record, span_record, to_lines, to_records, write
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import EVERYTHING

CAPABILITIES = EVERYTHING

__all__ = [
    "Record",
    "from_records",
    "parse_regions",
    "read",
    "region_record",
    "span_mention",
    "span_record",
    "to_lines",
    "to_records",
    "write",
]

"""The extra fields of documents and spans: check results, and the fields that a merge keeps."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import Alignment
from vermeil.corpus.layers import AlignedLayers
from vermeil.errors import InputError
from vermeil.merging.judgments import SpanFields

CHECKS = "checks"
_JUDGMENT_FIELDS = (CHECKS, "skipped", "disputes")
_MERGE_FIELDS = ("voters", "gold", "inferred")
_DRAWN = "drawn"  # how each batch that held the document was chosen


def shared_extras(alignment: Alignment) -> list[Mapping[str, Any] | None]:
    """Return each document's extra fields, without those on which its annotators differ."""
    extras: list[dict[str, Any] | None] = [None] * len(alignment.documents)
    dropped = set()
    for layer, docs in zip(alignment.layers, alignment.index, strict=True):
        for doc, own in zip(docs.tolist(), layer.extras, strict=True) if any(layer.extras) else ():
            fields = extras[doc] = extras[doc] or {}
            for field, value in (own or {}).items():
                known = fields.setdefault(field, value)
                if field == _DRAWN and isinstance(known, list) and isinstance(value, list):
                    fields[field] = known + [entry for entry in value if entry not in known]
                elif known != value or field in _JUDGMENT_FIELDS:
                    dropped.add((doc, field))
    for doc, field in dropped:
        del (extras[doc] or {})[field]
    return [fields or None for fields in extras]


def shared_span_fields(sources: Iterable[AlignedLayers]) -> SpanFields:
    """Return each span's extra fields, without those on which its annotators differ."""
    fields: dict[tuple[int, int, int], dict[str, Any]] = {}
    dropped = set()
    for layers in sources:
        if layers.span_extras is None:
            continue
        spans = layers.spans
        keys = zip(spans.start.tolist(), spans.end.tolist(), spans.label.tolist(), strict=True)
        for key, own in zip(keys, layers.span_extras, strict=True):
            for field, value in (own or {}).items():
                known = fields.setdefault(key, {}).setdefault(field, value)
                if known != value or field in _MERGE_FIELDS:
                    dropped.add((key, field))
    for key, field in dropped:
        del fields[key][field]
    return fields


def check_results(layers: list[Corpus], row_annotators: list[Ints], annotators: int) -> Ints:
    """Return each annotator's (right, total). Lines repeat the record, so the fullest counts."""
    checks = np.zeros((annotators, 2), np.int64)
    for layer, annotator in zip(layers, row_annotators, strict=True):
        for row, extras in enumerate(layer.extras if any(layer.extras) else ()):
            record = (extras or {}).get(CHECKS)
            if not (isinstance(record, Mapping) and "total" in record and layer.annotated[row]):
                continue
            right, total = record.get("right"), record["total"]
            if not (isinstance(right, int) and isinstance(total, int) and 0 <= right <= total):
                raise InputError(
                    f'{layer.describe(row)}: "checks" is {record}. '
                    'Write it as {"right": 8, "total": 10}.'
                )
            if (total, right) > tuple(checks[annotator[row], ::-1]):
                checks[annotator[row]] = right, total
    return checks

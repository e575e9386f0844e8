"""The other fields of the layers' lines and spans: what they tell, and what the result keeps."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.merging.panel import SpanFields
from vermeil.merging.stretches import Stretches

CHECKS = "checks"
_OF_ONE_JUDGMENT = (CHECKS, "skipped", "disputes")
_OF_A_MERGE = ("voters", "gold", "inferred")
_DRAWN = "drawn"  # how each batch that held the document was chosen


def shared_extras(
    layers: list[Corpus], index: list[Ints], documents: int
) -> list[Mapping[str, Any] | None]:
    """Each document's other fields, without those on which its lines differ."""
    extras: list[dict[str, Any] | None] = [None] * documents
    dropped = set()
    for layer, docs in zip(layers, index, strict=True):
        for doc, own in zip(docs.tolist(), layer.extras, strict=True) if any(layer.extras) else ():
            fields = extras[doc] = extras[doc] or {}
            for field, value in (own or {}).items():
                known = fields.setdefault(field, value)
                if field == _DRAWN and isinstance(known, list) and isinstance(value, list):
                    fields[field] = known + [entry for entry in value if entry not in known]
                elif known != value or field in _OF_ONE_JUDGMENT:
                    dropped.add((doc, field))
    for doc, field in dropped:
        del (extras[doc] or {})[field]
    return [fields or None for fields in extras]


def shared_span_fields(marks: Stretches, extras: Iterable[Mapping[str, Any] | None]) -> SpanFields:
    """Each span's other fields, without those on which its annotators differ."""
    fields: dict[tuple[int, int, int], dict[str, Any]] = {}
    dropped = set()
    keys = zip(marks.start.tolist(), marks.end.tolist(), marks.label.tolist(), strict=True)
    for key, own in zip(keys, extras, strict=True):
        for field, value in (own or {}).items():
            if fields.setdefault(key, {}).setdefault(field, value) != value or field in _OF_A_MERGE:
                dropped.add((key, field))
    for key, field in dropped:
        del fields[key][field]
    return fields


def check_results(layers: list[Corpus], who: list[Ints], annotators: int) -> Ints:
    """Lines repeat their annotator's record, so the fullest one stands."""
    checks = np.zeros((annotators, 2), np.int64)
    for layer, annotator in zip(layers, who, strict=True):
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

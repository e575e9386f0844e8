"""Each document's spans as JSON, without a Python object for each span.

orjson writes every value, a column at a time. A kernel only puts the pieces in order.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from vermeil.arrays import Ints, bounds_of
from vermeil.compiled import inlined, kernel
from vermeil.corpus import SpanTable

SPAN_FIELDS = ("start", "end", "label", "score")
_FIXED = (b'{"start":', b',"end":', b',"score":', b"}")
_START, _END, _SCORE, _PLAIN_ENDING = range(len(_FIXED))
_COMMA, _OPEN, _CLOSE, _NULL = b",[]n"


def span_lists(spans: SpanTable, documents: int) -> list[bytes]:
    if not len(spans):
        return [b"[]"] * documents
    pieces = [*_FIXED, *(b',"label":' + _dumps(label) for label in spans.labels)]
    label, ending = spans.label + len(_FIXED), np.full(len(spans), _PLAIN_ENDING)
    if spans.extras is not None:
        numbers: dict[int, int] = {}  # many spans may share one dictionary
        for row, extras in enumerate(spans.extras):
            if extras and id(extras) not in numbers:
                own = {name: value for name, value in extras.items() if name not in SPAN_FIELDS}
                numbers[id(extras)] = len(pieces)
                pieces.append(b"," * bool(own) + _dumps(own)[1:])
            ending[row] = numbers[id(extras)] if extras else _PLAIN_ENDING
    sizes = np.array(list(map(len, pieces)))
    starts, ends, scores = (
        np.frombuffer(_dumps(np.ascontiguousarray(column, kind)), np.uint8)
        for column, kind in ((spans.start, np.int64), (spans.end, np.int64), (spans.score, float))
    )
    room = len(starts) + len(ends) + len(scores) + sizes[label].sum() + sizes[ending].sum()
    text = np.empty(room + len(spans) * sizes[:_PLAIN_ENDING].sum() + 2 * documents, np.uint8)
    joined = np.frombuffer(b"".join(pieces), np.uint8), bounds_of(sizes)
    bounds = _assemble(starts, ends, scores, joined, label, ending, spans.bounds(documents), text)
    written = text[: bounds[-1]].tobytes()
    return [written[first:last] for first, last in pairwise(bounds.tolist())]


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


@inlined
def _piece(pieces: tuple[Ints, Ints], number: int, text: Ints, at: int) -> int:
    joined, bounds = pieces
    for i in range(bounds[number], bounds[number + 1]):
        text[np.uint64(at)] = joined[np.uint64(i)]
        at += 1
    return at


@inlined
def _item(listed: Ints, read: int, text: Ints, at: int) -> tuple[int, int]:
    """Copy the number at `read` in a JSON list. Returns where the next one is, and the new `at`."""
    while listed[np.uint64(read)] != _COMMA and listed[np.uint64(read)] != _CLOSE:
        text[np.uint64(at)] = listed[np.uint64(read)]
        read, at = read + 1, at + 1
    return read + 1, at


@kernel
def _assemble(
    starts: Ints,
    ends: Ints,
    scores: Ints,
    pieces: tuple[Ints, Ints],
    label: Ints,
    ending: Ints,
    rows: Ints,
    text: Ints,
) -> Ints:
    bounds = np.zeros(len(rows), np.int64)
    at, start, end, score = 0, 1, 1, 1
    for doc in range(len(rows) - 1):
        text[at] = _OPEN
        at += 1
        for row in range(rows[doc], rows[doc + 1]):
            start, at = _item(starts, start, text, _piece(pieces, _START, text, at))
            end, at = _item(ends, end, text, _piece(pieces, _END, text, at))
            at = _piece(pieces, label[row], text, at)
            is_scored = scores[score] != _NULL
            score, after = _item(scores, score, text, _piece(pieces, _SCORE, text, at))
            at = _piece(pieces, ending[row], text, after if is_scored else at)
            text[at] = _COMMA
            at += row + 1 < rows[doc + 1]
        text[at] = _CLOSE
        bounds[doc + 1] = at = at + 1
    return bounds

"""Lays out one text's spans: which lane each takes, and the pieces that the text falls into."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from vermeil.corpus import Document, Region, Span

_MOST_NAMES = 4
_LABEL_WIDTH = 0.95  # of a label's letter, in letters of the text
_WORD = re.compile(r"\S*")


@dataclass(frozen=True)
class Mark:
    span: Span
    label: int
    lane: int
    disputed: bool

    @property
    def title(self) -> str:
        span = self.span
        voters = (span.extras or {}).get("voters")
        return ", ".join(
            [
                span.label,
                *([] if span.score is None else [f"score {span.score:.2f}"]),
                *(
                    [f"from {' + '.join(map(str, voters))}"]
                    if isinstance(voters, list) and voters
                    else []
                ),
                *(["added by the model"] if (span.extras or {}).get("inferred") is True else []),
            ]
        )


@dataclass(frozen=True)
class Piece:
    start: int
    text: str
    marks: list[Mark]
    asked: bool


@dataclass(frozen=True)
class Row:
    """The answer that some annotators share."""

    names: list[str]
    who: str
    only: list[str]  # the labels that were asked, unless that is all of them
    pieces: list[Piece]
    lanes: int
    direction: str
    disputed: bool


def rows_of(answers: Sequence[Document], labels: Mapping[str, int], joined: bool) -> list[Row]:
    """One row for each answer about one text. With `joined`, equal answers share a row."""
    alike: dict[object, list[Document]] = {}
    for number, given in enumerate(answers):
        answer = replace(given, asked=_simplest(given, labels))
        key = (frozenset(answer.spans or ()), answer.spans is None, answer.asked)
        alike.setdefault(key if joined else number, []).append(answer)
    judges = [(same[0], set(same[0].spans)) for same in alike.values() if same[0].spans is not None]

    def is_disputed(span: Span) -> bool:
        return any(span not in own and _was_asked(judge, span) for judge, own in judges)

    rows = []
    direction = _direction(answers[0].text)
    for same in alike.values():
        spans = sorted({span for span in same[0].spans or () if span.start < span.end})
        marks = [
            Mark(span, labels[span.label], lane, is_disputed(span))
            for span, lane in _lanes(spans).items()
        ]
        names = [answer.annotator or "" for answer in same]
        lanes = max((mark.lane + 1 for mark in marks), default=0)
        disputed = any(mark.disputed for mark in marks)
        who, pieces = _who(names, len(answers)), _pieces(same[0], marks)
        rows.append(Row(names, who, _only_labels(same[0]), pieces, lanes, direction, disputed))
    return rows


def _who(names: list[str], everyone: int) -> str:
    if len(names) == everyone > 1:
        return "both" if everyone == 2 else f"all {everyone}"
    if len(names) > _MOST_NAMES:
        return f"{', '.join(names[: _MOST_NAMES - 1])} and {len(names) - _MOST_NAMES + 1} more"
    return ", ".join(names)


def _regions(answer: Document) -> list[tuple[int, int, Sequence[str] | None]]:
    regions = (Region(),) if answer.asked is None else answer.asked
    return [(*region.bounds(len(answer.text)), region.labels) for region in regions]


def _simplest(answer: Document, labels: Mapping[str, int]) -> Sequence[Region] | None:
    """None where everything was asked, however that was put, so that equal answers look equal."""
    whole = [own for *bounds, own in _regions(answer) if bounds == [0, len(answer.text)]]
    named = {label for own in whole for label in own or ()}
    return None if None in whole or (labels and named >= labels.keys()) else answer.asked


def _only_labels(answer: Document) -> list[str]:
    asked = [labels for _, _, labels in _regions(answer)]
    return [] if None in asked else sorted({label for labels in asked for label in labels or ()})


def _was_asked(answer: Document, span: Span) -> bool:
    return any(
        start < span.end and span.start < end and (labels is None or span.label in labels)
        for start, end, labels in _regions(answer)
    )


def _direction(text: str) -> str:
    """That of most letters. A browser goes by the first, which in a tweet is often a Latin name."""
    if text.isascii():
        return "ltr"
    classes = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"


def _lanes(spans: list[Span]) -> dict[Span, int]:
    """The lowest lane with room for each span and its label. Inner spans lie nearest the text."""
    free_from: list[float] = []
    lanes = {}
    for span in sorted(spans, key=lambda span: (span.end, -span.start)):
        lane = next((i for i, at in enumerate(free_from) if at <= span.start), len(free_from))
        free_from[lane : lane + 1] = [max(span.end, span.start + _LABEL_WIDTH * len(span.label))]
        lanes[span] = lane
    return lanes


def _pieces(answer: Document, marks: list[Mark]) -> list[Piece]:
    text, regions = answer.text, _regions(answer)
    cuts = {0, len(text), *(edge for start, end, _ in regions for edge in (start, end))}
    opening: dict[int, list[Mark]] = {}
    for mark in marks:
        start, end = mark.span.start, mark.span.end
        # The label hangs from the first word alone, which a line break does not divide.
        word = _WORD.match(text, start, end)
        cuts.update((start, end, word.end() if word else end))
        opening.setdefault(start, []).append(mark)
    pieces: list[Piece] = []
    active: list[Mark] = []
    for start, end in pairwise(sorted(cuts)):
        active = [mark for mark in active if mark.span.end > start] + opening.get(start, [])
        asked = any(first <= start < last for first, last, _ in regions)
        pieces.append(Piece(start, text[start:end], sorted(active, key=lambda m: -m.lane), asked))
    return pieces

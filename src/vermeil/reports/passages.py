"""Shows text with its spans highlighted, with one row for each annotator's answer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from markupsafe import Markup

from vermeil.corpus import Document, Region, Span
from vermeil.reports.page import TEMPLATES, Block

Passage = Sequence[Document]  # The answers about one text, each named by its `annotator`.
Group = tuple[str, Sequence[Passage]]  # Passages under a title, such as a document's id.

HOW_TO_READ = (
    "Equal answers share a row. A dashed underline marks a span that another annotator of the "
    "same text does not have. Faint text was not given to that annotator."
)
MAX_RANKED = 300  # how many sentences of a ranking a page holds
_SHOWN_AT_A_TIME = 30
_MAX_NAMES = 4  # A row with more annotators names only the first few.
_LABEL_WIDTH = 0.95  # The width of a label's letter, relative to a letter of the text.
_WORD = re.compile(r"\S*")


def passages(
    groups: Iterable[Group],
    labels: Iterable[str] = (),
    *,
    filters: bool = False,
    joined: bool = True,
    total: int | None = None,
) -> Block:
    """Render groups of passages.

    Args:
        groups: The passages, in titled groups.
        labels: The labels of the whole page. Pass the same ones to every call, so that each label
            keeps its colour.
        filters: Whether to add controls that filter the passages.
        joined: Whether equal answers share a row.
        total: For the top of a ranking, the length of the whole. A few are then shown at a time.
    """
    listed = list(groups)
    if not listed:
        return None
    every = [passage for _, own in listed for passage in own]
    used = {span.label for passage in every for answer in passage for span in answer.spans or ()}
    numbers = {name: number for number, name in enumerate(sorted({*labels, *used}))}
    laid_out = [(title, [_answer_rows(p, numbers, joined) for p in own]) for title, own in listed]
    return Markup(
        TEMPLATES.get_template("passages.html").render(
            groups=laid_out,
            labels=list(numbers),
            filters=filters,
            total=total or 0,
            step=0 if total is None else _SHOWN_AT_A_TIME,
            compared=any(len(passage) > 1 for passage in every),
            named=any(
                row.heading or row.asked_labels
                for _, own in laid_out
                for rows in own
                for row in rows
            ),
        )
    )


@dataclass(frozen=True)
class Underline:
    """An underlined span. Its lane says how far below the text the line is drawn."""

    span: Span
    label: int
    lane: int
    disputed: bool

    @property
    def tooltip(self) -> str:
        span, extras = self.span, self.span.extras or {}
        parts = [span.label]
        if span.score is not None:
            parts.append(f"score {span.score:.2f}")
        if isinstance(voters := extras.get("voters"), list) and voters:
            parts.append(f"from {' + '.join(map(str, voters))}")
        if extras.get("inferred") is True:
            parts.append("added by the model")
        return ", ".join(parts)


@dataclass(frozen=True)
class TextRun:
    """A piece of text that has the same underlines throughout."""

    start: int
    text: str
    underlines: list[Underline]
    asked: bool


@dataclass(frozen=True)
class AnswerRow:
    """One answer about a text, and the annotators who gave it."""

    names: list[str]
    heading: str
    asked_labels: list[str]  # The labels that were asked about, or empty if all were.
    runs: list[TextRun]
    lanes: int
    direction: str
    disputed: bool


def _answer_rows(
    answers: Sequence[Document], labels: Mapping[str, int], joined: bool
) -> list[AnswerRow]:
    """Lay out the answers about one text. With `joined`, equal answers share a row."""
    equal_answers: dict[object, list[Document]] = {}
    for number, given in enumerate(answers):
        answer = replace(given, asked=_normalise_asked(given, labels))
        key = (frozenset(answer.spans or ()), answer.spans is None, answer.asked)
        equal_answers.setdefault(key if joined else number, []).append(answer)
    judges = [
        (same[0], set(same[0].spans))
        for same in equal_answers.values()
        if same[0].spans is not None
    ]

    def is_disputed(span: Span) -> bool:
        return any(span not in own and _was_asked(judge, span) for judge, own in judges)

    rows = []
    direction = _text_direction(answers[0].text)
    for same in equal_answers.values():
        spans = sorted({span for span in same[0].spans or () if span.start < span.end})
        underlines = [
            Underline(span, labels[span.label], lane, is_disputed(span))
            for span, lane in _assign_lanes(spans).items()
        ]
        names = [answer.annotator or "" for answer in same]
        lanes = max((line.lane + 1 for line in underlines), default=0)
        disputed = any(line.disputed for line in underlines)
        heading, runs = _row_heading(names, len(answers)), _split_into_runs(same[0], underlines)
        rows.append(
            AnswerRow(names, heading, _asked_labels(same[0]), runs, lanes, direction, disputed)
        )
    return rows


def _row_heading(names: list[str], everyone: int) -> str:
    if len(names) == everyone > 1:
        return "both" if everyone == 2 else f"all {everyone}"
    if len(names) > _MAX_NAMES:
        return f"{', '.join(names[: _MAX_NAMES - 1])} and {len(names) - _MAX_NAMES + 1} more"
    return ", ".join(names)


def _regions(answer: Document) -> list[tuple[int, int, Sequence[str] | None]]:
    regions = (Region(),) if answer.asked is None else answer.asked
    return [(*region.bounds(len(answer.text)), region.labels) for region in regions]


def _normalise_asked(answer: Document, labels: Mapping[str, int]) -> Sequence[Region] | None:
    """Return None if the regions cover all text and labels, so that equal answers compare equal."""
    whole = [own for *bounds, own in _regions(answer) if bounds == [0, len(answer.text)]]
    named = {label for own in whole for label in own or ()}
    return None if None in whole or (labels and named >= labels.keys()) else answer.asked


def _asked_labels(answer: Document) -> list[str]:
    asked = [labels for _, _, labels in _regions(answer)]
    return [] if None in asked else sorted({label for labels in asked for label in labels or ()})


def _was_asked(answer: Document, span: Span) -> bool:
    return any(
        start < span.end and span.start < end and (labels is None or span.label in labels)
        for start, end, labels in _regions(answer)
    )


def _text_direction(text: str) -> str:
    """Return the direction of most of the letters.

    A browser would go by the first letter, which in a tweet often belongs to a Latin user name.
    """
    if text.isascii():
        return "ltr"
    classes = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"


def _assign_lanes(spans: list[Span]) -> dict[Span, int]:
    """Give each span the first lane with room for it and its label, inner spans first."""
    free_from: list[float] = []
    lanes = {}
    for span in sorted(spans, key=lambda span: (span.end, -span.start)):
        lane = next((i for i, at in enumerate(free_from) if at <= span.start), len(free_from))
        free_from[lane : lane + 1] = [max(span.end, span.start + _LABEL_WIDTH * len(span.label))]
        lanes[span] = lane
    return lanes


def _split_into_runs(answer: Document, underlines: list[Underline]) -> list[TextRun]:
    text, regions = answer.text, _regions(answer)
    cuts = {0, len(text), *(edge for start, end, _ in regions for edge in (start, end))}
    opening: dict[int, list[Underline]] = {}
    for line in underlines:
        start, end = line.span.start, line.span.end
        # The label hangs from the first word alone, which a line break does not divide.
        word = _WORD.match(text, start, end)
        cuts.update((start, end, word.end() if word else end))
        opening.setdefault(start, []).append(line)
    runs: list[TextRun] = []
    active: list[Underline] = []
    for start, end in pairwise(sorted(cuts)):
        active = [line for line in active if line.span.end > start] + opening.get(start, [])
        asked = any(first <= start < last for first, last, _ in regions)
        runs.append(TextRun(start, text[start:end], sorted(active, key=lambda m: -m.lane), asked))
    return runs

"""A sentence that is given to one annotator, its answer, and their conversion to corpora."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import itemgetter
from typing import Any

from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.workflows import drawn

SEARCH, REVIEW, IMPORTED = "search", "review", "imported"  # These add to the kinds in `drawn`.
FLAG_FIELD = "flagged"

_CONTEXT_CHARACTERS = 300


class ItemStatus(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class ItemAnswer:
    """One version of the answer to an item.

    Attributes:
        spans: The marked spans, with offsets into the item's text.
        labels: The labels that the annotator was asked about.
        revision: Its number in the store. An item that was never answered has 0.
        previous: The revision that `undo` restores.
    """

    status: ItemStatus = ItemStatus.OPEN
    spans: tuple[Span, ...] = ()
    labels: tuple[str, ...] = ()
    flagged: bool = False
    revision: int = 0
    previous: int = 0


@dataclass(frozen=True)
class AnnotationItem:
    """One sentence for one annotator. The offsets of all its spans count from the start of `text`.

    Attributes:
        document: The unannotated document, in which the sentence runs from `start` to `end`.
        how: How it was chosen: "random", "select", "search", "review" or "imported".
        blind: Whether it belongs to the random sample that is shown without suggestions.
        predicted: What the model and the rules found when the sentence was chosen.
        labels: The labels to mark.
        id: Its number in the store.
    """

    document: Document
    start: int
    end: int
    annotator: str
    how: str
    blind: bool = False
    predicted: tuple[Span, ...] = ()
    labels: tuple[str, ...] = ()
    answer: ItemAnswer = ItemAnswer()
    id: int = 0

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def before(self) -> str:
        """The text that leads up to the sentence."""
        first = max(self.start - _CONTEXT_CHARACTERS, 0)
        return "…" * (first > 0) + self.document.text[first : self.start]

    @property
    def after(self) -> str:
        """The text that follows the sentence."""
        last = self.end + _CONTEXT_CHARACTERS
        return self.document.text[self.end : last] + "…" * (last < len(self.document.text))

    @property
    def suggestions(self) -> list[Span]:
        """The spans to offer to the annotator."""
        return [] if self.blind else [s for s in self.predicted if s.label in self.labels]

    @property
    def place(self) -> tuple[str | None, int, int]:
        """What the items of different annotators for the same sentence have in common."""
        return self.document.id, self.start, self.end

    @property
    def is_accepted(self) -> bool:
        return self.answer.status is ItemStatus.ACCEPTED

    def sentence(self) -> Document:
        """Return the sentence as an unannotated document, with any tokens that it came with."""
        given = self.document.tokens or ()
        first, last = (bisect_left(given, at, key=itemgetter(0)) for at in (self.start, self.end))
        inside = given[first:last]
        tokens = [(start - self.start, min(end, self.end) - self.start) for start, end in inside]
        # An imported item may be a whole document, which is then split into sentences.
        sentences = None if self.how == IMPORTED else [(0, self.end - self.start)]
        return Document(self.text, tokens=tokens or None, sentences=sentences)


def shifted(spans: Iterable[Span], offset: int) -> tuple[Span, ...]:
    return tuple(replace(s, start=s.start + offset, end=s.end + offset) for s in spans)


def one_answer_each(items: Iterable[AnnotationItem]) -> list[AnnotationItem]:
    """Return the accepted items. Of several for one sentence, the first with most labels is kept."""
    kept: dict[object, AnnotationItem] = {}
    for item in items:
        if item.is_accepted:
            other = kept.setdefault(item.place, item)
            if len(item.answer.labels) > len(other.answer.labels):
                kept[item.place] = item
    return list(kept.values())


def as_sentences(items: Iterable[AnnotationItem]) -> Corpus:
    """Return an annotated document for each item, without its context."""
    return Corpus.of(
        replace(item.sentence(), spans=item.answer.spans, asked=[Region(labels=item.answer.labels)])
        for item in items
    )


def as_documents(items: Iterable[AnnotationItem]) -> Corpus:
    """Return a line for each document and annotator, which asks about the accepted sentences."""
    groups = defaultdict(list)
    for item in items:
        if item.is_accepted:
            groups[item.document.id, item.annotator].append(item)
    return Corpus.of(_line(sorted(own, key=lambda item: item.start)) for own in groups.values())


def _line(items: Sequence[AnnotationItem]) -> Document:
    document = items[0].document
    extras: dict[str, Any] = dict(document.extras or {})
    if chosen := [item for item in items if item.how not in (IMPORTED, REVIEW)]:
        earlier = own if isinstance(own := extras.get(drawn.FIELD), list) else []
        entries = [{"how": item.how, "start": item.start, "end": item.end} for item in chosen]
        extras[drawn.FIELD] = [*(entry for entry in earlier if entry not in entries), *entries]
    if flagged := [item for item in items if item.answer.flagged]:
        extras[FLAG_FIELD] = [{"start": item.start, "end": item.end} for item in flagged]
    return replace(
        document,
        annotator=items[0].annotator,
        spans=sorted({span for item in items for span in shifted(item.answer.spans, item.start)}),
        asked=[Region(i.start, i.end, i.answer.labels) for i in items if i.answer.labels],
        extras=extras,
    )

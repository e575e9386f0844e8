"""`Span`, `Region` and `Document`: the small immutable values that the API shows of a corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vermeil.errors import InputError
from vermeil.results import Displayable


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A labelled stretch of text, such as a named entity or a phrase chunk.

    Attributes:
        start: The offset of its first character, in code points from 0.
        end: The offset just after its last character.
        label: Its type, such as `PER`.
        score: A tagger's confidence in it, if there is one. Comparisons ignore it.
        extras: Any other fields that its file had. Comparisons ignore them.
        text: The text that it covers, if it came from a tagger or a corpus. Comparisons ignore it.

    Example:
        >>> span = Span(0, 3, "PER")
    """

    start: int
    end: int
    label: str
    score: float | None = field(default=None, compare=False)
    extras: Mapping[str, Any] | None = field(default=None, compare=False)
    text: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end:
            raise InputError(
                f"A span cannot run from {self.start} to {self.end}. Give 0 <= start <= end."
            )


@dataclass(frozen=True, slots=True)
class Region:
    """A part of a text that an annotator was asked to annotate, and the labels to look for there.

    Attributes:
        start: The offset at which it starts, or None for the start of the text.
        end: The offset at which it ends, or None for the end of the text.
        labels: The labels that were asked about, or None for every label.
        tagger: Whether `labels` are simply all that a tagger knows, and not somebody's choice.
            Scoring then counts the other labels as missed. Comparisons ignore it.
    """

    start: int | None = None
    end: int | None = None
    labels: Sequence[str] | None = None
    tagger: bool = field(default=False, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.labels is not None:
            labels = [self.labels] if isinstance(self.labels, str) else self.labels
            object.__setattr__(self, "labels", tuple(labels))

    def bounds(self, length: int) -> tuple[int, int]:
        """Return the start and end of the region in a text of `length` characters."""
        return self.start or 0, length if self.end is None else self.end


@dataclass(frozen=True, slots=True)
class Document(Displayable):
    """One text, with one annotator's spans.

    Attributes:
        text: The text, which is never altered.
        spans: The spans. None means that it is not annotated, and `()` that nothing was found.
        id: The document's id, if it has one.
        annotator: Who or what made the spans.
        asked: The regions and labels that were annotated. None means the whole text and every
            label. Elsewhere, the lack of a span is no evidence that there is none.
        tokens: The start and end of each token, if the input came with tokens.
        pos: The part-of-speech tag of each token, if the input came with them.
        sentences: The start and end of each sentence, if the input came with sentences.
        extras: Any other fields that its file had.

    Example:
        >>> document = Document("Ada left Leeds.", [Span(0, 3, "PER")])
    """

    text: str
    spans: Sequence[Span] | None = None
    id: str | None = None
    annotator: str | None = None
    asked: Sequence[Region] | None = None
    tokens: Sequence[tuple[int, int]] | None = None
    pos: Sequence[str] | None = None
    sentences: Sequence[tuple[int, int]] | None = None
    extras: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name in ("spans", "asked", "tokens", "pos", "sentences"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(value))
        if self.pos is not None and len(self.pos) != len(self.tokens or ()):
            raise InputError(
                f"Document {self.id or self.text[:40]!r} has {len(self.pos)} POS tags for "
                f"{len(self.tokens or ())} tokens. Give one tag per token."
            )

    def covered(self, span: Span) -> str:
        """Return the text of a span."""
        return self.text[span.start : span.end]

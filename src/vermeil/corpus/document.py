"""What the API shows of a corpus: small immutable values, checked on construction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vermeil.errors import InputError
from vermeil.results import Displayable


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A labelled stretch of text, in code points, end exclusive."""

    start: int
    end: int
    label: str
    score: float | None = field(default=None, compare=False)
    extras: Mapping[str, Any] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end:
            raise InputError(
                f"A span cannot run from {self.start} to {self.end}. Give 0 <= start <= end."
            )


@dataclass(frozen=True, slots=True)
class Region:
    """What an annotator was asked: no offsets is the whole text, no labels is every label.

    `tagger` is true where `labels` are all that a tagger knows, and nobody chose to ask only those.
    Scoring then counts the other labels as missed. It takes no part in comparisons.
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
        return self.start or 0, length if self.end is None else self.end


@dataclass(frozen=True, slots=True)
class Document(Displayable):
    """One annotator's view of one text.

    `spans=None` means not annotated and `spans=()` means nothing found. `asked=None` means that
    the spans speak for the whole text and every label. `tokens` and `sentences` are character
    offsets, present only where the input came with them.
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
        return self.text[span.start : span.end]

"""The options of `silver`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from vermeil.errors import UsageError
from vermeil.settings.merging import Thresholds, parse_thresholds
from vermeil.settings.options import Device, Jobs, Option, Seed, Vectors

DEFAULT_COMMITTEE = "default"  # Among `members`, this stands for the default committee.
SPAN_KINDS = ("auto", "names", "chunks")
CHUNK_LABELS = frozenset(["NP", "VP"])  # These are the labels that the English rules find.
ALL_TOKENS = "all"
DEFAULT_TEACHER_TOKENS = 80_000


def _parse_tokens(given: str) -> int | str:
    return int(digits) if (digits := str(given).replace(",", "")).isdecimal() else given


@dataclass(frozen=True, kw_only=True)
class SilverSettings:
    """How a silver standard is made. In Python, `members` may include taggers and `Member`s."""

    vectors: Vectors = None
    encoder: Annotated[
        str | None,
        Option(
            "Fine-tune a transformer encoder as the teacher: auto, a hub name or a folder. This "
            "gives the best model, and takes minutes.",
            "auto|NAME",
        ),
    ] = None
    teacher_tokens: Annotated[
        int | Literal["all"],
        Option(
            "How many tokens the encoder labels. The student labels the rest.",
            "N|all",
            parse=_parse_tokens,
        ),
    ] = DEFAULT_TEACHER_TOKENS
    device: Device = None
    members: Annotated[
        Iterable[Any] | None,
        Option(
            "A committee member: a tagger's name, or encoder:, pretrained:, spacy:, gazetteer:, "
            "llm:, command:, model: or file: with its target. Naming members replaces the default "
            "committee, unless one of them is default.",
            "SPEC",
            repeated=True,
        ),
    ] = None
    span_kind: Annotated[
        str,
        Option(
            "Whether the default committee is built for names or for chunks. With auto, the "
            "spans are chunks if NP or VP is among the labels.",
            "KIND",
        ),
    ] = "auto"
    method: Annotated[
        str,
        Option("How to merge the members' spans: weighted, vote or another merge method.", "NAME"),
    ] = "weighted"
    threshold: Annotated[
        Thresholds | None,
        Option(
            "The number (3) or share (0.4) of votes that a span needs, for all labels or for one.",
            "[LABEL=]N",
            repeated=True,
            parse=parse_thresholds,
        ),
    ] = None
    trim: Annotated[bool, Option("Ignore stopwords and punctuation at the edges of spans.")] = False
    estimate: Annotated[
        bool,
        Option("Compare the student with a model trained without silver, and keep the better."),
    ] = True
    shards: Annotated[
        bool,
        Option("Learn from a sample, and stream the silver of each input file into silver/."),
    ] = False
    scheduler: Annotated[
        str | None, Option("Make the shards on the Dask cluster with this scheduler.", "ADDRESS")
    ] = None
    seed: Seed = 0
    jobs: Jobs = None

    def __post_init__(self) -> None:
        if self.span_kind not in SPAN_KINDS:
            raise UsageError.unknown("kind of span", self.span_kind, SPAN_KINDS)
        tokens = self.teacher_tokens
        if tokens != ALL_TOKENS and not (isinstance(tokens, int) and tokens > 0):
            raise UsageError(f"`teacher_tokens=...` must be a number above 0 or all, not {tokens}.")
        if tokens != DEFAULT_TEACHER_TOKENS and not self.encoder:
            raise UsageError("`teacher_tokens=...` is the encoder's budget, so give `encoder=...`.")

    def is_chunking(self, labels: Iterable[str]) -> bool:
        """Return whether spans with these labels count as chunks, and not as names."""
        if self.span_kind == "auto":
            return not CHUNK_LABELS.isdisjoint(labels)
        return self.span_kind == "chunks"

    @property
    def writes_shards(self) -> bool:
        return self.shards or self.scheduler is not None

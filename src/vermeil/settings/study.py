"""The options of `study`. Each study takes some of them, and supplies its own defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed, fields_of

_MAY_BE_ZERO = ("seed", "default_repeats", "default_folds", "remove")


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """The options as the user gave them. None stands for the study's default.

    A list may also be given as one value, or as a string with commas.
    """

    sizes: Annotated[
        Sequence[int] | None,
        Option("The training sizes to compare, in documents (sentences for preempt).", "N,N,..."),
    ] = None
    repeats: Annotated[int | None, Option("How many times to draw the training data.", "N")] = None
    default_repeats: Annotated[
        int | None, Option("How many of the repeats also run Vermeil's default silver.", "N")
    ] = None
    folds: Annotated[int | None, Option("The number of cross-validation folds.", "N")] = None
    default_folds: Annotated[
        int | None,
        Option("The number of folds for Vermeil's default silver. 0 leaves it out.", "N"),
    ] = None
    documents: Annotated[
        Sequence[int] | None,
        Option("How many documents to sample from the source and from the target.", "N[,M]"),
    ] = None
    both_ways: Annotated[
        bool | None, Option("Also swap the source and the target.", opposite="--one-way")
    ] = None
    pool: Annotated[
        int | None,
        Option(
            "The number of gold and silver documents (supplement), of silver documents "
            "(silver-quality) or of sentences for the feature list (features).",
            "N",
        ),
    ] = None
    base: Annotated[
        int | None,
        Option("How many gold sentences to start from (documents for silver-quality).", "N"),
    ] = None
    add: Annotated[int | None, Option("How many sentences to add to the base.", "N")] = None
    remove: Annotated[
        int | None, Option("How many sentences to remove. 0 skips that experiment.", "N")
    ] = None
    test_size: Annotated[
        int | None, Option("How many sentences to test on (documents for supplement).", "N")
    ] = None
    phrase_chunks: Annotated[
        bool | None,
        Option(
            "Treat NP and VP as noun and verb phrases, as Kang et al. do. By default this is on "
            "if the corpus has either label.",
            opposite="--no-phrase-chunks",
        ),
    ] = None
    labels: Annotated[
        Sequence[str] | None, Option("Score these labels separately.", "NAME", repeated=True)
    ] = None
    trim: Annotated[
        bool | None,
        Option(
            "Ignore stopwords and punctuation at the edges of spans. By default this is on for "
            "phrase chunks.",
            opposite="--no-trim",
        ),
    ] = None
    gold_pos: Annotated[
        bool | None, Option("Train on the corpus's own tokens and POS tags in silver documents.")
    ] = None
    per_label: Annotated[
        bool | None, Option("Also pre-empt each label separately.", opposite="--any-label")
    ] = None
    method: Annotated[str | None, Option("The pre-empting method.", "NAME")] = None
    methods: Annotated[
        Sequence[str] | None, Option("The pre-empting methods to compare.", "A,B,...")
    ] = None
    tagger: Annotated[str | None, Option("The tagger to train.", "NAME")] = None
    taggers: Annotated[
        Sequence[str] | None, Option("The taggers to compare as students.", "A,B,...")
    ] = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        for field in fields_of(StudySettings):
            value = getattr(self, field.name)
            if value is not field.default:
                object.__setattr__(self, field.name, _parse(field.name, field.type, value))


def _parse(name: str, value_type: object, value: object) -> object:
    """Check a value from Python, TOML or the command line, and turn a list into a tuple."""
    if value_type == Sequence[str] | None:
        return tuple(dict.fromkeys(_split_list(value)))
    if value_type == Sequence[int] | None:
        items = _split_list(value)
        return tuple(_check_count(name, int(i) if i.isdecimal() else i) for i in items)
    if value_type in (int, int | None):
        return _check_count(name, value)
    if value_type == bool | None and not isinstance(value, bool):
        raise UsageError(f"`{name}=...` is true or false, not {value!r}.")
    return value


def _split_list(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple | range) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


def _check_count(name: str, value: object) -> int:
    minimum = 0 if name in _MAY_BE_ZERO else 1
    if not isinstance(value, int) or value < minimum:
        raise UsageError(f"`{name}=...` takes whole numbers from {minimum} up, not {value!r}.")
    return value

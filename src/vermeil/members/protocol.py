"""What a member must offer, and the defaults for what it may leave out."""

from typing import Protocol, runtime_checkable

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.errors import InputError


class NotCovered(InputError):
    """A finished layer has none of the documents that it was asked for."""


@runtime_checkable
class Member(Protocol):
    """Anything with a `name` and an `annotate`.

    `annotate` learns from `gold` if it wants to (the gold may be empty) and returns one layer over
    `text`: the same documents in the same order, with `asked` limited to the labels that it knows
    (see `Corpus.with_spans`). A document that it could not judge stays unannotated.

    The functions of this module read the optional attributes.
    """

    name: str

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus: ...


def learns(member: Member) -> bool:
    """Whether it uses the gold, so that only held-out gold can judge it."""
    return bool(getattr(member, "learns", True))


def segments_like_gold(member: Member) -> bool:
    """Whether it takes word boundaries from the gold. They give away no labels, so it is not held out."""
    return bool(getattr(member, "segments_like_gold", False))


def is_slow(member: Member) -> bool:
    """Whether its layer is worth storing, and it should be run once rather than in folds."""
    return bool(getattr(member, "slow", True))


def gives_candidates(member: Member) -> bool:
    """Whether its spans are all those of some probability, which is their score, and may overlap."""
    return bool(getattr(member, "gives_candidates", False))


def fingerprint(member: Member) -> str | None:
    """Its settings and the content of whatever it depends on. With none, it is never stored."""
    own = getattr(member, "fingerprint", None)
    value = own() if callable(own) else own
    return None if value is None else str(value)


def word_vectors(member: Member, words: list[str]) -> Floats | None:
    """A row for each of `words`, from a member that has such knowledge."""
    own = getattr(member, "word_vectors", None)
    return None if own is None else own(words)

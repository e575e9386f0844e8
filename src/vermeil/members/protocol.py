"""The `Member` protocol, and the defaults of its optional attributes."""

from typing import Protocol, runtime_checkable

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.errors import InputError


class NotCovered(InputError):
    """A layer from a file has none of the documents that it was asked for."""


@runtime_checkable
class Member(Protocol):
    """A member of a committee, which is any object with a `name` and an `annotate` method.

    `annotate` learns from `gold` if it wants to (the gold may be empty) and returns one layer over
    `text`: the same documents in the same order, with `asked` limited to the labels that it knows
    (see `Corpus.with_spans`). A document that it could not judge stays unannotated.

    The functions of this module read the optional attributes.
    """

    name: str

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus: ...


def learns(member: Member) -> bool:
    """Return whether the member uses the gold, so that only held-out gold can judge it."""
    return bool(getattr(member, "learns", True))


def segments_like_gold(member: Member) -> bool:
    """Return whether it takes word boundaries from the gold, which give away no labels."""
    return bool(getattr(member, "segments_like_gold", False))


def is_slow(member: Member) -> bool:
    """Return whether its layer is worth storing, and it should run once and not in folds."""
    return bool(getattr(member, "slow", True))


def gives_candidates(member: Member) -> bool:
    """Return whether its spans may overlap, each with its probability as its score."""
    return bool(getattr(member, "gives_candidates", False))


def fingerprint(member: Member) -> str | None:
    """Return a string that changes with its settings and inputs. With None, it is never stored."""
    own = getattr(member, "fingerprint", None)
    value = own() if callable(own) else own
    return None if value is None else str(value)


def word_vectors(member: Member, words: list[str]) -> Floats | None:
    """Return a vector for each of `words`, or None if the member has no word vectors."""
    own = getattr(member, "word_vectors", None)
    return None if own is None else own(words)

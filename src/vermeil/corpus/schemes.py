"""Tag schemes such as IOB2 and BIOES, which encode spans as one tag for each token."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Bools, Ints, ranges
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import UsageError

# A token's role is its place in a span. A tag is a role and a label, spelt as the scheme says.
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
_ROLES = {
    "B": BEGIN,
    "I": INSIDE,
    "M": INSIDE,
    "E": END,
    "L": END,
    "S": SINGLE,
    "U": SINGLE,
    "W": SINGLE,
}


@dataclass(frozen=True)
class Scheme:
    """A way of writing spans as tags.

    Attributes:
        prefixes: The prefixes of a span's first, middle, last and only token.
        marks_only_adjacent: Every token is `I`, except where a span touches another with the same
            label, as in IOB1 and IOE1.
    """

    prefixes: str
    marks_only_adjacent: bool = False


SCHEMES = {
    "iob2": Scheme("BIIB"),
    "iob1": Scheme("BIIB", marks_only_adjacent=True),
    "ioe2": Scheme("IIEE"),
    "ioe1": Scheme("IIEE", marks_only_adjacent=True),
    "bioes": Scheme("BIES"),
    "bilou": Scheme("BILU"),
    "bmes": Scheme("BMES"),
    "bmeow": Scheme("BMEW"),
    "io": Scheme("IIII"),
}
_ALIASES = {"bio": "iob2", "iobes": "bioes", "biluo": "bilou"}


def get_scheme(name: str) -> Scheme:
    """Return the scheme with this name or alias, in any case."""
    try:
        return SCHEMES[_ALIASES.get(name.lower(), name.lower())]
    except KeyError:
        raise UsageError.unknown("tag scheme", name, SCHEMES) from None


def parse_tag(tag: str) -> tuple[int, str | None] | None:
    """Return a tag's role and label, or None if it is not a tag in any scheme."""
    if tag in ("O", "o"):
        return OUTSIDE, None
    if len(tag) > 2 and tag[1] in "-_" and tag[0].upper() in _ROLES:
        return _ROLES[tag[0].upper()], tag[2:]
    return None


def decode(role: Ints, label: Ints, opens: Bools) -> tuple[Ints, Ints, Ints]:
    """Return the first token, last token (exclusive) and label of each span, in any scheme.

    As in conlleval, a tag that cannot continue the span before it starts a new one, so no tagged
    token is lost. `opens` marks the first token of each sentence.
    """
    tagged = role != OUTSIDE
    continues = np.zeros(len(role) + 1, bool)
    continues[1:-1] = (
        ((role[:-1] == BEGIN) | (role[:-1] == INSIDE))
        & ((role[1:] == INSIDE) | (role[1:] == END))
        & (label[1:] == label[:-1])
        & ~opens[1:]
    )
    first = np.flatnonzero(tagged & ~continues[:-1])
    return first, np.flatnonzero(tagged & ~continues[1:]) + 1, label[first]


def invalid_spans(
    role: Ints, first: Ints, last: Ints, label: Ints, opens: Bools
) -> dict[str, Ints]:
    """Return, for each family of schemes, the spans from `decode` whose tags break its rules."""
    if not len(first):
        return {}
    head, tail, single = role[first], role[last - 1], last - first == 1
    touches = np.zeros(len(first) + 1, bool)
    touches[1:-1] = (first[1:] == last[:-1]) & (label[1:] == label[:-1]) & ~opens[first[1:]]
    inside_head, inside_tail = single | (head == INSIDE), single | (tail == INSIDE)
    valid = {
        "iob2": (head == BEGIN) & inside_tail,
        "iob1": (head == np.where(touches[:-1], BEGIN, INSIDE)) & inside_tail,
        "bioes": np.where(single, head == SINGLE, (head == BEGIN) & (tail == END)),
        "ioe2": (tail == END) & inside_head,
        "ioe1": (tail == np.where(touches[1:], END, INSIDE)) & inside_head,
    }
    return {name: np.flatnonzero(~fits) for name, fits in valid.items()}


def encode(first: Ints, last: Ints, label: Ints, length: int) -> tuple[Ints, Ints]:
    """Return the role and label of each of `length` tokens, given spans that do not overlap."""
    role, labels = np.full(length, OUTSIDE), np.full(length, NO_LABEL)
    covered = ranges(first, last)
    role[covered], labels[covered] = INSIDE, np.repeat(label, last - first)
    role[first], role[last - 1] = BEGIN, END
    role[first[last - first == 1]] = SINGLE
    return role, labels


def tag_ids(
    role: Ints, label: Ints, opens: Bools, labels: Sequence[str], scheme: Scheme
) -> tuple[Ints, list[str]]:
    """Turn the result of `encode` into tags. Return each token's index, and the list of tags."""
    if scheme.marks_only_adjacent:
        touches = np.zeros(len(role) + 1, bool)
        touches[1:-1] = (label[1:] == label[:-1]) & ~opens[1:]
        marked = touches[:-1] if scheme.prefixes[0] == "B" else touches[1:]
        role = np.where(marked | (role == OUTSIDE), role, INSIDE)
    names = ["O", *(f"{prefix}-{name}" for name in labels for prefix in scheme.prefixes)]
    return np.where(role == OUTSIDE, 0, 4 * label + role), names


def tags_to_spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """Return (first token, last token exclusive, label) for each span in one sentence's tags."""
    parsed = [parse_tag(tag) for tag in tags]
    if None in parsed:
        raise ValueError(f"{tags[parsed.index(None)]!r} is not a tag such as O, B-PER or I-PER")
    roles = np.array([tag[0] for tag in parsed if tag], np.int64)
    names = np.array([tag[1] or "" for tag in parsed if tag])
    first, last, label = decode(roles, names, np.zeros(len(tags), bool))
    return list(zip(first.tolist(), last.tolist(), label.tolist(), strict=True))

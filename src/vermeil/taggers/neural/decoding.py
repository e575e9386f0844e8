"""From a classifier's tag probabilities, token by token, to spans with probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled import kernel
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, parse_tag
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.lattice import FLOOR, backward, forward, new_lattice
from vermeil.taggers.states import (
    Found,
    finished,
    legal_chain,
    new_found,
    probable_spans,
    roles_and_labels,
)

_LEAST_POTENTIAL = 1e-6  # keeps a legal path open, whatever the classifier says


@dataclass(frozen=True, eq=False)
class TagSet:
    """A classifier's tags, in any scheme. One with no prefix, such as `PER`, reads as `I-PER`."""

    labels: tuple[str, ...]
    role: Ints  # per tag
    has_label: Bools  # per tag and label

    @classmethod
    def of(cls, tags: list[str]) -> Self:
        # Some models write a zero for outside.
        parsed = [parse_tag("O" if tag == "0" else tag) or (INSIDE, tag) for tag in tags]
        labels = tuple(sorted({label for _, label in parsed if label}))
        has_label = np.array([[own == label for label in labels] for _, own in parsed], bool)
        return cls(labels, np.array([role for role, _ in parsed]), has_label)

    def share(self, probabilities: Floats, *roles: int) -> Floats:
        """Per token and label, the probability of having one of `roles`."""
        return probabilities @ (self.has_label & np.isin(self.role, roles)[:, None])


def decode(
    probabilities: Floats,
    tags: TagSet,
    tokens: Tokens,
    least: float,
    *,
    overlapping: bool,
    strict: bool,
) -> Found:
    """The spans whose probability exceeds `least`, among the tag sequences that make sense.

    Unless `strict`, an inside tag that has nothing to continue opens a span, as IOB1 and IO need.
    """
    continues = tags.share(probabilities, INSIDE, END)
    opens = np.maximum(probabilities @ tags.has_label - continues, 0)
    if not strict:
        left_open = np.roll(tags.share(probabilities, BEGIN, INSIDE), 1, axis=0)
        left_open[tokens.opens] = 0
        opens, continues = opens + continues * (1 - left_open), continues * left_open
    role, label = roles_and_labels(len(tags.labels))
    potentials = np.where(np.isin(role, (INSIDE, END)), continues[:, label], opens[:, label])
    potentials[:, 0] = probabilities[:, tags.role == OUTSIDE].sum(axis=1)
    potentials = np.ascontiguousarray(np.maximum(potentials, _LEAST_POTENTIAL), np.float32)
    return _decode(potentials, tokens.sentence_bounds, legal_chain(role, label), least, overlapping)


@kernel
def _decode(
    potentials: Floats, bounds: Ints, chain: Floats, least: float, overlapping: bool
) -> Found:
    lattice, found, count = new_lattice(bounds, chain.shape[1]), new_found(bounds[-1], least), 0
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        for t in range(length):
            for state in range(potentials.shape[1]):
                lattice.potential[t, state] = potentials[first + t, state]
        if forward(lattice, chain, length, FLOOR):
            backward(lattice, chain, length)
            count = probable_spans(lattice, chain, length, least, first, found, count)
    return finished(found, count, overlapping)

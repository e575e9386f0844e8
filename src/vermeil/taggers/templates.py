"""Feature templates, and the keys that they make.

A template names attributes at offsets from the token: `"shape[-1] lower[0]"`. An attribute is
either a word's own (see `words`) or a *column* with a value per token, such as a POS tag.
`"vector[1]"` stands for one real-valued feature per dimension of the next word's vector.

Kernels find a token at its *place*: its index in arrays that have REACH empty places around each
sentence.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import hash_strings, mix
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.saved import require_valid

REACH = 3  # the furthest offset of any template
WORD_REACH = 2  # ... and of one that looks at a single word
WINDOW = 2 * WORD_REACH + 1
BEYOND = np.uint64(2**64 - 1)  # every attribute's value outside the sentence
MOST_ATOMS = 4

Columns = Mapping[str, Hashes | np.uint64]


def atoms_of(template: str) -> list[tuple[str, int]]:
    return [
        (name, int(offset)) for name, offset in (atom[:-1].split("[") for atom in template.split())
    ]


def at(offsets: Sequence[int], *attributes: str) -> list[str]:
    """One-word templates: `at([0, 1], "tag shape")` is `tag[0] shape[0]` and `tag[1] shape[1]`."""
    return [
        " ".join(f"{name}[{i}]" for name in names.split()) for i in offsets for names in attributes
    ]


def ngrams(name: str, size: int, reach: int = 2) -> list[str]:
    """Every run of `size` neighbouring values within `reach` of the token."""
    starts = range(-reach, reach - size + 2)
    return [" ".join(f"{name}[{start + i}]" for i in range(size)) for start in starts]


def places(tokens: Tokens) -> Ints:
    return _places(tokens.opens)


@kernel
def _places(opens: Bools) -> Ints:
    place, gaps = np.empty(len(opens), np.int64), 0
    for t in range(len(opens)):
        gaps += REACH * opens[t]
        place[t] = t + gaps
    return place


def spread(values: Hashes, place: Ints) -> Hashes:
    """Rows of per-token values, by place."""
    spaced = np.full((len(values), place[-1] + REACH + 1 if len(place) else 0), BEYOND)
    spaced[:, place] = values
    return spaced


class Conjunctions(NamedTuple):
    """Templates as the kernels take them."""

    atoms: Ints  # per template and atom: the row of values (-1 past the last atom), and the offset
    salts: Hashes

    @classmethod
    def of(cls, templates: Sequence[str], names: Sequence[str]) -> "Conjunctions":
        atoms = np.full((len(templates), MOST_ATOMS, 2), -1)
        for i, template in enumerate(templates):
            for j, (name, offset) in enumerate(atoms_of(template)):
                require_valid(abs(offset) <= REACH)
                atoms[i, j] = names.index(name), offset
        return cls(atoms, hash_strings(templates))


@inlined
def fill_keys(
    values: Hashes, first: int, count: int, conjunctions: Conjunctions, template: int, keys: Hashes
) -> None:
    """A template's keys for the `count` columns of `values` from `first` on."""
    salt = conjunctions.salts[template]
    for i in range(count):
        keys[i] = salt
    for atom in range(MOST_ATOMS):
        row, offset = conjunctions.atoms[template, atom, 0], conjunctions.atoms[template, atom, 1]
        if row < 0:
            break
        read = values[row, first + offset :]
        for i in range(count):
            keys[i] = mix(keys[i], read[i])


@kernel
def conjunction_keys(
    values: Hashes, place: Ints, conjunctions: Conjunctions, template: int
) -> Hashes:
    """A template's key for each token, from values by place."""
    count = max(values.shape[1] - 2 * REACH, 0)
    keys = np.empty(count, np.uint64)
    fill_keys(values, REACH, count, conjunctions, template, keys)
    for t in range(len(place)):
        keys[t] = keys[np.uint64(place[t] - REACH)]
    return keys[: len(place)]

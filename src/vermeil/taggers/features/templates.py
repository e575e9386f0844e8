"""Feature templates, and the hashed feature keys that they produce.

A template is a conjunction of atoms, and an atom names an attribute at an offset from the current
token: `"shape[-1] lower[0]"`. An attribute either depends on the word alone, like its shape, or is
a column with a value for each token, like its POS tag. `"vector[1]"` stands for one real-valued
feature for each dimension of the next word's vector.

Kernels read arrays that have `MAX_OFFSET` entries of padding around each sentence, so they never
test for a sentence boundary. A token's *position* is its index in such an array.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import hash_strings, mix
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.model_state import require_valid

MAX_OFFSET = 3  # No template looks further from the token.
MAX_WORD_OFFSET = 2  # One-word templates within this offset are scored once for each word type.
WINDOW = 2 * MAX_WORD_OFFSET + 1
PADDING = np.uint64(2**64 - 1)  # Every attribute has this value outside the sentence.
MAX_ATOMS = 4

Columns = Mapping[str, Hashes | np.uint64]


def atoms_of(template: str) -> list[tuple[str, int]]:
    """Parse a template into pairs of an attribute and an offset."""
    return [
        (name, int(offset)) for name, offset in (atom[:-1].split("[") for atom in template.split())
    ]


def at(offsets: Sequence[int], *attributes: str) -> list[str]:
    """Make one-word templates: `at([0, 1], "tag")` gives `tag[0]` and `tag[1]`."""
    return [
        " ".join(f"{name}[{i}]" for name in names.split()) for i in offsets for names in attributes
    ]


def ngrams(name: str, size: int, max_offset: int = 2) -> list[str]:
    """Make a template for each n-gram of an attribute within `max_offset` of the token."""
    starts = range(-max_offset, max_offset - size + 2)
    return [" ".join(f"{name}[{start + i}]" for i in range(size)) for start in starts]


def padded_positions(tokens: Tokens) -> Ints:
    """Return the position of each token in an array with padding around each sentence."""
    return _padded_positions(tokens.opens)


@kernel
def _padded_positions(opens: Bools) -> Ints:
    position, gaps = np.empty(len(opens), np.int64), 0
    for t in range(len(opens)):
        gaps += MAX_OFFSET * opens[t]
        position[t] = t + gaps
    return position


def pad_sentences(values: Hashes, position: Ints) -> Hashes:
    """Put padding around each sentence in rows that have a value for each token."""
    padded = np.full((len(values), position[-1] + MAX_OFFSET + 1 if len(position) else 0), PADDING)
    padded[:, position] = values
    return padded


class Conjunctions(NamedTuple):
    """Templates as arrays, which the kernels can read."""

    atoms: Ints  # For each template and atom: its attribute's row (-1 if unused) and its offset.
    seeds: Hashes  # Each template's keys are hashed from its own seed.

    @classmethod
    def of(cls, templates: Sequence[str], names: Sequence[str]) -> "Conjunctions":
        atoms = np.full((len(templates), MAX_ATOMS, 2), -1)
        for i, template in enumerate(templates):
            for j, (name, offset) in enumerate(atoms_of(template)):
                require_valid(abs(offset) <= MAX_OFFSET)
                atoms[i, j] = names.index(name), offset
        return cls(atoms, hash_strings(templates))


@inlined
def fill_keys(
    values: Hashes, first: int, count: int, conjunctions: Conjunctions, template: int, keys: Hashes
) -> None:
    """Write a template's keys for the `count` positions from `first` on."""
    seed = conjunctions.seeds[template]
    for i in range(count):
        keys[i] = seed
    for atom in range(MAX_ATOMS):
        row, offset = conjunctions.atoms[template, atom, 0], conjunctions.atoms[template, atom, 1]
        if row < 0:
            break
        attribute = values[row, first + offset :]
        for i in range(count):
            keys[i] = mix(keys[i], attribute[i])


@kernel
def conjunction_keys(
    values: Hashes, position: Ints, conjunctions: Conjunctions, template: int
) -> Hashes:
    """Return a template's key for each token, given padded rows of attribute values."""
    count = max(values.shape[1] - 2 * MAX_OFFSET, 0)
    keys = np.empty(count, np.uint64)
    fill_keys(values, MAX_OFFSET, count, conjunctions, template, keys)
    for t in range(len(position)):
        keys[t] = keys[np.uint64(position[t] - MAX_OFFSET)]
    return keys[: len(position)]

"""The features of a model: its templates, and the keys that were met in training.

Templates that look at one word are resolved once per distinct word. `scorer` applies a model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints
from vermeil.compiled import inlined, inner_kernel
from vermeil.compiled.hashing import hash_strings, mix, number_keys
from vermeil.compiled.simd import LANES, prefetch
from vermeil.corpus.tokens import Tokens, Vocabulary
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.templates import (
    BEYOND,
    REACH,
    WINDOW,
    WORD_REACH,
    Columns,
    Conjunctions,
    atoms_of,
    conjunction_keys,
    fill_keys,
    places,
)
from vermeil.taggers.words.knowledge import WordKnowledge

_MOST_WEIGHTS = 1 << 26  # past this the rarest features are left out, which bounds memory


class Words(NamedTuple):
    """Distinct words, and after them "beyond the sentence"."""

    attributes: Hashes  # per word, those that the multi-word templates read
    keys: Hashes  # per one-word feature and word; 0 for none
    values: Floats  # likewise


class Layout(NamedTuple):
    """Tokens by place."""

    sentence_bounds: Ints
    place: Ints  # per token
    word_at: Ints  # per place
    columns: Hashes  # per column that a template reads, and place


class Features(NamedTuple):
    """The weight rows of the training tokens, or -1 for a feature that was left out."""

    sentence_bounds: Ints
    place: Ints
    word_at: Ints  # per place; the last word stands for "beyond the sentence"
    word_rows: Ints  # per word and one-word feature
    word_values: Floats
    slot_bounds: Ints  # one-word features are grouped by offset, from -WORD_REACH up
    token_rows: Ints  # per other template and token


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Templates with the features that were met in training. Feature `i` owns weight row `i`."""

    templates: tuple[str, ...]
    knowledge: WordKnowledge
    keys: Hashes

    @classmethod
    def learn(
        cls,
        templates: Sequence[str],
        knowledge: WordKnowledge,
        tokens: Tokens,
        width: int,
        columns: Columns,
    ) -> tuple["FeatureSet", Features]:
        """Templates that need an attribute which is not at hand are left out."""
        known = {*knowledge.names, *columns, *(["vector"] if knowledge.dimensions else [])}
        usable = tuple(t for t in templates if all(name in known for name, _ in atoms_of(t)))
        return cls(usable, knowledge, np.zeros(0, np.uint64))._numbered(tokens, width, columns)

    def _numbered(
        self, tokens: Tokens, width: int, columns: Columns
    ) -> tuple["FeatureSet", Features]:
        attributes, word_keys, word_values = self.describe_words(tokens.vocabulary)
        layout = self.lay_out(tokens, columns, tokens.vocabulary.ids, len(tokens.vocabulary))
        values = values_by_place(attributes, layout)
        ids, first = number_keys(word_keys.ravel())
        occurrences = np.append(tokens.vocabulary.counts, len(tokens))
        keys, counts = (
            [word_keys.ravel()[first]],
            [np.bincount(ids, np.tile(occurrences, len(word_keys)))],
        )
        counts[0][keys[0] == 0] = 0
        token_rows = np.empty((len(self.conjunctions.salts), len(tokens)), np.int32)
        for i in range(len(token_rows)):
            own_keys = conjunction_keys(values, layout.place, self.conjunctions, i)
            own_ids, first = number_keys(own_keys)
            token_rows[i] = own_ids + sum(map(len, keys))
            keys.append(own_keys[first])
            counts.append(np.bincount(own_ids))
        count = np.concatenate(counts)
        kept = count > 0
        if kept.sum() * width > _MOST_WEIGHTS:
            kept[np.argsort(-count, kind="stable")[_MOST_WEIGHTS // width :]] = False
        row = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        np.take(row, token_rows, out=token_rows, mode="clip")
        word_rows = row[ids].reshape(word_keys.shape).T.copy()
        features = Features(
            *layout[:3], word_rows, word_values.T.copy(), self.slot_bounds, token_rows
        )
        return replace(self, keys=np.concatenate(keys)[kept]), features

    def keeping(self, rows: Bools) -> "FeatureSet":
        return replace(self, keys=self.keys[rows])

    def _is_one_word(self, template: str) -> bool:
        atoms = atoms_of(template)
        offsets = {offset for _, offset in atoms}
        own = all(name in (*self.knowledge.names, "vector") for name, _ in atoms)
        return own and len(offsets) == 1 and abs(offsets.pop()) <= WORD_REACH

    @cached_property
    def word_features(self) -> list[str]:
        """The one-word templates by offset, with one for each dimension of a vector."""
        templates = sorted(
            filter(self._is_one_word, self.templates), key=lambda t: atoms_of(t)[0][1]
        )
        return [
            t for t in templates for _ in range(self.knowledge.dimensions if "vector" in t else 1)
        ]

    @cached_property
    def token_templates(self) -> list[str]:
        return [template for template in self.templates if not self._is_one_word(template)]

    @cached_property
    def slot_bounds(self) -> Ints:
        offsets = [atoms_of(template)[0][1] for template in self.word_features]
        return np.searchsorted(offsets, np.arange(-WORD_REACH, WORD_REACH + 2))

    @cached_property
    def _word_plan(self) -> tuple[Conjunctions, Ints]:
        """The one-word features, and the vector dimension of each (or -1)."""
        templates = self.word_features
        dimension = np.array(
            [i - templates.index(t) if "vector" in t else -1 for i, t in enumerate(templates)],
            np.int64,
        )
        atoms = Conjunctions.of(
            ["" if "vector" in t else t for t in templates], self.knowledge.names
        ).atoms
        atoms[:, :, 1] = 0
        salts = hash_strings(f"{t}{d}" for t, d in zip(templates, dimension, strict=True))
        return Conjunctions(atoms, salts), dimension

    @cached_property
    def _token_inputs(self) -> tuple[Ints, list[str]]:
        """The word attributes (by row) and the columns that the other templates read."""
        names = dict.fromkeys(name for t in self.token_templates for name, _ in atoms_of(t))
        own = self.knowledge.names
        return np.array([own.index(n) for n in names if n in own], np.int64), [
            n for n in names if n not in own
        ]

    @cached_property
    def conjunctions(self) -> Conjunctions:
        rows, columns = self._token_inputs
        return Conjunctions.of(
            self.token_templates, [*(self.knowledge.names[row] for row in rows), *columns]
        )

    @property
    def attributes_read(self) -> int:
        return len(self._token_inputs[0])

    def row_of(self, column: str) -> int:
        """Where `conjunctions` expect a column among the values."""
        return self.attributes_read + self._token_inputs[1].index(column)

    def describe_words(self, vocabulary: Vocabulary) -> Words:
        attributes, vectors = self.knowledge.describe(vocabulary)
        conjunctions, dimension = self._word_plan
        count, read = len(vocabulary) + 1, self._token_inputs[0]
        # NumPy makes the large arrays for kernels, because it asks for huge pages.
        words = Words(
            np.empty((count, len(read)), np.uint64),
            np.empty((len(dimension), count), np.uint64),
            np.empty((len(dimension), count), np.float32),
        )
        _fill_words(attributes, vectors, read, conjunctions, dimension, words)
        return words

    def lay_out(self, tokens: Tokens, columns: Columns, ids: Ints, beyond: int) -> Layout:
        """Token `t` is word `ids[t]`, and word `beyond` fills the empty places."""
        names, place = self._token_inputs[1], places(tokens)
        size = int(place[-1]) + REACH + 1 if len(place) else 0
        word_at, values = np.empty(size, np.int32), np.empty((len(names), size), np.uint64)
        word_at[:], values[:] = beyond, BEYOND
        word_at[place] = ids
        for i, name in enumerate(names):
            values[i, place] = columns[name]
        return Layout(tokens.sentence_bounds, place, word_at, values)

    def state(self) -> State:
        return {
            "templates": list(self.templates),
            "knowledge": self.knowledge.state(),
            "keys": self.keys,
        }

    @classmethod
    def restore(cls, state: State, columns: Sequence[str] = ()) -> "FeatureSet":
        require_valid(state["keys"].ndim == 1)
        restored = cls(
            tuple(state["templates"]),
            WordKnowledge.restore(state["knowledge"]),
            state["keys"].astype(np.uint64),
        )
        require_valid(
            restored._word_plan
            and restored.conjunctions
            and set(restored._token_inputs[1]) <= set(columns)
        )
        return restored


def values_by_place(attributes: Hashes, layout: Layout) -> Hashes:
    values = np.empty((attributes.shape[1] + len(layout.columns), len(layout.word_at)), np.uint64)
    fill_values(attributes, layout, 0, len(layout.word_at), values)
    return values


@inner_kernel
def fill_values(attributes: Hashes, layout: Layout, first: int, count: int, values: Hashes) -> None:
    """All that the multi-word templates read, for `count` places from `first` on."""
    words = layout.word_at[first:]
    for row in range(attributes.shape[1]):
        for i in range(count):
            values[row, i] = attributes[np.uint32(words[i]), row]
    for row in range(len(layout.columns)):
        for i in range(count):
            values[attributes.shape[1] + row, i] = layout.columns[row, np.uint64(first + i)]


@inner_kernel
def _fill_words(
    attributes: Hashes,
    vectors: Floats,
    read: Ints,
    conjunctions: Conjunctions,
    dimension: Ints,
    words: Words,
) -> None:
    count = attributes.shape[1]
    for word in range(count + 1):
        for i in range(len(read)):
            words.attributes[word, i] = attributes[read[i], word] if word < count else BEYOND
    for feature in range(len(dimension)):
        keys, values = words.keys[feature], words.values[feature]
        for word in range(count + 1):
            values[word] = 1
        fill_keys(attributes, 0, count, conjunctions, feature, keys)
        if dimension[feature] >= 0:
            for word in range(count):
                values[word] = vectors[word, dimension[feature]]
                keys[word] *= values[word] != 0
            keys[count] = 0
        else:
            first = conjunctions.atoms[feature, 0, 0]
            for word in range(count):
                keys[word] *= attributes[first, word] != 0
            keys[count] = mix(conjunctions.salts[feature], BEYOND)


@inlined
def list_features(features: Features, t: int, rows: Ints, values: Floats, count: int) -> int:
    """Append token `t`'s features, for training, and return the new count."""
    left = features.place[t] - WORD_REACH
    soon = features.word_at[min(left + WINDOW + 1, len(features.word_at) - 1)]
    for feature in range(0, features.word_rows.shape[1], 2 * LANES):
        prefetch(features.word_rows, soon, feature)
        prefetch(features.word_values, soon, feature)
    for slot in range(WINDOW):
        word = np.uint64(features.word_at[left + slot])
        for feature in range(features.slot_bounds[slot], features.slot_bounds[slot + 1]):
            rows[np.uint64(count)] = features.word_rows[word, np.uint64(feature)]
            values[np.uint64(count)] = features.word_values[word, np.uint64(feature)]
            count += rows[np.uint64(count)] >= 0
    for template in range(len(features.token_rows)):
        rows[np.uint64(count)], values[np.uint64(count)] = features.token_rows[template, t], 1
        count += rows[np.uint64(count)] >= 0
    return count

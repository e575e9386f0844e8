"""The feature set of a linear model, and the extraction of features for training.

*Word templates* look at one word, so their keys are computed once for each word type. *Token
templates* look at several words or at a column, so theirs are computed for each token.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints
from vermeil.compiled import inner_kernel
from vermeil.compiled.hashing import hash_strings, mix, number_keys
from vermeil.corpus.tokens import Tokens, Vocabulary
from vermeil.feedback import track
from vermeil.taggers.features.templates import (
    MAX_OFFSET,
    MAX_WORD_OFFSET,
    PADDING,
    Columns,
    Conjunctions,
    atoms_of,
    conjunction_keys,
    fill_keys,
    padded_positions,
)
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.model_state import State, require_valid

_MAX_WEIGHTS = 1 << 26  # To bound memory, the rarest features beyond this are left out.


class WordKeys(NamedTuple):
    """The features of word types. One more word, the last, stands for the padding."""

    attributes: Hashes  # For each word, the attributes that the token templates read.
    keys: Hashes  # Its shape is (word templates, words), and 0 means no feature.
    values: Floats  # The value of each key's feature.


class PaddedTokens(NamedTuple):
    """A batch of tokens with padding around each sentence."""

    sentence_bounds: Ints
    position: Ints  # The position of each token.
    word_at: Ints  # The word type at each position.
    columns: Hashes  # Its shape is (columns, positions).


class TrainingFeatures(NamedTuple):
    """The weight row of each feature of the training tokens, or -1 if it was left out."""

    sentence_bounds: Ints  # The first three fields are those of `PaddedTokens`.
    position: Ints
    word_at: Ints
    word_rows: Ints  # Its shape is (words, word templates).
    word_values: Floats
    offset_bounds: Ints  # These divide the word templates into groups by offset.
    token_rows: Ints  # Its shape is (token templates, tokens).


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Templates and the feature keys that occurred in training. Key `i` has weight row `i`."""

    templates: tuple[str, ...]
    word_features: WordFeatures
    keys: Hashes

    @classmethod
    def learn(
        cls,
        templates: Sequence[str],
        word_features: WordFeatures,
        tokens: Tokens,
        width: int,
        columns: Columns,
    ) -> tuple["FeatureSet", TrainingFeatures]:
        """Collect the features of `tokens`, for a model with `width` weights for each feature.

        A template is skipped if it needs an attribute that is not available.
        """
        available = {
            *word_features.names,
            *columns,
            *(["vector"] if word_features.dimensions else []),
        }
        usable = tuple(t for t in templates if all(name in available for name, _ in atoms_of(t)))
        empty = cls(usable, word_features, np.zeros(0, np.uint64))
        return empty._index_features(tokens, width, columns)

    def _index_features(
        self, tokens: Tokens, width: int, columns: Columns
    ) -> tuple["FeatureSet", TrainingFeatures]:
        attributes, word_keys, word_values = self.word_keys(tokens.vocabulary)
        batch = self.pad_tokens(tokens, columns, tokens.vocabulary.ids, len(tokens.vocabulary))
        values = attribute_values(attributes, batch)
        ids, first = number_keys(word_keys.ravel())
        occurrences = np.append(tokens.vocabulary.counts, len(tokens))
        keys = [word_keys.ravel()[first]]
        counts = [np.bincount(ids, np.tile(occurrences, len(word_keys)))]
        counts[0][keys[0] == 0] = 0
        token_rows = np.empty((len(self.conjunctions.seeds), len(tokens)), np.int32)
        for i in track(range(len(token_rows)), "Collecting features", len(token_rows)):
            template_keys = conjunction_keys(values, batch.position, self.conjunctions, i)
            template_ids, first = number_keys(template_keys)
            token_rows[i] = template_ids + sum(map(len, keys))
            keys.append(template_keys[first])
            counts.append(np.bincount(template_ids))
        count = np.concatenate(counts)
        kept = count > 0
        if kept.sum() * width > _MAX_WEIGHTS:
            kept[np.argsort(-count, kind="stable")[_MAX_WEIGHTS // width :]] = False
        row = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
        np.take(row, token_rows, out=token_rows, mode="clip")
        word_rows = row[ids].reshape(word_keys.shape).T.copy()
        features = TrainingFeatures(
            *batch[:3], word_rows, word_values.T.copy(), self.offset_bounds, token_rows
        )
        return replace(self, keys=np.concatenate(keys)[kept]), features

    def subset(self, rows: Bools) -> "FeatureSet":
        return replace(self, keys=self.keys[rows])

    def _is_word_template(self, template: str) -> bool:
        atoms = atoms_of(template)
        offsets = {offset for _, offset in atoms}
        needs_no_column = all(name in (*self.word_features.names, "vector") for name, _ in atoms)
        return needs_no_column and len(offsets) == 1 and abs(offsets.pop()) <= MAX_WORD_OFFSET

    @cached_property
    def word_templates(self) -> list[str]:
        """The word templates in order of offset. A vector's is repeated for each dimension."""
        templates = sorted(
            filter(self._is_word_template, self.templates), key=lambda t: atoms_of(t)[0][1]
        )
        return [
            t
            for t in templates
            for _ in range(
                self.word_features.dimensions_at(atoms_of(t)[0][1]) if "vector" in t else 1
            )
        ]

    @cached_property
    def token_templates(self) -> list[str]:
        return [template for template in self.templates if not self._is_word_template(template)]

    @cached_property
    def offset_bounds(self) -> Ints:
        offsets = [atoms_of(template)[0][1] for template in self.word_templates]
        return np.searchsorted(offsets, np.arange(-MAX_WORD_OFFSET, MAX_WORD_OFFSET + 2))

    @cached_property
    def _word_conjunctions(self) -> tuple[Conjunctions, Ints]:
        """The word templates as arrays, and the vector dimension that each reads (or -1)."""
        templates = self.word_templates
        dimension = np.array(
            [i - templates.index(t) if "vector" in t else -1 for i, t in enumerate(templates)],
            np.int64,
        )
        atoms = Conjunctions.of(
            ["" if "vector" in t else t for t in templates], self.word_features.names
        ).atoms
        atoms[:, :, 1] = 0
        seeds = hash_strings(f"{t}{d}" for t, d in zip(templates, dimension, strict=True))
        return Conjunctions(atoms, seeds), dimension

    @cached_property
    def _token_inputs(self) -> tuple[Ints, list[str]]:
        """The rows of the word attributes, and the columns, that the token templates read."""
        names = dict.fromkeys(name for t in self.token_templates for name, _ in atoms_of(t))
        attributes = self.word_features.names
        rows = np.array([attributes.index(name) for name in names if name in attributes], np.int64)
        return rows, [name for name in names if name not in attributes]

    @cached_property
    def conjunctions(self) -> Conjunctions:
        rows, columns = self._token_inputs
        return Conjunctions.of(
            self.token_templates, [*(self.word_features.names[row] for row in rows), *columns]
        )

    @property
    def token_attribute_count(self) -> int:
        return len(self._token_inputs[0])

    def column_row(self, column: str) -> int:
        """Return a column's row in the result of `attribute_values`."""
        return self.token_attribute_count + self._token_inputs[1].index(column)

    @cached_property
    def without_vectors(self) -> "FeatureSet":
        return replace(self, templates=tuple(t for t in self.templates if "vector" not in t))

    @cached_property
    def vector_keys(self) -> tuple[Hashes, Ints]:
        """The key of each dimension at each offset, and bounds that divide them by offset."""
        conjunctions, dimension = self._word_conjunctions
        is_vector = np.flatnonzero(dimension >= 0)
        return conjunctions.seeds[is_vector], np.searchsorted(is_vector, self.offset_bounds)

    def word_keys(self, vocabulary: Vocabulary) -> WordKeys:
        return self.keys_of(*self.word_features.describe(vocabulary))

    def keys_of(self, attributes: Hashes, vectors: Floats) -> WordKeys:
        """Return the features of the words that `WordFeatures.describe` has described."""
        conjunctions, dimension = self._word_conjunctions
        count, rows = len(vectors) + 1, self._token_inputs[0]
        # NumPy allocates these because, unlike Numba, it asks for huge pages.
        words = WordKeys(
            np.empty((count, len(rows)), np.uint64),
            np.empty((len(dimension), count), np.uint64),
            np.empty((len(dimension), count), np.float32),
        )
        _fill_word_keys(attributes, vectors, rows, conjunctions, dimension, words)
        return words

    def pad_tokens(
        self, tokens: Tokens, columns: Columns, ids: Ints, padding_id: int
    ) -> PaddedTokens:
        """Pad the sentences. Token `t` is word `ids[t]`, and the padding is word `padding_id`."""
        names, position = self._token_inputs[1], padded_positions(tokens)
        size = int(position[-1]) + MAX_OFFSET + 1 if len(position) else 0
        word_at, values = np.empty(size, np.int32), np.empty((len(names), size), np.uint64)
        word_at[:], values[:] = padding_id, PADDING
        word_at[position] = ids
        for i, name in enumerate(names):
            values[i, position] = columns[name]
        return PaddedTokens(tokens.sentence_bounds, position, word_at, values)

    def state(self) -> State:
        return {
            "templates": list(self.templates),
            "knowledge": self.word_features.state(),
            "keys": self.keys,
        }

    @classmethod
    def restore(cls, state: State, columns: Sequence[str] = ()) -> "FeatureSet":
        require_valid(state["keys"].ndim == 1)
        restored = cls(
            tuple(state["templates"]),
            WordFeatures.restore(state["knowledge"]),
            state["keys"].astype(np.uint64),
        )
        # Building the conjunctions checks every attribute and offset.
        require_valid(restored._word_conjunctions and restored.conjunctions)
        require_valid(set(restored._token_inputs[1]) <= set(columns))
        return restored


def attribute_values(attributes: Hashes, batch: PaddedTokens) -> Hashes:
    """Return a padded row for each attribute and column that the token templates read."""
    values = np.empty((attributes.shape[1] + len(batch.columns), len(batch.word_at)), np.uint64)
    fill_attribute_values(attributes, batch, 0, len(batch.word_at), values)
    return values


@inner_kernel
def fill_attribute_values(
    attributes: Hashes, batch: PaddedTokens, first: int, count: int, values: Hashes
) -> None:
    """Fill `values` like `attribute_values`, for the `count` positions from `first` on."""
    words = batch.word_at[first:]
    for row in range(attributes.shape[1]):
        for i in range(count):
            values[row, i] = attributes[np.uint32(words[i]), row]
    for row in range(len(batch.columns)):
        for i in range(count):
            values[attributes.shape[1] + row, i] = batch.columns[row, np.uint64(first + i)]


@inner_kernel
def _fill_word_keys(
    attributes: Hashes,
    vectors: Floats,
    rows: Ints,
    conjunctions: Conjunctions,
    dimension: Ints,
    words: WordKeys,
) -> None:
    count = attributes.shape[1]
    for word in range(count + 1):
        for i in range(len(rows)):
            words.attributes[word, i] = attributes[rows[i], word] if word < count else PADDING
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
            keys[count] = mix(conjunctions.seeds[feature], PADDING)

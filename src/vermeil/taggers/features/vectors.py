"""Word vectors from another model, such as the input embeddings of an encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vermeil.arrays import Floats, Hashes
from vermeil.compiled.hashing import build_table, find_all, hash_strings
from vermeil.taggers.model_state import State, require_valid

DIMENSIONS = 96
_FITTED_WORDS = 20_000
_NORM = 2  # The length of the vectors sets their influence beside the binary features.


@dataclass(frozen=True, eq=False)
class WordVectors:
    """A table of float16 word vectors. Row 0 is all zeros, and is used for unknown words."""

    keys: Hashes  # These are the hashes of the words as they are written.
    vectors: Floats

    @classmethod
    def reduced(cls, words: Sequence[str], vectors: Floats) -> "WordVectors":
        """Reduce `vectors` by PCA. It is fitted on the first words, so give the commonest first."""
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            centred = vectors - vectors[:_FITTED_WORDS].mean(axis=0)
            axes = np.linalg.eigh(centred[:_FITTED_WORDS].T @ centred[:_FITTED_WORDS])[1]
            kept = centred @ axes[:, ::-1][:, :DIMENSIONS]
        kept *= _NORM / np.maximum(np.linalg.norm(kept, axis=1, keepdims=True), 1e-9)
        return cls(hash_strings(words), np.pad(kept, ((1, 0), (0, 0))).astype(np.float16))

    @cached_property
    def _table(self) -> Hashes:
        return build_table(self.keys)

    def of(self, words: Hashes) -> Floats:
        return self.vectors[find_all(self._table, words) + 1]

    def state(self) -> State:
        return {"keys": self.keys, "vectors": self.vectors}

    @classmethod
    def restore(cls, state: State) -> "WordVectors":
        keys, vectors = state["keys"], state["vectors"]
        require_valid(keys.ndim == 1 and vectors.ndim == 2 and len(vectors) == len(keys) + 1)
        return cls(keys.astype(np.uint64), vectors)

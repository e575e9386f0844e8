"""Spherical k-means (Dhillon and Modha 2001), which groups word vectors by their direction."""

import numpy as np

from vermeil.arrays import Floats, Ints

_ROUNDS = 10
_BLOCK = 4096  # This many vectors are compared with the centres at a time, to bound memory.


def cluster(vectors: Floats, sample: Floats, count: int, seed: int) -> Ints:
    """Fit `count` centres to `sample`, whose vectors have length 1, and return each vector's."""
    from scipy import sparse

    centres = sample[np.random.default_rng(seed).permutation(len(sample))[:count]]
    for _ in range(_ROUNDS):
        members = (_nearest(sample, centres), np.arange(len(sample)))
        shape = len(centres), len(sample)
        centres += sparse.csr_array((np.ones(len(sample), np.float32), members), shape) @ sample
        centres = unit_length(centres)
    return _nearest(vectors, centres)


def unit_length(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _nearest(vectors: Floats, centres: Floats) -> Ints:
    blocks = (vectors[start : start + _BLOCK] for start in range(0, len(vectors), _BLOCK))
    return np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks])

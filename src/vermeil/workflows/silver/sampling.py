"""Random parts of a corpus, which bound the time that each stage of a silver run takes."""

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.excerpts import cut


def sample(corpus: Corpus, characters: int, seed: int) -> Corpus:
    """Random documents that add up to about `characters`, in order. Of one that is longer than that
    by itself, only the start. Every layer over the same texts gives the same sample."""
    order = np.random.default_rng(seed).permutation(len(corpus))
    sizes = corpus.lengths[order]
    chosen = corpus[np.sort(order[np.cumsum(sizes) - sizes < characters])]
    if chosen.lengths.max(initial=0) <= characters:
        return chosen
    ends = [_end_within(text, characters) for text in chosen.texts]
    return cut(chosen, SpanTable.build(np.arange(len(chosen)), np.zeros(len(chosen)), ends))


def _end_within(text: str, characters: int) -> int:
    if len(text) <= characters:
        return len(text)
    return text.rfind(" ", characters // 2, characters) + 1 or characters

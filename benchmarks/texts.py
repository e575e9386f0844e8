"""Raw text of any size for timing: news, tweets, abstracts and articles, shuffled and repeated."""

from functools import cache
from pathlib import Path

import numpy as np
import orjson

import vermeil
from vermeil import Corpus
from vermeil.corpus.segmentation.segmenter import segment

_FILES = (
    "conll2003/eng.test*.gz",
    "conll2002/*.train.gz",
    "genia/chunks.jsonl.gz",
    "craft/chunks.jsonl.gz",
    "umbc/*.gz",
)


@cache
def _pool(data: Path) -> tuple[list[str], np.ndarray]:
    corpus = Corpus.of_texts(
        vermeil.read([path for pattern in _FILES for path in sorted(data.glob(pattern))]).texts
    )
    return corpus.texts, np.diff(segment(corpus).doc_bounds)


def write_raw(data: Path, tokens: int, path: Path) -> int:
    """Write about `tokens` tokens as JSON Lines, and return how many exactly."""
    texts, sizes = _pool(data)
    random = np.random.default_rng(0)
    order = np.concatenate(
        [random.permutation(len(texts)) for _ in range(tokens // sizes.sum() + 1)]
    )
    order = order[: np.searchsorted(np.cumsum(sizes[order]), tokens) + 1]
    with path.open("wb") as stream:
        stream.writelines(
            orjson.dumps({"id": str(n), "text": texts[i]}) + b"\n" for n, i in enumerate(order)
        )
    return int(sizes[order].sum())

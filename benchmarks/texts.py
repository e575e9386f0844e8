"""Raw text of any size for timing: news in three languages, tweets, abstracts and articles.

The first 2.1 million tokens are real documents in random order, and none occurs twice. Longer text
goes through those documents again in new orders, and respells their rare words so that the
vocabulary keeps growing by Heaps' law, V = K * n ** b. The exponent is measured on the real text.
A rare word that gets no new spelling in a pass takes one of its earlier ones at random, so new
words recur as real ones do.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import orjson

import vermeil
from vermeil import Corpus
from vermeil.arrays import Ints
from vermeil.compiled.hashing import decode_code_points
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.tokens import Tokens

_FILES = (
    "conll2003/eng.test*.gz",
    "conll2002/*.train.gz",
    "genia/chunks.jsonl.gz",
    "craft/chunks.jsonl.gz",
    "umbc/finin.train.gz",
    "btc/[abeg].conll.gz",
)
_RARE = 5  # A word that occurs at most this often may be respelt.
_LETTERS = 26


@cache
def _real_text(data: Path) -> Tokens:
    paths = [path for pattern in _FILES for path in sorted(data.glob(pattern))]
    texts = list(dict.fromkeys(text for path in paths for text in vermeil.read(path).texts))
    return segment(Corpus.of_texts(texts)[np.random.default_rng(0).permutation(len(texts))])


def heaps_exponent(data: Path) -> float:
    """How the real text's vocabulary grows, from a tenth of its length to the whole."""
    ids = _real_text(data).vocabulary.ids
    return float(np.log10(ids.max() / ids[: len(ids) // 10].max()))


def _is_letter(codes: Ints) -> np.ndarray:
    return (codes | 32 >= ord("a")) & (codes | 32 <= ord("z"))


def _shifted(letters: Ints, steps: Ints) -> Ints:
    """Move ASCII letters along the alphabet, in their own case."""
    place = (letters & 31) - 1
    return letters - place + (place + steps) % _LETTERS


def _documents(data: Path) -> Iterator[tuple[str, int]]:
    """Yield texts without end, each with its number of tokens."""
    real, random = _real_text(data), np.random.default_rng(0)
    words, codes, sizes = real.vocabulary, real.corpus.codes, np.diff(real.doc_bounds).tolist()
    yield from zip(real.corpus.texts, sizes, strict=True)

    middle = (words.start + words.end) // 2
    has_letters = _is_letter(codes[middle]) & _is_letter(codes[middle - 1])
    is_rare = (words.counts <= _RARE) & (words.end - words.start > 3) & has_letters
    rare, tokens = np.flatnonzero(is_rare), np.flatnonzero(is_rare[words.ids])
    at = (real.start[tokens] + real.end[tokens]) // 2
    spellings, exponent = np.ones(len(words), np.int64), heaps_exponent(data)
    for passes in count(2):
        wanted = int(len(words) * passes**exponent) - spellings.sum()
        new = random.choice(rare, min(wanted, len(rare)), replace=False)
        spelling = random.integers(spellings)
        spelling[new] = spellings[new]
        spellings[new] += 1
        respelt, steps = codes.copy(), spelling[words.ids[tokens]]
        respelt[at] = _shifted(codes[at], steps)
        respelt[at - 1] = _shifted(codes[at - 1], steps // _LETTERS)
        text = decode_code_points(respelt)
        texts = [text[start : end - 1] for start, end in pairwise(real.corpus.base.tolist())]
        yield from ((texts[doc], sizes[doc]) for doc in random.permutation(len(texts)))


def write_raw(data: Path, tokens: int, path: Path) -> int:
    """Write about `tokens` tokens as JSON Lines, and return how many."""
    written = 0
    with path.open("wb") as stream:
        for number, (text, size) in enumerate(_documents(data)):
            if written >= tokens:
                break
            stream.write(orjson.dumps({"id": str(number), "text": text}) + b"\n")
            written += size
    return written


def count_word_types(path: Path) -> int:
    hashes = [segment(batch).vocabulary.hashes for batch in vermeil.read_batches(path)]
    return len(np.unique(np.concatenate(hashes)))

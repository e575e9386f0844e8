"""Gold in the shapes that users really have, each with raw text and test articles."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from vermeil import Corpus, Document
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment

CORPORA = ("conll2003", "dutch", "ncbi")
SHAPES = ("5-articles", "12-as-lines", "hashtags", "30-articles", "random-sentences")
_ARTICLES = {"5-articles": 5, "12-as-lines": 12, "30-articles": 30}
_RANDOM_SENTENCES = 200
_HASHTAGS = ("#news", "#today", "#update", "#breaking", "#world", "#latest")


@dataclass(frozen=True)
class Draw:
    """`raw` keeps its spans, for scoring. Give `raw.unannotated()` to the code under test."""

    gold: Corpus
    raw: Corpus
    test: Corpus


@cache
def articles(name: str, data: Path) -> Corpus:
    """The training articles of one of CORPORA."""
    if name == "ncbi":
        return vermeil.read(data / "ncbi-disease/NCBItrainset_corpus.txt.gz")
    return corpora.load(name, data).train


def draw(name: str, shape: str, seed: int, data: Path, raw_characters: int | None = None) -> Draw:
    """Gold of one of SHAPES and raw text from two thirds of the articles. The rest are the test."""
    random = np.random.default_rng([seed, SHAPES.index(shape)])
    corpus = articles(name, data)
    order = random.permutation(len(corpus))
    test, pool = corpus[order[: len(order) // 3]], corpus[order[len(order) // 3 :]]
    if shape in _ARTICLES:
        gold, raw = pool[: _ARTICLES[shape]], pool[_ARTICLES[shape] :]
        if shape == "12-as-lines":
            gold = _as_lines(_sentences(gold))
    else:
        # Silver and pre-empting must themselves cope with the gold's sentences in the raw text.
        gold, raw = _sentences(pool), pool
        gold = _as_lines(gold[random.choice(len(gold), _RANDOM_SENTENCES, replace=False)])
        if shape == "hashtags":
            gold = _with_hashtags(gold, random)
    if raw_characters is not None:
        ends = np.cumsum([len(text) for text in raw.texts])
        raw = raw[: int(np.searchsorted(ends, raw_characters)) + 1]
    return Draw(gold, raw, test)


def _sentences(corpus: Corpus) -> Corpus:
    return cut(corpus, segment(corpus).sentence_table())


def _as_lines(sentences: Corpus) -> Corpus:
    """Text and spans alone, as in a file with one sentence a line and no ids."""
    return Corpus.of(Document(line.text, spans=line.spans) for line in sentences)


def _with_hashtags(lines: Corpus, random: np.random.Generator) -> Corpus:
    """Each line three times with a different hashtag, shuffled."""
    copies = [
        Document(f"{line.text} {hashtag}", spans=line.spans)
        for line in lines
        for hashtag in random.choice(_HASHTAGS, 3, replace=False)
    ]
    return Corpus.of(copies[i] for i in random.permutation(len(copies)))

"""Seeded draws of documents and sentences, their groups, and the checks that there are enough of them."""

import zlib
from dataclasses import replace
from functools import lru_cache

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.splitting import document_groups, is_dominant
from vermeil.corpus.table import NO_LABEL
from vermeil.errors import InputError


def generator(seed: int, purpose: str, repeat: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), repeat])


def shuffled(count: int, seed: int, purpose: str, repeat: int = 0) -> Ints:
    return generator(seed, purpose, repeat).permutation(count)


@lru_cache(maxsize=4)  # every trial asks about the same test set
def groups_of(corpus: Corpus) -> Ints:
    return document_groups(corpus, neighbours=True)


def draw_apart(corpus: Corpus, size: int, seed: int, purpose: str) -> tuple[Ints, Ints]:
    """The rows of `size` documents, drawn by whole groups, and those of all the other groups.

    The rest of the group at which the draw ends goes to neither side.
    """
    groups = groups_of(corpus)
    turn = np.argsort(shuffled(int(groups.max()) + 1, seed, purpose))[groups]
    drawn = np.argsort(turn, kind="stable")[:size]
    others = np.flatnonzero(turn > turn[drawn[-1]])
    if not len(others):
        cause = "its texts come from too few independent documents to hold any out"
        raise InputError.at(corpus.name, None, cause, "Give --test, or annotate more documents.")
    return np.sort(drawn), others


def pool_and_test(documents: Corpus, size: int, seed: int, has_test: bool) -> tuple[Ints, Ints]:
    """The rows of a pool of `size` documents, and of the test set unless one was given."""
    if has_test:
        return np.sort(shuffled(len(documents), seed, "pool")[:size]), np.zeros(0, np.int64)
    return draw_apart(documents, size, seed, "pool")


def by_group(test: Corpus, counts: Ints) -> Ints:
    """The sums of each group's rows of `counts`, and in a further column its number of rows."""
    groups = groups_of(test)
    columns = [np.bincount(groups, column) for column in (*counts.T, None)]
    return np.column_stack(columns).astype(np.int64)


def require_enough(corpus: Corpus, have: int, need: int, what: str, option: str) -> None:
    if have < need:
        cause = f"the study needs {need:,} {what} and has {max(have, 0):,}"
        raise InputError.at(corpus.name, None, cause, f"Lower {option}, or give more annotation.")


def without_pos(corpus: Corpus) -> Corpus:
    untagged = np.full(len(corpus.tokens), NO_LABEL)
    return replace(corpus, tokens=replace(corpus.tokens, label=untagged, labels=()))


def sentences_of(corpus: Corpus) -> Corpus:
    """Each sentence as a document, as words alone.

    Those of an enormous document lose their ids, and so are grouped as lines of a file would be.
    """
    places = segment(corpus).sentence_table()
    sentences = without_pos(cut(corpus, places))
    enormous = is_dominant(corpus, document_groups(corpus))[places.doc].tolist()
    ids = [None if drop else own for drop, own in zip(enormous, sentences.ids, strict=True)]
    return replace(sentences, ids=ids)


def token_counts(sentences: Corpus) -> Ints:
    return np.diff(segment(sentences).doc_bounds)


def sentence_split(
    corpus: Corpus, test: Corpus | None, test_size: int | None, seed: int
) -> tuple[Corpus, Corpus]:
    """Sentences to draw training data from, and sentences to test on.

    Without `test`, whole documents are held out until there are `test_size` sentences (by default
    a quarter), since names recur within a document.
    """
    sentences = sentences_of(corpus)
    if test is not None:
        held = sentences_of(test)
        return sentences, held[np.sort(shuffled(len(held), seed, "test")[:test_size])]
    test_size = test_size or max(len(sentences) // 4, 1)
    require_enough(corpus, len(sentences), test_size + 1, "sentences", "--test-size")
    held_rows, others = draw_apart(sentences, test_size, seed, "test")
    return sentences[others], sentences[held_rows]


def with_spans(sentences: Corpus) -> Bools:
    """Whether each holds a span."""
    return np.diff(sentences.spans.bounds(len(sentences))) > 0

"""Samples are seeded, bounded and uniform."""

import numpy as np

from vermeil.corpus import Corpus, Document, Span
from vermeil.corpus.sampling import (
    Reservoir,
    hash_uniform,
    sample_documents,
    sample_groups,
    sample_prefixes,
)

CORPUS = Corpus.of([f"text {number:04}" for number in range(2000)])  # 10 characters each


def numbers(corpus):
    return [int(text.split()[1]) for text in corpus.texts]


def test_documents_are_sampled_in_order_and_alike_for_every_layer():
    layer = Corpus.of([Document(text, [Span(0, 4, "X")]) for text in CORPUS.texts])
    sample = sample_documents(CORPUS, 900, seed=1)
    assert len(sample) == 100 and numbers(sample) == sorted(numbers(sample))
    assert sample.texts == sample_documents(layer, 900, seed=1).texts
    assert sample.texts != sample_documents(CORPUS, 900, seed=2).texts


def test_a_document_longer_than_the_sample_is_cut_at_a_space():
    assert sample_documents(Corpus.of(["word " * 100]), 22, seed=0).texts == ["word " * 4]


def test_no_group_is_on_both_sides_of_a_draw():
    groups = np.arange(100) // 10
    drawn, others = sample_groups(groups, 25, seed=0)
    assert (len(drawn), len(others)) == (25, 70)
    assert not set(groups[drawn]) & set(groups[others])


def test_a_reservoir_is_bounded_and_covers_the_whole_stream():
    reservoir = Reservoir(CORPUS.batches(500), 4000, seed=0)
    kept = numbers(Corpus.concat(reservoir.batches()))
    assert 3000 < reservoir.characters == 10 * len(kept) <= 4000
    assert reservoir.documents_seen == 2000
    assert np.histogram(kept, 4, (0, 2000))[0].min() > len(kept) / 6
    assert set(numbers(reservoir.sample(1000))) < set(kept)
    assert len(reservoir.sample(0)) == 1


def test_prefixes_come_from_each_source_until_there_is_enough():
    sources = iter([[CORPUS[first : first + 500]] for first in range(0, 2000, 500)])
    sample = sample_prefixes(sources, 800, characters_each=400)
    assert numbers(sample) == [*range(40), *range(500, 540)]
    assert len(list(sources)) == 2


def test_hashed_numbers_are_uniform_and_depend_only_on_text_and_purpose():
    def draw(corpus, purpose):
        return hash_uniform(corpus, corpus.base[:-1], corpus.base[1:] - 1, purpose)

    drawn = draw(CORPUS, "a")
    assert np.histogram(drawn, 4, (0, 1))[0].min() > 430
    assert np.array_equal(drawn[::-1], draw(CORPUS[::-1], "a"))
    assert abs(np.corrcoef(drawn, draw(CORPUS, "b"))[0, 1]) < 0.1

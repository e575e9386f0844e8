"""The scoring kernels against the rows that training reads, summed one by one."""

from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests import sample
from vermeil.taggers.crf.tagger import CRF, PHRASE_TEMPLATES
from vermeil.taggers.features.feature_set import FeatureSet
from vermeil.taggers.features.scorer import WordCache, new_score_buffer, score_sentence
from vermeil.taggers.features.templates import MAX_WORD_OFFSET, WINDOW
from vermeil.taggers.training_data import TrainingData


@pytest.mark.parametrize("width", [8, 16, 24, 40])
def test_scores_are_the_sums_of_the_rows_that_training_reads(width):
    random, text = np.random.default_rng(width), vermeil.read(sample.RAW)
    word_features = (
        CRF(epochs=1).fit(TrainingData(vermeil.read(sample.GOLD), raw=text)).features_.word_features
    )
    tokens = CRF().segment(text[:40])
    # One sentence is longer than the kernels' block, and several are a single token.
    tokens = tokens.join_sentences_across(np.array([100]), np.array([1100]))
    tokens = replace(tokens, opens=tokens.opens | (np.arange(len(tokens)) < 4))
    columns = {"mark": random.integers(3, size=len(tokens)).astype(np.uint64)}
    templates = (*PHRASE_TEMPLATES, "mark[-3] shape[0] mark[3]")
    features, rows = FeatureSet.learn(templates, word_features, tokens, width, columns)
    kept = random.random(len(features.keys)) < 0.6
    weights = random.normal(size=(len(kept), width)).astype(np.float32) * kept[:, None]

    padded = np.vstack([weights, np.zeros(width)])  # row -1 is "no feature"
    expected = padded[rows.token_rows].sum(axis=0)
    for offset in range(WINDOW):
        own = slice(*rows.offset_bounds[offset : offset + 2])
        words = rows.word_at[rows.position + offset - MAX_WORD_OFFSET]
        expected += np.einsum(
            "tf,tfk->tk", rows.word_values[words, own], padded[rows.word_rows[words, own]]
        )

    scorer = WordCache(features.subset(kept), weights[kept]).scorer(tokens, columns)
    buffer, found = new_score_buffer(scorer, width), []
    for sentence, length in enumerate(np.diff(tokens.sentence_bounds)):
        first = score_sentence(scorer, buffer, sentence)
        found.append(buffer.scores[first : first + length].copy())
    assert word_features.dimensions
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-3)

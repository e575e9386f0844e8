"""Skipping the stretches without a probable span changes no span, whatever the transitions."""

from copy import copy

import numpy as np
import pytest

import vermeil
from tests import sample


@pytest.fixture(scope="module", params=["grouped", "a column for each state"])
def trained(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vermeil.taggers.crf.tagger.has_chunks", lambda _: request.param != "grouped")
        tagger = vermeil.train(sample.GOLD)
    assert tagger.grouped_ == (request.param == "grouped")
    return tagger


def spans(tagger, tokens, min_probability, screened):
    output = tagger._infer(tokens, min_probability, with_marginals=not screened)
    *columns, score = output.spans.head(output.span_count[0])
    return dict(zip(zip(*columns, strict=True), score, strict=True))


@pytest.mark.parametrize("spread", [0, 1, 3])
@pytest.mark.parametrize("min_probability", [0.01, 0.4, 0.7])
def test_the_spans_are_those_of_whole_sentences(trained, spread, min_probability):
    tagger = copy(trained)
    noise = np.random.default_rng(spread).normal(0, spread, trained.transitions_.shape)
    tagger.transitions_ = trained.transitions_ * np.exp(noise, dtype=np.float32)
    tokens = tagger.segment(vermeil.read(sample.RAW)[:200])
    whole = spans(tagger, tokens, min_probability, screened=False)
    assert len(whole) > 20
    assert spans(tagger, tokens, min_probability, screened=True) == pytest.approx(whole, abs=1e-3)

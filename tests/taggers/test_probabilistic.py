"""The CRF and the neural tagger keep the same promises about their probabilities."""

import numpy as np
import pytest

import vermeil
from tests.members.tiny import GOLD, found, save_tiny_encoder
from vermeil import Corpus
from vermeil.corpus.sentence_digests import sentence_digests
from vermeil.taggers import ProbabilisticTagger, TrainingData, new_tagger
from vermeil.taggers.decoding.spans import start_probabilities

TEXT = Corpus.of([*GOLD.texts[:3], "", "Zork met Quill Ada in Nowhere. Oslo Alan left"])


@pytest.fixture(scope="module", params=["crf", pytest.param("encoder", marks=pytest.mark.slow)])
def tagger(request, tmp_path_factory):
    if request.param == "crf":
        return new_tagger("crf").fit(TrainingData(GOLD))
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    neural = new_tagger(f"encoder:{save_tiny_encoder(tmp_path_factory.mktemp('tiny'))}")
    neural.rate, neural.epochs = 3e-3, 30
    return neural.fit(TrainingData(GOLD))


def scores(corpus):
    return {(i, span): span.score for i, document in enumerate(corpus) for span in document.spans}


def test_tagging_keeps_the_most_probable_candidates(tagger):
    assert isinstance(tagger, ProbabilisticTagger)
    tagged, candidates = scores(tagger.tag(TEXT)), scores(tagger.candidates(TEXT, 0.001))
    assert 6 <= len(tagged) < len(candidates) and min(candidates.values()) > 0.001
    assert tagged == pytest.approx({span: candidates[span] for span in tagged}, abs=1e-4)
    assert min(tagged.values()) >= tagger.threshold
    assert {span for span, score in candidates.items() if score > 0.5} <= set(tagged)


def test_marginals_agree_with_the_candidates(tagger):
    tokens = tagger.segment(TEXT)
    marginals, spans = tagger.marginals(tokens), tagger.candidates(TEXT, 1e-5).spans
    assert marginals.shape == (len(tokens), 1 + 4 * len(tagger.labels))
    assert marginals.sum(axis=1) == pytest.approx(1, abs=1e-3)
    starts = np.zeros((len(tokens), len(tagger.labels)))
    np.add.at(
        starts, (tokens.token_ranges(spans)[0], spans.label_indices(tagger.labels)), spans.score
    )
    assert start_probabilities(marginals) == pytest.approx(starts, abs=1e-3)


def test_text_with_no_tokens_has_no_probabilities(tagger):
    blank = Corpus.of(["", " "])
    assert not len(tagger.candidates(blank).spans)
    assert not len(tagger.marginals(tagger.segment(blank)))
    with pytest.raises(vermeil.UsageError, match="above 0"):
        tagger.candidates(TEXT, 0)


def test_training_a_clone_leaves_the_original_alone(tagger):
    before, places = scores(tagger.tag(TEXT)), GOLD.with_spans(GOLD.spans[1::2])
    prepared = tagger.prepared(TrainingData(GOLD, raw=TEXT))
    clone = prepared.clone(seed=7, epochs=60).fit(TrainingData(places))
    assert (clone.seed, clone.epochs, tagger.seed) == (7, 60, 0)
    assert found(clone.tag(GOLD)) == found(places) != found(GOLD)
    assert scores(tagger.tag(TEXT)) == before


def test_a_saved_tagger_keeps_its_probabilities_and_the_record_of_its_gold(tagger, tmp_path):
    vermeil.save(tagger, tmp_path / "model")
    loaded = vermeil.load(tmp_path / "model")
    assert scores(loaded.candidates(TEXT)) == scores(tagger.candidates(TEXT))
    assert loaded.trained_on.tolist() == sentence_digests(GOLD).tolist() != []

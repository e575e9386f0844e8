"""Each workflow must give a better tagger than doing without it, whichever tagger guides it."""

from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests.selection.texts import answered, documents, recall
from tests.selection.word_tagger import WordTagger
from vermeil import Corpus, Preempter
from vermeil.scoring import score
from vermeil.taggers import TAGGERS, TrainingData
from vermeil.taggers.crf.tagger import CRF

TEST = documents(400, 3)
EITHER_TAGGER = pytest.mark.parametrize("tagger", [None, WordTagger()], ids=["crf", "other"])


def f1(*gold):
    return score(TEST, CRF().fit(TrainingData(Corpus.concat(gold))).tag(TEST)).f1


def mean_f1_of_random_batches(gold, truth, **budget):
    batches = (vermeil.select(truth, seed=seed, **budget).corpus for seed in range(5))
    return np.mean([f1(gold, answered(batch, truth)) for batch in batches])


@EITHER_TAGGER
def test_a_selected_batch_trains_a_better_tagger_than_a_random_one(tagger):
    gold, truth = documents(12, 1), documents(500, 2, per=0.05, loc=0.05)
    batch = vermeil.select(truth, gold=gold, budget=150, tagger=tagger).corpus
    selected, random = (
        f1(gold, answered(batch, truth)),
        mean_f1_of_random_batches(gold, truth, budget=150),
    )
    assert selected > random + 0.1


@EITHER_TAGGER
def test_preempted_sentences_train_a_better_tagger_than_as_many_random_ones(tagger):
    gold, truth = documents(250, 1, per=0.07, loc=0.07), documents(150, 2, per=0.07, loc=0.07)
    kept = vermeil.preempt(truth, gold=gold, recall=0.8, tagger=tagger)
    start = documents(4, 4, per=1, loc=1)[:1]
    random = mean_f1_of_random_batches(start, truth, budget=kept.kept, unit="sentences")
    assert f1(start, answered(kept.corpus, truth)) > random + 0.1


@EITHER_TAGGER
def test_a_corpus_with_the_audits_fixes_trains_a_better_tagger(tagger):
    def with_swapped_labels(document):
        other = {"PER": "LOC", "LOC": "PER"}
        return replace(document, spans=[replace(s, label=other[s.label]) for s in document.spans])

    truth = documents(300, 1)
    noisy = Corpus.of(with_swapped_labels(d) if n % 4 == 0 else d for n, d in enumerate(truth))
    fixed = vermeil.audit(noisy, tagger=tagger, top=32).fixed(least=0)  # about as many as are wrong
    assert f1(fixed) > f1(noisy) + 0.03


def test_a_preempter_with_another_tagger_is_saved_and_leaves_the_tagger_alone(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(TAGGERS, "word", "tests.selection.word_tagger:WordTagger")
    tagger = WordTagger()
    Preempter(tagger, recall=0.9, per_label=True).fit(documents(150, 1)).save(tmp_path / "model")
    result = vermeil.preempt(TEST, model=tmp_path / "model")
    assert recall(TEST, result.corpus) > 0.85 and result.work_saved > 0.5
    assert result.to_json()["method"] == "word"
    assert not tagger.labels

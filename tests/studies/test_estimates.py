"""The studies' intervals and tests, against resampling and against simulation."""

import numpy as np
import pytest
from sklearn import metrics

from vermeil import Corpus, Document
from vermeil.scoring import difference, interval
from vermeil.studies import estimates
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.sentences import yes_no_counts


def system(random, gold, recall):
    correct = random.binomial(gold, recall)
    return np.column_stack([correct, correct + random.poisson(0.5, len(gold)), gold, gold * 0 + 1])


def test_one_repeat_agrees_with_the_bootstrap_and_the_randomisation_test():
    random = np.random.default_rng(0)
    gold = random.poisson(4, 400)
    a, b = system(random, gold, 0.82), system(random, gold, 0.8)
    own, paired, resampled = estimate([a]), gain([a], [b]), difference(a[:, :3], b[:, :3])
    assert (own.low, own.high) == pytest.approx(interval(a[:, :3]), abs=0.002)
    assert paired.value == pytest.approx(resampled.f1)
    assert (paired.low, paired.high) == pytest.approx(resampled.interval, abs=0.003)
    assert paired.p_value == pytest.approx(resampled.p_value, abs=0.03)


def test_luck_in_the_training_draw_is_not_called_significant():
    random, alarms, found = np.random.default_rng(0), [], []
    for _ in range(300):
        gold = random.poisson(4, 300)
        a, b, better = (
            [system(random, gold, recall + random.normal(0, 0.03)) for _ in range(5)]
            for recall in (0.7, 0.7, 0.85)
        )
        alarms.append(gain(a, b).p_value < 0.05)
        found.append(gain(better, b).p_value < 0.05)
    assert np.mean(alarms) < 0.07 and np.mean(found) > 0.9


def test_equal_systems_do_not_differ():
    counts = system(np.random.default_rng(0), np.arange(9), 0.5)
    same = gain([counts] * 2, [counts] * 3)
    assert (same.value, same.p_value, len(same.repeats)) == (0, 1, 2)


def test_yes_or_no_measures():
    kept, truth = np.random.default_rng(0).random((2, 200)) < [[0.6], [0.3]]
    expected = {
        estimates.ACCURACY: metrics.accuracy_score(truth, kept),
        estimates.PRECISION: metrics.precision_score(truth, kept),
        estimates.RECALL: metrics.recall_score(truth, kept),
        estimates.F1: metrics.f1_score(truth, kept),
        estimates.PREVALENCE: truth.mean(),
        estimates.SKIP_RATE: (~kept).mean(),
        estimates.SPECIFICITY: (~kept[~truth]).mean(),
    }
    for measure, value in expected.items():
        counts = yes_no_counts(excerpts(40, 5), kept, truth)
        assert estimate([counts], measure).value == pytest.approx(value)


def excerpts(documents, each):
    rows = [(doc, place) for doc in range(documents) for place in range(each)]
    return Corpus.of(Document(f"w{doc}x{place}", id=f"d{doc}#{20 * place}") for doc, place in rows)


def test_intervals_cover_the_truth_when_mistakes_cluster_in_documents():
    random, test, covered = np.random.default_rng(0), excerpts(12, 30), []
    for _ in range(200):
        kept = random.random(360) < np.repeat(random.uniform(0.2, 1, 12), 30)
        recall = estimate([yes_no_counts(test, kept, np.ones(360, bool))], estimates.RECALL)
        covered.append(recall.low <= 0.6 <= recall.high)
    assert 0.9 < np.mean(covered) < 0.99


def test_one_test_document_supports_no_interval():
    answers = np.arange(30) % 2 == 0
    recall = estimate([yes_no_counts(excerpts(1, 30), answers, answers)], estimates.RECALL)
    assert (recall.low, recall.high) == (0, 1)

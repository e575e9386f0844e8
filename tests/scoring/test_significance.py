from itertools import product

import numpy as np
import pytest

from vermeil import Corpus, Document, InputError, Span
from vermeil.scoring import difference, interval, score


def f1(rows):
    correct, predicted, gold = np.sum(rows, 0)
    return 2 * correct / (predicted + gold)


def system(random, gold, recall):
    correct = random.binomial(gold, recall)
    return np.column_stack([correct, correct + random.poisson(0.4, len(gold)), gold])


def test_p_value_is_near_that_of_all_possible_swaps():
    random = np.random.default_rng(0)
    gold = random.integers(1, 5, 11)
    a, b = system(random, gold, 0.85), system(random, gold, 0.6)
    swaps = np.array(list(product([False, True], repeat=len(gold))))[:, :, None]
    gaps = np.array([abs(f1(np.where(s, b, a)) - f1(np.where(s, a, b))) for s in swaps])
    exact = np.mean(gaps >= gaps[0] - 1e-12)
    assert 0.01 < exact < 0.9
    assert difference(a, b).p_value == pytest.approx(exact, abs=0.015)
    assert difference(b, a).f1 == -difference(a, b).f1


def test_intervals_are_near_those_of_a_plain_bootstrap():
    random = np.random.default_rng(1)
    gold = random.poisson(2, 150)
    a, b = system(random, gold, 0.8), system(random, gold, 0.7)
    draws = random.integers(0, len(gold), (2000, len(gold)))
    own, other = (np.array([f1(rows[draw]) for draw in draws]) for rows in (a, b))
    assert interval(a) == pytest.approx(np.quantile(own, [0.025, 0.975]), abs=0.005)
    expected = np.quantile(own - other, [0.025, 0.975])
    assert difference(a, b).interval == pytest.approx(expected, abs=0.007)


def test_equal_systems_do_not_differ():
    rows = system(np.random.default_rng(2), np.full(40, 3), 0.8)
    result = difference(rows, rows)
    assert (result.f1, result.interval, result.p_value) == (0, (0, 0), 1)


def test_systems_scored_on_different_gold_cannot_be_paired():
    with pytest.raises(InputError, match="different gold"):
        difference(np.array([[1, 1, 2]]), np.array([[1, 1, 3]]))


@pytest.mark.parametrize("as_lines", [False, True])
def test_the_interval_holds_where_mistakes_recur_within_a_dozen_articles(as_lines):
    random, sentence = np.random.default_rng(0), "Ada left the town after some rain".ljust(99) + "."
    held = 0
    for _ in range(40):
        found = random.random((12, 25)) < random.beta(2, 2, (12, 1))  # recall is 0.5 on average
        rows = found.reshape(-1, 1) if as_lines else found
        gold, system = (
            [
                Document(
                    sentence * len(row),
                    [Span(at, at + 3, "PER") for at in 100 * np.flatnonzero(row)],
                    str(n),
                )
                for n, row in enumerate(table)
            ]
            for table in (np.ones_like(rows), rows)
        )
        low, high = interval(score(Corpus.of(gold), Corpus.of(system)))
        held += low <= 2 / 3 <= high
    assert held >= 35

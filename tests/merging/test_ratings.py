"""Each annotator's precision and recall are right, or are withheld."""

import json
from dataclasses import replace
from math import isnan
from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests.merging.panels import annotator, spammer, truth, worker
from vermeil import Corpus
from vermeil.merging import METHODS, merge_layers
from vermeil.merging.methods.auto.model import Auto
from vermeil.scoring import score

GOLD = truth(300)
PERFECT = worker(GOLD, "a-perfect", 0, 0, 0)
EVERY_METHOD = [Auto(text=False), *(name for name in METHODS if name != "auto")]


def poor(name, seed):
    """Misses, mislabels and invents spans."""
    own, random = worker(GOLD, name, seed, 0.25, 0.15), np.random.default_rng(seed + 100)
    invented = spammer(GOLD, name, seed + 200)
    return Corpus.of(
        replace(doc, spans=sorted([*doc.spans, *more.spans]))
        if more.spans[0].end < 24 and random.random() < 0.6
        else doc
        for doc, more in zip(own, invented, strict=True)
    )


POOR = [poor("b", 1), poor("c", 2)]


def assert_right(merged, layers, margin):
    for rated, layer in zip(merged.annotators, layers, strict=False):
        real = score(GOLD, layer)
        assert rated.withheld is None
        assert rated.precision == pytest.approx(real.precision, abs=margin)
        assert rated.recall == pytest.approx(real.recall, abs=margin)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_three_annotators_are_rated_rightly(method):
    assert_right(merge_layers([PERFECT, *POOR], method), [PERFECT, *POOR], 0.04)


@pytest.mark.parametrize("method", EVERY_METHOD)
@pytest.mark.parametrize("third", [None, spammer(GOLD, "c", 3), worker(POOR[0], "c", 0, 0, 0)])
def test_two_real_annotators_are_not_rated(method, third):
    merged = merge_layers([PERFECT, POOR[0], *([third] if third else [])], method)
    for rated in merged.annotators[:2]:
        figures = [rated, *rated.labels.values()]
        assert all(isnan(own.precision) and isnan(own.recall) for own in figures)
        assert "`gold=...`" in rated.withheld
        assert not rated.spammer


def test_terminal_json_and_report_say_what_is_needed(cli):
    vermeil.write(Corpus.concat([PERFECT[:20], POOR[0][:20]]), "two.jsonl")
    done = cli("merge", "two.jsonl", "-o", "out.jsonl", "--report", "page.html")
    assert "three annotators" in done.out
    assert "three annotators" in Path("page.html").read_text()
    rated = json.loads(cli("merge", "two.jsonl", "-o", "out.jsonl", "--json").out)["annotators"][0]
    assert (rated["precision"], rated["recall"]) == (None, None)
    assert "three annotators" in rated["withheld"]


@pytest.mark.parametrize("chosen", ["at random", "disputed"])
def test_gold_rates_two_annotators(chosen):
    differ = [n for n, doc in enumerate(POOR[0]) if doc.spans != GOLD[n].spans]
    gold = GOLD[np.array(differ[:40])] if chosen == "disputed" else GOLD[:40]
    assert_right(merge_layers([PERFECT, POOR[0]], "vote", gold=gold), [PERFECT, POOR[0]], 0.03)


def test_a_third_worker_who_sees_only_disputes_is_enough():
    team = [PERFECT, *POOR, worker(GOLD, "d", 4, 0.1, 0.05)]
    answers, random, lines = [list(layer) for layer in team], np.random.default_rng(0), []
    for n in range(len(GOLD)):
        first, second, third = (answers[who][n] for who in random.permutation(4)[:3])
        lines += [first, second, *[third] * (first.spans != second.spans)]
    assert_right(merge_layers([Corpus.of(lines)], "vote"), team, 0.07)


def test_a_spammer_shows_in_a_crowd_with_two_workers_a_sentence():
    team = [*(worker(GOLD, name, i) for i, name in enumerate("abc")), spammer(GOLD, "x", 0)]
    answers, random = [list(layer) for layer in team], np.random.default_rng(0)
    lines = [answers[who][n] for n in range(len(GOLD)) for who in random.permutation(4)[:2]]
    merged = merge_layers([Corpus.of(lines)], "vote")
    assert [a.name for a in merged.annotators if a.spammer] == ["x"]


def test_good_annotators_beside_a_poor_one_are_not_copies():
    layers = [PERFECT, POOR[0], worker(GOLD, "c", 5, 0.05, 0.03)]
    merged = merge_layers(layers, Auto(text=False))
    assert not any(a.copy_of for a in merged.annotators)
    assert_right(merged, layers, 0.03)


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_a_dictionary_on_other_ground_is_not_called_wrong(method):
    def dictionary(name, *parts):
        return annotator(
            GOLD, name, lambda d: [s for s in d.spans if ord(d.covered(s)[1]) % 5 in parts]
        )

    layers = [dictionary("a", 0, 1, 2), dictionary("b", 1, 2, 3), dictionary("c", 4)]
    for rated in merge_layers(layers, method).annotators:
        assert not rated.spammer
        assert isnan(rated.precision) or rated.precision > 0.95


def test_weighted_does_not_prefer_the_one_of_two_who_marks_more():
    eager = annotator(GOLD, "b", lambda d: [replace(d.spans[0], start=0, end=5), *d.spans])
    merged = merge_layers([PERFECT, eager], "weighted")
    assert merged.candidates.score.min() == pytest.approx(0.5)

"""Merging, agreement and viewing name annotators and read `asked` by the same rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vermeil
from tests.merging.panels import f1, layer, marked, truth, worker
from vermeil import Region
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.table import NO_LABEL
from vermeil.merging import METHODS, Verdict, merge_layers
from vermeil.merging.methods.auto.model import Auto
from vermeil.merging.methods.auto.settings import AutoSettings

TEXT = "Ada left New York."


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        (Region(labels=["PER"]), Region(labels=["LOC"]), ["ann", "bob"]),
        (Region(0, 8), Region(9, 18), ["ann", "bob"]),
        (Region(labels=["PER"]), Region(0, 8), ["ann", "ann (corpus)", "bob"]),
        (Region(0, 8), Region(labels=["PER"]), ["ann", "ann (corpus)", "bob"]),
    ],
)
def test_a_name_is_split_only_where_it_gives_two_opinions(first, second, names):
    files = [
        layer("ann", TEXT, "Ada/PER", asked=[first]),
        layer("ann", TEXT, asked=[second]),
        layer("bob", TEXT, "Ada/PER", "New York/LOC"),
    ]
    assert [a.name for a in vermeil.merge(files).annotators] == names
    assert list(vermeil.agree(files).annotators) == names
    assert vermeil.view(files).to_json()["layers"] == names


@pytest.mark.parametrize("method", METHODS)
def test_a_span_that_runs_out_of_its_region_is_judged(method):
    files = [layer(name, TEXT, "New York/LOC", asked=[Region(0, 12)]) for name in "ab"]
    assert marked(vermeil.merge(files, method=method).corpus) == ["New York/LOC"]
    assert vermeil.agree(files).overall.spans == 2
    assert vermeil.evaluate(*files).scores.correct == 1


def rows(labels, min_length):
    row = st.tuples(
        st.integers(0, 9), st.integers(min_length, 5), st.sampled_from(labels), st.integers(0, 2)
    )
    return st.lists(row, max_size=6).map(sorted)


def span_array(listed):
    start, length, label, annotator = np.array(listed, np.int64).reshape(-1, 4).T
    return SpanArray.of(start, start + length, label, annotator)


@given(rows([NO_LABEL, 0, 1], 0), rows([0, 1], 1))
def test_who_was_asked_against_a_direct_reading(regions, spans):
    expected = {
        (row, annotator)
        for row, (start, length, label, _) in enumerate(spans)
        for first, size, asked, annotator in regions
        if asked in (NO_LABEL, label)
        and set(range(start, start + length)) & set(range(first, first + size))
    }
    regions, spans = span_array(regions), span_array(spans)
    assert list(zip(*regions.asked_annotators(spans), strict=True)) == sorted(expected)
    assert set(np.flatnonzero(regions.asks_about(spans))) == {row for row, _ in expected}


def test_a_users_own_method():
    class Unanimous:
        def decide(self, panel):
            ballots = panel.ballots
            share = ballots.votes / ballots.judges
            return Verdict(ballots.candidates.scored(share), share == 1)

    files = [layer("a", TEXT, "Ada/PER", "York/LOC"), layer("b", TEXT, "Ada/PER")]
    merged = vermeil.merge(files, method=Unanimous())
    assert (merged.method, marked(merged.corpus)) == ("Unanimous", ["Ada/PER"])
    assert not merged.scores_are_probabilities
    assert vermeil.merge(files).scores_are_probabilities


def test_the_default_beats_the_vote_and_every_annotator():
    gold = truth(150)
    layers = [worker(gold, f"w{i}", i, 0.3, 0.2) for i in range(4)]
    best_alone = max(vermeil.evaluate(gold, own).f1 for own in layers)
    vote = f1(gold, merge_layers(layers, "vote"))
    assert f1(gold, merge_layers(layers)) > max(vote, best_alone) + 0.05


def test_the_settings_of_auto_take_effect():
    layers = [worker(truth(40), f"w{i}", i, 0.3, 0.2) for i in range(3)]
    usual = merge_layers(layers, Auto(text=False))
    strict = AutoSettings(threshold=0.99, min_expected_coverage=1)
    assert len(merge_layers(layers, Auto(False, strict)).corpus.spans) < len(usual.corpus.spans)


def test_a_number_of_disputes_without_a_file_is_pointed_out(caplog):
    vermeil.merge([layer(name, TEXT, "Ada/PER") for name in "ab"], most_disputes=5)
    assert "has no effect" in caplog.text

"""`vermeil study learning-curve` and its forecast."""

import json
from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests.reports.pages import SAMPLE, parsed, texts
from tests.studies.corpora import unlearnable
from vermeil import Region
from vermeil.studies.forecast import doubling_gain

SIZES = np.array([1.0, 2, 4, 8])


def forecast(correct, units=50):
    """Every unit has 100 gold and 100 predicted spans, and about `correct` of them are right."""
    counts = np.full((len(correct), 1, units, 3), 100)
    shares = np.array(correct)[:, None, None] / 100
    counts[..., 0] = np.random.default_rng(0).binomial(100, shares, counts.shape[:3])
    return doubling_gain(SIZES, counts, 8, 0)


def test_the_forecast_follows_the_slope_and_allows_for_little_evidence():
    rising, flat = forecast([50, 60, 70, 78]), forecast([80, 80, 80, 80])
    assert 0.03 < rising.value < 0.08 and rising.low > 0
    assert flat.low < 0 <= flat.value < 0.005
    assert forecast([50, 60, 70, 78], units=2).low < rising.low


def test_it_gives_a_curve_and_a_forecast_for_each_label(cli):
    options = ("--folds", 2, "--repeats", 1, "--jobs", 1, "--json", "-o", "out")
    result = json.loads(cli("study", "learning-curve", SAMPLE / "gold.jsonl", *options).out)
    forecasts, curve = (table["rows"] for table in result["tables"])
    assert [row["Label"] for row in forecasts] == ["All labels", "LOC", "ORG", "PER"]
    assert forecasts[0]["Gain from doubling"]["value"] > 0
    assert curve[0]["F1"]["value"] < curve[3]["F1"]["value"] == forecasts[0]["F1"]["value"]
    assert texts(parsed("out/report.html"), "verdict") == [result["finding"]]


def test_it_never_tests_on_what_it_trained_on():
    result = vermeil.study("learning-curve", unlearnable(40), folds=2, repeats=1, jobs=1)
    assert result.tables[0].rows[0]["F1"].value < 0.35


def test_partly_annotated_gold_counts_by_its_sentences():
    gold = []
    for own in vermeil.read(SAMPLE / "gold.jsonl"):
        text = f"{own.text}\n\nNobody read this."
        gold.append(replace(own, text=text, asked=[Region(0, len(own.text))]))
    result = vermeil.study("learning-curve", gold, folds=2, repeats=1, jobs=1)
    assert f"{vermeil.stats(SAMPLE / 'gold.jsonl').tokens:,} tokens" in result.finding
    with pytest.raises(vermeil.InputError, match="Annotate more"):
        vermeil.study("learning-curve", gold[:2])

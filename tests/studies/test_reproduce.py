"""`vermeil reproduce`, and the small versions of both papers."""

import json
import tomllib
from pathlib import Path

import pytest

import vermeil
from tests.studies.corpora import SAMPLE, value
from vermeil.settings.study import StudySettings
from vermeil.studies import STUDIES

PAPERS = Path(__file__).parents[2] / "reproductions"
SETTINGS = """
[corpora.people]
files = ["gold.jsonl", "test.jsonl"]
keep_labels = ["PER"]

[runs.first]
study = "preempt"
corpus = "people"
methods = ["random"]
sizes = [10]
small = { sizes = [5] }

[runs.second]
study = "features"
corpus = "people"
repeats = 1
"""


def reproduce(cli, settings, *options, status=0):
    Path("paper.toml").write_text(settings)
    return cli("reproduce", "paper.toml", SAMPLE[0].parent, "-o", "out", *options, status=status)


def test_a_run_is_the_study_with_the_same_options(cli):
    whole = reproduce(cli, SETTINGS, "--only", "first", "--json").json
    options = ("--methods", "random", "--sizes", "10", "--keep-label", "PER", "--json")
    alone = cli("study", "preempt", *SAMPLE, "-o", "alone", *options).json
    assert list(whole["runs"]) == ["first"] and whole["runs"]["first"]["tables"] == alone["tables"]
    assert json.loads(Path("out/results.json").read_text("utf-8")) == whole
    assert Path("out/report.html").exists() and Path("out/first/report.html").exists()


def test_the_small_version_has_its_own_runs_and_options(cli):
    runs = reproduce(cli, SETTINGS, "--small", "--json").json["runs"]
    assert {name: run["settings"]["sizes"] for name, run in runs.items()} == {"first": [5]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("repeats = 1", "repeat = 1", "run second: The study features has no option --repeat"),
        ("repeats = 1", 'repeats = "many"', "whole numbers"),
        ("repeats = 1", 'test = "others"', "unknown corpus"),
        ('"features"', '"feature"', "needs a study and a corpus"),
        ("runs.second", 'runs."../second"', "cannot name a folder"),
        ("test.jsonl", "lost.jsonl", "Check the data folder"),
        ("keep_labels", "keep", "unknown key keep"),
        ("[runs.first]", "[runs.first", "not TOML"),
    ],
)
def test_a_mistake_anywhere_is_found_before_the_first_run(cli, old, new, message):
    assert message in reproduce(cli, SETTINGS.replace(old, new), status=1).err
    assert not Path("out").exists()


def test_the_papers_use_every_study_and_only_options_that_exist():
    runs = [
        r
        for p in PAPERS.glob("*.toml")
        for r in tomllib.loads(p.read_text("utf-8"))["runs"].values()
    ]
    assert {run["study"] for run in runs} == set(STUDIES) - {"learning-curve"}  # in neither paper
    for run in runs:
        design, small = STUDIES[run.pop("study")], run.pop("small", {})
        del run["corpus"]
        design.check_options(run | small)
        full, reduced = (
            StudySettings(**{key: own for key, own in given.items() if key not in design.corpora})
            for given in (run, run | small)
        )
        assert full != reduced or not small


@pytest.mark.slow
def test_kang_in_small(shared):
    runs = vermeil.reproduce(PAPERS / "kang-2012.toml", shared / "data", small=True).runs
    for system in ("hmm", "maxent", "svm"):
        assert value(runs["table-2"], "F1 on NP", "Gain", System=system, Gold_documents=10) > 0
    where = {"System": "combined", "Label": "NP"}
    source, gold = (
        value(runs["table-1"], "F1 by training set", name, **where)
        for name in ("Source gold", "Target gold")
    )
    assert 0.7 < source < gold


@pytest.mark.slow
def test_derczynski_in_small(shared):
    runs = vermeil.reproduce(PAPERS / "derczynski-2015.toml", shared / "data", small=True).runs
    without, bearing = (
        value(runs["tables-1-2"], "Adding text", "F1", Training_set=f"+ {kind} spans")
        for kind in ("without", "with")
    )
    assert without < bearing
    assert value(runs["table-3"], "Any span", "F1 − always yes", Method="crf") > 0.03
    assert value(runs["tables-9-10"], "Label PER", "Empty skipped", Method="svm-cost") > 0.2

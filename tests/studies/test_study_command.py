"""`vermeil study`: its files, resuming, and what it says to bad input."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import vermeil
from tests.reports.pages import MARKUP, assert_inert, parsed
from tests.studies.corpora import SAMPLE, unlearnable
from vermeil import Corpus, Region

QUICK = ("study", "entity-bearing", *SAMPLE, "--tagger", "hmm", "--remove", 0, "--repeats", 2)


def results(folder):
    return Path(folder, "results.json").read_bytes()


def test_the_table_the_json_and_the_page_agree(cli):
    printed = cli(*QUICK, "-o", "out").out
    saved = json.loads(results("out"))
    row = saved["tables"][1]["rows"][3]
    f1, change = row["F1"], row["F1 − base"]
    assert f1["interval"][0] < f1["value"] < f1["interval"][1] and 0 <= change["p_value"] <= 1
    assert f1["value"] == pytest.approx(sum(f1["repeats"]) / 2)
    page = parsed("out/report.html")
    assert_inert(page)
    assert page.xpath("//svg")
    for text in (printed, page.text_content()):
        assert f"{100 * f1['value']:.1f} ±" in text and f"{100 * change['value']:+.1f} ±" in text
    assert cli(*QUICK, "-o", "out", "--json").json == saved


@pytest.mark.slow
def test_the_seed_decides_and_the_jobs_do_not(cli):
    for folder, options in {"a": ("-j", 1), "b": ("-j", 3), "c": ("--seed", 1)}.items():
        cli(*QUICK, "-o", folder, *options)
    assert results("a") == results("b")
    assert json.loads(results("a"))["tables"] != json.loads(results("c"))["tables"]


def test_a_stopped_study_resumes_and_can_be_extended(cli):
    cli(*QUICK, "-o", "out")
    whole = results("out")
    lost, cut_short, *_ = sorted(Path("out/trials").glob("*/*"))
    lost.unlink()
    cut_short.write_bytes(cut_short.read_bytes()[:100])
    resumed = cli(*QUICK, "-o", "out").err
    assert "8 of 10 trials were already done" in resumed and "damaged" in resumed
    assert results("out") == whole
    assert "10 of 15 trials" in cli(*QUICK, "--repeats", 3, "-o", "out").err


@pytest.mark.slow
def test_trials_of_other_data_or_settings_are_not_reused(cli):
    corpus = vermeil.read(SAMPLE)
    command = ("study", "entity-bearing", "in.jsonl", *QUICK[4:], "-o", "out")
    vermeil.write(corpus, "in.jsonl")
    cli(*command)
    assert "already done" not in cli(*command, "--add", 5).err
    vermeil.write(corpus.with_spans(corpus.spans[1:]), "in.jsonl")
    assert "already done" not in cli(*command).err


@pytest.mark.slow
def test_labels_and_text_stay_text_on_the_page(tmp_path):
    corpus = vermeil.read(SAMPLE, map_labels={"PER": MARKUP})
    result = vermeil.study(
        "preempt", replace(corpus, name=MARKUP), tmp_path, methods="random", repeats=1
    )
    page = parsed(tmp_path / "report.html")
    assert_inert(page)
    assert f"Label {MARKUP}" in page.text_content()
    assert "always yes" in result._repr_html_()


def test_documents_that_are_not_fully_annotated_are_skipped(cli):
    documents = list(vermeil.read(SAMPLE))
    partial = [
        replace(documents[0], id="a", asked=[Region(labels=["PER"])]),
        replace(documents[1], id="b", spans=None),
    ]
    vermeil.write(Corpus.of([*documents, *partial]), "in.jsonl")
    mixed = cli("study", "entity-bearing", "in.jsonl", *QUICK[4:], "-o", "a", "--json")
    assert "skipped 2 documents" in mixed.err
    assert mixed.json["tables"] == cli(*QUICK, "-o", "b", "--json").json["tables"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["suplement", "a.jsonl"], 2, "Choose from: learning-curve, substitute, supplement"),
        (["features", "a.jsonl", "--folds", 3], 2, "no option --folds. It takes: --base"),
        (["supplement", "a.jsonl", "--sizes", "10,x"], 2, "--sizes takes whole numbers"),
        (["supplement", "a.jsonl", "--repeats", 0], 2, "from 1 up"),
        (["supplement", "a.jsonl", "--sizes", 500], 1, "needs 501 documents"),
        (["supplement", "a.jsonl", "--label", "Y"], 1, "Choose from: X"),
        (["supplement", "a.jsonl", "--plain", "b.jsonl"], 1, "has another text than"),
        (["supplement", "a.jsonl", "a.jsonl"], 1, "occur more than once"),
        (["supplement", "a.jsonl", "--phrase-chunks"], 1, "needs the label NP or VP"),
        (["features", "a.jsonl", "--one-way"], 2, "no option --both-ways"),
        (["substitute", "a.jsonl"], 2, "SOURCE TARGET"),
        (["substitute", "a.jsonl", "a.jsonl"], 1, "two domains"),
        (["substitute", "a.jsonl", SAMPLE[0]], 1, "shares no label"),
        (["silver-quality", "a.jsonl", "--taggers", "bert"], 2, "no student named 'bert'"),
        (["entity-bearing", "a.jsonl", "--add", 39], 1, "Lower --add"),
        (["preempt", "a.jsonl", "--methods", "svn"], 2, "no method named 'svn'"),
        (["preempt", "a.jsonl", "--test-size", 40], 1, "Lower --test-size"),
        (["features", "a.jsonl", "--method", "crf"], 2, "no n-gram features"),
        (["downstream", "raw.txt"], 1, "no spans"),
    ],
)
def test_bad_input_is_refused_before_any_work(cli, arguments, status, message):
    vermeil.write(unlearnable(40, 1), "a.jsonl")
    vermeil.write(unlearnable(40, 2), "b.jsonl")
    Path("raw.txt").write_text("Nothing is marked here.")
    assert message in cli("study", *arguments, "-o", "out", status=status).err
    assert not Path("out").exists()


@pytest.mark.parametrize("option", ["folds", "repeat"])
def test_python_errors_name_python_parameters(option):
    with pytest.raises(vermeil.UsageError, match=rf"no option `{option}=...`. It takes: `base="):
        vermeil.study("features", SAMPLE, **{option: 3})


def test_the_output_never_replaces_an_input(cli):
    vermeil.write(unlearnable(40), "results.json", to_format="jsonl")
    assert (
        "would replace the input"
        in cli("study", "features", "results.json", "-o", ".", status=1).err
    )
    assert "not a folder" in cli("study", "features", *SAMPLE, "-o", "results.json", status=1).err

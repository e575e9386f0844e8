import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from lxml import etree

import vermeil
from tests.tasks.batches import (
    SAMPLE,
    annotated,
    dispute,
    lines_of,
    rows_of,
    tasks_of,
    texts_of,
    write_lines,
)

TEXT = "Ada left Leeds. It rained. Bob stayed in York."
SELECTION = {
    "id": "d1",
    "text": TEXT,
    "asked": [
        {"start": 0, "end": 15, "labels": ["LOC", "PER"]},
        {"start": 27, "end": 46, "labels": ["PER"]},
    ],
}


@pytest.fixture
def export(cli):
    write_lines("selection.jsonl", [SELECTION])

    def exported(*options, file="selection.jsonl", to="label-studio", status=0):
        return cli(
            "tasks", "export", file, "--to", to, *options, "-o", "b", "--json", status=status
        )

    return exported


def test_each_label_is_asked_only_where_the_selection_asks_for_it(export):
    report = export("--price", "0.05").json
    assert texts_of("b/PER") == ["Ada left Leeds.", "Bob stayed in York."]
    assert texts_of("b/LOC") == ["Ada left Leeds."]
    assert (report["tasks"], report["judgments"], report["cost"]) == (3, 6, 0.3)
    assert report["saved"] == {"tasks": 3, "judgments": 6, "cost": 0.3, "share": 0.5}


def test_one_label_makes_one_project_at_the_top(export):
    export("--label", "PER")
    config = etree.parse("b/config.xml")
    assert dict(config.find(".//Labels").attrib) == {"name": "label", "toName": "text"}
    assert dict(config.find(".//Text").attrib) == {"name": "text", "value": "$text"}
    assert config.xpath("//Label/@value") == ["PER"]
    contexts = [(task["data"]["before"], task["data"]["after"]) for task in tasks_of("b")]
    assert contexts == [("", "It rained."), ("It rained.", "")]


def test_context_never_comes_from_another_document(export):
    write_lines("raw.jsonl", [{"text": text} for text in ("One. ", "", " Two.", "Three.")])
    export("--label", "X", file="raw.jsonl")
    assert [(t["data"]["before"], t["data"]["after"]) for t in tasks_of("b")] == [("", "")] * 3


def test_overlapping_regions_and_repeated_lines_are_asked_once(export):
    again = SELECTION | {"asked": [{"start": 0, "end": 26}]}
    write_lines("both.jsonl", [SELECTION, again])
    export("--label", "LOC", file="both.jsonl")
    assert texts_of("b") == ["Ada left Leeds.", "It rained."]


def test_the_saving_counts_the_documents_that_preempt_dropped(export):
    write_lines("kept.jsonl", [{"text": "Ada left.", "drawn": [{"how": "preempt", "out_of": 10}]}])
    assert export("--label", "PER", file="kept.jsonl").json["saved"]["tasks"] == 9


def test_what_a_budget_left_out_is_no_saving(export):
    write_lines("chosen.jsonl", [SELECTION | {"drawn": [{"how": "select"}]}])
    assert export(file="chosen.jsonl").json["saved"]["tasks"] == 1


def test_experts_get_whole_documents_with_all_labels_and_a_shared_part(export):
    write_lines("many.jsonl", [SELECTION | {"id": f"d{n}"} for n in range(10)])
    report = export(
        "--all-labels", "--documents", "--overlap", "20%", file="many.jsonl", to="turkle"
    )
    assert (report.json["tasks"], report.json["judgments"]) == (10, 12)
    assert [row["text"] for row in rows_of("b/tasks-for-2.csv")] == [TEXT] * 2
    assert len(rows_of("b/tasks-for-1.csv")) == 8


def test_instructions_under_a_labels_heading_go_to_that_label_alone(export):
    Path("how.txt").write_bytes(
        "Be naïve.\r\n\r\n# PER\r\nPets count.\r\n# LOC\r\nSeas count.\r\n# Pay\r\n$5".encode(
            "utf-16"
        )
    )
    export("--instructions", "how.txt", to="doccano")
    written = Path("b/PER/instructions.txt").read_text("utf-8")
    assert written.split("\n\n")[1:] == ["Be naïve.", "PER", "Pets count.", "Pay", "$5\n"]


def test_text_cannot_become_markup_a_placeholder_or_a_formula(export):
    texts = ['=1+1 "<script>" ${after}', "-2 😀 50%25", "@x\r\n'", " +1"]
    write_lines("raw.jsonl", [{"text": text} for text in texts])
    vermeil.write([annotated("Ada wrote ${text} <b>.", PER=["Ada"])], "gold.jsonl")
    export("--gold", "gold.jsonl", "--documents", file="raw.jsonl", to="turkle")
    cells = [row["text"] for row in rows_of("b/tasks.csv")]
    assert list(map(unquote, cells)) == texts
    assert all(re.fullmatch(r"%[\w %,.:]*", cell, re.ASCII) for cell in cells)
    page = Path("b/task.html").read_text("utf-8")
    assert re.findall(r"\$\{(\w*)", page) == list(rows_of("b/tasks.csv")[0])
    assert "&lt;b&gt;" in page


def test_a_models_spans_are_shown_in_each_tools_own_way(export):
    text = "😀 Ada left Leeds."
    vermeil.train([annotated(text, PER=["Ada"], LOC=["Leeds"])] * 5, "model")
    write_lines("raw.jsonl", [{"text": text}])
    options = ("--model", "model", "--label", "PER", "--overwrite")
    export(*options, file="raw.jsonl")
    (shown,) = tasks_of("b")[0]["predictions"][0]["result"]
    assert shown["value"] == {"start": 2, "end": 5, "text": "Ada", "labels": ["PER"]}
    export(*options, file="raw.jsonl", to="doccano")
    assert lines_of("b/tasks.jsonl")[0]["label"] == [[3, 6, "PER"]]
    export(*options, file="raw.jsonl", to="prodigy")
    (task,) = lines_of("b/tasks.jsonl")
    assert task["spans"] == [
        {"start": 2, "end": 5, "label": "PER", "token_start": 1, "token_end": 1}
    ]
    assert "answer" not in task


def test_spans_in_the_input_stay_hidden_unless_wanted(export):
    vermeil.write([annotated("Ada left.", PER=["Ada"])], "gold.jsonl")
    export(file="gold.jsonl")
    assert "predictions" not in tasks_of("b")[0]


def test_a_dispute_offers_each_distinct_answer_to_one_worker(export):
    write_lines("d.jsonl", [dispute("Ada King left.", ann=["Ada King"], bob=[], cy=["Ada King"])])
    assert (
        export("--gold", SAMPLE / "gold.jsonl", "--label", "PER", file="d.jsonl").json["judgments"]
        == 1
    )
    assert tasks_of("b")[0]["data"]["answers"] == [
        {"value": "ann, cy: [Ada King] left."},
        {"value": "bob: Ada King left. (none here)"},
    ]


def test_the_same_input_gives_the_same_batch_and_another_is_not_overwritten(export):
    def contents():
        return {path: path.read_bytes() for path in Path("b").rglob("*.*")}

    export("--gold", SAMPLE / "gold.jsonl")
    before = contents()
    export("--gold", SAMPLE / "gold.jsonl")
    assert "--overwrite" in export("--label", "PER", status=1).err
    assert contents() == before
    Path("b/PER/results.json").write_text("[]")
    assert "would be lost" in export("--label", "PER", "--overwrite", status=1).err


def test_a_taggers_output_can_be_asked_about_labels_that_it_lacks(tmp_path):
    model = vermeil.train(vermeil.Corpus.of([annotated("Ada left.", PER=["Ada"])]), tagger="hmm")
    tagged = model.tag(vermeil.Corpus.of(["Ada left Leeds."]))
    exported = vermeil.tasks.export(tagged, tmp_path / "b", to="doccano", labels=["PER", "LOC"])
    assert [project.labels for project in exported.batch.projects] == [("PER",), ("LOC",)]


def test_labels_make_harmless_folder_names(export):
    write_lines("raw.jsonl", [{"text": "Ada left."}])
    report = export("--label", "../x", "--label", "a/b", "--label", "A:B", file="raw.jsonl").json
    assert [project["folder"] for project in report["projects"]] == ["1-_._x", "2-a_b", "3-A_B"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--label", "ORG"], 1, "nothing to ask about ORG"),
        (["--overlap", "20"], 2, "20% or 0.2"),
        (["--workers", "0"], 2, "--workers"),
        (["--price", "nan"], 2, "--price"),
        (["--checks", "5%"], 2, "--gold"),
        (["--to", "mturk"], 2, "turkle"),
        (["--instructions", "absent.txt"], 1, "absent.txt"),
    ],
)
def test_bad_options_are_explained_and_nothing_is_written(export, options, status, message):
    assert message in export(*options, status=status).err
    assert not Path("b").exists()


def test_raw_text_needs_a_label_and_disputes_must_fit(export):
    write_lines("raw.jsonl", [{"text": "Ada left."}])
    assert "--label" in export(file="raw.jsonl", status=2).err
    broken = dispute("Ada left.", ann=["Ada"])
    broken["disputes"][0]["end"] = 99
    write_lines("d.jsonl", [broken])
    assert "0 to 99" in export(file="d.jsonl", status=1).err


def test_the_function_takes_corpora(tmp_path):
    corpus = vermeil.Corpus.of([TEXT])
    result = vermeil.tasks(
        "export", corpus, tmp_path / "b", to="prodigy", labels="PER", price=0.015
    )
    assert "3 tasks" in str(result) and "0.09" in str(result)
    assert len({line["_input_hash"] for line in lines_of(tmp_path / "b/tasks.jsonl")}) == 3
    assert json.dumps(result.to_json())

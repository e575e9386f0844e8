import json
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests.merging.panels import layer, marked
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.excerpts import cut, passage_bounds
from vermeil.workflows.annotation import ReviewSession

TEXT = "Ada left Leeds. It rained on Bob. Acme paid Cy and Di."
ANSWERS = {
    "ann": ["Ada/PER", "Leeds/LOC", "Bob/PER", "Acme/ORG", "Cy/PER"],
    "bob": ["Ada/PER", "Leeds/LOC", "Bob/LOC", "Acme/PER", "Di/PER"],
}


def write_answers(id="d1", folder="."):
    for name, phrases in ANSWERS.items():
        vermeil.write(layer(None, TEXT, *phrases, id=id), f"{folder}/{name}.jsonl")
    return [f"{folder}/{name}.jsonl" for name in ANSWERS]


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_files_name_their_annotators(cli):
    write_answers()
    done = cli(
        "merge",
        "ann.jsonl",
        "bob.jsonl",
        "-o",
        "out.jsonl",
        "--json",
        "--method",
        "vote",
        "--threshold",
        "2",
    )
    assert [a["name"] for a in done.json["annotators"]] == ["ann.jsonl", "bob.jsonl"]
    [line] = lines("out.jsonl")
    assert line["spans"][0] == {
        "start": 0,
        "end": 3,
        "label": "PER",
        "score": 1.0,
        "voters": ["ann.jsonl", "bob.jsonl"],
    }
    assert len(line["spans"]) == 2


def test_a_folder_of_annotators(cli):
    write_answers(folder="team")
    assert len(cli("merge", "team", "-o", "out.jsonl", "--json").json["annotators"]) == 2


def test_one_name_for_two_files_over_the_same_text_is_two_annotators(caplog):
    merged = vermeil.merge(
        [layer("crf", TEXT, "Ada/PER"), layer("crf", TEXT, "Bob/PER")], method="vote", threshold=2
    )
    assert (len(merged.annotators), marked(merged.corpus)) == (2, [])
    assert "Two files" in caplog.text


def test_tokenised_and_raw_layers_meet(cli):
    Path("a.conll").write_text("Ada B-PER\nleft O\nLeeds B-LOC\n. O\n")
    vermeil.write(layer("b", "Ada  left Leeds.", "Leeds/LOC", "Ada /PER"), "b.jsonl")
    cli("merge", "b.jsonl", "a.conll", "-o", "out.jsonl", "--method", "vote", "--threshold", "100%")
    assert marked(vermeil.read("out.jsonl")) == ["Ada/PER", "Leeds/LOC"]


def test_asked_covers_only_what_someone_judged(caplog):
    crowd = Corpus.concat(
        [
            layer(
                "a",
                TEXT,
                "Ada/PER",
                "Cy/PER",
                asked=[Region(0, 15, ["PER"])],
                id="d1",
                extras={"year": 1, "time": 5},
            ),
            layer("b", TEXT, asked=[Region(16, 33)], id="d1", extras={"year": 1, "time": 7}),
            Corpus.of([Document("Unseen", id="d2")]),
        ]
    )
    first, second = vermeil.merge(crowd).corpus
    assert first.asked == (Region(0, 15, ["PER"]), Region(16, 33))
    assert (first.spans, first.extras, second.spans) == ((Span(0, 3, "PER"),), {"year": 1}, None)
    assert "1 span outside" in caplog.text


@pytest.mark.parametrize("id", ["d1", None])
@pytest.mark.parametrize("form", ["whole", "excerpts", "conll"])
def test_disputes_go_to_an_expert_whose_answers_are_final(cli, id, form):
    files = write_answers(id)
    cli("merge", *files, "-o", "out.jsonl", "--disputes", "disputes.jsonl")
    asked = [
        TEXT[line["asked"][0]["start"] : line["asked"][0]["end"]]
        for line in lines("disputes.jsonl")
    ]
    assert asked == ["Acme paid Cy and Di.", "It rained on Bob."]
    assert [len(own) for own in lines("disputes.jsonl")[0]["disputes"][0]["answers"].values()] == [
        2,
        2,
    ]

    spans = [[Span(34, 38, "NEW")], []]
    answered = [
        replace(d, spans=s) for d, s in zip(vermeil.read("disputes.jsonl"), spans, strict=True)
    ]
    expert, name = Corpus.of(answered), "expert.conll" if form == "conll" else "expert.jsonl"
    if form != "whole":
        expert = cut(expert, expert.spans.build([0, 1], [34, 16], [54, 33]))
    vermeil.write(expert, name)
    cli("merge", *files, "--gold", name, "-o", "out.jsonl", "--disputes", "disputes.jsonl")
    assert marked(vermeil.read("out.jsonl")) == ["Ada/PER", "Leeds/LOC", "Acme/NEW"]
    assert lines("out.jsonl")[0]["spans"][2]["gold"]
    assert lines("disputes.jsonl") == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["other.jsonl"], 1, "has another text"),
        (["--method", "mace"], 2, "Choose from: auto"),
        (["--threshold", "2"], 2, "Only the votes"),
        (["--method", "vote", "--tune"], 2, "--gold"),
        (["--weight", "much"], 2, "a name and a number"),
        (["--method", "vote", "--weight", "ann.jsonl=2"], 2, "takes no weights"),
        (["--disputes", "out.jsonl"], 2, "different names"),
    ],
)
def test_mistakes_are_explained_and_leave_no_output(cli, arguments, status, message):
    vermeil.write(layer(None, "Something else", id="d1"), "other.jsonl")
    assert (
        message in cli("merge", *write_answers(), *arguments, "-o", "out.jsonl", status=status).err
    )
    assert not Path("out.jsonl").exists()


def test_layers_that_share_nothing_are_pointed_out(caplog):
    vermeil.merge([layer("a", TEXT, "Ada/PER", id="1"), layer("b", TEXT, "Ada/PER", id="2")])
    assert "No span was judged by two" in caplog.text


def write_long_answers(sentences, id="long"):
    """Two annotators of one document, of whom only Ann marks the name in each sentence."""
    parts = [f"On day {n} it was Ada who spoke. " for n in range(sentences)]
    text = "".join(parts).strip()
    spans = [Span(found.start(), found.end(), "PER") for found in re.finditer("Ada", text)]
    vermeil.write([Document(text, spans, id)], "ann.jsonl")
    vermeil.write([Document(text, [], id)], "bob.jsonl")
    return text


UNION = {"inputs": ["ann.jsonl", "bob.jsonl"], "method": "union"}


def test_disputes_grow_with_their_number_and_not_with_the_document(cli):
    sizes = []
    for sentences in (200, 2000):
        write_long_answers(sentences)
        vermeil.merge(**UNION, disputes="disputes.jsonl")
        sizes.append(Path("disputes.jsonl").stat().st_size)
        assert len(lines("disputes.jsonl")) == 100
    assert sizes[1] < 1.1 * sizes[0] < 200_000


@pytest.mark.parametrize("id", ["long", None])
@pytest.mark.parametrize("respaced", [False, True])
def test_answers_to_some_passages_change_only_their_own_sentences(cli, id, respaced):
    text = write_long_answers(200, id)
    vermeil.merge(**UNION, disputes="disputes.jsonl", most_disputes=200)
    asked = list(vermeil.read("disputes.jsonl"))
    assert len({(line.id, line.text) for line in asked}) == len({line.id for line in asked})
    for number in (0, 1, 120, 199):
        start, end = asked[number].asked[0].bounds(0)
        assert asked[number].text[start:end] == f"On day {number} it was Ada who spoke."
        asked[number] = replace(asked[number], spans=[Span(start + 3, start + 6, "DAY")])
    vermeil.write(asked, "disputes.jsonl")
    inputs = UNION["inputs"]
    if respaced:
        vermeil.write([Document(text.replace(".", " ."), [], id)], "bob.jsonl")
        inputs = inputs[::-1]
    found = marked(vermeil.merge(inputs, method="union", gold="disputes.jsonl").corpus)
    assert found == ["day/DAY" if n in (0, 1, 120, 199) else "Ada/PER" for n in range(200)]


def test_an_answer_to_a_changed_passage_is_reported(cli, caplog):
    write_long_answers(200)
    vermeil.merge(**UNION, disputes="disputes.jsonl")
    line = vermeil.read("disputes.jsonl")[50]
    vermeil.merge(**UNION, gold=replace(line, text=line.text.replace("Ada", "Eve"), spans=[]))
    assert f"1 passage with text that the named document lacks (first: {line.id!r})" in caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_passages_that_start_together_end_together(seed):
    random = np.random.default_rng(seed)
    text = "".join(random.choice(list("abcdefg "), 20_000))
    edges = np.cumsum([0, *random.choice([5, 40, 350, 450, 790, 810, 1500], 80)])
    ends = {}
    for start, end in pairwise(edges[edges <= len(text)].tolist()):
        first, last = passage_bounds(text, start, end)
        assert first <= start < end <= last == ends.setdefault(first, last)


def test_passages_become_tasks_and_can_be_reviewed(cli):
    write_long_answers(200)
    vermeil.merge(**UNION, output="merged.jsonl", disputes="disputes.jsonl", most_disputes=40)
    assert vermeil.tasks.export("disputes.jsonl", "batch", to="label-studio").tasks == 40
    with ReviewSession("merged.jsonl", "work", "disputes.jsonl") as review:
        for _ in range(30):
            review.answer(review.next(), [])
    assert len(vermeil.read("work/corrected.jsonl").spans) == 170
    assert len(vermeil.merge(**UNION, gold="work/gold.jsonl").corpus.spans) == 170

"""From an audit to an annotator and back, only what the annotator changed is changed."""

from dataclasses import replace
from pathlib import Path

import pytest

import vermeil
from tests.tasks.batches import annotation, label_studio_export, lines_of, marked, write_lines
from vermeil import Corpus, Document, Span

SENTENCE = "Ada King of Acme saw Leeds and York near Hull."
OTHERS = {"PER": ["Ada King"], "ORG": ["Acme"]}
ELSEWHERE = Document("Leeds won. York won.", marked("Leeds won. York won.", LOC=["Leeds", "York"]))
EDITS = {
    "relabelled": {"LOC": ["Leeds"]},
    "resized": {"PER": ["saw Leeds"]},
    "removed": {},
    "confirmed": {"PER": ["Leeds"]},
    "added": {"PER": ["Leeds"], "LOC": ["Hull"]},
}


def spans(text, *groups):
    return sorted(span for group in groups for span in marked(text, **group))


def audited(padding=0, id="d", york="LOC"):
    """Audits a corpus in which one sentence calls Leeds a person, and returns that document."""
    text = "It rained all day. " * padding + SENTENCE + " It rained all day." * padding
    own = spans(text, OTHERS, {"PER": ["Leeds"]}, {york: ["York"]}, {"PER": ["King"]})
    document = Document(text, [replace(s, extras={"kb": s.start}) for s in own], id, "ann")
    vermeil.write([document, *[replace(ELSEWHERE, annotator="ann")] * 4], "corpus.jsonl")
    vermeil.audit("corpus.jsonl", "suspects.jsonl")
    return document


def answer(line, **phrases):
    given = marked(line["text"], **phrases)
    return line | {"spans": [{"start": s.start, "end": s.end, "label": s.label} for s in given]}


def assert_only(edit, document, york="LOC"):
    first, *rest = vermeil.read("out.jsonl")
    untouched = spans(document.text, OTHERS, {york: ["York"]}, {"PER": ["King"]})
    assert list(first.spans) == sorted([*untouched, *spans(document.text, edit)])
    assert all(s.extras["kb"] == s.start for s in first.spans if s in untouched)
    assert [doc.spans for doc in rest] == [ELSEWHERE.spans] * 4


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(("padding", "id"), [(0, "d"), (0, None), (300, "d#1")])
@pytest.mark.parametrize(
    "command", [("correct", "--answers"), ("merge", "--method=union", "--gold")]
)
def test_giving_only_the_corrected_span(cli, edit, padding, id, command):
    document = audited(padding, id)
    [line] = lines_of("suspects.jsonl")
    assert len(line["text"]) < 1000
    write_lines("answers.jsonl", [answer(line, **EDITS[edit])])
    done = cli(command[0], "corpus.jsonl", *command[1:], "answers.jsonl", "-o", "out.jsonl")
    assert "outside" not in done.err
    assert_only(EDITS[edit], document)


def test_the_rest_of_the_file_stays_as_it_was(cli):
    audited()
    [line] = lines_of("suspects.jsonl")
    write_lines("answers.jsonl", [line | {"spans": [line["suggested"]]}])
    result = vermeil.correct("corpus.jsonl", "out.jsonl", answers="answers.jsonl")
    assert (result.added, result.removed) == (1, 1)
    before = Path("corpus.jsonl").read_text()
    assert Path("out.jsonl").read_text() == before.replace('26,"label":"PER"', '26,"label":"LOC"')


def test_two_findings_in_one_sentence_may_each_repeat_the_other_spans(cli):
    document = audited(york="ORG")
    leeds, york = sorted(lines_of("suspects.jsonl"), key=lambda line: line["start"])
    answers = [
        answer(leeds, LOC=["Leeds"], ORG=["Acme", "York"], PER=["Ada King"]),
        answer(york, LOC=["York"], ORG=["Acme"], PER=["Ada King", "Leeds"]),
    ]
    vermeil.correct("corpus.jsonl", "out.jsonl", answers=write_lines("answers.jsonl", answers))
    assert_only({"LOC": ["Leeds"]}, document)


def test_one_of_two_identical_texts_is_corrected(cli):
    wrong = replace(ELSEWHERE, spans=[Span(0, 5, "PER"), ELSEWHERE.spans[1]])
    corpus = Corpus.of([*[ELSEWHERE] * 3, wrong, ELSEWHERE])
    [line] = vermeil.audit(corpus).selection()
    result = vermeil.correct(corpus, answers=[replace(line, spans=[Span(0, 5, "ORG")])])
    assert [doc.spans[0].label for doc in result.corpus] == ["LOC", "LOC", "LOC", "ORG", "LOC"]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("padding", [0, 300])
def test_through_an_annotation_tool(cli, edit, padding):
    document = audited(padding, york="ORG")
    vermeil.tasks.export("suspects.jsonl", "batch", to="prodigy")
    [task] = lines_of("batch/tasks.jsonl")
    shown = {task["text"][s["start"] : s["end"]]: s for s in task["spans"]}
    assert list(shown) == ["Ada King", "Acme", "Leeds", "York"]
    del shown["Leeds"]
    given = [*shown.values(), *answer(task, **EDITS[edit])["spans"]]
    write_lines("results.jsonl", [task | {"spans": given, "answer": "accept"}])
    vermeil.tasks.import_("results.jsonl", "answers.jsonl", batch="batch")
    cli("correct", "corpus.jsonl", "--answers", "answers.jsonl", "-o", "out.jsonl")
    assert_only(EDITS[edit], document, york="ORG")


def test_answers_that_cannot_be_applied_are_explained(cli):
    def error(answers):
        return cli("correct", "corpus.jsonl", "--answers", answers, "-o", "out.jsonl", status=1).err

    audited()
    [line] = lines_of("suspects.jsonl")
    assert "no line has an answer" in error("suspects.jsonl")
    assert "this id and text" in error(write_lines("a.jsonl", [answer(line) | {"id": "other"}]))
    vermeil.tasks.export("suspects.jsonl", "batch", to="label-studio", workers=2)
    label_studio_export(
        "results.json",
        "batch",
        lambda text: [annotation("a", text, LOC=["Hull"]), annotation("b", text)],
    )
    vermeil.tasks.import_("results.json", "b.jsonl", batch="batch")
    assert "differ about 'Hull'" in error("b.jsonl")
    assert not Path("out.jsonl").exists()

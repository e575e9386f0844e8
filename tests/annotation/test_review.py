"""Reviewing an audit's findings and a merge's disputes."""

from dataclasses import replace

import pytest

import vermeil
from tests.annotation.folders import STORY, lines_of, marked_in, open_loop
from vermeil import Corpus, Document, InputError, Span
from vermeil.workflows.annotation import ReviewSession

ADA, LEEDS, BOB = Span(0, 8, "PER"), Span(14, 19, "LOC"), Span(46, 49, "PER")


def write_disputes(cli):
    vermeil.write([Document(STORY, [ADA, LEEDS, BOB], "d", "ann")], "ann.jsonl")
    vermeil.write([Document(STORY, [ADA, replace(LEEDS, label="PER")], "d", "bob")], "bob.jsonl")
    options = "--method", "vote", "--disputes", "disputes.jsonl", "-o", "merged.jsonl"
    cli("merge", "ann.jsonl", "bob.jsonl", *options)


def test_disputes_show_who_said_what_and_the_decisions_serve_as_gold(cli):
    write_disputes(cli)
    for _ in range(2):  # The second run resumes.
        with ReviewSession("merged.jsonl", "work", "disputes.jsonl") as review:
            item = review.next()
            review.answer(item, review.cases[item.place].opinions["ann"])
    expected = [("Ada King", "PER"), ("Bob", "PER"), ("Leeds", "LOC")]
    assert marked_in("work/corrected.jsonl") == expected
    cli("merge", "ann.jsonl", "bob.jsonl", "--gold", "work/gold.jsonl", "-o", "final.jsonl")
    assert marked_in("final.jsonl") == expected


def test_an_audit_is_corrected_and_everything_else_is_untouched(tmp_path):
    documents = [
        Document(
            f"{n} left Leeds.", [Span(7, 12, "LOC", extras={"kb": n})], str(n), extras={"n": n}
        )
        for n in range(9)
    ]
    wrong = Document("Hi. We saw Leeds.", [Span(0, 2, "PER"), Span(11, 16, "PER")], "wrong")
    corpus, findings = tmp_path / "corpus.jsonl", tmp_path / "findings.jsonl"
    vermeil.write([*documents, wrong], corpus)
    vermeil.audit(corpus, findings)
    with ReviewSession(corpus, tmp_path / "work", findings) as review:
        item = review.next()
        assert (item.text, item.suggestions) == ("We saw Leeds.", [Span(7, 12, "PER")])
        assert review.cases[item.place].reasons
        review.answer(item, review.cases[item.place].opinions["suggested"])
    expected = lines_of(corpus)
    expected[-1]["spans"][1]["label"] = "LOC"
    assert lines_of(tmp_path / "work/corrected.jsonl") == expected


def test_wrong_files_and_folders_are_refused_before_any_work(cli):
    write_disputes(cli)
    with pytest.raises(InputError, match="no annotated document with this id"):
        ReviewSession(Corpus.of([Document("Other.", [], "e")]), "work", "disputes.jsonl")
    arguments = "annotate", "merged.jsonl", "--port", 0, "-o", "work", "--review"
    assert "not a finding or a dispute" in cli(*arguments, "ann.jsonl", status=1).err
    with open_loop("work") as loop:
        loop.next()
    assert "holds annotation, and not a review" in cli(*arguments, "disputes.jsonl", status=1).err

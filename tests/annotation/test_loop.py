"""The annotation loop, driven as a script would drive it."""

import time
from dataclasses import replace

import pytest

import vermeil
from tests import sample
from tests.annotation.folders import STORY, answer_all, lines_of, marked_in, names_in, open_loop
from vermeil import AnnotationLoop, Corpus, Document, InputError, Span, UsageError

ALL_NAMES = [("Ada King", "PER"), ("Bob", "PER"), ("Leeds", "LOC"), ("York", "LOC")]


def test_answers_become_gold_in_their_documents_and_a_model(tmp_path):
    with open_loop(tmp_path, annotator="ann") as loop:
        items = answer_all(loop)
    assert all(item.before + item.text + item.after == STORY for item in items)
    [line] = lines_of(tmp_path / "gold.jsonl")
    assert (line["id"], line["text"], line["annotator"]) == ("d0", STORY, "ann")
    assert [STORY[r["start"] : r["end"]] for r in line["asked"]][1] == "It rained all day."
    assert {tuple(sorted(region["labels"])) for region in line["asked"]} == {("LOC", "PER")}
    assert marked_in(tmp_path / "gold.jsonl") == ALL_NAMES
    assert vermeil.load(tmp_path / "model")("Ada King left Leeds.")[0] == Span(0, 8, "PER")


def test_no_sentence_or_near_copy_comes_twice_across_runs(tmp_path):
    texts = ["Ada King left Leeds today.", "RT @x: ada king left Leeds today!", "No.", "Why so?"]
    with open_loop(tmp_path, texts) as loop:
        loop.answer(first := loop.next(), [])
        loop.skip(skipped := loop.next())
        unanswered = loop.next()
    with open_loop(tmp_path, texts, labels=[]) as loop:
        assert [item.text for item in answer_all(loop)] == [unanswered.text]
    asked = {line["text"] for line in lines_of(tmp_path / "gold.jsonl")}
    assert asked == {first.text, unanswered.text} and skipped.text not in asked
    assert not (tmp_path / ".vermeil-backups").exists()


def test_an_answer_reaches_the_suggestions_and_the_file_in_the_background(tmp_path):
    texts = ["We met Ada King there.", "Then Ada King spoke at length."]
    with open_loop(tmp_path, texts, background=True) as loop:
        first = loop.next()
        assert first.suggestions == []
        loop.answer(first, names_in(first))
        deadline = time.monotonic() + 300
        model, gold = tmp_path / "model", tmp_path / "gold.jsonl"
        while not (model.exists() and gold.exists() and lines_of(gold)):
            assert time.monotonic() < deadline and not loop.messages
            time.sleep(0.02)
        second = loop.next()
        assert second.suggestions == [Span(*span) for span in names_in(second)]


def test_gold_gives_the_labels_and_suggestions_and_blind_sentences_hide_them(tmp_path):
    gold = Document("Ada King left Leeds.", [Span(0, 8, "PER"), Span(14, 19, "LOC")])
    texts = [gold.text, "Ada King saw Leeds again."]
    for share, expected in ((0, 2), (1, 0)):
        with open_loop(
            tmp_path / str(share), texts, gold=gold, labels=[], blind_share=share
        ) as loop:
            [item] = answer_all(loop)
        assert (len(item.suggestions), len(item.predicted)) == (expected, 2)
        [line] = lines_of(tmp_path / str(share) / "gold.jsonl")
        assert line["drawn"][0]["how"] == ("random" if share else "select")


def test_rules_give_the_labels_the_first_sentence_and_its_suggestions(tmp_path):
    (tmp_path / "rules.csv").write_text("term,label\nAcme,ORG\n")
    texts = [*(f"Word{number} fell." for number in range(50)), STORY]
    with open_loop(tmp_path / "work", texts, labels=[], rules=tmp_path / "rules.csv") as loop:
        item = loop.next()
        assert [(item.text[s.start : s.end], s.label) for s in item.suggestions] == [
            ("Acme", "ORG")
        ]


def test_the_saved_model_has_the_vectors(tmp_path):
    rows = (f"{word} {n} {n % 3} {-n % 5}" for n, word in enumerate(STORY.replace(".", "").split()))
    (tmp_path / "words.vec").write_text("\n".join(rows))
    with open_loop(tmp_path / "work", vectors=tmp_path / "words.vec") as loop:
        answer_all(loop)
    assert vermeil.load(tmp_path / "work/model").features_.word_features.pretrained is not None


def test_a_new_label_is_unasked_in_earlier_answers_until_they_are_revisited(tmp_path):
    with open_loop(tmp_path) as loop:
        answer_all(loop)
        loop.add_label("ORG")
    assert all("ORG" not in r["labels"] for r in lines_of(tmp_path / "gold.jsonl")[0]["asked"])
    with open_loop(tmp_path) as loop:
        for item in loop.revisit("ORG"):
            assert item.labels == ("ORG",)
            loop.answer(item, names_in(item))
        assert not loop.unasked("ORG")
    assert all(len(r["labels"]) == 3 for r in lines_of(tmp_path / "gold.jsonl")[0]["asked"])
    assert marked_in(tmp_path / "gold.jsonl") == sorted([*ALL_NAMES, ("Acme", "ORG")])


def test_undo_steps_back_through_the_versions_of_an_answer(tmp_path):
    with open_loop(tmp_path, ["Bob left."]) as loop:
        item = loop.next()
        for label in ("PER", "LOC"):
            loop.answer(item, [(0, 3, label)], flagged=True)
        loop.skip(item)
        assert [loop.undo(item).answer.spans[0].label for _ in "12"] == ["LOC", "PER"]
        loop.wait()
        assert lines_of(tmp_path / "gold.jsonl")[0]["flagged"] == [{"start": 0, "end": 9}]
        loop.undo(item)
        assert loop.history() == [] and loop.next().text == item.text
    assert lines_of(tmp_path / "gold.jsonl") == []


def test_shared_sentences_go_to_two_annotators_ready_for_agree_and_merge(tmp_path):
    with open_loop(tmp_path, overlap=1) as loop:
        answer_all(loop, "ann")
        assert len(answer_all(loop, "bob")) == 3 and answer_all(loop, "cy") == []
        assert "vermeil merge" in str(loop.result())
    assert vermeil.agree(tmp_path / "gold.jsonl").f1 == 1
    assert len(vermeil.merge(tmp_path / "gold.jsonl", method="vote").corpus.spans) == 4
    with open_loop(tmp_path / "apart", overlap=0) as loop:
        assert len(answer_all(loop, "ann")) == 3 and answer_all(loop, "bob") == []


def test_search_finds_unseen_sentences_and_takes_its_query_literally(tmp_path):
    with open_loop(tmp_path, [STORY, "😀 (ACME) grew.", "😀 (Acme) grew!"]) as loop:
        assert [hit.text[hit.start : hit.end] for hit in loop.search("acme")] == ["Acme", "ACME"]
        [hit] = loop.search("(acme")
        loop.answer(loop.take(hit.unit), [])
        assert loop.search("(acme") == []
        with pytest.raises(UsageError, match="given out already"):
            loop.take(hit.unit)
    assert lines_of(tmp_path / "gold.jsonl")[0]["drawn"][0]["how"] == "search"


@pytest.mark.parametrize(
    ("span", "cause"),
    [((0, 99, "PER"), "does not fit"), ((0, 3, "X"), "does not ask"), ((0.5, 3), "not a span")],
)
def test_a_bad_span_is_refused_and_stores_nothing(tmp_path, span, cause):
    with open_loop(tmp_path) as loop:
        with pytest.raises(InputError, match=cause):
            loop.answer(loop.next(), [span])
        assert loop.history() == []


def test_the_command_explains_missing_labels_and_empty_text(cli, tmp_path):
    (tmp_path / "raw.txt").write_text(STORY)
    assert "--label PER" in cli("annotate", "raw.txt", "--port", 0, "-o", "w", status=2).err
    with pytest.raises(InputError, match="no sentences"):
        open_loop("w", [" "])


def test_the_folder_is_not_read_as_raw_text(tmp_path):
    (tmp_path / "raw.txt").write_text(STORY)
    for count in (3, 0):
        with AnnotationLoop(tmp_path, tmp_path / "work", labels=["PER"], background=False) as loop:
            assert len(answer_all(loop)) == count and not loop.messages


@pytest.mark.slow
def test_the_estimate_holds_and_blind_acceptance_shows(tmp_path):
    truth = Corpus.concat([vermeil.read(sample.GOLD), vermeil.read(sample.TEST)])
    spans = {document.id: document.spans for document in truth}

    def true_spans(item):
        own = (s for s in spans[item.document.id] if item.start <= s.start < item.end)
        return [replace(s, start=s.start - item.start, end=s.end - item.start) for s in own]

    options = {"labels": truth.labels, "background": False, "blind_share": 0.3, "overlap": 0}
    with AnnotationLoop(truth, tmp_path, **options) as loop:
        assert loop.progress().curve == []
        for _ in range(130):
            loop.answer(item := loop.next("careful"), true_spans(item))
        loop.wait()
        curve = loop.progress().curve
        unseen = list(iter(lambda: loop.next("other"), None))
        rest = Corpus.of(Document(item.text, true_spans(item)) for item in unseen)
        assert curve[-1].low < vermeil.evaluate(rest, loop.model.tag(rest)).f1 < curve[-1].high
        assert curve[0].f1 < curve[-1].f1
        assert not loop.reliance("careful").is_excessive
    with AnnotationLoop(truth, tmp_path / "hasty", gold=truth[:3], **options) as loop:
        for _ in range(100):  # `record` does not retrain, so the suggestions stay poor.
            item = loop.next()
            loop.record(item, true_spans(item) if item.blind else item.suggestions)
        assert loop.reliance().is_excessive

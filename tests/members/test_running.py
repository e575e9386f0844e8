"""The protocol, specs, label mapping and stored layers."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests.members.tiny import GOLD, NO_GOLD, found
from vermeil import Corpus, Document, Region, Span, UsageError, VermeilError
from vermeil.corpus import SpanTable
from vermeil.members import gives_candidates, is_slow, learns, member_from, run_member, word_vectors
from vermeil.members.base import BatchMember
from vermeil.taggers import new_tagger

TEXT = Corpus.of(["Ada left Oslo.", "", "We met Mary Anning in New York."])
RIGHT = [[("Ada", "PER"), ("Oslo", "LOC")], [], [("Mary Anning", "PER"), ("New York", "LOC")]]


def first_letters(text):
    docs = np.flatnonzero(text.lengths)
    return text.with_spans(SpanTable.build(docs, docs * 0, docs * 0 + 1, docs * 0, ["PER"]))


class Own:
    name = "own"

    def __init__(self, answer=first_letters):
        self.answer, self.calls = answer, []

    def annotate(self, text, gold):
        self.calls.append((text, gold))
        return self.answer(text)


class Stored(Own):
    setting = 0

    def fingerprint(self):
        return self.setting


class Batched(BatchMember):
    name, batch_characters = "batched", 10

    def __init__(self, fails_at=None):
        self.fails_at, self.seen = fails_at, []

    def fingerprint(self):
        return "one"

    def layers(self, batches, gold, model_folder):
        for batch in batches:
            if self.fails_at in batch.texts:
                raise KeyboardInterrupt
            self.seen += batch.texts
            yield first_letters(batch)


def test_an_object_needs_only_a_name_and_annotate(tmp_path):
    member = Own()
    assert member_from(member) is member
    assert (learns(member), is_slow(member), gives_candidates(member)) == (True, True, False)
    assert word_vectors(member, ["a"]) is None
    layer = run_member(member, TEXT, GOLD, tmp_path)
    assert found(layer) == [[("A", "PER")], [], [("W", "PER")]]
    assert (layer.name, layer.annotators) == ("own", ["own"] * 3)
    assert not list(tmp_path.iterdir()), "with no fingerprint, nothing says when it is stale"


def test_held_out_annotation_is_hidden_from_the_member():
    member = Own()
    member.learns = False
    run_member(member, GOLD, GOLD)
    text, gold = member.calls[0]
    assert (len(text.spans), text.annotated.any(), len(gold)) == (0, False, 0)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda text: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda text: None, "returned NoneType"),
        (lambda text: first_letters(text[:2]), "2 documents for 3"),
        (lambda text: first_letters(text[::-1]), "changed the text of corpus, document 1"),
        (lambda text: text, "judged none"),
        (lambda text: text.with_spans(SpanTable.build([0], [0], [99], [0], ["X"])), "0 to 99"),
        (lambda text: text.with_spans(SpanTable.build([7], [0], [1], [0], ["X"])), "no document"),
        (lambda text: text.with_spans(SpanTable.build([0], [0], [1])), "no label"),
        (lambda text: replace(text, spans=first_letters(text).spans), "not annotated"),
    ],
)
def test_a_failure_names_the_member_and_stores_nothing(answer, message, tmp_path):
    with pytest.raises(VermeilError, match=f"The member own failed: .*{message}"):
        run_member(Stored(answer), TEXT, GOLD, tmp_path)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_stored_layer_is_reused_until_text_gold_or_settings_change(tmp_path):
    partial = Document("Ada left", [Span(0, 3, "PER", 0.1 + 0.2)], asked=[Region(0, 4, ["PER"])])
    member = Stored(lambda text: Corpus.of([partial, *text[1:]]))
    text = Corpus.of(["Ada left", "unjudged"])
    first = run_member(member, text, GOLD, tmp_path)
    again = run_member(member, text, GOLD, tmp_path)
    assert len(member.calls) == 1
    assert list(again) == list(first) and again.spans.score.tolist() == [0.1 + 0.2]
    run_member(member, Corpus.of(["Ada left", "other"]), GOLD, tmp_path)
    run_member(member, text, GOLD[1:], tmp_path)
    assert len(member.calls) == 3
    run_member(member, text, GOLD, tmp_path)
    assert len(member.calls) == 3, "three keys live side by side"
    member.setting = 1
    run_member(member, text, GOLD, tmp_path)
    assert len(member.calls) == 4
    assert len(list(tmp_path.glob("*/layer-*"))) == 3
    member.setting = 0
    run_member(member, text, GOLD, tmp_path)
    assert len(member.calls) == 4, "the least recently used was the one to go"


def test_an_interrupted_run_resumes_and_added_text_reuses_earlier_batches(tmp_path):
    texts = [f"Document {number}" for number in range(6)]
    with pytest.raises(KeyboardInterrupt):
        run_member(Batched(fails_at=texts[3]), Corpus.of(texts[:5]), NO_GOLD, tmp_path)
    resumed, longer = Batched(), Batched()
    layer = run_member(resumed, Corpus.of(texts[:5]), NO_GOLD, tmp_path)
    assert resumed.seen == texts[3:5]
    assert list(layer) == list(run_member(Batched(), Corpus.of(texts[:5]), NO_GOLD))
    run_member(longer, Corpus.of(texts), GOLD, tmp_path)
    assert longer.seen == texts[5:]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", lambda _: b"\xff\n"])
def test_a_damaged_layer_is_made_again(damage, tmp_path):
    member = Stored()
    first = run_member(member, TEXT, GOLD, tmp_path)
    (path,) = tmp_path.rglob("*.jsonl")
    path.write_bytes(damage(path.read_bytes()))
    assert list(run_member(member, TEXT, GOLD, tmp_path)) == list(first)
    assert len(member.calls) == 2


def test_taggers_by_name_as_objects_and_saved(tmp_path):
    untrained = new_tagger("crf")
    trained = vermeil.train(GOLD, tmp_path / "model")
    for spec, gold in [
        ("crf", GOLD),
        (untrained, GOLD),
        (trained, NO_GOLD),
        (f"model:{tmp_path / 'model'}", NO_GOLD),
    ]:
        member = member_from(spec)
        assert (learns(member), is_slow(member)) == (gold is GOLD, False)
        assert gives_candidates(member)
        layer = run_member(member, TEXT, gold)
        assert found(layer) == RIGHT
        assert layer.asked[0] == (Region(labels=["LOC", "PER"]),)
    assert not untrained.labels
    with pytest.raises(VermeilError, match=r"member crf failed: .*`gold=...`"):
        run_member(member_from("crf"), TEXT, NO_GOLD)


def test_the_barrier_rules_need_no_gold():
    member = member_from("barrier[label=NP]")
    assert not learns(member)
    layer = run_member(member, Corpus.of(["The cat chased a mouse."]), NO_GOLD)
    assert found(layer) == [[("The cat", "NP"), ("a mouse", "NP")]]


def test_labels_are_mapped_and_the_member_votes_only_on_those_it_keeps(caplog):
    layer = run_member(member_from("crf[map=PER=WHO, map=LOC=, map=GPE=X, name=who]"), TEXT, GOLD)
    assert found(layer) == [[("Ada", "WHO")], [], [("Mary Anning", "WHO")]]
    assert (layer.name, layer.asked[0]) == ("who", (Region(labels=["WHO"]),))
    warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert "no label GPE to map" in warnings[0] and "shares no label" in warnings[1]


def test_probabilities_add_up_when_two_labels_become_one():
    gold = Corpus.of([Document("Jordan won", [Span(0, 6, label)]) for label in ("PER", "LOC") * 5])
    apart, joined = (
        run_member(member_from(spec), gold[:1], gold).spans
        for spec in ("crf", "crf[map=PER=NAME,map=LOC=NAME]")
    )
    rivals = apart.score[apart.end == 6]
    assert len(rivals) == 2
    assert joined.score[joined.end == 6] == pytest.approx([rivals.sum()], abs=1e-5)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bert", "Choose from: crf, .*encoder:HUB_NAME_OR_FOLDER"),
        ("gazetteer", "Write gazetteer:FILE"),
        ("crf:x", "Write crf alone"),
        ("gazetteer[case=ignore:x", "KIND:TARGET"),
        ("gazetteer[colour=red]:x", "no gazetteer option named 'colour'"),
        ("gazetteer[case=upper]:x", "Choose from: smart, exact, ignore"),
        ("gazetteer[case]:x", "has no value"),
        ("crf[map=PER]", "map=OLD=NEW"),
        ("llm[jobs=0]:http://localhost:1", "above 0"),
        ("llm:localhost:8080", "not a URL"),
        ("command:echo 'a", "quotes"),
        (object(), "is not a member"),
    ],
)
def test_bad_specs_say_what_to_write(spec, message):
    with pytest.raises(UsageError, match=message):
        member_from(spec)

"""Each study measures what it says, and no answer leaks from the test set."""

from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests.studies.corpora import SAMPLE, column, unlearnable, value
from tests.taggers.test_paper_taggers import chunked, running_text
from vermeil import Corpus
from vermeil.scoring import score
from vermeil.studies.sentences import sentence_split
from vermeil.studies.silver_quality import damage_spans

CHANCE = 0.35


def test_supplement_shows_neither_test_nor_withheld_answers_to_a_tagger():
    noise = unlearnable(120)
    result = vermeil.study("supplement", noise, sizes=[20], repeats=1)
    assert result.settings["pool"] == 90
    scores = [
        c for name in ("Gold", "Gold + silver") for c in column(result, "F1 on all", name) if c
    ]
    assert len(scores) == 15 and max(cell.value for cell in scores) < CHANCE
    assert value(result, "F1 of the silver itself", "all") < CHANCE
    seen = vermeil.study("supplement", noise, test=noise, sizes=[20], repeats=1, default_repeats=0)
    assert value(seen, "F1 on all", "Gold", System="svm", Gold_documents=120) > 0.9


def test_supplement_trains_on_tokens_and_tests_on_running_text():
    gold = chunked(60, 0)
    plain = Corpus.of([text.replace(" .", ".") for text in reversed(gold.texts)])
    options = {"sizes": [20], "repeats": 1, "default_repeats": 0, "gold_pos": True}
    result = vermeil.study("supplement", gold, plain=plain, rules=chunked(60, 1), **options)
    assert result.settings["trim"] and result.settings["labels"] == ("NP", "VP")
    for label in ("NP", "VP"):
        where = {"System": "combined", "Gold_documents": 20}
        assert value(result, f"F1 on {label}", "Gold + silver", **where) > 0.95


@pytest.mark.slow
def test_np_and_vp_are_ordinary_labels_if_they_are_not_phrase_chunks():
    def run(**options):
        corpora = [chunked(12, 0), chunked(12, 1)]
        result = vermeil.study(
            "substitute", corpora, folds=2, default_folds=0, both_ways=False, **options
        )
        fixed = result.table("Chunkers that are not retrained").rows
        return result.settings["trim"], [(row["Label"], row["System"]) for row in fixed]

    assert run() == (True, [("NP", "transformation"), ("NP", "barrier"), ("VP", "barrier")])
    assert run(phrase_chunks=False) == (False, [("all", "transformation")])
    assert run(phrase_chunks=False, labels="VP")[1] == [("VP", "transformation")]


def test_supplement_finds_that_silver_helps_the_weakest_chunker():
    options = {"sizes": [4], "pool": 40, "repeats": 1, "default_repeats": 0}
    result = vermeil.study("supplement", chunked(80, 0), rules=chunked(60, 1), **options)
    [gain] = column(result, "F1 on NP", "Gain", System="hmm", Gold_documents=4)
    assert gain.value > 0.05 and gain.p_value < 0.05


def test_a_draw_with_no_spans_scores_nothing_and_the_study_goes_on():
    noise = unlearnable(40)
    rare = noise.with_spans(noise.spans[:0])
    corpus = Corpus.concat([rare, unlearnable(3, 5)])
    result = vermeil.study("supplement", corpus, test=noise, sizes=[1], repeats=1)
    assert [
        cell.value for cell in column(result, "F1 on all", "Gold + silver", Gold_documents=1)
    ] == [0] * 5


def test_substitute_shows_no_fold_its_own_answers():
    corpora = [unlearnable(40, 1, "a"), unlearnable(40, 2, "b")]
    result = vermeil.study("substitute", corpora, folds=2, both_ways=False, default_folds=0)
    names = ("Source gold", "Target silver", "Target gold")
    scores = [cell.value for name in names for cell in column(result, "F1 by training set", name)]
    assert len(scores) == 15 and max(scores) < CHANCE


@pytest.mark.slow
def test_substitute_finds_that_silver_inherits_the_conventions_of_its_source():
    source = chunked(60, 0)
    # The target marks only the last word of a verb phrase.
    target = Corpus.of(
        replace(
            d,
            spans=[
                replace(s, start=d.text.rfind(" ", 0, s.end) + 1) if s.label == "VP" else s
                for s in d.spans
            ],
        )
        for d in running_text(chunked(60, 1))
    )
    result = vermeil.study("substitute", target, source=source, folds=2, trim=False)
    for title in ("F1 by training set", "F1 by training set, reversed"):
        where = {"System": "svm", "Label": "VP"}
        assert value(result, title, "Target gold", **where) > 0.9
        assert 0.3 < value(result, title, "Target silver", **where) < 0.7
        assert column(result, title, "Silver − gold", **where)[0].p_value < 0.01
    fixed = result.table("Chunkers that are not retrained").rows
    assert [(r["Label"], r["System"]) for r in fixed] == [
        ("NP", "transformation"),
        ("NP", "barrier"),
        ("VP", "barrier"),
    ]
    assert column(result, "The silver by voting threshold", "Votes needed", Label="VP") == [
        1,
        2,
        3,
        4,
    ]


@pytest.mark.slow
def test_silver_quality_orders_its_silver_as_it_says():
    result = vermeil.study("silver-quality", SAMPLE, taggers="hmm", repeats=1, pool=40, sizes=[5])
    title = "Worse and better silver"
    ladder = [
        "vote, damaged 40%",
        "vote, damaged 20%",
        "vote",
        "vote, mended 50%",
        "vote, mended 100%",
    ]
    qualities = [value(result, title, "Silver's F1", Silver=name) for name in ladder]
    assert qualities == sorted(qualities) and qualities[-1] == 1
    assert value(result, title, "hmm", Silver=ladder[-1]) > value(
        result, title, "hmm", Silver=ladder[0]
    )


def test_damage_hits_the_share_that_is_asked_for():
    gold = chunked(400, 0)
    harmed = gold.with_spans(damage_spans(gold, 0.3, np.random.default_rng(0)))
    assert harmed.first_offset_error() is None
    assert score(gold, harmed).recall == pytest.approx(0.7, abs=0.04)


def test_entity_bearing_adds_and_removes_the_right_sentences():
    result = vermeil.study(
        "entity-bearing", SAMPLE, base=50, add=20, remove=10, repeats=2, tagger="hmm"
    )
    assert column(result, "Adding text", "Sentences")[:4] == [50, 70, 70, 70]
    base, without, random, bearing, _ = column(result, "Adding text", "Spans")
    assert base == without < random <= bearing >= base + 20
    assert 0 <= np.subtract(*column(result, "Adding text", "Tokens")[3:]) < 30
    whole, less_empty, less_bearing = column(result, "Removing text", "Spans")
    assert whole == less_empty >= less_bearing + 10
    assert column(result, "Sentences with spans", "With", Label="any") == [284]


@pytest.mark.slow
def test_preempt_sets_each_method_beside_always_saying_yes():
    result = vermeil.study("preempt", SAMPLE[0], test=SAMPLE[1], sizes=[1, 150], repeats=1)
    always = {n: value(result, "Any span", n, Method="always yes") for n in ("Precision", "Recall")}
    test = sentence_split(vermeil.read(SAMPLE[0]), vermeil.read(SAMPLE[1]), None, 0)[1]
    assert always == {"Precision": np.mean([bool(d.spans) for d in test]), "Recall": 1}
    where = {"Method": "crf", "Sentences": 150}
    assert value(result, "Any span", "Recall", **where) > 0.9
    assert value(result, "Any span", "Empty skipped", **where) > 0.5
    assert value(result, "Label PER", "Recall", Method="crf", Sentences=1) == 1


@pytest.mark.slow
def test_downstream_compares_batches_at_equal_sentences_and_equal_tokens():
    result = vermeil.study("downstream", SAMPLE, base=80, add=40, repeats=1, method="proper-noun")
    assert column(result, "At equal sentences", "Sentences") == [80, 120, 120, 120]
    _, random, preempted, _ = column(result, "At equal sentences", "Spans")
    assert preempted > random
    _, *tokens = column(result, "At equal tokens", "Tokens")
    assert max(tokens) == tokens[1] < min(tokens) + 30


def test_features_finds_that_capitals_give_names_away():
    result = vermeil.study("features", SAMPLE, repeats=1, method="maxent")
    assert len(result.table("Ablation").rows) == 7
    first = result.table("Strongest features").rows[0]
    assert first["Group"] == "shape" and "Xx" in first["Feature"] and first["Weight"] > 0


def test_held_out_sentences_share_no_document_with_the_pool():
    pool, test = sentence_split(vermeil.read(SAMPLE), None, 101, 0)
    documents = [{name.partition("#")[0] for name in part.written_ids()} for part in (pool, test)]
    assert len(test) == 101 and len(pool) > 230 and documents[0].isdisjoint(documents[1])

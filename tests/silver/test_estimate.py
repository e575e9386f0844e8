"""The estimate is true, or it is withheld."""

from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests import sample
from vermeil import Corpus, Document, Span
from vermeil.workflows.silver.estimate import FoldResult, Projection, f1_interval

GOLD, RAW, TEST = (vermeil.read(path) for path in (sample.GOLD, sample.RAW, sample.TEST))


def mentions(names, label):
    """A document in which each name is a span."""
    spans = [Span(4 * i, 4 * i + 3, label(name)) for i, name in enumerate(names)]
    return Document(" ".join(names), spans)


def projection(gold_names, raw_names, tagger):
    """Of a model that was trained on the name Ada, where each document has the given names."""
    gold = Corpus.of(mentions(names, lambda name: "PER") for names in gold_names)
    on_gold, on_raw = (
        Corpus.of(mentions(names, tagger) for names in texts) for texts in (gold_names, raw_names)
    )
    training = Corpus.of([mentions(["Ada"] * 2 * len(gold.spans), lambda name: "PER")])
    fold = FoldResult(training, on_raw, gold, on_gold, np.arange(len(gold)))
    return Projection.from_folds([fold], Corpus.concat([training] * 2), on_raw, 1000, trim=False)


def test_names_that_recur_in_the_gold_but_not_in_the_raw_text_do_not_flatter():
    # Ada and Bob are tagged right. The gold is 80% Ada, and the raw text 20%.
    projected = projection(
        [["Ada"] * 8 + ["Bob", "Eve"]] * 50,
        [["Ada"] * 2 + ["Bob", "Eve"] * 4] * 200,
        lambda name: "LOC" if name == "Eve" else "PER",
    )
    assert projected.uncorrected.f1 == pytest.approx(0.9)
    assert projected.scores[2] == pytest.approx(0.6, abs=0.015)


def test_the_interval_is_wider_where_documents_differ():
    def width(gold_names):
        tagger = {"Bob": "PER", "Eve": "LOC"}.get
        low, high = f1_interval(projection(gold_names, [["Bob", "Eve"]] * 200, tagger))
        assert low < 0.5 < high
        return high - low

    alike = width([["Bob", "Eve"] * 10] * 12)
    assert width([["Bob"] * 20, ["Eve"] * 20] * 6) > 2 * alike > 0.1


class Memory:
    """Knows the spans of its training texts, whatever their hashtag."""

    name, slow = "memory", False

    def annotate(self, text, gold):
        seen = {doc.text.partition(" #")[0]: doc.spans for doc in gold}
        return Corpus.of(
            replace(doc, spans=seen.get(doc.text.partition(" #")[0], ())) for doc in text
        )


def test_near_copies_are_held_out_together():
    tags = ("news", "today", "world")
    gold = [Document(f"{doc.text} #{tag}", doc.spans) for tag in tags for doc in GOLD[:8]]
    result = vermeil.silver(RAW[:5], gold=gold, members=[Memory()], estimate=False)
    assert result.members[0].held_out_f1 == 0


@pytest.mark.parametrize("documents", [1, 5])
def test_a_few_documents_give_no_figure_and_the_better_model(documents):
    result = vermeil.silver(RAW[:5], gold=GOLD[:documents], members=[Memory()])
    assert result.estimate is None
    assert "at least 6 unrelated documents" in str(result)
    assert result.shipped == "gold-only"


def term_list(corpus, path):
    terms = {f"{doc.covered(span)}\t{span.label}\n" for doc in corpus for span in doc.spans}
    path.write_text("".join(sorted(terms)), encoding="utf-8")
    return f"gazetteer:{path}"


def test_a_list_made_from_the_gold_gets_no_weight_and_does_not_reach_the_teacher(tmp_path):
    gold, raw = GOLD[:15], RAW[:30]
    members = ["default", term_list(gold, tmp_path / "terms.tsv")]
    with_list = vermeil.silver(raw, gold=gold, members=members, estimate=False)
    without = vermeil.silver(raw, gold=gold, estimate=False)
    *others, terms = with_list.members
    assert (terms.has_seen_gold, terms.weight, terms.held_out_f1) == (True, 0, None)
    assert [m.held_out_f1 for m in others] == [m.held_out_f1 for m in without.members]
    assert list(with_list.corpus) == list(without.corpus)


def test_a_list_that_is_as_good_on_the_raw_text_is_trusted(tmp_path):
    members = [term_list(Corpus.concat([GOLD, TEST]), tmp_path / "terms.tsv")]
    (terms,) = vermeil.silver(TEST, gold=GOLD[:15], members=members, estimate=False).members
    assert not terms.has_seen_gold
    assert terms.held_out_f1 > 0.9


@pytest.mark.parametrize(("more", "shipped"), [(TEST[:0], "gold-only"), (TEST[:20], "student")])
def test_a_saved_model_that_was_trained_on_the_gold_gives_no_estimate(tmp_path, more, shipped):
    vermeil.train(Corpus.concat([GOLD[:10], more]), tmp_path / "model")
    result = vermeil.silver(RAW[:10], gold=GOLD[:10], members=[f"model:{tmp_path / 'model'}"])
    assert (result.estimate, result.members[0].held_out_f1) == (None, None)
    assert "had seen the gold" in result.no_estimate
    assert result.shipped == shipped


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["12-as-lines", "hashtags"])
def test_the_interval_holds_the_test_score_on_real_articles(shared, shape):
    from benchmarks.silver_estimates import MODELS, run

    row = run(shape, 0, shared / "data", 100_000, jobs=1)
    for model in MODELS:
        low, high = row[model]["interval"]
        assert low < row[model]["test"] < high < low + 0.25


def test_gold_in_the_test_set_is_not_scored():
    test = Corpus.concat([GOLD[:3], TEST[:2]])
    result = vermeil.silver(RAW[:3], gold=GOLD[:3], test=test, members=[Memory()], estimate=False)
    assert result.test.gold == len(TEST[:2].spans)


def test_a_vote_keeps_a_member_that_has_seen_the_gold_and_gives_no_estimate():
    members = [vermeil.train(GOLD[:8]), "maxent"]
    result = vermeil.silver(RAW[:5], gold=GOLD[:8], members=members, method="vote", threshold=2)
    assert "crf had seen the gold" in result.no_estimate
    assert {len(span.extras["voters"]) for doc in result.corpus for span in doc.spans} == {2}

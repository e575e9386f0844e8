from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests.scoring.reference import LABELS, chunks, conll, layer, marked, random_tags
from vermeil import Corpus, Document, InputError, Region, Span
from vermeil.scoring import score


def write_tags(folder, *layers):
    for name, rows in zip(("gold", "found", "other"), layers, strict=False):
        (folder / f"{name}.conll").write_text(conll(rows))


def counts(scores):
    return scores.correct, scores.predicted, scores.gold


@pytest.mark.parametrize("prefixes", ["BI", "I", "IE", "BIES"])
def test_equals_conlleval_on_tag_files(cli, tmp_path, prefixes):
    layers = random_tags(0, prefixes)
    write_tags(tmp_path, *layers)
    result = cli("evaluate", "gold.conll", "found.conll", "--json").json
    both = [{(s, *c) for s, row in enumerate(rows) for c in chunks(row)} for rows in layers]
    for label in (None, *LABELS):
        gold, found = ({c for c in own if label in (None, c[3])} for own in both)
        figures = result["labels"][label] if label else result
        precision, recall = len(gold & found) / len(found), len(gold & found) / len(gold)
        assert figures["precision"] == pytest.approx(precision)
        assert figures["recall"] == pytest.approx(recall)
        assert figures["f1"] == pytest.approx(2 * precision * recall / (precision + recall))


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_equals_seqeval(tmp_path, prefixes):
    metrics = pytest.importorskip("seqeval.metrics")
    layers = random_tags(1, prefixes)
    write_tags(tmp_path, *layers)
    result = vermeil.evaluate(tmp_path / "gold.conll", tmp_path / "found.conll")
    report = metrics.classification_report(*layers, output_dict=True)
    for name, scores in [("micro avg", result.scores), *result.labels.items()]:
        own = (scores.precision, scores.recall, scores.f1, scores.gold)
        assert own == pytest.approx(tuple(report[name].values()))


def test_tag_file_against_raw_text_divided_differently(tmp_path):
    (tmp_path / "gold.conll").write_text("IL B-P\n- I-P\n2 I-P\n. O\n\nAda B-PER\n's O\n\n")
    raw = layer("[IL-2|P].  [Ada's|PER]")
    assert counts(vermeil.evaluate(tmp_path / "gold.conll", raw).scores) == (1, 2, 2)
    assert counts(vermeil.evaluate(raw, tmp_path / "gold.conll").scores) == (1, 2, 2)


def test_documents_pair_by_id_or_text_in_any_order():
    texts = ["[Ada|PER] left.", "[Rome|LOC] fell.", "Rome [fell|X]."]
    gold = Corpus.of(marked(text, id=f"g{i}") for i, text in enumerate(texts))
    assert score(gold, gold[::-1]).f1 == 1
    assert score(gold, replace(gold, ids=["1", "2", "3"])[[1, 0, 2]]).f1 == 1


def test_nested_spans_count_and_repeated_ones_count_once():
    gold = layer("[[Leeds|LOC] United|ORG] won")
    assert counts(score(gold, layer("[[Leeds|LOC]|LOC] United won"))) == (1, 1, 2)
    assert counts(score(gold, layer("[[Leeds |LOC]United |ORG]won"))) == (2, 2, 2)


def test_trim_follows_the_papers_examples():
    gold = layer("[the protein's binding site|NP] [often causes|VP] [it|NP] ([IL-2|NP]).")
    found = layer("the [protein's binding site|NP] often [causes|VP] it [(IL-2).|NP]")
    assert counts(score(gold, found)) == (0, 3, 4)
    assert counts(score(gold, found, trim=True)) == (3, 3, 3)


def test_predictions_are_judged_only_where_the_gold_was_asked(caplog):
    gold = Corpus.of(
        [
            marked("[Ada|PER] left Leeds. Byron stayed.", asked=[Region(0, 15, ["PER"])]),
            "Rome fell.",
        ]
    )
    found = layer("[Ada|PER] left [Leeds|LOC]. [Byron|PER] stayed.", "[Rome|PER] fell.")
    result = vermeil.evaluate(gold, found)
    assert counts(result.scores) == (1, 1, 1)
    assert "Not scored: 3 spans" in caplog.text
    straddling = layer("[Ada|PER] left [Leeds. Byron|PER] stayed.", "Rome fell.")
    assert counts(score(gold, straddling)) == (1, 2, 1)


def test_gold_that_a_system_did_not_answer_is_counted_aloud(cli):
    vermeil.write(layer("[Ada|PER] left [Leeds|LOC].", "[Byron|PER] stayed."), "gold.jsonl")
    partial = [marked("[Ada|PER] left Leeds.", asked=[Region(labels=["PER"])]), "Byron stayed."]
    vermeil.write(Corpus.of(partial), "found.jsonl")
    run = cli("evaluate", "gold.jsonl", "found.jsonl", "--json")
    assert (run.json["f1"], run.json["unanswered"]) == (1, 2)
    assert "2 of 3 gold spans" in run.err
    assert "F1 50.0" in run.err
    assert cli("evaluate", "gold.jsonl", "found.jsonl", "--strict", "--json").json["f1"] == 0.5


def test_two_systems_are_scored_on_the_same_material():
    gold = layer("[Ada|PER] left [Leeds|LOC].")
    people = layer("[Ada|PER] left Leeds.", asked=[Region(labels=["PER"])])
    result = vermeil.evaluate(gold, layer("[Ada|PER] [left|LOC] Leeds."), people)
    assert [counts(system.scores) for system in result.systems] == [(1, 1, 1)] * 2
    assert result.p_value == 1


def test_errors_by_kind_and_confusion():
    gold = layer("[a|X] [b|X] [c d|X] [e f|X] [g|Y] h")
    found = layer("[a|X] [b|Y] [c|X] d [e|Y] f g [h|X]")
    errors = vermeil.evaluate(gold, found).systems[0].errors
    kinds = ("label", "boundary", "label_and_boundary", "missed", "spurious")
    assert errors.counts() == dict.fromkeys(kinds, 1)
    assert errors.confusion.tolist() == [[2, 2, 0], [0, 0, 1], [1, 0, 0]]


def test_no_spans_scores_zero_and_says_why(caplog):
    assert vermeil.evaluate(layer("Rain."), layer("Rain."), layer("Rain.")).f1 == 0
    assert "no span to find" in caplog.text
    assert vermeil.evaluate(layer("[Ada|PER]"), layer("[Ada|NP]")).f1 == 0
    assert "no label in common" in caplog.text


def test_other_text_is_an_error_that_shows_the_difference(cli, tmp_path):
    write_tags(tmp_path, *random_tags(0))
    path = tmp_path / "found.conll"
    path.write_text(path.read_text().replace("w7x0 ", "Paris "))
    error = cli("evaluate", "gold.conll", "found.conll", status=1).err
    assert "gold.conll, document 8 has another text than found.conll, document 8" in error
    assert "'w7x0" in error
    assert "'Paris" in error


def test_missing_documents_are_an_error_unless_shared_is_given():
    gold = layer("[Ada|PER] left.", "[Rome|LOC] fell.", name="gold")
    part = layer("[Ada|PER] left.", name="part")
    for files in ((gold, part), (part, gold)):
        with pytest.raises(InputError, match=r"part lacks 1 document of gold.*Rome fell"):
            vermeil.evaluate(*files)
        result = vermeil.evaluate(*files, shared=True)
        assert result.f1 == 1
        assert "Not scored: 1" in result.notes[0]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (Corpus.of(["Ada left."]), "no document is annotated"),
        (Corpus.of([]), "no document is annotated"),
        (
            layer("Ada left.", asked=[Region(labels=["LOC"])]),
            "no gold span lies where",
        ),
        (Corpus.of(marked("Ada left.", annotator=who) for who in "ab"), "both 'a' and 'b'"),
    ],
)
def test_output_that_cannot_be_scored(found, message):
    with pytest.raises(InputError, match=message):
        vermeil.evaluate(layer("[Ada|PER] left."), found)


def test_a_comparison_prints_both_systems_and_repeats_with_its_seed(cli, tmp_path):
    write_tags(tmp_path, *random_tags(4, sentences=150, systems=3))
    command = ("evaluate", "gold.conll", "found.conll", "other.conll", "--unit", "sentence")
    result = cli(*command, "--json").json
    assert result == cli(*command, "--json").json
    assert result["interval"] != cli(*command, "--json", "--seed", 1).json["interval"]
    assert result["difference"]["f1"] == pytest.approx(result["f1"] - result["other"]["f1"])
    assert f"p = {result['p_value']:.4f}" in cli(*command).out
    assert "document, sentence" in cli(*command, "--unit", "page", status=2).err


def test_one_long_document_is_resampled_by_sentence():
    text = "Ada left Leeds. " * 200
    spans = [Span(16 * i, 16 * i + 3, "PER") for i in range(200)]
    gold, good, poor = (Document(text, spans[:n]) for n in (200, 190, 150))
    result = vermeil.evaluate(gold, good, poor)
    assert (result.scores.units.kind, len(result.scores.units)) == ("sentence", 200)
    assert result.p_value < 0.001
    assert result.systems[0].interval.low < result.f1 < result.systems[0].interval.high
    assert vermeil.evaluate(gold, good, poor, unit="document").p_value == 1
    assert np.array_equal(result.scores.by_unit.sum(0), [190, 190, 200])


@pytest.mark.slow
def test_genia_tags_and_character_spans_are_the_same_gold(shared):
    folder = shared / "data" / "genia"
    result = vermeil.evaluate(folder / "chunks.conll.gz", folder / "chunks.jsonl.gz")
    assert (result.f1, result.labels["NP"].gold) == (1, 136_411)

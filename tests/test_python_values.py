"""Texts, dictionaries and data frames in the public functions."""

import re
from importlib.resources import files

import pytest

import vermeil
from vermeil import Corpus, Document, InputError, Span, UsageError

TEXTS = ["She moved to Leeds.", "It rained."]
RECORDS = [
    {"text": TEXTS[0], "spans": [{"start": 13, "end": 18, "label": "LOC"}]},
    {"text": TEXTS[1], "spans": []},
]


@pytest.fixture(scope="module")
def model():
    return vermeil.train(files("vermeil.sample") / "gold.jsonl")


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


def test_a_string_is_one_document():
    assert Corpus.of("Ada left.").texts == ["Ada left."]
    assert Corpus.of(iter(["a", Document("b"), {"text": "c"}, "d"])).texts == list("abcd")
    assert Corpus.of({"text": TEXTS, "id": ["a", "b"]}).ids == ["a", "b"]
    assert Corpus.of([{"text": "a"}, {"text": "b", "id": 7}]).ids == [None, "7"]
    with pytest.raises(UsageError, match="None is not a document"):
        Corpus.of(["a", None])


@pytest.mark.parametrize(
    "value",
    [
        RECORDS[0],
        {"text": TEXTS[0], "spans": [(13, 18, "LOC")]},
        {"text": TEXTS[0], "spans": [Span(13, 18, "LOC")]},
        (TEXTS[0], {"entities": [(13, 18, "LOC")]}),
        {"tokens": ["She", "moved", "to", "Leeds"], "ner_tags": ["O", "O", "O", "B-LOC"]},
    ],
)
def test_the_usual_shapes_of_annotation(value):
    assert vermeil.read([value])[0].spans == Corpus.of([value])[0].spans == (Span(13, 18, "LOC"),)


def test_a_model_takes_texts_and_gives_the_text_of_spans(model):
    assert [span.text for span in model(TEXTS[0])] == ["Leeds"]
    assert [[span.text for span in doc.spans] for doc in model.tag(TEXTS)] == [["Leeds"], []]
    assert model(TEXTS) == [model(text) for text in TEXTS]
    assert model.tag(TEXTS[0]).texts == TEXTS[:1]


@pytest.mark.parametrize("text", [TEXTS[0], TEXTS, "It rained and/or snowed. " * 300, "下雨了。"])
def test_a_sentence_in_place_of_a_path_shows_the_call(model, text):
    for call in (vermeil.read, vermeil.stats, lambda value: vermeil.tag(model, value)):
        with pytest.raises(InputError, match=re.escape("vermeil.Corpus.of(['")):
            call(text)
    with pytest.raises(InputError, match=r"Check the path\.$"):
        vermeil.read("my notes.txt")


def test_a_frame_keeps_its_index_and_columns(model, pandas):
    frame = pandas.DataFrame({"note": TEXTS, "year": [2020, 2021]}, index=["a", "b"])
    tagged = vermeil.tag(model, frame, text_field="note")
    assert (tagged.ids, tagged[0].extras, len(tagged.spans)) == (["a", "b"], {"year": 2020}, 1)
    assert vermeil.tag(model, frame["note"]).ids == model.tag(frame["note"]).ids == ["a", "b"]
    frame = frame.rename(columns={"note": "text"})
    assert vermeil.from_pandas(frame.reset_index(drop=True)).ids == [None, None]
    assert vermeil.from_pandas(frame.set_index("year")).ids == ["2020", "2021"]
    with_id = vermeil.from_pandas(frame.assign(pmid=[7, 8]))[0]
    assert (with_id.id, with_id.extras["index"]) == ("7", "a")
    assert vermeil.from_pandas(pandas.concat([frame, frame]))[2].extras["index"] == "a"


@pytest.mark.parametrize("as_frame", [False, True])
def test_the_public_functions_take_records(as_frame, tmp_path):
    gold = pytest.importorskip("pandas").DataFrame(RECORDS) if as_frame else RECORDS
    layers = [gold, gold] if as_frame else [{**r, "annotator": a} for a in "ab" for r in RECORDS]
    assert vermeil.train(gold, raw=gold).labels == ("LOC",)
    assert vermeil.evaluate(gold, gold).f1 == vermeil.agree(layers).f1 == 1
    assert len(vermeil.merge(layers).corpus.spans) == 1
    assert (
        vermeil.stats(gold).documents == vermeil.convert(gold, tmp_path / "a.jsonl").documents == 2
    )
    assert len(vermeil.select(gold, budget=100, random=True).corpus) > 0
    vermeil.write(gold, tmp_path / "b.jsonl")
    assert vermeil.read(tmp_path / "b.jsonl").texts == TEXTS

import json
from dataclasses import replace

import numpy as np
import pytest

import vermeil
from tests import sample
from vermeil import Corpus, Document, Region, Span
from vermeil.scoring import score
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF, has_chunks


def f1(model, test=sample.TEST):
    gold = vermeil.read(test)
    return score(gold, model.tag(gold), strict=True).f1


def test_train_tag_and_evaluate_from_the_command_line(cli, tmp_path):
    assert cli("train", sample.GOLD, "-o", "model", "--json").json["labels"] == [
        "LOC",
        "ORG",
        "PER",
    ]
    cli("tag", "model", sample.TEST, "-o", "found.jsonl")
    assert cli("evaluate", sample.TEST, "found.jsonl", "--json").json["f1"] > 0.75
    spans = [
        span
        for line in (tmp_path / "found.jsonl").read_text().splitlines()
        for span in json.loads(line)["spans"]
    ]
    assert all(0.4 <= span["score"] <= 1 for span in spans)
    cli("tag", "model", sample.TEST, "-o", "found.conll")
    assert cli("evaluate", sample.TEST, "found.conll", "--json").json["predicted"] == len(spans)


def test_the_result_depends_on_neither_jobs_nor_batches(cli, tmp_path):
    vermeil.save(sample.model(), "model")
    text = Corpus.concat([vermeil.read(sample.RAW)] * 40)
    vermeil.write(text, "large.jsonl")
    for jobs in (1, 2):
        cli("tag", "model", "large.jsonl", "-o", f"{jobs}.jsonl", "--jobs", jobs)
    assert (tmp_path / "1.jsonl").read_bytes() == (tmp_path / "2.jsonl").read_bytes()
    last = vermeil.read("1.jsonl")[-1]
    assert [(s, s.score) for s in last.spans] == [(s, s.score) for s in sample.model()(last.text)]


def test_the_same_seed_gives_the_same_model(cli, tmp_path):
    for folder, seed in (("a", 3), ("b", 3), ("c", 4)):
        cli("train", sample.GOLD, "--raw", sample.RAW, "--seed", seed, "-o", folder)
    a, b, c = ((tmp_path / folder / "arrays.safetensors").read_bytes() for folder in "abc")
    assert a == b != c


def test_a_label_that_was_not_asked_is_not_learnt_as_absent():
    def one_label_each(corpus, say_so):
        for doc, label in zip(corpus, ["PER", "LOC", "ORG"] * len(corpus), strict=False):
            spans = [span for span in doc.spans if span.label == label]
            yield replace(doc, spans=spans, asked=[Region(labels=[label])] if say_so else None)

    gold = vermeil.read(sample.GOLD)
    honest, silent = (
        f1(vermeil.train(Corpus.of(one_label_each(gold, say_so)))) for say_so in (True, False)
    )
    assert honest > silent + 0.2


def test_gold_outweighs_as_much_silver():
    gold, silver = (
        Corpus.of([Document("We saw Zorba there.", [Span(7, 12, label)])] * 5)
        for label in ("LOC", "PER")
    )
    assert [span.label for span in vermeil.train(gold, silver=silver)("We saw Zorba there.")] == [
        "LOC"
    ]
    assert [span.label for span in vermeil.train(silver, silver=gold)("We saw Zorba there.")] == [
        "PER"
    ]


def test_silver_scores_are_learnt_as_probabilities():
    spans = [Span(0, 8, "ORG", 0.8), Span(0, 3, "LOC", 0.15), Span(14, 19, "LOC", 0.1)]
    silver = Corpus.of([Document("New Fund left Zorba", spans)] * 50)
    model = CRF(settings=CRF().settings._replace(margin=0.0, dropout=0.0)).fit(
        TrainingData(silver=silver)
    )
    learnt = {span: span.score for span in model.candidates(silver[:1], 0.05)[0].spans}
    assert learnt == pytest.approx({span: span.score for span in spans}, abs=0.03)


def test_chinese_words_teach_the_tagging_of_raw_text_and_stay_whole(cli, tmp_path):
    (tmp_path / "zh.conll").write_text(
        "我们 O\n在 O\n北京 B-LOC\n工作 O\n\n上海 B-LOC\n很 O\n大 O\n\n" * 3
    )
    model = vermeil.train("zh.conll")
    assert model("我们在北京工作") == [Span(3, 5, "LOC")]
    joined = Document("在 北京市", tokens=[(0, 1), (2, 5)])
    assert vermeil.tag(model, joined)[0].spans == (Span(2, 5, "LOC"),)


def test_empty_and_blank_documents_come_back_with_no_spans():
    assert [doc.spans for doc in vermeil.tag(sample.model(), Corpus.of(["", " \n"]))] == [(), ()]


def test_training_says_what_it_did_to_awkward_spans(cli):
    spans = [Span(0, 6, "LOC"), Span(15, 23, "LOC"), Span(15, 18, "MISC")]
    vermeil.write([Document("Londoners love New York", spans)], "gold.jsonl")
    messages = cli("train", "gold.jsonl", "-o", "model").err
    assert "cannot represent 1 of 3 spans: 1 overlapped" in messages


def test_bad_requests_leave_nothing_behind(cli, tmp_path):
    assert "no spans to learn from" in cli("train", sample.RAW, "-o", "model", status=1).err
    assert (
        "Choose from: crf"
        in cli("train", sample.GOLD, "--tagger", "lstm", "-o", "model", status=2).err
    )
    assert "not a model folder" in cli("tag", ".", sample.RAW, "-o", "out.jsonl", status=1).err
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").write_text("mine")
    assert "would be lost" in cli("train", sample.GOLD, "-o", ".", status=1).err


@pytest.mark.parametrize(
    ("name", "least"), [("conll2003/eng.{}.gz", 0.91), ("conll2002/ned.{}.gz", 0.79)]
)
@pytest.mark.slow
def test_accuracy_on_real_development_data(shared, name, least):
    train, dev = (shared / "data" / name.format(split) for split in ("train", "testa"))
    assert f1(vermeil.train(train), dev) > least


@pytest.mark.parametrize(("name", "trained", "tested"), [("genia", 100, 200), ("craft", 3, 9)])
@pytest.mark.slow
def test_a_model_from_tokens_does_as_well_on_raw_text(shared, name, trained, tested):
    tokenised, plain = (
        vermeil.read(shared / "data" / name / f"chunks.{kind}.gz") for kind in ("conll", "jsonl")
    )
    model = vermeil.train(tokenised[:trained])
    assert np.diff([f1(model, corpus[trained:tested]) for corpus in (plain, tokenised)])[0] < 0.007


def test_caching_words_never_changes_a_result(monkeypatch):
    raw = vermeil.read(sample.RAW)
    expected = CRF.restore(sample.model().state()).tag(raw).spans
    monkeypatch.setattr(
        "vermeil.taggers.features.scorer._MAX_CACHED_SCORES", 80 * 300
    )  # It fills often.
    model = CRF.restore(sample.model().state())
    found = [span for text in raw.texts for span in model(text)]
    assert [span.score for span in found] == expected.score.tolist()
    assert [span.start for span in found] == expected.start.tolist()


def test_the_template_set_follows_capitalisation_unless_it_is_named():
    def reads_pos_bigrams(text, **settings):
        gold = Corpus.of(
            [Document(f"They went to the {text} and then to bed.", [Span(17, 23, "X")])]
        )
        return "tag[-1] tag[0]" in CRF(**settings).fit(TrainingData(gold)).features_.templates

    assert reads_pos_bigrams("museum") and not reads_pos_bigrams("Louvre")
    assert reads_pos_bigrams("Louvre", templates="phrases")
    assert not reads_pos_bigrams("museum", templates="names")
    with pytest.raises(vermeil.UsageError, match="names, phrases"):
        CRF(templates="word[0]")


def test_raw_text_teaches_the_type_of_names_that_the_gold_lacks():
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("bdgklmaeiou"), 7)).title() for _ in range(160)]
    typed = list(zip(names, ["PER", "LOC"] * 80, strict=True))
    # The annotated sentences give no hint of the type. Only the raw text does.
    documents = [Document(f"{name} is new .", [Span(0, 7, label)]) for name, label in typed]
    contexts = {"PER": "then mrs {} said hello .", "LOC": "we flew to {} by night ."}
    raw = Corpus.of([contexts[label].format(name) for name, label in typed] * 8)
    gold, test = Corpus.of(documents[:100]), Corpus.of(documents[100:])
    assert f1(vermeil.train(gold), test) < 0.7
    assert f1(vermeil.train(gold, raw=raw), test) > 0.95


@pytest.mark.parametrize("labels", [4, 5, 100])
def test_any_number_of_labels_is_learnt_and_saved_exactly(tmp_path, labels):
    letters = np.random.default_rng(0).integers(97, 123, (labels, 2, 5), np.uint8)
    names = [b" ".join(words).decode().title() for words in letters.view("S5")[:, :, 0]]

    def text(*verbs):
        return Corpus.of(
            Document(f"{verb} {name} and then went home .", [Span(4, 15, f"L{i}")])
            for verb in verbs
            for i, name in enumerate(names)
        )

    model, test = CRF().fit(TrainingData(text("Met", "Saw", "Had"))), text("Got")
    vermeil.save(model, tmp_path / "model")
    assert vermeil.evaluate(test, model.tag(test)).f1 > 0.95
    assert np.array_equal(vermeil.load(tmp_path / "model").weights_, model.weights_)


def test_weights_that_are_mostly_zero_are_saved_in_less_room(tmp_path):
    model, sizes = CRF(epochs=1).fit(TrainingData(vermeil.read(sample.GOLD))), []
    for zeroed in (0, 7):
        model.weights_[:, :zeroed] = 0
        vermeil.save(model, tmp_path / "model")
        assert np.array_equal(vermeil.load(tmp_path / "model").weights_, model.weights_)
        sizes.append((tmp_path / "model/arrays.safetensors").stat().st_size)
    assert sizes[0] - sizes[1] > model.weights_.nbytes / 2


def test_chunks_are_recognised_where_most_text_was_asked_about_one_label():
    text, noun, verb = "the old dog ran home", Span(0, 11, "NP"), Span(12, 15, "VP")
    partial = [Document(text, [verb], asked=[Region(labels=["VP"])])] * 9
    for others, expected in ((partial, True), ([Document(text, [verb])] * 9, False)):
        data = TrainingData(Corpus.of([Document(text, [noun, verb]), *others]))
        assert has_chunks(data.examples) is expected

"""`silver --encoder`. Importing PyTorch alone takes seconds, so all of these are slow."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests.members.tiny import FRAMES, GOLD, PEOPLE, PLACES, found, marked, save_tiny_encoder
from vermeil import Corpus, UsageError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    return str(save_tiny_encoder(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def stages(tiny, monkeypatch):
    """The texts of each stage of fine-tuning. A random encoder needs a higher rate."""
    from vermeil.taggers.neural.tagger import EncoderTagger

    seen, train = [], EncoderTagger.train_further

    def record(self, data, share=1.0):
        self.rate = 3e-3
        seen.append(set(data.gold.texts))
        return train(self, data, share)

    monkeypatch.setattr(EncoderTagger, "train_further", record)
    return seen


def unrelated(count, seed):
    """Documents that end in different words, so that none is a near-copy of another."""
    random = np.random.default_rng(seed)
    documents = []
    for number in range(count):
        doc = marked(*(str(random.choice(own)) for own in (FRAMES, PEOPLE, PLACES)))
        tail = " ".join("".join(random.choice(list("abcdefghij"), 2)) for _ in range(6))
        documents.append(replace(doc, text=f"{doc.text[:-1]} {tail}.", id=f"{seed}-{number}"))
    return Corpus.of(documents)


def test_the_teacher_learns_from_all_the_gold_and_the_estimate_from_none_held_out(
    tiny, stages, cli
):
    gold, raw, test = unrelated(90, 0), unrelated(150, 1), unrelated(20, 2)
    for name, corpus in (("gold", gold), ("raw", raw.unannotated()), ("test", test)):
        vermeil.write(corpus, f"{name}.jsonl")
    command = ["silver", "raw.jsonl", "--gold", "gold.jsonl", "--test", "test.jsonl", "-o", "out"]
    command += ["--encoder", tiny, "--teacher-tokens", "600", "--device", "cpu", "--jobs", "1"]
    run = cli(*command, "--json")
    assert "should take about 1 minute on the CPU" in run.err
    held_out = gold[np.array([text not in stages[0] for text in gold.texts])]
    assert len(stages) == 2 and stages[1] == set(gold.texts)
    assert run.json["estimate"]["student"]["gold"] == len(held_out.spans) >= 30
    assert run.json["teacher"]["tokens"] == 600 and run.json["teacher"]["test"]["f1"] > 0.9
    assert [member["name"] for member in run.json["members"]] == [f"encoder:{tiny}"]
    assert vermeil.evaluate(raw, "out/silver.jsonl").to_json()["f1"] > 0.9
    assert "cpu" not in Path("out/teacher/model.json").read_text()
    cli("tag", "out/teacher", "test.jsonl", "-o", "found.jsonl")
    assert vermeil.evaluate(test, "found.jsonl").to_json()["f1"] > 0.9

    again = cli(*command)
    assert len(stages) == 2 and "Tokens a second" in again.out
    script = "import sys; sys.modules['torch'] = None; import vermeil; "
    script += "assert len(vermeil.load('out/model')('Ada left Leeds.')) == 2"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("tokens", [200, "all"])
def test_the_encoder_labels_its_budget_and_shards_are_complete(
    tiny, stages, tokens, tmp_path, monkeypatch
):
    from vermeil.taggers.neural.tagger import EncoderTagger

    labelled, candidates = set(), EncoderTagger.candidates
    monkeypatch.setattr(
        EncoderTagger,
        "candidates",
        lambda self, text: labelled.update(text.texts) or candidates(self, text),
    )
    raw, gold = unrelated(60, 1), unrelated(30, 0)
    vermeil.write(raw.unannotated(), tmp_path / "raw.jsonl")
    options = {"encoder": tiny, "teacher_tokens": tokens, "shards": True, "jobs": 1}
    result = vermeil.silver(tmp_path / "raw.jsonl", tmp_path / "out", gold=gold, **options)
    assert len(stages) == 1 and result.estimate is None and result.shipped == "student"
    words = sum(len(text.split()) + 1 for text in labelled)
    assert labelled == set(raw.texts) if tokens == "all" else 180 < words <= 200
    assert vermeil.evaluate(raw, tmp_path / "out/silver").to_json()["f1"] > 0.9


@pytest.mark.parametrize("has_gold", [False, True])
def test_the_encoder_learns_from_a_source_first(tiny, stages, has_gold):
    raw, source, gold = unrelated(30, 1), unrelated(40, 3), unrelated(30, 0)
    result = vermeil.silver(
        raw.unannotated(), gold=gold if has_gold else None, source=source, encoder=tiny, jobs=1
    )
    assert stages[0] == set(source.texts) and len(stages) == (3 if has_gold else 1)
    assert vermeil.evaluate(raw, result.corpus).to_json()["f1"] > 0.9


def test_mistaken_options_are_refused(tiny):
    raw = unrelated(5, 1).unannotated()
    for options, message in (
        ({"encoder": tiny, "device": "cuda:99"}, "no device 'cuda:99'"),
        ({"encoder": tiny, "teacher_tokens": "most"}, "a number above 0 or all"),
        ({"teacher_tokens": 500}, "give `encoder=...`"),
    ):
        with pytest.raises(UsageError, match=message):
            vermeil.silver(raw, gold=GOLD, **options)


def test_a_real_encoder_teaches_names_that_the_gold_lacks(tiny, monkeypatch):
    from vermeil.taggers.neural import finetuning, network

    monkeypatch.setattr(finetuning, "EPOCHS", (3, 16))
    people = ["Wolfgang", "Maria", "Peter", "Sarah"]
    places = ["Tokyo", "Chicago", "Nairobi", "Madrid"]
    raw = Corpus.of(marked(f, *pair) for f in FRAMES for pair in zip(people, places, strict=True))
    encoder = "distilbert/distilroberta-base"
    result = vermeil.silver(raw.unannotated(), gold=GOLD[::2], encoder=encoder, jobs=1)
    assert found(result.corpus) == found(result.model.tag(raw)) == found(raw)

    teacher = result.teacher.model
    quick = teacher.tag(raw).spans.score
    monkeypatch.setattr(network, "for_inference", lambda model, first_ids: model)
    teacher.network_._inference_model = None
    assert teacher.tag(raw).spans.score == pytest.approx(quick, abs=0.05)

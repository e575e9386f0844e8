"""The encoder as a tagger and as a member. Importing PyTorch alone takes seconds, so all are slow."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests.members.tiny import GOLD, NO_GOLD, found, save_tiny_encoder
from vermeil import Corpus, InputError, Region
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.members import gives_candidates, is_slow, learns, member_from, run_member
from vermeil.taggers import storage

pytestmark = pytest.mark.slow
TINY = {"rate": 3e-3, "epochs": 30}


@pytest.fixture(scope="module")
def tagger_class():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from vermeil.taggers.neural.tagger import EncoderTagger

    return EncoderTagger


@pytest.fixture(scope="module")
def tiny(tagger_class, tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def trained(tagger_class, tiny):
    return vermeil.train(GOLD, tagger=tagger_class(tiny, **TINY))


@pytest.mark.parametrize("architecture", ["bert", "roberta", "albert"])
def test_an_encoder_learns_and_loads_without_its_source(tagger_class, architecture, tmp_path):
    source = save_tiny_encoder(tmp_path / "source", architecture)
    model = vermeil.train(GOLD, tmp_path / "model", tagger=tagger_class(source, **TINY))
    shutil.rmtree(source)
    tagged = vermeil.tag(tmp_path / "model", GOLD)
    assert found(tagged) == found(GOLD)
    assert tagged.spans.score.tolist() == model.tag(GOLD).spans.score.tolist()


def test_the_command_line(tiny, cli):
    vermeil.write(GOLD, "gold.jsonl")
    trained = cli("train", "gold.jsonl", "--tagger", f"encoder:{tiny}", "-o", "model", "--json")
    assert (trained.json["tagger"], trained.json["labels"]) == ("encoder", ["LOC", "PER"])
    cli("tag", "model", "gold.jsonl", "-o", "out.jsonl")
    assert vermeil.read("out.jsonl").annotated.all()
    failed = cli("train", "gold.jsonl", "--tagger", "encoder:.", "-o", "other", status=1)
    assert "could not be loaded as an encoder" in failed.err


def test_a_label_that_was_not_asked_is_not_taught_as_outside(tagger_class, tiny):
    people_only = [
        replace(doc, spans=doc.spans[:1], asked=[Region(labels=["PER"])]) for doc in GOLD
    ]
    model = vermeil.train(Corpus.of([*GOLD, *people_only * 3]), tagger=tagger_class(tiny, **TINY))
    assert found(model.tag(GOLD)) == found(GOLD)


def test_a_saved_model_cannot_name_code_to_run(trained, tmp_path):
    state = storage.tagger_state(trained)
    state["network"]["config"] |= {
        "_attn_implementation_internal": "./no/such-kernel",
        "attn_implementation": "./no/such-kernel",
        "auto_map": {"AutoModelForTokenClassification": "modeling.Model"},
    }
    storage.save_state(tmp_path / "named", "tagger", state)
    assert found(vermeil.load(tmp_path / "named").tag(GOLD)) == found(GOLD)
    del state["network"]["weights"]["classifier.bias"]
    storage.save_state(tmp_path / "lacking", "tagger", state)
    with pytest.raises(InputError, match="damaged"):
        vermeil.load(tmp_path / "lacking")


def test_long_and_odd_text_is_windowed_so_that_each_token_is_labelled_once(trained):
    random = np.random.default_rng(0)
    long = " ".join(random.choice(["Ada", "left", "zebra", "q" * 300, "[SEP]", "́"], 300))
    tokens = segment(Corpus.of([long, "", "Ada"]))
    subwords = trained.network_.subwords
    windows = subwords.windows(tokens)
    batch = subwords.batch(windows, np.arange(len(windows.first)))
    assert batch.ids.shape[1] <= 32 and sorted(batch.tokens) == list(range(len(tokens)))
    first_pieces = np.array([own[0] for own in subwords.encode(tokens.words)])
    assert (
        batch.ids[batch.row, batch.column] == first_pieces[tokens.vocabulary.ids][batch.tokens]
    ).all()
    assert ((batch.ids == subwords.suffix_ids[0]).sum(axis=1) == 1).all()
    assert trained.tag(tokens.corpus).annotated.all()
    assert trained("") == []


def test_scores_do_not_depend_on_the_rest_of_the_batch(trained):
    alone = [span.score for text in GOLD.texts for span in trained(text)]
    assert trained.tag(GOLD).spans.score == pytest.approx(alone, abs=0.02)


def test_bfloat16_is_used_only_where_the_processor_has_it(tagger_class, tiny, trained, monkeypatch):
    import torch

    scores = {}
    for native in (False, True):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda native=native: native)
        scores[native] = trained.tag(GOLD).spans.score
    assert 0 < abs(scores[True] - scores[False]).max() < 0.05
    assert found(vermeil.train(GOLD, tagger=tagger_class(tiny, **TINY)).tag(GOLD)) == found(GOLD)


def test_headlines_are_read_in_their_usual_case(trained):
    assert trained("YESTERDAY ALAN FLEW TO OSLO AGAIN.") == trained(
        "Yesterday Alan flew to Oslo again."
    )
    assert len(trained("Yesterday Alan flew to Oslo again.")) == 2


def test_the_member_is_fine_tuned_once_for_each_gold(tagger_class, tiny, tmp_path, monkeypatch):
    fits, fit = [], tagger_class.fit
    monkeypatch.setattr(tagger_class, "fit", lambda self, data: fits.append(1) or fit(self, data))
    member = member_from(f"encoder[rate=0.003,epochs=30]:{tiny}")
    assert learns(member) and is_slow(member) and gives_candidates(member)
    layer = run_member(member, GOLD, GOLD, tmp_path)
    assert found(layer) == found(GOLD) and layer.spans.score.min() >= 0.02
    same = member_from(tagger_class(tiny, **TINY))
    assert found(run_member(member, GOLD[:5], GOLD, tmp_path)) == found(GOLD[:5])
    assert same.fingerprint() == member.fingerprint() and len(fits) == 1
    run_member(member, GOLD[:5], GOLD[:9], tmp_path)
    assert len(fits) == 2


def test_an_encoder_with_no_classifier_is_not_taken_as_pretrained(tiny):
    with pytest.raises(InputError, match="not a trained token classifier"):
        run_member(member_from(f"pretrained:{tiny}"), GOLD, NO_GOLD)


def test_real_bert_base_ner(tagger_class):
    member = member_from("pretrained[map=MISC=]:dslim/bert-base-NER")
    long = "and so on " * 180 + "until Angela Merkel visited Paris"
    text = Corpus.of(["😀 Wolfgang Szymborski works for Siemens in New York.", long])
    layer = run_member(member, text, NO_GOLD)
    assert found(layer) == [
        [("Wolfgang Szymborski", "PER"), ("Siemens", "ORG"), ("New York", "LOC")],
        [("Angela Merkel", "PER"), ("Paris", "LOC")],
    ]
    assert layer.asked[0] == (Region(labels=["LOC", "ORG", "PER"]),) and not learns(member)


def test_an_encoder_of_every_released_format_still_tags_the_same(tagger_class):
    """Never regenerate these: they stand for the models that users have."""
    models = sorted(Path(__file__).parent.glob("stored/format-*/encoder"))
    assert models
    for model in models:
        expected = vermeil.read(model.with_suffix(".jsonl"))
        tagged = vermeil.tag(model, expected)
        assert len(expected.spans) > 3
        asked = [Region(labels=vermeil.load(model).labels)]
        assert list(tagged) == [replace(document, asked=asked) for document in expected]
        assert tagged.spans.score == pytest.approx(expected.spans.score, abs=0.01)


@pytest.mark.parametrize("architecture", ["deberta", "xlnet"])
def test_other_architectures_train_where_the_processor_has_bfloat16(
    tagger_class, architecture, tmp_path, monkeypatch
):
    import torch

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    source = save_tiny_encoder(tmp_path, architecture)
    assert found(vermeil.train(GOLD, tagger=tagger_class(source, **TINY)).tag(GOLD)) == found(GOLD)


def test_a_folder_laid_out_like_biobert_loads_as_cased(tagger_class, tiny, trained, tmp_path):
    """It has a vocab.txt, no tokeniser settings, and no model_type in its config."""
    config = json.loads((tiny / "config.json").read_text())
    del config["model_type"], config["architectures"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    shutil.copy(tiny / "model.safetensors", tmp_path)
    vocabulary = trained.network_.subwords.tokenizer.get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)))
    model = vermeil.train(GOLD, tagger=tagger_class(tmp_path, **TINY))
    assert model.network_.subwords.encode(["Ada"]) == [[vocabulary["Ada"]]]
    assert found(model.tag(GOLD)) == found(GOLD)


def test_a_collapsed_run_is_repeated_and_never_returned(tagger_class, tiny, monkeypatch):
    from vermeil.taggers.neural import tagger

    with pytest.raises(vermeil.VermeilError, match="failed twice"):
        vermeil.train(GOLD, tagger=tagger_class(tiny, rate=1e20, epochs=3))
    monkeypatch.setattr(tagger, "_RETRY_RATE_FACTOR", TINY["rate"] / 1e20)
    model = vermeil.train(GOLD, tagger=tagger_class(tiny, rate=1e20, epochs=30))
    assert found(model.tag(GOLD)) == found(GOLD)

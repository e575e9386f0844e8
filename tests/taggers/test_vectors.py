"""Pretrained vectors: reading them, splitting words, and the commands that take them."""

import gzip
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import vermeil
from tests import sample
from vermeil import Corpus, Document, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError
from vermeil.scoring import score
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features import vector_files
from vermeil.taggers.features.hub import choose_model
from vermeil.taggers.features.spelling import LOWER_CASE, spelling_attributes
from vermeil.taggers.features.vector_files import load_vectors
from vermeil.taggers.features.vectors import WordVectors

NO_TEXT = Corpus.of_texts([])
RANDOM = np.random.default_rng(0)
# Nothing but its vector shows whether one of these is a person or a place.
NAMES = ["".join(RANDOM.choice(list("abcdefghij"), 6)).title() for _ in range(60)]
LABELS = ["PER", "LOC"] * 30
WORDS = [*NAMES, "We", "saw", "today", "."]
TABLE = RANDOM.normal(size=(len(WORDS), 8)).astype(np.float32).round(3)
TABLE[:60, 0] += [4, -4] * 30
LINES = [" ".join([word, *map(str, row)]) for word, row in zip(WORDS, TABLE, strict=True)]


def sentences(numbers, ending=""):
    return Corpus.of(
        Document(f"We saw {NAMES[n]}{ending} today.", [Span(7, 13 + len(ending), LABELS[n])])
        for n in numbers
    )


GOLD, UNSEEN = sentences(range(40)), sentences(range(40, 60), "zz")


def vectors_of(vectors, text):
    tokens = segment(Corpus.of_texts([text]))
    return vectors.describe(tokens.vocabulary)[1][tokens.vocabulary.ids]


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text("\n".join(LINES))
    return tmp_path / "glove.txt"


def test_a_word_is_the_weighted_mean_of_its_longest_pieces():
    pieces = [" Jo", " John", "son", " son", " Smith", "Smith", " japan", " J", "A"]
    vectors = WordVectors.reduced(pieces, RANDOM.normal(size=(len(pieces), 5)))
    row = dict(zip(pieces, (vectors.table * vectors.scales[:, None])[1:], strict=True))
    expected = {
        "son": row[" son"],
        "Johnson": (6 * row[" John"] + 3 * row["son"]) / 9,
        "JohnSmith": (6 * row[" John"] + 5 * row[" Smith"]) / 11,
        "JOHN": row[" John"],
        "JAPAN": row[" japan"],
        "Jo" + "x" * 500: row[" Jo"],
        "ж": np.zeros(5),
    }
    found = vectors_of(vectors, " ".join(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-5)


def test_a_saved_model_labels_new_words_by_their_vectors(cli, glove):
    vermeil.write(GOLD, "gold.jsonl")
    cli("train", "gold.jsonl", "--vectors", glove, "-o", "model")
    glove.unlink()
    assert score(UNSEEN, vermeil.load("model").tag(UNSEEN)).f1 > 0.9
    assert score(UNSEEN, vermeil.train(GOLD).tag(UNSEEN)).f1 < 0.8


@pytest.mark.parametrize(
    "name, text",
    [
        ("fasttext.vec", f"{len(LINES)} 8\n" + " \n".join(LINES) + " \n"),
        ("windows.txt", "\ufeff" + "\r\n".join(LINES) + "\r\n\r\n"),
        ("tabs.tsv", "\n".join(LINES).replace(" ", "\t")),
        ("packed.txt.gz", "\n".join(LINES)),
    ],
    ids=["header", "windows", "tabs", "gzip"],
)
def test_text_files_of_every_kind_give_the_same_vectors(glove, name, text):
    path = glove.with_name(name)
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    found, expected = (load_vectors(file, NO_TEXT).state() for file in (path, glove))
    np.testing.assert_equal(found, expected)


def test_words_may_hold_white_space_and_a_long_file_is_cut(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(vector_files, "MAX_WORDS", 3)
    (tmp_path / "v.txt").write_text("a 1 2\n. . . 3 1\n\xa0 0 5\nb 1 1\n", "utf-8")
    assert len(load_vectors(tmp_path / "v.txt", NO_TEXT).keys) == 3
    assert "only the first 3 words" in caplog.text


@pytest.mark.parametrize(
    "text, message",
    [
        ("a 1 2 3\nb 1 2\n", "line 2: there are 2 numbers where 3"),
        ("a 1 2\nb 1 2 3\n", "line 2: there are 3 numbers where 2"),
        ("a 1 2\nb 1 nan\n", "line 2: 'nan' is not a number"),
        ("a 1,5 2,5\n", "line 1: '1,5' is not a number"),
        ("3 2\na 1 2\n", "promises 3 words, and the file has 1"),
        ("a,1,2\n", "line 1: this does not start with a word and its vector"),
        ("", "there are no vectors"),
    ],
)
def test_a_bad_text_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_vectors(tmp_path / "v.txt", NO_TEXT)


@pytest.mark.parametrize("kind", ["BertWordPiece", "ByteLevelBPE", "SentencePieceBPE"])
def test_an_encoders_folder_gives_each_word_its_own_row(tmp_path, kind):
    tokenizer = getattr(pytest.importorskip("tokenizers"), f"{kind}Tokenizer")()
    tokenizer.train_from_iterator([" the cat sat on the mat"] * 9, show_progress=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(InputError, match=r"has a model\.safetensors"):
        load_vectors(tmp_path, NO_TEXT)
    table = RANDOM.normal(size=(tokenizer.get_vocab_size(), 6)).astype(np.float32)
    weights = {"embeddings.word_embeddings.weight": table, "a.weight": np.ones((999, 6), "f4")}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    vectors = load_vectors(tmp_path, NO_TEXT)
    [cat] = tokenizer.encode(" cat", add_special_tokens=False).ids
    expected = vectors.table[cat + 1] * vectors.scales[cat + 1]
    np.testing.assert_allclose(vectors_of(vectors, "cat")[0], expected, atol=1e-5)


def test_select_and_preempt_use_the_vectors(cli, glove):
    vermeil.write(GOLD, "gold.jsonl")
    vermeil.write(UNSEEN.unannotated(), "raw.jsonl")
    shared = ["raw.jsonl", "--gold", "gold.jsonl", "--vectors", glove, "-j", 1, "--label", "PER"]
    cli("preempt", *shared, "--recall", 0.8, "--save", "saved", "-o", "kept.jsonl")
    scores = vermeil.Preempter.load("saved").score(UNSEEN)[:, 0]
    assert scores[::2].min() > scores[1::2].max()
    cli("select", *shared[:-2], "--budget", 20, "-o", "batch.jsonl")
    assert len(vermeil.read("batch.jsonl"))
    assert "replace the input" in cli("select", *shared, "--budget", 20, "-o", glove, status=1).err
    glove.write_text("a 1 2\nb 1\n")
    assert "line 2" in cli("select", *shared, "--budget", 20, "-o", "b.jsonl", status=1).err


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--vectors", "auto", "--tagger", "hmm"], 2, "Only the crf can use --vectors"),
        (["--vectors", "missing.vec"], 1, "missing.vec"),
        (["--vectors", ""], 2, "--vectors is empty"),
    ],
)
def test_train_refuses_vectors_that_it_cannot_use(cli, arguments, status, message):
    assert message in cli("train", sample.GOLD, *arguments, "-o", "model", status=status).err


def test_auto_follows_the_language():
    dutch = Corpus.of_texts(["De minister zei gisteren dat het kabinet niet valt."])
    assert choose_model("auto", vermeil.read(sample.GOLD), "en", "any") == "en"
    assert choose_model("auto", dutch, "en", "any") == "any"


def test_a_rare_word_of_the_gold_gets_no_statistics_from_a_copy_of_the_gold():
    raw = Corpus.concat([GOLD.unannotated(), Corpus.of_texts([f"{NAMES[0]} met {NAMES[0]}."])])
    statistics = CRF().prepared(TrainingData(GOLD, raw=raw)).word_features.statistics
    words = segment(Corpus.of_texts([" ".join(NAMES[:2])])).vocabulary
    assert (statistics.rows(spelling_attributes(words)[LOWER_CASE]) > 0).tolist() == [True, False]


def run_python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.slow
def test_without_a_network_auto_fails_with_the_remedy(tmp_path):
    pytest.importorskip("huggingface_hub")
    with socket.socket() as closed:  # It is bound but never listens, so it refuses connections.
        closed.bind(("127.0.0.1", 0))
        run = run_python(
            *("-m", "vermeil", "train", sample.GOLD, "--vectors", "auto", "-o", tmp_path / "model"),
            HF_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}",
            HF_HUB_CACHE=str(tmp_path / "cache"),
            no_proxy="127.0.0.1",
        )
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "could not be downloaded" in run.stderr and "--vectors FOLDER" in run.stderr


@pytest.mark.slow
def test_a_real_encoders_vectors_tell_unseen_names_apart_and_need_no_library(tmp_path):
    pytest.importorskip("tokenizers")

    def corpus(people, places):
        names = [(n, "PER") for n in people.split()] + [(n, "LOC") for n in places.split()]
        return Corpus.of(
            Document(f"They asked about {name} again.", [Span(17, 17 + len(name), label)])
            for name, label in names
        )

    gold = corpus("Mary John Susan Peter Alice David", "Paris Berlin Spain Tokyo Kenya Boston")
    vermeil.train(gold, tmp_path, vectors="distilbert/distilroberta-base")
    test = corpus("Robert Linda Thomas Karen", "Madrid Brazil Chicago Norway")
    script = (
        "import json, sys; sys.modules.update(torch=None, tokenizers=None, huggingface_hub=None);"
        "import vermeil; model = vermeil.load(sys.argv[1]);"
        "print(json.dumps([s.label for text in sys.argv[2:] for s in model(text)]))"
    )
    run = run_python("-c", script, tmp_path, *test.texts)
    assert json.loads(run.stdout) == ["PER"] * 4 + ["LOC"] * 4

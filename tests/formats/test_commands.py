"""`convert`, `stats` and `split`."""

import sys

import pytest

import vermeil
from tests.formats.samples import GOLD, marked, saved
from vermeil import Document, Region, Span

TAGS = "Acme B-company\nhired O\nAda B-person\n\nIt O\nrained O\n\nin O\nOz I-other\n"


def test_labels_are_mapped_and_filtered_in_every_command(cli, tmp_path):
    saved(tmp_path, "in.conll", TAGS)
    cli(
        "convert",
        "in.conll",
        "-o",
        "out.jsonl",
        "--map",
        "company=ORG,person=PER",
        "--map",
        "other=O",
    )
    assert marked(vermeil.read(tmp_path / "out.jsonl")) == [
        [("Acme", "ORG"), ("Ada", "PER")],
        [],
        [],
    ]
    done = cli(
        "stats",
        "in.conll",
        "--map",
        "company=ORG",
        "--keep-label",
        "ORG",
        "--drop-label",
        "Typo",
        "--json",
    )
    assert done.json["labels"] == {"ORG": 1} and "Typo" in done.err
    cli("stats", "in.conll", "--map", "company", status=2)


def test_mapping_renames_the_asked_labels_too():
    document = Document("Ada", [Span(0, 3, "person")], asked=[Region(labels=["person", "other"])])
    corpus = vermeil.read([document], map_labels={"person": "PER"}, drop_labels=["other"])
    assert corpus.asked == [(Region(labels=["PER"]),)]


def test_stats(cli, tmp_path):
    saved(tmp_path, "in.conll", TAGS)
    saved(tmp_path, "raw.txt", "Nobody read this. Or this.\n")
    found = cli("stats", "in.conll", "raw.txt", "--json").json
    expected = {
        "documents": 4,
        "sentences": 5,
        "judged_sentences": 3,
        "spans": 3,
        "invalid_tag_sequences": 1,
        "schemes": ["iob2"],
        "entity_sentence_share": 2 / 3,
    }
    assert {key: found[key] for key in expected} == expected
    assert "66.7% of annotated" in cli("stats", "in.conll").out


def test_split_is_reproducible_and_keeps_layers_together(cli, tmp_path):
    documents = [Document(f"Text {n}.", [], f"d{n}", who) for n in range(50) for who in "ab"]
    parts = vermeil.split(documents, test=0.2, dev=5, seed=1)
    train, dev, test = (set(part.ids) for part in (parts.train, parts.dev, parts.test))
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (35, 5, 10, 50)
    assert set(vermeil.split(documents, seed=2).test.ids) != test
    vermeil.write(documents[::-1], tmp_path / "all.jsonl")
    cli("split", "all.jsonl", "-o", "parts", "--seed", 1)
    assert set(vermeil.read(tmp_path / "parts/test.jsonl").ids) == test
    assert (
        "none for training" in cli("split", "all.jsonl", "-o", "parts", "--test", 50, status=1).err
    )


def test_standard_output(cli, tmp_path):
    vermeil.write(GOLD[1:], tmp_path / "in.jsonl.gz")
    assert (
        cli("convert", "in.jsonl.gz", "-o", "-", "--to", "conll").out
        == "Nothing O\nhappened O\n. O\n\n"
    )


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "a.docx"],
        ["-o", "a", "--to", "pubmed"],
        ["-o", "a.conll", "--scheme", "x"],
        ["-o", "a.xmi", "--to", "bdocjs"],
    ],
)
def test_bad_usage(options, cli, tmp_path):
    vermeil.write(GOLD, tmp_path / "in.jsonl")
    cli("convert", "in.jsonl", *options, status=2)
    assert len(list(tmp_path.glob("[!.]*"))) == 1 and not list(tmp_path.glob("*.partial"))


def test_a_missing_extra_names_its_install_command(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cassis", None)
    vermeil.write(GOLD, tmp_path / "in.jsonl")
    message = cli("convert", "in.jsonl", "-o", "out/", "--to", "xmi", status=1).err
    assert 'pip install "dkpro-cassis>=' in message and "uv sync --extra xmi" in message

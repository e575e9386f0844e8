"""Input past each stated limit, at its real value, is refused within a cap on memory and time."""

import gzip
import importlib.util
import json
import re
import zipfile
import zlib
from pathlib import Path

import pytest

from tests.faults.processes import finish, start

pytestmark = pytest.mark.slow

MB = 1_000_000
PUBMED = "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article><ArticleTitle>"
ELEMENT = "<i>" + "x" * 9_999 + "</i>"
CONLLU = "1\t" + "a" * 999 + "\t_" * 7 + "\tNER=O\n"
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


def endless(opening, repeated, megabytes=1_200):
    """A small gzip file that unpacks to more than the cap on memory."""
    block = gzip.compress((repeated * (5 * MB // len(repeated))).encode())
    return gzip.compress(opening.encode()) + block * (megabytes // 5)


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("xl/workbook.xml" if path.suffix == ".xlsx" else "a.txt", bytes(101 * MB))


def refusal(*arguments):
    limits = {"DATA": 1_000 * MB, "CPU": 30, "FSIZE": 100 * MB}
    _, err = finish(start(*arguments, "-o", "out.jsonl", limits=limits), 1)
    assert not Path("out.jsonl").exists()
    return err


ENDLESS = {
    "line": ("a.jsonl", "jsonl", '{"text": "', "x", "line is longer than 50,000,000"),
    "text": ("a.txt", "text", "", "Some words.\n", "file is longer than 50,000,000"),
    "paragraph": ("a.txt", "paragraphs", "", "word " * 99 + "\n", "longer than 50,000,000"),
    "cell": ("a.csv", "csv", 'id,text\n1,"', "word " * 99 + "\n", "field limit .50000000"),
    "conll document": ("a.conll", "conll", "", "Ada B-PER\n", "longer than 100,000,000"),
    "conllu sentence": ("a.conllu", "conllu", "", CONLLU, "longer than 50,000,000"),
    "conllu document": ("a.conllu", "conllu", "# newdoc\n", CONLLU + "\n", "document is longer"),
    "pubtator document": (
        "a.txt",
        "pubtator",
        "1|t|A\n1\t0\t1\tA\tX\n",
        "1|a|" + "word " * 99 + "\n",
        "longer",
    ),
    "medline record": (
        "a.nbib",
        "medline",
        "PMID- 1\nAB  - A\n",
        " " * 6 + "a " * 99 + "\n",
        "longer",
    ),
    "tree": ("a.mrg", "penn", "(S ", "(NN " + "a" * 999 + ")\n", "longer than"),
    "one JSON value": ("a.json", "label-studio", "[\n", " " * 99 + "\n", "than 500,000,000"),
    "XML text": ("a.xml", "pubmed", PUBMED, "x", "[Tt]ext node"),
    "XML record": ("a.xml", "pubmed", PUBMED, ELEMENT, "longer than 100,000,000"),
    "XML file": ("a.xml", "gate-xml", "<GateDocument>", ELEMENT, "longer than 500,000,000"),
    "XML nesting": ("a.xml", "pubmed", PUBMED, "<i>", "depth"),
    "tree nesting": ("a.mrg", "penn", "", "(S\n", "more than 256 deep"),
}


@pytest.mark.parametrize("limit", ENDLESS)
def test_endless_input_is_refused(cli, limit):
    name, format, opening, repeated, message = ENDLESS[limit]
    Path(f"{name}.gz").write_bytes(endless(opening, repeated))
    err = refusal("convert", f"{name}.gz", "--from", format)
    assert f"Error: {name}.gz" in err and re.search(message, err), err


SMALL = {
    "a.jsonl": ('{"text": "a", "x": ' + "[" * MB + "]" * MB + "}", "depth|recursion"),
    "a.conll": ("Ada" + " O" * 2_000 + "\n", "more than 2,000 columns"),
    "a.xml": (f'<!DOCTYPE PubmedArticleSet [<!ENTITY e0 "ha">{ENTITIES}]>{PUBMED}&e12;', "ntity"),
}


@pytest.mark.parametrize("name", SMALL)
def test_nesting_columns_and_entities_are_limited(cli, name):
    content, message = SMALL[name]
    Path(name).write_text(content)
    assert re.search(f"Error: {name}.*({message})", refusal("convert", name))


@pytest.mark.parametrize(
    ("name", "needs"), [("a.zip", "zipfile"), ("a.xlsx", "python_calamine"), ("a.spacy", "spacy")]
)
def test_what_unpacks_to_too_much_is_refused(cli, name, needs):
    if not importlib.util.find_spec(needs):
        pytest.skip(f"{needs} is not installed")
    if needs == "spacy":
        Path(name).write_bytes(zlib.compress(bytes(101 * MB)))
    else:
        zipped(Path(name))
    assert "unpacks to more than 100,000,000 bytes" in refusal("convert", name)


def test_too_many_files_in_an_archive_are_refused(cli):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for number in range(11):
            archive.writestr(f"{number}.txt", "Ada left.")
    # A million files would take minutes to write, so this limit alone is lowered.
    first = "import vermeil.io.folders as folders; folders.MAX_ARCHIVE_MEMBERS = 10"
    assert "or 10 files" in finish(start("convert", "a.zip", "-o", "a.jsonl", first=first), 1)[1]


def test_too_many_labels_are_refused(cli):
    spans = ([{"start": 0, "end": 3, "label": f"L{n}"}] for n in range(20_000))
    lines = (json.dumps({"text": "Ada left.", "spans": own}) + "\n" for own in spans)
    Path("gold.jsonl").write_text("".join(lines))
    assert "20,000 labels, and a tagger takes at most 500" in refusal("train", "gold.jsonl")

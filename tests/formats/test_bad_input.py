"""Bad files get a message, and nothing outside the named input and output is touched."""

import random
import zipfile

import pytest

import vermeil
from tests.formats.samples import GOLD, STANDOFF, read_saved, saved, through
from vermeil import Document, InputError, VermeilError

PUBMED = (
    "<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article>"
    "<ArticleTitle>A {}</ArticleTitle></Article></MedlineCitation></PubmedArticle></PubmedArticleSet>"
)
DEBRIS = [
    b"",
    b"-1",
    b"99999999999999999999",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b"\t",
    b"\n",
    b"<",
    b"\xff",
    b"1.5",
    b"true",
]


def damaged(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.choice(DEBRIS) + content[at + rng.choice([0, 1, 1, 2, 8, 10_000]) :]


@pytest.mark.parametrize("format", [*STANDOFF, "conll", "conllu", "pubtator"])
def test_damage_gives_a_sound_corpus_or_a_message(format, tmp_path):
    through(format, GOLD, tmp_path)
    path = min(p for p in tmp_path.rglob("*.*") if p.is_file() and p.name != "TypeSystem.xml")
    content, rng, refused = path.read_bytes(), random.Random(0), 0
    for _ in range(25):
        path.write_bytes(damaged(content, rng))
        try:
            assert vermeil.read(path).first_offset_error() is None
        except VermeilError as error:
            refused += path.name in str(error)
    assert refused


def test_xml_loads_no_outside_entity_or_dtd(tmp_path):
    secret = saved(tmp_path, "secret.txt", "hidden")
    dtd = saved(tmp_path, "own.dtd", '<!ENTITY e "hidden">')
    for declaration in (f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]', f'SYSTEM "{dtd.as_uri()}"'):
        with pytest.raises(InputError, match="never loaded"):
            read_saved(
                tmp_path,
                "a.xml",
                f"<!DOCTYPE PubmedArticleSet {declaration}>" + PUBMED.format("&e;"),
            )
    own = '<!DOCTYPE PubmedArticleSet [<!ENTITY e "title">]>' + PUBMED.format("&e;")
    assert read_saved(tmp_path, "a.xml", own).texts == ["A title"]


def test_entity_expansion_and_nesting_are_limited(tmp_path):
    entities = '<!ENTITY e0 "ha">' + "".join(
        f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10)
    )
    for name, content in {
        "a.xml": f"<!DOCTYPE PubmedArticleSet [{entities}]>" + PUBMED.format("&e10;"),
        "b.xml": PUBMED.format("<i>" * 5000 + "</i>" * 5000),
        "c.jsonl": '{"text": "a", "x": ' + "[" * 5000 + "]" * 5000 + "}",
    }.items():
        with pytest.raises(InputError, match=name):
            read_saved(tmp_path, name, content)


def test_sizes_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr("vermeil.files.source.BLOCK_CHARACTERS", 10)
    monkeypatch.setattr("vermeil.files.source.MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 2: the line is longer than 100"):
        read_saved(tmp_path, "a.txt", "short\n" + "x" * 500, from_format="lines")
    monkeypatch.setattr("vermeil.files.limits.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "x" * 2000)
    with pytest.raises(InputError, match="unpacks to more than 1,000"):
        vermeil.read(tmp_path / "a.zip")


def test_ids_stay_inside_the_folder_and_come_back(tmp_path):
    ids = [
        "../up",
        str(tmp_path / "absolute"),
        "a\\b",
        ".",
        "CON",
        "README",
        "50%",
        "Same",
        "same~2",
    ]
    back, _ = through("text", [Document("x", id=name) for name in ids], tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["out"]
    assert sorted(back.ids) == sorted(ids)


def test_archive_members_stay_inside(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../" * 20 + str(tmp_path / "escaped.txt"), "Hello")
    assert vermeil.read(tmp_path / "a.zip").texts == ["Hello"]
    assert not (tmp_path / "escaped.txt").exists()


def test_no_other_file_is_replaced(cli, tmp_path):
    vermeil.write(GOLD, tmp_path / "gold.jsonl")
    mine = saved(tmp_path, "out/mine.ann", "precious")
    cli("convert", "gold.jsonl", "-o", "out/", "--to", "brat", status=1)
    assert list(mine.parent.iterdir()) == [mine]
    text = saved(tmp_path, "d.txt", "Ada left.\n")
    cli("convert", "d.txt", "-o", "d.ann", "--assume-outside", status=1)
    saved(tmp_path, "d.ann", "")
    cli("convert", "d.ann", "-o", "d.txt", status=1)
    assert text.read_text() == "Ada left.\n"

"""Raw text: tables, plain files, folders, archives and PubMed."""

import csv
import gzip
import json
import tarfile
import textwrap

import pytest

import vermeil
from tests.formats.samples import marked, read_saved, saved
from vermeil import Document, InputError

TEXTS = [
    "Él dijo “adiós”, y se marchó; ¿por qué?",
    'La señora Muñoz llegó "después"\ndel mediodía.',
]


def table(delimiter=",", header=("id", "text")):
    quoted = [text.replace('"', '""') for text in TEXTS]
    return delimiter.join(header) + f'\n1{delimiter}"{quoted[0]}"\n2{delimiter}"{quoted[1]}"\n'


@pytest.mark.parametrize(
    "content",
    [
        *map(table, ",;\t|"),
        table().replace("\n", "\r\n").encode("utf-8-sig"),
        table("\t").encode("utf-16"),
        table(";").encode("cp1252"),
        "Survey of 2020;\n;\n" + table(";", (" ID", "Text ")) + ";\n\n",
        "sep=;\n" + table(";"),
        gzip.compress(table().encode()),
    ],
)
def test_every_way_of_saving_a_table_gives_the_same(content, tmp_path):
    corpus = read_saved(tmp_path, "t.csv", content)
    assert (corpus.ids, corpus.texts) == (["1", "2"], TEXTS)


def test_fields_are_found_or_named(tmp_path):
    content = "PMID,Title,Abstract,Year\n5,A title.,Its body.,1999\n6,Alone.,NA,\n"
    first, second = read_saved(tmp_path, "t.csv", content)
    assert first == Document("A title.\nIts body.", id="5", extras={"Year": "1999"})
    assert second.text == "Alone."
    assert read_saved(tmp_path, "t.csv", "7,x y\n8,z\n", text_field="2", id_field="1").ids == [
        "7",
        "8",
    ]
    assert read_saved(tmp_path, "t.jsonl", {"k": 1, "body": "Hi"}, text_field="body", id_field="k")[
        0
    ] == Document("Hi", id="1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "found: a, b.*`text_field="),
        ("id,text\n1,one\n2,two, three\n", "line 3: .*3 cells"),
        ('id,text\n1,"never closed\n2,two\n', "line 2: .*Close each"),
    ],
)
def test_an_ambiguous_table_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_saved(tmp_path, "t.csv", content)


def test_bare_quotes_in_a_tsv_file_are_text(tmp_path):
    assert read_saved(tmp_path, "t.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open\n').texts == [
        '"Hi" she said',
        '"open',
    ]


def test_text_in_a_spreadsheet_is_never_a_formula(tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", "\t=x", "'=x", " =x"]
    vermeil.write([Document(text, id=text) for text in texts], tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").open(encoding="utf-8-sig", newline="")))
    assert [row[:2] for row in rows[1:]] == [["'" + text] * 2 for text in texts]
    assert vermeil.read(tmp_path / "t.csv").texts == texts


def test_excel(tmp_path):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in (["Export"], [], ["ID", "Text"], [1, TEXTS[0]], [], [2.0, TEXTS[1]]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    corpus = vermeil.read(tmp_path / "t.xlsx")
    assert (corpus.ids, corpus.texts) == (["1", "2"], TEXTS)


def test_hard_wrapped_text_is_not_cut_into_lines(tmp_path, caplog):
    sentence = "The cells were washed twice and then left in a warm buffer for about an hour."
    paragraph = textwrap.fill(" ".join([sentence] * 5), 60)
    assert read_saved(tmp_path, "a.txt", f"{paragraph}\n\n{paragraph}\n").texts == [paragraph] * 2
    assert "hard-wrapped" in caplog.text
    assert read_saved(tmp_path, "b.txt", f"{sentence}\n" * 3).texts == [sentence] * 3


@pytest.mark.parametrize(
    "text",
    [
        "sent by e-mail",
        "How are you doing ?",
        "Vitamin B",
        "Phase I trial\n\nIt went well in the end.",
        "by e-mail\nmy i-phone",
        "[{see}] 1",
    ],
)
def test_short_prose_is_not_taken_for_another_format(text, tmp_path):
    saved(tmp_path, "a.txt", text)
    assert vermeil.read(tmp_path).texts == [text]


def test_json_as_python_writes_it(tmp_path):
    content = '{"ID": 7.0, "Text": "NaN", "year": NaN, "spans": [[0.0, "3", "X"]]}\n'
    corpus = read_saved(tmp_path, "a.jsonl", content)
    assert (corpus.ids, marked(corpus)) == (["7"], [[("NaN", "X")]])
    vermeil.write(corpus, tmp_path / "list.json")
    assert json.loads((tmp_path / "list.json").read_text())[0]["year"] is None
    assert list(vermeil.read(tmp_path / "list.json")) == list(corpus)


def test_a_mixed_folder_and_its_archive(tmp_path, caplog):
    files = {
        "a.txt": "Ada left.", "a.ann": "T1\tPER 0 3\tAda\n", "b.txt": "Not\nyet read.", "README.md": "About",
        "annotation.conf": "[entities]", "sub/c.conll": "Bob B-PER\n", ".hidden": "x", "d.bin": b"\0\1\2",
    }  # fmt: skip
    for name, content in files.items():
        saved(tmp_path / "in", name, content)
    with tarfile.open(tmp_path / "in.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "in", "in")
    for name in ("in", "in.tar.gz"):
        corpus = vermeil.read(tmp_path / name)
        assert (corpus.ids, marked(corpus)) == (
            ["a", "b", None],
            [[("Ada", "PER")], None, [("Bob", "PER")]],
        )
    assert "passed over 3 other files" in caplog.text
    assert len(vermeil.read(sorted((tmp_path / "in").glob("a.*")))) == 1


def article(pmid, body):
    return (
        f'<PubmedArticle><MedlineCitation Status="x"><PMID Version="1">{pmid}</PMID><Article>{body}</Article>'
        "<CommentsCorrections><PMID>2</PMID></CommentsCorrections></MedlineCitation></PubmedArticle>"
    )


def test_pubmed_markup_books_revisions_and_deletions(tmp_path):
    abstract = (
        '<Abstract><AbstractText Label="AIM">Ca<sup>2+</sup> rose.</AbstractText>'
        "<CopyrightInformation>(c)</CopyrightInformation></Abstract>"
    )
    book = (
        "<PubmedBookArticle><BookDocument><PMID>4</PMID>"
        "<Book><BookTitle>A book</BookTitle></Book></BookDocument></PubmedBookArticle>"
    )
    titled = [article(n, f"<ArticleTitle>Old <i>{n}</i>.</ArticleTitle>") for n in (1, 2, 3)]
    update = (
        article(1, f"<ArticleTitle>New.</ArticleTitle>{abstract}")
        + '<DeleteCitation><PMID Version="1">3</PMID></DeleteCitation>'
    )
    for name, body in (("1.xml", "".join(titled) + book), ("2.xml", update)):
        saved(tmp_path, name, f"<PubmedArticleSet>{body}</PubmedArticleSet>")
    corpus = vermeil.read(tmp_path)
    assert list(zip(corpus.ids, corpus.texts, strict=True)) == [
        ("2", "Old 2."),
        ("4", "A book"),
        ("1", "New.\nAIM: Ca2+ rose."),
    ]


def test_medline(tmp_path):
    content = (
        "\r\nPMID- 1\r\nTI  - A long\r\n      title.\r\nAB  - One\r\n      \r\n      AB  - two.\r\n"
        "\r\nPMID- 2\r\nBTI - Book\r\n"
    )
    corpus = read_saved(tmp_path, "pubmed.txt", content)
    assert (corpus.ids, corpus.texts) == (["1", "2"], ["A long title.\nOne AB  - two.", "Book"])

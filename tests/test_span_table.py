"""Tables with one row for each span, written, edited as in a spreadsheet, and read back."""

import csv
import io
from pathlib import Path

import pytest

import vermeil
from vermeil import Corpus, Document, Region, Span
from vermeil.errors import InputError

FLU = "Zoë 😀 had avian flu.\r\nThe flu passed, and SEPT2 rose."
DOCUMENTS = [
    Document(
        FLU,
        [Span(16, 19, "Disease", 0.75), Span(26, 29, "Disease"), Span(42, 47, "Gene")],
        "007",
        extras={"ward": "=1+1", "label": "urgent"},
    ),
    Document(" =SUM(A1) _x0041_\x0b\tgout", [Span(1, 9, "Code", extras={"id": "C1"})], "b"),
    Document("Gout. Not read.", [Span(0, 4, "Disease")], "c", "ann", [Region(0, 5)]),
    Document("Nothing here.", [], "d"),
]
NEEDS = {"xlsx": ["openpyxl", "python_calamine"], "parquet": ["pyarrow"]}


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def saved(rows, delimiter=","):
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    Path("edited.csv").write_bytes(buffer.getvalue().encode())
    return "edited.csv"


def found(path, **reading):
    corpus = vermeil.read(path, **reading)
    return [(own.covered(span), span.start, span.label) for own in corpus for span in own.spans]


@pytest.fixture
def rows():
    vermeil.convert(DOCUMENTS[0], "spans.csv", per_span=True)
    return rows_of("spans.csv")


def test_each_span_has_a_row_with_its_context(cli):
    vermeil.write(DOCUMENTS, "in.jsonl")
    cli("convert", "in.jsonl", "--per-span", "-o", "spans.csv")
    assert Path("spans.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = rows_of("spans.csv")
    assert [row["phrase"] for row in rows] == ["flu", "flu", "SEPT2", "'=SUM(A1)", "Gout"]
    first = ["007", "flu", "Disease", "16", "19", "0.75", "Zoë 😀 had avian flu."]
    assert list(rows[0].values())[:7] == first
    assert (rows[0]["ward"], rows[0]["source_label"]) == ("'=1+1", "urgent")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_a_table_reads_back(suffix):
    for module in NEEDS.get(suffix, ()):
        pytest.importorskip(module)
    written = vermeil.convert(DOCUMENTS, f"spans.{suffix}", per_span=True)
    back = list(vermeil.read(f"spans.{suffix}"))
    kept = DOCUMENTS if suffix == "xlsx" else DOCUMENTS[:3]
    assert [(d.id, d.text, d.spans, d.annotator, d.asked) for d in back] == [
        (d.id, d.text, d.spans, d.annotator, d.asked) for d in kept
    ]
    assert back[0].extras == {"ward": "=1+1", "source_label": "urgent"}
    assert (back[0].spans[0].score, back[1].spans[0].extras) == (0.75, {"id": "C1"})
    assert ("no row for 1 document" in "".join(written.losses)) == (suffix != "xlsx")


def test_a_workbook_holds_no_formula():
    openpyxl = pytest.importorskip("openpyxl")
    vermeil.convert(DOCUMENTS, "spans.xlsx", per_span=True)
    cells = [cell for row in openpyxl.load_workbook("spans.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}


def test_a_table_survives_sorting_and_a_spreadsheet_s_conversions(rows):
    rows[0]["score"], rows[2]["phrase"] = "0,75", "02-Sep"
    for row in rows:
        row["text"] = row["text"].replace("\r\n", "\n")
    expected = [("flu", 16, "Disease"), ("flu", 25, "Disease"), ("SEPT2", 41, "Gene")]
    assert found(saved(rows[::-1], ";")) == expected


@pytest.mark.parametrize(
    ("edit", "first"),
    [
        ({"label": "Virus"}, ("flu", 16, "Virus")),
        ({"phrase": "avian flu"}, ("avian flu", 10, "Disease")),
        ({"start": "10"}, ("avian flu", 10, "Disease")),
        ({"phrase": "Zoë", "label": "Person"}, ("Zoë", 0, "Person")),
        ({"start": "", "end": ""}, ("flu", 16, "Disease")),
        ({"text": ""}, ("flu", 16, "Disease")),
        ({"label": "O"}, ("flu", 26, "Disease")),
        ({"label": ""}, ("flu", 26, "Disease")),
    ],
)
def test_a_correction_is_followed(rows, edit, first):
    rows[0] |= edit
    assert found(saved(rows))[0] == first


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"phrase": "measles"}, "'measles' is not in the text"),
        ({"phrase": "Zoë", "start": "10"}, "offsets were changed"),
        ({"start": "x"}, "not an offset"),
        ({"text": FLU.replace("rose", "fell")}, "differs a little"),
        ({"text": "", "id": "other"}, "has no text"),
    ],
)
def test_a_correction_that_is_unclear_names_its_row(rows, edit, cause):
    rows[1] |= edit
    with pytest.raises(InputError, match=f"row 3.*{cause}"):
        vermeil.read(saved(rows))


def test_a_comment_column_stays_with_its_spans(rows):
    edited = [row | {"comment": own} for row, own in zip(rows, ["sure", "", "no"], strict=True)]
    spans = vermeil.read(saved(edited))[0].spans
    assert [span.extras for span in spans] == [{"comment": "sure"}, None, {"comment": "no"}]


def test_a_long_document_is_not_repeated_whole():
    text = "".join(f"Case {n:04} had gout today. " for n in range(1000))
    document = Document(text, [Span(at + 14, at + 18, "D") for at in range(0, len(text), 260)], "a")
    vermeil.convert(document, "spans.csv", per_span=True)
    rows = rows_of("spans.csv")
    assert max(len(row["text"]) for row in rows) < 5000
    back = vermeil.read(saved(rows[::-1]))[0]
    assert (back.id, back.text, back.spans) == ("a", text, document.spans)
    gap = rows[50]["text_start"]
    parts = vermeil.read(saved([row for row in rows if row["text_start"] != gap]))
    assert len(parts) == 2 and parts.texts[0] == text[: int(gap)]
    assert {own.covered(span) for own in parts for span in own.spans} == {"gout"}


def phrase_table(*lines):
    Path("phrases.csv").write_text("\n".join(["Text,Phrase,Label", *lines]), "utf-8")
    return "phrases.csv"


def test_phrases_are_found_as_people_type_them():
    path = phrase_table(
        "Adam met Ada.,Ada,PER",
        '"Crohn’s\ndisease",crohn\'s disease,D',
        "Adam met Ada.,“Adam”,PER",
        "flu and flu,flu,D",
        "flu and flu,flu,D",
        "It rained.,,",
    )
    assert [own[:2] for own in found(path)] == [
        ("Adam", 0),
        ("Ada", 9),
        ("Crohn’s\ndisease", 0),
        ("flu", 0),
        ("flu", 8),
    ]
    assert vermeil.read(path)[-1].spans == ()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Adam left.,Ada,PER", "is not in the text"),
        ("flu and flu,flu,D", "occurs 2 times.*0, 8"),
        ("Bo left.,Bo,", "no label"),
        ("Bo left.,,PER", "no phrase"),
    ],
)
def test_a_missing_or_ambiguous_phrase_names_its_row(line, cause):
    path = phrase_table('"Cy\nleft.",Cy,PER', line)
    with pytest.raises(InputError, match=f"phrases.csv, row 3.*{cause}"):
        vermeil.read(path)
    assert found(path, skip_bad_spans=True) == [("Cy", 0, "PER")]


def test_shards_and_other_extensions(cli):
    vermeil.write(Corpus.of(DOCUMENTS), "in.jsonl")
    cli("convert", "in.jsonl", "--per-span", "--jobs", "1", "-o", "out/")
    assert len(rows_of("out/in.csv")) == 5
    with pytest.raises(vermeil.UsageError, match="xlsx"):
        vermeil.convert("in.jsonl", "out.conll", per_span=True)


def test_stats_lists_the_most_frequent_entities(cli):
    path = phrase_table(
        "flu and flu,flu,D", "flu and flu,flu,D", "gout flu,gout,D", "gout flu,flu,D"
    )
    listed = [(own.text, own.mentions, own.documents) for own in vermeil.stats(path).entities["D"]]
    assert listed == [("flu", 3, 2), ("gout", 1, 1)]
    assert cli("stats", path, "--top", 1).out.splitlines()[-1].split() == ["D", "flu", "3", "2"]


def test_an_occurrence_inside_a_longer_span_is_not_meant_and_stray_spaces_do_not_matter():
    path = phrase_table("avian flu or flu,flu,D", "avian flu or flu ,avian flu,D")
    assert found(path) == [("avian flu", 0, "D"), ("flu", 13, "D")]

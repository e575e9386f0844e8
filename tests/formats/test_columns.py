"""CoNLL and CoNLL-U as they come."""

import pytest

import vermeil
from tests.formats.samples import marked, read_saved, saved
from vermeil import InputError, Region

ROWS = [
    ("Zoë", "NNP", "B-PER"),
    ("Müller", "NNP", "I-PER"),
    (",", ",", "O"),
    ("#1", "CD", "O"),
    (),
    ("Köln", "NNP", "B-LOC"),
    ("wächst", "VBZ", "O"),
]
MARKED = [[("Zoë Müller", "PER")], [("Köln", "LOC")]]


def columns(separator=" ", rows=ROWS):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        *(columns(separator) for separator in (" ", "\t", "   ", ",", ";", "|")),
        columns().replace("\n", "\r\n").encode("utf-8-sig"),
        columns().encode("utf-16"),
        columns().replace("B-PER", "b-per").replace("I-PER", "i-per").replace(" O", " o"),
        columns().replace("B-PER", "I-PER").replace("B-LOC", "I-LOC"),
        columns().replace("I-PER", "L-PER").replace("B-LOC", "U-LOC"),
        columns().replace("B-", "").replace("I-", ""),
        "\n\n# a comment here\n" + columns().replace("\n\n", "\n \n\n").rstrip(),
        "Word\tPOS\tTag\n" + columns("\t"),
        "Sentence #;Word;POS;Tag\n"
        + columns(
            ";", [({0: "s1", 5: "s2"}.get(i, ""), *row) for i, row in enumerate(ROWS) if row]
        ),
    ],
)
@pytest.mark.parametrize("name", ["train.txt", "train.csv"])
def test_every_way_of_saving_gives_the_same(content, name, tmp_path):
    corpus = read_saved(tmp_path, name, content)
    assert (corpus.texts, marked(corpus)) == (["Zoë Müller , #1", "Köln wächst"], MARKED)


def test_the_last_tag_column_is_the_default(tmp_path):
    path = saved(tmp_path, "a.conll", "Ada NNP B-NP B-PER\nleft VBD B-VP O\n")
    assert marked(vermeil.read(path)) == [[("Ada", "PER")]]
    assert marked(vermeil.read(path, column=3)) == [[("Ada", "NP"), ("left", "VP")]]
    with pytest.raises(InputError, match="from 2 to 4"):
        vermeil.read(path, column=7)


def test_a_matrix_of_annotators_gives_layers(tmp_path):
    corpus = read_saved(tmp_path, "m.txt", "Ada B-PER ? O\nleft O ? ?\n\nBob ? B-PER ?\n")
    assert corpus.annotators == ["column-2", "column-4", "column-3"]
    assert corpus.asked == [None, (Region(0, 3),), None]


@pytest.mark.parametrize(("line", "cause"), [("left VBD O", "3 columns"), ("left X-", "not a tag")])
def test_a_bad_line_is_named(line, cause, tmp_path):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_saved(tmp_path, "a.conll", f"Ada B-PER\nBob B-PER\n{line}\nit O\n")


def test_documents_are_whole_across_blocks(tmp_path, monkeypatch):
    content = ("-DOCSTART- -X- O\n\n" + columns() + "\n") * 7
    whole = list(read_saved(tmp_path, "a.conll", content))
    monkeypatch.setattr("vermeil.files.source.BLOCK_CHARACTERS", 30)
    assert len(whole) == 7 and list(vermeil.read(tmp_path / "a.conll")) == whole


def test_utf8_far_into_an_ascii_file_is_still_utf8(tmp_path):
    assert read_saved(tmp_path, "a.txt", ("x" * 999 + "\n") * 4300 + "Zoë\n").texts[-1] == "Zoë"


def test_conllu_surface_tokens_and_tags_in_misc(tmp_path):
    rows = [
        ("1-2", "Zum", "_"),
        ("1", "Zu", "NER=O"),
        ("2", "dem", "NER=O"),
        ("3", "FBI", "NER=B-ORG|SpaceAfter=No"),
        ("3.1", "geht", "_"),
        ("4", "!", "NER=O"),
    ]
    lines = "".join(f"{n}\t{form}" + "\t_" * 7 + f"\t{misc}\n" for n, form, misc in rows)
    corpus = read_saved(tmp_path, "a.txt", "# newdoc id = n1\n" + lines)
    assert (corpus.ids, corpus.texts, marked(corpus)) == (["n1"], ["Zum FBI!"], [[("FBI", "ORG")]])


def test_conllu_plus_without_ids_has_hash_tokens(tmp_path):
    content = (
        "# global.columns = FORM CONLL:NER X:NP LEMMA\n#yes\tO\tB-NP\t#yes\nAda\tB-PER\t*\tada\n"
    )
    assert marked(read_saved(tmp_path, "a.conllup", content, column="conll:ner")) == [
        [("Ada", "PER")]
    ]
    assert marked(vermeil.read(tmp_path / "a.conllup")) == [[("#yes", "NP")]]

"""Bytes become the right text, or a message says why they cannot."""

import gzip
import json

import pytest

import vermeil
from tests.formats.samples import read_saved, saved
from vermeil import InputError, UsageError
from vermeil.files import decoding
from vermeil.files.source import Source

TEXT = "Zoë met José in São Paulo."
RECORDS = {
    "jsonl": {"text": TEXT, "spans": [{"start": 16, "end": 25, "label": "LOC"}]},
    "doccano": {"text": TEXT, "label": [[16, 25, "LOC"]]},
    "prodigy": {"text": TEXT, "answer": "accept", "spans": []},
    "label-studio": {"data": {"text": TEXT}},
    "bdocjs": {"text": TEXT, "annotation_sets": {}},
    "bioc-json": {"id": "1", "passages": [{"offset": 0, "text": TEXT}]},
}


def line_of(record):
    return json.dumps(record, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("name", ["t.jsonl", "t.data"])
@pytest.mark.parametrize("kind", RECORDS)
@pytest.mark.parametrize("first", ["utf-8", "cp1252"])
def test_json_is_never_guessed_at(name, kind, first, tmp_path):
    line = line_of(RECORDS[kind])
    content = line.encode(first) * 3 + line.encode("cp1252")
    with pytest.raises(InputError, match=f"line {4 if first == 'utf-8' else 1}: .*`encoding="):
        read_saved(tmp_path, name, content, from_format=kind)
    corpus = read_saved(tmp_path, name, content, from_format=kind, encoding="windows-1252")
    assert corpus.texts == [TEXT] * 4


@pytest.mark.parametrize("text", ["Un café.", "北京是一个大城市。", "A real \ufffd stays é."])
def test_a_stray_byte_does_not_garble_the_rest(text, tmp_path):
    content = text.encode() + b"\nHe said \x93no\x94.\n"
    with pytest.raises(InputError, match=r"line 2: .*not valid UTF-8.*`encoding="):
        read_saved(tmp_path, "t.txt", content)
    assert read_saved(tmp_path, "t.txt", content, encoding="cp1252").texts == [
        text,
        "He said “no”.",
    ]


@pytest.mark.parametrize("old", ["cp1252", "mac_roman", "utf-16-be"])
def test_the_named_encoding_leaves_unicode_files_alone(old, tmp_path):
    for encoding in (old, "utf-8", "utf-8-sig", "utf-16"):
        saved(tmp_path, f"{encoding}.txt", TEXT.encode(encoding))
    saved(tmp_path, "z.txt", b"Plain.")
    assert vermeil.read(tmp_path, encoding=old).texts == [TEXT] * 4 + ["Plain."]


@pytest.mark.parametrize("encoding", ["utf-16-le", "iso2022_jp", "koi8-r"])
def test_a_named_encoding_applies_even_if_its_bytes_are_ascii(encoding, tmp_path):
    content = "Москва".encode(encoding)
    assert read_saved(tmp_path, "t.txt", content, encoding=encoding).texts == ["Москва"]


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis"])
def test_the_named_encoding_looks_past_a_long_ascii_start(encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", 64)
    content = ("Plain.\n" * 19 + "東京は大きい。\n").encode(encoding)
    assert read_saved(tmp_path, "t.txt", content, encoding="sjis").texts[-1] == "東京は大きい。"


@pytest.mark.parametrize(
    ("declared", "encoding"),
    [("UTF-8", "utf-8"), ("UTF-8", "cp1252"), ("ISO-8859-2", "iso-8859-2"), ("UTF-16", "utf-16")],
)
def test_the_named_encoding_is_only_for_xml_that_needs_it(declared, encoding, tmp_path):
    content = (
        f'<?xml version="1.0" encoding="{declared}"?><collection><document><id>1</id>'
        "<passage><offset>0</offset><text>Košice</text></passage></document></collection>"
    ).encode(encoding)
    assert read_saved(tmp_path, "t.xml", content, encoding="windows-1252").texts == ["Košice"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("It costs £5.", "cp1252"),
        ("He said “no” – twice.", "cp1252"),
        (TEXT, "cp1252"),
        ("Москва большой город.", "cp1251"),
        ("나는 서울에서 갔다.", "cp949"),
    ],
)
def test_a_sure_guess_is_used_and_named_once(text, encoding, tmp_path, caplog):
    assert read_saved(tmp_path, "t.txt", text.encode(encoding)).texts == [text]
    assert caplog.text.count("t.txt to be in") == 1


def test_a_guess_is_named_for_files_that_are_not_corpora(tmp_path, caplog):
    assert Source(saved(tmp_path, "guide.md", TEXT.encode("cp1252")), {}).whole_text() == TEXT
    assert "guide.md to be in windows-1252" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("5 µg at 37 °C", "cp1252"),
        ("Il est allé à Paris.", "cp1252"),
        ("Erdoğan İzmir'de", "cp1254"),
    ],
)
def test_an_unsure_guess_is_refused(text, encoding, tmp_path):
    with pytest.raises(InputError, match=r"line 1: .*not valid UTF-8.*which encoding.*`encoding="):
        read_saved(tmp_path, "t.txt", text.encode(encoding))
    assert vermeil.read(tmp_path / "t.txt", encoding=encoding).texts == [text]


@pytest.mark.parametrize("text", ["Plain", TEXT])
def test_a_charset_that_the_text_quotes_is_only_text(text, tmp_path):
    text = f"<meta charset=windows-1251> {text}"
    assert read_saved(tmp_path, "t.jsonl", line_of({"text": text})).texts == [text]


@pytest.mark.parametrize("name", ["latin-99", "base64"])
def test_an_unknown_encoding_is_refused(name, tmp_path):
    with pytest.raises(UsageError, match="`encoding="):
        read_saved(tmp_path, "t.txt", TEXT, encoding=name)


def test_the_umbc_test_file_is_windows_1252(shared):
    path = shared / "data/umbc/finin.test.gz"
    assert Source(path, {}).whole_text() == gzip.decompress(path.read_bytes()).decode("cp1252")

"""Reading opens, identifies and decodes a file once."""

import gzip
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import vermeil
from vermeil.files import decoding
from vermeil.io import detection, labels, reading

ROWS = "Ada B-PER\nleft O\nLeeds B-LOC\n\n"


@pytest.fixture
def calls(monkeypatch):
    counts = Counter()

    def count(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: counts.update([name]) or function(*a, **k))

    count(Path, "open")
    count(decoding, "detect_encoding")
    count(detection, "_detect_format")
    return counts


def test_each_small_file_of_a_folder_is_opened_and_decoded_once(tmp_path, calls):
    for number in range(3):
        (tmp_path / f"{number}.txt.gz").write_bytes(gzip.compress(ROWS.encode()))
    vermeil.read(tmp_path)  # loading the kernels opens files too
    calls.clear()
    assert len(vermeil.Corpus.concat(vermeil.read_batches(tmp_path)).spans) == 6
    assert calls == {"open": 3, "detect_encoding": 3, "_detect_format": 3}


@pytest.mark.parametrize("size", [2**15 - 1, 2**15, 2**15 + 1, 2**16])
def test_a_file_is_read_whole_on_either_side_of_the_buffer_sizes(tmp_path, monkeypatch, size):
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", 2**15 + 1)
    text = ("Ada left Leeds. " * size)[: size - 1] + "!"
    (tmp_path / "text.txt").write_text(text)
    assert vermeil.read(tmp_path)[0].text == text


def write_rounds(folder):
    """Two files of 60 documents, of which only the second was asked about places."""
    person, place = vermeil.Span(0, 3, "PER"), vermeil.Span(9, 14, "LOC")
    for name, spans in (("a", [person]), ("b", [person, place])):
        texts = (f"Ada left Leeds on day {n} of round {name}. " * 50 for n in range(60))
        vermeil.write([vermeil.Document(text, spans) for text in texts], folder / f"{name}.jsonl")
    return [folder / "a.jsonl", folder / "b.jsonl"]


@pytest.mark.parametrize(("room", "reads"), [(10**6, [1, 1]), (150_000, [1, 2]), (0, [2, 2])])
def test_convert_reads_again_only_what_does_not_fit_in_memory(tmp_path, monkeypatch, room, reads):
    files, names, read_file = write_rounds(tmp_path), [], reading._read_file
    monkeypatch.setattr(labels, "_MAX_HELD_CHARACTERS", room)
    monkeypatch.setattr(
        reading,
        "_read_file",
        lambda source, notes: names.append(source.path) or read_file(source, notes),
    )
    written = vermeil.convert(files, tmp_path / "both.jsonl")
    assert [names.count(file) for file in files] == reads
    assert len(written.notes) == 1 and "not asked about LOC" in written.notes[0]
    both = vermeil.read(tmp_path / "both.jsonl")
    assert both.asked == [(vermeil.Region(labels=["PER"]),)] * 60 + [None] * 60


def test_each_workbook_is_parsed_once(tmp_path, monkeypatch):
    calamine = pytest.importorskip("python_calamine")
    document = vermeil.Document("Ada left.", [vermeil.Span(0, 3, "PER")])
    files, parsed, workbook = (
        [tmp_path / "a.xlsx", tmp_path / "b.xlsx"],
        [],
        calamine.CalamineWorkbook,
    )
    for file in files:
        vermeil.convert(document, file, per_span=True)
    counting = SimpleNamespace(
        from_filelike=lambda stream: parsed.append(1) or workbook.from_filelike(stream)
    )
    monkeypatch.setattr(calamine, "CalamineWorkbook", counting)
    assert len(vermeil.read(files).spans) == len(parsed) == 2

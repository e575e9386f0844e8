"""Reading opens, identifies and decodes a file once."""

import gzip
from collections import Counter
from pathlib import Path

import pytest

import vermeil
from vermeil.files import decoding
from vermeil.io import detection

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

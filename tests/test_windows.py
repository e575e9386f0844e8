"""What differs on Windows, as far as another system can simulate it."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import vermeil
from vermeil import Document, Span


@pytest.mark.slow
def test_pipes_get_utf8_whatever_the_locale(tmp_path):
    vermeil.write([Document("北京", [Span(0, 2, "地点")])], tmp_path / "a.jsonl")

    def run(*arguments):
        command = [sys.executable, "-m", "vermeil", *arguments]
        windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
        return subprocess.run(command, cwd=tmp_path, env=windows, capture_output=True, check=False)

    assert "地点" in run("stats", "a.jsonl").stdout.decode()
    assert "北é" in run("北é").stderr.decode()


def test_wildcards_are_expanded_without_a_shell(cli):
    folder = Path("texts [1]")
    folder.mkdir()
    for name in ("b.txt", "a.txt", ".hidden.txt", "c.md"):
        (folder / name).write_text(f"Text of {name}")
    cli("convert", "texts [1]/*.txt", "-o", "all.jsonl")
    assert list(vermeil.read("all.jsonl").texts) == ["Text of a.txt", "Text of b.txt"]
    assert len(vermeil.read("texts [1]/?.*")) == 3
    assert "no such file" in cli("stats", "*.conll", status=1).err
    assert "replace the input" in cli("convert", "*.jsonl", "-o", "all.jsonl", status=1).err


def test_each_file_that_a_wildcard_matches_is_an_annotator(cli):
    for name in ("ann", "bob"):
        vermeil.write([Document("Ada left.", [Span(0, 3, "PER")])], f"{name}.jsonl")
    assert (
        cli("agree", "*.jsonl", "--json").json
        == cli("agree", "ann.jsonl", "bob.jsonl", "--json").json
    )


@pytest.fixture
def open_files_are_busy(monkeypatch):
    """Refuse to rename, replace or delete a file that is open, or a folder that holds one."""

    def guarded(function):
        def call(*paths, **options):
            places = [Path(path).resolve() for path in paths]
            for file in psutil.Process().open_files():
                if any(map(Path(file.path).is_relative_to, places)):
                    error = PermissionError(13, "Access is denied", os.fspath(paths[0]))
                    error.winerror = 5
                    raise error
            return function(*paths, **options)

        return call

    for name in ("rename", "replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def test_no_open_file_is_replaced_or_deleted(cli, open_files_are_busy):
    vermeil.write([Document("Ada left.", [Span(0, 3, "PER")])], "a.jsonl")
    for label in ("A", "B"):
        for output, to in (("out.jsonl", "jsonl"), ("shards/", "jsonl"), ("brat", "brat")):
            cli("convert", "a.jsonl", "-o", output, "--to", to, "--map", f"PER={label}")
            assert vermeil.read(output).labels == [label]
    with Path("out.jsonl").open("rb"):
        said = cli("convert", "a.jsonl", "-o", "out.jsonl", status=1).err
    assert "out.jsonl: Access is denied. If another program has it open" in said
    assert vermeil.read("out.jsonl").labels == ["B"]

"""Two runs aimed at one output."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.faults.processes import (
    contents,
    finish,
    is_writing,
    leftovers,
    start,
    write_texts,
)
from tests.sample import GOLD
from vermeil.errors import InputError
from vermeil.files import output
from vermeil.files.output import atomic_folder

_HALT_BEFORE_FINISHING = """
import os, signal, sys
halted = []
def hook(event, details):
    if event == "os.rename" and os.path.basename(details[0]) == "new" and not halted:
        halted.append(True)
        os.kill(os.getpid(), signal.SIGSTOP)
sys.addaudithook(hook)
"""


@contextmanager
def nearly_done(*arguments):
    """A run that has written its first file but not named it. It ends well after the block."""
    process = start(*arguments, first=_HALT_BEFORE_FINISHING)
    try:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        yield
    finally:
        process.send_signal(signal.SIGCONT)
    finish(process)


@pytest.mark.slow
def test_the_later_to_finish_a_file_wins_whole(cli):
    write_texts("texts", 2, 5)
    with nearly_done("convert", "texts/part0.jsonl", "-o", "out.jsonl"):
        cli("convert", "texts/part1.jsonl", "-o", "out.jsonl")
        assert '"1-0"' in Path("out.jsonl").read_text() and is_writing()
    assert Path("out.jsonl").read_text() == cli("convert", "texts/part0.jsonl", "-o", "-").out
    assert not leftovers()


@pytest.mark.slow
def test_the_later_to_finish_a_model_wins_whole(cli):
    cli("train", GOLD, "--seed", 1, "-o", "expected")
    with nearly_done("train", GOLD, "--seed", 1, "-o", "out"):
        cli("train", GOLD, "--seed", 2, "-o", "out")
        assert contents("out") != contents("expected")
    assert contents("out") == contents("expected") and not leftovers()


@pytest.mark.slow
def test_runs_with_the_same_settings_share_a_folder(cli):
    write_texts("texts", 3, 5)
    with nearly_done("convert", "texts", "-o", "out/"):
        cli("convert", "texts", "-o", "out/")
    cli("convert", "texts", "-o", "expected/")
    assert contents("out") == contents("expected") and not leftovers()


@pytest.mark.slow
def test_a_run_with_other_settings_waits_its_turn(cli):
    write_texts("texts", 3, 5)
    with nearly_done("convert", "texts", "-o", "out/"):
        second = start("convert", "texts", "-o", "out/", "--assume-outside")
        assert "waiting for a run with other settings" in second.stderr.readline()
        assert not contents("out")
    finish(second)
    cli("convert", "texts", "-o", "expected/", "--assume-outside")
    assert contents("out") == contents("expected")


@pytest.mark.parametrize("can_swap", [True, False])
def test_folders_written_at_once_are_never_mixed(tmp_path, monkeypatch, can_swap):
    if not can_swap:
        monkeypatch.setattr(output, "_try_exchange", lambda one, other: False)
    monkeypatch.setattr(output, "_MAX_SYNCED_FILES", 0)

    def write(number):
        with atomic_folder(tmp_path / "out", lambda path: path.name in "ab") as folder:
            for name in "ab":
                (folder / name).write_text(str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(100)))
    written = contents(tmp_path)
    assert written.keys() == {"out/a", "out/b"} and written["out/a"] == written["out/b"]
    assert not leftovers(tmp_path)


def test_a_file_added_to_the_folder_meanwhile_is_not_lost(tmp_path):
    (tmp_path / "out").mkdir()
    with (
        pytest.raises(InputError, match="would be lost"),
        atomic_folder(tmp_path / "out", lambda path: path.name == "ours"),
    ):
        (tmp_path / "out" / "notes").write_text("mine")
    assert contents(tmp_path) == {"out/notes": b"mine"}

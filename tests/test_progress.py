"""Progress bars, on a simulated terminal and clock."""

import gzip
import io
import sys
import time
from contextlib import nullcontext
from itertools import accumulate
from types import SimpleNamespace

import pytest

import vermeil
from vermeil import execution, feedback
from vermeil.io import corpora


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("total", "shown"), [(4, "25%  0:00:50 elapsed, 0:01:50 left"), (None, " 1  0:00:50 elapsed\n")]
)
def test_a_bar_with_a_total_counts_down_from_its_first_step(monkeypatch, total, shown):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(feedback, "time", clock)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    with feedback.progress("Training", total) as advance:
        clock.now = 40
        advance(1)
        clock.now = 50
    assert shown in sys.stderr.getvalue()


def test_a_stream_advances_through_the_bytes_of_its_files(tmp_path, monkeypatch):
    totals, steps = [], []
    monkeypatch.setattr(
        execution, "progress", lambda _, total: totals.append(total) or nullcontext(steps.append)
    )
    line = b'{"text": "%s"}\n' % (b"word " * 2000)
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"]
    files[0].write_bytes(line * 300)
    files[1].write_bytes(gzip.compress(line * 300, 0))
    vermeil.convert(files, tmp_path / "out.jsonl")
    assert totals == [sum(file.stat().st_size for file in files)]
    done = [amount / totals[0] for amount in accumulate(steps)]
    assert len(done) >= 4 and 0.99 < done[-1] <= 1
    assert done == pytest.approx([(n + 1) / len(done) for n in range(len(done))], abs=0.15)


def test_reading_advances_through_the_bytes_of_all_the_files(tmp_path, monkeypatch):
    totals, steps = [], []
    monkeypatch.setattr(
        corpora, "progress", lambda _, total: totals.append(total) or nullcontext(steps.append)
    )
    files = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    for file in files:
        file.write_bytes(b'{"text": "%s", "spans": []}\n' % (b"word " * 2000) * 200)
    vermeil.merge(files, method="union")
    assert totals == [sum(file.stat().st_size for file in files)]
    assert len(steps) >= 4 and 0.99 < sum(steps) / totals[0] <= 1


def test_a_bar_appears_before_the_first_step_ends(monkeypatch):
    monkeypatch.setattr(feedback, "_BAR_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with feedback.progress("Aligning"):
        deadline = time.monotonic() + 30
        while "Aligning" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
        assert "Aligning" in terminal.getvalue()
    assert sys.stderr is terminal

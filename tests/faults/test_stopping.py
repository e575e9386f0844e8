"""Killed, interrupted, or cut off from its reader."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.faults.processes import (
    ALWAYS_PROCESSES,
    contents,
    finish,
    is_writing,
    leftovers,
    start,
    wait_for,
    write_texts,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "what",
    ["file", "shards", "model", "model-by-renames", "edited-file", "edited-shard", "edited-folder"],
)
def test_a_kill_at_any_step_leaves_the_old_or_the_new_and_a_rerun_clears_up(what, tmp_path):
    root = str(Path(__file__).parents[2])
    path = os.pathsep.join([root, *filter(None, [os.environ.get("PYTHONPATH")])])
    subprocess.run(
        [sys.executable, "-m", "tests.faults.every_step", what],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        check=True,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_it_quietly_with_the_earlier_result_intact(number, model):
    write_texts("texts", 1, 40_000)
    Path("out.jsonl").write_text("earlier")
    heed = f"import signal; signal.signal({int(number)}, signal.SIG_DFL)"  # even under nohup
    process = start("tag", model, "texts", "-o", "out.jsonl", "-j", 2, first=heed)
    wait_for(is_writing, process)
    os.killpg(process.pid, number)
    assert finish(process, 128 + number) == ("", "")
    assert Path("out.jsonl").read_text() == "earlier" and not leftovers()


@pytest.mark.parametrize("module", ["typer", "numba"])
def test_it_is_quiet_when_stopped_while_loading_even_inside_a_finaliser(module, model):
    first = f"""
import os, signal, sys, time
class Stopper:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)
def hook(event, details):
    if event == "import" and details[0] == {module!r}:
        Stopper()
        time.sleep(100)
sys.addaudithook(hook)
"""
    write_texts("texts", 1, 1)
    assert finish(start("tag", model, "texts", "-o", "out.jsonl", first=first), 143) == ("", "")


def test_workers_end_with_their_parent_and_a_rerun_keeps_finished_shards(cli, model):
    write_texts("texts", 8, 2_000)
    arguments = ["tag", model, "texts", "-o", "out/", "--json"]
    process = start(*arguments, "-j", 2, first=ALWAYS_PROCESSES)
    wait_for(lambda: list(Path("out").glob("*.jsonl")), process)
    process.kill()
    finish(process, -signal.SIGKILL)  # the workers share its standard error, so this awaits them
    finished = contents("out")
    assert 0 < len(finished) < 8 and leftovers()

    rerun = cli(*arguments, "-j", 1)
    assert f"Kept {len(finished)} finished shard" in rerun.err and not leftovers()
    fresh = cli("tag", model, "texts", "-o", "fresh/", "--json", "-j", 1)
    assert rerun.out == fresh.out.replace("fresh/", "out/")
    assert contents("out") == contents("fresh")


def workers_of(process):
    children = psutil.Process(process.pid).children()
    return [child for child in children if "--process-name" in child.cmdline()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("moment", ["starting", "working"])
def test_a_signal_ends_worker_processes_quietly(cli, number, moment):
    write_texts("texts", 8, 10_000)
    heed = f"import signal; signal.signal({int(number)}, signal.SIG_DFL)\n{ALWAYS_PROCESSES}"
    process = start("convert", "texts", "-o", "out/", "--to", "conll", "-j", 2, first=heed)
    wait_for(lambda: len(workers_of(process)) == 2, process)
    time.sleep(0.1)
    if moment == "working":
        wait_for(is_writing, process)
    os.killpg(process.pid, number)
    assert finish(process, 128 + number) == ("", "") and not leftovers()


def test_a_script_needs_no_main_guard_and_its_output_stays_its_own(cli):
    write_texts("texts", 4, 100)
    Path("script.py").write_text(
        f"""{ALWAYS_PROCESSES}
import os
from vermeil.execution import stream
parent = os.getpid()
def transform(batch):
    print("chatter", flush=True)
    return batch, {{"elsewhere": int(os.getpid() != parent)}}
print(stream("texts", transform, "out/", {{}}, {{}}, title="", jobs=2).sums["elsewhere"])
"""
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "4\n" and done.stderr.count("chatter") == 4


def test_a_worker_that_is_killed_is_reported(cli):
    write_texts("texts", 4, 100)
    process = start("convert", "texts", "-o", "out/", "-j", 2, first=ALWAYS_PROCESSES)
    wait_for(lambda: workers_of(process), process)[0].kill()
    assert "A worker process was killed" in finish(process, 1)[1]
    assert not leftovers()


def test_a_rerun_clears_the_temporary_copy_of_a_killed_run(cli, tmp_path):
    (tmp_path / "temporary").mkdir()
    options = {"stdin": subprocess.PIPE, "env": {"TMPDIR": "temporary"}}
    killed = start("convert", "-", "-o", "out.jsonl", **options)
    (copy,) = wait_for(lambda: list(Path("temporary").glob("*/copy")), killed)
    assert copy.parent.stat().st_mode & 0o077 == 0
    killed.kill()
    finish(killed, -signal.SIGKILL)
    rerun = start("convert", "-", "-o", "out.jsonl", **options)
    rerun.stdin.write('{"text": "Ada left."}\n')
    finish(rerun)
    assert not list(Path("temporary").iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        ["convert", "texts", "-o", "-"],
        ["convert", "texts", "-o", "out.jsonl", "--json"],
        ["--help"],
    ],
)
def test_a_closed_pipe_ends_it_quietly(cli, arguments):
    write_texts("texts", 1, 1_000)
    reading, writing = os.pipe()
    os.close(reading)
    process = start(*arguments, stdout=writing)
    os.close(writing)
    assert finish(process, 141)[1] == ""

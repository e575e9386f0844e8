"""Kills a command before each of its changes to the file system in turn, and reports the damage.

Run as `python -m tests.faults.every_step WHAT` in an empty folder. It forks, so that hundreds of
runs pay for one start.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import pytest

import vermeil
from tests.faults.processes import contents, leftovers, write_texts
from tests.sample import GOLD
from vermeil.files import output
from vermeil.taggers import storage

_CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.link", "fcntl.flock")


def killed_at(step, work):
    """Whether `work` got as far as its `step`-th change."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    steps = count()

    def hook(event, details):
        changes = event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if changes and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    work()
    os._exit(0)


def states(earlier, work):
    """What each kill leaves, with the results before and after."""
    work()
    after = contents("out")
    shutil.rmtree("out")
    earlier()
    before = contents("out")
    assert before and all(before[name] != after[name] for name in before)
    for step in count():
        earlier()
        assert contents("out") == before
        if not killed_at(step, work):
            assert step > 5
            return
        yield contents("out"), before, after
        work()
        assert contents("out") == after and not leftovers(), step


def converting(target):
    write_texts("texts", 2, 3)
    write_texts("others", 2, 2)
    for left, before, after in states(
        lambda: vermeil.convert("others", target, jobs=1),
        lambda: vermeil.convert("texts", target, jobs=1),
    ):
        assert left.keys() == before.keys()
        assert all(left[name] in (before[name], after[name]) for name in left)
        if left not in (before, after):
            with pytest.raises(vermeil.InputError, match="has not finished"):
                vermeil.read("out")
    assert not list(Path().rglob(".vermeil-backups"))


def replacing_an_edit(target, edited, to_format=None):
    write_texts("texts", 1, 2)

    def work():
        vermeil.convert("texts", target, to_format=to_format, jobs=1)

    def backups():
        return [path.read_text() for path in Path().glob(f"**/.vermeil-backups/**/{edited.name}")]

    for step in count():
        shutil.rmtree("out", ignore_errors=True)
        work()
        edited.write_text("mine")
        if not killed_at(step, work):
            assert step > 5
            return
        assert "mine" in (edited.read_text(), *backups()), step
        work()
        assert backups() == ["mine"] and not leftovers(), step


def saving(can_swap):
    one, other = (vermeil.train(vermeil.read(GOLD)[:n]) for n in (2, 3))
    if not can_swap:
        output._try_exchange = lambda one, other: False
    gaps = 0
    for left, before, after in states(
        lambda: storage.save(one, "out/model"), lambda: storage.save(other, "out/model")
    ):
        if not (left or can_swap):  # between two renames: the next run puts it back, then fails
            gaps += 1
            try:
                with output.atomic_folder("out/model", Path.is_file):
                    raise KeyboardInterrupt
            except KeyboardInterrupt:
                left = contents("out")
        assert left in (before, after)
    assert can_swap or gaps


if __name__ == "__main__":
    {
        "file": lambda: converting("out/all.jsonl.gz"),
        "shards": lambda: converting("out/"),
        "edited-file": lambda: replacing_an_edit("out/a.jsonl", Path("out/a.jsonl")),
        "edited-shard": lambda: replacing_an_edit("out/", Path("out/part0.jsonl")),
        "edited-folder": lambda: replacing_an_edit("out/b/", Path("out/b/0-0.txt"), "brat"),
        "model": lambda: saving(True),
        "model-by-renames": lambda: saving(False),
    }[sys.argv[1]]()

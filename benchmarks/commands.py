"""How every command grows: a small input, then ten times its size in each direction that it has.

A command is measured as a whole process on one core, and its Python function in a copy of a warm
process, which leaves start-up out. Times are CPU seconds. A ratio that rounds to more
than ten is flagged with `!`.
`tasks push` and `pull` wait on a server, and `demo` and `reproduce` take no input of the user's.
"""

import ctypes
import gc
import logging
import os
import pickle
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import vermeil
from benchmarks.command_inputs import Inputs, Size
from benchmarks.common import VERMEIL, measure, parser
from vermeil.results import Table
from vermeil.workflows.annotation import ReviewSession

_FACTOR = 10
# The small input of each direction, and the fields of it that grow.
DIRECTIONS = {
    "tokens": (Size(), ["documents"]),
    "length": (Size(), ["length"]),
    "labels": (Size(), ["labels"]),
    "annotators": (Size(length=10, annotators=50), ["annotators"]),
    "crowd": (Size(400, 1, annotators=50, readers=3), ["documents", "annotators"]),
    "terms": (Size(terms=10_000), ["terms"]),
    "files": (Size(100, 4, files=100), ["documents", "files"]),
}
_TEXT = "tokens length labels"
_LAYERS = f"{_TEXT} annotators crowd"

# Stops `annotate` as soon as its page is ready.
_UNTIL_READY = """
import subprocess, sys
with subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True) as server:
    if not any(line.startswith("Open ") for line in server.stderr):
        sys.exit("The page was never served.")
    server.terminate()
    server.communicate()
"""


@dataclass(frozen=True)
class Job:
    """A command and the same in Python. Both write only to the folder `out`."""

    directions: str
    arguments: str
    function: Callable[[], object]


def _start_loop() -> None:
    with vermeil.AnnotationLoop(
        "raw.jsonl", "out/work", gold="seed.jsonl", rules="terms.csv"
    ) as loop:
        loop.next()


def _start_review() -> None:
    with ReviewSession("a.jsonl", "out/work", "answers.jsonl") as review:
        review.next()


def _merge() -> object:
    return vermeil.merge(
        "crowd.jsonl",
        "out/m.jsonl",
        disputes="out/d.jsonl",
        most_disputes=10**6,
        report="out/r.html",
    )


JOBS = {
    "train": Job(
        _TEXT, "train gold.jsonl -o out/model", lambda: vermeil.train("gold.jsonl", "out/model")
    ),
    "tag": Job(
        f"{_TEXT} terms",
        "tag model raw.jsonl --rules terms.csv -o out/t.jsonl",
        lambda: vermeil.tag("model", "raw.jsonl", "out/t.jsonl", rules="terms.csv", jobs=1),
    ),
    "adjust": Job(
        "terms",
        "adjust model --rules terms.csv -o out/model",
        lambda: vermeil.adjust("model", "out/model", rules="terms.csv"),
    ),
    "evaluate": Job(
        _TEXT,
        "evaluate gold.jsonl a.jsonl b.jsonl --report out/r.html",
        lambda: vermeil.evaluate("gold.jsonl", "a.jsonl", "b.jsonl", report="out/r.html"),
    ),
    "silver": Job(
        _TEXT,
        "silver raw.jsonl --gold seed.jsonl -o out/s",
        lambda: vermeil.silver("raw.jsonl", "out/s", gold="seed.jsonl", jobs=1),
    ),
    "silver-terms": Job(
        "terms",
        "silver raw.jsonl --member gazetteer:terms.csv -o out/s",
        lambda: vermeil.silver("raw.jsonl", "out/s", members=["gazetteer:terms.csv"], jobs=1),
    ),
    "preempt": Job(
        _TEXT,
        "preempt raw.jsonl --gold seed.jsonl -o out/p.jsonl --report out/r.html",
        lambda: vermeil.preempt(
            "raw.jsonl", "out/p.jsonl", gold="seed.jsonl", report="out/r.html", jobs=1
        ),
    ),
    "select": Job(
        _TEXT,
        "select raw.jsonl --gold seed.jsonl --budget 5000 -o out/s.jsonl --report out/r.html",
        lambda: vermeil.select(
            "raw.jsonl", "out/s.jsonl", gold="seed.jsonl", budget=5000, report="out/r.html", jobs=1
        ),
    ),
    "annotate": Job(
        f"{_TEXT} terms",
        "annotate raw.jsonl --gold seed.jsonl --rules terms.csv --port 0 --no-browser -o out/work",
        _start_loop,
    ),
    "review": Job(
        _TEXT,
        "annotate a.jsonl --review answers.jsonl --port 0 --no-browser -o out/work",
        _start_review,
    ),
    "export": Job(
        _TEXT,
        "tasks export raw.jsonl --gold seed.jsonl --to label-studio -o out/b",
        lambda: vermeil.tasks.export("raw.jsonl", "out/b", to="label-studio", gold="seed.jsonl"),
    ),
    "import": Job(
        _TEXT,
        "tasks import results.json --batch batch --follow-up out/b -o out/j.jsonl",
        lambda: vermeil.tasks.import_(
            "results.json", "out/j.jsonl", batch="batch", follow_up="out/b"
        ),
    ),
    "merge": Job(
        _LAYERS,
        "merge crowd.jsonl -o out/m.jsonl --disputes out/d.jsonl --most-disputes 1000000 "
        "--report out/r.html",
        _merge,
    ),
    "merge-gold": Job(
        "tokens length",
        "merge crowd.jsonl --gold disputes.jsonl -o out/m.jsonl",
        lambda: vermeil.merge("crowd.jsonl", "out/m.jsonl", gold="disputes.jsonl"),
    ),
    "agree": Job(
        _LAYERS,
        "agree crowd.jsonl --report out/r.html",
        lambda: vermeil.agree("crowd.jsonl", report="out/r.html"),
    ),
    "audit": Job(
        _TEXT,
        "audit a.jsonl -o out/f.jsonl --report out/r.html",
        lambda: vermeil.audit("a.jsonl", "out/f.jsonl", report="out/r.html"),
    ),
    "correct": Job(
        "tokens length",
        "correct a.jsonl --answers answers.jsonl -o out/c.jsonl",
        lambda: vermeil.correct("a.jsonl", "out/c.jsonl", answers="answers.jsonl"),
    ),
    "convert": Job(
        f"{_TEXT} files",
        "convert parts -o out/c.conll",
        lambda: vermeil.convert("parts", "out/c.conll", jobs=1),
    ),
    "stats": Job(_TEXT, "stats gold.jsonl", lambda: vermeil.stats("gold.jsonl")),
    "split": Job(_TEXT, "split gold.jsonl -o out/s", lambda: vermeil.split("gold.jsonl", "out/s")),
    "view": Job(
        _LAYERS, "view crowd.jsonl -o out/v.html", lambda: vermeil.view("crowd.jsonl", "out/v.html")
    ),
    "study": Job(
        "tokens length",
        "study features gold.jsonl --repeats 1 -o out/s",
        lambda: vermeil.study("features", "gold.jsonl", "out/s", repeats=1, jobs=1),
    ),
}


@dataclass(frozen=True)
class Costs:
    function_seconds: float
    function_megabytes: float  # beyond what the warm process held
    output_kilobytes: float
    command_seconds: float = 0
    command_megabytes: float = 0


# A smaller cost is mostly noise, so a ratio divides by at least this.
_FLOORS = Costs(0.05, 20, 1, 0.5, 100)


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _run_function(job: Job) -> Costs:
    _empty_output()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Memory that an earlier job freed would be reused unseen.
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    gc.freeze()  # The benchmark's own corpora are no part of the job.
    held, began = _megabytes("VmRSS"), time.process_time()
    str(job.function())  # The summary is part of the work.
    seconds, peak = time.process_time() - began, _megabytes("VmHWM")
    written = sum(path.stat().st_size for path in Path("out").rglob("*") if path.is_file())
    return Costs(seconds, peak - held, written / 1024)


def _in_child(function: Callable[[], object]) -> object:
    """Call a function in a copy of this process, whose peak memory is its own."""
    with tempfile.TemporaryFile() as result:
        if not (child := os.fork()):
            try:
                pickle.dump(function(), result)
                result.flush()
            except BaseException as error:
                sys.excepthook(type(error), error, error.__traceback__)
            os._exit(0)
        os.waitpid(child, 0)
        result.seek(0)
        return pickle.load(result)


def _empty_output() -> None:
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()


class Runner:
    """Measures jobs in a folder for each size of input."""

    def __init__(self, data: Path, work: Path, with_commands: bool):
        self.work, self.with_commands, self.warm = work, with_commands, set()
        self.inputs = cache(lambda size: Inputs(data, size))
        self.costs = cache(self._measure)

    def _measure(self, name: str, size: Size) -> Costs:
        job, folder = JOBS[name], self.work / "-".join(map(str, astuple(size)))
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            self.inputs(size).write(*re.split("[ :]", job.arguments))
            if name not in self.warm:
                self.warm.add(name)
                _run_function(job)
            costs = _in_child(lambda: _run_function(job))
            if not self.with_commands:
                return costs
            _empty_output()
            wrapper = (sys.executable, "-c", _UNTIL_READY) if "--port" in job.arguments else ()
            cost = measure(*wrapper, *VERMEIL, *job.arguments.split())
        return replace(costs, command_seconds=cost.cpu_seconds, command_megabytes=cost.megabytes)


def _cells(small: float, large: float, floor: float) -> list[str]:
    ratio, digits = round(large / max(small, floor), 1), 2 if floor < 1 else 0
    return (
        [f"{large:,.{digits}f}", f"{'! ' * (round(ratio) > _FACTOR)}{ratio}"]
        if large
        else ["-", "-"]
    )


def main() -> None:
    arguments = parser(__doc__, list(JOBS))
    arguments.add_argument("--directions", nargs="+", choices=DIRECTIONS, default=DIRECTIONS)
    arguments.add_argument("--no-commands", action="store_true", help="measure only the functions")
    arguments.add_argument("--scale", type=int, default=1, help="multiplies the text, up to 7")
    arguments.add_argument("--keep", type=Path, help="a folder in which the inputs stay")
    options = arguments.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    rows = []
    with tempfile.TemporaryDirectory() as work:
        runner = Runner(
            options.data.resolve(), (options.keep or Path(work)).resolve(), not options.no_commands
        )
        for name in options.only:
            for direction in (d for d in JOBS[name].directions.split() if d in options.directions):
                small, growing = DIRECTIONS[direction]
                scaled = "length" if direction == "length" else "documents"
                small = replace(small, **{scaled: getattr(small, scaled) * options.scale})
                large = replace(small, **{key: getattr(small, key) * _FACTOR for key in growing})
                costs = map(
                    astuple, (runner.costs(name, small), runner.costs(name, large), _FLOORS)
                )
                rows.append([name, direction, *(c for own in map(_cells, *costs) for c in own)])
                print(*rows[-1], file=sys.stderr, flush=True)
    titles = ("Function s", "MB", "Output KB", "Command s", "MB")
    print("The costs at ten times the size, each with its ratio to the small input's.")
    print(Table(["Job", "Direction", *(t for own in titles for t in (own, "x"))], rows, left=2))


if __name__ == "__main__":
    main()

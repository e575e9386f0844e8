"""Every command and its Python function, on an input and on one ten times its size.

The text is the Spanish CoNLL-2002 training set and the mixed raw text of `texts`. Commands are
timed as whole processes on one core, and functions in a process that is already warm.
`tasks push` and `pull` wait on a server, and `tasks import` is timed in `benchmarks.crowd`.
"""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.texts import write_raw
from vermeil.results import Table

_SENTENCES, _RAW_TOKENS, _STREAM_TOKENS = 600, 20_000, 1_000_000
_LAYERS = ["a.jsonl", "b.jsonl", "c.jsonl"]
_ONE = {"jobs": 1}

# The input whose size matters, the command line, and the same in Python.
JOBS: dict[str, tuple[str, str, Callable[[], object]]] = {
    "train": ("gold", "gold.jsonl -o out", lambda: vermeil.train("gold.jsonl", "out")),
    "tag": (
        "stream",
        "model stream.jsonl -o out.jsonl",
        lambda: vermeil.tag("model", "stream.jsonl", "out.jsonl", **_ONE),
    ),
    "evaluate": (
        "gold",
        "gold.jsonl a.jsonl b.jsonl",
        lambda: vermeil.evaluate("gold.jsonl", "a.jsonl", "b.jsonl"),
    ),
    "silver": (
        "raw",
        "raw.jsonl --gold seed.jsonl -o out",
        lambda: vermeil.silver("raw.jsonl", "out", gold="seed.jsonl", **_ONE),
    ),
    "preempt": (
        "stream",
        "stream.jsonl --model sieve -o out.jsonl",
        lambda: vermeil.preempt("stream.jsonl", "out.jsonl", model="sieve", **_ONE),
    ),
    "select": (
        "raw",
        "raw.jsonl --gold seed.jsonl --budget 5000 -o out.jsonl",
        lambda: vermeil.select("raw.jsonl", "out.jsonl", gold="seed.jsonl", budget=5000, **_ONE),
    ),
    "tasks export": (
        "raw",
        "raw.jsonl --to label-studio --label PER -o out",
        lambda: vermeil.tasks.export("raw.jsonl", "out", to="label-studio", labels=["PER"]),
    ),
    "merge": (
        "gold",
        "a.jsonl b.jsonl c.jsonl -o out.jsonl",
        lambda: vermeil.merge(_LAYERS, "out.jsonl"),
    ),
    "agree": ("gold", "a.jsonl b.jsonl c.jsonl", lambda: vermeil.agree(_LAYERS)),
    "audit": ("gold", "gold.jsonl -o out.jsonl", lambda: vermeil.audit("gold.jsonl", "out.jsonl")),
    "convert": (
        "stream",
        "stream.jsonl -o out.conll",
        lambda: vermeil.convert("stream.jsonl", "out.conll"),
    ),
    "stats": ("stream", "stream.jsonl", lambda: vermeil.stats("stream.jsonl")),
    "split": ("gold", "gold.jsonl -o out", lambda: vermeil.split("gold.jsonl", "out")),
    "view": (
        "gold",
        "a.jsonl b.jsonl c.jsonl -o out.html",
        lambda: vermeil.view(_LAYERS, "out.html"),
    ),
    "study": (
        "gold",
        "features gold.jsonl --repeats 1 -o out",
        lambda: vermeil.study("features", "gold.jsonl", "out", repeats=1, **_ONE),
    ),
}


def _prepare(data: Path, scale: int) -> dict[str, int]:
    """Write the inputs to the current folder, and return their sizes in tokens."""
    spanish = corpora.load("spanish", data)
    gold, seed = spanish.train[: _SENTENCES * scale], spanish.dev[:200]
    vermeil.write(gold, "gold.jsonl")
    vermeil.write(seed, "seed.jsonl")
    for n, name in enumerate(_LAYERS):
        kept = np.random.default_rng(n).random(len(gold.spans)) < 0.8
        vermeil.write(replace(gold, spans=gold.spans[kept]), name)
    vermeil.train(spanish.dev, "model")
    vermeil.preempt(spanish.test.unannotated(), gold=seed, save="sieve")
    raw = write_raw(data, _RAW_TOKENS * scale, Path("raw.jsonl"))
    return {
        "gold": len(gold.tokens),
        "raw": raw,
        "stream": write_raw(data, _STREAM_TOKENS * scale, Path("stream.jsonl")),
    }


def _timed(function: Callable[[], object]) -> float:
    shutil.rmtree("out", ignore_errors=True)
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def main() -> None:
    options = parser(__doc__, list(JOBS)).parse_args()
    data, rows = options.data.resolve(), {name: [name] for name in options.only}
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as work:
            os.chdir(work)
            tokens = _prepare(data, scale)
            for name, row in rows.items():
                size, arguments, function = JOBS[name]
                seconds = min(_timed(function) for _ in range(2 if scale == 1 else 1))
                shutil.rmtree("out", ignore_errors=True)
                cost = measure(*VERMEIL, *name.split(), *arguments.split())
                row += [
                    tokens[size],
                    f"{cost.seconds:.1f}",
                    f"{seconds:.2f}",
                    round(cost.megabytes),
                ]
    for row in rows.values():
        row += [f"{float(row[7]) / float(row[3]):.1f}", f"{row[8] / row[4]:.2f}"]
    print(
        Table(
            ["", *["Tokens", "Command s", "Function s", "MB"] * 2, "Time x", "Memory x"],
            list(rows.values()),
        )
    )


if __name__ == "__main__":
    main()

"""Whether `silver`'s printed interval holds the test F1, for each shape of gold."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson

import vermeil
from benchmarks import gold_shapes
from benchmarks.common import parser
from vermeil.feedback import muted
from vermeil.results import Table

Row = dict[str, Any]
MODELS = ("student", "gold_only")


def run(shape: str, seed: int, data: Path, raw_characters: int | None, jobs: int | None) -> Row:
    """One draw. Successive seeds take the corpora in turn."""
    name = gold_shapes.CORPORA[seed % len(gold_shapes.CORPORA)]
    with muted():
        draw = gold_shapes.draw(name, shape, seed, data, raw_characters)
        raw = draw.raw.unannotated()
        result = vermeil.silver(raw, gold=draw.gold, test=draw.test, seed=seed, jobs=jobs).to_json()
    row = {"shape": shape, "corpus": name, "seed": seed, "shipped": result["shipped"]}
    for model in MODELS:
        estimate = (result["estimate"] or {}).get(model, {})
        row[model] = {key: estimate.get(key) for key in ("f1", "interval", "held_out_f1")}
        row[model]["test"] = result["test"][model]["f1"]
    return row


def summary(rows: list[Row]) -> list[object]:
    """The figures for both models' intervals together, and the F1 lost by the choice between them."""
    lost = [
        max(row[model]["test"] for model in MODELS) - row[row["shipped"].replace("-", "_")]["test"]
        for row in rows
    ]
    given = [row[model] for row in rows for model in MODELS if row[model]["interval"]]
    figures = ["-"] * 3
    if given:
        low, high, f1, test = np.array(
            [(*own["interval"], own["f1"], own["test"]) for own in given]
        ).T
        covered = int(((low <= test) & (test <= high)).sum())
        figures = [
            f"{covered} of {len(given)}",
            f"{100 * (high - low).mean():.1f}",
            f"{100 * (f1 - test).mean():+.1f}",
        ]
    return [len(rows), *figures, f"{100 * np.mean(lost):.1f}"]


def main() -> None:
    arguments = parser(__doc__, gold_shapes.SHAPES)
    arguments.add_argument("--draws", type=int, default=60, help="for each shape, over the corpora")
    arguments.add_argument("--raw-characters", type=int, help="by default, all of the raw text")
    arguments.add_argument("--keep", type=Path, help="a file of finished draws, to resume from")
    arguments.add_argument("--first-seed", type=int, default=12, help="lower ones were for tuning")
    arguments.add_argument("--jobs", type=int)
    options = arguments.parse_args()
    lines = options.keep.read_bytes().splitlines() if options.keep and options.keep.exists() else []
    done = {(row["shape"], row["seed"]): row for row in map(orjson.loads, lines)}
    seeds = range(options.first_seed, options.first_seed + options.draws)
    for seed in seeds:
        for shape in (shape for shape in options.only if (shape, seed) not in done):
            row = done[shape, seed] = run(
                shape, seed, options.data, options.raw_characters, options.jobs
            )
            if options.keep:
                with options.keep.open("ab") as file:
                    file.write(orjson.dumps(row) + b"\n")
    table = [[shape, *summary([done[shape, seed] for seed in seeds])] for shape in options.only]
    print(Table(["Gold", "Draws", "Covered", "Width", "Bias", "Lost by choice"], table))


if __name__ == "__main__":
    main()

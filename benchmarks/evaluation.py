"""`evaluate` and `agree` on a million tokens, beside seqeval and the krippendorff package."""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import VERMEIL, measure, parser
from vermeil.results import Table

TOKENS = 1_000_000
NOISE = 0.02

_READ = """
import sys
def read(path):
    rows = [[]]
    for line in open(path):
        if line.strip() and not line.startswith("-DOCSTART-"):
            rows[-1].append(line.split()[-1])
        elif rows[-1]:
            rows.append([])
    return rows
layers = [read(path) for path in sys.argv[1:]]
"""
SEQEVAL = f"""{_READ}
from seqeval.metrics import classification_report
print(classification_report(*layers, output_dict=True)["micro avg"]["f1-score"])
"""
KRIPPENDORFF = f"""{_READ}
from itertools import combinations
import krippendorff
from seqeval.metrics import f1_score
from sklearn.metrics import cohen_kappa_score
numbers = {{}}
values = [[numbers.setdefault(t[2:], len(numbers)) for row in rows for t in row] for rows in layers]
for a, b in combinations(range(len(layers)), 2):
    f1_score(layers[a], layers[b]), cohen_kappa_score(values[a], values[b])
print(krippendorff.alpha(values, level_of_measurement="nominal"))
"""


def write_layers(data: Path, folder: Path) -> list[Path]:
    """CoNLL-2003's training file, repeated to a million tokens, and two copies with tags changed."""
    with gzip.open(data / "conll2003/eng.train.gz", "rt") as stream:
        rows = [line.split() for line in stream]
    rows *= -(-TOKENS // sum(map(bool, rows)))
    tags = sorted({row[-1] for row in rows if row})
    paths = [folder / f"{name}.conll" for name in ("gold", "first", "second")]
    for seed, path in enumerate(paths):
        rng = random.Random(seed)
        with path.open("w") as stream:
            for row in rows:
                changed = seed and rng.random() < NOISE and row and row[0] != "-DOCSTART-"
                stream.write(
                    f"{row[0]} {rng.choice(tags) if changed else row[-1]}\n" if row else "\n"
                )
    return paths


def printed(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def main() -> None:
    arguments = parser(__doc__, ["speed", "equality"]).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_layers(arguments.data, Path(folder))
        jobs = [
            ("evaluate", files[:2], "f1", "seqeval", SEQEVAL),
            ("agree", files, "alpha", "krippendorff, scikit-learn, seqeval", KRIPPENDORFF),
        ]
        rows = []
        for name, paths, figure, peer_name, script in jobs:
            own, peer = (*VERMEIL, name, *paths, "--json"), (sys.executable, "-c", script, *paths)
            value = json.loads(printed(*own))[figure]  # also compiles the kernels
            if "equality" in arguments.only:
                print(f"{name}: {figure} {value:.8f}; {peer_name}: {float(printed(*peer)):.8f}")
            if "speed" in arguments.only:
                ours, theirs = measure(*own, repeats=2), measure(*peer, repeats=2)
                times = (ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)
                ratio = theirs.cpu_seconds / ours.cpu_seconds
                rows.append([name, peer_name, *(f"{n:.2f}" for n in (*times, ratio))])
        if rows:
            print(
                Table(["Command", "Peer", "Seconds", "Peer's", "Ratio", "CPU ratio"], rows, left=2)
            )


if __name__ == "__main__":
    main()

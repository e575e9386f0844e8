"""Merging without gold: accuracy, calibration, speed and scale, beside skweak and crowd-kit.

The peers run in an environment of their own, which `uv` makes, since skweak pins old libraries.
"""

import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import annotator_sets
from benchmarks.annotator_sets import COMMITTEES, SETS, AnnotatorSet
from benchmarks.common import VERMEIL, measure, parser
from vermeil import Corpus, Document, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.merging import METHODS, merge_layers
from vermeil.results import Table, percent
from vermeil.scoring import score

PEERS = ("skweak-vote", "skweak-hmm", "crowd-kit")
_TIMED = ("auto", "dawid-skene")
_RIVALS = (("auto", "skweak-hmm"), ("auto", "crowd-kit"), ("dawid-skene", "crowd-kit"))
_UV = "uv run --no-project --isolated --python 3.11 --with skweak==0.3.3 --with crowd-kit==1.4.2"
_RUNNER = (*_UV.split(), Path(__file__).with_name("merging_peers.py"))


def run_peer(name: str, layers: list[Corpus], cache: Path | None) -> tuple[Corpus, float]:
    """A peer's merged corpus, and the CPU seconds that it took."""
    texts = {line.id: line for layer in layers for line in layer}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "layers.jsonl"), cache or Path(folder, "result.json")
        if not target.exists():
            vermeil.write(Corpus.concat(layers), source)
            subprocess.run([*_RUNNER, name, source, target], check=True, capture_output=True)
        result = json.loads(target.read_text())
    merged = (
        Document(
            d.text, [Span(d.tokens[a][0], d.tokens[b - 1][1], label) for a, b, label in spans], d.id
        )
        for d, spans in zip(texts.values(), result["spans"], strict=True)
    )
    return Corpus.of(merged), result["seconds"]


def scored_part(merged: Corpus, gold: Corpus) -> Corpus:
    row = {id: row for row, id in enumerate(merged.ids)}
    return merged[[row[id] for id in gold.ids]]


def calibration_error(merged: Corpus, gold: Corpus) -> float:
    """Expected calibration error of the merged spans' scores, in ten equal bins."""
    pairs = zip(scored_part(merged, gold), gold, strict=True)
    scores, right = np.array([(s.score, s in g.spans) for m, g in pairs for s in m.spans]).T
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), scores - right)
    return float(np.abs(gaps).sum() / len(scores))


def accuracy(sets: dict[str, AnnotatorSet], with_peers: bool, cache: Path | None) -> str:
    results: dict[str, list[float]] = {}
    errors = []
    for name, own in sets.items():
        merged = {method: merge_layers(own.layers, method).corpus for method in METHODS}
        merged["vote --threshold 1"] = merge_layers(own.layers, "vote", threshold=1).corpus
        errors.append(calibration_error(merged["auto"], own.gold))
        for peer in PEERS if with_peers else ():
            stored = cache and cache / f"{name}-{len(own.gold)}-{peer}.json"
            merged[peer] = run_peer(peer, own.layers, stored)[0]
        for method, corpus in merged.items():
            results.setdefault(method, []).append(score(own.gold, scored_part(corpus, own.gold)).f1)
    rows = [[method, *map(percent, [*f1, np.mean(f1)])] for method, f1 in results.items()]
    rows.append(["auto: calibration error", *(f"{error:.3f}" for error in errors), ""])
    return str(Table(["exact span F1", *sets, "mean"], rows))


def committees(data: Path, tuning: bool) -> str:
    sets = {name: annotator_sets.load(name, data, tuning) for name in COMMITTEES}
    return accuracy(sets, with_peers=False, cache=None)


def ratings(sets: dict[str, AnnotatorSet]) -> str:
    """The mean error of the annotators' precision and recall, for those with at least 30 spans."""
    rows = []
    for name, own in sets.items():
        layers = [_judging(layer, own.gold) for layer in own.layers]
        real, *estimates = (
            np.array([(a.precision, a.recall) for a in rated.annotators if a.spans >= 30])
            for gold in (own.gold, None, own.gold[np.arange(0, len(own.gold), 10)])
            for rated in [merge_layers(layers, "union", gold=gold)]
        )
        for gold, estimate in zip(("none", "a tenth"), estimates, strict=True):
            error = (estimate - real)[np.isfinite(estimate).all(axis=1)]
            means = [*abs(error).mean(0), *error.mean(0)] if len(error) else [np.nan] * 4
            rows.append([name, gold, f"{len(error)} of {len(real)}", *map(percent, means)])
    return str(
        Table(["Set", "Gold", "Rated", "P error", "R error", "P bias", "R bias"], rows, left=2)
    )


def _judging(layer: Corpus, gold: Corpus) -> Corpus:
    return layer[np.isin(layer.ids, gold.ids)]


def pico(data: Path, tuning: bool) -> str:
    crowd, systems = annotator_sets.pico(data, tuning)
    systems = {f"published {name}": corpus for name, corpus in systems.items()}
    systems |= {method: merge_layers(crowd.layers, method).corpus for method in METHODS}
    tokens = segment(crowd.gold)

    def inside(corpus: Corpus) -> np.ndarray:
        change = np.zeros(len(tokens) + 1)
        for edge, step in zip(tokens.token_ranges(corpus.spans), (1, -1), strict=True):
            np.add.at(change, edge, step)
        return np.cumsum(change) > 0

    rows, truth = [], inside(crowd.gold)
    for name, corpus in systems.items():
        found = inside(own := scored_part(corpus, crowd.gold))
        both = (found & truth).sum()
        shares = (both / found.sum(), both / truth.sum(), 2 * both / (found.sum() + truth.sum()))
        rows.append([name, *map(percent, (*shares, score(crowd.gold, own, trim=True).f1))])
    return str(Table(["PICO", "token P", "token R", "token F1", "trimmed span F1"], rows))


def speed(sets: dict[str, AnnotatorSet], with_peers: bool) -> str:
    """Fitting and labelling in memory, in CPU seconds, with the kernels loaded."""
    rows = []
    for name, own in sets.items():
        ours = {method: _seconds(own.layers, method) for method in _TIMED}
        tokens = len(merge_layers(own.layers, "union").corpus.tokens)
        theirs = {peer: run_peer(peer, own.layers, None)[1] for peer in PEERS[1:] if with_peers}
        for method, peer in _RIVALS:
            seconds = (ours[method], theirs.get(peer, np.nan))
            rates = (f"{tokens / spent:,.0f}" for spent in seconds)
            rows.append([name, method, peer, *rates, f"{seconds[1] / seconds[0]:.1f}"])
    return str(Table(["Set", "Method", "Peer", "Tokens/s", "Peer's", "Ratio"], rows, left=3))


def processes(sets: dict[str, AnnotatorSet]) -> str:
    """Whole processes on one core, from the same file to a merged file, in CPU seconds."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # An environment that lasts keeps uv and the compiling of Python files off the clock.
        python, source = f"{folder}/peer/bin/python", f"{folder}/layers.jsonl"
        subprocess.run(["uv", "venv", "-q", "--python", "3.11", f"{folder}/peer"], check=True)
        install = ["uv", "pip", "install", "-q", "--python", python, "crowd-kit==1.4.2"]
        subprocess.run(install, check=True)
        merge = (*VERMEIL, "merge", source, "-o", f"{folder}/merged.jsonl", "--method")
        for name, own in sets.items():
            vermeil.write(Corpus.concat(own.layers), source)
            peer, *ours = (
                min(measure(*command).cpu_seconds for _ in range(4))
                for command in [
                    (python, _RUNNER[-1], "crowd-kit", source, f"{folder}/result.json"),
                    *((*merge, method) for method in _TIMED),
                ]
            )
            rows += [
                [name, method, f"{seconds:.2f}", f"{peer:.2f}", f"{peer / seconds:.1f}"]
                for method, seconds in zip(_TIMED, ours, strict=True)
            ]
    return str(Table(["Set", "Method", "Seconds", "crowd-kit's", "Ratio"], rows, left=2))


def _seconds(layers: list[Corpus], method: str) -> float:
    seconds = []
    for _ in range(2):
        fresh = [replace(layer) for layer in layers]  # without cached arrays
        began = time.process_time()
        merge_layers(fresh, method)
        seconds.append(time.process_time() - began)
    return min(seconds)


def scale(data: Path, sentences: int) -> str:
    """The whole command on five layers, which repeat CoNLL's sentences under new ids."""
    layers = annotator_sets.load("conll", data).layers
    chosen = ("BTC", "core_web_md", "geo_cased", "misc_detector", "wiki_cased")
    with tempfile.TemporaryDirectory() as folder:
        for layer in (layer for layer in layers if layer.name in chosen):
            plain = replace(layer, tokens=layer.tokens[:0])[np.arange(sentences) % len(layer)]
            vermeil.write(
                replace(plain, ids=list(map(str, range(sentences)))), f"{folder}/{layer.name}.jsonl"
            )
        files = sorted(Path(folder).iterdir())
        cost = measure(*VERMEIL, "merge", *files, "-o", f"{folder}/merged.jsonl")
    return (
        f"{sentences:,} sentences, five layers: {cost.seconds:.0f} s "
        f"({cost.cpu_seconds:.0f} s of CPU), {cost.megabytes / 1024:.2f} GB"
    )


def main() -> None:
    names = ("accuracy", "committees", "ratings", "pico", "speed", "processes", "scale")
    arguments = parser(__doc__, names)
    arguments.add_argument("--no-peers", action="store_true", help="leave skweak and crowd-kit out")
    arguments.add_argument("--cache", type=Path, help="a folder that keeps the peers' merged spans")
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments.add_argument("--tuning", action="store_true", help="use the development data")
    arguments.add_argument("--sentences", type=int, default=1_000_000, help="for scale")
    options = arguments.parse_args()
    wanted = options.sets if {"accuracy", "ratings", "speed", "processes"} & {*options.only} else ()
    sets = {name: annotator_sets.load(name, options.data, options.tuning) for name in wanted}
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    parts = {
        "accuracy": lambda: accuracy(sets, not options.no_peers, options.cache),
        "ratings": lambda: ratings(sets),
        "committees": lambda: committees(options.data, options.tuning),
        "pico": lambda: pico(options.data, options.tuning),
        "speed": lambda: speed(sets, not options.no_peers),
        "processes": lambda: processes(sets),
        "scale": lambda: scale(options.data, options.sentences),
    }
    for part in options.only:
        print(parts[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

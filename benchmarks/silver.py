"""What `silver` gains with its defaults: the score of the model that it ships, as a mean over seeds."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.texts import write_raw
from vermeil import Corpus
from vermeil.scoring import score


def genia(data: Path, seed: int) -> tuple[Corpus, Corpus, Corpus]:
    """10 gold and 490 raw abstracts from the first 500, and the other 1,499 for testing."""
    abstracts = vermeil.read(data / "genia/chunks.jsonl.gz")
    order = np.random.default_rng(seed).permutation(500)
    return abstracts[order[:10]], abstracts[order[10:]].unannotated(), abstracts[500:]


def chunks(options: argparse.Namespace, with_gold: bool, with_source: bool) -> None:
    source = options.data / "craft/chunks.conll.gz" if with_source else None
    rows = []
    for seed in range(options.seeds):
        gold, raw, test = genia(options.data, seed)
        result = vermeil.silver(
            raw,
            gold=gold if with_gold else None,
            source=source,
            trim=True,
            seed=seed,
            jobs=options.jobs,
        )
        models = [result.model, *([vermeil.train(gold, raw=raw, seed=seed)] if with_gold else [])]
        found = [score(test, model.tag(test), trim=True).labels for model in models]
        rows.append([100 * labels[label].f1 for labels in found for label in ("NP", "VP")])
        print(f"  seed {seed}: {np.round(rows[-1], 1)} {result.shipped}", flush=True)
    print(
        f"GENIA, gold={with_gold}, source={with_source}; NP, VP (then of the gold alone):",
        np.mean(rows, axis=0).round(1),
    )


def entities(
    options: argparse.Namespace,
    name: str,
    sentences: int,
    seeds: int,
) -> None:
    splits, rows = corpora.load(name, options.data), []
    for seed in range(seeds):
        gold, raw = corpora.draw_sentences(splits.train, sentences, seed)
        result = vermeil.silver(raw.unannotated(), gold=gold, seed=seed, jobs=options.jobs)
        models = (vermeil.train(gold, raw=raw.unannotated(), seed=seed), result.model)
        rows.append([100 * score(splits.test, model.tag(splits.test)).f1 for model in models])
        print(f"  seed {seed}: {np.round(rows[-1], 1)} {result.shipped}", flush=True)
    alone, shipped = np.mean(rows, axis=0)
    print(
        f"{name}, {sentences} sentences:",
        f"gold alone {alone:.1f}, silver {shipped:.1f} ({shipped - alone:+.1f})",
    )


def speed(data: Path, work: Path) -> None:
    gold, raw, _ = genia(data, 0)
    vermeil.write(gold, work / "gold.jsonl")
    vermeil.write(raw, work / "raw.jsonl")
    cost = measure(
        *VERMEIL,
        "silver",
        work / "raw.jsonl",
        "--gold",
        work / "gold.jsonl",
        "-o",
        work / "genia",
        cores=2,
    )
    print(f"GENIA, 10 + 490 abstracts: {cost.seconds:.0f} s, {cost.megabytes:.0f} MB")
    tokens = write_raw(data, 3_000_000, work / "text.jsonl")
    vermeil.train(gold, work / "plain")
    for name, model in (("student", work / "genia/model"), ("plain crf", work / "plain")):
        cost = measure(
            *VERMEIL, "tag", model, work / "text.jsonl", "-o", work / "out.jsonl", repeats=2
        )
        print(f"{name}: {tokens / cost.seconds:,.0f} tokens/s")


def scale(data: Path, work: Path) -> None:
    vermeil.write(
        corpora.draw_sentences(corpora.load("conll2003", data).train, 200, 0)[0],
        work / "gold.jsonl",
    )
    tokens = write_raw(data, 20_000_000, work / "raw.jsonl")
    cost = measure(
        *VERMEIL,
        "silver",
        work / "raw.jsonl",
        "--gold",
        work / "gold.jsonl",
        "-o",
        work / "large",
        cores=2,
    )
    print(f"{tokens:,} raw tokens: {cost.seconds:.0f} s, {cost.megabytes:.0f} MB")


def main() -> None:
    arguments = parser(__doc__, ["gold", "source", "both", "200", "2000", "speed", "scale"])
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--jobs", type=int)
    options = arguments.parse_args()
    for part in options.only:
        if part in ("gold", "source", "both"):
            chunks(options, with_gold=part != "source", with_source=part != "gold")
        elif part in ("200", "2000"):
            for name in ("conll2003", "dutch", "btc"):
                entities(options, name, int(part), options.seeds)
        else:
            with tempfile.TemporaryDirectory() as work:
                {"speed": speed, "scale": scale}[part](options.data, Path(work))


if __name__ == "__main__":
    main()

"""What pretrained vectors and raw text gain, and what they cost, as means over seeds."""

import argparse
import logging
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora, selection
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.texts import write_raw
from vermeil import Corpus, Tagger
from vermeil.scoring import score
from vermeil.taggers.crf.tagger import CRF


def _f1(model: Tagger, test: Corpus) -> float:
    return 100 * score(test, model.tag(test)).f1


def _train_and_test(name: str, data: Path) -> tuple[Corpus, Corpus]:
    if name != "ncbi":
        splits = corpora.load(name, data)
        return splits.train, splits.test

    def diseases(part: str) -> Corpus:
        corpus = vermeil.read(data / f"ncbi-disease/NCBI{part}set_corpus.txt.gz")
        spans = replace(corpus.spans, label=np.zeros_like(corpus.spans.label), labels=("Disease",))
        return replace(corpus, spans=spans)

    return diseases("train"), diseases("test")


def train(options: argparse.Namespace) -> None:
    """All the gold: alone, with its own text as the raw text, and with vectors."""
    for name in options.corpora or ("conll2003", "btc", "ncbi", "spanish"):
        gold, test = _train_and_test(name, options.data)
        variants = {"plain": {}, "raw": {"raw": gold.unannotated()}, "auto": {"vectors": "auto"}}
        for variant in options.variants:
            scores = [
                _f1(vermeil.train(gold, seed=seed, **variants[variant]), test)
                for seed in range(options.seeds)
            ]
            print(f"train {name} {variant}: {np.mean(scores):.1f}", np.round(scores, 1), flush=True)


def silver(options: argparse.Namespace) -> None:
    """200 gold sentences, and the rest of the training split as raw text."""
    for name in options.corpora or ("conll2003", "btc", "dutch"):
        splits = corpora.load(name, options.data)
        for variant in (variant for variant in options.variants if variant != "raw"):
            rows, vectors = [], None if variant == "plain" else variant
            for seed in range(options.seeds):
                gold, raw = corpora.draw_sentences(splits.train, 200, seed)
                began = time.process_time()
                result = vermeil.silver(
                    raw.unannotated(), gold=gold, vectors=vectors, seed=seed, jobs=1
                )
                rows.append([time.process_time() - began, _f1(result.model, splits.test)])
                print(f"  seed {seed}: {rows[-1][1]:.1f}, {result.shipped}", flush=True)
            seconds, f1 = np.mean(rows, axis=0)
            print(f"silver {name} {variant}: {f1:.1f} in {seconds:.0f} CPU-seconds", flush=True)


def per_label(options: argparse.Namespace) -> None:
    print(selection.per_label(options.data, range(options.seeds), [CRF(vectors="auto")]))


def speed(options: argparse.Namespace) -> None:
    """The whole `tag` command on one core, with models of all of CoNLL-2003."""
    gold = corpora.load("conll2003", options.data).train
    with tempfile.TemporaryDirectory() as folder:
        text, model, out = (Path(folder, name) for name in ("text.jsonl", "model", "out.jsonl"))
        tokens, costs = write_raw(options.data, 3_000_000, text), []
        for vectors in (None, "auto"):
            vermeil.train(gold, model, vectors=vectors)
            costs.append(measure(*VERMEIL, "tag", model, text, "-o", out, repeats=3).cpu_seconds)
            size = sum(file.stat().st_size for file in model.iterdir()) / 1e6
            print(f"vectors={vectors}: {tokens / costs[-1]:,.0f} tokens/CPU-second, {size:.0f} MB")
    print(f"Speed with vectors, as a share of the plain CRF's: {costs[0] / costs[1]:.2f}")


def main() -> None:
    parts = {"train": train, "silver": silver, "per-label": per_label, "speed": speed}
    arguments, variants = parser(__doc__, list(parts)), ["plain", "raw", "auto"]
    arguments.add_argument("--corpora", nargs="+")
    arguments.add_argument("--variants", nargs="+", choices=variants, default=variants)
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    for part in options.only:
        parts[part](options)


if __name__ == "__main__":
    main()

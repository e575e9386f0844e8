"""`silver --encoder auto`, run as a command: the test F1 of student and teacher, and the cost."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.silver import genia
from vermeil import Corpus
from vermeil.corpus.sampling import sample_documents
from vermeil.scoring import score

GOLD_SENTENCES, SELECTED_GOLD_TOKENS = 200, 10_000
_TEACHER_CHARACTERS = 500_000  # The teacher is slow, so it is scored on a sample of a larger test.


def with_selected(gold: Corpus, rest: Corpus, tokens: int, seed: int) -> tuple[Corpus, Corpus]:
    """Move the sentences that `select` chooses from `rest` to the gold, up to `tokens` in all."""
    budget = tokens - len(gold.tokens)
    batch = vermeil.select(rest.unannotated(), gold=gold, budget=budget, seed=seed).corpus
    chosen = np.isin(rest.written_ids(), batch.written_ids())
    gold = Corpus.concat([gold, rest[chosen]])
    assert len(gold.tokens) <= tokens
    return gold, rest[~chosen]


def write_inputs(data: Path, part: str, seed: int, work: Path) -> None:
    """Write gold.jsonl and raw.jsonl, unless a kept run has them."""
    if (work / "raw.jsonl").exists():
        return
    if part == "chunks":
        gold, raw, _ = genia(data, seed)
    else:
        gold, raw = corpora.draw_sentences(_splits(data, part).train, GOLD_SENTENCES, seed)
        if part == "selected":
            gold, raw = with_selected(gold, raw, SELECTED_GOLD_TOKENS, seed)
    vermeil.write(gold, work / "gold.jsonl")
    vermeil.write(raw.unannotated(), work / "raw.jsonl")


def _splits(data: Path, part: str) -> corpora.Splits:
    return corpora.load("conll2003" if part == "selected" else part, data)


def run(options: argparse.Namespace, part: str, seed: int, work: Path) -> list[float]:
    is_chunks, printed = part == "chunks", work / "result.json"
    write_inputs(options.data, part, seed, work)
    command = ["silver", work / "raw.jsonl", "--gold", work / "gold.jsonl", "--encoder", "auto"]
    command += ["--seed", seed, "-o", work / "out", "--json"]
    if is_chunks:
        command += ["--source", options.data / "craft/chunks.conll.gz", "--trim"]
        test = genia(options.data, seed)[2]
    else:
        test = getattr(_splits(options.data, part), "dev" if options.dev else "test")
    cost = measure("sh", "-c", '"$@" > "$0"', printed, *VERMEIL, *command, cores=2)
    print(f"{part}, seed {seed}: {cost}", flush=True)
    if estimate := json.loads(printed.read_text())["estimate"]:
        figures = [estimate["student"]["f1"], *estimate["student"]["interval"]]
        print("  estimate {:.1%}, from {:.1%} to {:.1%}".format(*figures))

    def f1(model: str, corpus: Corpus) -> list[float]:
        scores = score(corpus, vermeil.tag(work / "out" / model, corpus), trim=is_chunks)
        parts = [scores.labels["NP"], scores.labels["VP"]] if is_chunks else [scores]
        figures = [round(100 * own.f1, 1) for own in parts]
        print(f"  {model} on {len(corpus):,} documents: {figures}", flush=True)
        return figures

    figures = f1("model", test)
    if not options.no_teacher:
        figures += f1("teacher", sample_documents(test, _TEACHER_CHARACTERS, 0))
    return figures


def main() -> None:
    arguments = parser(__doc__, ["conll2003", "selected", "btc", "dutch", "chunks"])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments.add_argument("--dev", action="store_true", help="score names on development data")
    arguments.add_argument("--no-teacher", action="store_true", help="score only the student")
    arguments.add_argument("--keep", type=Path, help="a folder in which the runs are kept")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for part in options.only:
            rows = [run(options, part, seed, folder / f"{part}-{seed}") for seed in options.seeds]
            print(f"{part}, mean F1:", np.mean(rows, axis=0).round(1))


if __name__ == "__main__":
    main()

"""`silver --encoder auto`, run as a command: the test F1 of student and teacher, and the cost."""

import argparse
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


def names(options: argparse.Namespace, part: str, seed: int) -> tuple[Corpus, Corpus, Corpus]:
    """The gold, the raw text and the test set. For `selected`, `select` adds to CoNLL's gold."""
    splits = corpora.load("conll2003" if part == "selected" else part, options.data)
    gold, rest = corpora.draw_sentences(splits.train, GOLD_SENTENCES, seed)
    if part == "selected":
        budget = SELECTED_GOLD_TOKENS - len(gold.tokens)
        batch = vermeil.select(rest.unannotated(), gold=gold, budget=budget, seed=seed).corpus
        chosen = np.isin(rest.written_ids(), batch.written_ids())
        gold, rest = Corpus.concat([gold, rest[chosen]]), rest[~chosen]
        assert len(gold.tokens) <= SELECTED_GOLD_TOKENS
    return gold, rest.unannotated(), splits.dev if options.dev else splits.test


def run(options: argparse.Namespace, part: str, seed: int, work: Path) -> list[float]:
    is_chunks = part == "chunks"
    gold, raw, test = genia(options.data, seed) if is_chunks else names(options, part, seed)
    for name, corpus in (("gold.jsonl", gold), ("raw.jsonl", raw)):
        if not (work / name).exists():
            vermeil.write(corpus, work / name)
    command = ["silver", work / "raw.jsonl", "--gold", work / "gold.jsonl", "--encoder", "auto"]
    if is_chunks:
        command += ["--source", options.data / "craft/chunks.conll.gz", "--trim"]
    cost = measure(*VERMEIL, *command, "--seed", seed, "-o", work / "out", cores=2)
    print(f"{part}, seed {seed}: {cost}", flush=True)

    def f1(model: str, corpus: Corpus) -> list[float]:
        scores = score(corpus, vermeil.tag(work / "out" / model, corpus), trim=is_chunks)
        parts = [scores.labels["NP"], scores.labels["VP"]] if is_chunks else [scores]
        figures = [round(100 * own.f1, 1) for own in parts]
        print(f"  {model} on {len(corpus):,} documents: {figures}", flush=True)
        return figures

    figures = f1("model", test)
    if options.teacher_characters:
        figures += f1("teacher", sample_documents(test, options.teacher_characters, 0))
    return figures


def main() -> None:
    arguments = parser(__doc__, ["conll2003", "selected", "btc", "dutch", "chunks"])
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments.add_argument("--dev", action="store_true", help="score names on development data")
    arguments.add_argument(
        "--teacher-characters", type=int, default=500_000, help="test text for the teacher, or 0"
    )
    arguments.add_argument("--keep", type=Path, help="a folder in which the runs are kept")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for part in options.only:
            rows = [run(options, part, seed, folder / f"{part}-{seed}") for seed in options.seeds]
            print(
                f"{part}, mean F1 of the student and the teacher:", np.mean(rows, axis=0).round(1)
            )


if __name__ == "__main__":
    main()

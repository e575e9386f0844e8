"""The crowd loop on tweets, against asking three workers about every label of random tweets.

Both get the same gold, the same simulated workers and the same final tagger. The loop may spend
half the judgments, its check questions and follow-ups included.
"""

import logging
import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import vermeil
from benchmarks import corpora
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.crowd_workers import Crowd
from vermeil import Corpus
from vermeil.corpus.excerpts import cut
from vermeil.results import Table, percent
from vermeil.scoring import score
from vermeil.workflows.tasks.batch import load_batch

GOLD_TWEETS = 300
MAJORITY = 3


@dataclass(frozen=True)
class CrowdLabels:
    """The merged labels of a crowd, and the number of judgments that they cost."""

    merged: Corpus
    judgments: int


def majority_vote(
    raw: Corpus, labels: list[str], crowd: Crowd, tweets: int, seed: int, folder: Path
) -> CrowdLabels:
    chosen = vermeil.select(raw, budget=tweets, unit="sentences", random=True, seed=seed).corpus
    vermeil.tasks.export(
        chosen, folder / "plain", to="label-studio", labels=labels, workers=MAJORITY
    )
    crowd.work_on(folder / "plain", folder / "plain.json")
    imported = vermeil.tasks.import_(folder / "plain.json", batch=folder / "plain")
    return CrowdLabels(vermeil.merge(imported.corpus, method="vote").corpus, imported.judgments)


def loop(
    raw: Corpus, gold: Corpus, crowd: Crowd, judgments: int, seed: int, folder: Path
) -> CrowdLabels:
    """Run the commands of the crowd guide. At a price of 1, the budget counts judgments."""
    chosen = vermeil.select(
        raw, gold=gold, budget=judgments, price=1, per_label=True, seed=seed, jobs=1
    )
    batch, rest = folder / "loop", folder / "rest"
    vermeil.tasks.export(chosen.corpus, batch, to="label-studio", gold=gold, seed=seed)
    results, open_tasks, spent = [], batch, 0
    while open_tasks.exists():
        results.append(folder / f"round-{len(results)}.json")
        crowd.work_on(open_tasks, results[-1])
        imported = vermeil.tasks.import_(results, batch=batch, follow_up=rest)
        if imported.judgments == spent:
            break
        open_tasks, spent = rest, imported.judgments
    return CrowdLabels(vermeil.merge(imported.corpus, seed=seed).corpus, spent)


def simulate(
    train: Corpus, test: Corpus, tweets: int, seed: int, silver: bool
) -> dict[str, list[float]]:
    gold, hidden = corpora.draw_sentences(train, GOLD_TWEETS, seed)
    raw, truth = hidden.unannotated(), Corpus.concat([hidden, gold])
    with tempfile.TemporaryDirectory() as name:
        usual = majority_vote(raw, gold.labels, Crowd(truth, seed), tweets, seed, Path(name))
        own = loop(raw, gold, Crowd(truth, seed), usual.judgments // 2, seed, Path(name))

    def f1(model: vermeil.Tagger) -> float:
        return score(test, model.tag(test), strict=True).f1

    def row(bought: CrowdLabels | None, with_silver: bool = False) -> list[float]:
        known = [gold, bought.merged] if bought else [gold]
        figures = [
            bought.judgments if bought else 0,
            vermeil.evaluate(hidden, bought.merged, shared=True).f1 if bought else math.nan,
            f1(vermeil.train(known, raw=raw, seed=seed)),
        ]
        if not with_silver:
            return [*figures, math.nan]
        student = vermeil.silver(raw, gold=known, estimate=False, seed=seed, jobs=1).model
        return [*figures, f1(student)]

    answers = {document.text: document.spans for document in hidden}
    flawless = Corpus.of(replace(doc, spans=answers[doc.text]) for doc in usual.merged)
    return {
        "Gold alone": row(None),
        "Random, every label, vote": row(usual, silver),
        "The same tweets, without mistakes": row(replace(usual, merged=flawless)),
        "Vermeil": row(own, silver),
    }


def report_simulation(data: Path, dev: bool, tweets: int, seeds: int, silver: bool) -> None:
    splits = corpora.load("btc", data)
    train, test = (splits.tuning, splits.dev) if dev else (splits.train, splits.test)
    runs = [simulate(train, test, tweets, seed, silver) for seed in range(seeds)]
    rows = []
    for name in runs[0]:
        judgments, labels, *models = zip(*(run[name] for run in runs), strict=True)
        cells = [f"{percent(mean(f1s))} ({', '.join(map(percent, f1s))})" for f1s in models]
        cells = [cell if cell[0].isdigit() else "-" for cell in cells]
        rows.append([name, round(mean(judgments)), percent(mean(labels)), *cells])
    print(Table(["", "Judgments", "F1 of the labels", "F1, train --raw", "F1, silver"], rows))


def report_speed(data: Path) -> None:
    """Whole commands on one core, for every tweet and label. No peer does this job."""
    train = corpora.load("btc", data).train
    gold, hidden = corpora.draw_sentences(train, GOLD_TWEETS, 0)
    rows = []
    for size in (100, len(hidden)):
        with tempfile.TemporaryDirectory() as name:
            raw, known, batch, results = (
                Path(name, n) for n in ("raw.jsonl", "gold.jsonl", "b", "r.json")
            )
            vermeil.write(hidden[:size].unannotated(), raw)
            vermeil.write(gold, known)
            export = ("export", raw, "--gold", known, "--to", "label-studio", "-o", batch)
            exporting = measure(*VERMEIL, "tasks", *export, repeats=2)
            Crowd(cut(train, train.sentences), 0).work_on(batch, results)
            take = ("import", results, "--batch", batch, "-o", Path(name, "out.jsonl"))
            importing = measure(*VERMEIL, "tasks", *take, repeats=2)
            tasks = len(load_batch(batch).tasks)
        rows.append(
            [
                tasks,
                *(
                    f"{c.seconds:.2f} s ({c.cpu_seconds:.2f} CPU), {c.megabytes:.0f} MB"
                    for c in (exporting, importing)
                ),
            ]
        )
    print(Table(["Tasks", "Export", "Import, two answers each"], rows))


def main() -> None:
    arguments = parser(__doc__, ("simulation", "speed"))
    arguments.add_argument("--dev", action="store_true", help="score on the development split")
    arguments.add_argument("--tweets", type=int, default=1500, help="how many the usual way buys")
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--no-silver", action="store_true", help="leave out the slow column")
    options = arguments.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    if "simulation" in options.only:
        report_simulation(
            options.data, options.dev, options.tweets, options.seeds, not options.no_silver
        )
    if "speed" in options.only:
        report_speed(options.data)


if __name__ == "__main__":
    main()

"""Checks the forecast of `vermeil study learning-curve` against what doubling really brings.

    python benchmarks/learning_curve.py CORPUS... [--tokens 4000 16000] [--draws 2]

A third of each corpus is set aside. The study sees only a draw of the rest, and forecasts. A tagger
is then trained on that draw and on one twice as large, and both are scored on the part set aside.
"""

import argparse

import numpy as np

import vermeil
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.feedback import muted
from vermeil.scoring import score
from vermeil.studies.design import independent_groups, split_by_group


def forecasts(path: str, sizes: list[int], draws: int) -> list[tuple[str, int, list[float]]]:
    """Return the label, the size, and the real gain with the forecast and its interval."""
    corpus = vermeil.read(path)
    test, pool = (corpus[rows] for rows in split_by_group(corpus, len(corpus) // 3, 0, "test"))
    groups, tokens = independent_groups(pool), np.diff(segment(pool).doc_bounds)
    found = []
    for size in (size for size in sizes if 2 * size <= tokens.sum()):
        for draw in range(draws):
            rank = np.random.default_rng([size, draw]).permutation(groups.max() + 1)
            order = np.argsort(rank[groups], kind="stable")
            ends = np.searchsorted(tokens[order].cumsum(), [size, 2 * size]) + 1
            gold, doubled = (pool[np.sort(order[:end])] for end in ends)
            before, after = (score(test, vermeil.train(own).tag(test)) for own in (gold, doubled))
            for row in vermeil.study("learning-curve", gold, jobs=1).tables[0].rows:
                label, gain = row["Label"], row["Gain from doubling"]
                if gain is not None:
                    old, new = (own.labels.get(label, own).f1 for own in (before, after))
                    found.append((label, size, [new - old, gain.value, gain.low, gain.high]))
    return found


def describe(name: str, rows: list[list[float]]) -> str:
    real, forecast, low, high = 100 * np.array(rows).reshape(-1, 4).T
    return (
        f"{name}: {len(rows)} forecasts, real gain {real.mean():.1f}, forecast {forecast.mean():.1f}, "
        f"mean error {np.abs(real - forecast).mean():.1f}, margin {(high - low).mean() / 2:.1f}, "
        f"inside the interval {((low <= real) & (real <= high)).sum()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--tokens", nargs="+", type=int, default=[4000, 16000])
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    overall, by_label = [], []
    for path in arguments.corpora:
        with muted():
            found = forecasts(path, arguments.tokens, arguments.draws)
        own = [figures for label, _, figures in found if label == "All labels"]
        overall += own
        by_label += [figures for label, _, figures in found if label != "All labels"]
        print(describe(path, own), flush=True)
    print(describe("All labels together", overall), describe("Single labels", by_label), sep="\n")


if __name__ == "__main__":
    main()

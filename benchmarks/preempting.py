"""Whether `preempt` keeps its recall promise, for each shape of gold that users have."""

import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import common, gold_shapes
from vermeil import Preempter
from vermeil.results import Table, percent
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features.word_features import WordFeatures

FEW_ARTICLES = {"1-article": 1, "2-articles": 2, "3-articles": 3, "4-articles": 4}
SHAPES = (*gold_shapes.SHAPES, *FEW_ARTICLES)
_RAW_CHARACTERS = 100_000


@cache
def word_features(name: str, data: Path) -> WordFeatures:
    """Learnt once from a corpus's bare text, because it would otherwise take most of the time."""
    articles = gold_shapes.articles(name, data)
    return CRF().prepared(TrainingData(articles[:30], raw=articles.unannotated())).word_features


def trials(name: str, shape: str, draws: range, data: Path) -> Iterator[tuple[float, ...]]:
    """Per draw: the promise, the recall on other articles, whether the interval held it, the share
    of empty sentences skipped, and whether anything was skipped."""
    for seed in draws:
        drawn_as = "5-articles" if shape in FEW_ARTICLES else shape
        draw = gold_shapes.draw(name, drawn_as, seed, data, _RAW_CHARACTERS)
        gold, raw = draw.gold[: FEW_ARTICLES.get(shape)], draw.raw.unannotated()
        if not gold.labels:
            continue
        preempter = Preempter(CRF(seed, word_features=word_features(name, data))).fit(
            gold, raw, jobs=1
        )
        promise = vermeil.preempt(raw, model=preempter, jobs=1).verdicts["any"].promise
        if promise.threshold == -np.inf:
            yield 1, 1, np.nan, 0, False
            continue
        kept, truth = preempter.predict(draw.test), preempter.answers(draw.test)
        recall, (low, high) = kept[truth].mean(), promise.interval
        # A draw that prints no figure is held to the recall that was asked for.
        promised = preempter.recall if np.isnan(low) else promise.recall
        held = np.nan if np.isnan(low) else low <= recall <= high
        yield promised, recall, held, 1 - kept[~truth].mean(), True


def main() -> None:
    parser = common.parser(__doc__, SHAPES)
    parser.add_argument("--corpora", nargs="+", default=gold_shapes.CORPORA)
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    header = ["gold", "corpus", "promise", "recall", "empty skipped", "draws skipping", "covered"]
    for shape in options.only:
        rows = []
        for name in options.corpora:
            figures = np.array(list(trials(name, shape, range(options.draws), options.data)))
            promised, recall, held, skipped, skips = figures.T
            means = (percent(column.mean()) for column in (promised, recall, skipped))
            covered = f"{np.nansum(held):.0f} of {np.isfinite(held).sum()}"
            rows.append([shape, name, *means, f"{skips.sum():.0f} of {len(skips)}", covered])
        print(Table(header, rows, left=2), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

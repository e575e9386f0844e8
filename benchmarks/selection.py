"""Pre-empting and selection: recall and work saved, the worth of a selected batch, and speed."""

import logging
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import common, corpora
from vermeil import Corpus, Preempter
from vermeil.corpus.excerpts import cut
from vermeil.results import Table, percent
from vermeil.scoring import score
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.preempting import METHODS

CORPORA = (*corpora.ENTITY_CORPORA, "nerkor", "weibo")
BUDGET = 10_000
RIVAL_BUDGETS = {"conll2003": 30_000, "dutch": 30_000, "spanish": 25_000}  # otherwise 20,000
RITTER_LABELS = {
    "person": "PER",
    "geo-loc": "LOC",
    "facility": "LOC",
    "company": "ORG",
    "sportsteam": "ORG",
    "musicartist": "ORG",
}


def _recall_and_skipped(preempter: Preempter, text: Corpus) -> np.ndarray:
    """Per target: the share of entity-bearing sentences kept, and of the others skipped."""
    kept, truth = preempter.predict(text), preempter.answers(text)
    return np.array(
        [(kept & truth).sum(0) / truth.sum(0), (~kept & ~truth).sum(0) / (~truth).sum(0)]
    )


def preempting(
    data: Path, names: Sequence[str], seeds: Iterable[int], methods: Sequence[str]
) -> Table:
    rows = []
    for name in names:
        splits = corpora.load(name, data)
        for method in methods:
            figures = []
            for seed in seeds:
                gold, rest = corpora.draw_sentences(splits.train, 500, seed)
                preempter = Preempter(method, recall=0.95, seed=seed).fit(gold, rest, jobs=1)
                figures.append(
                    [_recall_and_skipped(preempter, text) for text in (rest, splits.test)]
                )
            rows.append([name, method, *map(percent, np.mean(figures, axis=0).ravel())])
    return Table(
        ["corpus", "method", "recall", "skipped", "test recall", "test skipped"], rows, left=2
    )


def per_label(data: Path, seeds: Iterable[int], methods: Sequence[str]) -> Table:
    ritter = vermeil.read(data / "ritter/ner.txt.gz")
    renamed = [RITTER_LABELS.get(label) for label in ritter.spans.labels]
    labels = ("LOC", "ORG", "PER")
    label = np.array([labels.index(n) if n else -1 for n in renamed])[ritter.spans.label]
    ritter = replace(ritter, spans=replace(ritter.spans, label=label, labels=labels)[label >= 0])
    files = [*sorted(data.glob("umbc/finin.*.gz")), *sorted(data.glob("btc/*.conll.gz"))]
    tweets, rows = Corpus.concat([ritter, vermeil.read(files)]), []
    for method in methods:
        figures = []
        for seed in seeds:
            gold, rest = corpora.draw_sentences(tweets, 300, seed)
            preempter = Preempter(method, recall=0.9, per_label=True, seed=seed)
            figures.append(_recall_and_skipped(preempter.fit(gold, rest, jobs=1), rest))
        rows.append([method, *map(percent, np.mean(figures, axis=0).T.ravel())])
    return Table(
        ["method", *(f"{n} {what}" for n in labels for what in ("recall", "avoided"))], rows
    )


def _batch_scores(splits: corpora.Splits, test: Corpus, rival: int, seed: int) -> list[float]:
    """F1 from 200 gold sentences and a selected batch, a random one, and a larger random one."""
    gold, rest = corpora.draw_sentences(splits.train, 200, seed)
    rest = replace(rest, ids=list(map(str, range(len(rest)))))
    untrained = CRF(seed).prepared(TrainingData(gold, raw=rest))
    batch = vermeil.select(rest.unannotated(), gold=gold, budget=BUDGET, seed=seed, jobs=1).corpus
    order = np.random.default_rng(seed).permutation(len(rest))
    spent = np.cumsum(np.diff(rest.tokens.bounds(len(rest)))[order])
    batches = [np.array(batch.ids).astype(int), *(order[spent <= n] for n in (BUDGET, rival))]
    taggers = (
        untrained.clone().fit(TrainingData(Corpus.concat([gold, rest[chosen]])))
        for chosen in batches
    )
    return [score(test, tagger.tag(test), strict=True).f1 for tagger in taggers]


def selecting(data: Path, names: Sequence[str], seeds: Iterable[int], dev: bool) -> Table:
    rows = []
    for name in names:
        splits = corpora.load(name, data)
        splits, test = (
            (replace(splits, train=splits.tuning), splits.dev) if dev else (splits, splits.test)
        )
        rival = RIVAL_BUDGETS.get(name, 20_000)
        figures = [_batch_scores(splits, test, rival, seed) for seed in seeds]
        rows.append([name, *map(percent, np.mean(figures, axis=0)), rival])
    return Table(["corpus", "selected", "random", "more random", "its tokens"], rows)


_SCIKIT_LEARN = r"""
import json, pickle, re, sys
from functools import cache
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

@cache
def shape(word):
    kinds = ("X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else "." for c in word)
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))

def shapes(text):
    return [shape(word) for word in text.split()]

def grams(**options):
    return CountVectorizer(ngram_range=(1, 3), lowercase=False, token_pattern=None, **options)

action, source, saved = sys.argv[1:4]
if action == "fit":
    gold = [json.loads(line) for line in open(source)]
    features = make_union(grams(analyzer="char"), grams(tokenizer=shapes), grams(tokenizer=str.split))
    model = make_pipeline(features, LinearSVC(class_weight={True: 5, False: 1}))
    model.fit([d["text"] for d in gold], [bool(d["spans"]) for d in gold])
    pickle.dump(model, open(saved, "wb"))
else:
    model = pickle.load(open(saved, "rb"))
    with open(source) as lines, open(sys.argv[4], "w") as kept:
        while batch := lines.readlines(1 << 21):
            kept.writelines(line for line, keep in zip(batch, model.predict(batch)) if keep)
"""


def write_variants(sentences: Corpus, count: int, path: Path) -> int:
    """`count` lines, and their tokens. Past the originals, each is the first half of one sentence
    and the second half of another, so that no time is saved on repeats."""
    words, random, tokens = [text.split() for text in sentences.texts], np.random.default_rng(0), 0
    with path.open("w", encoding="utf-8") as file:
        for line, (a, b) in enumerate(random.integers(len(words), size=(count, 2)).tolist()):
            first, second = (
                (words[line], words[line]) if line < len(words) else (words[a], words[b])
            )
            joined = first[: len(first) // 2] + second[len(second) // 2 :]
            file.write(" ".join(joined) + "\n")
            tokens += len(joined)
    return tokens


def speed(data: Path) -> str:
    train = corpora.load("conll2003", data).train
    with tempfile.TemporaryDirectory() as name:
        gold, small, large, million, ours, theirs, out = (
            Path(name) / file
            for file in "gold.jsonl small.txt large.txt million.txt ours theirs out.jsonl".split()
        )
        vermeil.write(corpora.draw_sentences(train, 500, 0)[0], gold)
        sentences = cut(train, train.sentences)
        write_variants(sentences, len(sentences), small)
        tokens = write_variants(sentences, 250_000, large)
        write_variants(sentences, 1_000_000, million)
        peer, preempt = (
            (sys.executable, "-c", _SCIKIT_LEARN),
            (*common.VERMEIL, "preempt", "-o", out),
        )
        select = (*common.VERMEIL, "select", "--gold", gold, "-o", out, "--budget")
        common.measure(*select, 100, gold)  # compiles the kernels
        common.measure(*peer, "fit", gold, theirs)
        costs = {
            "preempt: fit and apply to 14,041 sentences": common.measure(
                *preempt, small, "--gold", gold, "--save", ours
            ),
            "preempt --model": common.measure(*preempt, large, "--model", ours, repeats=2),
            "scikit-learn": common.measure(*peer, "apply", large, theirs, out),
            "select 100,000 tokens from 1,000,000 sentences": common.measure(
                *select, 100_000, million
            ),
        }
    rows = [
        [job, f"{c.seconds:.1f}", f"{c.cpu_seconds:.1f}", f"{c.megabytes:.0f}"]
        for job, c in costs.items()
    ]
    ratio = costs["scikit-learn"].seconds / costs["preempt --model"].seconds
    return (
        str(Table(["one core, whole process", "seconds", "CPU seconds", "MB"], rows))
        + f"\nApplying to 250,000 sentences ({tokens:,} tokens): {ratio:.1f} times scikit-learn's speed."
    )


def main() -> None:
    parser = common.parser(__doc__, ["preempt", "per-label", "select", "speed"])
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["crf"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--dev", action="store_true", help="score selection on development data")
    options = parser.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    data, names, seeds = options.data, options.corpora, range(options.seeds)
    parts = {
        "preempt": lambda: preempting(data, names, seeds, options.methods),
        "per-label": lambda: per_label(data, seeds, options.methods),
        "select": lambda: selecting(data, names, seeds, options.dev),
        "speed": lambda: speed(data),
    }
    for part in options.only:
        print(parts[part](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

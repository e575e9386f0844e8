"""The annotation loop, answered from gold: the worth of its sentences, the effort, and its speed."""

import logging
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import common, corpora
from benchmarks.selection import write_variants
from vermeil import Corpus, Document, Span
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.results import Table, percent
from vermeil.scoring import score
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.annotation import AnnotationItem, AnnotationLoop

CORPORA = ("conll2003", "dutch", "ncbi")
BUDGET = 8_000
RANDOM_BUDGETS = (8_000, 20_000, 32_000)


def _splits(name: str, data: Path, dev: bool) -> tuple[Corpus, Corpus]:
    if name != "ncbi":
        splits = corpora.load(name, data)
        return splits.train, splits.dev if dev else splits.test
    train, test = (
        vermeil.read(data / f"ncbi-disease/NCBI{part}set_corpus.txt.gz")
        for part in ("train", "develop" if dev else "test")
    )
    return _one_label(train), _one_label(test)


def _one_label(corpus: Corpus) -> Corpus:
    spans = replace(corpus.spans, label=np.zeros_like(corpus.spans.label), labels=("Disease",))
    return replace(corpus, spans=spans)


def _true_spans(item: AnnotationItem, truth: Sequence[Document]) -> list[Span]:
    return [
        Span(span.start - item.start, span.end - item.start, span.label)
        for span in truth[int(item.document.id or 0)].spans or ()
        if item.start <= span.start and span.end <= item.end
    ]


def _actions(spans: Sequence[Span], suggested: Sequence[Span], label: str) -> tuple[int, str]:
    """The clicks, drags and keys that correct the suggestions, and the label left chosen.

    A drag marks a span and replaces what it overlaps. A key changes the label, and a click removes
    a suggestion. One word that is already marked takes two clicks. Enter is not counted.
    """
    missing = sorted(set(spans) - set(suggested), key=lambda s: (s.label != label, s.label))
    wrong = set(suggested) - set(spans)
    replaced = {w for w in wrong for s in missing if w.start < s.end and s.start < w.end}
    count = len(wrong - replaced)
    for span in missing:
        is_covered = any(w.start <= span.start and span.end <= w.end for w in replaced)
        count += 1 + is_covered + (span.label != label)
        label = span.label
    return count, label


def _simulate(train: Corpus, seed: int) -> tuple[vermeil.Tagger, Counter[str]]:
    train = replace(train, ids=list(map(str, range(len(train)))))
    truth, effort = list(train), Counter[str]()
    chosen = dict.fromkeys(("with", "without"), train.labels[0])
    with tempfile.TemporaryDirectory() as folder:
        raw = train.unannotated()
        with AnnotationLoop(raw, folder, labels=train.labels, seed=seed, background=False) as loop:
            while item := loop.next():
                effort["tokens"] += len(segment(Corpus.of([item.sentence()])))
                if effort["tokens"] > BUDGET:
                    break
                spans = _true_spans(item, truth)
                loop.answer(item, spans)
                effort.update(spans=len(spans), sentences=1)
                for kind, suggested in (("with", item.suggestions), ("without", [])):
                    count, chosen[kind] = _actions(spans, suggested, chosen[kind])
                    effort[kind] += count
        return vermeil.load(Path(folder, "model")), effort


def _random_taggers(train: Corpus, seed: int) -> Iterable[vermeil.Tagger]:
    """What `train --raw` makes of random sentences, with the same raw text as the loop."""
    tokens = segment(train)
    sentences = cut(train, tokens.sentence_table())
    order = np.random.default_rng(seed).permutation(len(sentences))
    spent = np.cumsum(np.diff(tokens.sentence_bounds)[order])
    samples = [sentences[order[spent <= budget]] for budget in RANDOM_BUDGETS]
    untrained = CRF(seed).prepared(TrainingData(samples[-1], raw=train))
    return (untrained.clone().fit(TrainingData(sample)) for sample in samples)


def learning(data: Path, names: Sequence[str], seeds: Sequence[int], dev: bool) -> Table:
    rows = []
    for name in names:
        (train, test), figures, effort = _splits(name, data, dev), [], Counter[str]()
        for seed in seeds:
            model, own = _simulate(train, seed)
            effort += own
            taggers = [model, *_random_taggers(train, seed)]
            figures.append([score(test, tagger.tag(test), strict=True).f1 for tagger in taggers])
        per_span = (
            f"{effort[kind] / effort['spans']:.2f}" for kind in ("with", "without", "sentences")
        )
        rows.append([name, *map(percent, np.mean(figures, axis=0)), *per_span])
    random = (f"{budget:,} random" for budget in RANDOM_BUDGETS)
    header = ["corpus", f"{BUDGET:,} in the loop", *random, "actions/span", "unaided", "Enter/span"]
    return Table(header, rows)


def speed(data: Path) -> Table:
    """CPU time on a million sentences. The answers come from a tagger trained on all the gold."""
    train = corpora.load("conll2003", data).train
    oracle = vermeil.train(train)
    with tempfile.TemporaryDirectory() as name:
        raw, sentences = Path(name, "raw.txt"), cut(train, train.sentences)
        write_variants(sentences, 1_000_000, raw)
        began = time.process_time()
        with AnnotationLoop(raw, Path(name, "work"), labels=train.labels, background=False) as loop:
            item = loop.next()
            first, steps, retraining = time.process_time() - began, [], []
            for number in range(500):
                assert item is not None
                spans, began = oracle(item.text), time.thread_time()
                loop.record(item, spans)
                item = loop.next()
                steps.append(time.thread_time() - began)
                if number in (0, 9, 99, 499):
                    began = time.process_time()
                    loop.wait()
                    retraining.append((number + 1, time.process_time() - began))
    rows = [
        ("the first sentence", first),
        ("an answer and the next sentence, median", np.median(steps)),
        ("the same, slowest of 500", max(steps)),
        *((f"retraining, ranking and saving after answer {n}", own) for n, own in retraining),
    ]
    return Table(["step", "CPU seconds"], [[step, f"{seconds:.3f}"] for step, seconds in rows])


def main() -> None:
    parser = common.parser(__doc__, ["learning", "speed"])
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--dev", action="store_true", help="score on development data")
    options = parser.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    if "learning" in options.only:
        print(
            learning(options.data, options.corpora, range(options.seeds), options.dev), flush=True
        )
    if "speed" in options.only:
        print(speed(options.data))


if __name__ == "__main__":
    main()

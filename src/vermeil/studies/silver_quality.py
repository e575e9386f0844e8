"""The student's F1 as its silver gets worse, better and larger: Kang et al.'s open question."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.segmentation.tokens import segment
from vermeil.errors import UsageError
from vermeil.feedback import count_noun
from vermeil.studies.chunkers import (
    COMBINED,
    Documents,
    Exam,
    FixedChunkers,
    Layers,
    SilverDesign,
    pos_tagger,
    train_chunkers,
)
from vermeil.studies.design import Materials
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.outcome import Cell, Chart, Table
from vermeil.studies.sampling import generator, pool_and_test, require_enough, shuffled
from vermeil.studies.training import trained
from vermeil.studies.trials import Measured, Record, Trials, once
from vermeil.taggers import Tagger, TrainingData, new_tagger
from vermeil.taggers.classic.history_chunker import HistoryChunker
from vermeil.taggers.classic.pos import PosTagger

_STUDENTS = ("crf", "hmm", "maxent", "svm", "transformation")
_SILVER, _ITSELF = "Silver", "Silver's F1"
_WEAK, _DAMAGED, _MENDED = "the hmm alone", "vote, damaged", "vote, mended"
_NOISY, _NONE, _VOTE = "gold, damaged", "none", "vote"


class Recipe(NamedTuple):
    kind: str
    percent: int = 0  # of the spans damaged, or of the documents mended

    def __str__(self) -> str:
        return f"{self.kind} {self.percent}%" if self.percent else self.kind


_RECIPES = (
    Recipe(_WEAK),
    Recipe(_DAMAGED, 40),
    Recipe(_DAMAGED, 20),
    Recipe(_VOTE),
    Recipe(_MENDED, 50),
    Recipe(_MENDED, 100),
    Recipe(_NOISY, 20),
)


@dataclass(frozen=True)
class SilverQuality(SilverDesign):
    name = "silver-quality"
    question = "How do the silver's quality and size affect the student?"
    takes = ("test", "plain", "rules")

    base: int = 0  # gold documents
    pool: int = 0  # silver documents while the quality varies
    sizes: tuple[int, ...] = ()  # silver documents while the size varies
    taggers: tuple[str, ...] = ("maxent", "crf")
    repeats: int = 3

    def settled(self, materials: Materials) -> Self:
        corpus = materials.corpus
        for name in set(self.taggers) - set(_STUDENTS):
            raise UsageError.unknown("student", name, _STUDENTS)
        room = _room(materials)
        base = self.base or max(min(10, room // 4), room // 150, 1)
        most = room - base
        require_enough(corpus, room, base + 1, "documents outside the test set", "--base")
        sizes = self.sizes or tuple(sorted({max(most // part, 1) for part in (27, 9, 3, 1)}))
        pool = self.pool or max(most // 3, 1)
        require_enough(corpus, most, max(pool, *sizes), "documents for silver", "--sizes or --pool")
        return replace(self.with_labels_of(corpus), base=base, pool=pool, sizes=sizes)

    def tables(self, materials: Materials, trials: Trials) -> list[Table]:
        run = _Run(self, materials)
        alone = (Recipe(_NONE), 0)
        qualities = [alone, *((recipe, self.pool) for recipe in _RECIPES)]
        sizes = [(Recipe(_VOTE), size) for size in self.sizes]
        record = trials.run(
            {
                f"{'-'.join(str(recipe).replace(',', '').split())}-{size}-{repeat}": partial(
                    run.trial, recipe, size, repeat
                )
                for repeat in range(self.repeats)
                for recipe, size in (*qualities, *sizes)
            }
        )
        about = (
            f"Students learn from {self.base:,} gold documents and the silver, and are tested on "
            f"{len(run.test.gold):,} others. Gains are over no silver. Means of {count_noun(self.repeats, 'draw')}."
        )
        damage = (
            f" There are {self.pool:,} silver documents. A damaged span is dropped or has an edge "
            "moved by a token, at random; a mended document has its gold."
        )
        return [
            Table(
                "Worse and better silver",
                [self._row(record, label, *one) for label in self.labels for one in qualities],
                about + damage,
                Chart("bars", _SILVER, [_ITSELF, *self.taggers], each="Label"),
            ),
            Table(
                "More silver",
                [self._row(record, label, *one) for label in self.labels for one in sizes],
                about,
                Chart("lines", "Documents", self.taggers, each="Label"),
            ),
        ]

    def _row(self, record: Record, label: str, recipe: Recipe, size: int) -> dict[str, Cell]:
        row: dict[str, Cell] = {"Label": label, _SILVER: str(recipe), "Documents": size}
        row[_ITSELF] = estimate(record[_ITSELF, str(recipe), size, label])
        for name in self.taggers:
            own = record[name, str(recipe), size, label]
            row[name] = estimate(own)
            row[f"{name} gain"] = gain(own, record[name, _NONE, 0, label]) if size else None
        return row


def _room(materials: Materials) -> int:
    """The documents that are left once a quarter is held out."""
    count = len(materials.corpus)
    return count if materials.test else 3 * count // 4


class _Taught(NamedTuple):
    gold: Corpus
    pos: PosTagger
    order: Ints  # in which the other documents become silver
    layers: Layers


class _Run:
    def __init__(self, design: SilverQuality, materials: Materials):
        self.design = design
        documents = Documents.of(materials.corpus, materials.plain)
        pool, others = pool_and_test(
            materials.corpus, _room(materials), design.seed, bool(materials.test)
        )
        self.pool, held_out = documents[pool], materials.test or documents.plain[others]
        self.test = Exam(held_out, design, materials.corpus.labels)
        self.text = Exam(self.pool.plain, design, materials.corpus.labels)
        self.fixed = FixedChunkers(materials, design.seed)
        self.taught = [once(partial(self._teach, repeat)) for repeat in range(design.repeats)]

    def _teach(self, repeat: int) -> _Taught:
        order, seed = (
            shuffled(len(self.pool), self.design.seed, "gold", repeat),
            self.design.seed + repeat,
        )
        gold = self.pool.gold[np.sort(order[: self.design.base])]
        pos = pos_tagger(gold, seed)
        layers = self.text.layers(train_chunkers(gold, pos, seed))
        vote = self.text.vote(layers | self.fixed.layers(gold, pos, self.text)[0])
        return _Taught(gold, pos, order[self.design.base :], {"hmm": layers["hmm"], COMBINED: vote})

    def trial(self, recipe: Recipe, size: int, repeat: int) -> Measured:
        taught, seed = self.taught[repeat](), self.design.seed + repeat
        rows, training = taught.order[:size], taught.gold
        measured: Measured = {}
        if size:
            silver = self._silver(recipe, taught.layers, rows, repeat)
            training = Corpus.concat([taught.gold, silver])
            measured |= self.text.marks_on(rows, silver, _ITSELF, str(recipe), size)
        data = TrainingData(training)
        for name in self.design.taggers:
            layer = self.test.layer(trained(_student(name, seed, taught.pos), data), name)
            measured |= self.test.marks(layer, name, str(recipe), size)
        return measured

    def _silver(self, recipe: Recipe, layers: Layers, rows: Ints, repeat: int) -> Corpus:
        truth, vote = self.pool.plain[rows], layers[COMBINED][rows]
        if recipe.kind == _WEAK:
            return truth.with_spans(layers["hmm"][rows].spans)
        if recipe.kind == _MENDED:
            mended = len(rows) * recipe.percent // 100
            return Corpus.concat([truth[:mended], vote[mended:]])
        whole = truth if recipe.kind == _NOISY else vote
        random = generator(self.design.seed, "damage", repeat)
        return whole.with_spans(damaged(whole, recipe.percent / 100, random))


def _student(name: str, seed: int, pos: PosTagger) -> Tagger:
    tagger = new_tagger(name, seed)
    if isinstance(tagger, HistoryChunker):
        tagger.pos = pos
    return tagger


def damaged(corpus: Corpus, share: float, random: np.random.Generator) -> SpanTable:
    """The spans with `share` of them dropped, or made a token longer or shorter at either end."""
    tokens, spans = segment(corpus), corpus.spans
    first, last = tokens.token_ranges(spans)
    hit = (random.random(len(spans)) < share) & (first < last)
    how = random.integers(3, size=len(spans))
    left, right = hit & (how == 0), hit & (how == 1)
    step = random.choice([-1, 1], len(spans))
    first = np.maximum(first + left * step, tokens.doc_bounds[spans.doc])
    last = np.minimum(last + right * step, tokens.doc_bounds[spans.doc + 1])
    moved = (left | right) & (first < last)
    start, end = spans.start.copy(), spans.end.copy()
    placed = tokens.span_table(first[moved], last[moved])
    start[moved], end[moved] = placed.start, placed.end
    return replace(spans, start=start, end=end)[~hit | moved].sorted()

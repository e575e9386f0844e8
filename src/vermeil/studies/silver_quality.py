"""The `silver-quality` study: the student's F1 as its silver gets worse, better and larger.

Kang et al. (2012) leave this question open.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.sampling import random_generator
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import UsageError
from vermeil.feedback import count_noun
from vermeil.settings.study import StudySettings
from vermeil.studies.chunkers import SilverDesign, train_chunkers, train_pos_tagger
from vermeil.studies.design import StudyInputs, fit_tagger, require_enough
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.results import Cell, ChartSpec, StudyTable
from vermeil.studies.trials import (
    Measurements,
    TrialFunction,
    TrialResults,
    TrialRunner,
    compute_once,
)
from vermeil.taggers import TrainingData, new_tagger
from vermeil.taggers.classic.history_chunker import HistoryChunker
from vermeil.taggers.classic.pos import PosTagger

_STUDENTS = ("crf", "hmm", "maxent", "svm", "transformation")
_REPEATS = 3
# The default gold is 10 documents as in the paper, or one in 150 if the corpus is large.
_PAPER_BASE, _DOCUMENTS_PER_GOLD = 10, 150
_SIZE_DIVISORS = (27, 9, 3, 1)  # The default sizes are these fractions of the available silver.
_SILVER_F1 = "Silver's F1"
_NONE, _HMM, _VOTE = "none", "the hmm alone", "vote"
_DAMAGED_VOTE, _MENDED_VOTE, _DAMAGED_GOLD = "vote, damaged", "vote, mended", "gold, damaged"


class SilverVariant(NamedTuple):
    """One way to make silver of a certain quality."""

    kind: str
    percent: int = 0  # The share of spans that are damaged, or of documents that get their gold.

    def __str__(self) -> str:
        return f"{self.kind} {self.percent}%" if self.percent else self.kind


_VARIANTS = (
    SilverVariant(_HMM),
    SilverVariant(_DAMAGED_VOTE, 40),
    SilverVariant(_DAMAGED_VOTE, 20),
    SilverVariant(_VOTE),
    SilverVariant(_MENDED_VOTE, 50),
    SilverVariant(_MENDED_VOTE, 100),
    SilverVariant(_DAMAGED_GOLD, 20),
)


class _TeacherOutput(NamedTuple):
    """One repeat's gold, and what the committee trained on it finds in the pool."""

    gold: Corpus
    pos: PosTagger
    silver_order: Ints  # The order in which the other documents become silver.
    hmm: Corpus
    vote: Corpus


class SilverQualityDesign(SilverDesign):
    """Trains students on a little gold and on silver of varying quality and size."""

    name = "silver-quality"
    question = "How do the silver's quality and size affect the student?"
    options = (*SilverDesign.options, "base", "pool", "sizes", "taggers", "repeats")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        self.taggers = settings.taggers or ("maxent", "crf")
        for name in set(self.taggers) - set(_STUDENTS):
            raise UsageError.unknown("student", name, _STUDENTS)
        corpus, self.repeats = inputs.corpus, settings.repeats or _REPEATS
        available = len(corpus) if inputs.test else 3 * len(corpus) // 4
        usual_base = max(min(_PAPER_BASE, available // 4), available // _DOCUMENTS_PER_GOLD, 1)
        self.base = settings.base or usual_base
        require_enough(corpus, available, self.base + 1, "documents outside the test set", "base")
        max_silver = available - self.base
        sizes = settings.sizes or [max(max_silver // divisor, 1) for divisor in _SIZE_DIVISORS]
        self.sizes = tuple(sorted(set(sizes)))
        self.pool = settings.pool or max(max_silver // 3, 1)
        needed = max(self.pool, *sizes)
        require_enough(corpus, max_silver, needed, "documents for silver", "sizes", "pool")

        self.documents, test = self.split_pool(available)
        self.test = self.evaluation_set(test)
        self.pool_text = self.evaluation_set(self.documents.plain)
        self.teacher_outputs = [
            compute_once(partial(self._run_teachers, repeat)) for repeat in range(self.repeats)
        ]

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        by_quality = [(SilverVariant(_NONE), 0), *((own, self.pool) for own in _VARIANTS)]
        by_size = [(SilverVariant(_VOTE), size) for size in self.sizes]
        trials: dict[str, TrialFunction] = {}
        for repeat in range(self.repeats):
            for variant, size in (*by_quality, *by_size):
                stem = str(variant).replace(",", "").replace(" ", "-")
                trials[f"{stem}-{size}-{repeat}"] = partial(self._trial, variant, size, repeat)
        results = runner.run(trials)
        about = (
            f"Students learn from {self.base:,} gold documents and the silver, and are tested on "
            f"{len(self.test.gold):,} others. Gains are measured against no silver. Scores are "
            f"means of {count_noun(self.repeats, 'draw')}."
        )
        damage = (
            f" There are {self.pool:,} silver documents. A damaged span is dropped, or has an edge "
            "moved by one token. A mended document has its gold spans."
        )
        return [
            StudyTable(
                "Worse and better silver",
                [self._row(results, label, *own) for label in self.labels for own in by_quality],
                about + damage,
                ChartSpec("bars", "Silver", [_SILVER_F1, *self.taggers], facet="Label"),
            ),
            StudyTable(
                "More silver",
                [self._row(results, label, *own) for label in self.labels for own in by_size],
                about,
                ChartSpec("lines", "Documents", self.taggers, facet="Label"),
            ),
        ]

    def _row(
        self, results: TrialResults, label: str, variant: SilverVariant, size: int
    ) -> dict[str, Cell]:
        row: dict[str, Cell] = {"Label": label, "Silver": str(variant), "Documents": size}
        row[_SILVER_F1] = estimate(results.repeats(_SILVER_F1, str(variant), size, label))
        for name in self.taggers:
            counts = results.repeats(name, str(variant), size, label)
            without_silver = results.repeats(name, _NONE, 0, label)
            row[name] = estimate(counts)
            row[f"{name} gain"] = gain(counts, without_silver) if size else None
        return row

    def _run_teachers(self, repeat: int) -> _TeacherOutput:
        order, seed = self.gold_order(self.documents, repeat), self.seed + repeat
        gold = self.documents.gold[np.sort(order[: self.base])]
        pos = train_pos_tagger(gold, seed)
        layers = self.pool_text.tag_each(train_chunkers(gold, pos, seed))
        [fixed] = self.tag_with_fixed(gold, pos, self.pool_text)
        vote = self.pool_text.vote(layers | fixed)
        return _TeacherOutput(gold, pos, order[self.base :], layers["hmm"], vote)

    def _trial(self, variant: SilverVariant, size: int, repeat: int) -> Measurements:
        teachers = self.teacher_outputs[repeat]()
        rows, training = teachers.silver_order[:size], teachers.gold
        measurements: Measurements = {}
        if size:
            silver = self._make_silver(variant, teachers, rows, repeat)
            training = Corpus.concat([teachers.gold, silver])
            measurements = self.pool_text.score_subset(rows, silver, _SILVER_F1, str(variant), size)
        data = TrainingData(training)
        for name in self.taggers:
            student = new_tagger(name, self.seed + repeat)
            if isinstance(student, HistoryChunker):
                student.pos = teachers.pos
            layer = self.test.tag(fit_tagger(student, data))
            measurements |= self.test.score(layer, name, str(variant), size)
        return measurements

    def _make_silver(
        self, variant: SilverVariant, teachers: _TeacherOutput, rows: Ints, repeat: int
    ) -> Corpus:
        truth, vote = self.documents.plain[rows], teachers.vote[rows]
        if variant.kind == _HMM:
            return truth.with_spans(teachers.hmm[rows].spans)
        if variant.kind == _MENDED_VOTE:
            mended = len(rows) * variant.percent // 100
            return Corpus.concat([truth[:mended], vote[mended:]])
        layer = truth if variant.kind == _DAMAGED_GOLD else vote
        random = random_generator(self.seed, "damage", repeat)
        return layer.with_spans(damage_spans(layer, variant.percent / 100, random))


def damage_spans(corpus: Corpus, share: float, random: np.random.Generator) -> SpanTable:
    """Damage a random `share` of the spans.

    With equal odds, a damaged span has its start or its end moved by one token, or is dropped.
    """
    tokens, spans = segment(corpus), corpus.spans
    first, last = tokens.token_ranges(spans)
    is_damaged = (random.random(len(spans)) < share) & (first < last)
    action = random.integers(3, size=len(spans))
    moves_start, moves_end = is_damaged & (action == 0), is_damaged & (action == 1)
    step = random.choice([-1, 1], len(spans))
    first = np.maximum(first + moves_start * step, tokens.doc_bounds[spans.doc])
    last = np.minimum(last + moves_end * step, tokens.doc_bounds[spans.doc + 1])
    is_moved = (moves_start | moves_end) & (first < last)
    start, end = spans.start.copy(), spans.end.copy()
    moved = tokens.span_table(first[is_moved], last[is_moved])
    start[is_moved], end[is_moved] = moved.start, moved.end
    return replace(spans, start=start, end=end)[~is_damaged | is_moved].sorted()

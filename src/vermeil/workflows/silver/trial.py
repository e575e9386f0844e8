"""The whole run in small, once per fold of the gold: it weighs the members and judges the student."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.corpus import Corpus
from vermeil.feedback import log, muted, track
from vermeil.parallel import ordered_map
from vermeil.scoring import score
from vermeil.taggers import TrainingData
from vermeil.taggers.crf import CRF
from vermeil.workflows.silver.folds import Folds
from vermeil.workflows.silver.labelling import Labelling, Opinions
from vermeil.workflows.silver.merger import Merger, numbered
from vermeil.workflows.silver.outcome import Comparison
from vermeil.workflows.silver.weighing import Weights, weigh


@dataclass(frozen=True, eq=False)
class _Exam:
    """Some held-out gold, and the work of members that were trained without it."""

    training: Corpus
    gold: Corpus
    opinions: Opinions

    def halves(self) -> list["_Exam"]:
        first = self.gold.fingerprints <= np.median(self.gold.fingerprints)
        return [
            _Exam(
                self.training,
                self.gold[half],
                Opinions(self.opinions.raw, [layer[half] for layer in self.opinions.held_out]),
            )
            for half in (first, ~first)
            if half.any()
        ]


class Trial:
    """`weights` and `f1` come from the held-out gold. For the estimate, neither the members that
    label the sample of raw text nor the weights that merge their layers have met the gold on which
    the student is scored."""

    def __init__(
        self,
        labelling: Labelling,
        merger: Merger,
        folds: Folds,
        text: Corpus,
        sample: Callable[[Corpus], Corpus],
    ):
        self._merger, self._text = merger, sample(text)
        if folds.held_out:
            log.info("Trying the members on held-out gold.")
        self._exams = [
            _Exam(folds.units[~held], folds.units[held], labelling.of_fold(held, sample))
            for held in track(folds.held_out, "Folds", len(folds.held_out))
        ]
        self.weights = self._weights(self._exams)
        self.f1 = self._f1(*self._held_out(self._exams)) if self._exams else {}

    def _held_out(self, exams: Sequence[_Exam]) -> tuple[Corpus, list[Corpus]]:
        gold = numbered(Corpus.concat(exam.gold for exam in exams))
        layers = zip(*(exam.opinions.held_out for exam in exams), strict=True)
        return replace(gold, annotators=[None] * len(gold)), [
            numbered(self._merger.limited(Corpus.concat(parts))) for parts in layers
        ]

    def _weights(self, exams: Sequence[_Exam]) -> Weights | None:
        if not exams or not self._merger.uses_probabilities:
            return None
        gold, layers = self._held_out(exams)
        f1 = self._f1(gold, layers)
        with muted():
            return weigh(layers, f1, gold, self._merger.trim) if f1 else None

    def _f1(self, gold: Corpus, layers: Sequence[Corpus]) -> dict[str, float]:
        with muted():
            return {
                seat.name: score(gold, seat.stands_by(layer), self._merger.trim).f1
                for seat, layer in zip(self._merger.seats, layers, strict=True)
                if layer.annotated.any()
            }

    def compare(self, student: Callable[[Corpus, Corpus], CRF], jobs: int | None) -> Comparison:
        """The student against a model of the gold alone, each tagging gold that it had not seen."""
        log.info("Estimating what the silver adds.")
        merger, exams = self._merger, self._exams
        if len(exams) == 1 and self.weights and len(merger.seats) > 1:
            exams = exams[0].halves()  # each half gives the other its weights

        def tagged(exam: _Exam) -> tuple[Corpus, Corpus]:
            layers, weights = (
                exam.opinions.raw,
                self._weights([other for other in exams if other is not exam]),
            )
            with muted():
                merged = merger.merge(layers, self._text, weights)
                borrowed = merger.source_lessons(layers, merged.corpus, int(self._text.base[-1]))
                taught = student(exam.training, Corpus.concat([merger.lesson(merged), borrowed]))
                alone = CRF(merger.seed).fit(TrainingData(exam.training))
            return taught.tag(exam.gold), alone.tag(exam.gold)

        gold = self._held_out(exams)[0]
        outputs = zip(*track(ordered_map(tagged, exams, jobs), "Folds", len(exams)), strict=True)
        with muted():
            taught, alone = (
                score(gold, numbered(Corpus.concat(parts)), merger.trim, strict=True)
                for parts in outputs
            )
        return Comparison.of(taught, alone, merger.seed)

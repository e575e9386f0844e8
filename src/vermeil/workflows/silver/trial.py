"""The whole run in small, once per fold of the gold: it weighs the members and judges the student."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.splitting import assign_folds
from vermeil.feedback import log, muted, track
from vermeil.parallel import ordered_map
from vermeil.scoring import score
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.silver.folds import Folds
from vermeil.workflows.silver.labelling import Labelling, Opinions
from vermeil.workflows.silver.merger import Merger, numbered
from vermeil.workflows.silver.projection import FoldResult
from vermeil.workflows.silver.weighing import Weights, weigh


@dataclass(frozen=True, eq=False)
class _Exam:
    """Some held-out gold, and the work of members that were trained without it."""

    training: Corpus
    gold: Corpus
    groups: Ints
    opinions: Opinions

    def halves(self) -> list["_Exam"]:
        first = assign_folds(self.groups, 2) == 0
        return [
            _Exam(
                self.training,
                self.gold[half],
                self.groups[half],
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
        can_judge = any(seat.name not in labelling.leaks for seat in merger.seats)
        held_out = folds.held_out if can_judge else []
        if held_out:
            log.info("Trying the members on held-out gold.")
        self._exams = [
            _Exam(
                folds.units[~held],
                folds.units[held],
                folds.groups[held],
                labelling.of_fold(held, sample),
            )
            for held in track(held_out, "Folds", len(held_out))
        ]
        self.has_folds = bool(held_out)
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

    def students(
        self, student: Callable[[Corpus, Corpus], CRF], jobs: int | None
    ) -> list[FoldResult]:
        """A student for each fold, and what it finds in the raw text and the held-out gold."""
        log.info("Estimating what the silver adds.")
        merger, exams = self._merger, self._exams
        if len(exams) == 1 and self.weights and len(merger.seats) > 1:
            exams = exams[0].halves()  # each half gives the other its weights

        def result(exam: _Exam) -> FoldResult:
            layers = exam.opinions.raw
            weights = self._weights([other for other in exams if other is not exam])
            with muted():
                merged = merger.merge(layers, self._text, weights)
                borrowed = merger.source_lessons(layers, merged.corpus, int(self._text.base[-1]))
                model = student(exam.training, Corpus.concat([merger.lesson(merged), borrowed]))
            on_raw, on_gold = model.tag(self._text), model.tag(exam.gold)
            return FoldResult(exam.training, on_raw, exam.gold, on_gold, exam.groups)

        return list(track(ordered_map(result, exams, jobs), "Folds", len(exams)))

"""The `learning-curve` study: F1 against the amount of gold, and what more gold should bring."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import random_generator, random_order
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.splitting import assign_folds
from vermeil.errors import InputError, UsageError
from vermeil.results import percent
from vermeil.scoring.matching import find_identical
from vermeil.settings.study import StudySettings
from vermeil.studies.design import Design, StudyInputs, fit_tagger, independent_groups, sum_by_group
from vermeil.studies.estimates import IntervalEstimate, estimate
from vermeil.studies.forecast import doubling_gain
from vermeil.studies.results import Cell, ChartSpec, StudyTable
from vermeil.studies.sentences import split_into_sentences
from vermeil.studies.trials import Measurements, TrialRunner
from vermeil.taggers import TrainingData, new_tagger

_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_FOLDS, _REPEATS = 5, 3
_MAX_REPEATED_TOKENS = 50_000  # With more gold than this, draws differ too little to repeat them.
_MIN_DOCUMENTS = 20  # Fewer are divided into sentences.
_MIN_FORECAST_SPANS = 20
_ALL = "All labels"
_TOKENS, _F1, _GAIN = "Gold tokens", "F1", "Gain from doubling"


class LearningCurveDesign(Design):
    """Trains on nested parts of the gold, and tests by cross-validation or on a test set."""

    name = "learning-curve"
    question = "Would more gold give a better tagger?"
    options = (*Design.options, "repeats", "folds", "tagger")
    uses_partial_documents = True

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        corpus = inputs.corpus
        self.gold = corpus if len(corpus) >= _MIN_DOCUMENTS else split_into_sentences(corpus)
        self.groups = independent_groups(self.gold)
        self.tokens = np.diff(segment(self.gold).doc_bounds)
        self.tagger = settings.tagger or "crf"
        new_tagger(self.tagger, self.seed)  # refuses an unknown name before any work is done
        if settings.folds == 1:
            raise UsageError("Cross-validation needs at least two folds. Raise `folds=...`.")
        group_count = len(np.unique(self.groups))
        if len(self.gold) < _MIN_DOCUMENTS or (inputs.test is None and group_count < 2):
            cause = f"a curve needs {_MIN_DOCUMENTS} annotated sentences, from several documents"
            raise InputError.at(corpus.name, None, cause, "Annotate more text.")
        self.folds = 1 if inputs.test else min(settings.folds or _FOLDS, group_count)
        is_small = self.tokens.sum() * self.folds <= _MAX_REPEATED_TOKENS * _FOLDS
        self.repeats = settings.repeats or (_REPEATS if is_small else 1)
        self.test = inputs.test or self.gold
        self.labels = sorted(self.test.spans.label_counts())

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        results = runner.run(
            {
                f"{self.folds}-{repeat}-{fold}": partial(self._trial, repeat, fold)
                for repeat in range(self.repeats)
                for fold in range(self.folds)
            }
        )
        sizes = np.mean(results.repeats("tokens"), axis=0)

        def pooled(*key: str) -> Ints:
            """Return the counts by size, repeat and test unit. Each unit is tested in one fold."""
            trials = np.array(results.repeats("counts", *key))
            return trials.reshape(self.repeats, self.folds, *trials.shape[1:]).sum(1).swapaxes(0, 1)

        counts = {label: pooled(label) for label in self.labels}
        counts = {_ALL: np.sum(list(counts.values()), axis=0)} | (counts if len(counts) > 1 else {})
        return [self._forecast_table(sizes, counts), self._curve_table(sizes, counts)]

    def _trial(self, repeat: int, fold: int) -> Measurements:
        """Train on each share of one fold's training part, adding whole groups of documents."""
        if self.inputs.test:
            rows, tested = np.arange(len(self.gold)), np.arange(len(self.test))
        else:
            is_held_out = assign_folds(self.groups, self.folds, self.seed + repeat) == fold
            rows, tested = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
        generator = random_generator(self.seed, f"fold {fold}", repeat)
        rank = random_order(int(self.groups.max()) + 1, generator)
        rows = rows[np.argsort(rank[self.groups[rows]], kind="stable")]
        parts = [np.sort(rows[: max(round(share * len(rows)), 1)]) for share in _SHARES]
        test, counts = self.test[tested], []
        for part in parts:
            data = TrainingData(self.gold[part])
            tagger = fit_tagger(new_tagger(self.tagger, self.seed + repeat), data)
            counts.append(self._counts(tagger.tag(test.unannotated()), tested))
        measurements: Measurements = {("tokens",): np.array([self.tokens[p].sum() for p in parts])}
        for number, label in enumerate(self.labels):
            measurements["counts", label] = np.array([own[number] for own in counts])
        return measurements

    def _counts(self, predicted: Corpus, tested: Ints) -> list[Ints]:
        """Return, for each label, the counts of every group of the whole test set."""
        gold = self.test[tested].spans
        tables = (
            gold[find_identical(predicted, gold, predicted.spans) >= 0],
            predicted.spans,
            gold,
        )
        by_label = []
        for label in self.labels:
            docs = (tested[own.doc[own.label_indices([label]) >= 0]] for own in tables)
            columns = [np.bincount(own, minlength=len(self.test)) for own in docs]
            by_label.append(sum_by_group(self.test, np.column_stack(columns)))
        return by_label

    def _forecast_table(self, sizes: Floats, counts: dict[str, Ints]) -> StudyTable:
        spans, tokens = self.gold.spans.label_counts(), int(self.tokens.sum())
        rows: list[dict[str, Cell]] = []
        for label, own in counts.items():
            count = spans.get(label, 0) if label != _ALL else len(self.gold.spans)
            has_enough = count >= _MIN_FORECAST_SPANS and own[-1, ..., 0].any()
            gain = doubling_gain(sizes, own, tokens, self.seed) if has_enough else None
            rows.append({"Label": label, "Spans": count, _F1: estimate(list(own[-1])), _GAIN: gain})
        about = (
            f"The gain is in points of F1, from {tokens:,} to {2 * tokens:,} tokens of similar "
            f"text. A label with fewer than {_MIN_FORECAST_SPANS} spans, or none found, has no forecast."
        )
        return StudyTable("What doubling the gold should bring", rows, about)

    def _curve_table(self, sizes: Floats, counts: dict[str, Ints]) -> StudyTable:
        rows: list[dict[str, Cell]] = [
            {"Label": label, _TOKENS: round(size), _F1: estimate(list(repeats))}
            for label, own in counts.items()
            for size, repeats in zip(sizes.tolist(), own, strict=True)
        ]
        where = "the test set" if self.inputs.test else "held-out gold, by cross-validation"
        about = f"The {self.tagger} tagger is trained without raw text, and tested on {where}."
        chart = ChartSpec("lines", _TOKENS, [_F1], series="Label")
        return StudyTable("F1 against the amount of gold", rows, about, chart)

    def finding(self, tables: Sequence[StudyTable]) -> str:
        f1, gain = (tables[0].rows[0][column] for column in (_F1, _GAIN))
        assert isinstance(f1, IntervalEstimate)
        now = (
            f"The gold has {int(self.tokens.sum()):,} tokens, and a tagger trained on it scores "
            f"about {percent(f1.value)} F1."
        )
        if not isinstance(gain, IntervalEstimate):
            return f"{now} That is too little to forecast from, so annotate more."
        if gain.value < 0.01:
            advice = "Correcting the gold is likely to help more than adding to it."
        elif gain.value < 0.03:
            advice = "More annotation helps, but slowly."
        else:
            advice = "More annotation is well worth it."
        return (
            f"{now} Doubling the gold should add about {percent(gain.value)} points "
            f"(95% interval {percent(gain.low)} to {percent(gain.high)}). {advice}"
        )

"""The `preempt` and `features` studies, which test how well pre-empters classify sentences."""

from functools import partial

import numpy as np

from vermeil.errors import InputError, UsageError
from vermeil.settings.study import StudySettings
from vermeil.studies.design import StudyInputs
from vermeil.studies.estimates import ACCURACY, SKIP_RATE, SPECIFICITY, estimate_each, gain
from vermeil.studies.results import Cell, ChartSpec, StudyTable
from vermeil.studies.sentences import (
    SPAN_METRICS,
    SentenceDesign,
    has_label,
    has_spans,
    preempt_sentences,
    yes_no_counts,
)
from vermeil.studies.trials import Measurements, TrialFunction, TrialResults, TrialRunner
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.detector import ANY
from vermeil.workflows.preempting.methods import DEFAULT_METHOD, METHODS, new_detector
from vermeil.workflows.preempting.ngrams import GROUPS, LENGTHS
from vermeil.workflows.preempting.preempter import OWN_RULE, check_has_features

_CLASSIFIER_METRICS = {"Accuracy": ACCURACY, **SPAN_METRICS}
_PREEMPT_METRICS = {**_CLASSIFIER_METRICS, "Tasks avoided": SKIP_RATE, "Empty skipped": SPECIFICITY}
_COMPARED_METHODS = ("random", "proper-noun", "maxent", "svm", "svm-cost", DEFAULT_METHOD)
_TRAINING_SIZES = (10, 100, 1_000)

_ABLATION_SENTENCES, _LISTING_SENTENCES, _LISTED_FEATURES = 1_000, 10_000, 16
_NOTHING, _CHANGE, _FEATURE_COLUMNS = (
    "nothing",
    "Change in accuracy",
    ("Group", "Feature", "Weight"),
)
# The name of what is removed, and the feature groups and n-gram lengths that remain.
_ABLATIONS = {
    _NOTHING: (GROUPS, LENGTHS),
    **{f"{n}-grams": (GROUPS, tuple(m for m in LENGTHS if m != n)) for n in LENGTHS},
    **{f"{g}-grams": (tuple(h for h in GROUPS if h != g), LENGTHS) for g in GROUPS},
}


class PreemptDesign(SentenceDesign):
    """Scores each method at each training size (Derczynski and Bontcheva, Tables 3, 5, 9, 10)."""

    name = "preempt"
    question = "Which sentences can annotators skip?"
    options = (*SentenceDesign.options, "sizes", "methods", "per_label")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        self.methods = settings.methods or _COMPARED_METHODS
        for method in set(self.methods) - set(METHODS):
            raise UsageError.unknown("method", method, METHODS)
        sizes = settings.sizes or [min(size, len(self.train)) for size in _TRAINING_SIZES]
        self.sizes = tuple(sorted(set(sizes)))
        self.require_sentences(max(*sizes, 1), "sizes")
        self.per_label = settings.per_label is not False and len(self.train.labels) > 1
        self.truth = {ANY: has_spans(self.test)}
        if self.per_label:
            self.truth |= {label: has_label(self.test, label) for label in self.train.labels}

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        results = runner.run(
            {
                f"{method}-{size}-{repeat}": partial(self._trial, method, size, repeat)
                for repeat in range(self.repeats)
                for method in self.methods
                for size in self.sizes
            }
        )
        about = (
            f"{self.test_description} Vermeil's default is {DEFAULT_METHOD}, which aims to keep 95% "
            "of the sentences with spans. The others decide by their own rule, as in the paper. "
            "Tasks avoided is the share of all sentences that is skipped, and empty skipped is the "
            "share of those with no span."
        )
        chart = ChartSpec("lines", "Sentences", ["F1", "Empty skipped"], series="Method", axis="")
        return [
            StudyTable("Any span", self._rows(results, label), about, chart)
            if label == ANY
            else StudyTable(f"Label {label}", self._rows(results, label), "", chart)
            for label in self.truth
        ]

    def _trial(self, method: str, size: int, repeat: int) -> Measurements:
        gold, seed = self.draw(size, repeat), self.seed + repeat
        kept = preempt_sentences(method, gold, self.test, seed)
        if self.per_label:
            kept |= preempt_sentences(method, gold, self.test, seed, per_label=True)
        # If the draw lacks a label, the default method keeps everything and the others nothing.
        fallback = np.full(len(self.test), method == DEFAULT_METHOD)
        return {
            (method, size, label): yes_no_counts(self.test, kept.get(label, fallback), truth)
            for label, truth in self.truth.items()
        }

    def _rows(self, results: TrialResults, label: str) -> list[dict[str, Cell]]:
        truth = self.truth[label]
        baseline = [yes_no_counts(self.test, np.ones_like(truth), truth)]
        rows: list[dict[str, Cell]] = [
            {"Method": "always yes", "Sentences": None, **estimate_each(baseline, _PREEMPT_METRICS)}
        ]
        for method in self.methods:
            for size in self.sizes:
                counts = results.repeats(method, size, label)
                scores = estimate_each(counts, _PREEMPT_METRICS)
                scores["F1 − always yes"] = gain(counts, baseline * len(counts))
                rows.append({"Method": method, "Sentences": size, **scores})
        return rows


class FeaturesDesign(SentenceDesign):
    """Ablates and lists the pre-empter's features (Derczynski and Bontcheva, Tables 11 and 12)."""

    name = "features"
    question = "Which features tell that a sentence holds a span?"
    options = (*SentenceDesign.options, "base", "pool", "method")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        self.method = settings.method or "svm"
        check_has_features(new_detector(self.method))
        if has_spans(self.train).all() or not has_spans(self.train).any():
            cause = "the study needs sentences with spans and sentences without"
            remedy = "Choose other labels with `keep_labels=...`."
            raise InputError.at(self.train.name, None, cause, remedy)
        self.base = settings.base or min(_ABLATION_SENTENCES, max(len(self.train) // 2, 1))
        self.pool = settings.pool or min(_LISTING_SENTENCES, len(self.train))
        self.require_sentences(max(self.base, self.pool), "base", "pool")

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        trials: dict[str, TrialFunction] = {
            f"{removed}-{repeat}": partial(self._ablation_trial, removed, repeat)
            for repeat in range(self.repeats)
            for removed in _ABLATIONS
        }
        results = runner.run(trials | {"strongest": self._strongest_features})
        rows = []
        for removed in _ABLATIONS:
            counts = results.repeats(removed)
            scores = estimate_each(counts, _CLASSIFIER_METRICS)
            change = gain(counts, results.repeats(_NOTHING), ACCURACY)
            rows.append(
                {"Removed": removed, **scores, _CHANGE: None if removed == _NOTHING else change}
            )
        columns = [results.repeats(column)[0].tolist() for column in _FEATURE_COLUMNS]
        strongest = [
            {"Group": group, "Feature": repr(feature), "Weight": weight}
            for group, feature, weight in zip(*columns, strict=True)
        ]
        return [
            StudyTable(
                "Ablation",
                rows,
                f"{self.method} learns from {self.base:,} sentences. {self.test_description}",
                ChartSpec("bars", "Removed", [_CHANGE], axis=_CHANGE),
            ),
            StudyTable(
                "Strongest features",
                strongest,
                f"maxent learns from {self.pool:,} sentences. A positive weight predicts a span.",
            ),
        ]

    def _ablation_trial(self, removed: str, repeat: int) -> Measurements:
        (groups, lengths), seed = _ABLATIONS[removed], self.seed + repeat
        detector = new_detector(self.method, seed, groups=groups, lengths=lengths)
        kept = preempt_sentences(detector, self.draw(self.base, repeat), self.test, seed)
        return {(removed,): yes_no_counts(self.test, kept[ANY], has_spans(self.test))}

    def _strongest_features(self) -> Measurements:
        preempter = Preempter("maxent", recall=OWN_RULE, whole_documents=True, seed=self.seed)
        preempter.fit(self.draw(self.pool, 0), calibrate=False)
        features = preempter.strongest(_LISTED_FEATURES)[ANY]
        return {
            (column,): np.array([feature[i] for feature in features])
            for i, column in enumerate(_FEATURE_COLUMNS)
        }

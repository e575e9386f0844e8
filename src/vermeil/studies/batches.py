"""The `entity-bearing` and `downstream` studies, which compare batches of training sentences."""

from dataclasses import replace
from functools import partial

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError, UsageError
from vermeil.scoring import score
from vermeil.scoring.units import resampling_units
from vermeil.settings.selection import SelectSettings
from vermeil.settings.study import StudySettings
from vermeil.studies.design import StudyInputs, fit_tagger, require_enough, sum_by_group
from vermeil.studies.estimates import PREVALENCE, estimate, estimate_each, gain
from vermeil.studies.results import Cell, ChartSpec, StudyTable
from vermeil.studies.sentences import (
    SPAN_METRICS,
    SentenceDesign,
    has_label,
    has_spans,
    preempt_sentences,
    split_into_sentences,
    yes_no_counts,
)
from vermeil.studies.trials import Measurements, TrialResults, TrialRunner
from vermeil.taggers import TrainingData, new_tagger
from vermeil.workflows.preempting.detector import ANY
from vermeil.workflows.preempting.methods import DEFAULT_METHOD, METHODS
from vermeil.workflows.selection import select_batch

# The sizes of a batch in the paper, in sentences.
_ENTITY_BEARING_BATCH, _DOWNSTREAM_BATCH = 2_000, 500
# The names of the training sets.
_BASE, _RANDOM, _RANDOM_BY_TOKENS = "base", "+ random", "+ random, as many tokens"
_PLUS_EMPTY, _PLUS_BEARING = "+ without spans", "+ with spans"
_ADDITIONS = (_BASE, _PLUS_EMPTY, _RANDOM, _PLUS_BEARING, _RANDOM_BY_TOKENS)
_ALL, _MINUS_EMPTY, _MINUS_BEARING = _REMOVALS = ("all", "− without spans", "− with spans")
_PREEMPTED, _PREEMPTED_BY_DEFAULT = "+ pre-empted", "+ pre-empted, Vermeil's default"
_SELECTED = "+ select, as many tokens"
_F1_CHART = ChartSpec("bars", "Training set", ["F1"])


class EntityBearingDesign(SentenceDesign):
    """Adds and removes text with and without spans (Derczynski and Bontcheva, Tables 1, 2, 7, 8)."""

    name = "entity-bearing"
    question = "Does text with spans teach a tagger more than text without?"
    options = (*SentenceDesign.options, "base", "add", "remove", "tagger")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        train, self.tagger = self.train, settings.tagger or "crf"
        self.is_bearing = has_spans(train)
        rarer = self._count_rarer_kind(np.arange(len(train)))
        if rarer < 2:
            cause = (
                f"{self.is_bearing.sum():,} of its {len(train):,} sentences hold a span, so there "
                "is nothing to compare"
            )
            remedy = "Choose rarer labels with `keep_labels=...`."
            raise InputError.at(train.name, None, cause, remedy)
        self.base = settings.base or min(_ENTITY_BEARING_BATCH, max(len(train) // 5, 1))
        self.require_sentences(self.base + 2, "base")
        # The default must not depend on the draws, or more repeats would change it.
        expected_left = rarer * (len(train) - self.base) // len(train)
        self.add = settings.add or max(min(_ENTITY_BEARING_BATCH, expected_left * 3 // 4), 1)
        left = min(self._count_rarer_kind(self.order(r)[self.base :]) for r in range(self.repeats))
        require_enough(train, left, self.add, "more sentences of the rarer kind", "add", "base")
        usual_removal = min(_ENTITY_BEARING_BATCH, rarer * 3 // 4)
        self.remove = usual_removal if settings.remove is None else settings.remove
        require_enough(train, rarer, self.remove, "sentences of the rarer kind", "remove")

    def _count_rarer_kind(self, rows: Ints) -> int:
        """Count the sentences with spans or those without, whichever are fewer."""
        bearing = int(self.is_bearing[rows].sum())
        return min(bearing, len(rows) - bearing)

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        removals = _REMOVALS if self.remove else ()
        results = runner.run(
            {
                f"{number}-{repeat}": partial(self._trial, name, repeat)
                for repeat in range(self.repeats)
                for number, name in enumerate((*_ADDITIONS, *removals))
            }
        )
        added = [
            _tagger_row(results, name)
            | {
                "F1 − base": _gain(results, name, _BASE),
                "F1 − random": _gain(results, name, _RANDOM),
            }
            for name in _ADDITIONS
        ]
        at_equal_tokens = {
            "Training set": _PLUS_BEARING,
            "F1 − random, as many tokens": _gain(results, _PLUS_BEARING, _RANDOM_BY_TOKENS),
        }
        removed = [
            _tagger_row(results, name) | {"F1 − all": _gain(results, name, _ALL)}
            for name in removals
        ]
        about = f"The tagger is {self.tagger}. {self.test_description}"
        cost = "Sentences with spans tend to be longer, so they cost more to annotate."
        return [
            _prevalence_table(self.inputs.corpus),
            StudyTable("Adding text", added, about, _F1_CHART),
            StudyTable("At equal tokens", [at_equal_tokens], cost),
            StudyTable("Removing text", removed, about),
        ]

    def _trial(self, name: str, repeat: int) -> Measurements:
        training = self.train[np.sort(self._training_rows(name, repeat))]
        return _train_and_score(name, self.tagger, training, self.test, self.seed + repeat)

    def _training_rows(self, name: str, repeat: int) -> Ints:
        order, is_bearing = self.order(repeat), self.is_bearing
        if name == _ALL:
            return order
        if name in _REMOVALS:
            removable = order[is_bearing[order] == (name == _MINUS_BEARING)]
            return np.setdiff1d(order, removable[: self.remove])
        base, rest = order[: self.base], order[self.base :]
        if name == _RANDOM_BY_TOKENS:
            lengths = _token_counts(self.train)
            budget = lengths[rest[is_bearing[rest]][: self.add]].sum()
            return np.append(base, rest[lengths[rest].cumsum() <= budget])
        candidates = {
            _BASE: rest[:0],
            _PLUS_EMPTY: rest[~is_bearing[rest]],
            _RANDOM: rest,
            _PLUS_BEARING: rest[is_bearing[rest]],
        }
        return np.append(base, candidates[name][: self.add])


def _prevalence_table(corpus: Corpus) -> StudyTable:
    sentences = split_into_sentences(corpus)
    by_label = {label: has_label(sentences, label) for label in corpus.labels}
    rows = [
        {
            "Label": label,
            "With": int(has_it.sum()),
            "Without": int((~has_it).sum()),
            "Share": estimate([yes_no_counts(sentences, has_it, has_it)], PREVALENCE),
        }
        for label, has_it in {"any": has_spans(sentences), **by_label}.items()
    ]
    return StudyTable("Sentences with spans", rows)


class DownstreamDesign(SentenceDesign):
    """Adds a random, pre-empted or selected batch (Derczynski and Bontcheva, Tables 4 and 6)."""

    name = "downstream"
    question = "Which batch of annotation gives the best tagger?"
    options = (*SentenceDesign.options, "base", "add", "method", "tagger")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        self.method, self.tagger = settings.method or "svm", settings.tagger or "crf"
        if self.method not in METHODS:
            raise UsageError.unknown("method", self.method, METHODS)
        usual_size = max(min(_DOWNSTREAM_BATCH, len(self.train) // 6), 1)
        self.base, self.add = settings.base or usual_size, settings.add or usual_size
        self.require_sentences(self.base + self.add, "base", "add")

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        results = runner.run({str(r): partial(self._trial, r) for r in range(self.repeats)})

        def table(title: str, about: str, random: str, *others: str) -> StudyTable:
            rows = [
                _tagger_row(results, name) | {"F1 − random": _gain(results, name, random)}
                for name in (_BASE, random, *others)
            ]
            return StudyTable(title, rows, about, _F1_CHART)

        about = (
            f"The tagger is {self.tagger}, and the paper's pre-empter is {self.method}. "
            f"{self.test_description} A pre-empted batch consists of the first sentences that the "
            "pre-empter keeps, so it may be smaller than requested."
        )
        cost = "Annotators are paid for what they read, and pre-empted sentences tend to be longer."
        return [
            table("At equal sentences", about, _RANDOM, _PREEMPTED, _PREEMPTED_BY_DEFAULT),
            table("At equal tokens", cost, _RANDOM_BY_TOKENS, _PREEMPTED, _SELECTED),
        ]

    def _trial(self, repeat: int) -> Measurements:
        order, seed = self.order(repeat), self.seed + repeat
        base, rest = self.train[order[: self.base]], self.train[order[self.base :]]
        preempted, preempted_by_default = (
            np.flatnonzero(preempt_sentences(method, base, rest, seed)[ANY])[: self.add]
            for method in (self.method, DEFAULT_METHOD)
        )
        lengths = _token_counts(rest)
        budget = int(lengths[preempted].sum())
        batches = {
            _BASE: np.arange(0),
            _RANDOM: np.arange(self.add),
            _PREEMPTED: preempted,
            _PREEMPTED_BY_DEFAULT: preempted_by_default,
            _RANDOM_BY_TOKENS: np.flatnonzero(lengths.cumsum() <= budget),
            _SELECTED: _select_sentences(base, rest, budget, seed),
        }
        measurements: Measurements = {}
        for name, rows in batches.items():
            training = Corpus.concat([base, rest[rows]])
            measurements |= _train_and_score(name, self.tagger, training, self.test, seed)
        return measurements


def _select_sentences(gold: Corpus, pool: Corpus, tokens: int, seed: int) -> Ints:
    """Return the rows of `pool` that `select` chooses for a budget of `tokens`."""
    if not tokens:
        return np.arange(0)
    raw = replace(pool.unannotated(), ids=[str(row) for row in range(len(pool))])
    known = gold if gold.labels else gold[:0]
    settings = SelectSettings(budget=tokens, whole_documents=True, seed=seed, jobs=1)
    chosen = select_batch(raw.batches(), known, settings)
    return np.array(chosen.corpus.ids, np.int64)


def _token_counts(sentences: Corpus) -> Ints:
    return np.diff(segment(sentences).doc_bounds)


def _train_and_score(
    name: str, tagger: str, training: Corpus, test: Corpus, seed: int
) -> Measurements:
    """Return the test counts of a tagger trained on `training`, and the size of that set."""
    predicted = fit_tagger(new_tagger(tagger, seed), TrainingData(training)).tag(test)
    scores = score(test, predicted, strict=True)
    scores = replace(scores, units=resampling_units(test, test.spans, "document"))
    return {
        (name,): sum_by_group(test, scores.by_unit),
        (name, "Sentences"): np.array(len(training)),
        (name, "Tokens"): _token_counts(training).sum(),
        (name, "Spans"): np.array(len(training.spans)),
    }


def _tagger_row(results: TrialResults, name: str) -> dict[str, Cell]:
    sizes = {
        unit: round(float(np.mean(results.repeats(name, unit))))
        for unit in ("Sentences", "Tokens", "Spans")
    }
    return {"Training set": name, **sizes, **estimate_each(results.repeats(name), SPAN_METRICS)}


def _gain(results: TrialResults, name: str, baseline: str) -> Cell:
    """Return a training set's gain in F1. The base and the baseline itself show none."""
    if name in (_BASE, baseline):
        return None
    return gain(results.repeats(name), results.repeats(baseline))

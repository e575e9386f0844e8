"""The `substitute` study: silver in place of gold in a new domain (Kang et al. 2012, Table 1)."""

from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import random_generator, sample_rows
from vermeil.corpus.splitting import assign_folds
from vermeil.errors import InputError, UsageError
from vermeil.settings.study import StudySettings
from vermeil.studies.chunkers import (
    COMBINED,
    DEFAULT,
    TRAINABLE,
    EvaluationSet,
    PairedCorpus,
    Predictions,
    SilverDesign,
    select_rows,
    train_chunkers,
    train_pos_tagger,
)
from vermeil.studies.design import StudyInputs, fit_tagger, independent_groups, require_enough
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.results import ChartSpec, StudyTable
from vermeil.studies.trials import (
    Measurements,
    TrialFunction,
    TrialResults,
    TrialRunner,
    compute_once,
)
from vermeil.taggers import Tagger, TrainingData, new_tagger
from vermeil.taggers.classic.pos import PosTagger

_FOLDS = 10
_DEFAULT_FOLDS = 2  # Vermeil's default silver is slower, so it runs on fewer folds.
_SOURCE, _SILVER, _GOLD = _CONDITIONS = ("Source gold", "Target silver", "Target gold")
_TRAINABLE_VOTE = "combined, trainable only"
_FIXED = ("transformation", "barrier")
_TRIMMED, _UNTRIMMED, _AGREEMENT, _VOTES = "trimmed", "untrimmed", "agreement", "votes"


class SubstituteDesign(SilverDesign):
    """Cross-validates on the target, training on source gold, target silver or target gold."""

    name = "substitute"
    question = "Can silver replace gold in a new domain?"
    options = (
        *SilverDesign.options,
        *("documents", "folds", "default_folds", "both_ways", "gold_pos"),
    )
    corpora = ("source", "plain", "rules")

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        source, target = inputs.source, inputs.corpus
        if source is None:
            raise UsageError(
                "substitute compares two domains: vermeil study substitute SOURCE TARGET -o DIR."
            )
        _check_domains(source, target)
        self.both_ways, self.gold_pos = settings.both_ways is not False, bool(settings.gold_pos)
        self.folds, given = settings.folds or _FOLDS, settings.default_folds
        self.default_folds = _DEFAULT_FOLDS if given is None else given
        if self.folds < 2 or self.default_folds == 1 or self.default_folds > self.folds:
            raise UsageError(
                "`folds=...` must be at least 2, and `default_folds=...` must be 0 or lie between "
                "2 and the number of folds."
            )
        sizes = settings.documents or (len(source), len(target))
        if len(sizes) > 2:
            raise UsageError("`documents=...` takes one number for both corpora, or one for each.")
        sampled_source, sampled_target = (
            self._sample(source, sizes[0]),
            self._sample(target, sizes[-1]),
        )
        self.documents = (len(sampled_source), len(sampled_target))
        self.directions = [_CrossValidation(self, sampled_source.gold, sampled_target)]
        if self.both_ways:
            self.directions.append(_CrossValidation(self, sampled_target.gold, sampled_source))

    def _sample(self, corpus: Corpus, size: int) -> PairedCorpus:
        rows = sample_rows(len(corpus), size, random_generator(self.seed, "pool"))
        return PairedCorpus.match(corpus[rows], self.inputs.plain)

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        tables = []
        for direction, suffix in zip(self.directions, ("", ", reversed"), strict=False):
            results = runner.run(direction.trials("reversed" if suffix else "forward"))
            source, target = direction.source, direction.target.gold
            about = (
                f"The source is {len(source):,} documents of {source.name}. Every score is on "
                f"{len(target):,} documents of {target.name}, in {self.folds} folds."
            )
            for table in (self._main_table(results, about), *self._further_tables(results)):
                tables.append(replace(table, title=table.title + suffix))
        return tables

    def _main_table(self, results: TrialResults, about: str) -> StudyTable:
        rows = []
        for label in self.labels:
            for system in (*TRAINABLE, COMBINED, _TRAINABLE_VOTE, DEFAULT):
                counts = {on: results.pooled_folds(system, on, label) for on in _CONDITIONS}
                if not counts[_SOURCE]:
                    continue
                scores = {on: estimate(counts[on]) for on in _CONDITIONS}
                scores["Silver − source"] = gain(counts[_SILVER], counts[_SOURCE])
                scores["Silver − gold"] = gain(counts[_SILVER], counts[_GOLD])
                rows.append({"Label": label, "System": system, **scores})
        chart = ChartSpec("bars", "System", _CONDITIONS, facet="Label")
        return StudyTable("F1 by training set", rows, about, chart)

    def _further_tables(self, results: TrialResults) -> list[StudyTable]:
        fixed = [
            {"Label": label, "System": system, "F1": estimate(counts)}
            for label in self.labels
            for system in _FIXED
            if _has_predictions(counts := results.pooled_folds(system, _SOURCE, label))
        ]
        untrimmed = [
            {
                "Label": label,
                "System": system,
                "Untrimmed": estimate(counts := results.pooled_folds(system, _UNTRIMMED, label)),
                "Change": gain(counts, results.pooled_folds(system, _SOURCE, label)),
            }
            for label in self.labels
            for system in (*TRAINABLE, COMBINED)
            if self.trim
        ]
        agreement = [
            {"Label": label, "Spans": spans}
            | {c: estimate(results.pooled_folds(_AGREEMENT, spans, c, label)) for c in _CONDITIONS}
            for label in self.labels
            for spans in ((_TRIMMED, _UNTRIMMED) if self.trim else (_UNTRIMMED,))
        ]
        thresholds = [
            {"Label": label, "Votes needed": votes, "F1": estimate(counts)}
            for label in self.labels
            for votes in range(1, len(TRAINABLE) + len(_FIXED) + 1)
            if _has_predictions(counts := results.pooled_folds(_VOTES, votes, label))
        ]
        return [
            StudyTable("Chunkers that are not retrained", fixed),
            StudyTable(
                "Without trimming",
                untrimmed,
                "The chunkers are trained on the source's gold. Stopwords at the edges of a span "
                "count, both in the vote and in the score.",
            ),
            StudyTable(
                "Agreement between the trainable chunkers",
                agreement,
                "Agreement is F1, pooled over the three pairs.",
            ),
            StudyTable(
                "The silver by voting threshold",
                thresholds,
                "In the other tables, a span needs at least half of the votes.",
                ChartSpec("lines", "Votes needed", ["F1"], series="Label"),
            ),
        ]


def _check_domains(source: Corpus, target: Corpus) -> None:
    if not set(source.labels) & set(target.labels):
        cause = f"it shares no label with {target.name}"
        raise InputError.at(source.name, None, cause, "Rename labels with `map_labels=...`.")
    if np.isin(target.fingerprints, source.fingerprints).mean() > 0.5:
        cause = f"most of its documents are in {source.name} too"
        raise InputError.at(target.name, None, cause, "Give corpora from two domains.")


def _has_predictions(repeats: list[Ints]) -> bool:
    return any(counts[:, 1].any() for counts in repeats)


class _SourceCommitteeOutput(NamedTuple):
    """What the committee that was trained on the source finds in the whole target."""

    pos: PosTagger
    trainable: Predictions
    fixed: Predictions
    silver: Corpus


class _CrossValidation:
    """The trials for one direction, from `source` to `target`."""

    def __init__(self, design: SubstituteDesign, source: Corpus, target: PairedCorpus):
        self.design, self.source, self.target = design, source, target
        groups, folds = independent_groups(target.gold), design.folds
        require_enough(target.gold, groups.max() + 1, folds, "independent documents", "folds")
        self.fold = assign_folds(groups, folds, design.seed)
        self.source_output = compute_once(self._tag_target)
        self.default_models = [
            compute_once(partial(self._train_default_models, fold))
            for fold in range(design.default_folds)
        ]

    def trials(self, prefix: str) -> dict[str, TrialFunction]:
        kinds = {"paper": self._paper_trial}
        if self.design.default_folds:
            kinds[f"default{self.design.default_folds}"] = self._default_trial
        return {
            f"{prefix}-{kind}-{fold}": partial(trial, fold)
            for kind, trial in kinds.items()
            for fold in range(self.design.folds)
        }

    def _evaluation_set(self, rows: Ints) -> EvaluationSet:
        return self.design.evaluation_set(self.target.plain[rows], self.target.gold)

    def _tag_target(self) -> _SourceCommitteeOutput:
        text, seed = self._evaluation_set(np.arange(len(self.target))), self.design.seed
        pos = train_pos_tagger(self.source, seed)
        trainable = text.tag_each(train_chunkers(self.source, pos, seed))
        [fixed] = self.design.tag_with_fixed(self.source, pos, text)
        return _SourceCommitteeOutput(pos, trainable, fixed, text.vote(trainable | fixed))

    def _paper_trial(self, fold: int) -> Measurements:
        output, seed, gold_pos = self.source_output(), self.design.seed, self.design.gold_pos
        test_rows, train_rows = np.flatnonzero(self.fold == fold), np.flatnonzero(self.fold != fold)
        test, training = self._evaluation_set(test_rows), self.target[train_rows]
        pos = train_pos_tagger(training.gold, seed)
        silver = training.training_silver(output.silver[train_rows], gold_pos)
        fixed = select_rows(output.fixed, test_rows)
        committees = {
            _SOURCE: select_rows(output.trainable, test_rows),
            _SILVER: test.tag_each(train_chunkers(silver, pos if gold_pos else output.pos, seed)),
            _GOLD: test.tag_each(train_chunkers(training.gold, pos, seed)),
        }
        measurements = _score_source_variants(test, committees[_SOURCE], fixed)
        for condition, layers in committees.items():
            votes = {COMBINED: test.vote(layers | fixed), _TRAINABLE_VOTE: test.vote(layers)}
            for system, layer in (layers | votes).items():
                measurements |= test.score(layer, system, condition)
            measurements |= _score_agreement(test, layers, condition)
        return measurements

    def _train_default_models(self, default_fold: int) -> dict[str, Tagger]:
        """Train a CRF and a silver student from the source. Both see the same raw target text."""
        seed, is_training = self.design.seed, self.fold % self.design.default_folds != default_fold
        raw = self.target[np.flatnonzero(is_training)].raw
        return {
            _SOURCE: fit_tagger(new_tagger("crf", seed), TrainingData(self.source, raw=raw)),
            _SILVER: self.design.inputs.default_silver(raw, None, self.source, seed),
        }

    def _default_trial(self, fold: int) -> Measurements:
        test = self._evaluation_set(np.flatnonzero(self.fold == fold))
        gold = TrainingData(self.target.gold[self.fold != fold])
        models = {
            **self.default_models[fold % self.design.default_folds](),
            _GOLD: fit_tagger(new_tagger("crf", self.design.seed), gold),
        }
        measurements: Measurements = {}
        for condition, layer in test.tag_each(models).items():
            measurements |= test.score(layer, DEFAULT, condition)
        return measurements


def _score_source_variants(
    test: EvaluationSet, trainable: Predictions, fixed: Predictions
) -> Measurements:
    """Score the fixed members, the committee without trimming, and each voting threshold."""
    measurements: Measurements = {}
    committee = trainable | fixed
    for system, layer in fixed.items():
        measurements |= test.score(layer, system, _SOURCE)
    for system, layer in (trainable | {COMBINED: test.vote(committee, trim=False)}).items():
        measurements |= test.score(layer, system, _UNTRIMMED, trim=False)
    for votes in range(1, len(committee) + 1):
        measurements |= test.score(test.vote(committee, votes), _VOTES, votes)
    return measurements


def _score_agreement(test: EvaluationSet, layers: Predictions, condition: str) -> Measurements:
    """Score each pair of layers against each other, and sum their counts."""
    measurements: Measurements = {}
    for spans, trim in ((_TRIMMED, True), (_UNTRIMMED, False)):
        pairs = [
            test.score(first, _AGREEMENT, spans, condition, trim=trim, reference=second)
            for first, second in combinations(layers.values(), 2)
        ]
        measurements |= {key: np.sum([pair[key] for pair in pairs], 0) for key in pairs[0]}
    return measurements

"""The `supplement` study: a little gold, with and without silver (Kang et al. 2012, Table 2)."""

from functools import partial

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import random_generator, sample_rows
from vermeil.feedback import count_noun
from vermeil.settings.study import StudySettings
from vermeil.studies.chunkers import (
    COMBINED,
    DEFAULT,
    TRAINABLE,
    Predictions,
    SilverDesign,
    select_rows,
    train_chunkers,
    train_pos_tagger,
)
from vermeil.studies.design import StudyInputs, fit_tagger, require_enough
from vermeil.studies.estimates import estimate, gain
from vermeil.studies.results import ChartSpec, StudyTable
from vermeil.studies.trials import (
    Measurements,
    TrialFunction,
    TrialResults,
    TrialRunner,
    compute_once,
)
from vermeil.taggers import TrainingData, new_tagger

# The paper takes 10, 25, 50, 100 and 250 of 500 abstracts as gold, ten times over.
_PAPER_POOL, _GOLD_SHARES, _REPEATS = 500, (0.02, 0.05, 0.1, 0.2, 0.5), 10
_DEFAULT_REPEATS = 3  # Vermeil's default silver is slower, so it runs on fewer draws.
_GOLD, _BOTH, _SILVER = "Gold", "Gold + silver", "Silver"


class SupplementDesign(SilverDesign):
    """Trains on nested gold sets from a pool, then again with silver for the rest of the pool."""

    name = "supplement"
    question = "How much does silver add to a little gold?"
    options = (
        *SilverDesign.options,
        *("sizes", "pool", "test_size", "repeats", "default_repeats", "gold_pos"),
    )

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        super().__init__(settings, inputs)
        corpus, holds_out_test, sizes = inputs.corpus, inputs.test is None, settings.sizes or ()
        wanted = max(_PAPER_POOL, len(corpus) // 4, 2 * max(sizes, default=0))
        available = 3 * len(corpus) // 4 if holds_out_test else len(corpus)
        self.pool = settings.pool or min(wanted, available)
        require_enough(corpus, len(corpus), max(self.pool, 2) + holds_out_test, "documents", "pool")
        sizes = sizes or [max(round(share * self.pool), 1) for share in _GOLD_SHARES]
        self.sizes = tuple(sorted(set(sizes)))
        require_enough(corpus, self.pool, max(sizes) + 1, "documents for gold and silver", "sizes")
        self.test_size, self.gold_pos = settings.test_size, bool(settings.gold_pos)
        self.repeats, given = settings.repeats or _REPEATS, settings.default_repeats
        self.default_repeats = min(_DEFAULT_REPEATS if given is None else given, self.repeats)

        self.documents, test = self.split_pool(self.pool)
        test_rows = sample_rows(len(test), self.test_size, random_generator(self.seed, "test"))
        self.test = self.evaluation_set(test[test_rows])
        self.pool_text = self.evaluation_set(self.documents.plain)
        self.pool_pos = compute_once(partial(train_pos_tagger, self.documents.gold, self.seed))

    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        trials: dict[str, TrialFunction] = {"paper-all": self._paper_on_all_gold}
        for kind, repeats, trial in (
            ("paper", self.repeats, self._paper_trial),
            ("default", self.default_repeats, self._default_trial),
        ):
            for repeat in range(repeats):
                for size in self.sizes:
                    trials[f"{kind}-{size}-{repeat}"] = partial(trial, size, repeat)
        if self.default_repeats:
            all_gold = TrainingData(self.documents.gold)
            trials["default-all"] = partial(self._score_crf, all_gold, self.seed)
        results = runner.run(trials)
        silver_rows = [
            {"Gold documents": size}
            | {label: estimate(results.repeats(_SILVER, size, label)) for label in self.labels}
            for size in self.sizes
        ]
        about = "The silver is scored against the gold that was withheld."
        return [
            *(self._label_table(results, label) for label in self.labels),
            StudyTable("F1 of the silver itself", silver_rows, about),
        ]

    def _label_table(self, results: TrialResults, label: str) -> StudyTable:
        rows = []
        for system in (*TRAINABLE, COMBINED, DEFAULT):
            for size in (*self.sizes, self.pool):
                alone, both = (results.repeats(system, size, on, label) for on in (_GOLD, _BOTH))
                if alone:
                    cells = {
                        _GOLD: estimate(alone),
                        _BOTH: estimate(both),
                        "Gain": gain(both, alone),
                    }
                    rows.append({"System": system, "Gold documents": size, **cells})
        about = (
            f"Gold and silver together are always {self.pool:,} documents, and the test set is "
            f"{len(self.test.gold):,} others. Scores are means of "
            f"{count_noun(self.repeats, 'draw')}, and Vermeil's default uses the first "
            f"{self.default_repeats}. Without silver, that default is the crf with the same raw text."
        )
        chart = ChartSpec("lines", "Gold documents", [_GOLD, _BOTH], facet="System")
        return StudyTable(f"F1 on {label}", rows, about, chart)

    def _gold_and_silver_rows(self, size: int, repeat: int) -> tuple[Ints, Ints]:
        order = self.gold_order(self.documents, repeat)
        return np.sort(order[:size]), np.sort(order[size:])

    def _score_committee(
        self, layers: Predictions, fixed: Predictions, size: int, condition: str
    ) -> Measurements:
        measurements: Measurements = {}
        for system, layer in (layers | {COMBINED: self.test.vote(layers | fixed)}).items():
            measurements |= self.test.score(layer, system, size, condition)
        return measurements

    def _paper_on_all_gold(self) -> Measurements:
        gold, pos = self.documents.gold, self.pool_pos()
        layers = self.test.tag_each(train_chunkers(gold, pos, self.seed))
        [fixed] = self.tag_with_fixed(gold, pos, self.test)
        return self._score_committee(layers, fixed, len(gold), _GOLD)

    def _paper_trial(self, size: int, repeat: int) -> Measurements:
        """Train the committee on gold, let it label the rest of the pool, and retrain on both."""
        gold_rows, silver_rows = self._gold_and_silver_rows(size, repeat)
        gold, rest = self.documents.gold[gold_rows], self.documents[silver_rows]
        seed = self.seed + repeat
        pos = train_pos_tagger(gold, seed)
        teachers = train_chunkers(gold, pos, seed)
        fixed_on_test, fixed_on_pool = self.tag_with_fixed(gold, pos, self.test, self.pool_text)
        text = self.evaluation_set(rest.plain)
        silver = text.vote(text.tag_each(teachers) | select_rows(fixed_on_pool, silver_rows))
        both = Corpus.concat([gold, rest.training_silver(silver, self.gold_pos)])
        students = train_chunkers(both, self.pool_pos() if self.gold_pos else pos, seed)
        return {
            **self._score_committee(self.test.tag_each(teachers), fixed_on_test, size, _GOLD),
            **self._score_committee(self.test.tag_each(students), fixed_on_test, size, _BOTH),
            **self.pool_text.score_subset(silver_rows, silver, _SILVER, size),
        }

    def _score_crf(self, data: TrainingData, seed: int) -> Measurements:
        layer = self.test.tag(fit_tagger(new_tagger("crf", seed), data))
        return self.test.score(layer, DEFAULT, len(data.gold), _GOLD)

    def _default_trial(self, size: int, repeat: int) -> Measurements:
        """Compare Vermeil's default silver with a CRF that has the same gold and raw text."""
        gold_rows, silver_rows = self._gold_and_silver_rows(size, repeat)
        gold, raw = self.documents.gold[gold_rows], self.documents[silver_rows].raw
        seed = self.seed + repeat
        layer = self.test.tag(self.inputs.default_silver(raw, gold, None, seed))
        without_silver = self._score_crf(TrainingData(gold, raw=raw), seed)
        return without_silver | self.test.score(layer, DEFAULT, size, _BOTH)

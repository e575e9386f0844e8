"""The best model that the user would get without silver: a CRF of the gold and the raw text."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from vermeil.arrays import Bools
from vermeil.corpus import Corpus
from vermeil.feedback import muted
from vermeil.parallel import ordered_map
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.workflows.silver.folds import Folds
from vermeil.workflows.silver.projection import FoldResult


@dataclass(frozen=True, eq=False)
class Baseline:
    gold: Corpus
    folds: Folds
    raw: Corpus
    sample: Callable[[Corpus], Corpus]  # picks the raw text that the fold models tag
    word_features: WordFeatures  # already learnt from `raw`
    seed: int
    jobs: int | None

    @cached_property
    def model(self) -> CRF:
        """What `train --raw` gives."""
        with muted():
            return CRF(self.seed).fit(TrainingData(self.gold, raw=self.raw.unannotated()))

    @cached_property
    def fold_results(self) -> list[FoldResult]:
        """A model for each fold, trained without it. They share the raw text's word vectors."""
        word_features = replace(self.word_features.without_singletons(), pretrained=None)
        folds, raw = self.folds, self.sample(self.raw)

        def result(held: Bools) -> FoldResult:
            training, gold = folds.units[~held], folds.units[held]
            with muted():
                model = CRF(self.seed, word_features=word_features).fit(TrainingData(training))
            return FoldResult(training, model.tag(raw), gold, model.tag(gold), folds.groups[held])

        return list(ordered_map(result, folds.held_out, self.jobs))

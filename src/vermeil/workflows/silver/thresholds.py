"""Tunes the probability at which a span is kept, on gold that the tagger was not trained on.

A tagger that has seen few names gives new ones too little probability, so its best threshold is
sometimes below the default.
"""

from collections.abc import Sequence

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.span_array import SpanArray
from vermeil.taggers.base import ProbabilisticTagger

_DEFAULT = ProbabilisticTagger.threshold
_THRESHOLDS = np.array([0.04, 0.07, 0.1, 0.15, 0.2, 0.3, _DEFAULT, 0.5, 0.6])
# Leaving the default must gain this many spans, times the square of the change in log odds.
_PENALTY = 1.0


def threshold_counts(tagger: ProbabilisticTagger, gold: Corpus) -> Floats:
    """Return a row of correct, predicted and gold spans for each threshold that may be chosen."""
    labels = sorted({*tagger.labels, *gold.labels})
    found = tagger.candidates(gold, _THRESHOLDS[0]).spans
    found = found.flattened(found.score)
    asked = asked_mask(gold, *gold.positions(found), labels)
    found = found[asked[np.arange(len(found)), found.label_indices(labels)]]

    def as_array(spans: SpanTable) -> SpanArray:
        return SpanArray.of(*gold.positions(spans), spans.label_indices(labels))

    is_correct = as_array(gold.spans).find(as_array(found)) >= 0
    kept = found.score > _THRESHOLDS[:, None]
    total = np.full(len(kept), len(gold.spans))
    return np.column_stack([(kept & is_correct).sum(axis=1), kept.sum(axis=1), total])


def best_threshold(counts: Sequence[Floats]) -> float:
    """Return the threshold with the best F1 over some folds' counts, shrunk towards the default."""
    if not counts:
        return _DEFAULT
    correct, predicted, gold = np.sum(counts, axis=0).T
    change = np.log(_THRESHOLDS / (1 - _THRESHOLDS)) - np.log(_DEFAULT / (1 - _DEFAULT))
    f1 = 2 * correct / np.maximum(predicted + gold, 1)
    return float(_THRESHOLDS[np.argmax(f1 - _PENALTY * change**2 / np.maximum(gold, 1))])


def tune_across_folds(taggers: Sequence[ProbabilisticTagger], held_out: Sequence[Corpus]) -> float:
    """Set each fold's threshold from the other folds, and return the one that suits them all.

    No fold's own gold chooses its threshold, so its score there stays a fair estimate.
    """
    counts = list(map(threshold_counts, taggers, held_out))
    for fold, tagger in enumerate(taggers):
        tagger.threshold = best_threshold(counts[:fold] + counts[fold + 1 :])
    return best_threshold(counts)

"""The expected scores of the student and of the gold alone, with intervals over documents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vermeil.feedback import count_noun
from vermeil.scoring import Difference, Interval, Scores
from vermeil.scoring.significance import jackknife_variance, t_interval
from vermeil.workflows.silver.folds import HOLD_OUT_PARTS, Folds
from vermeil.workflows.silver.projection import Projection

_MIN_DOCUMENTS, _MIN_SPANS = 6, 30  # held out
# A few documents give a noisy variance, so it is pooled with the binomial one, which counts as
# this many documents.
_PRIOR_DEGREES = 15
_PROJECTION_ERROR = 0.05  # the standard error of the corrections, as a share of 1 - F1


@dataclass(frozen=True, eq=False)
class Expected:
    """What a model should score on the raw text."""

    precision: float
    recall: float
    f1: float
    held_out: Scores  # of the fold models, uncorrected

    @property
    def labels(self) -> dict[str, Scores]:
        return self.held_out.labels

    def to_json(self) -> dict[str, Any]:
        corrected = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**self.held_out.to_json(), **corrected, "held_out_f1": self.held_out.f1}


def shortfall(folds: Folds) -> str | None:
    """Why the gold cannot support a figure, and what more is needed. None if it can."""
    held = np.any([np.zeros(len(folds.units), bool), *folds.held_out], axis=0)
    documents, spans = len(np.unique(folds.groups[held])), held[folds.units.spans.doc].sum()
    if documents >= _MIN_DOCUMENTS and spans >= _MIN_SPANS:
        return None
    times = HOLD_OUT_PARTS if folds.is_single else 1
    return (
        f"No estimate is possible from {count_noun(folds.documents, 'document')} with "
        f"{count_noun(len(folds.units.spans), 'span')}. It takes at least {_MIN_DOCUMENTS * times} "
        f"unrelated documents, with {_MIN_SPANS * times} spans spread over them. Near-copies, and "
        "the lines of one article, count as one document."
    )


def f1_interval(projection: Projection) -> Interval:
    f1, spans = projection.scores[2], projection.effective_spans
    by_document, by_block = projection.replicates
    degrees = len(by_document) - 1
    rate = (f1 * spans + 2) / (spans + 4)  # so that a perfect score still has an interval
    sampling = np.average(
        [jackknife_variance(by_document), rate * (1 - rate) / (spans + 4)],
        weights=[degrees, _PRIOR_DEGREES],
    )
    variance = sampling + jackknife_variance(by_block) + (_PROJECTION_ERROR * (1 - f1)) ** 2
    low, high = t_interval(f1, variance, degrees + _PRIOR_DEGREES)
    return Interval(max(low, 0.0), min(high, 1.0))


def f1_gain(student: Projection, baseline: Projection) -> Difference:
    """The paired difference, from the same documents."""
    from scipy.special import stdtr

    gain, degrees = student.scores[2] - baseline.scores[2], len(student.held_out) - 1
    variance = (_PROJECTION_ERROR * (1 - student.scores[2])) ** 2 + sum(
        jackknife_variance(own - other)
        for own, other in zip(student.replicates, baseline.replicates, strict=True)
    )
    p_value = 2 * stdtr(degrees, -abs(gain) / np.sqrt(variance + 1e-12))
    return Difference(gain, t_interval(gain, variance, degrees), float(p_value))

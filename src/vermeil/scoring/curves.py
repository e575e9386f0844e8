"""Precision and recall against the score threshold, for each label."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Floats
from vermeil.results import Table, percent
from vermeil.scoring.scores import Scores, f1_from_counts

_THRESHOLDS = np.array([*range(5, 100, 5), 98, 99]) / 100
_TABULATED = (0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.99)


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """The scores of one label if only the spans that reach each threshold are kept.

    The first threshold keeps every span. Spans below it are not in the file, so nothing is known
    about lower ones.
    """

    threshold: Floats
    precision: Floats
    recall: Floats
    f1: Floats

    @property
    def best(self) -> int:
        """The index of the lowest threshold that gives the highest F1."""
        return int(self.f1.argmax())

    def to_json(self) -> list[dict[str, float]]:
        columns = {name: column.tolist() for name, column in vars(self).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def threshold_curves(scores: Scores) -> dict[str, ThresholdCurve]:
    """Return a curve for each label whose predictions have scores from 0 to 1 that differ."""
    curves = {}
    for label, own in scores.labels.items():
        score = np.nan_to_num(own.predicted_spans.score, nan=1)  # No threshold removes these.
        if not (len(score) and 0 <= score.min() < score.max() <= 1):
            continue
        lowest = np.floor(score.min() * 100) / 100
        threshold = np.append(lowest, _THRESHOLDS[lowest < _THRESHOLDS])
        correct, predicted = (
            len(values) - np.searchsorted(np.sort(values), threshold)
            for values in (score[own.is_correct], score)
        )
        f1 = f1_from_counts(np.column_stack([correct, predicted, np.full(len(correct), own.gold)]))
        precision, recall = correct / np.maximum(predicted, 1), correct / max(own.gold, 1)
        curves[label] = ThresholdCurve(threshold, precision, recall, f1)
    return curves


def curve_table(curves: Mapping[str, ThresholdCurve], caption: str) -> Table:
    """Return precision and recall at a few thresholds, and the best threshold of each label."""
    shown = [t for t in _TABULATED if any(t in curve.threshold for curve in curves.values())]
    rows = []
    for label, curve in curves.items():
        pairs = zip(curve.threshold.tolist(), curve.precision, curve.recall, strict=True)
        cells = {t: f"{100 * precision:.0f}/{100 * recall:.0f}" for t, precision, recall in pairs}
        best = f"{curve.threshold[curve.best]:g}", percent(curve.f1[curve.best])
        rows.append([label, *(cells.get(t, "-") for t in shown), *best])
    return Table(["Precision/recall at", *map(str, shown), "Best", "Its F1"], rows, caption)

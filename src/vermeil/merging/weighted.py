"""A vote in which better annotators, and surer spans, count for more."""

import numpy as np

from vermeil.arrays import Floats
from vermeil.merging.panel import Panel
from vermeil.merging.vote import Vote

_PRIOR_SPANS = 5


class Weighted(Vote):
    """Support is the weight of those who marked a span, each times its own score for the span,
    over the weight of all who were asked.

    Weights that are not given are each annotator's squared F1 for the label: on the gold and the
    check questions where there are any, and otherwise against the plain vote.
    """

    def support(self, panel: Panel) -> Floats:
        ballots = panel.ballots
        weight = weights_of(panel)[ballots.annotator, ballots.label]
        backing = ballots.marked * np.nan_to_num(ballots.score, nan=1).clip(0, 1)
        return ballots.total(weight * backing) / np.maximum(ballots.total(weight), 1e-12)


def weights_of(panel: Panel) -> Floats:
    if panel.weights is not None:
        return panel.weights
    ballots, shape = panel.ballots, (len(panel.annotators), len(panel.labels))
    cell = ballots.annotator * shape[1] + ballots.label

    def f1(truth: Floats, prior: Floats | float, strength: Floats | float) -> Floats:
        true = np.nan_to_num(truth)[ballots.candidate]
        marked = ballots.marked & ~np.isnan(truth)[ballots.candidate]
        hits, spans = (
            np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)
            for values in (true * marked, (true + marked) / 2)
        )
        return (hits + prior * strength) / (spans + strength)

    # Between two annotators a vote settles nothing, and would favour the one who marks more.
    tied = (ballots.judges == 2) & (ballots.votes == 1)
    agreed = f1(np.where(tied, np.nan, 2 * ballots.votes >= ballots.judges), 0.5, _PRIOR_SPANS)
    right, total = panel.checks.T[:, :, None]
    strength = _PRIOR_SPANS + total
    return f1(panel.truth, (agreed * _PRIOR_SPANS + right) / strength, strength) ** 2

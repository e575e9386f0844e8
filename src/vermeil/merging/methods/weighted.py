"""A vote in which better annotators, and surer spans, count for more."""

import numpy as np

from vermeil.arrays import Floats
from vermeil.merging.judgments import Judgments
from vermeil.merging.methods.vote import Vote

_PRIOR_SPANS = 5  # the strength of the prior on an annotator's F1, in spans


class Weighted(Vote):
    """Support is the weight of those who marked a span, each times its own score for the span,
    over the weight of all who were asked.

    Weights that are not given are each annotator's squared F1 for the label: on the gold and the
    check questions where there are any, and otherwise against the plain vote.
    """

    gives_probabilities = True
    averages_span_scores = True
    uses_weights = True

    def support(self, judgments: Judgments) -> Floats:
        ballots = judgments.ballots
        weight = _annotator_weights(judgments)[ballots.annotator, ballots.label]
        span_score = ballots.marked * np.nan_to_num(ballots.score, nan=1).clip(0, 1)
        return ballots.total(weight * span_score) / np.maximum(ballots.total(weight), 1e-12)


def _annotator_weights(judgments: Judgments) -> Floats:
    """Return the given weights, or estimate one for each annotator and label."""
    if judgments.weights is not None:
        return judgments.weights
    ballots, shape = judgments.ballots, (len(judgments.annotators), len(judgments.labels))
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
    right, total = judgments.checks.T[:, :, None]
    strength = _PRIOR_SPANS + total
    return f1(judgments.truth, (agreed * _PRIOR_SPANS + right) / strength, strength) ** 2

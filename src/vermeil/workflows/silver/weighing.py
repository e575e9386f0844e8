"""Each member's weight in the vote, from what it made of gold that it had not seen."""

from collections.abc import Mapping, Sequence

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.merging.gathering import gather

Weights = dict[str, dict[str, float]]

_F1_SCALE = 0.05  # to start with, a member this far behind in F1 has 1/e of the weight
_PULL_TO_START, _PULL_TO_OVERALL = 1.0, 1.0


def weigh(layers: Sequence[Corpus], f1: Mapping[str, float], gold: Corpus, trim: bool) -> Weights:
    """The weights, per member and label, whose mean of the members' span probabilities is nearest
    the truth (stacking, Breiman 1996). They start from each member's `f1`, so a weak one gets next to none,
    however many like it there are. A label with little gold keeps close to the overall weights."""
    panel, _ = gather(layers, gold, trim, None, 0)
    ballots, judged = panel.ballots, ~np.isnan(panel.truth)
    asked, backing = np.zeros((2, len(judged), len(panel.annotators)))
    asked[ballots.candidate, ballots.annotator] = 1
    backing[ballots.candidate, ballots.annotator] = ballots.marked * np.nan_to_num(
        ballots.score, nan=1
    ).clip(0, 1)

    def fitted(rows: np.ndarray, prior: Floats, pull: float) -> Floats:
        return _log_weights(asked[rows], backing[rows], panel.truth[rows], prior, pull)

    start = np.array([f1[name] for name in panel.annotators]) / _F1_SCALE
    overall = fitted(judged, start - start.max(), _PULL_TO_START)
    weights: Weights = {name: {} for name in panel.annotators}
    for i, label in enumerate(panel.labels):
        own = np.exp(fitted(judged & (ballots.candidates.label == i), overall, _PULL_TO_OVERALL))
        for name, weight in zip(panel.annotators, own / own.sum(), strict=True):
            weights[name][label] = round(max(float(weight), 1e-4), 4)
    # A member that judged no gold, such as a file that covers only the raw text, counts as average.
    average = dict.fromkeys(panel.labels, 1 / len(weights))
    return {layer.name: weights.get(layer.name, average) for layer in layers}


def normalised(weights: Weights) -> Weights:
    """So that the members' weights add up to 1 for each label."""
    return {
        name: {
            label: round(weight / sum(other[label] for other in weights.values()), 6)
            for label, weight in own.items()
        }
        for name, own in weights.items()
    }


def _log_weights(
    asked: Floats, backing: Floats, truth: Floats, prior: Floats, pull: float
) -> Floats:
    from scipy.optimize import minimize

    def loss_and_slope(log_weights: Floats) -> tuple[float, Floats]:
        shares = asked * np.exp(log_weights)
        shares /= shares.sum(axis=1, keepdims=True)
        merged = (shares * backing).sum(axis=1)
        # With the best overall scale, so that a member cannot earn weight just by keeping quiet.
        scale = (merged @ truth) / max(merged @ merged, 1e-9)
        error, drift = scale * merged - truth, log_weights - prior
        slope = scale * (error[:, None] * shares * (backing - merged[:, None])).sum(axis=0)
        return (error**2).sum() + pull * (drift**2).sum(), 2 * (slope + pull * drift)

    return minimize(
        loss_and_slope, prior, jac=True, method="L-BFGS-B", bounds=[(-25, 15)] * len(prior)
    ).x

"""Evidence about each candidate from the scores that the annotators gave their own spans."""

import numpy as np

from vermeil.arrays import Floats, Ints, run_bounds, run_numbers
from vermeil.corpus.span_array import SpanArray, run_starts
from vermeil.merging.judgments import Judgments
from vermeil.merging.methods.auto.settings import SpanScoreSettings


def score_evidence(judgments: Judgments, spans: SpanArray, settings: SpanScoreSettings) -> Floats:
    """Return the log odds that each of `spans` gains or loses by how sure its annotators were.

    Only the order of an annotator's scores counts, so they need no common scale. They count only
    as far as the other annotators confirm the high ones more often than the low ones.
    """
    ballots, annotators = judgments.ballots, len(judgments.annotators)
    rows = np.flatnonzero(~np.isnan(ballots.score) & (ballots.judges > 1)[ballots.candidate])
    if not len(rows):
        return np.zeros(len(spans))
    who, candidate, score = ballots.annotator[rows], ballots.candidate[rows], ballots.score[rows]
    confirmed = (ballots.votes[candidate] - 1) / (ballots.judges[candidate] - 1)
    count = np.bincount(who, minlength=annotators).clip(1)
    covariance = np.bincount(who, _centred_ranks(who, score) * confirmed, annotators) / count
    # A centred rank has the variance 1/12, and `confirmed` has at most 1/4.
    slope, standard_error = 12 * covariance, np.sqrt(3 / count)
    trust = ((slope - standard_error) / settings.full_weight_slope).clip(0, 1)

    disputed = confirmed < 1
    evidence = trust[who[disputed]] * _centred_ranks(who[disputed], score[disputed])
    totals = np.bincount(candidate[disputed], evidence, len(ballots.candidates) + 1)
    return settings.weight * totals[ballots.candidates.find(spans)]


def _centred_ranks(annotator: Ints, score: Floats) -> Floats:
    """Rank each score among its annotator's, from -0.5 to 0.5. Equal scores share a rank."""
    order = np.lexsort((score, annotator))
    ties = np.append(np.flatnonzero(run_starts(annotator[order], score[order])), len(order))
    rank = np.empty(len(order))
    rank[order] = ((ties[:-1] + ties[1:]) / 2)[run_numbers(ties)]
    count = np.bincount(annotator)
    return (rank - run_bounds(count)[annotator]) / count[annotator] - 0.5

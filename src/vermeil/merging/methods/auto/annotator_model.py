"""The model of each annotator's errors, and the evidence that it gives about each candidate."""

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled.hashing import number_keys
from vermeil.merging.methods.auto.settings import AnnotatorPriors
from vermeil.merging.responses import LONGER, PIECES, SILENT, Responses

_BOUNDARY_KINDS = SILENT + 1
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # spreads the keys over the hash table


class AnnotatorModel:
    """Each annotator's recall, label confusions, boundary errors and false alarms.

    An annotator finds a true span of each label with some probability. It then gives a label from
    its row of a confusion matrix, with boundaries that are exact, shorter, longer, split or
    crossing. Its other marks are false alarms, at a rate for each label.

    Responses that are alike in all this share a cell, so a round of EM is a few sparse products.
    """

    def __init__(
        self, responses: Responses, weight: Floats, marks: Floats, priors: AnnotatorPriors
    ):
        """`marks` counts each annotator's spans by label."""
        self._marks, self._candidate_label = marks, responses.candidates.label
        self._priors, self._max_excess = priors, 0.0
        labels, r = marks.shape[1], responses
        keys = (
            (r.annotator.astype(np.int64) * labels + r.label) * labels + r.given_label
        ) * 8 + r.boundary
        cell, example = number_keys(keys.view(np.uint64) * _HASH_MULTIPLIER)
        self._annotator, self._label = r.annotator[example], r.label[example]
        self._given_label, self._boundary = r.given_label[example], r.boundary[example]
        self._count = r.matrix(cell, len(example), np.ones(len(cell), np.float32))
        self._explained = r.matrix(cell, len(example), r.explained)
        # A mark that spreads over several true spans is one mistake, which they share.
        share = np.where(
            r.responded, np.sqrt(np.minimum(r.explained, 1)), np.float32(priors.miss_weight)
        )
        self._evidence = r.matrix(cell, len(example), weight * share)
        self._explained_weight = r.matrix(cell, len(example), weight * r.explained)
        self._cost = priors.split_cost * r.total(weight * (r.boundary == PIECES))
        coverage = np.where(r.responded, np.minimum(r.covered / priors.min_coverage, 1), 1)
        self._cost -= r.total(weight * np.log(coverage))
        self._cost += priors.enclosed_cost * (r.total(r.boundary == LONGER) > 0)

    def log_odds(self, posterior: Floats) -> tuple[Floats, Floats]:
        """Estimate the rates from each candidate's `posterior` (the M step), and score it anew.

        Returns each candidate's log odds, and the part of them that is the responses' likelihood.
        """
        (annotators, labels), priors = self._marks.shape, self._priors
        prior_boundaries = np.array(priors.boundary_rates)
        annotator, label, given_label, responded = (
            self._annotator,
            self._label,
            self._given_label,
            self._boundary != SILENT,
        )
        posterior = posterior.astype(np.float32)
        count, explained = self._count.T @ posterior, self._explained.T @ posterior
        annotator_label = annotator * labels + label

        outcomes = _sums(annotator_label * 2 + responded, count, annotators, labels, 2)
        recall = _shrink(
            outcomes.sum((0, 1)),
            np.array([priors.miss_rate, 1 - priors.miss_rate]),
            priors.pooled_strength,
        )
        recall = _shrink(outcomes.sum(1, keepdims=True), recall, priors.annotator_strength)
        recall = _shrink(outcomes, recall, priors.annotator_strength)
        boundary_rates = _sums(
            annotator * _BOUNDARY_KINDS + self._boundary, count, annotators, _BOUNDARY_KINDS
        )[:, :SILENT]
        boundary_rates = _shrink(
            boundary_rates,
            _shrink(boundary_rates.sum(0), prior_boundaries, priors.pooled_boundary_strength),
            priors.annotator_boundary_strength,
        )
        boundary_rates = (
            priors.fixed_boundary_share * prior_boundaries
            + (1 - priors.fixed_boundary_share) * boundary_rates
        )
        confusion = np.eye(labels) * (1 - priors.confusion_rate) + priors.confusion_rate / labels
        confusion = _shrink(
            _sums(label * labels + given_label, count * responded, labels, labels),
            confusion,
            priors.pooled_strength,
        )
        entry = np.unique(
            annotator_label.astype(np.int64) * labels + given_label, return_inverse=True
        )[1]
        label_rates = (
            np.bincount(entry, count * responded)[entry]
            + priors.annotator_strength * confusion[label, given_label]
        )
        label_rates = label_rates / (outcomes[annotator, label, 1] + priors.annotator_strength)
        mark_probability = np.where(
            responded, boundary_rates[annotator, self._boundary % SILENT] * label_rates, 1
        )
        evidence = self._evidence @ np.log(
            recall[annotator, label, 1 * responded] * mark_probability
        ).astype(np.float32)

        frequency = np.bincount(self._candidate_label, posterior, labels) + 1
        frequency = frequency / frequency.sum()
        asked_about = _sums(annotator_label, np.ones(len(annotator_label)), annotators, labels) > 0
        seen = (outcomes.sum((1, 2)) + 1) / np.maximum(asked_about @ frequency, frequency.min())
        right = _sums(annotator * labels + given_label, explained, annotators, labels)
        alarms = np.log(self._alarm_rates(right, seen))[annotator, given_label].astype(np.float32)
        prior = np.log(frequency / priors.distractors_per_span)[self._candidate_label]
        boundary_cost = np.where(
            responded, -np.log(boundary_rates[annotator, self._boundary % SILENT]), 0
        ).astype(np.float32)
        # It never falls, or dropping the vaguest spans would make the next ones look unusual.
        excess = self._excess_boundary_cost(posterior, self._evidence @ boundary_cost + self._cost)
        excess = self._max_excess = max(self._max_excess, excess)
        refund = self._explained_weight @ (excess - alarms) - excess
        return prior + evidence + refund - self._cost, evidence

    def _excess_boundary_cost(self, posterior: Floats, boundary_cost: Floats) -> float:
        """Return how much more than usual a mark on a true span pays for its boundaries.

        This is refunded for all marks but one. Where edges are vague, as in long spans, missing
        them is no sign that there is no span.
        """
        priors, marks = self._priors, posterior @ self._explained_weight.sum(axis=1)
        return max(
            float(posterior @ boundary_cost / (marks + priors.annotator_strength))
            - priors.usual_boundary_cost,
            0,
        )

    def _alarm_rates(self, right: Floats, seen: Floats) -> Floats:
        """Return the false alarms per distractor, for each annotator and label."""
        priors = self._priors
        right = np.minimum(right, self._marks)
        false = (self._marks - right + priors.annotator_strength * priors.false_alarm_rate) / (
            self._marks + 1 + priors.annotator_strength
        )
        false = (
            priors.fixed_false_alarm_share * priors.false_alarm_rate
            + (1 - priors.fixed_false_alarm_share) * false
        )
        return np.minimum(
            false / (1 - false) * (right + 1) / (priors.distractors_per_span * seen[:, None]),
            priors.max_false_alarm_rate,
        )


def _sums(keys: Ints, values: Floats, *shape: int) -> Floats:
    return np.bincount(keys, values, int(np.prod(shape))).reshape(shape)


def _shrink(counts: Floats, prior: Floats, strength: float) -> Floats:
    """Return the posterior mean of rates under a Dirichlet prior of the given strength."""
    return (counts + strength * prior) / (counts.sum(-1, keepdims=True) + strength)

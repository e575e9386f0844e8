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
        keys = (r.annotator.astype(np.int64) * labels + r.label) * labels + r.given_label
        keys = keys * 8 + r.boundary  # the boundary takes three bits
        cell, example = number_keys(keys.view(np.uint64) * _HASH_MULTIPLIER)
        self._annotator, self._label = r.annotator[example], r.label[example]
        self._given_label, self._boundary = r.given_label[example], r.boundary[example]
        self._source = self._annotator * labels + self._label
        self._confusion_entry = np.unique(
            self._source.astype(np.int64) * labels + self._given_label, return_inverse=True
        )[1]
        self._responded = self._boundary != SILENT
        self._count = r.matrix(cell, len(example), np.ones(len(cell), np.float32)).T
        self._explained = r.matrix(cell, len(example), r.explained).T
        # A mark that spreads over several true spans is one mistake, which they share.
        share = np.where(
            r.responded, np.sqrt(np.minimum(r.explained, 1)), np.float32(priors.miss_weight)
        )
        self._evidence = r.matrix(cell, len(example), weight * share)
        self._explained_weight = r.matrix(cell, len(example), weight * r.explained)
        self._marks_explained = self._explained_weight.sum(axis=1)
        self._cost = priors.split_cost * r.total(weight * (r.boundary == PIECES))
        coverage = np.where(r.responded, np.minimum(r.covered / priors.min_coverage, 1), 1)
        self._cost -= r.total(weight * np.log(coverage))
        longer, overshoot = r.boundary == LONGER, np.zeros(len(r.candidates), np.float32)
        np.maximum.at(overshoot, r.candidate[longer], 1 - r.explained[longer])
        self._cost += np.interp(overshoot, priors.enclosed_range, (0, priors.enclosed_cost))

    def log_odds(self, posterior: Floats) -> tuple[Floats, Floats]:
        """Estimate the rates from each candidate's `posterior` (the M step), and score it anew.

        Returns each candidate's log odds, and the part of them that is the responses' likelihood.
        """
        posterior = posterior.astype(np.float32)
        count = self._count @ posterior  # the expected number of true spans in each cell
        # For each annotator and label, the expected numbers of misses and of marks.
        outcomes = _sums(self._source * 2 + self._responded, count, *self._marks.shape, 2)
        boundary = np.where(self._responded, self._boundary_rates(count), 1)
        label = np.where(self._responded, self._label_rates(count, outcomes), 1)
        likelihood = self._detection_rates(outcomes) * (boundary * label)
        evidence = self._evidence @ np.log(likelihood).astype(np.float32)

        frequency = np.bincount(self._candidate_label, posterior, self._marks.shape[1]) + 1
        frequency = frequency / frequency.sum()
        prior = np.log(frequency / self._priors.distractors_per_span)[self._candidate_label]
        alarms = np.log(self._alarm_rates(posterior, outcomes, frequency)).astype(np.float32)
        boundary_cost = self._evidence @ -np.log(boundary).astype(np.float32) + self._cost
        # It never falls, or dropping the vaguest spans would make the next ones look unusual.
        self._max_excess = max(
            self._max_excess, self._excess_boundary_cost(posterior, boundary_cost)
        )
        refund = self._explained_weight @ (self._max_excess - alarms) - self._max_excess
        return prior + evidence + refund - self._cost, evidence

    def _detection_rates(self, outcomes: Floats) -> Floats:
        """Return, for each cell, the recall if it is a mark and the miss rate if it is a miss."""
        priors = self._priors
        rates = np.array([priors.miss_rate, 1 - priors.miss_rate])
        rates = _shrink(outcomes.sum((0, 1)), rates, priors.pooled_strength)
        rates = _shrink(outcomes.sum(1, keepdims=True), rates, priors.annotator_strength)
        rates = _shrink(outcomes, rates, priors.annotator_strength)
        return rates[self._annotator, self._label, self._responded.astype(np.int64)]

    def _boundary_rates(self, count: Floats) -> Floats:
        """Return, for each cell with a mark, the probability of its kind of boundary."""
        priors, prior = self._priors, np.array(self._priors.boundary_rates)
        keys = self._annotator * _BOUNDARY_KINDS + self._boundary
        counts = _sums(keys, count, len(self._marks), _BOUNDARY_KINDS)[:, :SILENT]
        rates = _shrink(counts.sum(0), prior, priors.pooled_boundary_strength)
        rates = _shrink(counts, rates, priors.annotator_boundary_strength)
        rates = priors.fixed_boundary_share * prior + (1 - priors.fixed_boundary_share) * rates
        return rates[self._annotator, self._boundary % SILENT]

    def _label_rates(self, count: Floats, outcomes: Floats) -> Floats:
        """Return, for each cell with a mark, its entry in the annotator's confusion matrix."""
        priors, labels = self._priors, self._marks.shape[1]
        label, given, marks = self._label, self._given_label, count * self._responded
        prior = np.eye(labels) * (1 - priors.confusion_rate) + priors.confusion_rate / labels
        counts = _sums(label * labels + given, marks, labels, labels)
        pooled = _shrink(counts, prior, priors.pooled_strength)
        entry = self._confusion_entry
        own = np.bincount(entry, marks)[entry] + priors.annotator_strength * pooled[label, given]
        return own / (outcomes[self._annotator, label, 1] + priors.annotator_strength)

    def _excess_boundary_cost(self, posterior: Floats, boundary_cost: Floats) -> float:
        """Return how much more than usual a mark on a true span pays for its boundaries.

        This is refunded for all marks but one. Where edges are vague, as in long spans, missing
        them is no sign that there is no span.
        """
        priors, marks = self._priors, posterior @ self._marks_explained
        return max(
            float(posterior @ boundary_cost / (marks + priors.annotator_strength))
            - priors.usual_boundary_cost,
            0,
        )

    def _alarm_rates(self, posterior: Floats, outcomes: Floats, frequency: Floats) -> Floats:
        """Return, for each cell, its annotator's false alarms per distractor with the given label."""
        priors, marks, shape = self._priors, self._marks, self._marks.shape
        was_asked = _sums(self._source, np.ones(len(self._source)), *shape) > 0
        true_spans = (outcomes.sum((1, 2)) + 1) / np.maximum(was_asked @ frequency, frequency.min())
        keys = self._annotator * shape[1] + self._given_label
        correct = np.minimum(_sums(keys, self._explained @ posterior, *shape), marks)
        strength, fixed = priors.annotator_strength, priors.fixed_false_alarm_share
        false = (marks - correct + strength * priors.false_alarm_rate) / (marks + 1 + strength)
        false = fixed * priors.false_alarm_rate + (1 - fixed) * false
        distractors = priors.distractors_per_span * true_spans[:, None]
        rates = np.minimum(
            false / (1 - false) * (correct + 1) / distractors, priors.max_false_alarm_rate
        )
        return rates[self._annotator, self._given_label]


def _sums(keys: Ints, values: Floats, *shape: int) -> Floats:
    return np.bincount(keys, values, int(np.prod(shape))).reshape(shape)


def _shrink(counts: Floats, prior: Floats, strength: float) -> Floats:
    """Return the posterior mean of rates under a Dirichlet prior of the given strength."""
    return (counts + strength * prior) / (counts.sum(-1, keepdims=True) + strength)

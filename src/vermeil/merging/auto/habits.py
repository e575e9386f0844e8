"""Each annotator's habits, and what its responses say of a candidate in their light."""

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.compiled.hashing import number_keys
from vermeil.merging.responses import LONGER, PIECES, SILENT, Responses

_OWN_SPANS = 4.0  # after this many spans, an annotator's own record outweighs the panel's
_USUAL_FIT = np.array([0.9, 0.05, 0.02, 0.02, 0.01])  # exact, shorter, longer, pieces, crossing
_USUAL_MISS, _USUAL_CONFUSION, _USUAL_FALSE = 0.3, 0.1, 0.1
# Agreement alone cannot tell a rare find from a false alarm, nor who is right about a boundary,
# so EM would drift to an extreme. These shares of the usual rates stay at any volume.
_HELD_FIT, _HELD_FALSE = 0.5, 0.15
_PLACES_PER_SPAN = 3.0  # tempting places for each true span: false alarms coincide there
_SILENCE = 0.55  # annotators miss the same hard spans, so each silence counts for less
_USUAL_MISFIT = 0.6  # in log odds per mark: what the boundaries of names cost at most
_SPLITTING = 4.0  # in log odds: the cost of placing a break and labelling the pieces
# A mark on less than this share of a candidate is ever less likely to be about it.
_SLIVER = 0.35
_BEING_INSIDE = 2.0  # in log odds: sources fall short of a span more often than they overshoot


class Habits:
    """An annotator finds a true span of each label with some probability. It then gives a label
    from its row of a confusion matrix, with boundaries that are exact, short, long, in pieces or
    crossing. Its other marks are false alarms, at a rate for each label.

    Responses that are alike in all this share a *cell*, so a round of EM is a few sparse products.
    """

    def __init__(self, responses: Responses, weight: Floats, marks: Floats):
        """`marks` counts each annotator's spans by label."""
        self._marks, self._candidate_label = marks, responses.candidates.label
        self._vaguest = 0.0
        labels, r = marks.shape[1], responses
        keys = ((r.annotator.astype(np.int64) * labels + r.label) * labels + r.said) * 8 + r.fit
        cell, example = number_keys(keys.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15))
        self._who, self._label = r.annotator[example], r.label[example]
        self._said, self._fit = r.said[example], r.fit[example]
        self._count = r.matrix(cell, len(example), np.ones(len(cell), np.float32))
        self._explained = r.matrix(cell, len(example), r.explained)
        # A mark that spreads over several true spans is one mistake, which they share.
        share = np.where(r.spoke, np.sqrt(np.minimum(r.explained, 1)), np.float32(_SILENCE))
        self._evidence = r.matrix(cell, len(example), weight * share)
        self._relief = r.matrix(cell, len(example), weight * r.explained)
        self._cost = _SPLITTING * r.total(weight * (r.fit == PIECES))
        sliver = np.where(r.spoke, np.minimum(r.covered / _SLIVER, 1), 1)
        self._cost -= r.total(weight * np.log(sliver))
        self._cost += _BEING_INSIDE * (r.total(r.fit == LONGER) > 0)

    def log_odds(self, belief: Floats) -> tuple[Floats, Floats]:
        """Fit the habits to `belief` in each candidate. Returns each one's log odds, and the part
        of them that the responses themselves contribute."""
        annotators, labels = self._marks.shape
        who, label, said, spoke = self._who, self._label, self._said, self._fit != SILENT
        belief = belief.astype(np.float32)
        count, explained = self._count.T @ belief, self._explained.T @ belief
        voice = who * labels + label

        heard = _sums(voice * 2 + spoke, count, annotators, labels, 2)
        finds = _shrunk(heard.sum((0, 1)), np.array([_USUAL_MISS, 1 - _USUAL_MISS]), 10)
        finds = _shrunk(heard, _shrunk(heard.sum(1, keepdims=True), finds))
        fits = _sums(who * 6 + self._fit, count, annotators, 6)[:, :SILENT]
        fits = _shrunk(fits, _shrunk(fits.sum(0), _USUAL_FIT, 20), 2 * _OWN_SPANS)
        fits = _HELD_FIT * _USUAL_FIT + (1 - _HELD_FIT) * fits
        usual = np.eye(labels) * (1 - _USUAL_CONFUSION) + _USUAL_CONFUSION / labels
        usual = _shrunk(_sums(label * labels + said, count * spoke, labels, labels), usual, 10)
        entry = np.unique(voice.astype(np.int64) * labels + said, return_inverse=True)[1]
        naming = np.bincount(entry, count * spoke)[entry] + _OWN_SPANS * usual[label, said]
        naming = naming / (heard[who, label, 1] + _OWN_SPANS)
        form = np.where(spoke, fits[who, self._fit % SILENT] * naming, 1)
        evidence = self._evidence @ np.log(finds[who, label, 1 * spoke] * form).astype(np.float32)

        frequency = np.bincount(self._candidate_label, belief, labels) + 1
        frequency = frequency / frequency.sum()
        asked_about = _sums(voice, np.ones(len(voice)), annotators, labels) > 0
        seen = (heard.sum((1, 2)) + 1) / np.maximum(asked_about @ frequency, frequency.min())
        right = _sums(who * labels + said, explained, annotators, labels)
        alarms = np.log(self._alarm_rates(right, seen))[who, said].astype(np.float32)
        prior = np.log(frequency / _PLACES_PER_SPAN)[self._candidate_label]
        misfit = np.where(spoke, -np.log(fits[who, self._fit % SILENT]), 0).astype(np.float32)
        # It never falls, or dropping the vaguest spans would make the next ones look unusual.
        vagueness = self._vagueness(belief, self._evidence @ misfit + self._cost)
        vagueness = self._vaguest = max(self._vaguest, vagueness)
        relief = self._relief @ (vagueness - alarms) - vagueness
        return prior + evidence + relief - self._cost, evidence

    def _vagueness(self, belief: Floats, misfit: Floats) -> float:
        """How much more than usual a mark on a true span pays for its boundaries, in log odds.

        It is given back for all marks but one. Where edges are vague, as in long spans, missing them is no sign that
        there is nothing there.
        """
        marks = belief @ self._relief.sum(axis=1)
        return max(float(belief @ misfit / (marks + _OWN_SPANS)) - _USUAL_MISFIT, 0)

    def _alarm_rates(self, right: Floats, seen: Floats) -> Floats:
        """False alarms per tempting place, for each annotator and label."""
        right = np.minimum(right, self._marks)
        false = (self._marks - right + _OWN_SPANS * _USUAL_FALSE) / (self._marks + 1 + _OWN_SPANS)
        false = _HELD_FALSE * _USUAL_FALSE + (1 - _HELD_FALSE) * false
        return np.minimum(
            false / (1 - false) * (right + 1) / (_PLACES_PER_SPAN * seen[:, None]), 0.5
        )


def _sums(keys: Ints, values: Floats, *shape: int) -> Floats:
    return np.bincount(keys, values, int(np.prod(shape))).reshape(shape)


def _shrunk(counts: Floats, prior: Floats, strength: float = _OWN_SPANS) -> Floats:
    return (counts + strength * prior) / (counts.sum(-1, keepdims=True) + strength)

"""The default merge method."""

from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.merging.auto.consensus import may_infer
from vermeil.merging.auto.correction import FEWEST_CANDIDATES, corrected
from vermeil.merging.auto.habits import Habits
from vermeil.merging.auto.segmentations import Segmentations
from vermeil.merging.auto.text import TextEvidence, expectations
from vermeil.merging.dependence import Dependence
from vermeil.merging.guessing import guessers
from vermeil.merging.panel import Panel, Verdict
from vermeil.merging.responses import Responses, responses_to
from vermeil.merging.rivals import without_rivals
from vermeil.merging.stretches import NOTHING, Stretches

_KEPT_ABOVE = 0.4  # about half the F1, which is where F1 peaks
_SURELY_COVERED = 0.7  # a span is not lost merely because its edges are in doubt
_PROPOSED_ABOVE = 0.1
_CERTAIN = 40.0  # in log odds
_CHECK_STRENGTH = 4
_DEPENDENCE_CANDIDATES = 500_000  # enough to compare annotators on, and it bounds memory
# The model takes mistakes to be independent, and they are not. Scores come from log odds divided
# by this, less the chance of a mistake that all share, which grows with the visible dissent.
_TEMPERATURE = 3.0
_SHARED_PER_DISSENT = 0.7


@dataclass
class Auto:
    """A semi-Markov model of the true spans, fitted by EM without gold.

    The truth is a set of candidates that do not overlap. Each annotator's responses are evidence
    by its `Habits`, weighed by its `Dependence` on the others. A tagger is then cross-fitted on
    the result, and its opinion joins a second fit, in which it may also propose spans
    where `may_infer` allows.

    >>> merge_layers(layers, Auto(text=False))
    """

    text: bool = True
    iterations: int = 20

    def decide(self, panel: Panel) -> Verdict:
        marks, left_out = panel.flat_marks
        if not len(marks):
            return Verdict(NOTHING, np.zeros(0, bool))
        ballots = panel.ballots
        candidates = Stretches.concat([ballots.candidates, panel.gold]).distinct()[0]
        step = -(-len(candidates) // _DEPENDENCE_CANDIDATES)
        evenly_spread = candidates[np.arange(0, len(candidates), step)]
        dependence = Dependence(
            responses_to(evenly_spread, marks, panel.asked),
            guessers(panel),
            len(panel.labels),
        )
        responses = responses_to(candidates, marks, panel.asked)
        fit = _Fit(panel, responses, dependence)
        candidates = candidates.scored(fit.run(fit.first_guess(), self.iterations))
        disputed = bool((ballots.votes < ballots.judges).any())
        if self.text and disputed and len(expected := expectations(panel, candidates)):
            del fit, responses
            candidates, text = _with_proposals(panel, candidates, expected)
            fit = _Fit(panel, responses_to(candidates, marks, panel.asked), dependence, text)
            fit.run(candidates.score, self.iterations)
        verdict = replace(fit.verdict(), copies=dependence.copy_of)
        return _with_nested(panel, verdict, left_out) if left_out.any() else verdict


def _with_proposals(
    panel: Panel, candidates: Stretches, expected: Stretches
) -> tuple[Stretches, TextEvidence]:
    """The candidates, with the tagger's own where it may add any, and its opinion of them all."""
    proposed = expected[expected.score > _PROPOSED_ABOVE].scored(0.0)
    spans = Stretches.concat([candidates, proposed[panel.asked.holds(proposed)]]).distinct()[0]
    text = TextEvidence.of(spans, expected)
    # The spans that the tagger expects too are the kind that it could add.
    believed = candidates[(candidates.score > 0.5) & (expected.find(candidates) >= 0)]
    allowed = candidates.find(spans) >= 0
    allowed[~allowed] = may_infer(panel, spans[~allowed], believed)
    return spans[allowed], TextEvidence(text.if_marked[allowed], text.if_unmarked[allowed])


class _Fit:
    def __init__(
        self,
        panel: Panel,
        responses: Responses,
        dependence: Dependence,
        text: TextEvidence | None = None,
    ):
        self.panel, self.responses, self.text = panel, responses, text
        self.weight = (
            dependence.weights(responses) * _standing(panel)[responses.annotator, responses.subject]
        )
        marks, shape = panel.flat_marks[0], (len(panel.annotators), len(panel.labels))
        counts = np.bincount(
            marks.annotator * shape[1] + marks.label, minlength=shape[0] * shape[1]
        )
        self.habits = Habits(responses, self.weight, counts.reshape(shape))
        self.lattice = Segmentations(responses.candidates)
        self.truth = panel.truth_of(responses.candidates)
        self.marked = responses.total(responses.spoke) > 0

    def first_guess(self) -> Floats:
        """Whatever anyone marked, with votes and then length deciding between rivals."""
        spans, votes = (
            self.responses.candidates,
            self.responses.total(self.weight * self.responses.agrees),
        )
        return self._belief(2 * votes + np.log(spans.end - spans.start))

    def run(self, belief: Floats, iterations: int) -> Floats:
        for _ in range(max(iterations, 1)):
            self.log_odds, silence = self.habits.log_odds(belief)
            if self.text is not None:
                self.log_odds += self.text.if_marked
            opinion = -_CERTAIN if self.text is None else self.text.if_unmarked
            self.log_odds = np.where(self.marked, self.log_odds, opinion + silence)
            belief = self._belief(self.log_odds)
        return belief

    def _belief(self, log_odds: Floats) -> Floats:
        settled = np.where(np.isnan(self.truth), log_odds, _CERTAIN * (2 * self.truth - 1))
        return self.lattice.probabilities(settled)

    def verdict(self) -> Verdict:
        responses, spans = self.responses, self.responses.candidates
        belief = self.lattice.probabilities(self.log_odds)
        score = self.lattice.probabilities(self.log_odds / _TEMPERATURE)
        score *= 1 - _SHARED_PER_DISSENT * self._dissent(belief)
        if (self.marked & ~np.isnan(self.truth)).sum() >= FEWEST_CANDIDATES:
            text = np.zeros(len(spans)) if self.text is None else self.text.if_unmarked
            # Gold that nobody proposed is a candidate only where there is gold, so it cannot teach.
            proposed = (responses.total(responses.agrees) > 0) | (
                text > np.log(_PROPOSED_ABOVE) + 0.35
            )
            score = belief = corrected(
                self.panel, responses, score, text, np.where(proposed, self.truth, np.nan)
            )
        priority = belief + self._undisputed(belief) + 2 * (self.truth == 1)
        wanted = (priority > _KEPT_ABOVE) | (_covered(spans, belief) > _SURELY_COVERED)
        rows = np.flatnonzero(wanted & (self.truth != 0))
        kept = np.zeros(len(spans), bool)
        kept[rows[spans[rows].best_apart(priority[rows].round(6))]] = True
        return Verdict(spans.scored(score), kept)

    def _dissent(self, belief: Floats) -> float:
        """The share of the marks on true spans that get them wrong, spammers' aside."""
        responses = self.responses
        weight = self.weight * self._is_sound(belief, responses.agrees)
        agreeing, speaking = (
            responses.total(weight * own) for own in (responses.agrees, responses.spoke)
        )
        return float(belief @ (speaking - agreeing) / (belief @ speaking + 1))

    def _is_sound(self, belief: Floats, marks: Bools) -> Bools:
        """For each response: whether its annotator's `marks` are not clearly mostly wrong."""
        who, margin = self.responses.annotator, belief[self.responses.candidate] - 0.25
        return (np.bincount(who, marks * margin) > -2)[who]

    def _undisputed(self, belief: Floats) -> Bools:
        """What everyone who was asked marked, unless that is one annotator who is mostly wrong."""
        responses = self.responses
        own = responses.agrees
        judges = np.bincount(responses.candidate, minlength=len(belief))
        checked = own & (judges > 1)[responses.candidate]
        sound = self._is_sound(belief, checked)
        return (responses.total(own) == judges) & (
            (judges > 1) | (responses.total(own & sound) > 0)
        )


def _covered(spans: Stretches, belief: Floats) -> Floats:
    """The expected share of each span that lies in a true span with its label."""
    one, other = spans.overlapping_pairs()
    shared = np.minimum(spans.end[one], spans.end[other]) - np.maximum(
        spans.start[one], spans.start[other]
    )
    backing = shared * belief[other] * (spans.label[one] == spans.label[other])
    return belief + np.bincount(one, backing, len(spans)) / (spans.end - spans.start)


def _standing(panel: Panel) -> Floats:
    """Each annotator's weight for each label, around 1, from check questions and given weights."""
    right, total = panel.checks.T
    usual = (right.sum() + 1) / (total.sum() + 1)
    accuracy = (right + _CHECK_STRENGTH * usual) / (total + _CHECK_STRENGTH)
    standing = np.repeat((accuracy / usual)[:, None], len(panel.labels), axis=1)
    if panel.weights is not None:
        given = np.maximum((panel.weights > 0).sum(axis=0), 1)
        standing *= panel.weights / np.maximum(panel.weights.sum(axis=0) / given, 1e-12)
    return standing.astype(np.float32)


def _with_nested(panel: Panel, verdict: Verdict, left_out: Bools) -> Verdict:
    """Adds the spans that annotators nested in their own, where most of those asked marked them."""
    ballots, row = panel.ballots, verdict.spans.find(panel.ballots.candidates)
    share, kept, score = (
        ballots.votes / ballots.judges,
        verdict.kept.copy(),
        verdict.spans.score.copy(),
    )
    added = (
        without_rivals(ballots, kept[row] | (left_out & (share > 0.5)), share + kept[row])
        & ~kept[row]
    )
    typical = score[kept].mean() if kept.any() else 1
    kept[row[added]], score[row[added]] = True, typical * share[added]
    flattened = int((left_out & ~kept[row]).sum())
    return replace(verdict, spans=verdict.spans.scored(score), kept=kept, flattened=flattened)

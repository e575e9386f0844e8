"""The exact-match vote of Kang, van Mulligen and Kors (2012)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled import kernel
from vermeil.errors import InputError, UsageError
from vermeil.feedback import log
from vermeil.merging.judgments import Judgments, Verdict, VoteTable
from vermeil.settings.merging import Threshold, Thresholds

HALF = 0.5
_ROUNDING = 1e-9  # so that a share which equals the threshold passes


@dataclass
class Vote:
    """Keeps the spans that at least half of those who were asked marked exactly.

    That is 3 of 5, or 2 of 4. `threshold` changes it, overall or as a dictionary by label (the
    key `None` stands for the other labels). `tune` picks each label's share on the gold.

    >>> merge_layers(layers, Vote(threshold={"NP": 4, "VP": 0.4}))
    """

    threshold: Thresholds = HALF
    tune: bool = False

    def support(self, judgments: Judgments) -> Floats:
        """Return how strongly each candidate is backed, from 0 to 1."""
        return judgments.ballots.votes / judgments.ballots.judges

    def decide(self, judgments: Judgments) -> Verdict:
        ballots, support = judgments.ballots, self.support(judgments)
        self.thresholds_ = self._label_thresholds(judgments.labels)
        if self.tune:
            self.thresholds_ |= _tune_thresholds(judgments, support)
        passed = np.zeros(len(support), bool)
        for label, needed in enumerate(self.thresholds_.values()):
            measure = ballots.votes if isinstance(needed, int) else support
            passed |= (ballots.candidates.label == label) & (measure >= needed - _ROUNDING)
        return Verdict(
            ballots.candidates.scored(support), resolve_overlaps(ballots, passed, support)
        )

    def _label_thresholds(self, labels: list[str]) -> dict[str, Threshold]:
        own = self.threshold
        given: Mapping[str | None, Threshold] = own if isinstance(own, Mapping) else {None: own}
        for label, needed in given.items():
            if label is not None and label not in labels:
                raise UsageError.unknown("label", label, labels)
            if not (needed >= 1 if isinstance(needed, int) else 0 < needed <= 1):
                raise UsageError(
                    f"{needed} is not a threshold. Give a number of votes, such as 3, or a share "
                    "above 0 and up to 1, such as 0.4."
                )
        return {label: given.get(label, given.get(None, HALF)) for label in labels}


def _tune_thresholds(judgments: Judgments, support: Floats) -> dict[str, Threshold]:
    """Return the share with the best F1 on the gold, for each label that the gold has."""
    ballots, known = judgments.ballots, ~np.isnan(judgments.truth)
    if not known.any():
        raise InputError(
            "Tuning needs gold for text that the layers judged. Give it with `gold=...`, "
            "with the same ids or texts."
        )
    judged_gold = judgments.gold[judgments.asked.asks_about(judgments.gold)]
    best: dict[str, Threshold] = {}
    for label, name in enumerate(judgments.labels):
        own = known & (ballots.candidates.label == label)
        wanted = int((judged_gold.label == label).sum())
        if not (wanted and own.any()):
            continue

        def f1(share: float, own: Bools = own, wanted: int = wanted) -> float:
            kept = resolve_overlaps(ballots, own & (support >= share - _ROUNDING), support)
            return float(2 * judgments.truth[kept].sum() / (kept.sum() + wanted))

        shares = sorted((n / 20 for n in range(1, 21)), key=lambda share: abs(share - HALF))
        best[name] = max(shares, key=f1)
    log.info("Tuned thresholds: " + ", ".join(f"{n} {share:.0%}" for n, share in best.items()))
    return best


def resolve_overlaps(ballots: VoteTable, passed: Bools, score: Floats) -> Bools:
    """Return the candidates that `passed`, without those that lose to a competing span.

    Overlapping spans compete if someone who was asked about both chose one, and nobody marked
    both. Otherwise they are truly nested. The higher score wins, then the longer span, the
    earlier one, and the label that comes first in the alphabet.
    """
    rows = np.flatnonzero(passed)
    spans = ballots.candidates[rows]
    reach = np.maximum.accumulate(spans.end)
    order = np.lexsort((spans.start - spans.end, -score[rows].round(9)))
    first, last = ballots.bounds[rows], ballots.bounds[rows + 1]
    kept = np.zeros(len(passed), bool)
    kept[rows] = _keep_best_first(
        order, spans.start, spans.end, reach, first, last, ballots.annotator, ballots.marked
    )
    return kept


@kernel
def _keep_best_first(
    order: Ints,
    start: Ints,
    end: Ints,
    reach: Ints,
    first: Ints,
    last: Ints,
    annotator: Ints,
    marked: Bools,
) -> Bools:
    kept = np.zeros(len(order), np.bool_)
    for span in order:
        other = span
        while other > 0 and reach[other - 1] > start[span]:
            other -= 1
        beaten = False
        while other < len(order) and start[other] < end[span] and not beaten:
            if kept[other] and end[other] > start[span]:
                row = first[other]
                for own in range(first[span], last[span]):
                    while row < last[other] - 1 and annotator[row] < annotator[own]:
                        row += 1
                    if annotator[row] == annotator[own] and (marked[row] or marked[own]):
                        beaten = not (marked[row] and marked[own])
                        if not beaten:
                            break
            other += 1
        kept[span] = not beaten
    return kept

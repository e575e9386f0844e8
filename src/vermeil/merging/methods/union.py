"""The union of all the layers."""

import numpy as np

from vermeil.merging.judgments import Judgments, Verdict


class Union:
    """Keeps every span that anyone marked, overlaps included. The score is the share of votes."""

    def decide(self, judgments: Judgments) -> Verdict:
        ballots = judgments.ballots
        spans = ballots.candidates.scored(ballots.votes / ballots.judges)
        return Verdict(spans, np.ones(len(spans), bool))

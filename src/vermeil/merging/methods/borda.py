"""The Borda count, in which each annotator ranks the overlapping candidates."""

import numpy as np

from vermeil.arrays import Floats, ranges
from vermeil.merging.judgments import Judgments
from vermeil.merging.methods.vote import Vote

# A candidate that overlaps a marked span ranks by their Jaccard similarity times one of these.
_SAME_LABEL, _OTHER_LABEL = 0.9, 0.45


class Borda(Vote):
    """A span earns a point from an annotator for each alternative that it ranks above.

    The alternatives are "nothing here" and the overlapping candidates. An annotator ranks what it
    marked first (the higher score ahead), then the candidates that overlap those, by how much,
    then "nothing here", then the rest. So near misses support each other, which they do not in a
    vote. Support is the share of the possible points; a tie is half a point.
    """

    uses_weights = True

    def support(self, judgments: Judgments) -> Floats:
        ballots, spans = judgments.ballots, judgments.ballots.candidates
        one, other = spans.overlapping_pairs()
        shared = np.minimum(spans.end[one], spans.end[other]) - np.maximum(
            spans.start[one], spans.start[other]
        )
        length = spans.end - spans.start
        similarity = shared / (length[one] + length[other] - shared)
        similarity *= np.where(spans.label[one] == spans.label[other], _SAME_LABEL, _OTHER_LABEL)

        # Each annotator's two ballots on each pair, where it was asked about both.
        pair = np.repeat(np.arange(len(one)), ballots.judges[one])
        own = ranges(ballots.bounds[one], ballots.bounds[one + 1])
        keys = ballots.candidate.astype(np.int64) * len(judgments.annotators) + ballots.annotator
        wanted = other[pair] * len(judgments.annotators) + ballots.annotator[own]
        competing = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        both = keys[competing] == wanted
        pair, own, competing = pair[both], own[both], competing[both]

        preference = np.where(ballots.marked, 1 + np.nan_to_num(ballots.score, nan=1).clip(0, 1), 0)
        np.maximum.at(preference, own, similarity[pair] * ballots.marked[competing])
        contested = ~(ballots.marked[own] & ballots.marked[competing])
        wins = np.where(contested, (np.sign(preference[own] - preference[competing]) + 1) / 2, 1)
        alternatives = 1 + np.bincount(own, minlength=len(keys))
        points = (
            (preference > 0) + np.bincount(own, wins * (preference[own] > 0), len(keys))
        ) / alternatives
        weight = (
            np.ones(len(keys))
            if judgments.weights is None
            else judgments.weights[ballots.annotator, ballots.label]
        )
        return ballots.total(weight * points) / np.maximum(ballots.total(weight), 1e-12)

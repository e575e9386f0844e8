"""The decision for labels whose annotators agree on words, but not on where spans begin and end.

Each boundary of such a span is a separate chance to slip, so marks seldom match as a whole, and
the tokens hold more of the evidence.
"""

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import SpanArray
from vermeil.merging.judgments import Judgments
from vermeil.merging.methods.auto.settings import VagueEdgeSettings
from vermeil.merging.methods.borda import Borda
from vermeil.merging.methods.dawid_skene import DawidSkene


def vague_labels(judgments: Judgments, excused_share: float, settings: VagueEdgeSettings) -> Bools:
    """Return whether each label's spans are better chosen token by token."""
    if excused_share > settings.max_excused_share:
        return np.zeros(len(judgments.labels), bool)
    distance, length = _distance_and_length(judgments, settings)
    is_long = length >= settings.long_span_tokens
    return distance > np.where(is_long, settings.max_long_span_distance, settings.max_distance)


def _distance_and_length(
    judgments: Judgments, settings: VagueEdgeSettings
) -> tuple[Floats, Floats]:
    """Return, by label, the mean tokens by which two marks of a span differ, and their length."""
    spans, labels = judgments.ballots.candidates, len(judgments.labels)
    # Spans that an annotator nested in its own are not disagreements.
    votes = np.bincount(spans.find(judgments.disjoint_spans[0]), minlength=len(spans))
    first, last = segment(judgments.documents).token_ranges(judgments.table(spans))
    one, other = spans.overlapping_pairs()
    distance = abs(first[one] - first[other]) + abs(last[one] - last[other])
    extent = np.maximum(last[one], last[other]) - np.minimum(first[one], first[other])
    same_span = (spans.label[one] == spans.label[other]) & (
        extent - distance >= settings.min_overlap * extent
    )
    differing, equal = votes[one] * votes[other] * same_span / 2, votes * (votes - 1) / 2

    def total(if_differing: Floats | int, if_equal: Floats | int) -> Floats:
        counted = np.bincount(spans.label[one], differing * if_differing, labels)
        return counted + np.bincount(spans.label, equal * if_equal, labels)

    pairs = total(1, 1) + settings.strength
    return total(distance, 0) / pairs, total(extent - distance / 2, last - first) / pairs


def chosen_by_tokens(
    judgments: Judgments, spans: SpanArray, weights: Floats, settings: VagueEdgeSettings
) -> Bools:
    """Return which of `spans` a model of each token's tag keeps. Each annotator has a weight.

    A kept span gives way to a close variant that the annotators rank clearly higher.
    """
    verdict = DawidSkene(weights=weights).decide(judgments)
    marked, length = verdict.spans, verdict.spans.end - verdict.spans.start
    one, other = marked.overlapping_pairs()
    shared = np.minimum(marked.end[one], marked.end[other]) - np.maximum(
        marked.start[one], marked.start[other]
    )
    is_close = shared > settings.min_variant_overlap * (length[one] + length[other] - shared)
    is_variant = is_close & verdict.kept[other] & (marked.label[one] == marked.label[other])
    rows = np.union1d(np.flatnonzero(verdict.kept), one[is_variant])
    priority = Borda().support(judgments) + settings.variant_margin * verdict.kept
    return marked[rows[marked[rows].select_disjoint(priority[rows])]].find(spans) >= 0

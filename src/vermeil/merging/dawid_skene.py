"""Dawid and Skene's (1979) model, on the IOB2 tag of each token."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, bounds_of, ranges
from vermeil.corpus import schemes
from vermeil.corpus.segmentation.tokens import Tokens, segment
from vermeil.corpus.table import NO_LABEL
from vermeil.merging.panel import Panel, Verdict
from vermeil.merging.stretches import Stretches

_SMOOTHING = 0.01


@dataclass
class DawidSkene:
    """Each annotator has a confusion matrix between true and given tags, fitted by EM.

    Tokens are independent, and those that nobody marked are outside. An annotator who was asked
    about single labels has a matrix for each. A span's score is that of its least certain tag.
    Only spans that someone marked are kept.
    """

    iterations: int = 30

    def decide(self, panel: Panel) -> Verdict:
        marks, left_out = panel.flat_marks
        if not len(marks):
            return Verdict(marks, np.zeros(0, bool))
        edges = np.concatenate([marks.start, marks.end, panel.gold.start, panel.gold.end])
        tokens, classes = segment(panel.documents).cut_at(edges), 1 + 2 * len(panel.labels)
        token, annotator, tag = _tags(tokens, marks)
        items = np.unique(token)
        given, outside = _observations(panel, tokens, items, token, annotator, tag)

        gold_token, _, gold_tag = _tags(tokens, panel.gold)
        truth = np.zeros(len(tokens), np.int64)
        truth[gold_token] = gold_tag
        pieces = Stretches.of(tokens.start[items], tokens.end[items], np.full(len(items), NO_LABEL))
        known = panel.gold_asked.holds(pieces)

        belief = np.zeros((len(items), classes), np.float32)
        np.add.at(belief, (np.searchsorted(items, token), tag), 1)
        belief[:, 0] = given[:, ::classes].sum(axis=1) / _labels_per_judgment(panel)
        for _ in range(self.iterations):
            belief[known] = np.eye(classes)[truth[items[known]]]
            belief /= belief.sum(axis=1, keepdims=True)
            confusion = (given.T @ belief).reshape(-1, classes, classes) + _SMOOTHING
            confusion[:, 0, 0] += outside
            confusion /= confusion.sum(axis=1, keepdims=True)
            prior = belief.sum(axis=0) + _SMOOTHING
            prior[0] += len(tokens) - len(items)
            belief = given @ np.log(confusion).reshape(-1, classes) + np.log(prior)
            belief = np.exp(belief - belief.max(axis=1, keepdims=True))
        belief /= belief.sum(axis=1, keepdims=True)
        spans = _decoded(tokens, items, belief)
        spans = spans[panel.asked.holds(spans)]
        marked = panel.ballots.candidates
        marked = marked.scored(_least_certain(tokens, items, belief, marked))
        return Verdict(marked, _kept(panel, spans, marked, left_out), int(left_out.sum()))


def _kept(panel: Panel, decoded: Stretches, marked: Stretches, nested: Bools) -> Bools:
    """Which `marked` spans to keep: what everyone marked, then what was `decoded`, and then the
    surest of those that overlap a decoded span that nobody marked."""
    ballots, row = panel.ballots, marked.find(decoded)
    pieced = decoded[row < 0]
    overlaps = np.searchsorted(pieced.start, marked.end) > np.searchsorted(
        pieced.end, marked.start, side="right"
    )
    priority = 1.0 * overlaps
    priority[row[row >= 0]] = 2
    priority[(ballots.votes == ballots.judges) & (ballots.judges > 1) & ~nested] = 3
    rows = np.flatnonzero(priority)
    kept = np.zeros(len(marked), bool)
    kept[rows[marked[rows].best_apart(priority[rows] + marked.score[rows] / 2)]] = True
    return kept


def _labels_per_judgment(panel: Panel) -> int:
    return 1 if NO_LABEL in panel.asked.label else len(panel.labels)


def _token_ranges(tokens: Tokens, spans: Stretches) -> tuple[Ints, Ints]:
    first = np.searchsorted(tokens.start, spans.start)
    return first, np.maximum(np.searchsorted(tokens.end, spans.end, side="right"), first)


def _tags(tokens: Tokens, spans: Stretches) -> tuple[Ints, Ints, Ints]:
    """Each token of each span, with its annotator and tag: 0 is O, then B and I for each label."""
    first, last = _token_ranges(tokens, spans)
    token, span = ranges(first, last), np.repeat(np.arange(len(spans)), last - first)
    return token, spans.annotator[span], 1 + 2 * spans.label[span] + (token > first[span])


def _observations(
    panel: Panel, tokens: Tokens, items: Ints, token: Ints, annotator: Ints, tag: Ints
) -> tuple[sparse.csr_array, Floats]:
    """A row per marked token and a column per rater and tag; and each rater's other tokens."""
    asked, labels = panel.asked, len(panel.labels)
    raters, rater = np.unique(asked.annotator * (labels + 1) + asked.label, return_inverse=True)
    first, last = _token_ranges(tokens, asked)
    low, high = np.searchsorted(items, first), np.searchsorted(items, last)
    item, region = ranges(low, high), np.repeat(np.arange(len(asked)), high - low)
    keys = token * len(panel.annotators) + annotator
    order = np.argsort(keys)
    wanted = items[item] * len(panel.annotators) + asked.annotator[region]
    row = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    label = asked.label[region]
    said = (keys[row] == wanted) & ((label == NO_LABEL) | (label == (tag[row] - 1) // 2))
    classes = 1 + 2 * labels
    given = sparse.csr_array(
        (np.ones(len(item), np.float32), (item, rater[region] * classes + tag[row] * said)),
        (len(items), len(raters) * classes),
    )
    return given, np.bincount(rater, (last - first) - (high - low))


def _decoded(tokens: Tokens, items: Ints, belief: Floats) -> Stretches:
    tag = np.zeros(len(tokens), np.int64)
    tag[items] = belief.argmax(axis=1)
    role = np.select([tag == 0, tag % 2 == 1], [schemes.OUTSIDE, schemes.BEGIN], schemes.INSIDE)
    opens = np.isin(np.arange(len(tokens)), tokens.doc_bounds)
    first, last, label = schemes.decode(role, (tag - 1) // 2, opens)
    return Stretches.of(tokens.start[first], tokens.end[last - 1], label)


def _least_certain(tokens: Tokens, items: Ints, belief: Floats, spans: Stretches) -> Floats:
    first, last = _token_ranges(tokens, spans)
    token, _, tag = _tags(tokens, spans)
    certainty = belief[np.searchsorted(items, token).clip(max=len(items) - 1), tag]
    return np.minimum.reduceat(np.append(certainty, 1), bounds_of(last - first)[:-1])

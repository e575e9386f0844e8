"""Dawid and Skene's (1979) model, on the IOB2 tag of each token."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, ranges, run_bounds
from vermeil.corpus import schemes
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.table import NO_LABEL
from vermeil.corpus.tokens import Tokens
from vermeil.merging.judgments import Judgments, Verdict

_SMOOTHING = 0.01  # added to every count of the confusion matrices and the prior


@dataclass
class DawidSkene:
    """Each annotator has a confusion matrix between true and given tags, fitted by EM.

    Tokens are independent, and those that nobody marked are outside. An annotator who was asked
    about single labels has a matrix for each. A span's score is that of its least certain tag.
    Only spans that someone marked are kept. See Dawid and Skene (1979), "Maximum likelihood
    estimation of observer error-rates using the EM algorithm".

    Args:
        iterations: The number of rounds of EM.
        weights: How much each annotator's tags count, in the order of `Judgments.annotators`.
    """

    iterations: int = 30
    weights: Floats | None = None
    gives_probabilities = True

    def decide(self, judgments: Judgments) -> Verdict:
        marks, left_out = judgments.disjoint_spans
        if not len(marks):
            return Verdict(marks, np.zeros(0, bool))
        edges = np.concatenate([marks.start, marks.end, judgments.gold.start, judgments.gold.end])
        tokens, classes = segment(judgments.documents).cut_at(edges), 1 + 2 * len(judgments.labels)
        token, annotator, tag = _token_tags(tokens, marks)
        items = np.unique(token)
        given, outside, rater_annotator = _observations(
            judgments, tokens, items, token, annotator, tag
        )
        weight = 1 if self.weights is None else self.weights[rater_annotator, None, None]

        gold_token, _, gold_tag = _token_tags(tokens, judgments.gold)
        truth = np.zeros(len(tokens), np.int64)
        truth[gold_token] = gold_tag
        pieces = SpanArray.of(tokens.start[items], tokens.end[items], np.full(len(items), NO_LABEL))
        known = judgments.gold_asked.asks_about(pieces)

        posterior = np.zeros((len(items), classes), np.float32)
        np.add.at(posterior, (np.searchsorted(items, token), tag), 1)
        posterior[:, 0] = given[:, ::classes].sum(axis=1) / _labels_per_judgment(judgments)
        for _ in range(self.iterations):
            posterior[known] = np.eye(classes)[truth[items[known]]]
            posterior /= posterior.sum(axis=1, keepdims=True)
            confusion = (given.T @ posterior).reshape(-1, classes, classes) + _SMOOTHING
            confusion[:, 0, 0] += outside
            confusion /= confusion.sum(axis=1, keepdims=True)
            prior = posterior.sum(axis=0) + _SMOOTHING
            prior[0] += len(tokens) - len(items)
            posterior = given @ (weight * np.log(confusion)).reshape(-1, classes) + np.log(prior)
            posterior = np.exp(posterior - posterior.max(axis=1, keepdims=True))
        posterior /= posterior.sum(axis=1, keepdims=True)
        spans = _decode(tokens, items, posterior)
        spans = spans[judgments.asked.asks_about(spans)]
        marked = judgments.ballots.candidates
        marked = marked.scored(_min_tag_probability(tokens, items, posterior, marked))
        return Verdict(
            marked, _choose_spans(judgments, spans, marked, left_out), int(left_out.sum())
        )


def _choose_spans(
    judgments: Judgments, decoded: SpanArray, marked: SpanArray, nested: Bools
) -> Bools:
    """Return which of the `marked` spans to keep.

    Unanimous spans come first, then the `decoded` ones, and then the most probable of those that
    overlap a decoded span that nobody marked.
    """
    ballots, row = judgments.ballots, marked.find(decoded)
    unmarked = decoded[row < 0]
    overlaps = np.searchsorted(unmarked.start, marked.end) > np.searchsorted(
        unmarked.end, marked.start, side="right"
    )
    priority = 1.0 * overlaps
    priority[row[row >= 0]] = 2
    priority[(ballots.votes == ballots.judges) & (ballots.judges > 1) & ~nested] = 3
    rows = np.flatnonzero(priority)
    kept = np.zeros(len(marked), bool)
    kept[rows[marked[rows].select_disjoint(priority[rows] + marked.score[rows] / 2)]] = True
    return kept


def _labels_per_judgment(judgments: Judgments) -> int:
    return 1 if NO_LABEL in judgments.asked.label else len(judgments.labels)


def _token_ranges(tokens: Tokens, spans: SpanArray) -> tuple[Ints, Ints]:
    first = np.searchsorted(tokens.start, spans.start)
    return first, np.maximum(np.searchsorted(tokens.end, spans.end, side="right"), first)


def _token_tags(tokens: Tokens, spans: SpanArray) -> tuple[Ints, Ints, Ints]:
    """Return each span's tokens with annotator and tag: 0 is O, then B and I for each label."""
    first, last = _token_ranges(tokens, spans)
    token, span = ranges(first, last), np.repeat(np.arange(len(spans)), last - first)
    return token, spans.annotator[span], 1 + 2 * spans.label[span] + (token > first[span])


def _observations(
    judgments: Judgments, tokens: Tokens, items: Ints, token: Ints, annotator: Ints, tag: Ints
) -> tuple[sparse.csr_array, Floats, Ints]:
    """Return a matrix of marked tokens by (rater, tag), and each rater's count of other tokens.

    A rater is one annotator on one label or on all. The third value is each rater's annotator.
    """
    asked, labels = judgments.asked, len(judgments.labels)
    raters, rater = np.unique(asked.annotator * (labels + 1) + asked.label, return_inverse=True)
    first, last = _token_ranges(tokens, asked)
    low, high = np.searchsorted(items, first), np.searchsorted(items, last)
    item, region = ranges(low, high), np.repeat(np.arange(len(asked)), high - low)
    keys = token * len(judgments.annotators) + annotator
    order = np.argsort(keys)
    wanted = items[item] * len(judgments.annotators) + asked.annotator[region]
    row = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    label = asked.label[region]
    is_tagged = (keys[row] == wanted) & ((label == NO_LABEL) | (label == (tag[row] - 1) // 2))
    classes = 1 + 2 * labels
    given = sparse.csr_array(
        (np.ones(len(item), np.float32), (item, rater[region] * classes + tag[row] * is_tagged)),
        (len(items), len(raters) * classes),
    )
    rater_annotator = np.zeros(len(raters), np.int64)
    rater_annotator[rater] = asked.annotator
    return given, np.bincount(rater, (last - first) - (high - low)), rater_annotator


def _decode(tokens: Tokens, items: Ints, posterior: Floats) -> SpanArray:
    tag = np.zeros(len(tokens), np.int64)
    tag[items] = posterior.argmax(axis=1)
    role = np.select([tag == 0, tag % 2 == 1], [schemes.OUTSIDE, schemes.BEGIN], schemes.INSIDE)
    opens = np.isin(np.arange(len(tokens)), tokens.doc_bounds)
    first, last, label = schemes.decode(role, (tag - 1) // 2, opens)
    return SpanArray.of(tokens.start[first], tokens.end[last - 1], label)


def _min_tag_probability(
    tokens: Tokens, items: Ints, posterior: Floats, spans: SpanArray
) -> Floats:
    first, last = _token_ranges(tokens, spans)
    token, _, tag = _token_tags(tokens, spans)
    certainty = posterior[np.searchsorted(items, token).clip(max=len(items) - 1), tag]
    return np.minimum.reduceat(np.append(certainty, 1), run_bounds(last - first)[:-1])

"""Where the model may add a span that no annotator marked."""

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus.segmentation.tokens import segment
from vermeil.merging.panel import Panel
from vermeil.merging.responses import responses_to
from vermeil.merging.stretches import Stretches

_OFTEN, _SELDOM = 0.15, 0.08  # shares of the spans that are missed
_STANDARD_ERRORS = 2.0


def may_infer(panel: Panel, spans: Stretches, believed: Stretches) -> Bools:
    """Whether a model may add each of `spans`, which are sorted and which nobody marked.

    It may only in a sentence on which the annotators differ. Those who were asked must often miss
    the gold or `believed` spans of that label that someone else marked, and none of them seldom.
    For an annotator who marked something else there, a wrong label or boundary is a miss too.
    """
    if not len(spans):
        return np.zeros(0, bool)
    marks, shape = panel.flat_marks[0], (len(panel.annotators), len(panel.labels))
    believed = believed[panel.ballots.candidates.find(believed) >= 0]
    record = responses_to(
        Stretches.concat([believed, panel.gold]).distinct()[0], marks, panel.asked
    )
    is_gold = panel.gold.find(record.candidates)[record.candidate] >= 0
    testable = is_gold | (record.total(record.agrees)[record.candidate] > record.agrees)

    here = responses_to(spans, marks, panel.asked)

    def count(rows: Bools) -> Floats:
        """For each response `here`, how many such `rows` its annotator has for its label."""
        cell = record.annotator * shape[1] + record.label
        table = np.bincount(cell, rows & testable, shape[0] * shape[1]).reshape(shape)
        return table[here.annotator, here.label]

    due, missed = count(testable), np.where(here.spoke, count(~record.agrees), count(~record.spoke))
    all_due = here.total(due)
    margin = _STANDARD_ERRORS * np.sqrt(all_due * _OFTEN * (1 - _OFTEN))
    often = here.total(missed) > _OFTEN * all_due + margin
    careful = missed + 1 < _SELDOM * due
    return often & (here.total(careful) == 0) & _in_dispute(panel, spans)


def _in_dispute(panel: Panel, spans: Stretches) -> Bools:
    """Whether each span starts in a sentence on which the annotators differ."""
    ballots = panel.ballots
    split = ballots.candidates[ballots.votes < ballots.judges]
    ends = panel.documents.positions(segment(panel.documents).sentence_table())[1]

    def sentence(own: Stretches) -> Ints:
        return np.searchsorted(ends, own.start, side="right")

    return np.isin(sentence(spans), sentence(split))

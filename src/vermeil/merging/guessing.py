"""Which annotators mark words at random."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Ints, bounds_of
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.merging.panel import Panel
from vermeil.merging.stretches import Stretches

_CHARACTERS_PER_ANNOTATOR = 20_000
_FEWEST_TOKENS = 8
_SELDOM = 0.25
_GUESSING, _CONSISTENT = 0.1, 0.4  # an annotator's kappa with itself on the words that recur


def guessers(panel: Panel) -> Bools:
    """Whether each annotator, having marked a word, is hardly likelier to mark it where it recurs,
    and is seldom confirmed by the others.

    Agreement alone cannot tell such a spammer from a dictionary that covers other ground than the rest.
    """
    annotators = len(panel.annotators)
    asked = _first_regions(panel.asked)
    tokens, word = _words_in(panel, asked)
    region, token = asked.pairs_within(tokens)
    who, token = np.divmod(
        np.unique(asked.annotator[region] * np.int64(len(tokens)) + token), len(tokens)
    )
    seen = replace(tokens[token], annotator=who).apart_by_annotator()
    marks = panel.marks[panel.marks.start < asked.end.max(initial=0)]
    marks = replace(marks, label=np.zeros(len(marks), np.int32)).apart_by_annotator()
    marked = marks.holds(seen)

    kind = np.unique(who * len(tokens) + word[token], return_inverse=True)[1]
    recurs, also_marked = np.bincount(kind)[kind] - 1, np.bincount(kind, marked)[kind] - 1
    # A word inside a longer span, such as "of", is not expected to be marked elsewhere.
    tested = (recurs > 0) & (marks.find(seen) >= 0)
    count = np.bincount(who[tested], minlength=annotators)
    again = np.bincount(who[tested], also_marked[tested] / recurs[tested], annotators)
    chance = np.bincount(who, marked, annotators) / np.bincount(who, minlength=annotators).clip(1)
    kappa = (again / count.clip(1) - chance) / (1 - chance).clip(1e-9)
    # Unless someone is consistent, it may be that the words do not decide the spans.
    if not ((count > 0) & (kappa > _CONSISTENT)).any():
        return np.zeros(annotators, bool)
    return (count >= _FEWEST_TOKENS) & (kappa < _GUESSING) & _seldom_confirmed(panel)


def _seldom_confirmed(panel: Panel) -> Bools:
    """This spares the annotator who marks a name rightly, but only at its first mention."""
    ballots = panel.ballots
    rows = ballots.marked & (ballots.judges > 1)[ballots.candidate]
    margin = (ballots.votes > 1)[ballots.candidate[rows]] - _SELDOM
    return np.bincount(ballots.annotator[rows], margin, len(panel.annotators)) < 0


def _first_regions(asked: Stretches) -> Stretches:
    """The start of what each annotator was asked, for any label."""
    asked = asked[np.lexsort((asked.start, asked.annotator))]
    before = bounds_of(asked.end - asked.start)[:-1]
    room = (
        _CHARACTERS_PER_ANNOTATOR
        - before
        + before[np.searchsorted(asked.annotator, asked.annotator)]
    )
    asked, room = asked[room > 0], room[room > 0]
    end = np.minimum(asked.end, asked.start + room)
    return Stretches.of(asked.start, end, np.full(len(asked), NO_LABEL), asked.annotator)


def _words_in(panel: Panel, regions: Stretches) -> tuple[Stretches, Ints]:
    """The tokens of the documents that hold `regions`, and a number for each one's spelling."""
    docs = np.unique(np.searchsorted(panel.documents.base, regions.start, side="right") - 1)
    part = panel.documents[docs]
    tokens = segment(part)
    table = part.table_at(tokens.start, tokens.end)
    start, end = panel.documents.positions(replace(table, doc=docs[table.doc]))
    word = np.unique(part.fingerprints_of(table), return_inverse=True)[1]
    return Stretches.of(start, end, np.zeros(len(start))), word

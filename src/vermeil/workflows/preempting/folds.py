"""Scores for the gold from models that have not seen it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.excerpts import cut
from vermeil.corpus.splitting import assign_folds, document_groups
from vermeil.feedback import muted, track
from vermeil.parallel import ordered_map
from vermeil.workflows.drawn import drawn_at_random
from vermeil.workflows.preempting.calibration import MIN_DOCUMENTS
from vermeil.workflows.preempting.detector import Detector, Questions
from vermeil.workflows.units import Units

_MANY_FOLDS, _FEW_FOLDS = 10, 5
_LARGE_GOLD = 40_000  # tokens, from which a fifth left out changes a model little
_FEW_UNITS = 100  # with fewer, `_is_narrow` cannot tell sections from separate documents
_NARROW_RELATIVE, _NARROW_ABSOLUTE = 0.13, 0.06  # shortfalls in the share of unknown words
_LEAST_YARDSTICK, _YARDSTICK_CHARACTERS = 50, 300_000


class HeldOut(NamedTuple):
    """A row per unit of the gold, and a column per question."""

    scores: Floats
    answers: Bools
    usable: Bools  # drawn at random, and asked this question
    groups: Ints  # units that are not independent share a number
    is_narrow: bool  # see `_is_narrow`
    raw_scores: Floats | None  # the final model's, for the raw text


def out_of_fold(
    detector: Detector,
    gold: Corpus,
    divide: Callable[[Corpus], Units],
    questions: Questions,
    yardstick: Units,
    jobs: int | None,
) -> HeldOut:
    """Sentences of one document share names, so a group of documents stays in one fold.

    Each fold's model has a scale of its own. Its scores are put on that of `detector`, which is
    fitted to all the gold, through what both make of the raw text in `yardstick`.
    """
    has_raw = len(yardstick) >= _LEAST_YARDSTICK
    final = detector.score(yardstick) if has_raw and not detector.is_baseline else None
    units = divide(gold)
    usable = questions.were_put(units) & drawn_at_random(units)[:, None]
    taking_part = usable.any(axis=1)
    pieces, piece, groups = gold, units.table.doc, document_groups(gold, neighbours=True)
    has_few = len(np.unique(groups[piece[taking_part]])) < MIN_DOCUMENTS
    if has_few and has_raw and taking_part.sum() >= _FEW_UNITS:
        # A long document may be a whole corpus in one file, or a sample of one book.
        pieces, piece = (
            replace(cut(gold, units.table), ids=[None] * len(units)),
            np.arange(len(units)),
        )
        groups = document_groups(pieces, neighbours=True)
    folds = _MANY_FOLDS if len(units.tokens) < _LARGE_GOLD else _FEW_FOLDS
    sizes = np.bincount(groups[piece], taking_part, len(pieces))[groups]
    fold_of_piece = np.full(len(pieces), -1)  # what does not calibrate is always learnt from
    weights = np.bincount(piece, taking_part, len(pieces))
    fold_of_piece[sizes > 0] = assign_folds(groups[sizes > 0], folds, weights=weights[sizes > 0])
    scores = np.zeros(usable.shape)

    def score_fold(fold: int) -> None:
        held = fold_of_piece == fold
        with muted():
            model = copy.copy(detector).fit(divide(pieces[~held]), questions)
        text = pieces[held]
        own = model.score(divide(text) if pieces is gold else Units.of(text, whole_documents=True))
        if final is not None:
            own = np.column_stack(list(map(_rescaled, own.T, model.score(yardstick).T, final.T)))
        scores[held[piece]] = own

    numbers = np.unique(fold_of_piece[fold_of_piece >= 0]).tolist()
    if len(numbers) < MIN_DOCUMENTS:  # no estimate will be made from the scores
        numbers = []
    for _ in track(ordered_map(score_fold, numbers, jobs), "Calibrating", len(numbers)):
        pass
    is_narrow = has_raw and _is_narrow(units, fold_of_piece[piece], yardstick)
    return HeldOut(scores, questions.answers(units), usable, groups[piece], is_narrow, final)


def yardstick_from(raw: Corpus) -> Corpus:
    """Documents from all through the raw text."""
    return raw[:: max(1, int(raw.base[-1]) // _YARDSTICK_CHARACTERS)]


def _rescaled(scores: Floats, before: Floats, after: Floats) -> Floats:
    """Each score moved to the rank among `after` that it has among `before`."""
    steps, rank = np.unique(np.sort(before), return_index=True)
    beyond = scores - np.clip(scores, steps[0], steps[-1])
    return np.interp(scores, steps, np.sort(after)[rank]) + beyond


def _is_narrow(gold: Units, fold_of_unit: Ints, raw: Units) -> bool:
    """Whether words that the other folds lack are much rarer in a held-out fold than in raw text.

    This reveals what the groups cannot: the lines of one article, or shuffled lines of a few.
    """
    own, other = gold.tokens.vocabulary, raw.tokens.vocabulary
    fold = np.repeat(fold_of_unit, gold.sizes)
    observed = expected = 0.0
    for number in np.unique(fold[fold >= 0]).tolist():
        known = np.bincount(own.ids[fold != number], minlength=len(own)) > 0
        held = own.ids[fold == number]
        observed += (~known[held]).sum()
        new = np.isin(other.hashes, own.hashes[known], invert=True)
        expected += len(held) * other.counts[new].sum() / len(raw.tokens)
    gap = expected - observed
    return bool(gap > max(_NARROW_RELATIVE * expected, _NARROW_ABSOLUTE * (fold >= 0).sum()))

"""Cross-validation, which scores each gold unit with a model that has not seen it."""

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
from vermeil.workflows.preempting.detector import DetectionTargets, Detector
from vermeil.workflows.units import TextUnits

_SMALL_GOLD_FOLDS, _LARGE_GOLD_FOLDS = 10, 5
_LARGE_GOLD_TOKENS = 40_000  # From this size on, leaving a fifth out changes a model little.
_MIN_UNITS_TO_REGROUP = 100  # With fewer, `_is_narrow` cannot tell sections from documents.
# Gold is narrow if its share of unknown words falls short of the raw text's by both of these.
_NARROW_RELATIVE, _NARROW_ABSOLUTE = 0.13, 0.06
_MIN_RAW_UNITS = 50  # A smaller sample of raw text is not used.


class HeldOutScores(NamedTuple):
    """The result of cross-validation, with a row per gold unit and a column per target."""

    scores: Floats
    answers: Bools
    usable: Bools  # drawn at random, and annotated for this target
    groups: Ints  # units that are not independent share a number
    is_narrow: bool  # see `_is_narrow`
    raw_scores: Floats | None  # the final model's, for the raw text


def cross_validate(
    detector: Detector,
    gold: Corpus,
    divide: Callable[[Corpus], TextUnits],
    targets: DetectionTargets,
    raw_sample: TextUnits,
    jobs: int | None,
) -> HeldOutScores:
    """Return held-out scores for the gold, which `divide` divides into units.

    Sentences of one document share names, so a group of related documents stays in one fold. Each
    fold's model has a scale of its own. Its scores are mapped to the scale of `detector`, which
    was fitted to all the gold, by matching the quantiles of their scores for `raw_sample`.
    """
    has_raw = len(raw_sample) >= _MIN_RAW_UNITS
    final = detector.score(raw_sample) if has_raw and not detector.is_baseline else None
    units = divide(gold)
    usable = targets.is_judged(units) & drawn_at_random(units)[:, None]
    calibrates = usable.any(axis=1)
    pieces, piece, groups = gold, units.table.doc, document_groups(gold, neighbours=True)
    has_few_groups = len(np.unique(groups[piece[calibrates]])) < MIN_DOCUMENTS
    if has_few_groups and has_raw and calibrates.sum() >= _MIN_UNITS_TO_REGROUP:
        # A long document may be a whole corpus in one file, or a sample of one book.
        pieces, piece = (
            replace(cut(gold, units.table), ids=[None] * len(units)),
            np.arange(len(units)),
        )
        groups = document_groups(pieces, neighbours=True)
    folds = _SMALL_GOLD_FOLDS if len(units.tokens) < _LARGE_GOLD_TOKENS else _LARGE_GOLD_FOLDS
    sizes = np.bincount(groups[piece], calibrates, len(pieces))[groups]
    fold_of_piece = np.full(len(pieces), -1)  # Text that cannot calibrate is in no fold.
    weights = np.bincount(piece, calibrates, len(pieces))
    fold_of_piece[sizes > 0] = assign_folds(groups[sizes > 0], folds, weights=weights[sizes > 0])
    scores = np.zeros(usable.shape)

    def score_fold(fold: int) -> None:
        held = fold_of_piece == fold
        with muted():
            model = copy.copy(detector).fit(divide(pieces[~held]), targets)
        text = pieces[held]
        own = model.score(
            divide(text) if pieces is gold else TextUnits.of(text, whole_documents=True)
        )
        if final is not None:
            own = np.column_stack(
                list(map(_match_quantiles, own.T, model.score(raw_sample).T, final.T))
            )
        scores[held[piece]] = own

    numbers = np.unique(fold_of_piece[fold_of_piece >= 0]).tolist()
    if len(numbers) < MIN_DOCUMENTS:  # no estimate will be made from the scores
        numbers = []
    for _ in track(ordered_map(score_fold, numbers, jobs), "Calibrating", len(numbers)):
        pass
    is_narrow = has_raw and _is_narrow(units, fold_of_piece[piece], raw_sample)
    return HeldOutScores(scores, targets.answers(units), usable, groups[piece], is_narrow, final)


def _match_quantiles(scores: Floats, before: Floats, after: Floats) -> Floats:
    """Map each score to the value that has the same rank in `after` as it has in `before`."""
    steps, rank = np.unique(np.sort(before), return_index=True)
    beyond = scores - np.clip(scores, steps[0], steps[-1])
    return np.interp(scores, steps, np.sort(after)[rank]) + beyond


def _is_narrow(gold: TextUnits, fold_of_unit: Ints, raw: TextUnits) -> bool:
    """Return whether unknown words are much rarer in a held-out fold than in the raw text.

    This reveals dependence that the groups miss, such as the shuffled lines of a few articles.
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

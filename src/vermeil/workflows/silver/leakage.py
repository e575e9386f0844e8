"""Finds ready-made members that have seen the gold, which therefore cannot judge them."""

from enum import Enum, auto

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sentence_digests import in_recorded_sentence, sentence_digests
from vermeil.feedback import log, muted
from vermeil.members import Member, is_slow, learns
from vermeil.scoring import Scores, score
from vermeil.scoring.significance import jackknife_variance, t_interval
from vermeil.workflows.silver.estimate import RAW_BLOCKS, block_numbers, fold_sample
from vermeil.workflows.silver.overlap import numbered, numbered_gold, restrict_layer
from vermeil.workflows.silver.student import Baseline
from vermeil.workflows.silver.voting import Voter

_MAX_SEEN_SHARE = 0.05  # This share of the gold's spans may recur in stock sentences by chance.
_MIN_OTHER_TRAINING = 0.5  # Training sentences beyond the gold, as a share of the gold's.
_MIN_RECALL_OF_MISSED = 0.4  # A member that knows the gold finds what the fold models miss.
_MIN_FIRING_RATIO = 2.0  # The rate of its extra spans in the gold, over that in the raw text.
# A member that finds nearly all that the fold models miss is suspect at a lower ratio. A long list
# to which the gold's names were added does that.
_SUSPECT_RECALL, _SUSPECT_FIRING_RATIO = 0.9, 1.25
_MIN_DEGREES = 4  # The fewest degrees of freedom for the interval of that ratio.


class Leak(Enum):
    """What a member that has seen the gold knows."""

    ONLY_GOLD = auto()  # It knows little besides the gold.
    GOLD_AND_MORE = auto()


def find_leak(voter: Voter, on_raw: Corpus, on_gold: Corpus, baseline: Baseline) -> Leak | None:
    """Tell from its layers whether a ready-made member has seen the gold, and warn if so."""
    if learns(voter.member):  # It was trained here, on a source that was cleared of the gold.
        return None
    if leak := _recorded_leak(voter.member, baseline.folds.gold):
        log.warning(
            f"The member {voter.name} was trained on the gold, so the gold cannot judge it."
        )
        return leak
    if baseline.folds.held_out and _fires_more_on_gold(baseline, voter, on_raw, on_gold):
        log.warning(
            f"The member {voter.name} finds far more in the gold than in the raw text, as a list or "
            "model made from the gold does, so the gold cannot judge it."
        )
        return Leak.ONLY_GOLD
    return None


def _recorded_leak(member: Member, gold: Corpus) -> Leak | None:
    """Check the record that a Vermeil model keeps of its training sentences."""
    record = np.asarray(getattr(getattr(member, "tagger", None), "trained_on", ()))
    if not len(record) or not len(gold.spans):
        return None
    if in_recorded_sentence(gold, record).mean() <= _MAX_SEEN_SHARE:
        return None
    own = sentence_digests(gold)
    other_training = np.isin(record, own, invert=True).sum() >= _MIN_OTHER_TRAINING * len(own)
    # The slow tagger is the encoder, which brings what it learnt in pretraining.
    return Leak.GOLD_AND_MORE if other_training or is_slow(member) else Leak.ONLY_GOLD


def _fires_more_on_gold(baseline: Baseline, voter: Voter, on_raw: Corpus, on_gold: Corpus) -> bool:
    """Return whether a member finds far more in the gold than in the raw text.

    Only its spans that the fold models lack are counted, per span of those models. So gold that is
    merely richer in spans than the raw text raises no alarm.
    """
    folds = baseline.folds
    rows = np.concatenate([np.flatnonzero(held) for held in folds.held_out])
    on_gold, on_raw = (
        restrict_layer(voter.best_spans(layer), folds.gold.labels)
        for layer in (on_gold[rows], fold_sample(on_raw, baseline.seed))
    )
    if not len(on_gold.spans):
        return False
    results = baseline.fold_results
    reference = Corpus.concat(result.on_gold for result in results)
    truth = restrict_layer(folds.gold[rows], on_gold.labels)
    by_folds, by_member = (
        _score_by_row(truth, own, strict=True).found for own in (reference, on_gold)
    )
    recall = by_member[~by_folds].sum() / max((~by_folds).sum(), 1)
    if recall < _MIN_RECALL_OF_MISSED:
        return False
    if not on_raw.annotated.any():
        return True
    # Each fold model speaks for a part of the raw text, as it does for a part of the gold.
    parts = np.array_split(np.arange(len(on_raw)), len(results))
    raw_reference = Corpus.concat(own.on_raw[p] for own, p in zip(results, parts, strict=True))
    in_gold, in_raw = _score_by_row(reference, on_gold), _score_by_row(raw_reference, on_raw)
    groups = np.unique(folds.groups[rows], return_inverse=True)[1]
    gold_rate, gold_variance = _log_rate_of_extra_spans(
        in_gold,
        groups[in_gold.predicted_spans.doc],
        groups[in_gold.gold_spans.doc],
        groups.max() + 1,
    )
    raw_rate, raw_variance = _log_rate_of_extra_spans(
        in_raw,
        block_numbers(in_raw.documents, in_raw.predicted_spans),
        block_numbers(in_raw.documents, in_raw.gold_spans),
        RAW_BLOCKS,
    )
    excess = gold_rate - raw_rate
    lower_bound = t_interval(
        excess, gold_variance + raw_variance, max(groups.max(), _MIN_DEGREES)
    ).low
    ratio = _SUSPECT_FIRING_RATIO if recall >= _SUSPECT_RECALL else _MIN_FIRING_RATIO
    return bool(excess > np.log(ratio) and lower_bound > 0)


def _score_by_row(first: Corpus, second: Corpus, strict: bool = False) -> Scores:
    with muted():
        return score(numbered_gold(first), numbered(second), strict=strict)


def _log_rate_of_extra_spans(
    scores: Scores, unit_of_member: Ints, unit_of_reference: Ints, units: int
) -> tuple[float, float]:
    """Return the log of the member's extra spans per span of the reference, and its variance."""

    def log_rate(extra: Floats, reference: Floats) -> Floats:
        return np.log((extra + 0.5) / (reference + 0.5))

    shared = np.bincount(unit_of_reference[scores.found], minlength=units)
    extra = np.bincount(unit_of_member, minlength=units) - shared
    reference = np.bincount(unit_of_reference, minlength=units)
    replicates = log_rate(extra.sum() - extra, reference.sum() - reference)
    # With hardly any extra spans the replicates agree, although the count is mostly chance.
    variance = max(jackknife_variance(replicates), 1 / (extra.sum() + 0.5))
    return float(log_rate(extra.sum(), reference.sum())), variance

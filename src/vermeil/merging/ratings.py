"""Estimates each annotator's precision and recall, and flags spammers and near-copies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints
from vermeil.feedback import count_noun, progress
from vermeil.merging.dependence import AnnotatorDependence
from vermeil.merging.error_rates import ErrorRates, VotePatterns
from vermeil.merging.judgments import Judgments, Verdict
from vermeil.merging.responses import collect_responses
from vermeil.results import Table, percent

# The evidence that a rating needs: agreed spans in all, spans of one label, and gold spans.
_MIN_SPANS, _MIN_LABEL_SPANS, _MIN_GOLD_SPANS = 10, 5, 30
_CHANCE_AGREEMENT = 0.05  # this share of agreed spans may arise by chance
# Beyond these, the annotators do not err independently, and their agreement shows nothing.
_MAX_LACK_OF_FIT, _MAX_UNOPPOSED_SHARE = 0.03, 0.1
_OPPOSING_WEIGHT = (
    0.7  # a silence that `AnnotatorDependence` weighs less does not speak against a mark
)
_IDENTICAL_F1, _DIFFERENT_F1 = 0.975, 0.9  # span F1 between two annotators
_SHARED_MISTAKES = 0.1  # a copy shares more rejected spans than this share with its original
_SPAMMER_PRECISION, _SPAMMER_RECALL = 0.25, 0.05
_MAX_COMPARED_CANDIDATES = 50_000

_GIVE_GOLD = f"Give `gold=...` for text that holds {_MIN_GOLD_SPANS} of each one's spans"
_TOO_FEW_JUDGES = (
    "Where two annotators differ, nothing shows which is right. "
    f"{_GIVE_GOLD}, or have three annotators judge the same text."
)
_DEPENDENT = (
    "These sources cover different ground or repeat each other, so their agreement does not show "
    f"their quality. {_GIVE_GOLD}."
)


@dataclass(frozen=True)
class LabelRating:
    """Precision and recall are estimates, and NaN where the judgments cannot show them."""

    spans: int
    precision: float
    recall: float


@dataclass(frozen=True)
class AnnotatorRating(LabelRating):
    """One annotator's volume and estimated quality, overall and by label."""

    name: str
    documents: int
    labels: dict[str, LabelRating]
    spammer: bool
    copy_of: str | None
    withheld: str | None  # why a figure is not estimated, and what more is needed


@progress("Rating the annotators")
def rate_annotators(judgments: Judgments, verdict: Verdict) -> list[AnnotatorRating]:
    """Rate each annotator. That needs gold, or three annotators who err independently."""
    patterns = VotePatterns.of(judgments)
    copies = _find_copies(judgments, patterns, verdict)
    independent = ~np.isin(np.arange(patterns.shape[0]), list(copies))
    rates = ErrorRates(patterns, independent)
    spans = patterns.table(patterns.marked)
    right, expected = _correct_and_expected(judgments, rates)
    unopposed = _unopposed_share(judgments)
    # Agreement shows an annotator's quality only where the model of independent errors fits.
    fits = (unopposed < 0.5) & (rates.lack_of_fit() <= _MAX_LACK_OF_FIT)
    fits &= unopposed @ spans.sum(1) <= _MAX_UNOPPOSED_SHARE * patterns.count.sum()

    agreed = _count_agreed_spans(patterns, independent, fits)
    by_agreement = agreed.any(1)
    gold_judged = patterns.table(patterns.marked & ~np.isnan(patterns.truth)[patterns.pattern])
    gold = _count_gold_spans(judgments, np.ones(len(judgments.gold), bool))
    # Once the gold has settled all of an annotator's disputes, no amount of it is too little.
    has_gold = gold_judged.sum(1) + gold.sum(1) > 0
    complete = has_gold & ~_has_open_disputes(patterns, independent)
    has_precision = by_agreement | complete | (gold_judged.sum(1) >= _MIN_GOLD_SPANS)
    has_recall = by_agreement | complete | (gold.sum(1) >= _MIN_GOLD_SPANS)
    by_label = complete[:, None] | (agreed + np.maximum(gold_judged, gold) >= _MIN_LABEL_SPANS)

    comparable = has_precision | (fits & _has_confirmed_partners(patterns, independent))
    totals = zip(spans.sum(1), right.sum(1), expected.sum(1), strict=True)
    spammer = comparable & np.array([_is_spammer(*own) for own in totals], bool)
    spammer |= judgments.is_random & ~has_precision
    documents = _count_documents(judgments)

    def quality(a: int, labels: int | slice, known: bool) -> tuple[int, float, float]:
        marks, hits, wanted = (float(table[a, labels].sum()) for table in (spans, right, expected))
        return (
            round(marks),
            hits / marks if known and marks and has_precision[a] else np.nan,
            hits / wanted if known and wanted and has_recall[a] else np.nan,
        )

    reasons = np.where((fits & independent) | (patterns.shape[0] < 3), _TOO_FEW_JUDGES, _DEPENDENT)
    return [
        AnnotatorRating(
            *quality(a, slice(None), True),
            name,
            int(documents[a]),
            {
                label: LabelRating(*quality(a, i, by_label[a, i]))
                for i, label in enumerate(judgments.labels)
                if spans[a, i] or expected[a, i]
            },
            bool(spammer[a]),
            judgments.annotators[copies[a]] if a in copies else None,
            None if has_precision[a] and has_recall[a] else str(reasons[a]),
        )
        for a, name in enumerate(judgments.annotators)
    ]


def _count_agreed_spans(patterns: VotePatterns, independent: Bools, fits: Bools) -> Floats:
    """Count the spans on which two other annotators agree, for each annotator and label.

    These stand in for gold. The counts are 0 for an annotator who has too few of them.
    """
    is_evidence = independent[patterns.annotator]
    marked = patterns.marked & is_evidence
    other_votes = patterns.total(marked)[patterns.pattern] - marked
    agreed = patterns.table(other_votes > 1) * (independent & fits)[:, None]
    has_three_judges = (patterns.total(is_evidence) > 2)[patterns.pattern]
    compared = patterns.table(patterns.marked & has_three_judges).sum(1)
    enough = agreed.sum(1) >= np.maximum(_MIN_SPANS, _CHANCE_AGREEMENT * compared)
    enough &= enough.sum() > 1  # precision rests on the recall of the others
    return agreed * enough[:, None]


def _has_open_disputes(patterns: VotePatterns, independent: Bools) -> Bools:
    """Return whether each annotator judged a disputed or unchecked span that has no gold."""
    unchecked = patterns.total(independent[patterns.annotator]) < 2
    disputed = (patterns.total(~patterns.marked) > 0) | unchecked
    return patterns.table((disputed & np.isnan(patterns.truth))[patterns.pattern]).sum(1) > 0


def _correct_and_expected(judgments: Judgments, rates: ErrorRates) -> tuple[Floats, Floats]:
    """Estimate the true spans that each annotator marked and was asked about, by label.

    The model's posterior is moved by its mean error on the gold. Gold is often chosen for being
    disputed, so that error is taken apart for lone, unanimous and other votes.
    """
    patterns = rates.patterns
    truth, posterior = patterns.truth[patterns.pattern], rates.posterior_[patterns.pattern]
    known, votes = ~np.isnan(truth), patterns.total(patterns.marked)
    kind = np.select([votes == 1, patterns.total(~patterns.marked) == 0], [0, 1], 2)[
        patterns.pattern
    ]
    stratum, weight = (
        (patterns.annotator * 2 + patterns.marked) * 3 + kind,
        known * patterns.count[patterns.pattern],
    )
    errors = np.bincount(stratum, weight * np.nan_to_num(truth - posterior))
    error = errors / (np.bincount(stratum, weight) + 1)
    true = np.where(known, truth, (posterior + error[stratum]).clip(0, 1))

    unmarked = judgments.ballots.candidates.find(judgments.gold) < 0
    overlooked, found = _count_gold_spans(judgments, unmarked), patterns.table(truth == 1).sum(1)
    gold = overlooked.sum(1) + found
    unseen = np.where(
        (gold >= _MIN_GOLD_SPANS)[patterns.annotator],
        (overlooked.sum(1) / np.maximum(found, 1))[patterns.annotator],
        1 / rates.detection_rate_[patterns.pattern] - 1,
    )
    return patterns.table(true * patterns.marked), patterns.table(
        true * (1 + unseen * ~known)
    ) + overlooked


def _count_gold_spans(judgments: Judgments, which: Bools) -> Floats:
    """Count the chosen gold spans that each annotator was asked about, by label."""
    gold = judgments.gold[which].distinct()[0]
    span, annotator = judgments.asked.asked_annotators(gold)
    table = np.zeros((len(judgments.annotators), len(judgments.labels)))
    np.add.at(table, (annotator, gold.label[span]), 1)
    return table


def _count_documents(judgments: Judgments) -> Ints:
    annotators = len(judgments.annotators)
    doc = np.searchsorted(judgments.documents.base, judgments.asked.start, side="right") - 1
    lines = np.unique(doc * annotators + judgments.asked.annotator)
    return np.bincount(lines % annotators, minlength=annotators)


def _find_copies(judgments: Judgments, patterns: VotePatterns, verdict: Verdict) -> dict[int, int]:
    """Map each near-copy to its original.

    Good annotators agree too, so a copy must share its original's mistakes, or be almost identical
    to it while the others are not.
    """
    seen = patterns.pairs(patterns.marked, np.ones(len(patterns.marked)))
    pairs = sparse.coo_array(seen + seen.T)
    if not pairs.nnz:
        return {}
    one, other, spans = pairs.row, pairs.col, pairs.data
    both = patterns.pairs(patterns.marked, patterns.marked)
    f1 = 2 * both[one, other] / spans
    identical = (f1 >= _IDENTICAL_F1) & (spans >= 2 * _MIN_GOLD_SPANS)
    rest = np.full(patterns.shape[0], -1.0)
    np.maximum.at(rest, one[~identical], f1[~identical])
    identical &= (rest[one] >= 0) & (rest[one] < _DIFFERENT_F1)
    rank = np.argsort(np.argsort(-patterns.table(patterns.marked).sum(1), kind="stable"))
    rows = np.flatnonzero(identical & (rank[other] < rank[one]))
    rows = rows[np.argsort(-rank[other[rows]])]
    copies = dict(zip(one[rows].tolist(), other[rows].tolist(), strict=True))
    if verdict.copies:
        lost = verdict.spans[verdict.kept].find(judgments.ballots.candidates) < 0
        share = np.bincount(patterns.of_candidate, lost, len(patterns.count)) / patterns.count
        mistakes = (
            patterns.pairs(patterns.marked * share[patterns.pattern], patterns.marked)
            - _SHARED_MISTAKES * both
        )
        copies |= {a: b for a, b in verdict.copies.items() if mistakes[a, b] > 0}
    return copies


def _unopposed_share(judgments: Judgments) -> Floats:
    """Return the share of each annotator's marks on ground that the others seldom reach."""
    candidates = judgments.ballots.candidates
    annotators = len(judgments.annotators)
    if annotators < 3 or not len(candidates):
        return np.zeros(annotators)
    step = -(-len(candidates) // _MAX_COMPARED_CANDIDATES)
    responses = collect_responses(
        candidates[np.arange(0, len(candidates), step)],
        judgments.disjoint_spans[0],
        judgments.asked,
    )
    dependence = AnnotatorDependence(responses, judgments.is_random, len(judgments.labels))
    weight = dependence.silence_weights(responses)
    silent = ~responses.responded
    alone = (responses.total(responses.responded) == 1) & (responses.total(silent) > 0)
    alone &= responses.total(silent & (weight > _OPPOSING_WEIGHT)) == 0
    who, candidate = (own[responses.agrees] for own in (responses.annotator, responses.candidate))
    marks = np.bincount(who, minlength=annotators)
    return np.bincount(who, alone[candidate], annotators) / np.maximum(marks, 1)


def _has_confirmed_partners(patterns: VotePatterns, independent: Bools) -> Bools:
    """Return whether each annotator is mostly compared with annotators whom others confirm.

    That reveals a spammer even where no text has three annotators.
    """
    counts = independent[patterns.annotator]
    marked = patterns.marked & counts
    seen, both = patterns.pairs(marked, counts), patterns.pairs(marked, marked)
    pairs = sparse.coo_array(seen)
    if not pairs.nnz:
        return np.zeros(patterns.shape[0], bool)
    partner, own = pairs.row, pairs.col
    confirmed = both.sum(1)[partner] - both[partner, own]
    judged = seen.sum(1)[partner] - pairs.data
    reliable = confirmed >= np.maximum(_MIN_SPANS, 0.25 * judged)
    return np.bincount(own, pairs.data * (2 * reliable - 1), patterns.shape[0]) > 0


def _is_spammer(spans: float, right: float, expected: float) -> bool:
    """Return whether an annotator is mostly wrong, or marks almost nothing and imprecisely."""
    if spans >= _MIN_SPANS:
        return bool(right < _SPAMMER_PRECISION * spans)
    return bool(
        expected >= _MIN_SPANS and right < _SPAMMER_RECALL * expected and right <= 0.5 * spans
    )


def withheld_notes(annotators: Sequence[AnnotatorRating]) -> list[str]:
    reasons = Counter(annotator.withheld for annotator in annotators if annotator.withheld)
    return [
        f"Precision or recall is not estimated for {count_noun(count, 'annotator')}. {reason}"
        for reason, count in reasons.items()
    ]


def annotator_table(annotators: Sequence[AnnotatorRating]) -> Table:
    def remark(rating: AnnotatorRating) -> str:
        if rating.spammer:
            return "spammer"
        return "" if rating.copy_of is None else f"near-copy of {rating.copy_of}"

    rows = [
        [a.name, remark(a), a.documents, a.spans, percent(a.precision), percent(a.recall)]
        for a in sorted(annotators, key=lambda rating: -rating.spans)
    ]
    header = ["Annotator", "Remark", "Documents", "Spans", "Precision", "Recall"]
    return Table(header, rows, "The busiest annotators first", left=2)

"""How much each annotator did and, where the judgments can show it, how well."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints
from vermeil.feedback import count_noun
from vermeil.merging.dependence import Dependence
from vermeil.merging.error_rates import ErrorRates, VotePatterns
from vermeil.merging.guessing import guessers
from vermeil.merging.panel import Panel, Verdict
from vermeil.merging.responses import responses_to
from vermeil.results import percent
from vermeil.tables import text_table

_ENOUGH_SPANS, _ENOUGH_OF_A_LABEL, _ENOUGH_GOLD = 10, 5, 30
_CHANCE_AGREEMENT = 0.05
_MOST_MISFIT, _MOST_UNOPPOSED = 0.03, 0.1
_OPPOSING_WEIGHT = 0.7  # a silence that `Dependence` weighs less does not speak against a mark
_IDENTICAL, _DIFFERENT = 0.975, 0.9  # span F1 between two annotators
_SHARED_MISTAKES = 0.1
_COMPARED_CANDIDATES = 50_000

_GIVE_GOLD = f"Give --gold for text that holds {_ENOUGH_GOLD} of each one's spans"
_TOO_FEW_JUDGES = (
    "Where two annotators differ, nothing shows which is right. "
    f"{_GIVE_GOLD}, or have three annotators judge the same text."
)
_DEPENDENT = (
    "These sources cover different ground or repeat each other, so their agreement does not show "
    f"their quality. {_GIVE_GOLD}."
)


@dataclass(frozen=True)
class Quality:
    """Precision and recall are estimates, and NaN where the judgments cannot show them."""

    spans: int
    precision: float
    recall: float


@dataclass(frozen=True)
class Annotator(Quality):
    name: str
    documents: int
    labels: dict[str, Quality]
    spammer: bool
    copy_of: str | None
    withheld: str | None  # why a figure is not estimated, and what more is needed


def assess(panel: Panel, verdict: Verdict) -> list[Annotator]:
    """Each annotator's figures. They need gold, or three annotators who err independently."""
    p = VotePatterns.of(panel)
    copies = _copies(panel, p, verdict)
    independent = ~np.isin(np.arange(p.shape[0]), list(copies))
    rates = ErrorRates(p, independent)
    spans, (right, due) = p.table(p.marked), _right_and_due(panel, rates)
    guessing = guessers(panel)
    unopposed = _unopposed(panel, guessing)
    fits = (unopposed < 0.5) & (rates.misfit() <= _MOST_MISFIT)
    fits &= unopposed @ spans.sum(1) <= _MOST_UNOPPOSED * p.count.sum()

    # The spans on which two others agree stand in for gold.
    counts = independent[p.annotator]
    others = p.total(p.marked & counts)[p.pattern] - (p.marked & counts)
    agreed = p.table(others > 1) * (independent & fits)[:, None]
    compared = p.table(p.marked & (p.total(counts) > 2)[p.pattern]).sum(1)
    by_agreement = agreed.sum(1) >= np.maximum(_ENOUGH_SPANS, _CHANCE_AGREEMENT * compared)
    by_agreement &= by_agreement.sum() > 1  # precision rests on the recall of the others
    agreed *= by_agreement[:, None]
    settled = p.table(p.marked & ~np.isnan(p.truth)[p.pattern])
    gold = _gold_spans(panel, np.ones(len(panel.gold), bool))
    # Once the gold has settled all of an annotator's disputes, no amount of it is too little.
    disputed = (p.total(~p.marked) > 0) | (p.total(counts) < 2)
    unsettled = p.table((disputed & np.isnan(p.truth))[p.pattern]).sum(1)
    complete = (unsettled == 0) & (settled.sum(1) + gold.sum(1) > 0)
    has_precision = by_agreement | complete | (settled.sum(1) >= _ENOUGH_GOLD)
    has_recall = by_agreement | complete | (gold.sum(1) >= _ENOUGH_GOLD)
    by_label = complete[:, None] | (agreed + np.maximum(settled, gold) >= _ENOUGH_OF_A_LABEL)
    comparable = has_precision | (fits & _has_confirmed_partners(p, independent))
    totals = zip(spans.sum(1), right.sum(1), due.sum(1), strict=True)
    spammer = comparable & np.array([_is_spammer(*own) for own in totals], bool)
    spammer |= guessing & ~has_precision
    documents = _documents(panel)

    def quality(a: int, labels: int | slice, known: bool) -> tuple[int, float, float]:
        marks, hits, wanted = (float(table[a, labels].sum()) for table in (spans, right, due))
        return (
            round(marks),
            hits / marks if known and marks and has_precision[a] else np.nan,
            hits / wanted if known and wanted and has_recall[a] else np.nan,
        )

    reasons = np.where((fits & independent) | (p.shape[0] < 3), _TOO_FEW_JUDGES, _DEPENDENT)
    return [
        Annotator(
            *quality(a, slice(None), True),
            name,
            int(documents[a]),
            {
                label: Quality(*quality(a, i, by_label[a, i]))
                for i, label in enumerate(panel.labels)
                if spans[a, i] or due[a, i]
            },
            bool(spammer[a]),
            panel.annotators[copies[a]] if a in copies else None,
            None if has_precision[a] and has_recall[a] else str(reasons[a]),
        )
        for a, name in enumerate(panel.annotators)
    ]


def _right_and_due(panel: Panel, rates: ErrorRates) -> tuple[Floats, Floats]:
    """For each annotator and label, how many true spans it marked and how many it was asked about.

    The model's belief is moved by its mean error on the gold. Gold is often chosen for being
    disputed, so that error is taken apart for lone, unanimous and other votes.
    """
    p = rates.patterns
    truth, belief = p.truth[p.pattern], rates.belief_[p.pattern]
    known, votes = ~np.isnan(truth), p.total(p.marked)
    kind = np.select([votes == 1, p.total(~p.marked) == 0], [0, 1], 2)[p.pattern]
    stratum, weight = (p.annotator * 2 + p.marked) * 3 + kind, known * p.count[p.pattern]
    errors = np.bincount(stratum, weight * np.nan_to_num(truth - belief))
    error = errors / (np.bincount(stratum, weight) + 1)
    true = np.where(known, truth, (belief + error[stratum]).clip(0, 1))

    unmarked = panel.ballots.candidates.find(panel.gold) < 0
    overlooked, found = _gold_spans(panel, unmarked), p.table(truth == 1).sum(1)
    gold = overlooked.sum(1) + found
    unseen = np.where(
        (gold >= _ENOUGH_GOLD)[p.annotator],
        (overlooked.sum(1) / np.maximum(found, 1))[p.annotator],
        1 / rates.seen_[p.pattern] - 1,
    )
    return p.table(true * p.marked), p.table(true * (1 + unseen * ~known)) + overlooked


def _gold_spans(panel: Panel, which: Bools) -> Floats:
    """How many of these gold spans each annotator was asked about, by label."""
    gold = panel.gold[which].distinct()[0]
    span, annotator = panel.asked.judges_of(gold)
    table = np.zeros((len(panel.annotators), len(panel.labels)))
    np.add.at(table, (annotator, gold.label[span]), 1)
    return table


def _documents(panel: Panel) -> Ints:
    annotators = len(panel.annotators)
    doc = np.searchsorted(panel.documents.base, panel.asked.start, side="right") - 1
    lines = np.unique(doc * annotators + panel.asked.annotator)
    return np.bincount(lines % annotators, minlength=annotators)


def _copies(panel: Panel, p: VotePatterns, verdict: Verdict) -> dict[int, int]:
    """For each near-copy, its original. Good annotators agree too, so a copy must share its
    original's mistakes, or be all but identical to it while the others are not."""
    seen = p.pairs(p.marked, np.ones(len(p.marked)))
    pairs = sparse.coo_array(seen + seen.T)
    if not pairs.nnz:
        return {}
    one, other, spans = pairs.row, pairs.col, pairs.data
    both = p.pairs(p.marked, p.marked)
    f1 = 2 * both[one, other] / spans
    identical = (f1 >= _IDENTICAL) & (spans >= 2 * _ENOUGH_GOLD)
    rest = np.full(p.shape[0], -1.0)
    np.maximum.at(rest, one[~identical], f1[~identical])
    identical &= (rest[one] >= 0) & (rest[one] < _DIFFERENT)
    rank = np.argsort(np.argsort(-p.table(p.marked).sum(1), kind="stable"))
    rows = np.flatnonzero(identical & (rank[other] < rank[one]))
    rows = rows[np.argsort(-rank[other[rows]])]
    copies = dict(zip(one[rows].tolist(), other[rows].tolist(), strict=True))
    if verdict.copies:
        lost = verdict.spans[verdict.kept].find(panel.ballots.candidates) < 0
        share = np.bincount(p.of_candidate, lost, len(p.count)) / p.count
        mistakes = p.pairs(p.marked * share[p.pattern], p.marked) - _SHARED_MISTAKES * both
        copies |= {a: b for a, b in verdict.copies.items() if mistakes[a, b] > 0}
    return copies


def _unopposed(panel: Panel, guessing: Bools) -> Floats:
    """The share of each annotator's marks that lie on ground which the others seldom reach."""
    candidates = panel.ballots.candidates
    annotators = len(panel.annotators)
    if annotators < 3 or not len(candidates):
        return np.zeros(annotators)
    step = -(-len(candidates) // _COMPARED_CANDIDATES)
    responses = responses_to(
        candidates[np.arange(0, len(candidates), step)], panel.flat_marks[0], panel.asked
    )
    weight = Dependence(responses, guessing, len(panel.labels)).silence_weights(responses)
    silent = ~responses.spoke
    alone = (responses.total(responses.spoke) == 1) & (responses.total(silent) > 0)
    alone &= responses.total(silent & (weight > _OPPOSING_WEIGHT)) == 0
    who, candidate = (own[responses.agrees] for own in (responses.annotator, responses.candidate))
    marks = np.bincount(who, minlength=annotators)
    return np.bincount(who, alone[candidate], annotators) / np.maximum(marks, 1)


def _has_confirmed_partners(p: VotePatterns, independent: Bools) -> Bools:
    """Whether most of the marks that each annotator is compared with come from annotators whom
    someone else confirms. That shows a spammer even where no text has three judges."""
    counts = independent[p.annotator]
    marked = p.marked & counts
    seen, both = p.pairs(marked, counts), p.pairs(marked, marked)
    pairs = sparse.coo_array(seen)
    if not pairs.nnz:
        return np.zeros(p.shape[0], bool)
    partner, own = pairs.row, pairs.col
    confirmed = both.sum(1)[partner] - both[partner, own]
    judged = seen.sum(1)[partner] - pairs.data
    sound = confirmed >= np.maximum(_ENOUGH_SPANS, 0.25 * judged)
    return np.bincount(own, pairs.data * (2 * sound - 1), p.shape[0]) > 0


def _is_spammer(spans: float, right: float, due: float) -> bool:
    """Marks at random, or marks next to nothing. A small but precise source is neither."""
    if spans >= _ENOUGH_SPANS:
        return bool(right < 0.25 * spans)
    return bool(due >= _ENOUGH_SPANS and right < 0.05 * due and right <= 0.5 * spans)


def withheld_notes(annotators: Sequence[Annotator]) -> list[str]:
    reasons = Counter(annotator.withheld for annotator in annotators if annotator.withheld)
    return [
        f"Precision or recall is not estimated for {count_noun(count, 'annotator')}. {reason}"
        for reason, count in reasons.items()
    ]


def remark_on(annotator: Annotator) -> str:
    copy = "" if annotator.copy_of is None else f"near-copy of {annotator.copy_of}"
    return "spammer" if annotator.spammer else copy


def annotator_table(annotators: Sequence[Annotator]) -> str:
    return text_table(
        ["annotator", "documents", "spans", "precision", "recall", ""],
        (
            [a.name, a.documents, a.spans, percent(a.precision), percent(a.recall), remark_on(a)]
            for a in annotators
        ),
    )

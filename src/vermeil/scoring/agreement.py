"""Inter-annotator agreement, on the text and labels that each pair was asked about."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Floats, Ints, ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.layers import AlignedLayers
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.results import Result, Table, percent
from vermeil.scoring.coefficients import coefficient, count_disagreements
from vermeil.scoring.matching import MatchKind, find_identical, find_overlapping, match_spans

_OVERLAPS = len(MatchKind)  # a count kept after those of the outcomes
MAX_PRINTED_PAIRS = 15
_NAN = float("nan")


@dataclass(frozen=True)
class AgreementScores:
    """Agreement pooled over some pairs of annotators. A figure that is undefined is NaN."""

    f1: float
    overlap_f1: float
    kappa: float
    alpha: float | None  # not given for a pair; for an annotator, that of all the others
    spans: int  # on shared material, once for each pair
    boundary: int
    label: int
    missed: int

    def to_json(self, alpha: str = "alpha") -> dict[str, Any]:
        figures = {name: None if v != v else v for name, v in asdict(self).items()}
        kinds = {kind: figures.pop(kind) for kind in ("boundary", "label", "missed")}
        value = figures.pop("alpha")
        return {**figures, **({} if self.alpha is None else {alpha: value}), "disagreements": kinds}

    def cells(self) -> list[object]:
        coefficients = (self.kappa,) if self.alpha is None else (self.kappa, self.alpha)
        return [
            *map(percent, (self.f1, self.overlap_f1)),
            *("-" if value != value else f"{value:.3f}" for value in coefficients),
            *(self.spans, self.boundary, self.label, self.missed),
        ]


def _header(names: list[str], *alpha: str) -> list[str]:
    return [*names, "F1", "Overlap F1", "Kappa", *alpha, "Spans", "Boundary", "Label", "Missed"]


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """The result of `agree`: agreement overall, and by label, annotator and pair."""

    overall: AgreementScores
    labels: dict[str, AgreementScores]
    annotators: dict[str, AgreementScores]  # each against all the others
    pairs: dict[tuple[str, str], AgreementScores]  # only those with shared material
    shared_documents: int  # that two or more annotators judged
    confusion: Ints  # spans by their label and the other annotator's; the last column is "no span"
    layers: AlignedLayers

    @property
    def f1(self) -> float:
        return self.overall.f1

    @property
    def alpha(self) -> float | None:
        return self.overall.alpha

    @property
    def kappa(self) -> float:
        return self.overall.kappa

    def between(self, first: str, second: str) -> AgreementScores | None:
        """Return the agreement of two annotators, or None if they share no material."""
        return self.pairs.get((first, second)) or self.pairs.get((second, first))

    def summary(self) -> list[str | Table]:
        rows = [
            [name, *own.cells()] for name, own in [*self.labels.items(), ("Overall", self.overall)]
        ]
        parts: list[str | Table] = [
            f"Of {count_noun(len(self.layers.documents), 'document')}, {self.shared_documents:,} "
            f"had answers from at least two of the {len(self.annotators):,} annotators.",
            Table(_header(["Label"], "Alpha"), rows, "By label", total=True),
        ]
        if len(self.annotators) == 2:
            return parts
        rows = [[name, *own.cells()] for name, own in self.annotators.items()]
        parts += [
            Table(_header(["Annotator"], "Alpha without"), rows, "Each against all the others"),
            "If alpha is higher without an annotator, that annotator lowers the agreement.",
        ]
        if len(self.pairs) <= MAX_PRINTED_PAIRS:
            return [*parts, self.pair_table()]
        return [*parts, f"The JSON and the report give all {len(self.pairs):,} pairs."]

    def pair_table(self) -> Table:
        rows = [[*pair, *own.cells()] for pair, own in self.pairs.items()]
        return Table(_header(["Pair", ""]), rows, "By pair", left=2)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.overall.to_json(),
            "documents": len(self.layers.documents),
            "shared_documents": self.shared_documents,
            "labels": {name: own.to_json() for name, own in self.labels.items()},
            "annotators": {n: own.to_json("alpha_without") for n, own in self.annotators.items()},
            "pairs": [{"annotators": list(p), **own.to_json()} for p, own in self.pairs.items()],
        }

    def __repr__(self) -> str:
        return f"<Agreement of {len(self.annotators)}: f1 {self.f1:.3f}, kappa {self.kappa:.3f}>"


def measure_agreement(corpora: Sequence[Corpus], trim: bool = False) -> Agreement:
    """Compare the annotators of some corpora. A corpus's name stands in for a missing annotator."""
    layers = AlignedLayers.from_corpora(corpora).drop_unasked().normalise(trim)
    names = layers.annotators
    if len(names) < 2:
        remedy = 'Give two or more files, or one whose lines have an "annotator" field.'
        raise InputError.at(corpora[0].name, None, "there is only one annotator", remedy)
    first, second, shared_documents = _annotator_pairs(layers)
    tokens = count_disagreements(layers, first, second) if len(first) else None
    if tokens is None or not tokens.shared.any():
        raise InputError(
            f"No two of the {len(names)} annotators judged the same label on the same text. Check "
            "that the files are annotated, and that their documents have the same ids or texts."
        )
    counts, confusion = _count_spans(layers, first, second)
    totals = _pair_totals(counts.sum(2))
    annotators = {}
    for number, name in enumerate(names):
        own = (first == number) | (second == number)
        without = coefficient(tokens.alpha_without[number])
        annotators[name] = _pooled_scores(totals[own], tokens.kappa[own], without)
    return Agreement(
        _pooled_scores(totals, tokens.kappa, coefficient(tokens.alpha)),
        {
            label: _pooled_scores(
                _pair_totals(counts[:, :, i]), tokens.kappa[:, i], coefficient(tokens.alpha[i])
            )
            for i, label in enumerate(layers.labels)
        },
        annotators,
        {
            (names[first[p]], names[second[p]]): _pooled_scores(
                totals[p : p + 1], tokens.kappa[p], None
            )
            for p in np.flatnonzero(tokens.shared).tolist()
        },
        shared_documents,
        confusion,
        layers,
    )


def _annotator_pairs(layers: AlignedLayers) -> tuple[Ints, Ints, int]:
    """Return the sorted pairs that share a document, and the number of shared documents."""
    docs = [layers.answered_documents(i) for i in range(len(layers.annotators))]
    cells = (np.repeat(np.arange(len(docs)), [len(own) for own in docs]), np.concatenate(docs))
    saw = sparse.csr_array((np.ones(len(cells[0])), cells), (len(docs), len(layers.documents)))
    first, second = (side.astype(np.int64) for side in sparse.triu(saw @ saw.T, 1).coords)
    order = np.lexsort((second, first))
    return first[order], second[order], int((saw.sum(0) > 1).sum())


def _count_spans(layers: AlignedLayers, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Count spans by pair, owner (first or second), label and match, and by confused label."""
    documents, annotators, labels = layers.documents, len(layers.annotators), layers.labels
    counts = np.zeros((len(first), 2, len(labels), _OVERLAPS + 1), np.int64)
    confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
    keys = first * annotators + second
    for judge, rows, own in _comparisons(layers):
        spans, owner = layers.span_table[rows], layers.spans.annotator[rows].astype(np.int64)
        pair = np.searchsorted(
            keys, np.minimum(owner, judge) * annotators + np.maximum(owner, judge)
        )
        place = (pair, (owner > judge).astype(np.int64), spans.label)
        outcome, partner = match_spans(documents, spans, own, owner)
        np.add.at(counts, (*place, outcome), 1)
        overlaps = find_overlapping(documents, spans, own, same_label=True) >= 0
        np.add.at(counts[..., _OVERLAPS], place, overlaps.astype(np.int64))
        np.add.at(confusion, (spans.label, np.append(own.label, len(labels))[partner]), 1)
    return counts, confusion


def _pair_totals(counts: Ints) -> Ints:
    """Return, for each pair, the six sums that `_pooled_scores` unpacks."""
    # A dispute over a boundary or a label has a span on each side, and should count once.
    return np.column_stack(
        [
            counts[..., :_OVERLAPS].sum((1, 2)),
            counts[..., MatchKind.EXACT].sum(1),
            counts[..., _OVERLAPS].sum(1),
            counts[..., MatchKind.BOUNDARY].max(1),
            (counts[..., MatchKind.LABEL] + counts[..., MatchKind.BOTH]).max(1),
            counts[..., MatchKind.NOTHING].sum(1),
        ]
    )


def _pooled_scores(totals: Ints, kappa: Floats, alpha: float | None) -> AgreementScores:
    spans, exact, overlaps, *disagreements = totals.sum(0).tolist()
    f1, overlap_f1 = (exact / spans, overlaps / spans) if spans else (_NAN, _NAN)
    return AgreementScores(f1, overlap_f1, coefficient(kappa), alpha, spans, *disagreements)


def count_dissent(layers: AlignedLayers) -> tuple[Ints, Ints]:
    """Return how many other annotators lack each span, and how many were asked about it."""
    against, judges = np.zeros((2, len(layers.spans)), np.int64)
    for _, rows, own in _comparisons(layers):
        against[rows] += find_identical(layers.documents, layers.span_table[rows], own) < 0
        judges[rows] += 1
    return against, judges


def _comparisons(layers: AlignedLayers) -> Iterator[tuple[int, Ints, SpanTable]]:
    """Yield each annotator, the rows of others' spans that it was asked about, and its own spans.

    Only an annotator's own documents are visited, so the cost follows the number of judgments.
    The layers must be normalised.
    """
    spans, table = layers.spans, layers.span_table
    bounds = table.bounds(len(layers.documents))
    for annotator, regions in enumerate(layers.regions_by_annotator):
        docs = layers.answered_documents(annotator)
        rows = ranges(bounds[docs], bounds[docs + 1])
        rows = rows[regions.asks_about(spans[rows])]
        is_own = spans.annotator[rows] == annotator
        yield annotator, rows[~is_own], table[rows[is_own]]

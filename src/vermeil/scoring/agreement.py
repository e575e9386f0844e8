"""Inter-annotator agreement, on the text and labels that each pair was asked about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.layers import AlignedLayers
from vermeil.errors import InputError
from vermeil.feedback import count_noun, progress
from vermeil.results import Result, Table, percent
from vermeil.scoring.coefficients import coefficient, count_disagreements
from vermeil.scoring.comparisons import Comparisons
from vermeil.scoring.matching import MatchKind
from vermeil.scoring.pairs import AnnotatorPairs, SparseMatrix

_OVERLAPS = len(MatchKind)  # a count kept after those of the outcomes
MAX_PRINTED_PAIRS, MAX_LISTED_PAIRS = 15, 1000  # in the summary, and in the report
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


class PairScores(Mapping[tuple[str, str], AgreementScores]):
    """The scores of each pair of names, made on request, since a crowd has very many pairs."""

    def __init__(self, names: list[str], first: Ints, second: Ints, totals: Ints, kappa: Floats):
        self._names, self._numbers = names, {name: i for i, name in enumerate(names)}
        self._first, self._second, self._keys = first, second, first * len(names) + second
        self._totals, self._kappa = totals, kappa

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return self._name_pairs(slice(None))

    def __getitem__(self, pair: tuple[str, str]) -> AgreementScores:
        key = self._numbers[pair[0]] * len(self._names) + self._numbers[pair[1]]
        row = self._keys.searchsorted(key)
        if row == len(self) or self._keys[row] != key:
            raise KeyError(pair)
        return _scores(self._totals[row], self._kappa[row], None)

    def _name_pairs(self, rows: Ints | slice) -> Iterator[tuple[str, str]]:
        sides = (
            map(self._names.__getitem__, s[rows].tolist()) for s in (self._first, self._second)
        )
        return zip(*sides, strict=True)

    def busiest(self, count: int) -> list[tuple[str, str]]:
        """Return the pairs that compared the most spans, in their usual order."""
        rows = np.argsort(-self._totals[:, 0], kind="stable")[:count]
        return list(self._name_pairs(np.sort(rows)))

    def unpaired(self) -> list[str]:
        """Return the annotators who are in no pair."""
        paired = np.bincount(np.append(self._first, self._second), minlength=len(self._names))
        return [self._names[annotator] for annotator in np.flatnonzero(paired == 0)]


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Result):
    """The result of `agree`: agreement overall, and by label, annotator and pair."""

    overall: AgreementScores
    labels: dict[str, AgreementScores]
    annotators: dict[str, AgreementScores]  # each against all the others
    pairs: PairScores  # only those with shared material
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
        return [*parts, f"The JSON gives all {len(self.pairs):,} pairs."]

    def pair_table(self) -> Table:
        rows = [[*pair, *self.pairs[pair].cells()] for pair in self.pairs.busiest(MAX_LISTED_PAIRS)]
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
    with progress("Aligning"):
        layers = AlignedLayers.from_corpora(corpora).drop_unasked().normalise(trim)
    names = layers.annotators
    if len(names) < 2:
        remedy = 'Give two or more files, or one whose lines have an "annotator" field.'
        raise InputError.at(corpora[0].name, None, "there is only one annotator", remedy)
    pairs = AnnotatorPairs.of(layers)
    tokens = count_disagreements(layers, pairs) if len(pairs) else None
    if tokens is None or not tokens.shared.any():
        raise InputError(
            f"No two of the {len(names)} annotators judged the same label on the same text. Check "
            "that the files are annotated, and that their documents have the same ids or texts."
        )
    compared, labels = Comparisons.of(layers), {}
    counts = np.zeros((len(pairs), 2, _OVERLAPS + 1), np.int64)
    for i, own in enumerate(_count_matches(layers, compared, pairs)):
        counts += own
        alpha = coefficient(tokens.alpha[i])
        labels[layers.labels[i]] = _scores(_pair_totals(own).sum(0), tokens.kappa[i], alpha)
    totals = _pair_totals(counts)
    without = map(coefficient, tokens.alpha_without)
    annotators = map(_scores, *map(pairs.by_annotator, (totals, tokens.pair_kappa)), without)
    columns = (pairs.first, pairs.second, totals, tokens.pair_kappa)
    return Agreement(
        _scores(totals.sum(0), tokens.kappa, coefficient(tokens.alpha)),
        labels,
        dict(zip(names, annotators, strict=True)),
        PairScores(names, *(column[tokens.shared] for column in columns)),
        pairs.shared_documents,
        _count_confusions(compared, len(labels)),
        layers,
    )


def _count_matches(
    layers: AlignedLayers, compared: Comparisons, pairs: AnnotatorPairs
) -> Iterator[Ints]:
    """Yield for each label its spans' counts by pair, owner (first or second) and kind of match."""

    def matrix(annotator: Ints, span: Ints) -> SparseMatrix:
        shape = (pairs.annotators, len(compared.spans))
        return sparse.csr_array((np.ones(len(span)), (annotator, span)), shape)

    kinds = [*(compared.kind == kind for kind in MatchKind), compared.overlaps]
    span_label = compared.spans.label[compared.span]
    for label in range(len(layers.labels)):
        own, rows = layers.spans.label == label, np.flatnonzero(span_label == label)
        marks = matrix(layers.spans.annotator[own], compared.span_of_mark[own])
        matches = (rows[kind[rows]] for kind in kinds)
        counts = [
            pairs.products(marks, matrix(compared.judge[m], compared.span[m])) for m in matches
        ]
        yield np.array(counts, np.int64).T


def _count_confusions(compared: Comparisons, labels: int) -> Ints:
    owners = np.bincount(compared.span_of_mark)[compared.span] - compared.is_own
    confusion = np.zeros((labels, labels + 1), np.int64)
    np.add.at(confusion, (compared.spans.label[compared.span], compared.given_label), owners)
    return confusion


def _pair_totals(counts: Ints) -> Ints:
    """Return, for each pair, the six sums that `_scores` unpacks."""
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


def _scores(totals: Ints, kappa: Floats, alpha: float | None) -> AgreementScores:
    spans, exact, overlaps, *disagreements = totals.tolist()
    f1, overlap_f1 = (exact / spans, overlaps / spans) if spans else (_NAN, _NAN)
    return AgreementScores(f1, overlap_f1, coefficient(kappa), alpha, spans, *disagreements)

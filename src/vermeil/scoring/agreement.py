"""How far annotators agree, on the material that they share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.results import Displayable, percent
from vermeil.scoring.coefficients import coefficient, count_tokens
from vermeil.scoring.crosswise import Pool, documents_of
from vermeil.scoring.layers import Stack, stack_annotators
from vermeil.scoring.matching import Outcome, outcomes, overlapping
from vermeil.tables import text_table

Table = tuple[list[str], list[list[object]]]

_OVERLAPS = len(Outcome)  # a count kept after those of the outcomes
_MOST_PRINTED_PAIRS = 15
_NAN = float("nan")


@dataclass(frozen=True)
class Figures:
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
class Agreement(Displayable):
    overall: Figures
    labels: dict[str, Figures]
    annotators: dict[str, Figures]  # each against all the others
    pairs: dict[tuple[str, str], Figures]  # only those with shared material
    shared_documents: int  # that two or more annotators judged
    confusion: Ints  # spans by their label and the other annotator's; the last column is "no span"
    pool: Pool

    @property
    def f1(self) -> float:
        return self.overall.f1

    @property
    def alpha(self) -> float | None:
        return self.overall.alpha

    @property
    def kappa(self) -> float:
        return self.overall.kappa

    def between(self, first: str, second: str) -> Figures | None:
        return self.pairs.get((first, second)) or self.pairs.get((second, first))

    def summary(self) -> str:
        return (
            f"{count_noun(len(self.annotators), 'annotator')}; {self.shared_documents:,} of "
            f"{count_noun(len(self.pool.stack.documents), 'document')} judged by two or more."
        )

    def label_table(self) -> Table:
        rows = [*self.labels.items(), ("Overall", self.overall)]
        return _header(["Label"], "Alpha"), [[name, *own.cells()] for name, own in rows]

    def annotator_table(self) -> Table:
        rows = [[name, *own.cells()] for name, own in self.annotators.items()]
        return _header(["Annotator"], "Alpha without"), rows

    def pair_table(self) -> Table:
        return _header(["Pair", ""]), [[*pair, *own.cells()] for pair, own in self.pairs.items()]

    def to_json(self) -> dict[str, Any]:
        return {
            **self.overall.to_json(),
            "documents": len(self.pool.stack.documents),
            "shared_documents": self.shared_documents,
            "labels": {name: own.to_json() for name, own in self.labels.items()},
            "annotators": {n: own.to_json("alpha_without") for n, own in self.annotators.items()},
            "pairs": [{"annotators": list(p), **own.to_json()} for p, own in self.pairs.items()],
        }

    def __str__(self) -> str:
        parts = [self.summary(), text_table(*self.label_table())]
        if len(self.annotators) > 2:
            parts.append(text_table(*self.annotator_table()))
            if len(self.pairs) <= _MOST_PRINTED_PAIRS:
                parts.append(text_table(*self.pair_table(), left=2))
            else:
                parts.append(f"--json and --report give all {len(self.pairs):,} pairs.")
        return "\n\n".join(parts)

    def __repr__(self) -> str:
        return f"<Agreement of {len(self.annotators)}: f1 {self.f1:.3f}, kappa {self.kappa:.3f}>"


def agreement(layers: Sequence[Corpus], trim: bool = False) -> Agreement:
    """Compare the annotators of some corpora. A corpus's name stands in for a missing annotator."""
    stack = stack_annotators(layers, trim)
    names = [layer.name for layer in stack.layers]
    if len(names) < 2:
        remedy = 'Give two or more files, or one whose lines have an "annotator" field.'
        raise InputError.at(layers[0].name, None, "there is only one annotator", remedy)
    first, second, shared_documents = _pairs(stack)
    pool = Pool.of(stack)
    tokens = count_tokens(pool, first, second) if len(first) else None
    if tokens is None or not tokens.shared.any():
        raise InputError(
            f"No two of the {len(names)} annotators judged the same label on the same text. Check "
            "that the files are annotated, and that their documents have the same ids or texts."
        )
    counts, confusion = _count_spans(pool, first, second)
    totals = _totals(counts.sum(2))
    annotators = {}
    for number, name in enumerate(names):
        own = (first == number) | (second == number)
        without = coefficient(tokens.alpha_without[number])
        annotators[name] = _figures(totals[own], tokens.kappa[own], without)
    return Agreement(
        _figures(totals, tokens.kappa, coefficient(tokens.alpha)),
        {
            label: _figures(
                _totals(counts[:, :, i]), tokens.kappa[:, i], coefficient(tokens.alpha[i])
            )
            for i, label in enumerate(stack.labels)
        },
        annotators,
        {
            (names[first[p]], names[second[p]]): _figures(totals[p : p + 1], tokens.kappa[p], None)
            for p in np.flatnonzero(tokens.shared).tolist()
        },
        shared_documents,
        confusion,
        pool,
    )


def _pairs(stack: Stack) -> tuple[Ints, Ints, int]:
    """The pairs that have a document in common, in order, and the number of such documents."""
    docs = [documents_of(layer) for layer in stack.layers]
    cells = (np.repeat(np.arange(len(docs)), [len(own) for own in docs]), np.concatenate(docs))
    saw = sparse.csr_array((np.ones(len(cells[0])), cells), (len(docs), len(stack.documents)))
    first, second = (side.astype(np.int64) for side in sparse.triu(saw @ saw.T, 1).coords)
    order = np.lexsort((second, first))
    return first[order], second[order], int((saw.sum(0) > 1).sum())


def _count_spans(pool: Pool, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Spans by pair, owner (first or second), label and outcome; and the confusion of labels."""
    documents, annotators, labels = pool.stack.documents, len(pool.stack.layers), pool.stack.labels
    counts = np.zeros((len(first), 2, len(labels), _OVERLAPS + 1), np.int64)
    confusion = np.zeros((len(labels), len(labels) + 1), np.int64)
    keys = first * annotators + second
    for judge, rows, own in pool.meetings():
        spans, owner = pool.spans[rows], pool.owner[rows]
        pair = np.searchsorted(
            keys, np.minimum(owner, judge) * annotators + np.maximum(owner, judge)
        )
        place = (pair, (owner > judge).astype(np.int64), spans.label)
        outcome, partner = outcomes(documents, spans, own, owner)
        np.add.at(counts, (*place, outcome), 1)
        overlaps = overlapping(documents, spans, own, same_label=True) >= 0
        np.add.at(counts[..., _OVERLAPS], place, overlaps.astype(np.int64))
        np.add.at(confusion, (spans.label, np.append(own.label, len(labels))[partner]), 1)
    return counts, confusion


def _totals(counts: Ints) -> Ints:
    """For each pair, from its counts by owner and outcome: the six sums that `_figures` unpacks."""
    # A dispute over a boundary or a label has a span on each side, and should count once.
    return np.column_stack(
        [
            counts[..., :_OVERLAPS].sum((1, 2)),
            counts[..., Outcome.EXACT].sum(1),
            counts[..., _OVERLAPS].sum(1),
            counts[..., Outcome.BOUNDARY].max(1),
            (counts[..., Outcome.LABEL] + counts[..., Outcome.BOTH]).max(1),
            counts[..., Outcome.NOTHING].sum(1),
        ]
    )


def _figures(totals: Ints, kappa: Floats, alpha: float | None) -> Figures:
    spans, exact, overlaps, *disagreements = totals.sum(0).tolist()
    f1, overlap_f1 = (exact / spans, overlaps / spans) if spans else (_NAN, _NAN)
    return Figures(f1, overlap_f1, coefficient(kappa), alpha, spans, *disagreements)

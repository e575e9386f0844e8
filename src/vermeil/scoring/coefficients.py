"""Krippendorff's alpha and Cohen's kappa on tokens.

Both are one minus the ratio of observed to expected disagreement. On nominal values each of the two
is a sum over categories of the disagreement about "this category or not". So every label is a
category, "in any span" is one more, and each is counted where it was asked. On flat layers that were
asked everything this gives the usual coefficients; it also fits nested spans and one-label tasks.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, ranges
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.feedback import track
from vermeil.scoring.pairs import AnnotatorPairs, SparseMatrix


@dataclass(frozen=True, eq=False)
class TokenDisagreements:
    """Disagreements as (observed, expected), for each label and then for "in any span"."""

    alpha: Floats  # category by 2
    alpha_without: Floats  # annotator left out, by category by 2
    kappa: Floats  # category by 2, summed over the pairs
    pair_kappa: Floats  # pair by 2, summed over the categories
    shared: Bools  # whether both of each pair judged some token for the same label


def coefficient(disagreements: Floats) -> float:
    """Return alpha or kappa from (observed, expected) on the last axis, or NaN if undefined."""
    observed, expected = disagreements.reshape(-1, 2).sum(0).tolist()
    return 1 - observed / expected if expected > 0 else float("nan")


def count_disagreements(layers: AlignedLayers, pairs: AnnotatorPairs) -> TokenDisagreements:
    """Count the disagreements on tokens."""
    alpha, without, kappa = [], [], []
    pair_kappa, shared = np.zeros((len(pairs), 2)), np.zeros(len(pairs), bool)
    for judged, marked, lengths in track(
        _categories(layers), "Comparing tokens", len(layers.labels) + 1
    ):
        own, others = _alpha_disagreements(judged, marked, lengths)
        alpha.append(own)
        without.append(others)
        weighted_judged, weighted_marked = (m.multiply(lengths).tocsr() for m in (judged, marked))
        tokens = pairs.products(weighted_judged, judged)[0]
        a, b = pairs.products(weighted_marked, judged)
        both = pairs.products(weighted_marked, marked)[0]
        own = np.column_stack([a + b - 2 * both, a + b - 2 * a * b / np.maximum(tokens, 1)])
        kappa.append(own.sum(0))
        pair_kappa += own
        shared |= tokens > 0
    return TokenDisagreements(
        np.array(alpha), np.stack(without, 1), np.array(kappa), pair_kappa, shared
    )


def _categories(layers: AlignedLayers) -> Iterator[tuple[SparseMatrix, SparseMatrix, Floats]]:
    """Yield for each category who judged and who marked each run of tokens, and their lengths.

    A run is a sequence of tokens that nobody divides.
    """
    spans, regions = layers.spans, layers.asked
    tokens = segment(layers.documents).cut_at(np.concatenate([spans.start, spans.end]))
    span_ranges = tokens.token_ranges(layers.span_table)
    region_ranges = tokens.token_ranges(layers.table(regions))
    is_edge = np.zeros(len(tokens) + 1, bool)
    is_edge[np.concatenate([[0], *span_ranges, *region_ranges])] = True
    run_at, lengths = np.cumsum(is_edge) - 1, np.diff(np.flatnonzero(is_edge)).astype(float)

    def matrix(owner: Ints, token_ranges: tuple[Ints, Ints], rows: Bools) -> SparseMatrix:
        first, last = (run_at[edge[rows]] for edge in token_ranges)
        last = np.maximum(first, last)
        cells = (np.repeat(owner[rows], last - first), ranges(first, last))
        shape = (len(layers.annotators), len(lengths))
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)

    general = matrix(regions.annotator, region_ranges, regions.label == NO_LABEL)
    every_label = matrix(regions.annotator, region_ranges, np.ones(len(regions), bool))
    for label in range(len(layers.labels)):
        judged = general + matrix(regions.annotator, region_ranges, regions.label == label)
        every_label = every_label.multiply(judged)
        marked = matrix(spans.annotator, span_ranges, spans.label == label)
        yield judged.astype(float), marked.multiply(judged).astype(float), lengths
    marked = matrix(spans.annotator, span_ranges, np.ones(len(spans), bool))
    yield every_label.astype(float), marked.multiply(every_label).astype(float), lengths


def _alpha_disagreements(
    judged: SparseMatrix, marked: SparseMatrix, lengths: Floats
) -> tuple[Floats, Floats]:
    """Return the disagreements of all annotators, and of all but each one in turn."""

    def terms(judges: Floats, marks: Floats) -> Floats:
        """For each run: its disagreement, its values, and those of them that are marks."""
        observed = 2 * marks * (judges - marks) / np.maximum(judges - 1, 1)
        return np.column_stack([observed, judges, marks]) * (lengths * (judges > 1))[:, None]

    def disagreements(totals: Floats) -> Floats:
        observed, values, marks = totals.T
        return np.stack([observed, 2 * marks * (values - marks) / np.maximum(values - 1, 1)], -1)

    judges, marks = judged.sum(0), marked.sum(0)
    full, less_silent = terms(judges, marks), terms(judges - 1, marks)
    change = judged @ (less_silent - full) + marked @ (terms(judges - 1, marks - 1) - less_silent)
    return disagreements(full.sum(0)), disagreements(full.sum(0) + change)

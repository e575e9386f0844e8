"""Krippendorff's alpha and Cohen's kappa on tokens.

Both are one less the ratio of observed to expected disagreement. On nominal values each of the two
is a sum over categories of the disagreement about "this category or not". So every label is a
category, "in any span" is one more, and each is counted where it was asked. On flat layers that were
asked everything this gives the usual coefficients; it also fits nested spans and one-label tasks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, Ints, ranges
from vermeil.corpus.segmentation.tokens import segment
from vermeil.corpus.table import NO_LABEL
from vermeil.scoring.crosswise import Pool, pooled

Matrix = Any  # sparse, of 0 and 1: annotators by runs of tokens that nobody divides


@dataclass(frozen=True, eq=False)
class TokenCounts:
    """Disagreements as (observed, expected), for each label and then for "in any span"."""

    alpha: Floats  # category by 2
    alpha_without: Floats  # annotator left out, by category by 2
    kappa: Floats  # pair by category by 2
    shared: Ints  # for each pair, the tokens that both judged for some label


def coefficient(disagreements: Floats) -> float:
    """From (observed, expected) on the last axis; NaN where no disagreement could be expected."""
    observed, expected = disagreements.reshape(-1, 2).sum(0).tolist()
    return 1 - observed / expected if expected > 0 else float("nan")


def count_tokens(pool: Pool, first: Ints, second: Ints) -> TokenCounts:
    """`first` and `second` are the annotators of each pair."""
    alpha, without, kappa, shared = [], [], [], []
    for judged, marked, lengths in _categories(pool):
        own, others = _alpha(judged, marked, lengths)
        alpha.append(own)
        without.append(others)
        weighted_judged, weighted_marked = (m.multiply(lengths).tocsr() for m in (judged, marked))
        marks = weighted_marked @ judged.T
        tokens = (weighted_judged @ judged.T)[first, second]
        a, b = marks[first, second], marks[second, first]
        both = (weighted_marked @ marked.T)[first, second]
        kappa.append(np.column_stack([a + b - 2 * both, a + b - 2 * a * b / np.maximum(tokens, 1)]))
        shared.append(tokens)
    return TokenCounts(
        np.array(alpha), np.stack(without, 1), np.stack(kappa, 1), np.max(shared, 0).astype(int)
    )


def _categories(pool: Pool) -> Iterator[tuple[Matrix, Matrix, Floats]]:
    """For each category, who judged each run of tokens and who marked it; and the runs' lengths."""
    stack = pool.stack
    tokens = segment(stack.documents).cut_at(np.concatenate(stack.documents.positions(pool.spans)))
    regions, asker = pooled(stack, [layer.asked for layer in stack.layers])
    span_ranges, region_ranges = tokens.token_ranges(pool.spans), tokens.token_ranges(regions)
    is_edge = np.zeros(len(tokens) + 1, bool)
    is_edge[np.concatenate([[0], *span_ranges, *region_ranges])] = True
    run_at, lengths = np.cumsum(is_edge) - 1, np.diff(np.flatnonzero(is_edge)).astype(float)

    def matrix(owner: Ints, token_ranges: tuple[Ints, Ints], rows: Bools) -> Matrix:
        first, last = (run_at[edge[rows]] for edge in token_ranges)
        last = np.maximum(first, last)
        cells = (np.repeat(owner[rows], last - first), ranges(first, last))
        shape = (len(stack.layers), len(lengths))
        return sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape)

    general = matrix(asker, region_ranges, regions.label == NO_LABEL)
    every_label = matrix(asker, region_ranges, np.ones(len(regions), bool))
    for label in range(len(stack.labels)):
        judged = general + matrix(asker, region_ranges, regions.label == label)
        every_label = every_label.multiply(judged)
        marked = matrix(pool.owner, span_ranges, pool.asked & (pool.spans.label == label))
        yield judged.astype(float), marked.multiply(judged).astype(float), lengths
    marked = matrix(pool.owner, span_ranges, pool.asked)
    yield every_label.astype(float), marked.multiply(every_label).astype(float), lengths


def _alpha(judged: Matrix, marked: Matrix, lengths: Floats) -> tuple[Floats, Floats]:
    """The disagreements of everyone, and of everyone but each annotator."""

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

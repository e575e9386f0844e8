"""From the fold models' scores on held-out gold to the final model's score on the raw text.

Plain cross-validation misses in two ways. Held-out gold repeats more or fewer of the training names
than the raw text does, and those are far easier than new names. And the final model learns from
more than the fold models did. So spans are post-stratified by whether the model was trained on
their name, and the strata are sized by what the models find in the raw text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.feedback import muted
from vermeil.scoring import Scores, score
from vermeil.scoring.scores import CORRECT, GOLD, PREDICTED
from vermeil.workflows.silver.merger import numbered

RAW_BLOCKS = 20  # the raw text is counted in this many stretches, to measure how much it varies
_FINAL, _FOLDS = range(2)
_REFERENCE = 3  # after CORRECT, PREDICTED and GOLD: the spans of the model that sizes the strata
_PRIOR_SPANS = 3  # a stratum starts with this many spans of the overall precision and recall
# Mistakes recur within a document, so a span in a long one is worth less (the design effect).
_CORRELATION_IN_DOCUMENT = 0.05
# With few documents each brings a new topic, and the learning curve is steeper than the strata
# show. The error falls by this much, times the share held out, over the number of documents.
_STEEPNESS = 2.4


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What a model that was trained without some of the gold found there, and in the raw text."""

    training: Corpus
    on_raw: Corpus
    gold: Corpus
    on_gold: Corpus
    groups: Ints  # for each document of `gold`, the independent document that it belongs to


@dataclass(frozen=True, eq=False)
class Projection:
    """Counts by stratum (new names, then trained names), from which the scores follow."""

    held_out: Floats  # per document, stratum and (correct, predicted, gold, reference)
    raw: Floats  # per block of raw text, stratum and (final model, mean fold model): spans found
    curve_gain: float  # the share of the remaining error that the held-out gold would remove
    effective_spans: float  # how many independent spans the held-out gold is worth
    uncorrected: Scores
    weight: Floats  # per document; `held_out` includes it

    @classmethod
    def of(
        cls, folds: Sequence[FoldResult], gold: Corpus, on_raw: Corpus, documents: int, trim: bool
    ) -> "Projection":
        """The final model was trained on `gold`, which holds so many independent `documents`, and
        `on_raw` is its layer over the raw text that the fold models tagged."""
        held_out, raw = np.zeros((documents, 2, 4)), np.zeros((RAW_BLOCKS, 2, 2))
        raw[..., _FINAL] = _raw_counts(on_raw, _training_names(gold, trim), trim)
        for fold in folds:
            names, scores = _training_names(fold.training, trim), _held_out_scores([fold], trim)
            raw[..., _FOLDS] += _raw_counts(fold.on_raw, names, trim) / len(folds)
            for column, spans in (
                (CORRECT, scores.gold_spans[scores.found]),
                (PREDICTED, scores.predicted_spans),
                (GOLD, scores.gold_spans),
                (_REFERENCE, scores.predicted_spans),
            ):
                stratum = _stratum(scores.documents, spans, names)
                np.add.at(held_out[..., column], (fold.groups[spans.doc], stratum), 1)
        held_out = held_out[np.unique(np.concatenate([fold.groups for fold in folds]))]

        size = held_out[..., [PREDICTED, GOLD]].sum(axis=(1, 2)) / 2
        weight = 1 / (1 + _CORRELATION_IN_DOCUMENT * size)
        effective_spans = float(weight @ size)
        weight *= max(size.sum(), 1e-9) / max(effective_spans, 1e-9)
        held_out *= weight[:, None, None]
        share = 1 - float(np.mean([len(fold.training.spans) for fold in folds])) / len(gold.spans)
        curve_gain = _STEEPNESS * share / (documents + 1)
        return cls(
            held_out, raw, curve_gain, effective_spans, _held_out_scores(folds, trim), weight
        )

    def sized_by(self, reference: "Projection") -> "Projection":
        """The same with the strata sized by another model, which was scored on the same folds.

        A student has learnt the raw text's silver, so it finds more new names there than it would
        in unseen text. Only its growth from the fold models to the final one is taken from it.
        """
        held_out, found = self.held_out.copy(), self.raw.sum(axis=0) + _PRIOR_SPANS
        rescaled = (self.weight / reference.weight)[:, None]
        held_out[..., _REFERENCE] = reference.held_out[..., _REFERENCE] * rescaled
        raw = reference.raw[..., [_FOLDS]] * found / found[:, [_FOLDS]]
        return replace(self, held_out=held_out, raw=raw)

    @property
    def scores(self) -> tuple[float, float, float]:
        """The final model's precision, recall and F1."""
        precision, recall, f1 = self._scores(self.held_out.sum(axis=0), self.raw.sum(axis=0))
        return float(precision), float(recall), float(f1)

    @property
    def replicates(self) -> tuple[Floats, Floats]:
        """F1 without each held-out document in turn, and without each block of raw text."""
        held_out, raw = self.held_out.sum(axis=0), self.raw.sum(axis=0)
        return (
            self._scores(held_out - self.held_out, raw)[2],
            self._scores(held_out, raw - self.raw)[2],
        )

    def _scores(self, held_out: Floats, raw: Floats) -> tuple[Floats, Floats, Floats]:
        """From sums of the two tables, or from stacks of such sums."""
        overall = held_out.sum(axis=-2, keepdims=True)
        shares = (overall + 1e-9) / (overall[..., [_REFERENCE]] + 1)
        smoothed = held_out + _PRIOR_SPANS * shares
        reference = smoothed[..., [_REFERENCE]]
        rates = smoothed / np.maximum(reference, 1)
        # Where the raw text shows next to nothing, the held-out gold's own mix is the best guess.
        found = raw + _PRIOR_SPANS * reference / reference.sum(axis=-2, keepdims=True)
        correct, predicted, gold = (
            (found[..., model] * rates[..., column]).sum(axis=-1)
            for model, column in ((_FINAL, CORRECT), (_FINAL, PREDICTED), (_FOLDS, GOLD))
        )
        predicted, gold = predicted + 1e-6, np.maximum(gold, correct) + 1e-6
        precision, recall = (
            value + (1 - value) * self.curve_gain for value in (correct / predicted, correct / gold)
        )
        return precision, recall, 2 * precision * recall / (precision + recall + 1e-12)


def _held_out_scores(folds: Sequence[FoldResult], trim: bool) -> Scores:
    gold = numbered(Corpus.concat(fold.gold for fold in folds))
    found = numbered(Corpus.concat(fold.on_gold for fold in folds))
    with muted():
        return score(replace(gold, annotators=[None] * len(gold)), found, trim, strict=True)


def _scored_spans(layer: Corpus, trim: bool) -> SpanTable:
    """The spans as scoring sees them."""
    if not trim:
        return layer.spans
    whole = numbered(layer.with_spans(layer.spans))
    return score(whole, whole, trim).gold_spans


def _names(corpus: Corpus, spans: SpanTable) -> list[str]:
    places = zip(spans.doc.tolist(), spans.start.tolist(), spans.end.tolist(), strict=True)
    return [corpus.texts[doc][start:end].casefold() for doc, start, end in places]


def _training_names(training: Corpus, trim: bool) -> set[str]:
    return set(_names(training, _scored_spans(training, trim)))


def _stratum(corpus: Corpus, spans: SpanTable, training_names: set[str]) -> Ints:
    return np.array([name in training_names for name in _names(corpus, spans)], np.int64)


def _raw_counts(raw: Corpus, training_names: set[str], trim: bool) -> Floats:
    counts = np.zeros((RAW_BLOCKS, 2))
    spans = _scored_spans(raw, trim)
    np.add.at(counts, (block_of(raw, spans), _stratum(raw, spans, training_names)), 1)
    return counts


def block_of(raw: Corpus, spans: SpanTable) -> Ints:
    """Which of RAW_BLOCKS equal stretches of the text each span starts in."""
    return raw.positions(spans)[0] * RAW_BLOCKS // raw.base[-1]

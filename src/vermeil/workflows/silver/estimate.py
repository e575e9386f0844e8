"""The held-out estimate: the folds, and the final model's expected score on the raw text.

Plain cross-validation is biased in two ways. Held-out gold repeats more or fewer of the training
names than the raw text does, and those are far easier than new names. And the final model learns
from more gold than the fold models did. So spans are post-stratified by whether the model was
trained on their name, and each stratum is sized by what the models find in the raw text.
Intervals come from a jackknife over documents.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.sampling import sample_documents
from vermeil.corpus.splitting import assign_folds, cut_into_sections, document_groups
from vermeil.feedback import count_noun, muted
from vermeil.scoring import Difference, Interval, Scores, score
from vermeil.scoring.scores import CORRECT, GOLD, PREDICTED
from vermeil.scoring.significance import jackknife_variance, t_interval
from vermeil.taggers import Tagger
from vermeil.workflows.silver.overlap import numbered, numbered_gold

_FOLD_COUNT = 3
_SINGLE_FOLD_PARTS = 5  # A single fold is one of this many parts of the gold.
_MIN_SPANS_FOR_FOLDS = 10
_SECTION_COUNT = 12  # A gold of one or two documents is cut into about this many sections.
# One fold is enough if it has this many spans, and the gold has this many documents.
_MIN_SPANS_IN_SINGLE_FOLD, _MIN_DOCUMENTS_FOR_SINGLE_FOLD = 3000, 100
_MIN_HELD_OUT_DOCUMENTS, _MIN_HELD_OUT_SPANS = 6, 30  # With fewer, no estimate is given.
MAX_FOLD_CHARACTERS = 300_000

RAW_BLOCKS = 20  # The raw text is counted in this many blocks, to measure how much it varies.
_FINAL_MODEL, _FOLD_MODELS = range(2)
_REFERENCE = 3  # This column follows CORRECT, PREDICTED and GOLD. Its spans size the strata.
_PRIOR_SPANS = 3  # A stratum starts with this many spans at the overall precision and recall.
# Mistakes recur within a document, so a span in a long one is worth less (the design effect).
_CORRELATION_IN_DOCUMENT = 0.05
# With few documents each brings a new topic, and the learning curve is steeper than the strata
# show. The error falls by this much, times the share held out, over the number of documents.
_STEEPNESS = 2.4
# A few documents give a noisy variance, so it is pooled with the binomial one, which counts as
# this many documents.
_PRIOR_DEGREES = 15
_PROJECTION_ERROR = 0.065  # The standard error of the corrections, as a share of 1 - F1.
# The estimate counts only the gain that the strata show, and real models gain more. So the interval
# is centred higher: by this much of 1 - F1, times the share of the gold that was held out.
_UNSEEN_GAIN = 0.21


def fold_sample(raw: Corpus, seed: int) -> Corpus:
    """Return the part of the raw text, or of a layer over it, on which each fold is run."""
    return sample_documents(raw, MAX_FOLD_CHARACTERS, seed)


@dataclass(frozen=True, eq=False)
class Folds:
    """The gold, and the part of it that each fold holds out.

    Attributes:
        gold: The gold's documents, or their sections if there are fewer than three.
        groups: The independent document that each of those belongs to.
        held_out: A mask for each fold. There are none if the gold is too small.
        is_single: Whether only one part of the gold is held out.
    """

    gold: Corpus
    groups: Ints
    held_out: list[Bools]
    is_single: bool

    @property
    def documents(self) -> int:
        """How many independent documents the gold holds."""
        return int(self.groups.max(initial=-1)) + 1

    @classmethod
    def from_gold(cls, gold: Corpus, single: bool, seed: int) -> "Folds":
        """Make three folds or, with `single`, hold out one fifth.

        One or two documents are too few for any estimate. Sections of them are still held out,
        because the members must be weighted on something.
        """
        groups = split_groups = document_groups(gold, neighbours=True)
        if len(gold.spans) < _MIN_SPANS_FOR_FOLDS:
            return cls(gold, groups, [], single)
        if groups.max() + 1 < _FOLD_COUNT:
            characters = max(int(gold.lengths.sum()) // _SECTION_COUNT, 1)
            gold, places = cut_into_sections(gold, np.ones(len(gold), bool), characters)
            groups, split_groups = groups[places.doc], document_groups(gold)
        parts = _SINGLE_FOLD_PARTS if single else _FOLD_COUNT
        spans = np.bincount(gold.spans.doc, minlength=len(gold))
        fold = assign_folds(split_groups, parts, seed, spans + 1.0)
        held_out = [fold == i for i in range(parts) if 0 < spans[fold == i].sum() < spans.sum()]
        # One fold of a large gold saves time, provided that it holds enough documents.
        is_large = (
            spans.sum() > parts * _MIN_SPANS_IN_SINGLE_FOLD
            and groups.max() >= _MIN_DOCUMENTS_FOR_SINGLE_FOLD
        )
        if single or is_large:
            # A document that outweighs the rest fills a fold by itself, and makes a poor sample.
            held_out = sorted(held_out, key=lambda held: len(np.unique(split_groups[held])))[-1:]
        return cls(gold, groups, held_out, single or is_large)

    def reason_too_small(self) -> str | None:
        """Say why the gold cannot support an estimate and what it takes, or None if it can."""
        held = np.any([np.zeros(len(self.gold), bool), *self.held_out], axis=0)
        documents, spans = len(np.unique(self.groups[held])), held[self.gold.spans.doc].sum()
        if documents >= _MIN_HELD_OUT_DOCUMENTS and spans >= _MIN_HELD_OUT_SPANS:
            return None
        parts = _SINGLE_FOLD_PARTS if self.is_single else 1
        return (
            f"No estimate is possible from {count_noun(self.documents, 'document')} with "
            f"{count_noun(len(self.gold.spans), 'span')}. It takes at least "
            f"{_MIN_HELD_OUT_DOCUMENTS * parts} unrelated documents, with "
            f"{_MIN_HELD_OUT_SPANS * parts} spans spread over them. Near-copies, and the lines of "
            "one article, count as one document."
        )


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What a model that was trained without some of the gold found there, and in the raw text."""

    training: Corpus
    on_raw: Corpus
    gold: Corpus
    on_gold: Corpus
    groups: Ints  # The independent document that each document of `gold` belongs to.

    @classmethod
    def from_model(
        cls, model: Tagger, training: Corpus, raw: Corpus, gold: Corpus, groups: Ints
    ) -> "FoldResult":
        return cls(training, model.tag(raw), gold, model.tag(gold), groups)


@dataclass(frozen=True, eq=False)
class Projection:
    """A final model's expected scores, from counts in two strata: new names and training names.

    Attributes:
        held_out: Weighted counts by document, stratum and (correct, predicted, gold, reference).
        raw: The spans found by block of raw text, stratum and (final model, mean fold model).
        held_out_share: The share of the gold's spans that a fold model was trained without.
        curve_gain: The share of the remaining error that training on the held-out gold removes.
        effective_spans: How many independent spans the held-out gold is worth.
        uncorrected: The fold models' plain scores on the held-out gold.
        weight: The weight of each held-out document.
    """

    held_out: Floats
    raw: Floats
    held_out_share: float
    curve_gain: float
    effective_spans: float
    uncorrected: Scores
    weight: Floats

    @classmethod
    def from_folds(
        cls, folds: Sequence[FoldResult], gold: Corpus, on_raw: Corpus, documents: int, trim: bool
    ) -> "Projection":
        """Count the spans of the fold models and of the final model.

        The final model was trained on `gold`, which holds so many independent `documents`.
        `on_raw` is its layer over the raw text that the fold models tagged.
        """
        held_out, raw = np.zeros((documents, 2, 4)), np.zeros((RAW_BLOCKS, 2, 2))
        raw[..., _FINAL_MODEL] = _raw_counts(on_raw, _training_names(gold, trim), trim)
        for fold in folds:
            names, scores = _training_names(fold.training, trim), _held_out_scores([fold], trim)
            raw[..., _FOLD_MODELS] += _raw_counts(fold.on_raw, names, trim) / len(folds)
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
        uncorrected = _held_out_scores(folds, trim)
        return cls(held_out, raw, share, curve_gain, effective_spans, uncorrected, weight)

    def with_strata_from(self, reference: "Projection") -> "Projection":
        """Return a copy whose strata are sized by another model, scored on the same folds.

        A student has learnt the raw text's silver, so it finds more new names there than it would
        in unseen text. Only its growth from the fold models to the final one is taken from it.
        """
        held_out, found = self.held_out.copy(), self.raw.sum(axis=0) + _PRIOR_SPANS
        rescaled = (self.weight / reference.weight)[:, None]
        held_out[..., _REFERENCE] = reference.held_out[..., _REFERENCE] * rescaled
        raw = reference.raw[..., [_FOLD_MODELS]] * found / found[:, [_FOLD_MODELS]]
        return replace(self, held_out=held_out, raw=raw)

    @property
    def scores(self) -> tuple[float, float, float]:
        """The final model's precision, recall and F1."""
        precision, recall, f1 = self._scores(self.held_out.sum(axis=0), self.raw.sum(axis=0))
        return float(precision), float(recall), float(f1)

    @property
    def f1(self) -> float:
        return self.scores[2]

    @property
    def replicates(self) -> tuple[Floats, Floats]:
        """F1 without each held-out document in turn, and without each block of raw text."""
        held_out, raw = self.held_out.sum(axis=0), self.raw.sum(axis=0)
        return (
            self._scores(held_out - self.held_out, raw)[2],
            self._scores(held_out, raw - self.raw)[2],
        )

    def _scores(self, held_out: Floats, raw: Floats) -> tuple[Floats, Floats, Floats]:
        """Return precision, recall and F1 from sums of the two tables, or from stacks of sums."""
        overall = held_out.sum(axis=-2, keepdims=True)
        shares = (overall + 1e-9) / (overall[..., [_REFERENCE]] + 1)
        smoothed = held_out + _PRIOR_SPANS * shares
        reference = smoothed[..., [_REFERENCE]]
        rates = smoothed / np.maximum(reference, 1)
        # Where the raw text shows next to nothing, the held-out gold's own mix is the best guess.
        found = raw + _PRIOR_SPANS * reference / reference.sum(axis=-2, keepdims=True)
        correct, predicted, gold = (
            (found[..., model] * rates[..., column]).sum(axis=-1)
            for model, column in (
                (_FINAL_MODEL, CORRECT),
                (_FINAL_MODEL, PREDICTED),
                (_FOLD_MODELS, GOLD),
            )
        )
        predicted, gold = predicted + 1e-6, np.maximum(gold, correct) + 1e-6
        precision, recall = (
            value + (1 - value) * self.curve_gain for value in (correct / predicted, correct / gold)
        )
        return precision, recall, 2 * precision * recall / (precision + recall + 1e-12)


def f1_interval(projection: Projection) -> Interval:
    """Return the 95% interval of the expected F1."""
    f1, spans = projection.f1, projection.effective_spans
    by_document, by_block = projection.replicates
    degrees = len(by_document) - 1
    rate = (f1 * spans + 2) / (spans + 4)  # This gives a perfect score an interval too.
    sampling = np.average(
        [jackknife_variance(by_document), rate * (1 - rate) / (spans + 4)],
        weights=[degrees, _PRIOR_DEGREES],
    )
    variance = sampling + jackknife_variance(by_block) + (_PROJECTION_ERROR * (1 - f1)) ** 2
    centre = f1 + _UNSEEN_GAIN * projection.held_out_share * (1 - f1)
    low, high = t_interval(centre, variance, degrees + _PRIOR_DEGREES)
    return Interval(max(low, 0.0), min(high, 1.0))


def f1_gain(student: Projection, baseline: Projection) -> Difference:
    """Return the paired difference in expected F1, from the same held-out documents."""
    from scipy.special import stdtr

    gain, degrees = student.f1 - baseline.f1, len(student.held_out) - 1
    variance = (_PROJECTION_ERROR * (1 - student.f1)) ** 2 + sum(
        jackknife_variance(own - other)
        for own, other in zip(student.replicates, baseline.replicates, strict=True)
    )
    p_value = 2 * stdtr(degrees, -abs(gain) / np.sqrt(variance + 1e-12))
    return Difference(gain, t_interval(gain, variance, degrees), float(p_value))


def _held_out_scores(folds: Sequence[FoldResult], trim: bool) -> Scores:
    gold = numbered_gold(Corpus.concat(fold.gold for fold in folds))
    found = numbered(Corpus.concat(fold.on_gold for fold in folds))
    with muted():
        return score(gold, found, trim, strict=True)


def _scored_spans(layer: Corpus, trim: bool) -> SpanTable:
    """Return the spans as scoring sees them."""
    if not trim:
        return layer.spans
    whole = numbered(layer.with_spans(layer.spans))
    return score(whole, whole, trim).gold_spans


def _span_texts(corpus: Corpus, spans: SpanTable) -> list[str]:
    places = zip(spans.doc.tolist(), spans.start.tolist(), spans.end.tolist(), strict=True)
    return [corpus.texts[doc][start:end].casefold() for doc, start, end in places]


def _training_names(training: Corpus, trim: bool) -> set[str]:
    return set(_span_texts(training, _scored_spans(training, trim)))


def _stratum(corpus: Corpus, spans: SpanTable, training_names: set[str]) -> Ints:
    return np.array([name in training_names for name in _span_texts(corpus, spans)], np.int64)


def _raw_counts(raw: Corpus, training_names: set[str], trim: bool) -> Floats:
    counts = np.zeros((RAW_BLOCKS, 2))
    spans = _scored_spans(raw, trim)
    np.add.at(counts, (block_numbers(raw, spans), _stratum(raw, spans, training_names)), 1)
    return counts


def block_numbers(raw: Corpus, spans: SpanTable) -> Ints:
    """Return the block in which each span starts, of RAW_BLOCKS equal blocks of the text."""
    return raw.positions(spans)[0] * RAW_BLOCKS // raw.size

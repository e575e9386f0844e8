"""Evidence about each candidate from a tagger that was trained on the rest of the text."""

from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import NO_SPANS, SpanArray, run_starts
from vermeil.merging.judgments import Judgments
from vermeil.merging.methods.auto.settings import TextModelSettings
from vermeil.merging.out_of_fold import out_of_fold
from vermeil.merging.responses import collect_responses
from vermeil.taggers import ProbabilisticTagger
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.crf.training import TrainingSettings
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.training_data import TrainingData

_LEAN_TEMPLATES = (
    *("prefix1[0]", "prefix2[0]", "prefix4[0]", "length[0]", "tail[0]"),
    *("word[0]", "lower[0]", "shape[0]", "pattern[0]", "prefix3[0]", "suffix2[0]", "suffix3[0]"),
    *("suffix4[0]", "lower[-1]", "lower[1]", "lower[-2]", "lower[2]", "shape[-1]", "shape[1]"),
    *("lower[-1] lower[0]", "lower[0] lower[1]", "shape[-1] shape[0] shape[1]"),
)
_TRAINING = TrainingSettings(rate=0.15, margin=1.0, dropout=0.3, damping=0.01)


def predict_spans(
    judgments: Judgments, candidates: SpanArray, settings: TextModelSettings
) -> SpanArray:
    """Cross-fit a tagger on the scored `candidates`, and return the spans that it finds possible.

    The result is empty if there is too little to learn from.
    """
    too_few = (candidates.score > 0.5).sum() < settings.min_spans
    if too_few or len(judgments.labels) > settings.max_labels:
        return NO_SPANS

    def train(training: Corpus) -> ProbabilisticTagger:
        if training.size < settings.lean_tagger_characters:
            tagger = CRF(judgments.seed, epochs=2, settings=_TRAINING)
        else:
            tagger = CRF(judgments.seed, 1, WordFeatures(), _LEAN_TEMPLATES, _TRAINING)
        return tagger.fit(TrainingData(silver=training))

    silver = candidates[candidates.score > settings.min_training_probability]
    corpus = replace(judgments.asked_corpus, spans=judgments.table(silver))
    found = out_of_fold(
        corpus,
        train,
        settings.folds,
        judgments.seed,
        settings.max_training_characters,
        settings.min_probability,
    )
    start, end = judgments.documents.positions(found)
    return SpanArray.of(start, end, found.label_indices(judgments.labels), score=found.score)


@dataclass(frozen=True, eq=False)
class TextEvidence:
    """The tagger's evidence for each candidate, in log odds."""

    if_marked: Floats  # what it adds to the annotators' evidence
    if_unmarked: Floats  # the tagger's own log odds

    @classmethod
    def of(
        cls, candidates: SpanArray, predicted: SpanArray, settings: TextModelSettings
    ) -> "TextEvidence":
        """Weigh the `predicted` spans. The candidates' scores are their posteriors so far."""
        smoothing = settings.smoothing
        own = np.append(predicted.score, 0)[predicted.find(candidates)]
        extent = np.cumsum(run_starts(candidates.start, candidates.end)) - 1
        any_label = np.bincount(extent, own)[extent]
        one, other = candidates.overlapping_pairs()
        any_span = np.minimum(own + np.bincount(one, own[other], len(own)), 1)
        evidence = (
            settings.presence_weight * _log_odds(any_span, smoothing)
            + settings.presence_offset
            + settings.label_weight * np.log((own + smoothing) / (any_label + smoothing))
            + settings.boundary_weight * np.log((any_label + smoothing) / (any_span + smoothing))
        )
        # A tagger that cannot find what the annotators agree on counts for less.
        weight = min(
            own @ candidates.score / (candidates.score.sum() + 1) / settings.full_weight_recall, 1
        )
        return cls(weight * evidence, _log_odds(weight * own, smoothing))


def _log_odds(probability: Floats, smoothing: float) -> Floats:
    smoothed = smoothing + (1 - 2 * smoothing) * probability
    return np.log(smoothed / (1 - smoothed))


def add_proposals(
    judgments: Judgments, candidates: SpanArray, predicted: SpanArray, settings: TextModelSettings
) -> tuple[SpanArray, TextEvidence]:
    """Add the tagger's own spans to the candidates where it may, and return its evidence on all."""
    proposed = predicted[predicted.score > settings.min_proposal_probability].scored(0.0)
    proposed = proposed[judgments.asked.asks_about(proposed)]
    spans = SpanArray.concat([candidates, proposed]).distinct()[0]
    text = TextEvidence.of(spans, predicted, settings)
    # The spans that the tagger predicts too are the kind that it could add.
    probable = candidates[(candidates.score > 0.5) & (predicted.find(candidates) >= 0)]
    allowed = candidates.find(spans) >= 0
    allowed[~allowed] = _may_add(judgments, spans[~allowed], probable, settings)
    return spans[allowed], TextEvidence(text.if_marked[allowed], text.if_unmarked[allowed])


def _may_add(
    judgments: Judgments, spans: SpanArray, probable: SpanArray, settings: TextModelSettings
) -> Bools:
    """Return whether the model may add each of `spans`, which are sorted and which nobody marked.

    It may only in a sentence on which the annotators differ. Those who were asked must often miss
    the gold or `probable` spans of that label that someone else marked, and none of them seldom.
    For an annotator who marked something else there, a wrong label or boundary is a miss too.
    """
    if not len(spans):
        return np.zeros(0, bool)
    marks, shape = judgments.disjoint_spans[0], (len(judgments.annotators), len(judgments.labels))
    probable = probable[judgments.ballots.candidates.find(probable) >= 0]
    history = collect_responses(
        SpanArray.concat([probable, judgments.gold]).distinct()[0], marks, judgments.asked
    )
    is_gold = judgments.gold.find(history.candidates)[history.candidate] >= 0
    testable = is_gold | (history.total(history.agrees)[history.candidate] > history.agrees)

    responses = collect_responses(spans, marks, judgments.asked)

    def count(rows: Bools) -> Floats:
        """Count the `rows` of the history with each response's annotator and label."""
        cell = history.annotator * shape[1] + history.label
        table = np.bincount(cell, rows & testable, shape[0] * shape[1]).reshape(shape)
        return table[responses.annotator, responses.label]

    expected, missed = (
        count(testable),
        np.where(responses.responded, count(~history.agrees), count(~history.responded)),
    )
    total_expected = responses.total(expected)
    margin = settings.miss_rate_standard_errors * np.sqrt(
        total_expected * settings.min_pooled_miss_rate * (1 - settings.min_pooled_miss_rate)
    )
    often = responses.total(missed) > settings.min_pooled_miss_rate * total_expected + margin
    careful = missed + 1 < settings.min_annotator_miss_rate * expected
    return often & (responses.total(careful) == 0) & _in_disputed_sentence(judgments, spans)


def _in_disputed_sentence(judgments: Judgments, spans: SpanArray) -> Bools:
    """Return whether each span starts in a sentence on which the annotators differ."""
    ballots = judgments.ballots
    split = ballots.candidates[ballots.votes < ballots.judges]
    ends = judgments.documents.positions(segment(judgments.documents).sentence_table())[1]

    def sentence(own: SpanArray) -> Ints:
        return np.searchsorted(ends, own.start, side="right")

    return np.isin(sentence(spans), sentence(split))

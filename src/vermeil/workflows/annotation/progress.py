"""How good the tagger is so far, whether more annotation pays, and who accepts too readily.

All of it rests on the blind items, which are drawn at random and shown without suggestions.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus, Span
from vermeil.feedback import count_noun
from vermeil.workflows.annotation.items import AnnotationItem, one_answer_each
from vermeil.workflows.annotation.learner import Learner

MIN_BLIND_SPANS = 10  # With fewer, an interval would be as wide as the scale.
_MIN_SPANS_TO_STOP = 100  # A flat curve is not believed on fewer blind spans.
_CURVE_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_WORTHWHILE_GAIN = 0.02  # in F1, for twice the annotation
_RESAMPLES = 1000


class CurvePoint(NamedTuple):
    """The F1 after training on the first `sentences` answers, with its 95% interval."""

    sentences: int
    f1: float
    low: float
    high: float


@dataclass(frozen=True)
class LearningProgress:
    """The learning curve on the blind sample, whose last point is the current estimate.

    Attributes:
        curve: Empty until the sample has enough spans.
        advice: Whether to go on.
    """

    blind_sentences: int
    blind_spans: int
    advice: str
    curve: list[CurvePoint] = field(default_factory=list)


class Reliance(NamedTuple):
    """An annotator's F1 against the model's spans, where they were shown and where they were not.

    Selected sentences are harder than random ones, so `shown` should be the lower of the two. If it
    is clearly higher, `is_excessive` is set.
    """

    shown: float
    hidden: float
    is_excessive: bool


def estimate_progress(items: Sequence[AnnotationItem], learner: Learner) -> LearningProgress:
    """Score taggers that were trained on more and more of the answers, but on no blind one."""
    answers = one_answer_each(items)
    blind, training = ([item for item in answers if item.blind is own] for own in (True, False))
    spans = sum(len(item.answer.spans) for item in blind)
    if spans < MIN_BLIND_SPANS or not training:
        advice = (
            f"Keep going. An estimate needs {MIN_BLIND_SPANS} spans in the sentences that come "
            f"without suggestions, and there are {spans} so far."
        )
        return LearningProgress(len(blind), spans, advice)
    sentences = Corpus.of(item.sentence() for item in blind)
    curve, resampled = [], []
    for size in sorted({max(round(share * len(training)), 1) for share in _CURVE_SHARES}):
        tagger = learner.train(training[:size])
        found = [
            document.spans or () for document in (tagger.tag(sentences) if tagger else sentences)
        ]
        counts = _match_counts(blind, found)
        resampled.append(_resampled_f1(counts, seed=0))  # The same seed pairs the resamples.
        low, high = np.quantile(resampled[-1], [0.025, 0.975]).tolist()
        curve.append(CurvePoint(size, float(_f1(counts.sum(axis=0))), low, high))
    return LearningProgress(len(blind), spans, _advice(curve, resampled, spans), curve)


def _advice(curve: Sequence[CurvePoint], resampled: Sequence[Floats], spans: int) -> str:
    if len(curve) < 2:
        return "Keep going. It is too early to see a trend."
    gain = curve[-1].f1 - curve[-2].f1
    low, high = np.quantile(resampled[-1] - resampled[-2], [0.1, 0.95])
    change = (
        f"The last {count_noun(curve[-1].sentences - curve[-2].sentences, 'sentence')} "
        f"changed F1 by {100 * gain:+.0f} points"
    )
    if gain >= _WORTHWHILE_GAIN and low > 0:
        return f"More annotation still pays. {change}. Expect a smaller gain from twice as many."
    if high < _WORTHWHILE_GAIN and spans >= _MIN_SPANS_TO_STOP:
        return f"More annotation now pays little. {change}, so this is a good time to stop."
    return f"Keep going if you can. {change}, but the sample is too small to be sure of a trend."


def reliance(items: Sequence[AnnotationItem], annotator: str) -> Reliance | None:
    """Compare an annotator's answers with and without suggestions, if there are enough of both."""
    own = [item for item in items if item.annotator == annotator and item.is_accepted]
    first = next((n for n, item in enumerate(own) if item.predicted), len(own))
    groups = ([item for item in own[first:] if item.blind is blind] for blind in (False, True))
    shown, hidden = (_match_counts(group, [item.predicted for item in group]) for group in groups)
    if min(shown[:, 1].sum(), hidden[:, 1].sum()) < 2 * MIN_BLIND_SPANS:
        return None
    lead = _resampled_f1(shown, seed=1) - _resampled_f1(hidden, seed=2)
    scores = (float(_f1(counts.sum(axis=0))) for counts in (shown, hidden))
    return Reliance(next(scores), next(scores), bool(np.quantile(lead, 0.01) > 0))


def _match_counts(items: Sequence[AnnotationItem], found: Iterable[Sequence[Span]]) -> Ints:
    """Return, per item, the number of matching spans and the number on both sides together."""
    rows = []
    for item, spans in zip(items, found, strict=True):
        asked = {span for span in spans if span.label in item.answer.labels}
        rows.append((len(asked & set(item.answer.spans)), len(asked) + len(item.answer.spans)))
    return np.array(rows, np.int64).reshape(-1, 2)


def _f1(totals: Ints) -> Floats:
    return 2 * totals[..., 0] / np.maximum(totals[..., 1], 1)


def _resampled_f1(counts: Ints, seed: int) -> Floats:
    shares = np.full(len(counts), 1 / len(counts))
    return _f1(np.random.default_rng(seed).multinomial(len(counts), shares, _RESAMPLES) @ counts)

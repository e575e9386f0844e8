"""Each change that might be made to the annotation, and the odds that it is a correction."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.flat_spans import fit_to_tokens
from vermeil.corpus.segmentation.tokens import learn_conventions, segment
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.merging.out_of_fold import out_of_fold
from vermeil.merging.stretches import Stretches
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.training_data import TrainingData
from vermeil.workflows.audit.findings import Audit, Changes, describe
from vermeil.workflows.audit.phrases import UNMARKED, find_phrases

_MOST_CHARACTERS = 5_000_000
_LEAST = 0.01
_FEWEST_SPANS = 30  # to train a tagger on
# The log odds of an error: the tagger's evidence and the phrase's, each weighed, and a prior.
_TAGGER, _PHRASE, _PRIOR = 0.8, 0.8, -3.2
_DOUBT = 0.01
_WORTH_LISTING = 0.1


def audit_corpus(corpus: Corpus, most: int = 1000, folds: int = 4, seed: int = 0) -> Audit:
    """The `most` probable errors, worst first."""
    _check(corpus)
    labels = corpus.labels
    flat = fit_to_tokens(segment(corpus, learn_conventions(corpus)))
    if nested := len(corpus.spans.distinct()) - len(flat.spans):
        log.warning(f"Not audited: {count_noun(nested, 'span')} inside another or with no text.")
    spans = Stretches.of(
        flat.tokens.start[flat.first], flat.tokens.end[flat.last - 1], flat.spans.label_in(labels)
    )
    expected = _expected(replace(corpus, spans=flat.spans), labels, folds, seed)
    phrases = find_phrases(flat, labels)

    # A change either takes a span away, or puts a new one in place of any that it overlaps.
    readings, _ = Stretches.concat([expected, phrases.usual_readings(), spans]).distinct()
    model = np.nan_to_num(readings.score)
    given = spans.find(readings) >= 0
    one, other = readings.overlapping_pairs()
    nothing = (1 - model - np.bincount(one, model[other], len(model))).clip(0)
    one, other = one[given[other]], other[given[other]]
    unmarked, alike = phrases.count(readings, UNMARKED), phrases.count(readings, readings.label)

    def standing(of_span: Floats, of_nothing: Floats) -> Floats:
        """What speaks for the annotation as it is: the best span that a change would displace."""
        displaced = np.full(len(given), -1.0)
        np.maximum.at(displaced, one, of_span[other])
        return np.where(given, of_span, np.where(displaced < 0, of_nothing, displaced))

    support, usage = np.where(given, nothing, model), np.where(given, unmarked, alike)
    against = standing(alike, unmarked)
    against = np.maximum(against, np.where(given, 0, unmarked))
    by_tagger = np.log((support + _DOUBT) / (standing(model, nothing) + _DOUBT))
    by_phrase = np.log((usage + 1) / (against + 1)).clip(-4, 3)
    if len(expected):
        score = expit(_TAGGER * by_tagger + _PHRASE * by_phrase + _PRIOR)
    else:
        score = expit(by_phrase - 2) * (usage > 0)

    stated = Stretches.of(*corpus.positions(corpus.spans), corpus.spans.label_in(labels))
    asked = asked_mask(corpus, readings.start, readings.end, labels)
    usable = given | (asked[np.arange(len(given)), readings.label] & (stated.find(readings) < 0))
    rows = np.flatnonzero(usable & (score > _WORTH_LISTING))
    rows = _one_per_place(readings, rows, score, one, other)[:most]
    changes = Changes(readings[rows].scored(score[rows]), given[rows], support[rows], usage[rows])
    return Audit(corpus, describe(flat.tokens, labels, spans, changes, bool(len(expected))))


def _check(corpus: Corpus) -> None:
    if not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give --column."
        raise InputError.at(corpus.name, None, "there are no spans to audit", remedy)
    by_text = set(zip(corpus.fingerprints.tolist(), corpus.annotators, strict=True))
    if len(by_text) > 1.25 * len({text for text, _ in by_text}):
        cause = "it has several annotators for the same texts"
        remedy = "Merge them first; merge --disputes lists where they differ."
        raise InputError.at(corpus.name, None, cause, remedy)


def _expected(corpus: Corpus, labels: list[str], folds: int, seed: int) -> Stretches:
    if len(corpus.spans) < _FEWEST_SPANS:
        log.warning("There are too few spans to train a tagger, so only phrases are compared.")
        found = corpus.spans[:0]
    else:

        def learn(training: Corpus) -> CRF:
            epochs = int(np.clip(3000 / np.sqrt(training.base[-1]), 3, 15))
            return CRF(seed, epochs).fit(TrainingData(gold=training))

        found = out_of_fold(corpus, learn, folds, seed, _MOST_CHARACTERS, _LEAST)
    return Stretches.of(*corpus.positions(found), found.label_in(labels), score=found.score)


def _one_per_place(readings: Stretches, rows: Ints, score: Floats, one: Ints, other: Ints) -> Ints:
    """Of changes that touch the same text or the same span, the best. They come best first."""
    start, end = readings.start.copy(), readings.end.copy()
    np.minimum.at(start, one, readings.start[other])
    np.maximum.at(end, one, readings.end[other])
    rows = rows[np.argsort(start[rows], kind="stable")]
    rows = rows[replace(readings, start=start, end=end)[rows].best_apart(score[rows])]
    return rows[np.argsort(-score[rows], kind="stable")]

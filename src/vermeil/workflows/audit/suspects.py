"""Scores each possible change to the annotation by the odds that it corrects an error.

The evidence is a tagger's out-of-fold probabilities, and how the same phrase is labelled elsewhere.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Floats, Ints, expit
from vermeil.corpus import Corpus, Span
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.corpus.span_array import SpanArray
from vermeil.corpus.tokens import Tokens, fit_to_tokens
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.merging.out_of_fold import out_of_fold
from vermeil.settings.audit import AuditSettings
from vermeil.taggers import ProbabilisticTagger, TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.workflows.audit.findings import Audit, Finding
from vermeil.workflows.audit.phrases import UNMARKED, find_phrases

_MAX_TRAINING_CHARACTERS = 5_000_000  # for each fold's tagger
_MIN_TRAINING_SPANS = 30  # With fewer, no tagger is trained.
_MIN_PROBABILITY = 0.01  # of a span that the tagger proposes
# The default CRF gets _EPOCH_SCALE / sqrt(characters) epochs, kept within _EPOCH_RANGE.
_EPOCH_SCALE, _EPOCH_RANGE = 3000, (3, 15)
# The log odds of an error are a weighted sum of the two kinds of evidence, plus a prior.
_TAGGER_WEIGHT, _PHRASE_WEIGHT, _PRIOR_LOG_ODDS = 0.8, 0.8, -3.2
_PRIOR_WITHOUT_TAGGER = -2
_PHRASE_LOG_ODDS_RANGE = (-4, 3)  # This stops a very common phrase from deciding alone.
_SMOOTHING = 0.01  # This is added to the tagger's probabilities before they are divided.
_MIN_SCORE = 0.1  # of a finding that is listed
_MAX_ANNOTATORS_PER_TEXT = 1.25  # on average; more means that the corpus needs merging


class _Changes(NamedTuple):
    """The changes to report. Each removes a span, or adds one in place of any that it overlaps."""

    candidates: SpanArray
    removes: Bools
    tagger: Floats  # the tagger's probability of the change
    usage: Ints  # in how many other places the phrase is annotated as suggested


def audit_corpus(
    corpus: Corpus, settings: AuditSettings, tagger: ProbabilisticTagger | None = None
) -> Audit:
    """Find the probable errors in a corpus, with copies of `tagger` or else with CRFs."""
    _check_auditable(corpus)
    labels = corpus.labels
    flat = fit_to_tokens(segment(corpus, learn_conventions(corpus)))
    if nested := len(corpus.spans.distinct()) - len(flat.spans):
        log.warning(f"Not audited: {count_noun(nested, 'span')} inside another or with no text.")
    spans = SpanArray.of(
        flat.tokens.start[flat.first],
        flat.tokens.end[flat.last - 1],
        flat.spans.label_indices(labels),
    )
    predicted = _predict_held_out(replace(corpus, spans=flat.spans), labels, settings, tagger)
    phrases = find_phrases(flat, labels)

    # A change either takes a span away, or puts a new one in place of any that it overlaps.
    candidates, _ = SpanArray.concat([predicted, phrases.with_commonest_labels(), spans]).distinct()
    probability = np.nan_to_num(candidates.score)
    is_annotated = spans.find(candidates) >= 0
    one, other = candidates.overlapping_pairs()
    no_span = (1 - probability - np.bincount(one, probability[other], len(probability))).clip(0)
    one, other = one[is_annotated[other]], other[is_annotated[other]]
    unmarked, same_label = (
        phrases.count(candidates, UNMARKED),
        phrases.count(candidates, candidates.label),
    )

    def present_evidence(of_span: Floats, of_no_span: Floats) -> Floats:
        """Return the evidence for the present annotation: that of the best displaced span, if any."""
        displaced = np.full(len(is_annotated), -1.0)
        np.maximum.at(displaced, one, of_span[other])
        return np.where(is_annotated, of_span, np.where(displaced < 0, of_no_span, displaced))

    support, usage = (
        np.where(is_annotated, no_span, probability),
        np.where(is_annotated, unmarked, same_label),
    )
    against = present_evidence(same_label, unmarked)
    against = np.maximum(against, np.where(is_annotated, 0, unmarked))
    by_tagger = np.log(
        (support + _SMOOTHING) / (present_evidence(probability, no_span) + _SMOOTHING)
    )
    by_phrase = np.log((usage + 1) / (against + 1)).clip(*_PHRASE_LOG_ODDS_RANGE)
    if len(predicted):
        score = expit(_TAGGER_WEIGHT * by_tagger + _PHRASE_WEIGHT * by_phrase + _PRIOR_LOG_ODDS)
    else:
        score = expit(by_phrase + _PRIOR_WITHOUT_TAGGER)
        score[usage == 0] = 0

    stated = SpanArray.of(*corpus.positions(corpus.spans), corpus.spans.label_indices(labels))
    asked = asked_mask(corpus, candidates.start, candidates.end, labels)
    usable = is_annotated | (
        asked[np.arange(len(is_annotated)), candidates.label] & (stated.find(candidates) < 0)
    )
    rows = np.flatnonzero(usable & (score > _MIN_SCORE))
    rows = _best_per_place(candidates, rows, score, one, other)[: settings.top]
    changes = _Changes(
        candidates[rows].scored(score[rows]), is_annotated[rows], support[rows], usage[rows]
    )
    return Audit(corpus, _make_findings(flat.tokens, labels, spans, changes, bool(len(predicted))))


def _check_auditable(corpus: Corpus) -> None:
    if not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give `column=...`."
        raise InputError.at(corpus.name, None, "there are no spans to audit", remedy)
    by_text = set(zip(corpus.fingerprints.tolist(), corpus.annotators, strict=True))
    if len(by_text) > _MAX_ANNOTATORS_PER_TEXT * len({text for text, _ in by_text}):
        cause = "it has several annotators for the same texts"
        remedy = "Merge them first. `vermeil merge --disputes` lists where they differ."
        raise InputError.at(corpus.name, None, cause, remedy)


def _predict_held_out(
    corpus: Corpus, labels: list[str], settings: AuditSettings, tagger: ProbabilisticTagger | None
) -> SpanArray:
    """Return the spans that taggers propose in the folds that they have not seen."""
    if len(corpus.spans) < _MIN_TRAINING_SPANS:
        log.warning("There are too few spans to train a tagger, so only phrases are compared.")
        found = corpus.spans[:0]
    else:

        def train(training: Corpus) -> ProbabilisticTagger:
            epochs = int(np.clip(_EPOCH_SCALE / np.sqrt(training.size), *_EPOCH_RANGE))
            untrained = CRF(settings.seed, epochs) if tagger is None else tagger.clone()
            return untrained.fit(TrainingData(gold=training))

        found = out_of_fold(
            corpus, train, settings.folds, settings.seed, _MAX_TRAINING_CHARACTERS, _MIN_PROBABILITY
        )
    return SpanArray.of(*corpus.positions(found), found.label_indices(labels), score=found.score)


def _best_per_place(
    candidates: SpanArray, rows: Ints, score: Floats, one: Ints, other: Ints
) -> Ints:
    """Keep the best of the changes that touch the same text or span, and sort them best first."""
    start, end = candidates.start.copy(), candidates.end.copy()
    np.minimum.at(start, one, candidates.start[other])
    np.maximum.at(end, one, candidates.end[other])
    rows = rows[np.argsort(start[rows], kind="stable")]
    rows = rows[replace(candidates, start=start, end=end)[rows].select_disjoint(score[rows])]
    return rows[np.argsort(-score[rows], kind="stable")]


def _make_findings(
    tokens: Tokens, labels: list[str], spans: SpanArray, changes: _Changes, has_tagger: bool
) -> list[Finding]:
    """Turn changes into findings, with offsets in their documents and a reason for each."""
    corpus, candidates = tokens.corpus, changes.candidates
    docs = np.searchsorted(corpus.base, candidates.start, side="right") - 1
    opening, closing = corpus.positions(tokens.sentence_table())
    findings = []
    for i, (doc, id) in enumerate(zip(docs.tolist(), corpus[docs].written_ids(), strict=True)):
        base, start, end = int(corpus.base[doc]), candidates.start[i], candidates.end[i]
        touched = spans[
            np.searchsorted(spans.end, start, side="right") : np.searchsorted(spans.start, end)
        ]
        [candidate], found = (
            _to_spans(candidates[i : i + 1], base, labels),
            _to_spans(touched, base, labels),
        )
        first, last = (
            min(s.start for s in (candidate, *found)),
            max(s.end for s in (candidate, *found)),
        )
        suggested = None if changes.removes[i] else candidate
        sentence = (
            int(opening[np.searchsorted(opening, base + first, side="right") - 1]) - base,
            int(closing[np.searchsorted(closing, base + last).clip(max=len(closing) - 1)]) - base,
        )
        reasons = [f"A tagger gives the fix {changes.tagger[i]:.0%}."] if has_tagger else []
        if changes.usage[i]:
            way = "unmarked" if suggested is None else suggested.label
            reasons.append(
                f"Elsewhere the phrase is {way} {count_noun(int(changes.usage[i]), 'time')}."
            )
        score = round(float(candidates.score[i]), 4)
        findings.append(
            Finding(
                id,
                doc,
                _kind(found, suggested),
                score,
                first,
                last,
                sentence,
                found,
                suggested,
                " ".join(reasons),
            )
        )
    return findings


def _to_spans(spans: SpanArray, offset: int, labels: list[str]) -> list[Span]:
    rows = zip(spans.start.tolist(), spans.end.tolist(), spans.label.tolist(), strict=True)
    return [Span(start - offset, end - offset, labels[label]) for start, end, label in rows]


def _kind(found: list[Span], suggested: Span | None) -> str:
    if suggested is None:
        return "spurious"
    if not found:
        return "missing"
    has_same_edges = (found[0].start, found[0].end) == (suggested.start, suggested.end)
    return "label" if has_same_edges else "boundary"

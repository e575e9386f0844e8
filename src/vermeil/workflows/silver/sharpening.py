"""Sharpens a tagger's candidates with evidence from the whole text, for a student to learn from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import expit, logit, softmax

from vermeil.arrays import Floats, Hashes, Ints, ranges, run_numbers
from vermeil.compiled.hashing import hash_ranges, number_keys
from vermeil.corpus import SpanTable
from vermeil.corpus.characters import FOLDED
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.features.spelling import SPELLING_ATTRIBUTES, spelling_attributes

MIN_NAME_PROBABILITY = 0.01

_PHRASE_WEIGHT = 0.6  # The share of the evidence for a label that comes from the phrase elsewhere.
_WORD_WEIGHT = 0.6  # The weight of the further evidence from the phrase's words.
_MAX_COUNTED_MENTIONS = 20  # The evidence grows with the fourth root of the mentions, up to this.
_LABEL_SMOOTHING = 0.004
_SHARPNESS = 2.0  # The log odds that a candidate is a mention are multiplied by this.
_MAX_LOG_ODDS_SHIFT = 3.0
_MIN_LABEL_SHARE = 0.8  # A label keeps this much of its expected share of the mentions.
_MAX_LIFT, _LIFT_STEPS = 12.0, 12

_CONTEXT_WEIGHT, _SPELLING_WEIGHT = 0.5, 0.5  # The weights of the two naive Bayes classifiers.
_CONTEXT_DAMPING = 0.35  # A phrase's contexts count for their number to the power of 1 less this.
_PRIOR_PHRASES = 1.0  # Each feature starts with this many phrases, at the overall label shares.
_ROUNDS = 2
_KEY_FACTOR = np.uint64(1_000_003)


def sharpen(
    candidates: SpanTable, tokens: Tokens, span_rates: Mapping[str, float], pool_labels: bool
) -> SpanTable:
    """Return the candidates with probabilities that give self-training something new to learn.

    They are shifted towards `span_rates`, each label's mentions per token, because self-training
    otherwise finds fewer mentions in each round, and can lose a rare label altogether.
    """
    if not len(candidates):
        return candidates
    first, last = tokens.token_ranges(candidates)
    mention, rows = number_keys((first * (last - first).max() + last - first).astype(np.uint64))
    first, last = first[rows], last[rows]
    mass = np.zeros((len(rows), len(candidates.labels)))
    mass[mention, candidates.label] = candidates.score
    presence = mass.sum(axis=1).clip(1e-4, 1 - 1e-4)
    smoothed = mass + _LABEL_SMOOTHING
    own = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
    evidence = _SHARPNESS * own
    if pool_labels:  # A lone symbol, such as the @ before a name, has no one label.
        is_name = tokens.end[last - 1] - tokens.start[first] > 1
        evidence[is_name] = _pool_labels(own, presence, tokens, first, last)[is_name]
    expected = np.array([span_rates.get(label, 0) for label in candidates.labels]) * len(tokens)
    presence = _shift_towards_total(_SHARPNESS * logit(presence), expected.sum())
    probability = _lift_rare_labels(evidence, presence, expected) * presence[:, None]
    kept, label = np.nonzero(probability > MIN_NAME_PROBABILITY)
    return tokens.span_table(
        first[kept], last[kept], label, candidates.labels, probability[kept, label]
    )


def _pool_labels(own: Floats, presence: Floats, tokens: Tokens, first: Ints, last: Ints) -> Floats:
    """Add to each mention's log label shares those of the same phrase and words elsewhere.

    A name tends to keep its label throughout a corpus (Yarowsky 1995). Then add the labels of the
    other phrases that occur in the same contexts, or are spelt alike.
    """
    folded = FOLDED[tokens.corpus.codes]
    phrase = number_keys(hash_ranges(folded, tokens.start[first], tokens.end[last - 1]))[0]
    mentions = np.bincount(phrase, presence)[phrase].clip(1, _MAX_COUNTED_MENTIONS)[:, None]
    by_phrase = _group_means(own, phrase, presence)[phrase]
    token, token_mention = ranges(first, last), np.repeat(np.arange(len(own)), last - first)
    word = number_keys(hash_ranges(folded, tokens.start[token], tokens.end[token]))[0]
    word_means = _group_means(own[token_mention], word, presence[token_mention])
    by_word = _group_means(word_means[word], token_mention, np.ones(len(token)))
    evidence = ((1 - _PHRASE_WEIGHT) * own + _PHRASE_WEIGHT * by_phrase) * mentions**0.25
    pooled = evidence = evidence + _WORD_WEIGHT * by_word

    context, spelling = (
        _features_by_phrase(keys, phrase, presence) for keys in _feature_keys(tokens, first, last)
    )
    for _ in range(_ROUNDS):
        shares = _group_means(softmax(evidence, axis=1), phrase, presence)
        by_context = _CONTEXT_WEIGHT * _naive_bayes(*context, shares, _CONTEXT_DAMPING)
        by_spelling = _SPELLING_WEIGHT * _naive_bayes(*spelling, shares, 1)
        evidence = pooled + (by_context + by_spelling)[phrase]
    return evidence


def _feature_keys(tokens: Tokens, first: Ints, last: Ints) -> tuple[list[Hashes], list[Hashes]]:
    """Return the features of each mention's context, and those of its spelling."""
    attributes = dict(zip(SPELLING_ATTRIBUTES, spelling_attributes(tokens.vocabulary), strict=True))
    ids, sentence = tokens.vocabulary.ids, run_numbers(tokens.sentence_bounds)

    def at(token: Ints, attribute: str = "lower") -> Hashes:
        inside = token.clip(0, len(ids) - 1)
        is_near = (inside == token) & (sentence[inside] == sentence[first])
        return attributes[attribute][ids[inside]] * is_near

    def pair(one: Hashes, other: Hashes) -> Hashes:
        return one * _KEY_FACTOR + other

    far_left, left, right, far_right = map(at, (first - 2, first - 1, last, last + 1))
    context = [far_left, left, right, far_right]
    context += [pair(far_left, left), pair(left, right), pair(right, far_right)]
    length = np.minimum(last - first, 4).astype(np.uint64)
    shapes = pair(at(first, "shape"), at(last - 1, "shape"))
    spelling = [pair(shapes, length), pair(at(first), length), at(first), at(last - 1)]
    spelling += [at(first, name) for name in ("prefix3", "prefix4", "prefix5", "suffix3")]
    spelling += [at(last - 1, f"suffix{size}") for size in range(2, 6)]
    return context, spelling


def _features_by_phrase(keys: list[Hashes], phrase: Ints, presence: Floats) -> tuple[Any, int]:
    """Return a sparse matrix of the features that each phrase has, and the number of templates."""
    templates = np.arange(len(keys), dtype=np.uint64)[:, None]
    feature = number_keys((np.array(keys) * _KEY_FACTOR + templates).ravel())[0]
    counts = csr_array((np.tile(presence, len(keys)), (np.tile(phrase, len(keys)), feature)))
    np.minimum(counts.data, 1, out=counts.data)
    return counts, len(keys)


def _naive_bayes(counts: Any, templates: int, shares: Floats, damping: float) -> Floats:
    """Return each phrase's log odds for each label, judged by the other phrases' label `shares`.

    Leaving out the phrase itself lets the rest of the text overrule the tagger. Names that share
    contexts or spellings thus teach each other, as in Collins and Singer (1999).
    """
    phrase, feature, weight = run_numbers(counts.indptr), counts.indices, counts.data
    totals = counts.T @ shares
    prior = (totals.sum(axis=0) + 1) / (totals.sum() + shares.shape[1])
    others = np.maximum(totals.sum(axis=1)[feature] - weight, 0) + _PRIOR_PHRASES

    def log_odds(label: int) -> Floats:
        with_label = np.maximum(totals[feature, label] - weight * shares[phrase, label], 0)
        ratio = (with_label / prior[label] + _PRIOR_PHRASES) / others
        return np.bincount(phrase, weight * np.log(ratio))

    amount = np.maximum(np.bincount(phrase, weight) / templates, 0.05)
    return np.column_stack(list(map(log_odds, range(len(prior))))) / amount[:, None] ** damping


def _group_means(values: Floats, group: Ints, weight: Floats) -> Floats:
    sums = np.column_stack([np.bincount(group, weight * column) for column in values.T])
    return sums / np.bincount(group, weight)[:, None]


def _lift_rare_labels(evidence: Floats, presence: Floats, expected: Floats) -> Floats:
    """Return label probabilities that give no label far less than its `expected` share."""
    least, lift = _MIN_LABEL_SHARE * expected / max(expected.sum(), 1e-9), np.zeros(len(expected))
    for _ in range(_LIFT_STEPS):
        share = presence @ softmax(evidence + lift, axis=1) / presence.sum()
        lift = np.clip(lift + 2 * np.log((least + 1e-9) / (share + 1e-9)), 0, _MAX_LIFT)
    return softmax(evidence + lift, axis=1)


def _shift_towards_total(log_odds: Floats, total: float) -> Floats:
    """Return probabilities whose sum is as near to `total` as a bounded common shift allows."""

    def surplus(shift: float) -> float:
        return expit(log_odds + shift).sum() - total

    limit = _MAX_LOG_ODDS_SHIFT
    if surplus(-limit) * surplus(limit) >= 0:
        return expit(log_odds - limit * np.sign(surplus(0)))
    return expit(log_odds + brentq(surplus, -limit, limit, xtol=0.01))

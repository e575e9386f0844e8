"""A name tends to keep its label throughout a corpus (Yarowsky 1995). Pooling what all its mentions
show gives self-training something to learn that the tagger did not already know."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from vermeil.arrays import Floats, Ints, ranges
from vermeil.compiled.hashing import hash_ranges, number_keys
from vermeil.corpus import SpanTable
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.characters import FOLDED
from vermeil.corpus.segmentation.tokens import Tokens

_PHRASE_SHARE, _WORD_SHARE = 0.6, 0.6
_SHARPNESS, _MOST_SHIFT = 2.0, 2.0
_UNSEEN, _LEAST = 0.004, 0.01


def span_rate(gold: Tokens) -> float:
    """Spans per token, counting for each label only the tokens that were asked about it."""
    counts = gold.corpus.spans.label_counts()
    asked = asked_mask(gold.corpus, gold.start, gold.end, list(counts)).sum(axis=0)
    return float((np.array(list(counts.values())) / np.maximum(asked, 1)).sum())


def made_consistent(candidates: SpanTable, tokens: Tokens, rate: float) -> SpanTable:
    """The candidates with new probabilities.

    A mention's label leans towards that of the same phrase, and of its words, elsewhere. Whether
    it is a mention at all is decided more firmly, and shifted a little towards `rate` mentions per
    token: left alone, each round of self-training finds fewer.
    """
    if not len(candidates):
        return candidates
    corpus = tokens.corpus
    first, last = tokens.token_ranges(candidates)
    mention, rows = number_keys((first * (last - first).max() + last - first).astype(np.uint64))
    first, last = first[rows], last[rows]
    mass = np.zeros((len(rows), len(candidates.labels)))
    mass[mention, candidates.label] = candidates.score
    presence = mass.sum(axis=1).clip(1e-4, 1 - 1e-4)
    own = np.log((mass + _UNSEEN) / (mass + _UNSEEN).sum(axis=1, keepdims=True))

    folded = FOLDED[corpus.codes]
    phrase = number_keys(hash_ranges(folded, tokens.start[first], tokens.end[last - 1]))[0]
    mentions = np.bincount(phrase, presence)[phrase].clip(1, 20)[:, None]
    by_phrase = _means(own, phrase, presence)[phrase]
    inside, holder = ranges(first, last), np.repeat(np.arange(len(rows)), last - first)
    word = number_keys(hash_ranges(folded, tokens.start[inside], tokens.end[inside]))[0]
    by_word = _means(
        _means(own[holder], word, presence[holder])[word], holder, np.ones(len(holder))
    )
    evidence = ((1 - _PHRASE_SHARE) * own + _PHRASE_SHARE * by_phrase) * mentions**0.25
    label_shares = softmax(evidence + _WORD_SHARE * by_word, axis=1)

    probability = label_shares * _shifted(_SHARPNESS * logit(presence), rate * len(tokens))[:, None]
    kept, label = np.nonzero(probability > _LEAST)
    return tokens.span_table(
        first[kept], last[kept], label, candidates.labels, probability[kept, label]
    )


def _means(values: Floats, group: Ints, weight: Floats) -> Floats:
    sums = np.column_stack([np.bincount(group, weight * column) for column in values.T])
    return sums / np.bincount(group, weight)[:, None]


def _shifted(odds: Floats, wanted: float) -> Floats:
    def surplus(shift: float) -> float:
        return expit(odds + shift).sum() - wanted

    if surplus(-_MOST_SHIFT) * surplus(_MOST_SHIFT) >= 0:
        return expit(odds - _MOST_SHIFT * np.sign(surplus(0)))
    return expit(odds + brentq(surplus, -_MOST_SHIFT, _MOST_SHIFT, xtol=0.01))

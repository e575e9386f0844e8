"""Pools a tagger's evidence for each phrase within its document.

A phrase that is a name in one sentence is nearly always one in the rest of its document, and its
words tend to keep their label there: "one sense per discourse" (Gale, Church and Yarowsky 1992).
An abbreviation is a name if its long form is.
"""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, ranges
from vermeil.compiled import inlined, kernel
from vermeil.compiled.hashing import build_table, find, hash_range, mix, number_keys
from vermeil.corpus import Corpus
from vermeil.corpus.characters import FOLDED
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.decoding.abbreviations import find_short_forms
from vermeil.taggers.decoding.spans import TokenSpans

MIN_CANDIDATE_PROBABILITY = 0.03  # A less probable span is no evidence.
_MIN_REPEATED_PROBABILITY = 0.2  # From this, a phrase is looked for in the rest of its document.
_MAX_REPEATED_TOKENS = 12
_PHRASE_SHARE = 0.7  # The share of a mention's probability that comes from all of its phrase.
_LONG_FORM_SHARE = 0.7  # The share of an abbreviation's probability that comes from its long form.
_WORD_WEIGHT = 3.0  # For a label, the words' mentions count this many times the mention itself.
_MIN_WEIGHT = 0.02  # Even a mention that the tagger rejects is some evidence about its phrase.
_LABEL_SMOOTHING = 0.002
_MAX_RELABELLED_SHARE = 0.13
_FILTER_SIZE = 1024


def labels_are_consistent(gold: Corpus) -> bool:
    """Whether repeated phrases keep their label. Some schemes label a phrase by its role."""
    spans = gold.spans[gold.spans.end - gold.spans.start > 1]  # A lone symbol has no one sense.
    phrase = number_keys(gold.span_fingerprints(spans))[0].astype(np.int64)
    pairs, counts = np.unique(phrase * len(spans.labels) + spans.label, return_counts=True)
    commonest = np.zeros(phrase.max(initial=-1) + 1, np.int64)
    np.maximum.at(commonest, pairs // max(len(spans.labels), 1), counts)
    relabelled, repeats = len(spans) - commonest.sum(), len(spans) - len(commonest)
    return bool(relabelled <= 1 + _MAX_RELABELLED_SHARE * repeats)


@dataclass(frozen=True, eq=False)
class Mentions:
    """Distinct ranges of tokens in order of their first, with a probability for each label."""

    first: Ints
    last: Ints
    probability: Floats

    def spans(self, min_probability: float) -> TokenSpans:
        row, label = np.nonzero(self.probability > min_probability)
        return TokenSpans(self.first[row], self.last[row], label, self.probability[row, label])


def pool_in_documents(
    candidates: TokenSpans, tokens: Tokens, labels: int, pool_labels: bool
) -> Mentions:
    """Return the candidates and the other occurrences of their phrases, with pooled probabilities.

    Args:
        candidates: Spans that may overlap, in order of their first tokens.
        tokens: The text.
        labels: The number of labels.
        pool_labels: Whether to pool the choice of label too, and not only whether there is a span.
    """
    short = find_short_forms(tokens)
    text = tokens.corpus.codes, tokens.start, tokens.end, tokens.doc_bounds
    likely = candidates.score > _MIN_REPEATED_PROBABILITY
    first = np.concatenate([candidates.first[likely], short])
    last = np.concatenate([candidates.last[likely], short + 1])
    order = np.argsort(first, kind="stable")
    first, last = first[order], last[order]
    repeated = build_table(_phrase_keys(*text, first, last))
    first, last, own = _list_mentions(
        *text, tokens.opens, first, last, repeated, *candidates, labels
    )

    phrase, examples = number_keys(_phrase_keys(*text, first, last))
    probability = _pool_phrases(first, last, own, phrase, len(examples), short, len(tokens))
    if pool_labels and labels > 1:
        # Within one sentence, names that share a word are often different things.
        rows = np.flatnonzero(~_is_in_lone_sentence(first, tokens))
        starts, ends, pooled = first[rows], last[rows], probability[rows]
        word, examples = number_keys(_word_keys(*text, FOLDED, ranges(starts, ends)))
        _pool_word_labels(pooled, ends - starts, word, len(examples))
        probability[rows] = pooled
    return Mentions(first, last, probability)


def _is_in_lone_sentence(token: Ints, tokens: Tokens) -> Bools:
    """Return whether each token's document has only one sentence."""
    sentences = np.diff(np.searchsorted(tokens.sentence_bounds, tokens.doc_bounds))
    return (sentences == 1)[np.searchsorted(tokens.doc_bounds, token, "right") - 1]


@kernel
def _phrase_keys(
    codes: Ints, start: Ints, end: Ints, doc_bounds: Ints, first: Ints, last: Ints
) -> Hashes:
    """Hash each phrase with the number of its document. The phrases are in order."""
    keys, doc = np.empty(len(first), np.uint64), 0
    for i in range(len(first)):
        while doc_bounds[doc + 1] <= first[i]:
            doc += 1
        keys[i] = mix(hash_range(codes, start[first[i]], end[last[i] - 1]), doc)
    return keys


@kernel
def _word_keys(
    codes: Ints, start: Ints, end: Ints, doc_bounds: Ints, folded: Ints, token: Ints
) -> Hashes:
    """Hash each token with its document, keeping only the case of its first letter."""
    keys, doc = np.empty(len(token), np.uint64), 0
    for i, t in enumerate(token):
        while doc_bounds[doc + 1] <= t:
            doc += 1
        key = mix(mix(np.uint64(1), doc), codes[start[t]])
        for position in range(start[t] + 1, end[t]):
            key = mix(key, folded[codes[position]])
        keys[i] = key
    return keys


@inlined
def _filter_slot(codes: Ints, start: int, end: int) -> int:
    return (np.int64(codes[start]) * 31 + end - start) & (_FILTER_SIZE - 1)  # type: ignore[return-value]


@kernel
def _list_mentions(
    codes: Ints,
    start: Ints,
    end: Ints,
    doc_bounds: Ints,
    opens: Bools,
    repeated_first: Ints,
    repeated_last: Ints,
    repeated: Hashes,
    first: Ints,
    last: Ints,
    label: Ints,
    score: Floats,
    labels: int,
) -> tuple[Ints, Ints, Floats]:
    """List the candidates' distinct ranges, and every occurrence of the `repeated` phrases."""
    firsts, lasts = [0][:0], [0][:0]
    mention = np.empty(len(first), np.int64)
    # For a word's initial and length, a bit for each length of a phrase that starts with it.
    lengths = np.zeros(_FILTER_SIZE, np.int64)
    candidate = done = 0
    for doc in range(len(doc_bounds) - 1):
        stop, earlier = doc_bounds[doc + 1], done
        while done < len(repeated_first) and repeated_first[done] < stop:
            t, length = repeated_first[done], repeated_last[done] - repeated_first[done]
            if length <= _MAX_REPEATED_TOKENS:
                lengths[_filter_slot(codes, start[t], end[t])] |= 1 << length
            done += 1
        for t in range(doc_bounds[doc], stop):
            wanted, here = lengths[_filter_slot(codes, start[t], end[t])], len(firsts)
            while candidate < len(first) and first[candidate] == t:
                row = here
                while row < len(lasts) and lasts[row] != last[candidate]:
                    row += 1
                if row == len(lasts):
                    firsts.append(t)
                    lasts.append(last[candidate])
                mention[candidate] = row
                wanted &= ~(1 << min(last[candidate] - t, _MAX_REPEATED_TOKENS + 1))
                candidate += 1
            length = 1
            while wanted >> length and t + length <= stop:
                if length > 1 and opens[t + length - 1]:
                    break
                if wanted >> length & 1:
                    key = mix(hash_range(codes, start[t], end[t + length - 1]), doc)
                    if find(repeated, key) >= 0:
                        firsts.append(t)
                        lasts.append(t + length)
                length += 1
        for t in repeated_first[earlier:done]:
            lengths[_filter_slot(codes, start[t], end[t])] = 0
    probability = np.zeros((len(firsts), labels), np.float32)
    for i in range(len(first)):
        probability[mention[i], label[i]] = score[i]
    return np.array(firsts), np.array(lasts), probability


@kernel
def _pool_phrases(
    first: Ints, last: Ints, own: Floats, phrase: Ints, phrases: int, short: Ints, tokens: int
) -> Floats:
    """Move each mention's probability towards the mean of its phrase, keeping its own label."""
    mentions, labels = own.shape
    presence, covered = np.zeros(mentions, np.float32), np.zeros(tokens, np.float32)
    for i in range(mentions):
        for label in range(labels):
            presence[i] += own[i, label]
        for t in range(first[i], last[i]):
            covered[t] += presence[i]

    # A likely mention says most about its phrase, and one inside another name says nothing.
    mean, weights = np.zeros((phrases, labels), np.float32), np.zeros(phrases, np.float32)
    for i in range(mentions):
        overlapping_mass = 0.0
        for t in range(first[i], last[i]):
            overlapping_mass = max(overlapping_mass, covered[t] - presence[i])
        weight = (presence[i] + _MIN_WEIGHT) * max(1 - overlapping_mass, 0.01)
        weights[phrase[i]] += weight
        for label in range(labels):
            mean[phrase[i], label] += (own[i, label] - mean[phrase[i], label]) * (
                weight / weights[phrase[i]]
            )

    is_short, i = np.zeros(phrases, np.bool_), 0
    for t in short:
        while first[i] < t or last[i] != t + 1:
            i += 1
        is_short[phrase[i]] = True
        for label in range(labels):
            long_form, before = 0.0, i - 1
            while before >= 0 and first[before] >= t - 1 - _MAX_REPEATED_TOKENS:
                long_form += own[before, label] * (last[before] == t - 1)
                before -= 1
            mean[phrase[i], label] += _LONG_FORM_SHARE * (long_form - mean[phrase[i], label])

    pooled = np.empty_like(own)
    for i in range(mentions):
        of_phrase = total = 0.0
        for label in range(labels):
            of_phrase += mean[phrase[i], label]
            pooled[i, label] = own[i, label] + _MIN_WEIGHT * mean[phrase[i], label]
            total += pooled[i, label]
        share = 1.0 if is_short[phrase[i]] else _PHRASE_SHARE
        scale = min(presence[i] + share * (of_phrase - presence[i]), 1.0) / max(total, 1e-9)
        for label in range(labels):
            pooled[i, label] *= scale
    return pooled


@kernel
def _pool_word_labels(probability: Floats, length: Ints, word: Ints, words: int) -> None:
    """Reweigh each mention's labels, in place, by those of the other mentions with its words."""
    mentions, labels = probability.shape
    own, presence = np.empty_like(probability), np.zeros(mentions, np.float32)
    sums, weights = np.zeros((words, labels), np.float32), np.zeros(words, np.float32)
    done = 0
    for i in range(mentions):
        for label in range(labels):
            presence[i] += probability[i, label]
        for label in range(labels):
            share = probability[i, label] / (presence[i] + 1e-9)
            own[i, label] = np.log(np.float32(share + _LABEL_SMOOTHING))
        for w in word[done : done + length[i]]:
            weights[w] += presence[i]
            for label in range(labels):
                sums[w, label] += presence[i] * own[i, label]
        done += length[i]
    done = 0
    for i in range(mentions):
        for w in word[done : done + length[i]]:
            scale = _WORD_WEIGHT / ((weights[w] + 1e-9) * length[i])
            for label in range(labels):
                own[i, label] += scale * sums[w, label]
        done += length[i]
        total = 0.0
        for label in range(labels):
            own[i, label] = np.exp(own[i, label])
            total += own[i, label]
        for label in range(labels):
            probability[i, label] = presence[i] * own[i, label] / total

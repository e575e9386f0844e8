"""The default committee's CRF teacher. Unlike the student, it may be slow and read other layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from vermeil.arrays import Floats, Hashes, Ints, ranges
from vermeil.compiled.hashing import hash_ranges, hash_strings, number_keys
from vermeil.corpus import Corpus, SpanTable, schemes
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.characters import FOLDED
from vermeil.corpus.sampling import sample_documents
from vermeil.corpus.tokens import Tokens
from vermeil.taggers import TrainingData
from vermeil.taggers.classic.english_pos import english_pos
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.decoding.pooling import labels_are_consistent
from vermeil.taggers.features.templates import Columns, at, ngrams
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.training_data import Examples
from vermeil.workflows.silver.student import NOISY_DATA_SETTINGS, with_repeated_gold

_MAX_SELF_TRAINING_CHARACTERS = 1_200_000
_SELF_TRAINING_EPOCHS = 3
_POS_TEMPLATES = (*at(range(-2, 3), "pos"), *ngrams("pos", 2), *ngrams("pos", 3))
_CONFIDENCE_BINS = (0.8, 0.98)  # The scores of a stacked layer are cut into three levels here.
_MIN_CHUNK_PROBABILITY, _MIN_NAME_PROBABILITY = 0.02, 0.01

_PHRASE_WEIGHT = 0.6  # The share of the evidence for a label that comes from the phrase elsewhere.
_WORD_WEIGHT = 0.6  # The weight of the further evidence from the phrase's words.
_MAX_COUNTED_MENTIONS = 20  # The evidence grows with the fourth root of the mentions, up to this.
_LABEL_SMOOTHING = 0.004
_SHARPNESS = 2.0  # The log odds that a candidate is a mention are multiplied by this.
_MAX_LOG_ODDS_SHIFT = 3.0


@dataclass(eq=False)
class Teacher:
    """A CRF member that knows the raw text's words, and reads other layers as features.

    That is stacking (Wolpert 1992), and `attach_layers` supplies the layers. For chunks it also
    reads POS tags. For names it pools the labels of each phrase across the text, and then does one
    round of self-training on the result.

    Attributes:
        crf: The model, once it is trained.
        span_rate: The gold's spans per token, once it is trained.
        pools_labels: Whether a phrase keeps its label in the gold, once it is trained.
    """

    name: str
    word_features: WordFeatures
    seed: int
    chunking: bool
    crf: CRF | None = None
    span_rate: float = 0.0
    pools_labels: bool = True

    slow = False
    gives_candidates = True

    @property
    def learns(self) -> bool:
        return self.crf is None

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        if (crf := self.crf) is None:
            return self.trained_copy(text, gold).annotate(text, gold)
        return Corpus.concat(self._candidates(crf, batch) for batch in text.batches())

    def trained_copy(self, raw: Corpus, gold: Corpus) -> "Teacher":
        """Return a copy that labels any text without being trained again."""
        crf = self._new_crf().fit(TrainingData(gold))
        span_rate, pools_labels = _spans_per_token(crf.segment(gold)), labels_are_consistent(gold)
        teacher = replace(self, crf=crf, span_rate=span_rate, pools_labels=pools_labels)
        if self.chunking:
            return teacher
        sample = sample_documents(raw, _MAX_SELF_TRAINING_CHARACTERS, self.seed)
        data = with_repeated_gold(gold, teacher._candidates(crf, sample))
        return replace(teacher, crf=self._new_crf(_SELF_TRAINING_EPOCHS).fit(data))

    def _candidates(self, crf: CRF, batch: Corpus) -> Corpus:
        if self.chunking:
            spans = crf.candidates(batch, _MIN_CHUNK_PROBABILITY).spans
        else:
            spans = crf.candidates(batch, _MIN_NAME_PROBABILITY).spans
            spans = sharpen(spans, crf.segment(batch), self.span_rate, self.pools_labels)
        return batch.with_spans(spans, self.name, crf.labels)

    def _new_crf(self, epochs: int | None = None) -> CRF:
        crf = _StackedCRF(self.seed, epochs, self.word_features, settings=NOISY_DATA_SETTINGS)
        # Pooling labels by document would hide the doubts that `_pool_labels` settles.
        crf.pooling = "none" if self.chunking else "spans"
        crf.reads_pos = self.chunking and self.word_features.lexicon is not None
        return crf


class _AttachedLayers(dict[str, object]):
    """Stands in for a document's extra fields, and says where its spans are in other layers."""

    def __init__(self, extras: Mapping[str, Any] | None, tables: Sequence[SpanTable], row: int):
        self.extras, self.tables, self.row = extras, tables, row


def attach_layers(text: Corpus, layers: Sequence[Corpus]) -> Corpus:
    """Return `text` with the layers over it attached to its documents, for a teacher to read.

    They stay with a document when the corpus is sampled, reordered or cut short.
    """
    if not layers:
        return text
    tables = [layer.spans.flattened(np.nan_to_num(layer.spans.score)) for layer in layers]
    extras = [_AttachedLayers(own, tables, row) for row, own in enumerate(text.extras)]
    return replace(text, extras=list(extras))


def detach_layers(text: Corpus) -> Corpus:
    """Undo `attach_layers`."""
    if not (attached := _attachments(text)):
        return text
    return replace(text, extras=[own.extras for own in attached])


def _attachments(text: Corpus) -> list[_AttachedLayers]:
    return [own for own in text.extras if isinstance(own, _AttachedLayers)]


def _attached_spans(text: Corpus) -> list[SpanTable]:
    """Return the spans of each attached layer in the documents of `text`."""
    if not (attached := _attachments(text)):
        return []
    rows = np.array([own.row for own in attached], np.int64)
    tables = [table.take_documents(rows) for table in attached[0].tables]
    return [spans[spans.end <= text.lengths[spans.doc]] for spans in tables]


class _StackedCRF(CRF):
    """A CRF with features from POS tags, and from the layers that are attached to its text."""

    reads_pos = False

    def templates_for(self, examples: Examples) -> Sequence[str]:
        templates = [*super().templates_for(examples), *_POS_TEMPLATES]
        for number in range(len(_attached_spans(examples.tokens.corpus))):
            tag, confidence = _column_names(number)
            templates += [*at([-1, 0, 1], tag), *ngrams(tag, 2, 1), f"{confidence}[0]"]
            others = ("lower[0]", "shape[0]", "pos[0]", "pos[-1]", "pos[1]")
            templates += [f"{tag}[0] {other}" for other in others]
        return templates

    def columns(self, tokens: Tokens) -> Columns:
        columns = {"pos": english_pos().tag_ids(tokens).astype(np.uint64)} if self.reads_pos else {}
        for number, spans in enumerate(_attached_spans(tokens.corpus)):
            tag, confidence = _column_names(number)
            columns[tag], columns[confidence] = _layer_columns(spans, tokens)
        return columns


def _column_names(number: int) -> tuple[str, str]:
    # The names are hashed into the feature keys, so changing them changes seeded results.
    return f"guide{number}", f"sure{number}"


def _layer_columns(spans: SpanTable, tokens: Tokens) -> tuple[Hashes, Hashes]:
    """Return each token's tag in a layer, and that tag combined with the layer's confidence."""
    first, last = tokens.token_ranges(spans)
    rows = np.flatnonzero(first < last)
    role, span = schemes.encode(first[rows], last[rows], rows, len(tokens))
    # A token outside every span has span -1, which picks the value that is appended.
    label = np.append(hash_strings(spans.labels)[spans.label], np.uint64(0))[span]
    level = np.append(np.digitize(np.nan_to_num(spans.score, nan=1), _CONFIDENCE_BINS), 0)[span]
    tag = label + role.astype(np.uint64)
    return tag, tag + np.uint64(8) * level.astype(np.uint64)  # Every role is below 8.


def _spans_per_token(gold: Tokens) -> float:
    """Count for each label only the tokens that were asked about it."""
    counts = gold.corpus.spans.label_counts()
    asked = asked_mask(gold.corpus, gold.start, gold.end, list(counts)).sum(axis=0)
    return float((np.array(list(counts.values())) / np.maximum(asked, 1)).sum())


def sharpen(
    candidates: SpanTable, tokens: Tokens, span_rate: float, pool_labels: bool
) -> SpanTable:
    """Return the candidates with probabilities that give self-training something new to learn.

    The probability that a candidate is a mention at all is shifted towards `span_rate` mentions
    per token, because self-training otherwise finds fewer in each round.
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
    evidence = _pool_labels(own, presence, tokens, first, last) if pool_labels else _SHARPNESS * own
    presence = _shift_towards_total(_SHARPNESS * logit(presence), span_rate * len(tokens))
    probability = softmax(evidence, axis=1) * presence[:, None]
    kept, label = np.nonzero(probability > _MIN_NAME_PROBABILITY)
    return tokens.span_table(
        first[kept], last[kept], label, candidates.labels, probability[kept, label]
    )


def _pool_labels(own: Floats, presence: Floats, tokens: Tokens, first: Ints, last: Ints) -> Floats:
    """Add to each mention's log label shares those of the same phrase and words elsewhere.

    A name tends to keep its label throughout a corpus (Yarowsky 1995).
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
    return evidence + _WORD_WEIGHT * by_word


def _group_means(values: Floats, group: Ints, weight: Floats) -> Floats:
    sums = np.column_stack([np.bincount(group, weight * column) for column in values.T])
    return sums / np.bincount(group, weight)[:, None]


def _shift_towards_total(log_odds: Floats, total: float) -> Floats:
    """Return probabilities whose sum is as near to `total` as a bounded common shift allows."""

    def surplus(shift: float) -> float:
        return expit(log_odds + shift).sum() - total

    limit = _MAX_LOG_ODDS_SHIFT
    if surplus(-limit) * surplus(limit) >= 0:
        return expit(log_odds - limit * np.sign(surplus(0)))
    return expit(log_odds + brentq(surplus, -limit, limit, xtol=0.01))

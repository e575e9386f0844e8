"""The default committee's CRF teacher. Unlike the student, it may be slow and read other layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vermeil.arrays import Hashes
from vermeil.compiled.hashing import hash_strings
from vermeil.corpus import Corpus, SpanTable, schemes
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.sampling import sample_documents
from vermeil.corpus.tokens import Tokens
from vermeil.taggers import TrainingData
from vermeil.taggers.classic.english_pos import english_pos
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.decoding.pooling import labels_are_consistent
from vermeil.taggers.features.templates import Columns, at, ngrams
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.training_data import Examples
from vermeil.workflows.silver.sharpening import MIN_NAME_PROBABILITY, sharpen
from vermeil.workflows.silver.student import NOISY_DATA_SETTINGS, with_repeated_gold

_MAX_SELF_TRAINING_CHARACTERS = 1_200_000
_SELF_TRAINING_EPOCHS = 3
_POS_TEMPLATES = (*at(range(-2, 3), "pos"), *ngrams("pos", 2), *ngrams("pos", 3))
_CONFIDENCE_BINS = (0.8, 0.98)  # The scores of a stacked layer are cut into three levels here.
_MIN_CHUNK_PROBABILITY = 0.02


@dataclass(eq=False)
class Teacher:
    """A CRF member that knows the raw text's words, and reads other layers as features.

    That is stacking (Wolpert 1992), and `attach_layers` supplies the layers. For chunks it also
    reads POS tags. For names it pools the labels of each phrase across the text, and then does one
    round of self-training on the result.

    Attributes:
        crf: The model, once it is trained.
        span_rates: The gold's spans per token for each label, once it is trained.
        pools_labels: Whether a phrase keeps its label in the gold, once it is trained.
    """

    name: str
    word_features: WordFeatures
    seed: int
    chunking: bool
    crf: CRF | None = None
    span_rates: Mapping[str, float] = field(default_factory=dict)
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
        rates, pools_labels = _spans_per_token(crf.segment(gold)), labels_are_consistent(gold)
        teacher = replace(self, crf=crf, span_rates=rates, pools_labels=pools_labels)
        if self.chunking:
            return teacher
        sample = sample_documents(raw, _MAX_SELF_TRAINING_CHARACTERS, self.seed)
        data = with_repeated_gold(gold, teacher._candidates(crf, sample))
        return replace(teacher, crf=self._new_crf(_SELF_TRAINING_EPOCHS).fit(data))

    def _candidates(self, crf: CRF, batch: Corpus) -> Corpus:
        if self.chunking:
            spans = crf.candidates(batch, _MIN_CHUNK_PROBABILITY).spans
        else:
            spans = crf.candidates(batch, MIN_NAME_PROBABILITY).spans
            spans = sharpen(spans, crf.segment(batch), self.span_rates, self.pools_labels)
        return batch.with_spans(spans, self.name, crf.labels)

    def _new_crf(self, epochs: int | None = None) -> CRF:
        crf = _StackedCRF(self.seed, epochs, self.word_features, settings=NOISY_DATA_SETTINGS)
        # Pooling labels by document would hide the doubts that `sharpen` settles.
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


def _spans_per_token(gold: Tokens) -> dict[str, float]:
    """Count for each label only the tokens that were asked about it."""
    counts = gold.corpus.spans.label_counts()
    asked = asked_mask(gold.corpus, gold.start, gold.end, list(counts)).sum(axis=0)
    return {label: counts[label] / max(n, 1) for label, n in zip(counts, asked, strict=True)}

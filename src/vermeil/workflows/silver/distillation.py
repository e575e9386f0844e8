"""The teacher of `encoder=...`: a fine-tuned encoder that labels the most instructive raw text.

gold ─► encoder ─► selected sentences ─► first student ─► the rest of the raw text

The encoder is fine-tuned in stages, each of which continues from the last: on a sample of the
source, on the gold without the held-out fold, and on all the gold. So the estimate comes from an
fully trained encoder that has never seen the fold, at less than the cost of two fine-tunings.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np

from vermeil.arrays import run_numbers
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.asked import region_table
from vermeil.corpus.excerpts import cut
from vermeil.corpus.sampling import random_order, rows_within, sample_documents
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log, muted
from vermeil.members import run_member
from vermeil.members.base import spans_in_documents
from vermeil.members.store import MemberStore, corpus_digest, short_digest
from vermeil.members.taggers import FineTunedEncoder, TaggerMember
from vermeil.settings.selection import SelectSettings
from vermeil.settings.silver import ALL_TOKENS, SilverSettings
from vermeil.taggers import ProbabilisticTagger, TrainingData, storage
from vermeil.taggers.decoding.pooling import labels_are_consistent
from vermeil.taggers.features.hub import choose_model
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.workflows.selection import select_batch
from vermeil.workflows.silver.overlap import SilverInputs, numbered, restrict_layer
from vermeil.workflows.silver.sharpening import sharpen
from vermeil.workflows.silver.student import MAX_STUDENT_CHARACTERS, train_student

ENGLISH_ENCODER, MULTILINGUAL_ENCODER = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"

_LAYER_SHARE = 0.75  # On small gold, the top layers of an encoder add time but no accuracy.
_STAGE_SHARE = 0.5  # The source's stage, and any later one, has this share of the usual epochs.
_MAX_SOURCE_CHARACTERS = 60_000  # The encoder learns from this much of the source.
_FOLD_SHARE = 0.3  # The fold's encoder labels this share of the selected text.
_MAX_FOLD_CHARACTERS = 300_000
# With more gold than this, the encoder's reading of each context beats pooling a name's labels.
_MAX_SPANS_FOR_POOLING = 1000


def choose_encoder(inputs: SilverInputs, settings: SilverSettings) -> FineTunedEncoder:
    """Return the untrained encoder that `settings` names, and download it if it is not here."""
    name = choose_model(str(settings.encoder), inputs.raw, ENGLISH_ENCODER, MULTILINGUAL_ENCODER)
    encoder = FineTunedEncoder(name, seed=settings.seed)
    encoder.tagger.use_device(settings.device)
    return encoder


@dataclass(eq=False)
class _SentenceSelector:
    """Marks the sentences that `select` chooses. As a member, it has its result stored."""

    pool: Corpus  # Unlike the text that a member is given, this says what may be chosen.
    options: SelectSettings
    name = "selection"

    def fingerprint(self) -> str:
        return short_digest(self.options.budget, self.options.seed, corpus_digest(self.pool))

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        chosen = select_batch(numbered(self.pool).batches(), gold, self.options).corpus
        if not len(chosen):
            raise InputError("no sentence fits the budget. Raise `teacher_tokens=...`.")
        parts, rows = region_table(chosen, answered=False), np.array(chosen.ids).astype(np.int64)
        label = np.zeros(len(parts))
        return text.with_spans(
            SpanTable.build(rows[parts.doc], parts.start, parts.end, label, ["selected"])
        )


class _StoredStage(TaggerMember):
    """The encoder after one stage, as a member whose layers are stored under `key`."""

    def __init__(self, tagger: ProbabilisticTagger, name: str, key: str):
        super().__init__(tagger)
        self.name, self.fingerprint = name, key


class EncoderTeacher:
    """A member whose layer is the encoder's on the selected text, and a student's on the rest.

    It is trained in place, by `fold_layers` if there is a fold and then by `fit`.

    Attributes:
        encoder: The fine-tuned encoder.
        labeller: After `fit`, the model for any further text. That is the first student, unless
            the encoder was given all the text.
    """

    learns = gives_candidates = True
    slow = False  # The committee may train it twice, and it stores its own work.

    def __init__(
        self,
        untrained: FineTunedEncoder,
        inputs: SilverInputs,
        word_features: WordFeatures,
        settings: SilverSettings,
        store: Path | None,
    ):
        self.name, self.encoder = untrained.name, untrained.encoder
        self.labeller: ProbabilisticTagger | None = None
        self._raw, self._word_features = inputs.raw, word_features
        self._settings, self._store = settings, store
        self._chunking = settings.is_chunking(inputs.annotated.labels)
        self._key = short_digest(untrained.fingerprint(), _LAYER_SHARE)
        source = restrict_layer(inputs.source, inputs.annotated.labels)
        source = sample_documents(source, _MAX_SOURCE_CHARACTERS, settings.seed)
        self._source = source if len(inputs.gold) and len(source.spans) else source[:0]
        self._training = inputs.gold if len(inputs.gold) else source
        self._is_started = False

    def fingerprint(self) -> str:
        return short_digest(self._key, self._settings.teacher_tokens)

    @cached_property
    def selection(self) -> SpanTable:
        """The parts of the raw text that the encoder labels."""
        raw, seed = self._raw, self._settings.seed
        if self._raw_tokens <= self._budget:
            return SpanTable.build(np.arange(len(raw)), np.zeros(len(raw)), raw.lengths)
        # These are the documents that the final student will learn from.
        rows = np.sort(
            rows_within(random_order(len(raw), seed), raw.lengths, MAX_STUDENT_CHARACTERS)
        )
        options = SelectSettings(budget=self._budget, seed=seed, jobs=self._settings.jobs)
        log.info(f"Selecting {count_noun(self.selected_tokens, 'token')} for the encoder to label.")
        with muted():
            selector = _SentenceSelector(raw[rows], options)
            parts = run_member(selector, raw[rows], self._training, self._store).spans
        return SpanTable.build(rows[parts.doc], parts.start, parts.end).sorted()

    @property
    def _budget(self) -> float:
        tokens = self._settings.teacher_tokens
        return math.inf if tokens == ALL_TOKENS else int(tokens)

    @cached_property
    def _raw_tokens(self) -> int:
        """The number of tokens in the raw text, estimated from its start if it is large."""
        start = next(self._raw.batches())
        return round(len(segment(start)) * self._raw.size / start.size)

    @property
    def selected_tokens(self) -> int:
        return int(min(self._budget, self._raw_tokens))

    def fold_layers(self, training: Corpus, held_out: Corpus) -> tuple[Corpus, Corpus]:
        """Train without `held_out`, and return the layers over the raw text and over it."""
        self._start(has_fold=True)
        log.info(f"Fine-tuning {self.encoder.source} without the held-out gold.")
        self._fine_tune(training, _STAGE_SHARE if len(self._source) else 1.0)
        on_gold = self._label(held_out)
        if not self._settings.estimate:
            return self._raw.unannotated(), on_gold
        sentences = self._most_like(held_out)
        return self._spread(sentences, self._label(cut(self._raw, sentences)), training)[0], on_gold

    def fit(self) -> None:
        """Train on all the gold, and label the raw text."""
        is_continued = self._is_started or len(self._source) > 0
        self._start(has_fold=False)
        log.info(f"Fine-tuning {self.encoder.source} on {self._training.name}.")
        self._fine_tune(self._training, _STAGE_SHARE if is_continued else 1.0)
        selected = cut(self._raw, self.selection)
        log.info(f"Labelling {count_noun(self.selected_tokens, 'token')} with the encoder.")
        self._layer, self.labeller = self._spread(
            self.selection, self._label(selected), self._training
        )
        if self._settings.teacher_tokens == ALL_TOKENS:
            self.labeller = self.encoder

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        if self.labeller is None:
            self.fit()
        assert self.labeller is not None
        return self._layer if text.texts == self._raw.texts else self.labeller.candidates(text)

    def _start(self, has_fold: bool) -> None:
        """Load the encoder, say how long the work will take, and learn from the source."""
        if self._is_started:
            return
        self._is_started, data = True, TrainingData(self._training)
        with muted():
            self.encoder.load_source(data, _LAYER_SHARE)
            tokens = round(self.selected_tokens * (1 + _FOLD_SHARE * has_fold))
            share = 1 + _STAGE_SHARE * (has_fold + (len(self._source) > 0))
            minutes = math.ceil(self.encoder.expected_seconds(data, share, tokens) / 60)
        log.info(
            f"The encoder should take about {count_noun(minutes, 'minute')} on the "
            f"{self.encoder.network_.device.type.upper()}, unless its work is already stored."
        )
        if len(self._source):
            log.info(f"Fine-tuning {self.encoder.source} on a sample of {self._source.name}.")
            self._fine_tune(self._source, _STAGE_SHARE)

    def _fine_tune(self, corpus: Corpus, share: float) -> None:
        """Train for one more stage, or load the result of that from the store."""
        self._key = short_digest(self._key, share, self.encoder.labels, corpus_digest(corpus))
        data = TrainingData(corpus)
        folder = (
            self._store and MemberStore(self._store, self.name, self._key, corpus, []).model_folder
        )
        if folder and folder.exists():
            with suppress(InputError):  # A damaged model is trained again.
                saved = storage.load_state(folder, "tagger", itemgetter("network"))
                self.encoder.network_.load_weights(saved)
                log.info(f"{self.name}: reusing the encoder that was fine-tuned on this gold.")
                return
        with muted():
            _ = data.examples  # The run has already warned of spans that do not fit their tokens.
        self.encoder.train_further(data, share)
        if folder:
            storage.save(self.encoder, folder)

    def _label(self, text: Corpus) -> Corpus:
        stage = _StoredStage(self.encoder, self.name, self._key)
        return run_member(stage, text, text[:0], self._store)

    def _most_like(self, held_out: Corpus) -> SpanTable:
        """Return the share of the selection that has most rare words in common with `held_out`.

        A student's score on a text depends mostly on such sentences. So a fold's student that
        learns from them alone scores nearly as it would with the whole selection.
        """
        selected = cut(self._raw, self.selection)
        tokens, wanted = segment(selected), set(segment(held_out).words)
        rarity = np.array([word in wanted for word in tokens.words]) / tokens.vocabulary.counts
        part = run_numbers(tokens.doc_bounds)
        shared = np.bincount(part, rarity[tokens.vocabulary.ids], len(selected))
        order = np.argsort(-shared / np.maximum(selected.lengths, 1), kind="stable")
        characters = min(math.ceil(_FOLD_SHARE * selected.size), _MAX_FOLD_CHARACTERS)
        return self.selection[np.sort(rows_within(order, selected.lengths, characters))]

    def _spread(
        self, parts: SpanTable, labelled: Corpus, gold: Corpus
    ) -> tuple[Corpus, ProbabilisticTagger]:
        """Train a student on the `labelled` parts. Return a layer over all the raw text, and it.

        With small gold, each name's labels are then pooled across the layer.
        """
        raw = self._raw
        student = train_student(gold, labelled, self._word_features, self._settings.seed)
        guessed = student.candidates(raw).spans
        (start, end), (part_start, part_end) = raw.positions(guessed), raw.positions(parts)
        overlaps = np.searchsorted(part_end, start, "right") < np.searchsorted(part_start, end)
        spans = SpanTable.concat(
            [guessed[~overlaps], spans_in_documents(labelled.spans, parts)], [0, 0]
        )
        layer = raw.with_spans(spans.sorted(), self.name, self.encoder.labels)

        consistent = labels_are_consistent(gold)

        def pooled(batch: Corpus) -> Corpus:
            tokens, found = student.segment(batch), batch.spans
            rates = np.bincount(found.label, found.score, len(found.labels)) / max(len(tokens), 1)
            by_label = dict(zip(found.labels, rates, strict=True))
            return replace(batch, spans=sharpen(found, tokens, by_label, consistent))

        if not self._chunking and len(self._training.spans) <= _MAX_SPANS_FOR_POOLING:
            layer = Corpus.concat(map(pooled, layer.batches(MAX_STUDENT_CHARACTERS)))
        return replace(layer, name=self.name), student

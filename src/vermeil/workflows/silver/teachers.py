"""The committee's own CRFs. Unlike the student they may be slow, and may read other layers."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from vermeil.compiled.hashing import hash_strings
from vermeil.corpus import Corpus, schemes
from vermeil.corpus.segmentation.tokens import Tokens
from vermeil.taggers import TrainingData
from vermeil.taggers.classic.english_pos import english_pos
from vermeil.taggers.crf.tagger import CRF, DEFAULT_SETTINGS, THRESHOLD
from vermeil.taggers.features.templates import Columns, at, ngrams
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.training_data import Examples
from vermeil.workflows.silver.consistency import made_consistent, span_rate
from vermeil.workflows.silver.sampling import sample
from vermeil.workflows.silver.student import teach

# Little or noisy data wants shorter first steps and more dropout.
CAUTIOUS = DEFAULT_SETTINGS._replace(damping=0.1, dropout=0.4)
_SELF_TRAINING_CHARACTERS = 1_200_000
_POS_TEMPLATES = (*at(range(-2, 3), "pos"), *ngrams("pos", 2), *ngrams("pos", 3))


def best_guess(layer: Corpus) -> Corpus:
    """A layer of candidates as the spans that its maker would stand by."""
    likely = layer.spans[layer.spans.score > THRESHOLD]
    return replace(layer, spans=likely.flattened(likely.score))


class Guide:
    """A finished layer, whose spans can be looked up for any of its documents, or the start of one."""

    def __init__(self, layer: Corpus):
        self._spans = layer.spans.flattened(np.nan_to_num(layer.spans.score))
        self._rows = {text: row for row, text in enumerate(layer.texts)}

    def _row(self, text: str) -> int:
        if text in self._rows:
            return self._rows[text]
        return next(row for whole, row in self._rows.items() if whole.startswith(text))

    def columns(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Each token's tag, and its tag together with how sure the layer is."""
        corpus = tokens.corpus
        spans = self._spans.take_documents(np.array(list(map(self._row, corpus.texts)), np.int64))
        spans = spans[spans.end <= corpus.lengths[spans.doc]]
        first, last = tokens.token_ranges(spans)
        rows = np.flatnonzero(first < last)
        role, span = schemes.encode(first[rows], last[rows], rows, len(tokens))
        tag = np.append(hash_strings(spans.labels)[spans.label], np.uint64(0))[span] + role.astype(
            np.uint64
        )
        sureness = np.append(np.digitize(np.nan_to_num(spans.score, nan=1), (0.8, 0.98)), 0)[span]
        return tag, tag + np.uint64(8) * sureness.astype(np.uint64)


class _InformedCRF(CRF):
    def __init__(
        self,
        seed: int,
        word_features: WordFeatures,
        guides: Sequence[Guide],
        with_pos: bool,
        epochs: int | None = None,
    ):
        super().__init__(seed, epochs, word_features, settings=CAUTIOUS)
        self.guides, self.with_pos = guides, with_pos

    def templates_for(self, examples: Examples) -> Sequence[str]:
        templates = [*super().templates_for(examples), *_POS_TEMPLATES]
        for i in range(len(self.guides)):
            templates += [*at([-1, 0, 1], f"guide{i}"), *ngrams(f"guide{i}", 2, 1), f"sure{i}[0]"]
            templates += [
                f"guide{i}[0] {other}"
                for other in ("lower[0]", "shape[0]", "pos[0]", "pos[-1]", "pos[1]")
            ]
        return templates

    def reading(self, guides: Sequence[Guide]) -> "_InformedCRF":
        """The same model with other guides. It shares the memory of words."""
        other = copy(self)
        other.guides, other._word_cache = guides, self._word_cache
        return other

    def columns(self, tokens: Tokens) -> Columns:
        columns = {"pos": english_pos().tag_ids(tokens).astype(np.uint64)} if self.with_pos else {}
        for i, guide in enumerate(self.guides):
            columns[f"guide{i}"], columns[f"sure{i}"] = guide.columns(tokens)
        return columns


@dataclass
class Teacher:
    """A CRF that knows the raw text's words and reads the `guides` as features (stacking).

    For phrase chunks it also reads POS tags. For names it makes its labels consistent across the
    text, learns from the result, and does so once more.
    """

    name: str
    word_features: WordFeatures
    seed: int
    chunking: bool
    guides: Sequence[Guide] = ()
    crf: "_InformedCRF | None" = None  # once fitted
    rate: float = 0.0
    learns, slow, gives_candidates = True, False, True

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        teacher = self if self.crf else self.fitted(text, gold)
        return Corpus.concat(map(teacher._label, text.batches()))

    def fitted(self, text: Corpus, gold: Corpus) -> "Teacher":
        """A copy that labels any text without training again."""
        crf = self._new().fit(TrainingData(gold))
        teacher = replace(self, crf=crf, rate=span_rate(crf.segment(gold)))
        if self.chunking:
            return teacher
        practice = sample(text, _SELF_TRAINING_CHARACTERS, self.seed)
        return replace(teacher, crf=teach(self._new(epochs=3), gold, teacher._label(practice)))

    def _label(self, batch: Corpus) -> Corpus:
        assert self.crf
        crf = self.crf.reading(self.guides)
        spans = crf.candidates(batch, 0.02 if self.chunking else 0.01).spans
        if not self.chunking:
            spans = made_consistent(spans, crf.segment(batch), self.rate)
        return batch.with_spans(spans, self.name, crf.labels)

    def _new(self, epochs: int | None = None) -> _InformedCRF:
        with_pos = self.chunking and self.word_features.lexicon is not None
        return _InformedCRF(self.seed, self.word_features, self.guides, with_pos, epochs)

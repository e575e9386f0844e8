"""The default method: ask a CRF how many spans it expects."""

from dataclasses import replace
from typing import Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.corpus.schemes import BEGIN, SINGLE
from vermeil.corpus.segmentation.tokens import Tokens
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF, PHRASE_TEMPLATES, learn_word_features
from vermeil.taggers.decoding.spans import roles_and_labels
from vermeil.taggers.features.templates import atoms_of
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.model_state import State
from vermeil.workflows.preempting.detector import ANY, Detector, Questions
from vermeil.workflows.units import Units

STUDIED_CHARACTERS = 8_000_000  # of raw text, for what the CRF learns about words
_EPOCHS = 8  # more make a better tagger, but rank sentences little better
# Whether there is any span is an easier question, which half the work per token answers as well.
_LEAN_TEMPLATES = (
    *(t for t in PHRASE_TEMPLATES if len({at for _, at in atoms_of(t)}) == 1 and "vector" not in t),
    "vector[0]",
    "shape[-1] shape[0] shape[1]",
)


def tokens_for(crf: CRF, units: Units) -> Tokens:
    """The text of `units` as the CRF divides it. Given tokens are not worked out twice."""
    corpus = units.corpus
    if len(corpus.tokens) == len(units.tokens) and not crf.conventions.cuts:
        return units.tokens.by_character_where_unspaced()
    return crf.segment(corpus)


def _is_partly_asked(gold: Units, questions: Questions) -> bool:
    """Whether some text was judged for some labels only, which one joint label could not say."""
    judged = gold.judged(questions.labels)
    return bool((judged.any(axis=1) & ~judged.all(axis=1)).any())


def _with_one_label(corpus: Corpus) -> Corpus:
    spans = replace(corpus.spans, label=np.zeros_like(corpus.spans.label), labels=(ANY,))
    asked = [
        own and [replace(r, labels=None) for r in own if r.labels != ()] for own in corpus.asked
    ]
    return replace(corpus, spans=spans, asked=asked)


class Marginals(Detector):
    """The score is the expected number of spans, from the marginals of the default tagger."""

    name = "crf"
    cut = 0.5
    reads_raw = True
    crf_: CRF | None  # None when a fold holds no span at all

    def __init__(self, seed: int = 0, word_features: WordFeatures | None = None):
        self.seed, self.word_features = seed, word_features

    def study(self, gold: Corpus, raw: Corpus) -> None:
        if self.word_features is None:
            data, reader = TrainingData(gold=gold, raw=raw), CRF()
            reader.conventions = data.conventions
            self.word_features = learn_word_features(reader, data, self.seed)

    def fit(self, gold: Units, questions: Questions) -> Self:
        self.questions, self.crf_ = questions, None
        if not gold.corpus.labels:
            return self
        if questions.per_label or _is_partly_asked(gold, questions):
            crf, corpus = CRF(self.seed, _EPOCHS, self.word_features), gold.corpus
        else:
            crf = CRF(self.seed, 2 * _EPOCHS, self.word_features, _LEAN_TEMPLATES)
            corpus = _with_one_label(gold.corpus)
        self.crf_ = crf.fit(TrainingData(corpus))
        return self

    def score(self, units: Units) -> Floats:
        if self.crf_ is None:
            return np.zeros((len(units), len(self.questions.names)))
        tokens = tokens_for(self.crf_, units)
        return self.score_from(units, tokens, self.crf_.marginals(tokens))

    def score_from(self, units: Units, tokens: Tokens, marginals: Floats) -> Floats:
        """The scores, for a caller that already has the CRF's marginals."""
        assert self.crf_ is not None
        role, label = roles_and_labels(len(self.crf_.labels))
        opening = np.flatnonzero(np.isin(role, (BEGIN, SINGLE)))
        names = np.array(self.crf_.labels)[label[opening]]
        groups = [opening]
        if self.questions.per_label:
            groups = [opening[names == name] for name in self.questions.labels]
        nothing = np.zeros(len(tokens), np.float32)
        return np.column_stack(
            [units.totals(tokens, sum((marginals[:, s] for s in own), nothing)) for own in groups]
        )

    def state(self) -> State:
        assert self.crf_ is not None
        return {"crf": self.crf_.state()}

    @classmethod
    def restore(cls, state: State, questions: Questions) -> Self:
        detector = cls()
        detector.questions, detector.crf_ = questions, CRF.restore(state["crf"])
        return detector

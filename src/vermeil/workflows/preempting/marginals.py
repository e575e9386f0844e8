"""The default pre-empting method: the number of spans that a tagger expects in a unit."""

from dataclasses import replace
from typing import Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.corpus.tokens import Tokens
from vermeil.taggers import ProbabilisticTagger, TrainingData
from vermeil.taggers.crf.tagger import CRF, DEFAULT_SETTINGS, PHRASE_TEMPLATES
from vermeil.taggers.decoding.spans import start_probabilities
from vermeil.taggers.features.templates import atoms_of
from vermeil.taggers.model_state import State
from vermeil.taggers.storage import restore_tagger, tagger_state
from vermeil.workflows.preempting.detector import ANY, DetectionTargets, Detector
from vermeil.workflows.units import TextUnits

MAX_RAW_SAMPLE = 8_000_000  # characters of raw text, from which a tagger learns about words
# More epochs make a better tagger, but hardly rank the sentences better.
_EPOCHS, _ANY_SPAN_EPOCHS = 8, 16
# One label has few examples, and a more regularised model ranks its doubtful sentences better.
_PER_LABEL_SETTINGS = DEFAULT_SETTINGS._replace(damping=2.0, dropout=0.5)
# Whether there is any span is an easier question, which half the features answer just as well.
_ANY_SPAN_TEMPLATES = (
    *(t for t in PHRASE_TEMPLATES if len({at for _, at in atoms_of(t)}) == 1 and "vector" not in t),
    "vector[0]",
    "shape[-1] shape[0] shape[1]",
)


def tagger_tokens(tagger: ProbabilisticTagger, units: TextUnits) -> Tokens:
    """Return the tagger's tokens for `units`. Given tokens are reused instead of found again."""
    corpus = units.corpus
    if len(corpus.tokens) == len(units.tokens) and not tagger.conventions.cuts:
        return units.tokens.split_unspaced_words()
    return tagger.segment(corpus)


def _is_partly_asked(gold: TextUnits, targets: DetectionTargets) -> bool:
    """Return whether some text was judged for only some labels, which one label cannot express."""
    judged = gold.is_judged(targets.labels)
    return bool((judged.any(axis=1) & ~judged.all(axis=1)).any())


def _with_one_label(corpus: Corpus) -> Corpus:
    spans = replace(corpus.spans, label=np.zeros_like(corpus.spans.label), labels=(ANY,))
    asked = [
        own and [replace(r, labels=None) for r in own if r.labels != ()] for own in corpus.asked
    ]
    return replace(corpus, spans=spans, asked=asked)


class TaggerDetector(Detector):
    """Scores a unit by the expected number of spans in it, from a tagger's marginals.

    Args:
        seed: The seed of the default tagger.
        tagger: An untrained tagger, which is copied and never changed. The default is a CRF.
    """

    name = "crf"
    own_threshold = 0.5
    uses_raw_text = True
    tagger_: ProbabilisticTagger | None  # It is None if the training fold held no span.

    def __init__(self, seed: int = 0, tagger: ProbabilisticTagger | None = None):
        self.tagger = CRF(seed) if tagger is None else tagger

    @property
    def models(self) -> list[object]:
        return [self, self.tagger]

    @property
    def display_name(self) -> str:
        return self.tagger.name

    @property
    def trained_tagger(self) -> ProbabilisticTagger:
        assert self.tagger_ is not None
        return self.tagger_

    def prepare(self, gold: Corpus, raw: Corpus) -> None:
        self.tagger = self.tagger.prepared(TrainingData(gold=gold, raw=raw))

    def fit(self, gold: TextUnits, targets: DetectionTargets) -> Self:
        self.targets, self.tagger_ = targets, None
        if not gold.corpus.labels:
            return self
        any_span = not (targets.per_label or _is_partly_asked(gold, targets))
        tagger = self.tagger.clone()
        if isinstance(tagger, CRF):  # Whatever its settings leave open is chosen for speed.
            tagger.epochs = tagger.epochs or (_ANY_SPAN_EPOCHS if any_span else _EPOCHS)
            if any_span and tagger.templates == "auto":
                tagger.templates = _ANY_SPAN_TEMPLATES
            if targets.per_label and tagger.settings == DEFAULT_SETTINGS:
                tagger.settings = _PER_LABEL_SETTINGS
        corpus = _with_one_label(gold.corpus) if any_span else gold.corpus
        self.tagger_ = tagger.fit(TrainingData(corpus))
        return self

    def score(self, units: TextUnits) -> Floats:
        if self.tagger_ is None:
            return np.zeros((len(units), len(self.targets.names)))
        tokens = tagger_tokens(self.tagger_, units)
        return self.expected_spans(units, tokens, self.tagger_.marginals(tokens))

    def expected_spans(self, units: TextUnits, tokens: Tokens, marginals: Floats) -> Floats:
        """Return the scores, by summing the marginals of the states that start a span."""
        expected = units.sum_tokens(tokens, start_probabilities(marginals))
        if not self.targets.per_label:
            return np.asarray(expected.sum(axis=1, keepdims=True))
        # A fold's tagger may lack a rare label, which then scores 0.
        by_label = dict(zip(self.trained_tagger.labels, expected.T, strict=True))
        zeros = np.zeros(len(units))
        return np.column_stack([by_label.get(label, zeros) for label in self.targets.labels])

    def state(self) -> State:
        # A state that does not name its tagger is a CRF's, as it has been since format 1.
        tagger = self.trained_tagger
        return {"crf": tagger.state() if tagger.name == CRF.name else tagger_state(tagger)}

    @classmethod
    def restore(cls, state: State, targets: DetectionTargets) -> Self:
        tagger = restore_tagger({"tagger": CRF.name, **state["crf"]})
        if not isinstance(tagger, ProbabilisticTagger):
            raise TypeError(f"the tagger {tagger.name} gives no probabilities")
        detector = cls(tagger=tagger)
        detector.targets, detector.tagger_ = targets, tagger
        return detector

"""The model in the loop: a CRF that is trained afresh on the answers so far."""

import threading
from collections.abc import Iterable

from vermeil.corpus import Corpus, Document, Span, SpanTable
from vermeil.corpus.sampling import Reservoir
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.segmenter import learn_conventions
from vermeil.feedback import muted
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features.lexicon import english_lexicon, is_english
from vermeil.taggers.features.vector_files import load_vectors
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.features.word_statistics import learn_word_statistics
from vermeil.taggers.rules.rule_set import RuleSet
from vermeil.workflows.annotation.items import AnnotationItem, as_sentences

# Word clusters are learnt from this much raw text, which takes about as long as a first answer.
_RAW_CHARACTERS = 4_000_000


class Learner:
    """Trains taggers on some gold and any answers. They share what is learnt from the raw text.

    Attributes:
        model: The tagger that makes the suggestions, or None while there is no span to learn from.
    """

    def __init__(
        self, raw: Reservoir, gold: Corpus, rules: RuleSet | None, vectors: str | None, seed: int
    ):
        self.gold, self._rules, self._seed = gold, rules, seed
        self._text = Corpus.concat([gold.unannotated(), raw.sample(_RAW_CHARACTERS)])
        self._vectors = None if vectors is None else load_vectors(vectors, self._text)
        self.model: CRF | None = None
        self._untrained: CRF | None = None
        self._preparing = threading.Lock()

    def untrained(self) -> CRF:
        """Return a CRF with word features from the raw text. The first call learns them."""
        with self._preparing:
            if self._untrained is None:
                # `CRF.prepared` needs spans, and would guess the language from the first answer.
                crf = CRF(self._seed)
                crf.conventions = learn_conventions(self.gold if len(self.gold) else self._text)
                tokens = crf.segment(self._text)
                crf.word_features = WordFeatures(
                    english_lexicon() if is_english(tokens) else None,
                    learn_word_statistics(tokens, self._seed, len(self.gold)).without_singletons(),
                    self._vectors,
                )
                self._untrained = crf
            return self._untrained

    def train(self, items: Iterable[AnnotationItem]) -> CRF | None:
        """Return a tagger trained on the gold and these answers, or None if they have no span."""
        with muted():
            untrained, corpus = self.untrained(), Corpus.concat([self.gold, as_sentences(items)])
            return untrained.clone().fit(TrainingData(corpus)) if corpus.labels else None

    def predict(self, sentence: Document) -> tuple[Span, ...]:
        """Return the spans that the latest model finds in a sentence, with the rules applied."""
        model, text = self.model, Corpus.of([sentence])
        spans = SpanTable.build() if model is None else model.find_spans(text)
        if self._rules is not None:
            conventions = DEFAULT_CONVENTIONS if model is None else model.conventions
            spans = self._rules.apply(text, spans, conventions)
        return tuple(text.with_spans(spans)[0].spans or ())

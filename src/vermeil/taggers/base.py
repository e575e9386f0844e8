"""What every tagger offers, and the part of it that they share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from vermeil.corpus import Corpus, Span, SpanTable
from vermeil.corpus.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.tokens import Tokens, segment
from vermeil.taggers.examples import TrainingData
from vermeil.taggers.saved import State
from vermeil.taggers.states import Found

SCORE_DECIMALS = 4


class Tagger(ABC):
    """Settings go to the constructor; `fit` learns; `tag` labels any corpus."""

    name: ClassVar[str]
    labels: tuple[str, ...] = ()

    @abstractmethod
    def fit(self, data: TrainingData) -> Self: ...

    @abstractmethod
    def find_spans(self, batch: Corpus) -> SpanTable: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: State) -> Self: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {', '.join(self.labels) or 'no labels yet'}>"

    def tag(self, corpus: Corpus) -> Corpus:
        """The same documents with this tagger's spans, which speak only for its own labels."""
        return Corpus.concat(
            batch.with_spans(self.find_spans(batch), labels=self.labels or None)
            for batch in corpus.batches()
        )

    def __call__(self, text: str) -> list[Span]:
        spans = self.find_spans(Corpus.of_texts([text]))
        columns = (spans.start, spans.end, spans.label, spans.score)
        return [
            Span(start, end, spans.labels[label], None if score != score else score)
            for start, end, label, score in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]


class TokenTagger(Tagger):
    """A tagger of Vermeil's own tokens. It divides raw text as its training data was divided."""

    conventions: Conventions = DEFAULT_CONVENTIONS

    def __init__(self, seed: int = 0):
        self.seed = seed

    @abstractmethod
    def find_in(self, tokens: Tokens) -> Found: ...

    def segment(self, corpus: Corpus) -> Tokens:
        return segment(corpus, self.conventions).by_character_where_unspaced()

    def find_spans(self, batch: Corpus) -> SpanTable:
        tokens = self.segment(batch)
        if not len(tokens):
            return SpanTable.build(labels=self.labels)
        first, last, label, score = self.find_in(tokens)
        spans = tokens.span_table(
            first, last, label, self.labels, score.astype(np.float64).round(SCORE_DECIMALS)
        )
        return _widened_to_given_tokens(batch, spans) if len(batch.tokens) else spans

    def state(self) -> State:
        return {"labels": list(self.labels), "conventions": self.conventions.to_json()}

    @abstractmethod
    def _restore_learnt(self, state: State) -> None: ...

    @classmethod
    def restore(cls, state: State) -> Self:
        tagger = cls()
        tagger.labels = tuple(map(str, state["labels"]))
        tagger.conventions = Conventions.from_json(state["conventions"])
        tagger._restore_learnt(state)
        return tagger


def _widened_to_given_tokens(corpus: Corpus, spans: SpanTable) -> SpanTable:
    """Words of unspaced scripts are tagged by character, but must come out whole."""
    given = Tokens(corpus, *corpus.positions(corpus.tokens), np.zeros(len(corpus.tokens), bool))
    start, end = corpus.positions(spans)
    cuts_start, cuts_end = given.is_inside_token(start), given.is_inside_token(end)
    if not (cuts_start.any() or cuts_end.any()):
        return spans
    start[cuts_start] = given.start[np.searchsorted(given.start, start[cuts_start]) - 1]
    end[cuts_end] = given.end[np.searchsorted(given.start, end[cuts_end]) - 1]
    base = corpus.base[spans.doc]
    return replace(spans, start=start - base, end=end - base).flattened(np.nan_to_num(spans.score))

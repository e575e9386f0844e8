"""The three interfaces of a tagger, each of which extends the one before."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self, overload

import numpy as np

from vermeil.arrays import Floats, Ints
from vermeil.corpus import Corpus, Span, SpanTable
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.sentence_digests import sentence_digests
from vermeil.corpus.tokens import Tokens
from vermeil.errors import UsageError
from vermeil.taggers.decoding.spans import DecoderOutput, TokenSpans, drop_overlaps, state_count
from vermeil.taggers.model_state import State
from vermeil.taggers.rules.rule_set import RuleSet
from vermeil.taggers.training_data import TrainingData

SCORE_DECIMALS = 4
LOWEST_THRESHOLD = 0.01  # The decoder allocates room for 1 / threshold spans at each token.
_SCORE_SCALE = 10.0**SCORE_DECIMALS


class Tagger(ABC):
    """A model that finds labelled spans. Settings go to its constructor, and `fit` trains it.

    Attributes:
        name: The name under which the class is registered and saved.
        labels: The labels that it finds. A trainable tagger has none until it is trained.
        trained_on: The digests of the gold sentences that it learnt from.
        label_thresholds: The lowest score of a span, for the labels that `adjust` set it for.
        user_rules: The rules from `adjust`, which win over the spans that it finds.

    Example:
        >>> tagger = vermeil.train("gold.conll")
        >>> spans = tagger("Ada left Leeds.")
        >>> tagged = tagger.tag(vermeil.read("gold.conll"))
    """

    name: ClassVar[str]
    labels: tuple[str, ...] = ()
    trained_on: Ints = np.zeros(0, np.uint32)
    conventions: Conventions = DEFAULT_CONVENTIONS
    label_thresholds: Mapping[str, float] = {}
    user_rules: RuleSet | None = None

    @abstractmethod
    def fit(self, data: TrainingData) -> Self:
        """Train this tagger and return it."""

    @abstractmethod
    def find_spans(self, batch: Corpus) -> SpanTable:
        """Return the spans in one batch of documents."""

    @abstractmethod
    def state(self) -> State:
        """Return everything that `restore` needs, as JSON values and arrays."""

    @classmethod
    @abstractmethod
    def restore(cls, state: State) -> Self:
        """Rebuild a trained tagger from its state."""

    def use_device(self, device: str | None) -> None:  # noqa: B027
        """Run on a device such as "cpu" or "cuda:1". Only an encoder can use a GPU."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} for {', '.join(self.labels) or 'no labels yet'}>"

    @property
    def output_labels(self) -> tuple[str, ...]:
        """Its own labels, followed by those that only its rules give."""
        if not self.user_rules:
            return self.labels
        return tuple(dict.fromkeys([*self.labels, *self.user_rules.labels]))

    def tag(self, corpus: Corpus | Iterable[Any]) -> Corpus:
        """Return the documents with this tagger's spans, as annotation of its own labels only.

        It takes whatever `Corpus.of` does, such as a list of texts or a data frame.
        """
        return Corpus.concat(
            batch.with_spans(self._predict(batch), labels=self.output_labels or None)
            for batch in Corpus.of(corpus).batches()
        )

    @overload
    def __call__(self, text: str) -> list[Span]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, text: Iterable[Any]) -> list[list[Span]]: ...
    def __call__(self, text: Iterable[Any]) -> list[Span] | list[list[Span]]:
        """Return the spans of a text or, given several texts, the spans of each."""
        if isinstance(text, str):
            return self._predict(Corpus.of_texts([text])).to_spans([text])
        return [list(document.spans or ()) for document in self.tag(text)]

    def _predict(self, batch: Corpus) -> SpanTable:
        spans = above_thresholds(self.find_spans(batch), self.label_thresholds)
        return self._with_rules(batch, spans)

    def _with_rules(self, batch: Corpus, spans: SpanTable) -> SpanTable:
        return self.user_rules.apply(batch, spans, self.conventions) if self.user_rules else spans


class TokenTagger(Tagger):
    """A tagger that labels tokens. It tokenises raw text as its training data was tokenised."""

    def __init__(self, seed: int = 0):
        self.seed = seed

    @abstractmethod
    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        """Return the spans as ranges of tokens. There is at least one token."""

    def _record_training_data(self, data: TrainingData) -> None:
        self.labels, self.conventions = data.labels, data.conventions
        self.trained_on = sentence_digests(data.gold)

    def segment(self, corpus: Corpus) -> Tokens:
        """Return the tokens and sentences that this tagger uses for a corpus."""
        return segment(corpus, self.conventions).split_unspaced_words()

    def find_spans(self, batch: Corpus) -> SpanTable:
        tokens = self.segment(batch)
        if not len(tokens):
            return SpanTable.build(labels=self.labels)
        first, last, label, score = self.find_token_spans(tokens)
        # This gives the same values as `round`, which is slow to call for one short sentence.
        score = np.rint(score.astype(np.float64) * _SCORE_SCALE) / _SCORE_SCALE
        spans = tokens.span_table(first, last, label, self.labels, score)
        if len(batch.tokens) and not self.conventions.overrides_given:
            return _widened_to_given_tokens(batch, spans)
        return spans

    def state(self) -> State:
        state: State = {"labels": list(self.labels), "conventions": self.conventions.to_json()}
        return state | {"trained_on": self.trained_on} if len(self.trained_on) else state

    @abstractmethod
    def _load_state(self, state: State) -> None:
        """Read and validate the part of the state that the subclass added."""

    @classmethod
    def restore(cls, state: State) -> Self:
        tagger = cls()
        tagger.labels = tuple(map(str, state["labels"]))
        tagger.conventions = Conventions.from_json(state["conventions"])
        tagger.trained_on = np.asarray(state.get("trained_on", ()), np.uint32)
        tagger._load_state(state)
        return tagger


class ProbabilisticTagger(TokenTagger):
    """A tagger that gives probabilities for spans and for the states of tokens.

    Workflows that need probabilities should use only this interface. A subclass implements
    `_decode`, by passing potentials for the BIOES states to the shared decoder.

    Attributes:
        threshold: `tag` keeps the spans whose probability is higher, and uses it as their score.
        epochs: The number of passes over the training data, or None to choose it by their size.

    Example:
        >>> tagger, corpus = vermeil.train("gold.conll"), vermeil.read("gold.conll")
        >>> possible = tagger.candidates(corpus, min_probability=0.05)
        >>> uncertainty = 1 - tagger.marginals(tagger.segment(corpus)).max(axis=1)
    """

    threshold: float = 0.4
    epochs: int | None = None

    @abstractmethod
    def _decode(self, tokens: Tokens, output: DecoderOutput) -> None:
        """Fill `output` with `decode_potentials`, or with `decode_sentence` for each sentence."""

    def clone(self, seed: int | None = None, epochs: int | None = None) -> Self:
        """Return a copy with the same settings, which can be trained without changing this one."""
        tagger = copy(self)
        tagger.seed = self.seed if seed is None else seed
        tagger.epochs = epochs or self.epochs
        return tagger

    def prepared(self, data: TrainingData) -> Self:
        """Return a copy that has learnt what it can from the text of `data`, but not its spans.

        Its clones share that work, so the raw text is read once however many folds are trained.
        """
        return self.clone()

    def candidates(self, corpus: Corpus, min_probability: float = 0.02) -> Corpus:
        """Return the documents with every span above `min_probability`, including overlaps."""

        def with_candidates(batch: Corpus) -> Corpus:
            tokens = self.segment(batch)
            output = self._infer(tokens, min_probability)
            first, last, label, score = output.spans.head(output.span_count[0])
            spans = tokens.span_table(first, last, label, self.labels, score)
            return batch.with_spans(self._with_rules(batch, spans), labels=self.output_labels)

        return Corpus.concat(map(with_candidates, Corpus.of(corpus).batches()))

    def marginals(self, tokens: Tokens) -> Floats:
        """Return the probability of each BIOES state at each of the tokens from `segment`.

        Column 0 is outside, and `roles_and_labels` describes all the columns.
        """
        output = self._infer(tokens, min_probability=1.0, with_marginals=True)
        return output.marginals[:, : state_count(len(self.labels))]

    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        if not self.label_thresholds:
            output = self._infer(tokens, self.threshold)
        else:
            own = np.array([self.label_thresholds.get(n, self.threshold) for n in self.labels])
            output = self._infer(tokens, max(float(own.min()), LOWEST_THRESHOLD))
            # This comes first, so that a span below its threshold displaces no other.
            found = output.spans.head(output.span_count[0])
            rows = np.flatnonzero(found.score > own[found.label])
            for column in output.spans:
                column[: len(rows)] = column[rows]
            output.span_count[0] = len(rows)
        return output.spans.head(drop_overlaps(*output.spans, output.span_count[0]))

    def _infer(
        self, tokens: Tokens, min_probability: float, with_marginals: bool = False
    ) -> DecoderOutput:
        if not 0 < min_probability <= 1:
            raise UsageError(
                f"A span's minimum probability is {min_probability}. Give one above 0 and up to 1."
            )
        output = DecoderOutput.allocate(
            len(tokens), len(self.labels), min_probability, with_marginals
        )
        if len(tokens):
            self._decode(tokens, output)
        return output


def above_thresholds(spans: SpanTable, thresholds: Mapping[str, float]) -> SpanTable:
    """Return the spans whose score reaches the threshold of their label, if it has one."""
    if not thresholds:
        return spans
    if len(spans) and np.isnan(spans.score).all():
        raise UsageError("This tagger gives its spans no score, so `threshold=...` cannot be used.")
    lowest = np.array([thresholds.get(label, -np.inf) for label in spans.labels])
    return spans[~(spans.score < lowest[spans.label])]


def _widened_to_given_tokens(corpus: Corpus, spans: SpanTable) -> SpanTable:
    """Widen spans to the corpus's own tokens, since unspaced scripts are tagged by character."""
    given = Tokens(corpus, *corpus.positions(corpus.tokens), np.zeros(len(corpus.tokens), bool))
    start, end = corpus.positions(spans)
    cuts_start, cuts_end = given.is_inside_token(start), given.is_inside_token(end)
    if not (cuts_start.any() or cuts_end.any()):
        return spans
    start[cuts_start] = given.start[np.searchsorted(given.start, start[cuts_start]) - 1]
    end[cuts_end] = given.end[np.searchsorted(given.start, end[cuts_end]) - 1]
    base = corpus.base[spans.doc]
    return replace(spans, start=start - base, end=end - base).flattened(np.nan_to_num(spans.score))

"""The default tagger, a linear-chain CRF, and its feature templates."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.compiled import inlined, kernel
from vermeil.compiled.simd import LANES, aligned_empty, padded
from vermeil.corpus import Corpus
from vermeil.corpus.characters import UPPER
from vermeil.corpus.tokens import Tokens
from vermeil.errors import UsageError
from vermeil.files.output import PathName
from vermeil.taggers.base import ProbabilisticTagger
from vermeil.taggers.crf.screening import bound_log_odds, next_stretch, transition_gains
from vermeil.taggers.crf.state_groups import grouped_width, score_states
from vermeil.taggers.crf.training import TrainingSettings, train_crf, weight_columns
from vermeil.taggers.crf.weights import prune, restore_weights, weights_state
from vermeil.taggers.decoding.lattice import (
    new_lattice,
    set_potentials,
    state_mask,
)
from vermeil.taggers.decoding.pooling import (
    MIN_CANDIDATE_PROBABILITY,
    labels_are_consistent,
    pool_in_documents,
)
from vermeil.taggers.decoding.spans import (
    DecoderOutput,
    decode_sentence,
    legal_transitions,
    roles_and_labels,
    state_count,
)
from vermeil.taggers.features.feature_set import FeatureSet
from vermeil.taggers.features.lexicon import english_lexicon, is_english
from vermeil.taggers.features.scorer import Scorer, WordCache, new_score_buffer, score_sentence
from vermeil.taggers.features.templates import Columns, at
from vermeil.taggers.features.vector_files import load_vectors
from vermeil.taggers.features.vectors import PIECE_TEMPLATES, WordVectors
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.features.word_statistics import MAX_RAW_CHARACTERS, learn_word_statistics
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.training_data import Examples, TrainingData

NAME_TEMPLATES = (
    *at([0], "word", "pattern", "length", "head", "tail"),
    *at([0], "tag_listed", "tag_lower shape", "tag_title shape"),
    *at([0], "prefix1", "prefix2", "prefix3", "prefix4", "prefix5"),
    *at([0], "suffix1", "suffix2", "suffix4", "suffix5"),
    *at([0], "capitals shape", "cluster64 shape"),
    *at([-1, 0, 1], "suffix3", "tag_class", "capitals", "cluster16", "cluster256", "vector"),
    *at([-2, -1, 0, 1, 2], "lower", "shape", "tag", "cluster64"),
    *PIECE_TEMPLATES,
    "lower[-1] lower[0]",
    "lower[0] lower[1]",
    "shape[-1] shape[0] shape[1]",
    "lower[-1] shape[0]",
    "shape[0] lower[1]",
    "lower[-2] lower[-1]",
    "lower[1] lower[2]",
    "lower[-1] lower[1]",
    "lower[-2] shape[-1] shape[0]",
    "shape[0] shape[1] lower[2]",
)
# POS n-grams help to find phrases, but for capitalised names they only cost time.
PHRASE_TEMPLATES = (*NAME_TEMPLATES, "tag[-1] tag[0]", "tag[0] tag[1]", "tag[-1] tag[0] tag[1]")
TEMPLATE_SETS = {"names": NAME_TEMPLATES, "phrases": PHRASE_TEMPLATES}
DEFAULT_SETTINGS = TrainingSettings(rate=0.06, margin=2.0, dropout=0.3, damping=0.01)
POOLING = ("none", "spans", "labels")
THRESHOLD = ProbabilisticTagger.threshold

_CAPITALISED_SHARE_OF_NAMES = 2 / 3
_MAX_NAME_COVERAGE = 0.45  # Spans that cover more of the tokens are chunks, not names.
_FEW_LABELS, _MANY_LABELS = 4, 32
# By default the number of epochs is _EPOCH_SCALE / sqrt(tokens), kept within _EPOCH_RANGE.
_EPOCH_SCALE, _EPOCH_RANGE = 3700, (3, 30)


def learn_word_features(tagger: "CRF", data: TrainingData, seed: int) -> WordFeatures:
    """Build the word features for `data`, with its text divided as `tagger` divides it.

    They include the English lexicon if the text is English, statistics of any raw text, and the
    tagger's pretrained vectors.
    """
    tokens, statistics, pretrained = data.examples.tokens, None, tagger.vectors
    if not isinstance(pretrained, WordVectors | None):
        pretrained = load_vectors(pretrained, tokens.corpus)
    if len(data.raw):
        raw = next(data.raw.batches(MAX_RAW_CHARACTERS))
        text = Corpus.concat([data.gold.unannotated(), raw.unannotated()])
        learnt = learn_word_statistics(tagger.segment(text), seed, len(data.gold))
        statistics = learnt.without_singletons()
    return WordFeatures(english_lexicon() if is_english(tokens) else None, statistics, pretrained)


def choose_template_set(examples: Examples) -> str:
    """Return "names" if most of the tokens in spans are capitalised, and otherwise "phrases"."""
    tokens = examples.tokens
    initials = tokens.corpus.kinds[tokens.start[examples.state > 0]]
    capitalised = np.count_nonzero(initials == UPPER)
    return "names" if capitalised > _CAPITALISED_SHARE_OF_NAMES * len(initials) else "phrases"


def has_chunks(examples: Examples) -> bool:
    """Return whether spans cover much of the text. Each label counts only where it was asked about."""
    label = roles_and_labels(len(examples.labels))[1][examples.state]
    marked = np.bincount(label[label >= 0], minlength=len(examples.labels))
    asked = np.maximum(np.count_nonzero(examples.asked, axis=0), np.maximum(marked, 1))
    return bool((marked / asked).sum() > _MAX_NAME_COVERAGE)


def uses_grouped_weights(examples: Examples) -> bool:
    """Return whether the states should have no weights of their own, which is faster.

    Names with a few labels lose no accuracy by it. Chunks and richer schemes lose up to a point of
    F1, so their states have weights unless there are too many to afford them.
    """
    labels = len(examples.labels)
    return labels > _MANY_LABELS or (labels <= _FEW_LABELS and not has_chunks(examples))


def choose_pooling(data: TrainingData) -> str:
    """Return the kind of pooling that suits the annotation. Chunks depend on their sentence."""
    if has_chunks(data.examples):
        return "none"
    return "labels" if labels_are_consistent(data.gold) else "spans"


class CRF(ProbabilisticTagger):
    """A linear-chain conditional random field (Lafferty, McCallum and Pereira 2001).

    Args:
        seed: The seed for the order of the sentences, for dropout and for word clusters.
        epochs: The number of passes over the data. By default it falls from 30 to 3 as they grow.
        word_features: The word features. By default they are learnt from the training data.
        templates: A list of feature templates, or the name of a built-in set. "phrases" is
            "names" plus POS n-grams, and "auto" lets `choose_template_set` pick one of the two.
        settings: The hyperparameters of training.
        threshold: `tag` keeps the spans whose probability is higher than this.
        pooling: What the mentions of a phrase in one document share: "none", "spans" for the
            evidence that they are spans, or "labels" for their labels too. With "auto", a model
            that has word vectors uses `choose_pooling`, and any other is left as fast as it can be.
        vectors: Pretrained vectors for the word features that are learnt: "auto", an encoder's
            hub name or folder, or a text file of word vectors.

    Example:
        >>> crf = CRF(templates="names").fit(TrainingData(vermeil.read("gold.conll")))
        >>> spans = crf("Ada left Leeds.")
    """

    name = "crf"
    features_: FeatureSet
    weights_: Floats
    grouped_: bool  # Whether `weights_` has grouped rows, or else a column for each state.
    transitions_: Floats
    pooling_: str

    def __init__(
        self,
        seed: int = 0,
        epochs: int | None = None,
        word_features: WordFeatures | None = None,
        templates: Sequence[str] | str = "auto",
        settings: TrainingSettings = DEFAULT_SETTINGS,
        threshold: float = THRESHOLD,
        pooling: str = "auto",
        vectors: PathName | WordVectors | None = None,
    ):
        if pooling not in ("auto", *POOLING):
            raise UsageError.unknown("kind of pooling", pooling, ["auto", *POOLING])
        if isinstance(templates, str) and templates not in ("auto", *TEMPLATE_SETS):
            raise UsageError.unknown("template set", templates, ["auto", *TEMPLATE_SETS])
        super().__init__(seed)
        self.epochs, self.word_features = epochs, word_features
        self.templates, self.settings, self.threshold = templates, settings, threshold
        self.pooling, self.vectors = pooling, vectors

    def templates_for(self, examples: Examples) -> Sequence[str]:
        """Return the templates to train with. A subclass may add some."""
        chosen = choose_template_set(examples) if self.templates == "auto" else self.templates
        return TEMPLATE_SETS[chosen] if isinstance(chosen, str) else chosen

    def columns(self, tokens: Tokens) -> Columns:
        """Return attributes of each token for the templates to read. A subclass may add some."""
        return {}

    def prepared(self, data: TrainingData) -> Self:
        tagger = self.clone()
        tagger.conventions = data.conventions
        tagger.word_features = self.word_features or learn_word_features(tagger, data, self.seed)
        return tagger

    def fit(self, data: TrainingData) -> Self:
        self._record_training_data(data)
        examples, tokens = data.examples, data.examples.tokens
        word_features = self.word_features or learn_word_features(self, data, self.seed)
        self.grouped_, settings = uses_grouped_weights(examples), self.settings
        if len(self.labels) > _MANY_LABELS:
            # Each label is seldom seen, yet must rise above all the others, so steps are longer.
            settings = settings._replace(rate=settings.rate * (len(self.labels) / 16) ** (1 / 3))
        width = weight_columns(len(self.labels), self.grouped_)
        feature_set, features = FeatureSet.learn(
            self.templates_for(examples), word_features, tokens, width, self.columns(tokens)
        )
        epochs = self.epochs or int(np.clip(_EPOCH_SCALE / np.sqrt(len(tokens)), *_EPOCH_RANGE))
        weights, self.transitions_ = train_crf(
            features,
            len(feature_set.keys),
            examples,
            settings,
            epochs,
            self.seed,
            self.grouped_,
        )
        # Tagging uses every feature, so the weights are scaled to make up for dropout.
        scale = 1.0 - settings.dropout
        kept, self.weights_ = prune(weights, len(self.labels), self.grouped_, scale)
        self.features_ = feature_set.subset(kept)
        self.pooling_ = self.pooling
        if self.pooling == "auto":
            self.pooling_ = choose_pooling(data) if word_features.dimensions else "none"
        for cached in ("_word_cache", "_transition_gains"):
            self.__dict__.pop(cached, None)
        return self

    @cached_property
    def _word_cache(self) -> WordCache:
        if self.grouped_:
            return WordCache(self.features_, self.weights_)
        # Only differences between states matter, so the last state's weights are subtracted from
        # the others and dropped. Fewer SIMD vectors are then needed for a row.
        last = state_count(len(self.labels)) - 1
        matrix = aligned_empty(len(self.weights_), padded(last))
        np.subtract(self.weights_[:, : padded(last)], self.weights_[:, last, None], out=matrix)
        return WordCache(self.features_, matrix)

    @cached_property
    def _transition_gains(self) -> Floats:
        return transition_gains(self.transitions_, self.grouped_)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not isinstance(value, WordCache)}

    def _decode(self, tokens: Tokens, output: DecoderOutput) -> None:
        scorer = self._word_cache.scorer(tokens, self.columns(tokens))
        _score_and_decode(scorer, self.grouped_, self.transitions_, self._transition_gains, output)

    def _infer(
        self, tokens: Tokens, min_probability: float, with_marginals: bool = False
    ) -> DecoderOutput:
        if self.pooling_ == "none" or with_marginals or not len(tokens) or min_probability > 1:
            return super()._infer(tokens, min_probability, with_marginals)
        output = super()._infer(tokens, min(min_probability, MIN_CANDIDATE_PROBABILITY))
        candidates, pool_labels = output.spans.head(output.span_count[0]), self.pooling_ == "labels"
        mentions = pool_in_documents(candidates, tokens, len(self.labels), pool_labels)
        spans = mentions.spans(min_probability)
        return output._replace(spans=spans, span_count=np.array([len(spans.first)]))

    def state(self) -> State:
        return super().state() | {
            "features": self.features_.state(),
            "weights": weights_state(self.weights_),
            "grouped": self.grouped_,
            "chain": self.transitions_,
            "threshold": self.threshold,
            "pooling": self.pooling_,
        }

    def _load_state(self, state: State) -> None:
        self.threshold = float(state["threshold"])
        self.pooling_ = state.get("pooling", "none")
        require_valid(self.pooling_ in POOLING)
        self.features_ = FeatureSet.restore(state["features"])
        self.grouped_ = bool(state.get("grouped"))
        self.transitions_ = np.asarray(state["chain"], np.float32)
        # The decoder allocates room for 1 / threshold spans at each token.
        require_valid(self.labels and len(self.features_.keys) and 0.01 <= self.threshold <= 1)
        legal = legal_transitions(*roles_and_labels(len(self.labels)))
        require_valid(np.array_equal(self.transitions_ > 0, legal > 0))
        width = grouped_width(len(self.labels)) if self.grouped_ else legal.shape[1]
        self.weights_ = restore_weights(state["weights"], len(self.features_.keys), width)


@kernel
def _score_and_decode(
    scorer: Scorer, grouped: bool, transitions: Floats, gains: Floats, output: DecoderOutput
) -> None:
    bounds, width = scorer.batch.sentence_bounds, transitions.shape[1]
    is_state, lattice = state_mask(len(transitions) - 2, width), new_lattice(bounds, width)
    buffer = new_score_buffer(scorer, gains.shape[1])
    odds = np.empty((len(lattice.potential), LANES), np.float32)
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        row = score_sentence(scorer, buffer, sentence)
        bound_log_odds(buffer.scores[row:], grouped, length, gains, odds)
        start, end = next_stretch(odds, 0, length, output)
        while start < end:
            scores = buffer.scores[row + start :]
            _fill_potentials(scores, grouped, end - start, is_state, lattice.potential)
            decode_sentence(lattice, transitions, first + start, end - start, output)
            start, end = next_stretch(odds, end, length, output)


@inlined
def _fill_potentials(
    scores: Floats, grouped: bool, length: int, is_state: Floats, potential: Floats
) -> None:
    for t in range(length if grouped else 0):
        score_states(scores, t, potential, t)
    for t in range(length):
        set_potentials(potential, t, potential if grouped else scores, t, is_state, 0)

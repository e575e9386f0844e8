"""The default tagger: a linear-chain CRF (Lafferty, McCallum and Pereira 2001)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from vermeil.arrays import Floats
from vermeil.compiled import kernel
from vermeil.compiled.simd import LANES, aligned_empty, load, padded, store
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.characters import UPPER
from vermeil.corpus.tokens import Tokens
from vermeil.taggers import crf_training
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.examples import Examples, TrainingData
from vermeil.taggers.features import FeatureSet
from vermeil.taggers.lattice import (
    FLOOR,
    backward,
    forward,
    new_lattice,
    real_states,
    set_potentials,
)
from vermeil.taggers.memory import WordMemory
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.scorer import Scorer, new_run, score_sentence
from vermeil.taggers.states import (
    Found,
    finished,
    legal_chain,
    new_found,
    probable_spans,
    roles_and_labels,
)
from vermeil.taggers.templates import Columns, at
from vermeil.taggers.words.knowledge import WordKnowledge
from vermeil.taggers.words.lexicon import english_lexicon, is_english
from vermeil.taggers.words.usage import MOST_CHARACTERS, learn_usage

NAME_TEMPLATES = (
    *at(
        [0],
        "word",
        "pattern",
        "length",
        "head",
        "tail",
        "tag_listed",
        "tag_lower shape",
        "tag_title shape",
    ),
    *at(
        [0],
        "prefix1",
        "prefix2",
        "prefix3",
        "prefix4",
        "prefix5",
        "suffix1",
        "suffix2",
        "suffix4",
        "suffix5",
    ),
    *at([0], "capitals shape", "cluster64 shape"),
    *at([-1, 0, 1], "suffix3", "tag_class", "capitals", "cluster16", "cluster256", "vector"),
    *at([-2, -1, 0, 1, 2], "lower", "shape", "tag", "cluster64"),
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
# Runs of POS tags help to find phrases. For capitalised names they only cost time.
TEMPLATES = (*NAME_TEMPLATES, "tag[-1] tag[0]", "tag[0] tag[1]", "tag[-1] tag[0] tag[1]")
_CAPITALS_OF_NAMES = 2 / 3  # of the words in spans
SETTINGS = crf_training.Settings(rate=0.06, margin=2.0, dropout=0.3, damping=0.01)
THRESHOLD = 0.4
_SMALLEST_RANGE = 0.1  # a feature whose weights differ by less is not worth keeping


def learn_knowledge(tagger: TokenTagger, data: TrainingData, seed: int) -> WordKnowledge:
    """The English lexicon if the text is English, and what the raw text shows if there is any."""
    tokens = data.examples.tokens
    usage = None
    if len(data.raw):
        text = Corpus.concat(
            [data.gold.unannotated(), next(data.raw.batches(MOST_CHARACTERS)).unannotated()]
        )
        usage = learn_usage(tagger.segment(text), seed).for_unseen_text()
    return WordKnowledge(english_lexicon() if is_english(tokens) else None, usage)


class CRF(TokenTagger):
    """Finds the spans whose probability exceeds `threshold`, which is also their score.

    `knowledge` saves learning from the same raw text again. `epochs` by default falls from 30 to 3
    as the data grows.
    """

    name = "crf"
    features_: FeatureSet
    weights_: Floats
    chain_: Floats

    def __init__(
        self,
        seed: int = 0,
        epochs: int | None = None,
        knowledge: WordKnowledge | None = None,
        templates: Sequence[str] | None = None,
        settings: crf_training.Settings = SETTINGS,
        threshold: float = THRESHOLD,
    ):
        super().__init__(seed)
        self.epochs, self.knowledge = epochs, knowledge
        self.templates, self.settings, self.threshold = templates, settings, threshold

    def templates_for(self, examples: Examples) -> Sequence[str]:
        """Those given, or else the ones that suit the spans. A subclass may add some."""
        if self.templates:
            return self.templates
        tokens = examples.tokens
        kinds = tokens.corpus.kinds[tokens.start[examples.state > 0]]
        are_names = np.count_nonzero(kinds == UPPER) > _CAPITALS_OF_NAMES * len(kinds)
        return NAME_TEMPLATES if are_names else TEMPLATES

    def columns(self, tokens: Tokens) -> Columns:
        """Per-token inputs for the templates. A subclass may add some."""
        return {}

    def fit(self, data: TrainingData) -> Self:
        self.labels, self.conventions = data.labels, data.conventions
        examples = data.examples
        tokens, width = examples.tokens, crf_training.weight_columns(len(self.labels))
        knowledge = self.knowledge or learn_knowledge(self, data, self.seed)
        feature_set, features = FeatureSet.learn(
            self.templates_for(examples), knowledge, tokens, width, self.columns(tokens)
        )
        epochs = self.epochs or int(np.clip(3000 / np.sqrt(len(tokens)), 3, 30))
        weights, spread, self.chain_ = crf_training.train(
            features, len(feature_set.keys), examples, self.settings, epochs, self.seed
        )
        kept_share = np.float32(1 - self.settings.dropout)
        matters = spread * kept_share > _SMALLEST_RANGE
        matters[0] = True
        self.features_, self.weights_ = feature_set.keeping(matters), weights[matters]
        self.weights_ *= kept_share
        self.__dict__.pop("_memory", None)
        return self

    @cached_property
    def _memory(self) -> WordMemory:
        # Only the differences between states matter. Without the last, rows fill whole vectors.
        last = 4 * len(self.labels)
        matrix = aligned_empty(len(self.weights_), padded(last))
        np.subtract(self.weights_[:, : padded(last)], self.weights_[:, last, None], out=matrix)
        return WordMemory(self.features_, matrix)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_memory"}

    def find_in(self, tokens: Tokens) -> Found:
        return self._decode(tokens, self.threshold, overlapping=False)[0]

    def candidates(self, corpus: Corpus, least: float = 0.02) -> Corpus:
        """Like `tag`, with every span whose probability exceeds `least`, overlapping or not."""

        def found_in(batch: Corpus) -> SpanTable:
            tokens = self.segment(batch)
            first, last, label, score = self._decode(tokens, least, overlapping=True)[0]
            return tokens.span_table(first, last, label, self.labels, score)

        return Corpus.concat(batch.with_spans(found_in(batch)) for batch in corpus.batches())

    def marginals(self, tokens: Tokens) -> Floats:
        """The probability of each state (see `states`) at each token. Segment with `self.segment`."""
        return self._decode(tokens, 1.0, overlapping=False, with_marginals=True)[1][
            :, : 1 + 4 * len(self.labels)
        ]

    def _decode(
        self, tokens: Tokens, least: float, overlapping: bool, with_marginals: bool = False
    ) -> tuple[Found, Floats]:
        scorer = self._memory.scorer(tokens, self.columns(tokens))
        marginals = np.zeros((len(tokens) * with_marginals, self.chain_.shape[1]), np.float32)
        return _decode(scorer, self.chain_, least, overlapping, marginals), marginals

    def state(self) -> State:
        learnt = {
            "features": self.features_.state(),
            "weights": self.weights_,
            "chain": self.chain_,
        }
        return {**super().state(), **learnt, "threshold": self.threshold}

    def _restore_learnt(self, state: State) -> None:
        self.threshold, self.features_ = (
            float(state["threshold"]),
            FeatureSet.restore(state["features"]),
        )
        self.weights_, self.chain_ = (
            np.asarray(state[name], np.float32) for name in ("weights", "chain")
        )
        require_valid(self.labels)
        legal = legal_chain(*roles_and_labels(len(self.labels)))
        require_valid(np.array_equal(self.chain_ > 0, legal > 0) and 0.01 <= self.threshold <= 1)
        require_valid(
            len(self.weights_) and self.weights_.shape == (len(self.features_.keys), legal.shape[1])
        )


@kernel
def _decode(
    scorer: Scorer, chain: Floats, least: float, overlapping: bool, marginals: Floats
) -> Found:
    bounds, width = scorer.layout.sentence_bounds, chain.shape[1]
    real, run = real_states(len(chain) - 2, width), new_run(scorer, width)
    lattice, found, count = new_lattice(bounds, width), new_found(bounds[-1], least), 0
    for sentence in range(len(bounds) - 1):
        first, length = bounds[sentence], bounds[sentence + 1] - bounds[sentence]
        row = score_sentence(scorer, run, sentence)
        for t in range(length):
            set_potentials(lattice.potential, t, run.scores, row + t, real, 0)
        if forward(lattice, chain, length, FLOOR):
            backward(lattice, chain, length)
            count = probable_spans(lattice, chain, length, least, first, found, count)
            for t in range(length if len(marginals) else 0):
                for k in range(0, width, LANES):
                    store(marginals, first + t, k, load(lattice.marginal, t, k))
    return finished(found, count, overlapping)

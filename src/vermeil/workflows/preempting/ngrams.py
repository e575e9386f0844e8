"""The classifiers of Derczynski and Bontcheva (2015): maximum entropy and SVMs.

Their features are the presence of n-grams of characters, compressed word shapes and tokens.
"""

import re
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes, Ints, ranges, run_numbers
from vermeil.compiled.hashing import (
    build_table,
    decode_code_points,
    find_all,
    hash_strings,
    number_keys,
)
from vermeil.corpus.characters import DIGIT, LOWER, MARK, SPACE, UNCASED, UNSPACED, UPPER
from vermeil.errors import UsageError
from vermeil.settings.selection import MAX_LISTED_FEATURES
from vermeil.taggers.model_state import State, require_valid
from vermeil.workflows.preempting.detector import DetectionTargets, Detector
from vermeil.workflows.units import TextUnits

GROUPS = ("character", "shape", "token")
LENGTHS = (1, 2, 3)

_SHAPE_OF = np.full(256, ord("."), np.uint32)
_SHAPE_OF[[LOWER, UPPER, DIGIT, UNCASED, UNSPACED, MARK]] = list(map(ord, "xX0cc~"))
_SHAPE_OF[SPACE] = ord("_")
_RUN = re.compile(r"(.)\1+")
# These mix the hashes of an n-gram's symbols. Saved pre-empters hold the resulting keys.
_HASH_MULTIPLIER, _HASH_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class WeightedNgram(NamedTuple):
    group: str
    value: str
    weight: float


class SymbolSequences(NamedTuple):
    """The units as sequences of characters, word shapes or words."""

    ids: Ints
    names: Sequence[str]
    unit: Ints
    separator: str


class Ngrams(NamedTuple):
    """Every n-gram of one group and length."""

    group: str
    length: int
    symbols: SymbolSequences
    first: Ints  # where each starts in `symbols`
    keys: Hashes

    def name(self, gram: int) -> str:
        symbols, first = self.symbols, self.first[gram]
        ids = symbols.ids[first : first + self.length].tolist()
        return symbols.separator.join([symbols.names[i] for i in ids])


def _check_features(groups: Sequence[str], lengths: Sequence[int]) -> None:
    for group in groups:
        if group not in GROUPS:
            raise UsageError.unknown("feature group", group, GROUPS)
    if not groups or not lengths or not set(lengths) <= set(LENGTHS):
        raise UsageError("Keep at least one feature group, and one n-gram length of 1, 2 and 3.")


def _symbols(units: TextUnits, group: str) -> SymbolSequences:
    tokens, corpus = units.tokens, units.corpus
    if group == "character":
        codes = corpus.codes[ranges(units.start, units.end)]
        occurs = np.bincount(codes) > 0
        unit = np.repeat(np.arange(len(units)), units.end - units.start)
        return SymbolSequences(
            (np.cumsum(occurs) - 1)[codes],
            decode_code_points(np.flatnonzero(occurs).astype(np.uint32)),
            unit,
            "",
        )
    words, names = tokens.vocabulary, tokens.words
    if group == "shape":
        shapes = decode_code_points(_SHAPE_OF[corpus.kinds])
        bounds = zip(words.start.tolist(), words.end.tolist(), strict=True)
        lines = "\n".join([shapes[start:end].replace("~", "") for start, end in bounds])
        names = _RUN.sub(r"\1", lines).split("\n")
    return SymbolSequences(words.ids, names, run_numbers(units.bounds), " ")


def extract_ngrams(
    units: TextUnits, groups: Sequence[str], lengths: Sequence[int]
) -> Iterator[Ngrams]:
    for group in groups:
        symbols = _symbols(units, group)
        hashes = hash_strings(symbols.names)[symbols.ids]
        keys = np.full(len(hashes) + 1, hash_strings([group])[0])
        for length in range(1, max(lengths) + 1):
            keys = (keys[:-1] ^ hashes[length - 1 :]) * _HASH_MULTIPLIER
            keys ^= keys >> _HASH_SHIFT
            if length in lengths:
                first = np.flatnonzero(symbols.unit[: len(keys)] == symbols.unit[length - 1 :])
                yield Ngrams(group, length, symbols, first, keys[first])


def presence_matrix(grams: Ngrams, table: Hashes, shape: tuple[int, int]) -> Any:
    """Return a sparse matrix with 1 where a unit has one of the features in `table`."""
    from scipy import sparse

    column = find_all(table, grams.keys)
    known = column >= 0
    cells = (
        np.ones(known.sum(), bool),
        (grams.symbols.unit[grams.first[known]].astype(np.int32), column[known]),
    )
    return sparse.csr_array(cells, shape=shape).astype(np.float64)


class NgramDetector(Detector):
    """A linear classifier for each target, over the n-grams that a unit has."""

    own_threshold = 0.0
    keys_: Hashes
    weights_: Floats  # per feature and target
    bias_: Floats
    strongest_: dict[str, list[WeightedNgram]]  # per target, by falling size of weight

    def __init__(
        self, seed: int = 0, groups: Sequence[str] = GROUPS, lengths: Sequence[int] = LENGTHS
    ):
        _check_features(groups, lengths)
        self.seed = seed
        self.groups, self.lengths = [g for g in GROUPS if g in groups], sorted(set(lengths))

    @abstractmethod
    def _fit_classifier(self, features: Any, answers: Bools) -> Any:
        """Return a fitted scikit-learn classifier."""

    def fit(self, gold: TextUnits, targets: DetectionTargets) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        ngrams = list(extract_ngrams(gold, self.groups, self.lengths))
        firsts = [number_keys(grams.keys)[1] for grams in ngrams]
        self._set_keys(np.concatenate([g.keys[f] for g, f in zip(ngrams, firsts, strict=True)]))
        shape = (len(gold), len(self.keys_))
        features: Any = sum(presence_matrix(grams, self._table, shape) for grams in ngrams)
        answers = targets.answers(gold)
        known = answers | targets.is_judged(gold)
        self.weights_, self.bias_ = (
            np.zeros((shape[1], answers.shape[1])),
            np.zeros(answers.shape[1]),
        )
        for target, rows in enumerate(known.T):
            own = answers[rows, target]
            if own.all() or not own.any() or not shape[1]:
                self.bias_[target] = 1 if own.any() else -1
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = self._fit_classifier(features[rows], own)
            self.weights_[:, target], self.bias_[target] = model.coef_[0], model.intercept_[0]

        source, gram = (
            np.repeat(np.arange(len(ngrams)), list(map(len, firsts))),
            np.concatenate(firsts),
        )
        self.strongest_ = {
            name: [
                WeightedNgram(
                    ngrams[source[f]].group, ngrams[source[f]].name(gram[f]), float(weights[f])
                )
                for f in np.argsort(-abs(weights), kind="stable")[:MAX_LISTED_FEATURES].tolist()
            ]
            for name, weights in zip(targets.names, self.weights_.T, strict=True)
        }
        return self

    def _set_keys(self, keys: Hashes) -> None:
        self.keys_, self._table = keys, build_table(keys)

    def score(self, units: TextUnits) -> Floats:
        shape = (len(units), len(self.keys_))
        return self.bias_ + sum(
            presence_matrix(grams, self._table, shape) @ self.weights_
            for grams in extract_ngrams(units, self.groups, self.lengths)
        )

    def state(self) -> State:
        return {
            "groups": self.groups,
            "lengths": self.lengths,
            "keys": self.keys_,
            "weights": self.weights_,
            "bias": self.bias_,
            "strongest": [list(map(list, listed)) for listed in self.strongest_.values()],
        }

    @classmethod
    def restore(cls, state: State, targets: DetectionTargets) -> Self:
        model = cls(groups=state["groups"], lengths=state["lengths"])
        keys, model.weights_, model.bias_ = state["keys"], state["weights"], state["bias"]
        require_valid(keys.ndim == 1 and model.bias_.shape == (len(targets.names),))
        require_valid(model.weights_.shape == (len(keys), len(model.bias_)))
        model._set_keys(keys.astype(np.uint64))
        model.strongest_ = {
            name: [WeightedNgram(*row) for row in rows]
            for name, rows in zip(targets.names, state["strongest"], strict=True)
        }
        return model


class MaxEntDetector(NgramDetector):
    """Logistic regression with a Gaussian prior of variance 1. The score is the log odds."""

    name = "maxent"

    def _fit_classifier(self, features: Any, answers: Bools) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(solver="liblinear", random_state=self.seed).fit(features, answers)


class SVMDetector(NgramDetector):
    """A linear SVM in which missing a span costs `cost` times as much as a false alarm.

    The cost factor is that of Morik, Brockhausen and Joachims (1999). As in SVMlight, C is 1 over
    the mean squared norm of the feature vectors.
    """

    name = "svm"
    default_cost = 1.0

    def __init__(
        self,
        seed: int = 0,
        groups: Sequence[str] = GROUPS,
        lengths: Sequence[int] = LENGTHS,
        cost: float | None = None,
    ):
        super().__init__(seed, groups, lengths)
        self.cost = self.default_cost if cost is None else cost
        if not 0 < self.cost < np.inf:
            raise UsageError(f"`cost=...` must be a number above 0, not {cost}.")

    def _fit_classifier(self, features: Any, answers: Bools) -> Any:
        from sklearn.svm import LinearSVC

        squared_norm = max(features.nnz / features.shape[0], 1)
        return LinearSVC(
            C=1 / squared_norm,
            loss="hinge",
            class_weight={True: self.cost, False: 1},
            intercept_scaling=squared_norm**0.5,  # As in SVMlight, the bias is hardly penalised.
            random_state=self.seed,
        ).fit(features, answers)


class CostWeightedSVMDetector(SVMDetector):
    """The SVM with the cost factor of 5."""

    name = "svm-cost"
    default_cost = 5.0

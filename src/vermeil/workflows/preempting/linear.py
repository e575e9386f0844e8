"""The paper's classifiers: maximum entropy, an SVM and a cost-weighted SVM over n-grams."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from vermeil.arrays import Bools, Floats, Hashes
from vermeil.compiled.hashing import build_table, number_keys
from vermeil.errors import UsageError
from vermeil.taggers.model_state import State, require_valid
from vermeil.workflows.preempting.detector import Detector, Feature, Questions
from vermeil.workflows.preempting.ngrams import GROUPS, LENGTHS, check_features, grams_in, presence
from vermeil.workflows.units import Units

MOST_LISTED = 200  # features per question whose names are kept


class Linear(Detector):
    """One linear classifier per question, over which n-grams a unit has."""

    cut = 0.0
    keys_: Hashes
    weights_: Floats  # per feature and question
    bias_: Floats
    strongest_: dict[str, list[Feature]]  # per question, by falling size of weight

    def __init__(
        self, seed: int = 0, groups: Sequence[str] = GROUPS, lengths: Sequence[int] = LENGTHS
    ):
        check_features(groups, lengths)
        self.seed = seed
        self.groups, self.lengths = [g for g in GROUPS if g in groups], sorted(set(lengths))

    @abstractmethod
    def _learn(self, features: Any, answers: Bools) -> Any:
        """A fitted scikit-learn classifier."""

    def fit(self, gold: Units, questions: Questions) -> Self:
        from sklearn.exceptions import ConvergenceWarning

        every = list(grams_in(gold, self.groups, self.lengths))
        firsts = [number_keys(grams.keys)[1] for grams in every]
        self._set_keys(np.concatenate([g.keys[f] for g, f in zip(every, firsts, strict=True)]))
        shape = (len(gold), len(self.keys_))
        features: Any = sum(presence(grams, self._table, shape) for grams in every)
        answers = questions.answers(gold)
        known = answers | questions.were_put(gold)
        self.weights_, self.bias_ = (
            np.zeros((shape[1], answers.shape[1])),
            np.zeros(answers.shape[1]),
        )
        for q, rows in enumerate(known.T):
            own = answers[rows, q]
            if own.all() or not own.any() or not shape[1]:
                self.bias_[q] = 1 if own.any() else -1
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = self._learn(features[rows], own)
            self.weights_[:, q], self.bias_[q] = model.coef_[0], model.intercept_[0]

        source, gram = (
            np.repeat(np.arange(len(every)), list(map(len, firsts))),
            np.concatenate(firsts),
        )
        self.strongest_ = {
            name: [
                Feature(every[source[f]].group, every[source[f]].name(gram[f]), float(weights[f]))
                for f in np.argsort(-abs(weights), kind="stable")[:MOST_LISTED].tolist()
            ]
            for name, weights in zip(questions.names, self.weights_.T, strict=True)
        }
        return self

    def _set_keys(self, keys: Hashes) -> None:
        self.keys_, self._table = keys, build_table(keys)

    def score(self, units: Units) -> Floats:
        shape = (len(units), len(self.keys_))
        return self.bias_ + sum(
            presence(grams, self._table, shape) @ self.weights_
            for grams in grams_in(units, self.groups, self.lengths)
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
    def restore(cls, state: State, questions: Questions) -> Self:
        model = cls(groups=state["groups"], lengths=state["lengths"])
        keys, model.weights_, model.bias_ = state["keys"], state["weights"], state["bias"]
        require_valid(keys.ndim == 1 and model.bias_.shape == (len(questions.names),))
        require_valid(model.weights_.shape == (len(keys), len(model.bias_)))
        model._set_keys(keys.astype(np.uint64))
        model.strongest_ = {
            name: [Feature(*row) for row in rows]
            for name, rows in zip(questions.names, state["strongest"], strict=True)
        }
        return model


class MaxEnt(Linear):
    """Logistic regression with a Gaussian prior of variance 1. The score is the log odds."""

    name = "maxent"

    def _learn(self, features: Any, answers: Bools) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(solver="liblinear", random_state=self.seed).fit(features, answers)


class SVM(Linear):
    """A linear SVM in which missing a span costs `cost` times as much as a false alarm (Morik,
    Brockhausen and Joachims 1999). As in SVMlight, C is 1 over the mean squared norm."""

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
            raise UsageError(f"--cost must be a number above 0, not {cost}.")

    def _learn(self, features: Any, answers: Bools) -> Any:
        from sklearn.svm import LinearSVC

        squared_norm = max(features.nnz / features.shape[0], 1)
        return LinearSVC(
            C=1 / squared_norm,
            loss="hinge",
            class_weight={True: self.cost, False: 1},
            intercept_scaling=squared_norm**0.5,  # so that the bias is all but free, as in SVMlight
            random_state=self.seed,
        ).fit(features, answers)


class CostWeightedSVM(SVM):
    name = "svm-cost"
    default_cost = 5.0

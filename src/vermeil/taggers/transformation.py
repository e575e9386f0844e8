"""Transformation-based chunking (Ramshaw and Marcus 1995), the method of GATE's NP chunker."""

import heapq
from itertools import product
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.corpus.tokens import Tokens
from vermeil.feedback import track
from vermeil.taggers import iob
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.examples import TrainingData
from vermeil.taggers.pos import PosTagger
from vermeil.taggers.rules import TAG, Condition, Rules, apply_rules, matches
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.states import Found
from vermeil.taggers.templates import REACH, Conjunctions, conjunction_keys, places, spread

_ROWS = ("class", "word", "pos")
_WORD_PATTERNS = ((0,), (-1,), (1,), (-1, 0), (0, 1))
_POS_PATTERNS = (*_WORD_PATTERNS, (-1, 1), (-2, -1), (1, 2), (-2,), (2,), (-3,), (3,), (-1, 0, 1))
_PATTERNS = [
    " ".join(f"{name}[{offset}]" for offset in offsets)
    for name, patterns in (("word", _WORD_PATTERNS), ("pos", _POS_PATTERNS))
    for offsets in patterns
]
# Each template also tests the token's own class, which a rule rewrites.
_TEMPLATES = Conjunctions.of(
    [
        " ".join(atoms)
        for pattern, context in product(
            [*_PATTERNS, "word[0] pos[-1]", "word[0] pos[1]"], ("", "class[-1]", "class[1]")
        )
        if len(atoms := f"class[0] {pattern} {context}".split()) <= 4
    ],
    _ROWS,
)
_LEAST_GAIN = 2
_ROUNDS, _CANDIDATES = 12, 400
_MOST_TOKENS = 250_000


class Transformation(TokenTagger):
    """Gives each token the class that is commonest for its POS tag, then corrects that with ordered
    rules that look up to three tokens away. Each rule is chosen for mending more than it breaks.

    `only` limits the labels; the paper's committee has it find NP alone. Rules give no score.
    """

    name = "transformation"
    pos_: PosTagger
    pos_keys_: Hashes
    first_guess_: Ints  # per POS key
    rules_: Rules

    def __init__(
        self, seed: int = 0, only: tuple[str, ...] | None = None, pos: PosTagger | None = None
    ):
        super().__init__(seed)
        self.only, self.pos = only, pos

    def fit(self, data: TrainingData) -> Self:
        examples, self.conventions = data.examples, data.conventions
        self.labels = tuple(
            label for label in data.labels if self.only is None or label in self.only
        )
        kept = np.isin(data.labels, self.labels)
        renumbered = np.append(0, np.where(np.repeat(kept, 2), np.cumsum(np.repeat(kept, 2)), 0))
        truth = renumbered[iob.classes_of(examples)]
        # A mistake is certain where the token was marked or every label was asked.
        known = (examples.state > 0) | examples.asked[:, kept].all(axis=1)
        self.pos_ = self.pos or PosTagger.fit(examples.tokens, self.seed)
        pos = self.pos_.training_values(examples.tokens)
        ids, first = number_keys(pos)
        votes = np.zeros((len(first), 1 + 2 * len(self.labels)))
        np.add.at(votes, (ids, truth), known)
        self.pos_keys_, self.first_guess_ = pos[first], votes.argmax(axis=1)
        values, place = self._guess(examples.tokens, pos)
        weight = np.repeat(examples.weight, np.diff(examples.tokens.sentence_bounds)) * known
        self.rules_ = _learn(
            values, place[:_MOST_TOKENS], truth[:_MOST_TOKENS], weight[:_MOST_TOKENS]
        )
        return self

    def _guess(self, tokens: Tokens, pos: Hashes) -> tuple[Hashes, Ints]:
        guess = np.append(self.first_guess_, 0)[find_all(build_table(self.pos_keys_), pos)]
        words, place = tokens.vocabulary.hashes[tokens.vocabulary.ids], places(tokens)
        return spread(np.array([guess.astype(np.uint64), words, pos]), place), place

    def find_in(self, tokens: Tokens) -> Found:
        values, place = self._guess(tokens, self.pos_.values(tokens))
        apply_rules(values, self.rules_, place[tokens.opens])
        return iob.spans_of(values[TAG, place].astype(np.int64), tokens.opens)

    def state(self) -> State:
        guess = {"pos_keys": self.pos_keys_, "first_guess": self.first_guess_}
        return {**super().state(), **guess, "pos": self.pos_.state(), "rules": self.rules_.state()}

    def _restore_learnt(self, state: State) -> None:
        classes = 1 + 2 * len(self.labels)
        self.pos_, self.rules_ = (
            PosTagger.restore(state["pos"]),
            Rules.restore(state["rules"], len(_ROWS), classes),
        )
        self.pos_keys_, self.first_guess_ = (
            state["pos_keys"].astype(np.uint64),
            state["first_guess"].astype(np.int64),
        )
        require_valid(self.pos_keys_.shape == self.first_guess_.shape == (len(self.pos_keys_),))
        require_valid(((self.first_guess_ >= 0) & (self.first_guess_ < classes)).all())


Rule = tuple[int, int, list[Condition]]


def _learn(values: Hashes, place: Ints, truth: Ints, weight: np.ndarray) -> Rules:
    """Each round ranks all possible rules, then takes the best in turn, scoring each one afresh."""
    true_at, weight_at = np.zeros(values.shape[1], np.uint64), np.zeros(values.shape[1])
    true_at[place], weight_at[place] = truth, weight
    found = np.empty(values.shape[1], np.int64)
    learnt: list[Rule] = []
    for _ in track(range(_ROUNDS), "Learning rules", _ROUNDS):
        candidates, before_round = _candidates(values, place, truth, weight), len(learnt)
        queue = [(-gain, i) for i, (gain, _) in enumerate(candidates)]
        enough = max(_LEAST_GAIN, candidates[0][0] / 8 if candidates else 0)
        while queue and -queue[0][0] >= enough:
            i = heapq.heappop(queue)[1]
            before, after, _ = rule = candidates[i][1]
            at = found[: matches(values, Rules.of([rule]), 0, REACH, place[-1] + 1, found)]
            gain = weight_at[at] @ ((true_at[at] == after).astype(float) - (true_at[at] == before))
            if queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, i))
            elif gain >= enough:
                values[TAG, at] = after
                learnt.append(rule)
        if len(learnt) == before_round:
            break
    return Rules.of(learnt)


def _candidates(
    values: Hashes, place: Ints, truth: Ints, weight: np.ndarray
) -> list[tuple[float, Rule]]:
    """The rules that would gain most, best first."""
    right: Bools = values[TAG, place] == truth.astype(np.uint64)
    wrong = np.flatnonzero(~right & (weight > 0))
    scored: list[tuple[float, int, int]] = []
    for template in range(len(_TEMPLATES.salts) if len(wrong) else 0):
        keys = conjunction_keys(values, place, _TEMPLATES, template)
        contexts, first = number_keys(keys[wrong])
        changes, example = number_keys(
            (contexts * (truth.max() + 1) + truth[wrong]).astype(np.uint64)
        )
        context_of_right = find_all(build_table(keys[wrong[first]]), keys[right]) + 1
        broken = np.bincount(context_of_right, weight[right], minlength=len(first) + 1)[1:]
        gain = np.bincount(changes, weight[wrong]) - broken[contexts[example]]
        good = np.flatnonzero(gain >= _LEAST_GAIN)
        scored += zip(
            (-gain[good]).tolist(),
            [template] * len(good),
            wrong[example[good]].tolist(),
            strict=True,
        )

    def rule(template: int, token: int) -> Rule:
        atoms = [
            (row, offset) for row, offset in _TEMPLATES.atoms[template, 1:].tolist() if row >= 0
        ]
        conditions = [
            (row, offset, offset, int(values[row, place[token] + offset])) for row, offset in atoms
        ]
        return int(values[TAG, place[token]]), int(truth[token]), conditions

    return [
        (-loss, rule(template, token))
        for loss, template, token in heapq.nsmallest(_CANDIDATES, scored)
    ]

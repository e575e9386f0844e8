"""Transformation-based chunking (Ramshaw and Marcus 1995), the method of GATE's NP chunker."""

import heapq
from itertools import product
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Hashes, Ints
from vermeil.compiled.hashing import build_table, find_all, number_keys
from vermeil.corpus.tokens import Tokens
from vermeil.feedback import track
from vermeil.taggers.base import TokenTagger
from vermeil.taggers.classic.pos import PosTagger
from vermeil.taggers.classic.rewrite_rules import TAG, RewriteRules, Rule, apply_rules, find_matches
from vermeil.taggers.decoding.spans import TokenSpans
from vermeil.taggers.decoding.tag_sets import iob_classes, iob_spans
from vermeil.taggers.features.templates import (
    MAX_ATOMS,
    MAX_OFFSET,
    Conjunctions,
    conjunction_keys,
    pad_sentences,
    padded_positions,
)
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.training_data import TrainingData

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
        if len(atoms := f"class[0] {pattern} {context}".split()) <= MAX_ATOMS
    ],
    _ROWS,
)
_MIN_GAIN = 2  # A rule must fix this many more errors than it makes.
_GAIN_RATIO = 8  # A round ends when the gain has fallen by this factor.
_ROUNDS, _CANDIDATES = 12, 400
_MAX_TRAINING_TOKENS = 250_000


class TransformationChunker(TokenTagger):
    """Gives each token the commonest class for its POS tag, and corrects it with learnt rules.

    The rules look up to three tokens away. They give no scores.

    Args:
        seed: The seed for training the POS tagger.
        only: The labels to learn. By default it learns them all.
        pos: A trained POS tagger, which several chunkers may share. By default one is trained.

    Example:
        >>> chunker = vermeil.train("gold.conll", tagger="transformation")
        >>> spans = chunker("The protein may bind the receptor.")
    """

    name = "transformation"
    pos_: PosTagger
    pos_keys_: Hashes
    baseline_: Ints  # The commonest class for each POS key.
    rules_: RewriteRules

    def __init__(
        self, seed: int = 0, only: tuple[str, ...] | None = None, pos: PosTagger | None = None
    ):
        super().__init__(seed)
        self.only, self.pos = only, pos

    def fit(self, data: TrainingData) -> Self:
        self._record_training_data(data)
        examples = data.examples
        self.labels = tuple(
            label for label in data.labels if self.only is None or label in self.only
        )
        kept = np.isin(data.labels, self.labels)
        renumbered = np.append(0, np.where(np.repeat(kept, 2), np.cumsum(np.repeat(kept, 2)), 0))
        truth = renumbered[iob_classes(examples)]
        # A token's class is known if it was marked, or if every label was asked about.
        known = (examples.state > 0) | examples.asked[:, kept].all(axis=1)
        self.pos_ = self.pos or PosTagger.fit(examples.tokens, self.seed)
        pos = self.pos_.training_values(examples.tokens)
        ids, first = number_keys(pos)
        votes = np.zeros((len(first), 1 + 2 * len(self.labels)))
        np.add.at(votes, (ids, truth), known)
        self.pos_keys_, self.baseline_ = pos[first], votes.argmax(axis=1)
        values, position = self._baseline_values(examples.tokens, pos)
        weight = np.repeat(examples.weight, np.diff(examples.tokens.sentence_bounds)) * known
        self.rules_ = _learn_rules(
            values,
            position[:_MAX_TRAINING_TOKENS],
            truth[:_MAX_TRAINING_TOKENS],
            weight[:_MAX_TRAINING_TOKENS],
        )
        return self

    def _baseline_values(self, tokens: Tokens, pos: Hashes) -> tuple[Hashes, Ints]:
        baseline = np.append(self.baseline_, 0)[find_all(build_table(self.pos_keys_), pos)]
        words, position = tokens.vocabulary.hashes[tokens.vocabulary.ids], padded_positions(tokens)
        return pad_sentences(np.array([baseline.astype(np.uint64), words, pos]), position), position

    def find_token_spans(self, tokens: Tokens) -> TokenSpans:
        values, position = self._baseline_values(tokens, self.pos_.values(tokens))
        apply_rules(values, self.rules_, position[tokens.opens])
        return iob_spans(values[TAG, position].astype(np.int64), tokens.opens)

    def state(self) -> State:
        baseline = {"pos_keys": self.pos_keys_, "first_guess": self.baseline_}
        return {
            **super().state(),
            **baseline,
            "pos": self.pos_.state(),
            "rules": self.rules_.state(),
        }

    def _load_state(self, state: State) -> None:
        classes = 1 + 2 * len(self.labels)
        self.pos_ = PosTagger.restore(state["pos"])
        self.rules_ = RewriteRules.restore(state["rules"], len(_ROWS), classes)
        self.pos_keys_ = state["pos_keys"].astype(np.uint64)
        self.baseline_ = state["first_guess"].astype(np.int64)
        require_valid(self.pos_keys_.shape == self.baseline_.shape == (len(self.pos_keys_),))
        require_valid(((self.baseline_ >= 0) & (self.baseline_ < classes)).all())


def _learn_rules(values: Hashes, position: Ints, truth: Ints, weight: np.ndarray) -> RewriteRules:
    """Learn rules greedily. Each round ranks the candidates, and rescores each before taking it."""
    true_at, weight_at = np.zeros(values.shape[1], np.uint64), np.zeros(values.shape[1])
    true_at[position], weight_at[position] = truth, weight
    found = np.empty(values.shape[1], np.int64)
    rules: list[Rule] = []
    for _ in track(range(_ROUNDS), "Learning rules", _ROUNDS):
        candidates, before_round = _candidate_rules(values, position, truth, weight), len(rules)
        queue = [(-gain, i) for i, (gain, _) in enumerate(candidates)]
        min_gain = max(_MIN_GAIN, candidates[0][0] / _GAIN_RATIO if candidates else 0)
        while queue and -queue[0][0] >= min_gain:
            i = heapq.heappop(queue)[1]
            before, after, _ = rule = candidates[i][1]
            matched = found[
                : find_matches(
                    values, RewriteRules.of([rule]), 0, MAX_OFFSET, position[-1] + 1, found
                )
            ]
            gain = weight_at[matched] @ (
                (true_at[matched] == after).astype(float) - (true_at[matched] == before)
            )
            if queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, i))
            elif gain >= min_gain:
                values[TAG, matched] = after
                rules.append(rule)
        if len(rules) == before_round:
            break
    return RewriteRules.of(rules)


def _candidate_rules(
    values: Hashes, position: Ints, truth: Ints, weight: np.ndarray
) -> list[tuple[float, Rule]]:
    """Return the rules that would fix most errors, each with its gain, best first."""
    right: Bools = values[TAG, position] == truth.astype(np.uint64)
    wrong = np.flatnonzero(~right & (weight > 0))
    scored: list[tuple[float, int, int]] = []
    for template in range(len(_TEMPLATES.seeds) if len(wrong) else 0):
        keys = conjunction_keys(values, position, _TEMPLATES, template)
        contexts, first = number_keys(keys[wrong])
        changes, example = number_keys(
            (contexts * (truth.max() + 1) + truth[wrong]).astype(np.uint64)
        )
        context_of_right = find_all(build_table(keys[wrong[first]]), keys[right]) + 1
        broken = np.bincount(context_of_right, weight[right], minlength=len(first) + 1)[1:]
        gain = np.bincount(changes, weight[wrong]) - broken[contexts[example]]
        good = np.flatnonzero(gain >= _MIN_GAIN)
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
            (row, offset, offset, int(values[row, position[token] + offset]))
            for row, offset in atoms
        ]
        return int(values[TAG, position[token]]), int(truth[token]), conditions

    return [
        (-loss, rule(template, token))
        for loss, template, token in heapq.nsmallest(_CANDIDATES, scored)
    ]

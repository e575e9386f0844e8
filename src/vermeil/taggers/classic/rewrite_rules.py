"""Ordered rules that rewrite tags (Brill 1995), for both chunk tags and POS tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import kernel
from vermeil.taggers.features.templates import MAX_ATOMS, MAX_OFFSET
from vermeil.taggers.model_state import State, require_valid

TAG = 0  # Rules read padded rows of attribute values, and rewrite this row.
_BLOCK = 512  # All the rules pass over this many positions while those are in the cache.
_STATE_KEYS = ("before", "after", "places", "wanted")

# A condition holds if a row has a value at any offset in a range: (row, first, last, value).
Condition = tuple[int, int, int, int]
Rule = tuple[int, int, Sequence[Condition]]  # The old tag, the new tag and the conditions.


class RewriteRules(NamedTuple):
    """Rule `r` changes `before[r]` to `after[r]` where all its conditions hold."""

    before: Hashes
    after: Hashes
    tests: Ints  # Each condition's row (-1 if unused), first offset and last offset.
    wanted: Hashes  # Each condition's value.

    @classmethod
    def of(cls, rules: Sequence[Rule]) -> "RewriteRules":
        tests = np.full((len(rules), MAX_ATOMS, 3), -1)
        wanted = np.zeros((len(rules), MAX_ATOMS), np.uint64)
        for r, (_, _, conditions) in enumerate(rules):
            for c, (row, first, last, value) in enumerate(conditions):
                tests[r, c], wanted[r, c] = (row, first, last), value
        before, after = (np.array([rule[side] for rule in rules], np.uint64) for side in (0, 1))
        return cls(before, after, tests, wanted)

    def state(self) -> State:
        return dict(zip(_STATE_KEYS, self, strict=True))

    @classmethod
    def restore(cls, state: State, rows: int, tags: int) -> "RewriteRules":
        rules = cls(
            *(
                state[name].astype(np.int64 if name == "places" else np.uint64)
                for name in _STATE_KEYS
            )
        )
        count = len(rules.before)
        require_valid(
            rules.before.shape == rules.after.shape == (count,) and (rules.after < tags).all()
        )
        require_valid(
            rules.tests.shape == (count, MAX_ATOMS, 3) and rules.wanted.shape == (count, MAX_ATOMS)
        )
        offsets = rules.tests[:, :, 1:]
        require_valid(
            (rules.tests[:, :, 0] < rows).all()
            and ((offsets >= -MAX_OFFSET) & (offsets <= MAX_OFFSET)).all()
        )
        return rules


@kernel
def find_matches(
    values: Hashes, rules: RewriteRules, rule: int, first: int, last: int, found: Ints
) -> int:
    """Write to `found` the positions from `first` to `last` where a rule applies, and count them.

    The first pass tests the tag and one condition. Each later pass filters the positions that are
    left by another condition, without branching on the data.
    """
    tests, wanted, before = rules.tests, rules.wanted, rules.before[rule]
    row, offset, value = TAG, 0, before
    for condition in range(MAX_ATOMS):
        condition_row = tests[rule, condition, 0]
        if condition_row >= row and tests[rule, condition, 1] == tests[rule, condition, 2]:
            row, offset, value = condition_row, tests[rule, condition, 1], wanted[rule, condition]
    hits = 0
    for at in range(np.uint64(first), np.uint64(last)):
        hits += (values[TAG, at] == before) & (values[row, at + np.uint64(offset)] == value)
    count, position = 0, np.uint64(first)
    while count < hits:
        found[np.uint64(count)] = position
        count += (values[TAG, position] == before) & (
            values[row, position + np.uint64(offset)] == value
        )
        position += np.uint64(1)
    for condition in range(MAX_ATOMS):
        row, value = tests[rule, condition, 0], wanted[rule, condition]
        if row < 0:
            break
        kept = 0
        for i in range(count):
            holds = False
            for offset in range(tests[rule, condition, 1], tests[rule, condition, 2] + 1):
                holds |= values[row, found[i] + offset] == value
            found[kept] = found[i]
            kept += holds
        count = kept
    return count


@kernel
def apply_rules(values: Hashes, rules: RewriteRules, sentence_starts: Ints) -> None:
    """Apply the rules in order. Each one changes all its matches at the same time."""
    found, sentence = np.empty(values.shape[1], np.int64), 0
    while sentence < len(sentence_starts):
        first = sentence_starts[sentence]
        while sentence < len(sentence_starts) and sentence_starts[sentence] < first + _BLOCK:
            sentence += 1
        is_last = sentence == len(sentence_starts)
        last = (values.shape[1] if is_last else sentence_starts[sentence]) - MAX_OFFSET
        for rule in range(len(rules.before)):
            for i in range(find_matches(values, rules, rule, first, last, found)):
                values[TAG, found[i]] = rules.after[rule]

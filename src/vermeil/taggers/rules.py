"""Ordered rewrite rules over tags, after Brill (1995). They serve chunks and parts of speech alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import kernel
from vermeil.taggers.saved import State, require_valid
from vermeil.taggers.templates import MOST_ATOMS, REACH

TAG = 0  # rules read rows of values by place (see `features.spread`), and rewrite this one
_BLOCK = 512  # places that all the rules pass over together, while they are in the cache

# A row of values, the first and last offset to look at, and the value to find at any of them.
Condition = tuple[int, int, int, int]


class Rules(NamedTuple):
    """Rule `r` changes `before[r]` to `after[r]` where all its conditions hold."""

    before: Hashes
    after: Hashes
    places: Ints  # per rule and condition: the row (-1 past the last), the first and last offset
    wanted: Hashes  # per rule and condition

    @classmethod
    def of(cls, rules: Sequence[tuple[int, int, Sequence[Condition]]]) -> "Rules":
        places = np.full((len(rules), MOST_ATOMS, 3), -1)
        wanted = np.zeros((len(rules), MOST_ATOMS), np.uint64)
        for r, (_, _, conditions) in enumerate(rules):
            for c, (row, first, last, value) in enumerate(conditions):
                places[r, c], wanted[r, c] = (row, first, last), value
        before, after = (np.array([rule[side] for rule in rules], np.uint64) for side in (0, 1))
        return cls(before, after, places, wanted)

    def state(self) -> State:
        return self._asdict()

    @classmethod
    def restore(cls, state: State, rows: int, tags: int) -> "Rules":
        rules = cls(
            *(
                state[name].astype(np.int64 if name == "places" else np.uint64)
                for name in cls._fields
            )
        )
        count = len(rules.before)
        require_valid(
            rules.before.shape == rules.after.shape == (count,) and (rules.after < tags).all()
        )
        require_valid(
            rules.places.shape == (count, MOST_ATOMS, 3)
            and rules.wanted.shape == (count, MOST_ATOMS)
        )
        offsets = rules.places[:, :, 1:]
        require_valid(
            (rules.places[:, :, 0] < rows).all()
            and ((offsets >= -REACH) & (offsets <= REACH)).all()
        )
        return rules


@kernel
def matches(values: Hashes, rules: Rules, rule: int, first: int, last: int, found: Ints) -> int:
    """Write the places from `first` to `last` at which the rule applies, and return how many.

    Each pass sifts what the one before left, without branching on the data.
    """
    places, wanted, before = rules.places, rules.wanted, rules.before[rule]
    row, offset, value = TAG, 0, before
    for condition in range(MOST_ATOMS):
        own = places[rule, condition, 0]
        if own >= row and places[rule, condition, 1] == places[rule, condition, 2]:
            row, offset, value = own, places[rule, condition, 1], wanted[rule, condition]
    hits = 0
    for at in range(np.uint64(first), np.uint64(last)):
        hits += (values[TAG, at] == before) & (values[row, at + np.uint64(offset)] == value)
    count, place = 0, np.uint64(first)
    while count < hits:
        found[np.uint64(count)] = place
        count += (values[TAG, place] == before) & (values[row, place + np.uint64(offset)] == value)
        place += np.uint64(1)
    for condition in range(MOST_ATOMS):
        row, value = places[rule, condition, 0], wanted[rule, condition]
        if row < 0:
            break
        kept = 0
        for i in range(count):
            holds = False
            for offset in range(places[rule, condition, 1], places[rule, condition, 2] + 1):
                holds |= values[row, found[i] + offset] == value
            found[kept] = found[i]
            kept += holds
        count = kept
    return count


@kernel
def apply_rules(values: Hashes, rules: Rules, sentence_places: Ints) -> None:
    """Apply each rule in turn, everywhere at once. Sentences start at `sentence_places`."""
    found, sentence = np.empty(values.shape[1], np.int64), 0
    while sentence < len(sentence_places):
        first = sentence_places[sentence]
        while sentence < len(sentence_places) and sentence_places[sentence] < first + _BLOCK:
            sentence += 1
        is_last = sentence == len(sentence_places)
        last = (values.shape[1] if is_last else sentence_places[sentence]) - REACH
        for rule in range(len(rules.before)):
            for i in range(matches(values, rules, rule, first, last, found)):
                values[TAG, found[i]] = rules.after[rule]

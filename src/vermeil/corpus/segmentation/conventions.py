"""How a corpus divides text into tokens. A model carries the conventions of its training data."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled.hashing import build_table, hash_strings
from vermeil.corpus.stopwords import PUBMED_STOPWORDS

# What stands beside a punctuation mark, in the order of the bits in `Rules.joins`.
SIDES = " a0"  # no word, a letter, a digit
JOINABLE_BELOW = 0x3000

_BETWEEN_WORDS = ("a{}a", "a{}0", "0{}a", "0{}0")
_DEFAULT_JOINS = frozenset(
    [pattern.format(mark) for mark in "-/_.@" for pattern in _BETWEEN_WORDS]
    + [pattern.format(mark) for mark in "@#_" for pattern in (" {}a", " {}0")]
    + [
        "a'a",
        "0'a",
        "a&a",
        "0,0",
        "0:0",
        "a+ ",
        "0+ ",
        "a_ ",
        "0_ ",
        "0' ",
        "0′ ",
        "a- ",
        "0- ",
        " .0",
    ]
)
_DEFAULT_ABBREVIATIONS = frozenset(
    """
    al approx ca cf etc fig figs eq eqs ref refs resp spp sp subsp var viz vol vs suppl
    mr mrs ms dr drs prof st jr sr sen rep gov gen lt col capt sgt rev mt
    inc corp ltd co bros dept univ ave blvd jan feb aug sept oct nov dec
    """.split()
)
_CLITICS = ("'s", "'re", "'ve", "'ll", "'d", "'m", "n't")
# Words that, capitalised, are far more likely to open a sentence than to continue a name.
_OPENERS = PUBMED_STOPWORDS | {"he", "she", "you", "his", "her", "after", "moreover", "furthermore"}

# Mostly followed by a space, so a file that shows them as tokens says nothing about joining them.
_NOT_LEARNT = frozenset('.,:;!?()[]{}"')
_ENOUGH_CASES = 5
_JOINED_SHARE = 0.3  # low, because the marks that stand alone include the spaced ones
_CUT_SHARE = 0.1
_SPARSE_TABLE = 1000  # nearly every look-up misses, which is quickest in an empty slot


class Rules(NamedTuple):
    """Conventions as the kernels take them."""

    joins: Ints  # per folded character, bit `3 * left + right` is set where it joins
    abbreviations: Hashes
    openers: Hashes
    clitics: Hashes
    brackets: bool


@dataclass(frozen=True)
class Conventions:
    """`joins` lists the marks that stay inside a word, with what stands on either side: `"a-0"`
    keeps `IL-2` whole and `" @a"` keeps `@ada`. `cuts` and `false_breaks` are the rules of
    `corpus.boundaries`."""

    joins: frozenset[str] = _DEFAULT_JOINS
    abbreviations: frozenset[str] = _DEFAULT_ABBREVIATIONS
    split_clitics: bool = True  # Ada's -> Ada 's
    keep_brackets: bool = False  # CD4(+) stays whole
    cuts: frozenset[int] = frozenset()
    false_breaks: frozenset[int] = frozenset()
    overrides_given: bool = False  # spans may cut given tokens and cross given sentences

    @cached_property
    def cut_table(self) -> Hashes:
        return build_table(np.fromiter(self.cuts, np.uint64), _SPARSE_TABLE)

    @cached_property
    def false_break_table(self) -> Hashes:
        return build_table(np.fromiter(self.false_breaks, np.uint64))

    @cached_property
    def rules(self) -> Rules:
        joins = np.zeros(JOINABLE_BELOW, np.uint16)
        for left, mark, right in map(tuple, self.joins):
            joins[ord(mark)] |= 1 << (3 * SIDES.index(left) + SIDES.index(right))
        word_lists = (self.abbreviations, _OPENERS, _CLITICS if self.split_clitics else ())
        abbreviations, openers, clitics = (build_table(hash_strings(w)) for w in word_lists)
        return Rules(joins, abbreviations, openers, clitics, self.keep_brackets)

    def to_json(self) -> dict[str, Any]:
        return {
            "joins": sorted(self.joins),
            "abbreviations": sorted(self.abbreviations),
            "split_clitics": self.split_clitics,
            "keep_brackets": self.keep_brackets,
            "cuts": [f"{rule:016x}" for rule in sorted(self.cuts)],
            "false_breaks": [f"{rule:016x}" for rule in sorted(self.false_breaks)],
            "overrides_given": self.overrides_given,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Conventions":
        for left, mark, right in saved["joins"]:
            if left not in SIDES or right not in SIDES or ord(mark) >= JOINABLE_BELOW:
                raise ValueError(f"{left + mark + right!r} is not a join")
        return cls(
            frozenset(saved["joins"]),
            frozenset(map(str, saved["abbreviations"])),
            bool(saved["split_clitics"]),
            bool(saved["keep_brackets"]),
            # Format 1 has none of these three.
            _hashes(saved.get("cuts", ())),
            _hashes(saved.get("false_breaks", ())),
            bool(saved.get("overrides_given")),
        )

    def following(self, words: Counter[str], lone_marks: Counter[str]) -> "Conventions":
        """These conventions, changed wherever a tokenised corpus clearly does otherwise.

        `words` counts its tokens. `lone_marks` counts the marks that are tokens by themselves, as
        patterns with the neighbouring tokens' nearest characters for sides.
        """
        joined: Counter[str] = Counter()
        marked: Counter[str] = Counter()
        clitics_joined = bracketed = 0
        for word, count in words.items():
            if word.isalnum() or "://" in word:
                continue
            folded = word.lower().replace("’", "'")
            marked[folded] += count
            if folded.endswith(_CLITICS):
                clitics_joined += count * (folded not in _CLITICS)
                continue
            bracketed += count * bool(re.search(r"\w\(\S+\)", folded))
            for pattern in _patterns_in(folded):
                joined[pattern] += count
        alone = lone_marks.copy()
        for pattern, count in lone_marks.items():  # the space may have been on either side
            for side_dropped in {f" {pattern[1:]}", f"{pattern[:2]} "} - {pattern}:
                alone[side_dropped] += count
        joins = set(self.joins)
        for pattern in joined.keys() | alone.keys():
            cases = joined[pattern] + alone[pattern]
            if cases >= _ENOUGH_CASES and _is_learnt(pattern):
                (joins.add if joined[pattern] > _JOINED_SHARE * cases else joins.discard)(pattern)
        dotted = {
            word[:-1]
            for word, count in marked.items()
            if word.endswith(".") and len(word) > 2 and word[:-1].isalpha()
            if count >= 2
            and count > words[word[:-1]] + words[word[:-1].capitalize()] + words[word[:-1].upper()]
        }
        clitics_split = sum(marked[clitic] for clitic in _CLITICS)
        return Conventions(
            frozenset(joins),
            self.abbreviations | dotted,
            clitics_split >= clitics_joined,
            bracketed >= max(_ENOUGH_CASES, 0.02 * words["("]),
        )

    def parting(self, cut: Counter[str], touched: Counter[str]) -> "Conventions":
        """These conventions without the joins at which annotated spans often start or end.

        `cut` counts the joining marks that stand at a span's edge, `touched` all those in or at
        the edge of a span.
        """
        parted = {p for p, count in cut.items() if count >= max(2, _CUT_SHARE * touched[p])}
        return replace(self, joins=self.joins - parted)


def _hashes(saved: Iterable[str]) -> frozenset[int]:
    return frozenset(int(rule, 16) % 2**64 for rule in saved)


def _side_of(character: str) -> str:
    return "0" if character.isdigit() else "a" if character.isalpha() else " "


def _patterns_in(word: str) -> list[str]:
    """The marks in a word, each between its sides."""
    padded = f" {word} "
    return [
        _side_of(padded[i]) + mark + _side_of(padded[i + 2])
        for i, mark in enumerate(word)
        if not mark.isalnum()
    ]


def _is_learnt(pattern: str) -> bool:
    left, mark, right = pattern[0], pattern[1], pattern[2]
    return left + right != "  " and mark not in _NOT_LEARNT and 32 < ord(mark) < JOINABLE_BELOW


DEFAULT_CONVENTIONS = Conventions()

"""The settings of the tokeniser and the sentence splitter, which a model learns and stores."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled.hashing import build_table, hash_strings

# A join pattern is a punctuation mark between two of these, which say what stands beside it.
SIDES = " a0"  # no word, a letter, a digit
JOINABLE_BELOW = 0x3000  # Marks from here on, where CJK punctuation starts, never join words.

_BETWEEN_WORDS = ("a{}a", "a{}0", "0{}a", "0{}0")
_DEFAULT_JOINS = frozenset(
    [pattern.format(mark) for mark in "-/_.@" for pattern in _BETWEEN_WORDS]
    + [pattern.format(mark) for mark in "@#_" for pattern in (" {}a", " {}0")]
    + ["a'a", "0'a", "a&a", "0,0", "0:0", " .0"]
    + ["a+ ", "0+ ", "a_ ", "0_ ", "0' ", "0′ ", "a- ", "0- "]
)
_DEFAULT_ABBREVIATIONS = frozenset(
    """
    al approx ca cf etc fig figs eq eqs ref refs resp spp sp subsp var viz vol vs suppl
    mr mrs ms dr drs prof st jr sr sen rep gov gen lt col capt sgt rev mt
    inc corp ltd co bros dept univ ave blvd jan feb aug sept oct nov dec
    """.split()
)
# PubMed ignores these words in a search, as listed in PubMed Help.
PUBMED_STOPWORDS = frozenset(
    """
    a about again all almost also although always among an and another any are as at be because
    been before being between both but by can could did do does done due during each either
    enough especially etc for found from further had has have having here how however i if in
    into is it its itself just kg km made mainly make may mg might ml mm most mostly must nearly
    neither no nor obtained of often on our overall perhaps pmid quite rather really regarding
    seem seen several should show showed shown shows significantly since so some such than that
    the their theirs them then there therefore these they this those through thus to upon use
    used using various very was we were what when which while with within without would
    """.split()
)
_CLITICS = ("'s", "'re", "'ve", "'ll", "'d", "'m", "n't")
# Words that, capitalised, are far more likely to open a sentence than to continue a name.
_OPENERS = PUBMED_STOPWORDS | {"he", "she", "you", "his", "her", "after", "moreover", "furthermore"}

# These are mostly followed by a space, so as tokens they say nothing about joining.
_NOT_LEARNT = frozenset('.,:;!?()[]{}"')
_MIN_CASES = 5  # A convention changes only on this much evidence.
_MIN_JOINED_SHARE = 0.3  # This is low, because the marks that stand alone include the spaced ones.
_MIN_CUT_SHARE = 0.1  # A mark stops joining if this share of those at spans are at a span's edge.
_MIN_BRACKETED_SHARE = 0.02  # Brackets join if so many words have them, for each "(" on its own.
_CUT_TABLE_CAPACITY = 1000  # Nearly every look-up misses, which is quickest in an empty slot.


class TokeniserRules(NamedTuple):
    """`Conventions` in the form that the kernels read. The word lists are hash tables."""

    joins: Ints  # per folded character, bit `3 * left + right` is set where it joins
    abbreviations: Hashes
    openers: Hashes
    clitics: Hashes
    brackets: bool


@dataclass(frozen=True)
class Conventions:
    """How a corpus divides text into tokens and sentences.

    Attributes:
        joins: The punctuation that stays inside a word, each mark with what stands on either side.
            `"a-0"` keeps `IL-2` whole, and `" @a"` keeps `@ada` whole.
        abbreviations: The words that keep a full stop, in lower case.
        split_clitics: Whether `Ada's` becomes `Ada` and `'s`.
        keep_brackets: Whether `CD4(+)` stays whole.
        cuts: The learnt rules that divide words, from `boundaries.py`.
        false_breaks: The learnt rules that remove sentence breaks, from `boundaries.py`.
        overrides_given: Whether spans may cut the tokens and cross the sentences of the input.
    """

    joins: frozenset[str] = _DEFAULT_JOINS
    abbreviations: frozenset[str] = _DEFAULT_ABBREVIATIONS
    split_clitics: bool = True
    keep_brackets: bool = False
    cuts: frozenset[int] = frozenset()
    false_breaks: frozenset[int] = frozenset()
    overrides_given: bool = False

    @cached_property
    def cut_table(self) -> Hashes:
        return build_table(np.fromiter(self.cuts, np.uint64), _CUT_TABLE_CAPACITY)

    @cached_property
    def false_break_table(self) -> Hashes:
        return build_table(np.fromiter(self.false_breaks, np.uint64))

    @cached_property
    def rules(self) -> TokeniserRules:
        joins = np.zeros(JOINABLE_BELOW, np.uint16)
        for left, mark, right in map(tuple, self.joins):
            joins[ord(mark)] |= 1 << (3 * SIDES.index(left) + SIDES.index(right))
        word_lists = (self.abbreviations, _OPENERS, _CLITICS if self.split_clitics else ())
        abbreviations, openers, clitics = (build_table(hash_strings(w)) for w in word_lists)
        return TokeniserRules(joins, abbreviations, openers, clitics, self.keep_brackets)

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
            _parse_hashes(saved.get("cuts", ())),
            _parse_hashes(saved.get("false_breaks", ())),
            bool(saved.get("overrides_given")),
        )

    def adapted_to_tokens(self, words: Counter[str], lone_marks: Counter[str]) -> "Conventions":
        """Return these conventions, changed wherever a tokenised corpus clearly does otherwise.

        `words` counts its tokens. `lone_marks` counts the marks that are tokens by themselves, as
        join patterns whose sides are the nearest characters of the neighbouring tokens.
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
                clitics_joined += 0 if folded in _CLITICS else count
                continue
            if re.search(r"\w\(\S+\)", folded):
                bracketed += count
            for pattern in _patterns_in(folded):
                joined[pattern] += count
        alone = lone_marks.copy()
        for pattern, count in lone_marks.items():  # the space may have been on either side
            for side_dropped in {f" {pattern[1:]}", f"{pattern[:2]} "} - {pattern}:
                alone[side_dropped] += count
        joins = set(self.joins)
        for pattern in joined.keys() | alone.keys():
            cases = joined[pattern] + alone[pattern]
            if cases >= _MIN_CASES and _is_learnable(pattern):
                if joined[pattern] > _MIN_JOINED_SHARE * cases:
                    joins.add(pattern)
                else:
                    joins.discard(pattern)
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
            bracketed >= max(_MIN_CASES, _MIN_BRACKETED_SHARE * words["("]),
        )

    def adapted_to_spans(self, cut: Counter[str], touched: Counter[str]) -> "Conventions":
        """Return these conventions without the joins at which spans often start or end.

        `cut` counts the joining marks that stand at a span's edge, and `touched` counts all those
        inside a span or at its edge.
        """
        dropped = {p for p, count in cut.items() if count >= max(2, _MIN_CUT_SHARE * touched[p])}
        return replace(self, joins=self.joins - dropped)


def _parse_hashes(saved: Iterable[str]) -> frozenset[int]:
    return frozenset(int(rule, 16) % 2**64 for rule in saved)


def _side_of(character: str) -> str:
    return "0" if character.isdigit() else "a" if character.isalpha() else " "


def _patterns_in(word: str) -> list[str]:
    """Return the join pattern of each punctuation mark in a word."""
    padded = f" {word} "
    return [
        _side_of(padded[i]) + mark + _side_of(padded[i + 2])
        for i, mark in enumerate(word)
        if not mark.isalnum()
    ]


def _is_learnable(pattern: str) -> bool:
    left, mark, right = pattern[0], pattern[1], pattern[2]
    return left + right != "  " and mark not in _NOT_LEARNT and 32 < ord(mark) < JOINABLE_BELOW


DEFAULT_CONVENTIONS = Conventions()

"""The character class of each code point, which the code calls its kind, and its folded case.

The tables are filled as characters are met, because classifying all of Unicode would slow start-up.
"""

import unicodedata

import numpy as np

from vermeil.arrays import Ints
from vermeil.compiled import inlined, kernel

# MARK is a combining or format character. UNSPACED is a letter of a script that is written without
# spaces, such as Chinese or Thai. Kernels compare these as ranges, so their order matters.
UNSEEN, SPACE, NEWLINE, LOWER, UPPER, UNCASED, DIGIT, MARK, UNSPACED, EMOJI, PUNCTUATION = range(11)

_KINDS = np.zeros(0x110000, np.uint8)
# Each code point in lower case, with plain quotes and hyphens. It is filled in by `character_kinds`.
FOLDED = np.zeros(0x110000, np.uint32)

_LOOK_ALIKES = {"’": "'", "‘": "'", "“": '"', "”": '"', "‐": "-", "‑": "-"}
_UNSPACED_NAMES = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI"),
)
_SKIN_TONES = range(0x1F3FB, 0x1F400)


def _kind(character: str) -> int:
    category, code = unicodedata.category(character), ord(character)
    if character in "\n\r\v\f\x85\u2028\u2029":
        return NEWLINE
    if character.isspace() or category == "Cc" or character in "\u200b\ufeff":
        return SPACE
    if category[0] == "M" or category == "Cf" or code in _SKIN_TONES:
        return MARK
    if category[0] == "L":
        if unicodedata.name(character, "").startswith(_UNSPACED_NAMES):
            return UNSPACED
        return LOWER if category == "Ll" else UPPER if category in ("Lu", "Lt") else UNCASED
    if category[0] == "N":
        return DIGIT
    return EMOJI if 0x1F000 <= code <= 0x1FAFF or 0x2600 <= code <= 0x27BF else PUNCTUATION


def character_kinds(codes: Ints) -> Ints:
    """Return the character class of each code point, and make `FOLDED` valid for them."""
    kinds, complete = _look_up(codes, _KINDS)
    if complete:
        return kinds
    is_new = np.zeros(len(_KINDS), bool)
    is_new[codes[kinds == UNSEEN]] = True
    for code in np.flatnonzero(is_new).tolist():
        character = chr(code)
        FOLDED[code] = ord(_LOOK_ALIKES.get(character, character).lower()[0])
        _KINDS[code] = _kind(character)  # last, so that another thread never sees half an entry
    return _look_up(codes, _KINDS)[0]


@kernel
def _look_up(codes: Ints, table: Ints) -> tuple[Ints, bool]:
    kinds = np.empty(len(codes), np.uint8)
    complete = True
    for i in range(len(codes)):
        kinds[i] = table[codes[i]]
        complete &= kinds[i] != UNSEEN
    return kinds, complete


@inlined
def is_space(kind: int) -> bool:
    return kind <= NEWLINE


@inlined
def is_letter(kind: int) -> bool:
    return LOWER <= kind <= UNCASED


@inlined
def is_alphanumeric(kind: int) -> bool:
    return LOWER <= kind <= DIGIT

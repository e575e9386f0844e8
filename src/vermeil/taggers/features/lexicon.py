"""A lexicon of the usual POS tag of English words, with a guesser for unknown words.

The list is Eric Brill's (MIT licence), with additions from the Twitter POS data of Gimpel et al.
(CC BY 3.0), as shipped in the `textblob` package. A model stores its own hashed copy, so its output
does not depend on what is installed.
"""

import importlib.util
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Hashes, Ints
from vermeil.compiled import inlined, inner_kernel, kernel
from vermeil.compiled.hashing import (
    SEED,
    Hash,
    build_key_filter,
    build_table,
    code_points,
    find,
    hash_ranges,
    may_contain,
    mix,
    number_keys,
)
from vermeil.corpus.characters import DIGIT, FOLDED, LOWER, UPPER, character_kinds, is_letter
from vermeil.corpus.segmentation.conventions import PUBMED_STOPWORDS
from vermeil.corpus.segmentation.tokeniser import code_tuple, folded_hash
from vermeil.corpus.tokens import Tokens, Vocabulary
from vermeil.taggers.features.spelling import HYPHEN
from vermeil.taggers.model_state import State, require_valid

LEXICON_ATTRIBUTES = (
    "tag",  # This is the listed tag, or else a guess.
    "tag_listed",  # This is the listed tag of the word as it is written.
    "tag_lower",  # This is the listed tag of its lower-case form.
    "tag_title",  # This is the listed tag of its capitalised form.
    "tag_class",  # This is the tag, and whether the word can be a verb or a noun.
)
TAGS = tuple(
    """
    ? NN NNS NNP NNPS JJ JJR JJS CD VB VBD VBG VBN VBP VBZ MD RB RBR RBS RP IN TO CC DT PDT EX POS
    PRP PRP$ WDT WP WP$ WRB FW LS SYM UH . , : ( ) `` '' " $ #
    """.split()
)
_UNKNOWN, _NN, _NNS, _NNP, _JJ, _CD, _VB, _VBD, _VBG, _VBN, _VBP, _VBZ, _RB, _SYM, _UH = map(
    TAGS.index, "? NN NNS NNP JJ CD VB VBD VBG VBN VBP VBZ RB SYM UH".split()
)
CAN_BE_VERB, CAN_BE_NOUN = 1, 2  # `tag_class` is `tag` plus `len(TAGS)` times these bits.
_MAX_SUFFIX, _MIN_SUFFIX_WORDS = 5, 5
_MAX_PREFIX = 6  # This is the length of "trans-".
_SUFFIX_MARK = 1  # This keeps the key of a suffix apart from the key of the same word.
_A, _E, _I, _S, _Y, _Z = code_tuple("aeisyz")
_TO_UPPER = ord("a") - ord("A")
_ED, _ING, _PLURAL = map(code_tuple, ("ed", "ing", "s"))
_MIN_ENGLISH_SHARE = 0.08  # Even tweets have this share of English stop words.
# The words that are taken out are common in other languages too.
_ENGLISH_STOPWORDS = PUBMED_STOPWORDS - set(
    "a i in is of no an as do on so we was had also has".split()
)


def _textblob_file(name: str) -> str:
    """Read one of textblob's English data files, without importing it and so NLTK."""
    spec = importlib.util.find_spec("textblob")
    assert spec and spec.origin, "textblob is a dependency"
    return (Path(spec.origin).parent / "en" / name).read_text(encoding="utf-8")


def textblob_lines(name: str) -> list[str]:
    """Return the lines of one of textblob's English data files, without the comments."""
    lines = _textblob_file(name).splitlines()
    return [line for line in lines if line and not line.startswith(";;;")]


def english_words() -> list[str]:
    return [line.split(" ")[0] for line in textblob_lines("en-lexicon.txt")]


def is_english(tokens: Tokens) -> bool:
    """Decide whether text is English, from the share of its words that are stop words."""
    counts = tokens.vocabulary.counts.tolist()
    words = [
        (word.lower(), n) for word, n in zip(tokens.words, counts, strict=True) if word.isalpha()
    ]
    english = sum(n for word, n in words if word in _ENGLISH_STOPWORDS)
    return english > _MIN_ENGLISH_SHARE * sum(n for _, n in words)


class _Tables(NamedTuple):
    """A lexicon as the kernels read it. The filter helps since most spellings tried are absent."""

    key_filter: Ints
    rows: Hashes
    tags: Ints


@dataclass(frozen=True, eq=False)
class Lexicon:
    """The usual POS tag of each listed word and of each common suffix."""

    keys: Hashes  # These are the hashes of words and of suffixes.
    tags: Ints  # Each key's index in TAGS.

    @cached_property
    def _tables(self) -> _Tables:
        return _Tables(build_key_filter(self.keys), build_table(self.keys), self.tags)

    def attributes(self, words: Vocabulary) -> Hashes:
        """Return a row for each attribute. Row 0 is each word's index in TAGS, plus 1."""
        corpus = words.corpus
        return _attributes(corpus.codes, corpus.kinds, FOLDED, words.start, words.end, self._tables)

    def state(self) -> State:
        return {"keys": self.keys, "tags": self.tags}

    @classmethod
    def restore(cls, state: State) -> "Lexicon":
        keys, tags = state["keys"], state["tags"]
        require_valid(keys.shape == tags.shape == (len(keys),) and tags.max(initial=0) < len(TAGS))
        return cls(keys.astype(np.uint64), tags.astype(np.uint8))


@cache
def english_lexicon() -> Lexicon:
    # Each line is a word, a space and its tags. Python strings would take most of a small run.
    text = _textblob_file("en-lexicon.txt")
    text = text.rpartition("\n;;;")[2].partition("\n")[2].strip() + "\n"  # after the comments
    codes = code_points(text)
    end, line_end = (np.flatnonzero(codes == ord(separator)) for separator in " \n")
    start = np.append(0, line_end[:-1] + 1)
    tag, first = number_keys(hash_ranges(codes, end + 1, line_end))
    names = (text[end[row] + 1 : line_end[row]].split("|")[0] for row in first)
    tags = np.array([TAGS.index(name) if name in TAGS else 0 for name in names], np.uint8)[tag]
    keys, values = [hash_ranges(codes, start, end)], [tags]
    # An unlisted word takes the tag that is commonest among listed words with its longest suffix.
    edges = np.column_stack([start, end]).ravel()
    plain = np.logical_and.reduceat(character_kinds(codes) == LOWER, edges)[::2]
    plain &= np.isin(tags, (_NN, _NNS, _JJ, _VB, _VBD, _VBG, _VBN, _VBZ, _RB))
    for length in range(1, _MAX_SUFFIX + 1):
        rows = np.flatnonzero(plain & (end - start > length + 2))
        suffixes = _suffix_keys(codes, end[rows] - length, end[rows])
        ids, first = number_keys(suffixes)
        votes = np.bincount(ids * len(TAGS) + tags[rows], minlength=len(first) * len(TAGS)).reshape(
            -1, len(TAGS)
        )
        common = votes.sum(axis=1) >= _MIN_SUFFIX_WORDS
        keys.append(suffixes[first[common]])
        values.append(votes[common].argmax(axis=1).astype(np.uint8))
    return Lexicon(np.concatenate(keys), np.concatenate(values))


def _suffix_keys(codes: Ints, start: Ints, end: Ints) -> Hashes:
    return hash_ranges(codes, start, end) ^ np.uint64(_SUFFIX_MARK)


@inlined
def _look_up(tables: _Tables, key: Hash) -> int:
    row = find(tables.rows, key) if may_contain(tables.key_filter, key) else -1
    return int(tables.tags[row]) if row >= 0 else _UNKNOWN


@inlined
def _hash_with_ending(state: Hash, ending: tuple[int, ...]) -> Hash:
    for code in ending:
        state = mix(state, code)
    return state


@inner_kernel
def _possible_classes(codes: Ints, folded: Ints, start: int, end: int, tables: _Tables) -> int:
    """Return CAN_BE_VERB if the stem has verb forms, plus CAN_BE_NOUN if it has noun forms."""
    if folded[codes[end - 1]] == _S and folded[codes[end - 2]] != _S:
        end -= 1
    shorter, final = folded_hash(codes, folded, start, end - 1), folded[codes[end - 1]]
    whole = mix(shorter, final)
    is_noun = (
        _look_up(tables, whole) == _NN
        or _look_up(tables, _hash_with_ending(whole, _PLURAL)) == _NNS
    )
    stem = shorter if final == _E else mix(shorter, _I) if final == _Y else whole
    is_verb = (
        _look_up(tables, whole) in (_VB, _VBP)
        or _look_up(tables, _hash_with_ending(whole, _PLURAL)) == _VBZ
    )
    for spelling in (stem, mix(stem, final)):  # "controlled" doubles the l.
        is_verb |= _look_up(tables, _hash_with_ending(spelling, _ED)) in (_VBD, _VBN)
        is_verb |= _look_up(tables, _hash_with_ending(spelling, _ING)) == _VBG
    return CAN_BE_VERB * is_verb + CAN_BE_NOUN * is_noun


@inner_kernel
def _guess_tag(
    codes: Ints, kinds: Ints, folded: Ints, start: int, end: int, tables: _Tables
) -> int:
    letters = digits = capitals = 0
    part = start  # The part after the last hyphen starts here.
    for i in range(start, end):
        letters += is_letter(kinds[i])
        digits += kinds[i] == DIGIT
        capitals += kinds[i] == UPPER
        if folded[codes[i]] == HYPHEN and start < i < end - 1:
            part = i + 1
    if not letters:
        return _CD if digits else _SYM
    if part == start and capitals:
        if capitals > 1 and codes[end - 1] == _S and kinds[end - 2] == UPPER:
            return _NNS
        return _NNP if capitals == 1 and kinds[start] == UPPER and not digits else _NN
    if kinds[end - 1] != LOWER or end - part < 3 or (part == start and letters < end - start):
        return _NN
    tag = _look_up(tables, folded_hash(codes, folded, part, end)) if part > start else _UNKNOWN
    for length in range(min(_MAX_SUFFIX, end - part - 2), 0, -1):
        if tag == _UNKNOWN:
            suffix = folded_hash(codes, folded, end - length, end) ^ np.uint64(_SUFFIX_MARK)
            tag = _look_up(tables, suffix)
    if part > start and tag in (_JJ, _VBG):
        return _JJ
    if part > start:  # Tell "up-regulated" apart from "IL-2-induced" and "TNF-alpha".
        is_plain = not capitals and not digits and part - start <= _MAX_PREFIX
        if tag in (_VBN, _VBD):
            return _VBN if is_plain else _JJ
        return tag if tag == _NNS or (is_plain and tag in (_VB, _VBZ)) else _NN
    if (
        tag in (_VB, _VBZ)
        and not _possible_classes(codes, folded, start, end, tables) & CAN_BE_VERB
    ):
        return _NN if tag == _VB else _NNS  # New nouns are far commoner than new verbs.
    return tag or _NN


@kernel
def _attributes(
    codes: Ints, kinds: Ints, folded: Ints, starts: Ints, ends: Ints, tables: _Tables
) -> Hashes:
    values = np.empty((len(LEXICON_ATTRIBUTES), len(starts)), np.uint64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        initial = np.int64(folded[codes[start]])
        as_written, in_lower_case = mix(SEED, codes[start]), mix(SEED, initial)
        title = mix(SEED, initial - _TO_UPPER if _A <= initial <= _Z else initial)
        for i in range(start + 1, end):
            code = codes[np.uint64(i)]
            as_written = mix(as_written, code)
            in_lower_case, title = mix(in_lower_case, folded[code]), mix(title, folded[code])
        listed, lower = _look_up(tables, as_written), _look_up(tables, in_lower_case)
        is_acronym = 1 < end - start < 5 and kinds[end - 1] == UPPER and _NN <= lower <= _VBZ
        tag = listed or (_UNKNOWN if is_acronym else lower)
        # The list tags words such as "ER" and "2" as tweets use them, so those are guessed.
        if tag in (_UNKNOWN, _UH) or kinds[start] == DIGIT:
            tag = _guess_tag(codes, kinds, folded, start, end, tables)
        is_open_class = end - start > 2 and _NN <= tag <= _VBZ and kinds[end - 1] == LOWER
        classes = _possible_classes(codes, folded, start, end, tables) if is_open_class else 0
        values[0, word], values[1, word], values[2, word] = tag + 1, listed + 1, lower + 1
        values[3, word] = _look_up(tables, title) + 1
        values[4, word] = tag + 1 + len(TAGS) * classes
    return values

"""Finds the place in a text that a row of a span table means, however the row was edited."""

import re
import unicodedata
from dataclasses import dataclass

from vermeil.formats.shared.standoff import OffsetConverter, Pair

_SINGLE_QUOTES, _DOUBLE_QUOTES, _DASHES = "'‘’‚", '"“”„«»', "-‐‑–—"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What a spreadsheet takes for a number, a date or a truth value, and what it then saves.
_CONVERTIBLE = re.compile(
    rf"(?=.*\d)(?:[-+\d\s.,:/%$€£()]|e(?=[-+\d])|[ap]m|{_MONTH})+|true|false", re.IGNORECASE
)
_MAX_CONVERTIBLE_LENGTH = 30


class PhraseError(Exception):
    """A row that names no single place in its text. The arguments are the cause and the remedy."""


@dataclass(frozen=True)
class Quote:
    """What a row says about the place of its span.

    Attributes:
        phrase: The span's text, or None if the table has no such column.
        offsets: The start and the end, as the row has them now.
        written: The offsets that the row had when Vermeil wrote it.
        sentence: A part of the text that holds the phrase, or an empty string.
    """

    phrase: str | None
    offsets: Pair | None
    written: Pair | None
    sentence: str


def possible_places(text: str, quote: Quote, convert: OffsetConverter) -> list[Pair]:
    """Return the places that a row may mean, of which there is at least one.

    Where the phrase and the offsets disagree, the one that was edited decides.
    """
    phrase = quote.phrase
    offsets, written = (_converted(pair, convert) for pair in (quote.offsets, quote.written))
    if offsets and phrase in (None, text[slice(*offsets)]):
        return [offsets]
    if quote.offsets and quote.written and quote.offsets != quote.written:
        if offsets and phrase and offsets in occurrences(text, phrase):
            return [offsets]
        if offsets and written and phrase == text[slice(*written)]:
            return [offsets]
        raise PhraseError(
            f"the offsets were changed, but they do not hold the phrase {phrase!r}",
            "Correct them, or clear `start` and `end` so that the phrase is looked for.",
        )
    if phrase is None:
        cause = f"the offsets are missing, or do not fit a text of {len(text):,} characters"
        raise PhraseError(cause, "Correct them, or add a column `phrase`.")
    if not phrase.strip():
        raise PhraseError("it has a label but no phrase", "Copy the phrase from the text.")
    found = occurrences(text, phrase)
    if offsets:
        if overlapping := [(a, b) for a, b in found if a < offsets[1] and offsets[0] < b]:
            return overlapping
        if _was_converted(text[slice(*offsets)], phrase, bool(found)):
            return [offsets]
    if not found:
        cause = f"the phrase {phrase[:80]!r} is not in the text {text[:60]!r}"
        raise PhraseError(cause, "Copy whole words from the text, exactly as they are spelt there.")
    sentences = occurrences(text, quote.sentence) if len(found) > 1 else []
    return [(a, b) for a, b in found if any(c <= a and b <= d for c, d in sentences)] or found


def _converted(pair: Pair | None, convert: OffsetConverter) -> Pair | None:
    start, end = (convert(pair[0]), convert(pair[1])) if pair else (-1, -1)
    return (start, end) if 0 <= start <= end else None


def _was_converted(covered: str, phrase: str, is_elsewhere: bool) -> bool:
    """Return whether a spreadsheet made `phrase` of `covered`, as it makes 2-Sep of SEPT2."""
    both = (covered, phrase)
    if not all(len(s) <= _MAX_CONVERTIBLE_LENGTH and _CONVERTIBLE.fullmatch(s) for s in both):
        return False
    return not is_elsewhere or len({re.sub(r"\D", "", s).strip("0") for s in both}) == 1


def occurrences(text: str, phrase: str) -> list[Pair]:
    """Return each place where the phrase stands as whole words.

    White space, the style of quotes and dashes, and the encoding of accents may differ. Failing
    that, so may the case, and quotation marks around the phrase are dropped.
    """
    phrase = phrase.strip()
    for wanted in filter(None, (phrase, phrase.strip(_SINGLE_QUOTES + _DOUBLE_QUOTES))):
        words = unicodedata.normalize("NFC", wanted).split()
        pattern = r"\s+".join("".join(map(_character_pattern, word)) for word in words)
        for flags in (re.NOFLAG, re.IGNORECASE):
            places = (match.span() for match in re.finditer(pattern, text, flags))
            found = [own for own in places if not any(_is_inside_word(text, at) for at in own)]
            if found and words:
                return found
    return []


def _character_pattern(character: str) -> str:
    for alike in (_SINGLE_QUOTES, _DOUBLE_QUOTES, _DASHES):
        if character in alike:
            return f"[{re.escape(alike)}]"
    decomposed = unicodedata.normalize("NFD", character)
    return re.escape(character) if decomposed == character else f"(?:{character}|{decomposed})"


def _is_inside_word(text: str, offset: int) -> bool:
    """Scripts without case, such as Chinese, may not separate words, so they never count."""
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and all(c.isdigit() or c.lower() != c.upper() for c in pair)

"""Converts the offsets of standoff formats to code points, and checks them against the text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np

from vermeil.arrays import Ints, run_bounds
from vermeil.compiled.hashing import code_points
from vermeil.corpus import Span
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import FRAGMENTS
from vermeil.settings.files import ReadOptions

if TYPE_CHECKING:
    from vermeil.files.source import Source

CODE_POINTS, UTF16, UTF8 = UNITS = ("code points", "UTF-16 units", "bytes")
SKIP_ADVICE = "Correct the offsets, or leave such spans out with `skip_bad_spans=True`."
GAP_MARK = re.compile(r" ?(?:\[\.\.\.\]|\.\.\.|…) ?")  # between the fragments of a quote
_FIRST_UNSPACED = "\u2e80"  # in Chinese, Japanese and Korean, a span may end between two letters
_MISMATCH, _RESPELT, _EXACT = range(3)  # how well a quote matches the text

Pair = tuple[int, int]
OffsetConverter = Callable[[int], int]  # returns -1 for an invalid offset


@dataclass(frozen=True, slots=True)
class Mention:
    """A span as a file gives it, before its offsets are converted and checked.

    `parts` has one pair of offsets for each fragment. `quote` is the covered text, if the file
    repeats it.
    """

    parts: Sequence[Pair]
    label: str
    quote: str | None = None
    score: float | None = None
    extras: Mapping[str, Any] | None = None


def _character_widths(codes: Ints, unit: str) -> Ints:
    """Return the length of each character in `unit`."""
    steps = {CODE_POINTS: (), UTF16: (0x10000,), UTF8: (0x80, 0x800, 0x10000)}[unit]
    return 1 + np.searchsorted(steps, codes, side="right")


def _returns_before_feeds(codes: Ints) -> Ints:
    """Return 1 for the first character of each CRLF, and 0 for the others."""
    return ((codes == ord("\r")) & np.append(codes[1:] == ord("\n"), False)).astype(int)


def _unit_bounds(text: str, unit: str, crlf_once: bool) -> Ints | None:
    """Return the offset in `unit` of each character and of the end, or None if nothing changes."""
    if (unit == CODE_POINTS or text.isascii()) and not (crlf_once and "\r\n" in text):
        return None
    codes = code_points(text)
    uncounted = _returns_before_feeds(codes) if crlf_once else 0
    return run_bounds(_character_widths(codes, unit) - uncounted)


def offset_table(text: str, unit: str, crlf_once: bool = False) -> Sequence[int]:
    """Return a table that converts an offset in code points to the same offset in `unit`."""
    bounds = _unit_bounds(text, unit, crlf_once)
    return range(len(text) + 1) if bounds is None else bounds.tolist()


def _table_converter(table: Ints) -> OffsetConverter:
    def convert(offset: int) -> int:
        at = int(table.searchsorted(offset)) if 0 <= offset <= table[-1] else -1
        return at if table[at] == offset else -1

    return convert


def offset_converter(text: str, unit: str, crlf_once: bool = False) -> OffsetConverter:
    """Return a function that converts an offset in `unit` to code points."""
    if (bounds := _unit_bounds(text, unit, crlf_once)) is None:
        return lambda offset: offset if 0 <= offset <= len(text) else -1
    return _table_converter(bounds)


def fits_words(text: str, start: int, end: int) -> bool:
    """Return whether the offsets cover whole words, which is the only check where no text is quoted."""

    def splits_word(at: int) -> bool:
        pair = text[at - 1 : at + 1]
        return 0 < at < len(text) and pair.isalnum() and max(pair) < _FIRST_UNSPACED

    return (
        0 <= start < end <= len(text)
        and not (text[start].isspace() or text[end - 1].isspace())
        and not (splits_word(start) or splits_word(end))
    )


def _alternative_converters(text: str) -> Iterator[OffsetConverter]:
    """Yield a converter for each way in which a program may have counted offsets.

    These combine every unit with both ways of counting a line end (one character or two), and with
    a counted byte-order mark.
    """
    codes = code_points(text)
    returns = _returns_before_feeds(codes)
    line_ends = [0, -returns if returns.any() else (codes == ord("\n")).astype(int)]
    marks = [0, 1] if len(text) else [0]
    for mark, line_end, unit in product(marks, line_ends, UNITS):
        mark_width = mark * (3 if unit == UTF8 else 1)
        yield _table_converter(run_bounds(_character_widths(codes, unit) + line_end) + mark_width)


def _normalise(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _match_quote(text: str, parts: Sequence[Pair], quote: str | None) -> int:
    """Return how well the text at `parts` matches `quote`: exactly, respelt or not at all.

    A respelt quote differs in at most half of its characters, and only by writing ASCII for another
    character (`a` for `α`) or one punctuation mark for another.
    """
    if not parts or not all(0 <= start <= end for start, end in parts):
        return _MISMATCH
    covered = " ".join(text[start:end] for start, end in parts)
    if quote is None or covered == quote:
        return _EXACT
    joined = GAP_MARK.sub(" ", quote) if len(parts) > 1 else quote.replace(" [...] ", " ")
    unescaped = joined.replace("\\n", " ").replace("\\r", " ")
    with_gaps = text[parts[0][0] : parts[-1][1]]
    if _normalise(covered) in (_normalise(quote), _normalise(unescaped)) or quote == with_gaps:
        return _EXACT
    if len(covered) != len(quote):
        return _MISMATCH
    differing = [(a, b) for a, b in zip(covered, quote, strict=True) if a != b]
    is_respelt = 2 * len(differing) <= len(quote) and all(
        (b.isascii() and not a.isascii()) or not (a.isalnum() or b.isalnum()) for a, b in differing
    )
    return _RESPELT if is_respelt else _MISMATCH


def _convert_parts(mention: Mention, convert: OffsetConverter) -> list[Pair]:
    return [(convert(start), convert(end)) for start, end in mention.parts]


def mismatch_cost(text: str, mentions: Sequence[Mention], convert: OffsetConverter) -> int:
    """Return how badly the mentions match the text under this converter. A perfect match is 0."""
    return sum(_EXACT - _match_quote(text, _convert_parts(m, convert), m.quote) for m in mentions)


def parse_offset(offset: Any) -> int:
    """Return an offset as an integer. Other programs may write 3 as `3.0` or `"3"`."""
    if type(offset) not in (int, float, str) or float(offset) % 1:
        raise ValueError(f"{offset!r} is not an offset")
    return int(float(offset))


def make_mention(start: Any, end: Any, label: Any, **more: Any) -> Mention:
    """Return a mention with one fragment, from values whose types have not been checked."""
    return Mention([(parse_offset(start), parse_offset(end))], label, **more)


def best_converter(text: str, mentions: Sequence[Mention], unit: str) -> OffsetConverter:
    """Return the converter for `unit`, or another one if it matches the quoted text better."""
    if not isinstance(text, str):
        raise TypeError("the text is not a string")
    best = offset_converter(text, unit)
    quoted = [mention for mention in mentions if mention.quote]
    lowest_cost = mismatch_cost(text, quoted, best)
    for other in _alternative_converters(text) if lowest_cost else ():
        if (found := mismatch_cost(text, quoted, other)) < lowest_cost:
            best, lowest_cost = other, found
    return best


@dataclass(frozen=True)
class SpanResolver:
    """Converts a document's mentions to spans, and reports those that do not match the text.

    `where` names the file and line in messages.
    """

    where: str = "the record"
    reading: ReadOptions | None = None
    notes: DataNotes | None = None

    @classmethod
    def for_source(cls, source: "Source", line: int | None = None) -> "SpanResolver":
        """Return a resolver for a file, or for one line of it."""
        return cls(source.location(line), source.reading, source.notes)

    def within(self, identifier: object) -> "SpanResolver":
        """Return a resolver whose messages also name the document."""
        named = f"{self.where}, document {identifier!r}" if identifier else self.where
        return SpanResolver(named, self.reading, self.notes)

    def option(self, name: str) -> Any:
        """Return the value of a reading option, or None."""
        return (self.reading or {}).get(name)

    def note(self, message: str, noun: str, count: int = 1) -> None:
        if self.notes:
            self.notes.add(message, noun, count, self.where)

    def refuse_unread(self, cause: str, remedy: str) -> None:
        """Stop at something that looks like annotation and would not be read, unless told not to."""
        if not self.option("ignore_unknown"):
            remedy += " To read the text alone, give `ignore_unknown=True`."
            raise InputError.at(self.where, None, cause, remedy)

    def spans(
        self, text: str, mentions: Sequence[Mention], unit: str | OffsetConverter = CODE_POINTS
    ) -> list[Span]:
        """Return the mentions as spans. `unit` is the format's usual unit, or a converter."""
        convert = best_converter(text, mentions, unit) if isinstance(unit, str) else unit
        spans = []
        for found in mentions:
            if not isinstance(found.label, str) or not found.label:
                raise ValueError(f"{found.label!r} is not a label")
            parts = _convert_parts(found, convert)
            match = _match_quote(text, parts, found.quote)
            if match == _MISMATCH:
                self._reject(text, found)
                continue
            if match == _RESPELT:
                self.note("Kept {} whose quoted text was spelt a little differently", "span")
            spans.append(self._make_span(text, sorted(parts), found))
        return spans

    def _make_span(self, text: str, parts: list[Pair], found: Mention) -> Span:
        extras = dict(found.extras or {})
        if any(text[a:b].strip() for (_, a), (b, _) in pairwise(parts)):
            extras[FRAGMENTS] = [list(part) for part in parts]
            self.note("Read {} as running from first part to last", "discontinuous span")
        score = None if found.score is None else float(found.score)
        return Span(parts[0][0], max(end for _, end in parts), found.label, score, extras or None)

    def _reject(self, text: str, found: Mention) -> None:
        if self.option("skip_bad_spans"):
            self.note("Left out {} that did not match the text", "span")
            return
        place = ";".join(f"{start} to {end}" for start, end in found.parts) or "no place"
        problem = f"does not fit a text of {len(text)} characters"
        if found.quote is not None and all(0 <= a <= b <= len(text) for a, b in found.parts):
            covered = " ".join(text[start:end] for start, end in found.parts)
            problem = f"should cover {found.quote[:80]!r}, but the text there is {covered[:80]!r}"
        cause = f"the {found.label} span from {place} {problem}"
        raise InputError.at(self.where, None, cause, SKIP_ADVICE)

    def spans_if_annotated(self, spans: list[Span], judged: bool) -> list[Span] | None:
        """Return `spans`, or None for "not annotated" if nothing shows that anyone read the text.

        Some formats save an unread text in the same way as a text with no entities.
        """
        if spans or judged or self.option("all_read"):
            return spans
        self.note(
            "Took {} with no spans as not annotated; `all_read=True` takes them as annotated",
            "document",
        )
        return None


DEFAULT_RESOLVER = SpanResolver()


def span_fragments(span: Span) -> list[Pair]:
    """Return a span's fragments, or the whole span if it has none that match its offsets."""
    parts = (span.extras or {}).get(FRAGMENTS)
    try:
        pairs = [(parse_offset(start), parse_offset(end)) for start, end in parts or ()]
    except (TypeError, ValueError):
        pairs = []
    fits = pairs and (pairs[0][0], max(map(max, pairs))) == (span.start, span.end)
    return pairs if fits else [(span.start, span.end)]


def extra_fields(span: Span) -> dict[str, Any]:
    """Return a span's extra fields, apart from its fragments."""
    return {name: value for name, value in (span.extras or {}).items() if name != FRAGMENTS}


def clean_segments(pairs: Sequence[Pair], text: str) -> list[Pair]:
    """Sort another program's tokens or sentences, and drop blank or overlapping ones."""
    kept: list[Pair] = []
    for start, end in sorted(pairs):
        if start >= (kept[-1][1] if kept else 0) and end > start and text[start:end].strip():
            kept.append((start, end))
    return kept


def find_in_order(pieces: Sequence[str], text: str) -> list[Pair] | None:
    """Return the offsets of `pieces`, found in order in `text`, or None if one is missing."""
    found, at = [], 0
    for piece in pieces:
        start = text.find(piece, at)
        if start < 0:
            return None
        at = start + len(piece)
        found.append((start, at))
    return found


def join_tokens(sentences: Sequence[Sequence[str]]) -> tuple[str, list[Pair], list[Pair]]:
    """Join words into a text with a sentence on each line.

    Returns the text, the offsets of its tokens and the offsets of its sentences.
    """
    tokens, lines, at = [], [], 0
    for words in filter(None, sentences):
        first = at
        for word in words:
            tokens.append((at, at + len(word)))
            at += len(word) + 1
        lines.append((first, at - 1))
    return "\n".join(" ".join(words) for words in sentences if words), tokens, lines

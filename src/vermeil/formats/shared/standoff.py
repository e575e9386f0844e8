"""Offsets as other programs count them, turned into code points and checked against the text."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np

from vermeil.arrays import Ints, bounds_of
from vermeil.compiled.hashing import code_points
from vermeil.corpus import Span
from vermeil.errors import InputError
from vermeil.files.notes import DataNotes
from vermeil.formats.shared.losses import FRAGMENTS
from vermeil.settings.files import ReadOptions

if TYPE_CHECKING:
    from vermeil.files.source import Source

CODE_POINTS, UTF16, UTF8 = UNITS = ("code points", "UTF-16 units", "bytes")
SKIP_ADVICE = "Correct the offsets, or leave such spans out with --skip-bad-spans."

Pair = tuple[int, int]
Ruler = Callable[[int], int]  # from an offset in the file to one in code points, or -1


@dataclass(frozen=True, slots=True)
class Mention:
    """A span as a file gives it. `quote` is the covered text, where the file repeats it."""

    parts: Sequence[Pair]
    label: str
    quote: str | None = None
    score: float | None = None
    extras: Mapping[str, Any] | None = None


def _widths(codes: Ints, unit: str) -> Ints:
    steps = {CODE_POINTS: (), UTF16: (0x10000,), UTF8: (0x80, 0x800, 0x10000)}[unit]
    return 1 + np.searchsorted(steps, codes, side="right")


def offsets_in(text: str, unit: str) -> Sequence[int]:
    """For each offset in code points, the same place counted in `unit`."""
    if unit == CODE_POINTS or text.isascii():
        return range(len(text) + 1)
    return bounds_of(_widths(code_points(text), unit)).tolist()


def _ruler(places: Ints) -> Ruler:
    def measure(offset: int) -> int:
        at = int(places.searchsorted(offset)) if 0 <= offset <= places[-1] else -1
        return at if places[at] == offset else -1

    return measure


def ruler(text: str, unit: str) -> Ruler:
    if unit == CODE_POINTS or text.isascii():
        return lambda offset: offset if 0 <= offset <= len(text) else -1
    return _ruler(bounds_of(_widths(code_points(text), unit)))


def _other_rulers(text: str) -> Iterator[Ruler]:
    """Every unit, with a line end as it is stored, as one or as two, and with a byte-order mark."""
    codes = code_points(text)
    feeds = codes == ord("\n")
    returns = (codes == ord("\r")) & np.append(feeds[1:], False)
    line_ends = [0, -returns.astype(int) if returns.any() else feeds.astype(int)]
    marks = [0, 1] if len(text) else [0]
    for mark, line_end, unit in product(marks, line_ends, UNITS):
        yield _ruler(bounds_of(_widths(codes, unit) + line_end) + mark * (3 if unit == UTF8 else 1))


def _squeezed(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).split())


def _agreement(text: str, parts: Sequence[Pair], quote: str | None) -> int:
    """2 where the parts hold the quote, 1 where they hold it respelt (`α` as `a`), or else 0."""
    if not parts or not all(0 <= start <= end for start, end in parts):
        return 0
    covered = " ".join(text[start:end] for start, end in parts)
    if quote is None or covered == quote:
        return 2
    unescaped = quote.replace(" [...] ", " ").replace("\\n", " ").replace("\\r", " ")
    spread = text[parts[0][0] : parts[-1][1]]
    if _squeezed(covered) in (_squeezed(quote), _squeezed(unescaped)) or quote == spread:
        return 2
    if len(covered) != len(quote):
        return 0
    differing = [(a, b) for a, b in zip(covered, quote, strict=True) if a != b]
    return 2 * len(differing) <= len(quote) and all(
        (b.isascii() and not a.isascii()) or not (a.isalnum() or b.isalnum()) for a, b in differing
    )


def _measured(mention: Mention, measure: Ruler) -> list[Pair]:
    return [(measure(start), measure(end)) for start, end in mention.parts]


def misfit(text: str, mentions: Sequence[Mention], measure: Ruler) -> int:
    """How badly the mentions fit the text when measured so. 0 is a perfect fit."""
    return sum(2 - _agreement(text, _measured(m, measure), m.quote) for m in mentions)


def whole_number(offset: Any) -> int:
    if type(offset) not in (int, float, str) or float(offset) % 1:
        raise ValueError(f"{offset!r} is not an offset")
    return int(float(offset))


def mention(start: Any, end: Any, label: Any, **more: Any) -> Mention:
    """A continuous mention from values whose types are not yet known to be right."""
    return Mention([(whole_number(start), whole_number(end))], label, **more)


def best_ruler(text: str, mentions: Sequence[Mention], unit: str) -> Ruler:
    """The format's own `unit`, unless the quoted text shows that the file counts otherwise."""
    if not isinstance(text, str):
        raise TypeError("the text is not a string")
    best = ruler(text, unit)
    quoted = [mention for mention in mentions if mention.quote]
    least = misfit(text, quoted, best)
    for other in _other_rulers(text) if least else ():
        if (found := misfit(text, quoted, other)) < least:
            best, least = other, found
    return best


@dataclass(frozen=True)
class SpanResolver:
    """Turns the mentions of one document into spans. `where` names it in messages."""

    where: str = "the record"
    reading: ReadOptions | None = None
    tally: DataNotes | None = None

    @classmethod
    def for_source(cls, source: "Source", line: int | None = None) -> "SpanResolver":
        """Return a resolver for a file, or for one line of it."""
        return cls(source.location(line), source.reading, source.tally)

    def within(self, identifier: object) -> "SpanResolver":
        named = f"{self.where}, document {identifier!r}" if identifier else self.where
        return SpanResolver(named, self.reading, self.tally)

    def option(self, name: str) -> Any:
        return (self.reading or {}).get(name)

    def note(self, message: str, noun: str, count: int = 1) -> None:
        if self.tally:
            self.tally.add(message, noun, count, self.where)

    def spans(
        self, text: str, mentions: Sequence[Mention], unit: str | Ruler = CODE_POINTS
    ) -> list[Span]:
        measure = best_ruler(text, mentions, unit) if isinstance(unit, str) else unit
        spans = []
        for found in mentions:
            if not isinstance(found.label, str) or not found.label:
                raise ValueError(f"{found.label!r} is not a label")
            parts = _measured(found, measure)
            agreement = _agreement(text, parts, found.quote)
            if not agreement:
                self._refuse(text, found)
                continue
            if agreement == 1:
                self.note("Kept {} whose quoted text was spelt a little differently", "span")
            spans.append(self._span(text, sorted(parts), found))
        return spans

    def _span(self, text: str, parts: list[Pair], found: Mention) -> Span:
        extras = dict(found.extras or {})
        if any(text[a:b].strip() for (_, a), (b, _) in pairwise(parts)):
            extras[FRAGMENTS] = [list(part) for part in parts]
            self.note("Read {} as running from first part to last", "discontinuous span")
        score = None if found.score is None else float(found.score)
        return Span(parts[0][0], max(end for _, end in parts), found.label, score, extras or None)

    def _refuse(self, text: str, found: Mention) -> None:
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

    def unless_unread(self, spans: list[Span], judged: bool) -> list[Span] | None:
        """For formats in which a text that nobody read looks like one with no entities."""
        if spans or judged or self.option("all_read"):
            return spans
        self.note("Took {} with no spans as not annotated; --all-read says otherwise", "document")
        return None


ANYWHERE = SpanResolver()


def parts_of(span: Span) -> list[Pair]:
    """A span's fragments, as long as they still describe it."""
    parts = (span.extras or {}).get(FRAGMENTS)
    try:
        pairs = [(whole_number(start), whole_number(end)) for start, end in parts or ()]
    except (TypeError, ValueError):
        pairs = []
    fits = pairs and (pairs[0][0], max(map(max, pairs))) == (span.start, span.end)
    return pairs if fits else [(span.start, span.end)]


def other_fields(span: Span) -> dict[str, Any]:
    return {name: value for name, value in (span.extras or {}).items() if name != FRAGMENTS}


def as_segments(pairs: Sequence[Pair], text: str) -> list[Pair]:
    """Another program's tokens or sentences in order, without blank or overlapping ones."""
    kept: list[Pair] = []
    for start, end in sorted(pairs):
        if start >= (kept[-1][1] if kept else 0) and end > start and text[start:end].strip():
            kept.append((start, end))
    return kept


def locate(pieces: Sequence[str], text: str) -> list[Pair] | None:
    """Where the pieces stand in the text, one after another, if they all do."""
    found, at = [], 0
    for piece in pieces:
        start = text.find(piece, at)
        if start < 0:
            return None
        at = start + len(piece)
        found.append((start, at))
    return found


def spaced(sentences: Sequence[Sequence[str]]) -> tuple[str, list[Pair], list[Pair]]:
    """Words as a text with a sentence on each line, and where its tokens and sentences lie."""
    tokens, lines, at = [], [], 0
    for words in filter(None, sentences):
        first = at
        for word in words:
            tokens.append((at, at + len(word)))
            at += len(word) + 1
        lines.append((first, at - 1))
    return "\n".join(" ".join(words) for words in sentences if words), tokens, lines

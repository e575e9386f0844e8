"""Reads a list of spans in any of the shapes that JSON files give it, and works out its offsets' unit.

The shapes differ mostly in their names, so a new one is usually one more word in the tables below.
Names are compared without case or underscores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from vermeil.corpus.schemes import parse_tag
from vermeil.errors import UsageError
from vermeil.formats.shared.sheets import normalise_name
from vermeil.formats.shared.standoff import (
    Mention,
    Pair,
    SpanResolver,
    fits_words,
    parse_offset,
)
from vermeil.formats.shared.tag_spellings import given_tag_names

# The usual names of the field that holds a record's spans, with the most likely first.
SPAN_LISTS = (
    *"spans entities ents ner namedentities entitymentions entitylist entityspans".split(),
    *"nerspans annotations annotation labels label tags mentions slots privacymask".split(),
)
_CHARACTER_KEYS = (
    ("startchar", "endchar"),
    ("charstart", "charend"),
    ("startoffset", "endoffset"),
    ("beginoffset", "endoffset"),
    ("start", "end"),
    ("begin", "end"),
    ("startidx", "endidx"),
    ("startindex", "endindex"),
    ("startpos", "endpos"),
    ("startposition", "endposition"),
    ("spanstart", "spanend"),
    ("from", "to"),
    ("offset", "length"),
    ("start", "length"),
)
_TOKEN_KEYS = (("tokenstart", "tokenend"), ("starttoken", "endtoken"))
_PAIR_KEYS = ("charspan", "span", "offsets", "offset", "position", "pos", "indices", "range")
_LABEL_KEYS = (
    *"label labels type entitygroup entitytype entitylabel labelname enttype labeltype tag category class".split(),
    *"ner kind taxonomy entity".split(),
)
_QUOTE_KEYS = ("text", "mention", "spantext", "entitytext", "surface", "phrase", "quote")
# These may hold a normalised form, so they count as quotes only if the text contains them.
_LOOSE_QUOTE_KEYS = ("word", "entity", "value", "name", "span")
_NATIVE_KEYS = ("start", "end", "label", "text", "score")

CHARACTERS, TOKENS, INCLUSIVE = "characters", "tokens", "-inclusive"
UNITS = (CHARACTERS, CHARACTERS + INCLUSIVE, TOKENS, TOKENS + INCLUSIVE)
_MIN_SPANS_WITHOUT_QUOTES = 3  # fewer may end inside a word by chance
_MIN_SPANS_FOR_EXCLUSIVE = 20  # so many would include one with start == end, if ends were inclusive

_key = lru_cache(maxsize=1024)(normalise_name)


class SpanParser:
    """Converts the values of one field to mentions. It raises `ValueError` for any other value."""

    def __init__(self, resolver: SpanResolver, needs_labels: bool = False):
        keys = [_key(name) for name in (resolver.option("span_keys") or "").split(",") if name]
        if len(keys) not in (0, 3):
            raise UsageError("`span_keys=...` takes three names, as in `span_keys='from,to,kind'`.")
        self._offset_keys = [
            *([(keys[0], keys[1])] if keys else []),
            *_CHARACTER_KEYS,
            *_TOKEN_KEYS,
        ]
        self._label_keys = (*keys[2:], *_LABEL_KEYS)
        self._numbered_labels = given_tag_names(resolver)
        self._needs_labels = needs_labels
        self.names_tokens = False  # the keys say that offsets count tokens
        self.has_objects = False

    def parse(self, value: Any, text: str) -> list[Mention]:
        if type(value) is dict:
            return list(self._from_mapping(value, text))
        if type(value) is not list:
            raise ValueError(f"{str(value)[:60]!r} is not a list of spans")
        if any(type(item) is str for item in value):
            return [self._from_sequence(value, text)]
        return [mention for item in value for mention in self.parse(item, text)]

    def _from_sequence(self, items: list[Any], text: str) -> Mention:
        """Read `[0, 4, "PER"]`, in any order and perhaps with the quoted text or a score."""
        flat = [part for item in items for part in (item if type(item) is list else [item])]
        offsets = [item for item in flat if type(item) is int]
        strings = [item for item in flat if type(item) is str]
        if len(offsets) != 2 or len(strings) > 2:
            raise ValueError(f"{str(items)[:60]} is not a span such as [0, 4, 'PER']")
        quotes = [item for item in strings if item in text]
        quote = quotes[0] if len(strings) == 2 and len(quotes) == 1 else None
        label = next(item for item in strings if item != quote)
        return Mention([(offsets[0], offsets[1])], label, quote)

    def _from_mapping(self, value: dict[str, Any], text: str) -> Iterator[Mention]:
        names = {_key(name): name for name in value}
        label = next((value[names[key]] for key in self._label_keys if key in names), None)
        pair = next((pair for pair in self._offset_keys if names.keys() >= {*pair}), None)
        if pair and type(value[names[pair[0]]]) is list:  # a list for each key, as in Arrow
            columns = {name: own for name, own in value.items() if type(own) is list}
            for row in zip(*columns.values(), strict=True):
                yield from self._from_mapping(dict(zip(columns, row, strict=True)), text)
        elif pair or (label is not None and names.keys() & {*_PAIR_KEYS}):
            yield from self._from_object(value, names, pair, text)
        elif type(value.get("points")) is list:  # Dataturks
            for point in value["points"]:
                yield from self._from_mapping({**point, "label": label}, text)
        elif inner := next((key for key in (*SPAN_LISTS, "value") if key in names), None):
            yield from self.parse(value[names[inner]], text)
        else:  # each label has its offsets, or as in CLUENER its phrases and their offsets
            for name, own in value.items():
                for quote, pairs in own.items() if type(own) is dict else [(None, own)]:
                    yield from (Mention([part], name, quote) for part in _pairs(pairs))

    def _from_object(
        self, value: dict[str, Any], names: dict[str, str], pair: tuple[str, str] | None, text: str
    ) -> Iterator[Mention]:
        """Read `{"start": 0, "end": 4, "label": "PER"}` under any names, once for each label."""
        rest = {key: value[name] for key, name in names.items() if value[name] is not None}
        if pair:
            start, end = (
                parse_offset(rest.pop(pair[0], None)),
                parse_offset(rest.pop(pair[1], None)),
            )
            parts = [(start, start + end if pair[1] == "length" else end)]
        else:
            key = next((key for key in _PAIR_KEYS if type(rest.get(key)) is list), "")
            parts = _pairs(rest.pop(key, None))
        self.has_objects = True
        self.names_tokens |= pair in _TOKEN_KEYS
        label_key = next((key for key in self._label_keys if key in rest), "")
        labels = rest.pop(label_key, None)
        quote = _pop_quote(rest, text)
        if labels is None:
            if self._needs_labels or any(type(own) is str for own in rest.values()):
                raise ValueError(f"a span has no label among {', '.join(value)}")
            labels = "ENTITY"
        score = rest.pop("score") if type(rest.get("score")) in (int, float) else None
        extras = {names[key]: own for key, own in rest.items() if names[key] not in _NATIVE_KEYS}
        for label in labels if type(labels) is list else [labels]:
            yield Mention(parts, self._label(label), quote, score, extras)

    def _label(self, label: Any) -> str:
        if type(label) is list and label:  # a path in Label Studio's Taxonomy
            label = label[-1]
        if type(label) is int and 0 <= label < len(self._numbered_labels):
            return self._numbered_labels[label]
        if type(label) is int:
            raise ValueError(f"the label {label} is a number, which `tag_names=...` can name")
        if type(label) is not str or not label:
            raise ValueError(f"{label!r} is not a label")
        if label[0] == "I" and label.isupper() and parse_tag(label):
            raise ValueError(f"{label!r} is the tag of one token, and not the label of a span")
        return label


def _pairs(value: Any) -> list[Pair]:
    """Read `[0, 4]`, or a list of such pairs."""
    if type(value) is not list:
        raise ValueError(f"{str(value)[:60]!r} is not a pair of offsets")
    pairs = value if all(type(item) is list for item in value) else [value]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{str(value)[:60]} is not a pair of offsets")
    return [(parse_offset(start), parse_offset(end)) for start, end in pairs]


def _pop_quote(fields: dict[str, Any], text: str) -> str | None:
    for key in (*_QUOTE_KEYS, *_LOOSE_QUOTE_KEYS):
        quote = fields.get(key)
        if type(quote) is list and all(type(part) is str for part in quote):
            quote = " ".join(quote)
        if quote and type(quote) is str and (key in _QUOTE_KEYS or quote in text):
            del fields[key]
            return quote
    return None


@dataclass(frozen=True)
class MarkedText:
    """A text, the offsets of its tokens, and mentions whose unit is not known yet."""

    text: str
    tokens: Sequence[Pair]
    mentions: Sequence[Mention]

    def in_characters(self, unit: str) -> list[Mention]:
        """Return the mentions with offsets in characters and exclusive ends."""

        def convert(start: int, end: int) -> Pair:
            end += unit.endswith(INCLUSIVE)
            if unit.startswith(CHARACTERS):
                return start, end
            if not 0 <= start < end <= len(self.tokens):
                return -1, -1
            return self.tokens[start][0], self.tokens[end - 1][1]

        return [replace(m, parts=[convert(*part) for part in m.parts]) for m in self.mentions]

    def misfits(self, unit: str, has_own_tokens: bool) -> int:
        """Count the mentions that miss their quote in this unit or, lacking one, whole words."""
        starts, ends = {start for start, _ in self.tokens}, {end for _, end in self.tokens}

        def fits(mention: Mention) -> bool:
            if mention.quote:
                covered = "".join(self.text[start:end] for start, end in mention.parts)
                is_padded = covered[-1:].isspace() and not mention.quote[-1].isspace()
                return not is_padded and "".join(covered.split()) == "".join(mention.quote.split())
            return all(
                (a < b and a in starts and b in ends)
                if has_own_tokens
                else fits_words(self.text, a, b)
                for a, b in mention.parts
            )

        return sum(not fits(mention) for mention in self.in_characters(unit))


def choose_unit(
    texts: Sequence[MarkedText], likeliest: str | None, has_tokens: bool, resolver: SpanResolver
) -> str | None:
    """Return what the offsets count, or None if the data does not show whether ends are inclusive.

    `likeliest` is the unit that the field names suggest, or None for tokens with either kind of end.
    Another unit must fit far better to replace it.
    """
    if given := resolver.option("offset_unit"):
        if given not in UNITS:
            raise UsageError.unknown("offset unit", given, UNITS)
        return given
    mentions = [mention for marked in texts for mention in marked.mentions]
    has_quotes = any(mention.quote for mention in mentions)
    usual = likeliest or TOKENS
    units = [usual, CHARACTERS]
    units += [TOKENS, TOKENS + INCLUSIVE] if has_tokens or has_quotes else []
    if has_quotes or len(mentions) >= _MIN_SPANS_WITHOUT_QUOTES:
        units.append(CHARACTERS + INCLUSIVE)
    misfits = {unit: sum(marked.misfits(unit, has_tokens) for marked in texts) for unit in units}
    best = min(misfits, key=misfits.__getitem__)
    unit = best if (2 if has_quotes else 4) * misfits[best] < misfits[usual] else usual
    is_tie = unit == TOKENS != likeliest and misfits[TOKENS] == misfits[TOKENS + INCLUSIVE]
    if is_tie and 0 < len(mentions) < _MIN_SPANS_FOR_EXCLUSIVE:
        return None
    if unit == CHARACTERS + INCLUSIVE and not has_quotes:
        message = "Took the ends of spans in {} as inclusive; `offset_unit=...` overrides that"
        resolver.note(message, "file")
    return unit

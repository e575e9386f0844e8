"""Finds the field of some records, or the column of a table, that holds their tokens, tags or spans.

A field that looks like annotation and cannot be read stops the reading, so that an annotated file
is never taken for an unannotated one.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.formats.shared import json_records, sheets
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.sheets import normalise_name
from vermeil.formats.shared.span_shapes import SPAN_LISTS, SpanParser
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.formats.shared.tag_spellings import is_number, is_outside, is_positional

ClassNames = Mapping[str, Sequence[str]]  # what the numbers in each column stand for

_TOKEN_FIELDS = (
    "tokens words tokenizedtext token word strwords text sentence sentences sents".split()
)
_SENTENCE_LISTS = ("sentences", "sents")
_OTHER_TEXT_FIELDS = (
    "sourcetext originaltext rawtext sent context utterance query input data tokens words".split()
)
_TAG_FIELDS = ("nertags", "tags", "labels", "ner")
_TAG_FIELD_NAME = re.compile(r"(?!.*pos).*(ner|tag|label|bio|iob|entit|slot)")
_ENTITY_FIELDS = ("spans", "entities", "ents", "ner", "namedentities", "entitylist")
# Vermeil's own fields and segmentations have offsets too, but are no annotation.
_NEVER_ANNOTATION = {
    *("asked", "disputes", "found", "suggested", "skipped", "drawn", "budget"),
    *("tokens", "words", "sentences", "sents"),
}
_TWEET_ENTITIES = {"hashtags", "urls", "user_mentions", "mentions", "symbols", "cashtags", "media"}
_START_KEY = re.compile(r"start|begin|offset", re.IGNORECASE)
_QUOTED_START_KEY = re.compile(r"""[\[{].*["'](?:start|begin)\w*["']\s*:|\[.*["'][BI]-\w+["']""")
_INLINE_ANNOTATION = re.compile(
    r"<ENAMEX |</(?:PER|PERSON|LOC|LOCATION|ORG|ORGANIZATION)>|[/|]B-[A-Z]+ \S+[/|](?:O|[BI]-[A-Z]+)\b"
)
_QUOTED_LIST = re.compile(r"""\s*\[\s*["']""")
_SAMPLE_VALUES, _SAMPLE_CHARACTERS = 50, 2000
# NumPy prints a list without commas.
_LITERAL = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
_SPACED_LIST = re.compile(rf"\[\s*+(?:(?:{_LITERAL})\s*+)++\]")


def decode_cell(value: Any) -> Any:
    """Return the list or object that a string spells in JSON or in Python, or else the value."""
    if type(value) is not str or not value.lstrip().startswith(("[", "{")):
        return value
    literal = value.strip()
    with suppress(ValueError):
        return json_records.loads(literal)
    if _SPACED_LIST.fullmatch(literal):
        literal = f"[{','.join(re.findall(_LITERAL, literal))}]"
    errors = (ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return json_records.to_json_value(ast.literal_eval(literal))
    return value


def sentences_of(value: Any) -> list[list[Any]]:
    """Return a flat list, or a list with one for each sentence, as the latter."""
    value = decode_cell(value)
    if type(value) is not list:
        return []
    return value if value and all(type(item) is list for item in value) else [value]


def tags_of(value: Any) -> list[str | None] | None:
    """Return a list or a string of tags as a flat list, or None if it cannot be one."""
    value = decode_cell(value)
    if type(value) is str:
        return list(value.replace(",", " ").split())
    tags = list(chain.from_iterable(sentences_of(value)))
    if type(value) is not list or not set(map(type, tags)) <= {str, int, type(None)}:
        return None
    return [tag if tag is None else str(tag) for tag in tags]


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every string and number inside a value, with the key that it lies under."""
    if type(value) is dict:
        for name, own in value.items():
            yield from _leaves(own, name)
    elif type(value) is list:
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, value


@dataclass(frozen=True)
class Annotation:
    """The field that seems to hold the annotation. `problem` says why it cannot be read as it is."""

    field: str
    has_tags: bool = False  # if not, it has spans
    problem: tuple[str, str] | None = None  # a cause and a remedy


class RecordFields:
    """The fields of some records that hold the text and the tokens, and a search for the annotation."""

    def __init__(self, rows: Sequence[Record], resolver: SpanResolver, classes: ClassNames):
        self.rows, self.resolver, self.classes = rows, resolver, classes
        self.names = list(dict.fromkeys(chain.from_iterable(rows)))
        self._by_key = {normalise_name(name): name for name in reversed(self.names)}
        self.tokens = self._token_field()
        strings = [n for n in self.names if n != self.tokens and self._first_is(n, str)]
        found = sheets.find_columns(strings, resolver.reading or {})[0]
        found = found or sheets.find_columns(strings, {})[0]
        others = [name for name in self._named(_OTHER_TEXT_FIELDS) if name in strings]
        # A list of tokens that cannot be parsed is no text.
        others = [n for n in others if not any(_QUOTED_LIST.match(str(row.get(n))) for row in rows)]
        self.text = [strings[i] for i in found] or others[:1]

    def _named(self, keys: Sequence[str]) -> list[str]:
        return [self._by_key[key] for key in keys if key in self._by_key]

    def _filled(self, field: str) -> Iterator[Record]:
        return (row for row in self.rows if row.get(field) and row[field] not in ("[]", "{}"))

    def _first_is(self, field: str, kind: type) -> bool:
        return any(type(row[field]) is kind for row in islice(self._filled(field), 1))

    def _token_field(self) -> str | None:
        given = normalise_name(self.resolver.option("token_field") or "")
        for name in self._named([given, *_TOKEN_FIELDS] if given else _TOKEN_FIELDS):
            for row in islice(self._filled(name), 1):
                value = decode_cell(row[name])
                words = list(chain.from_iterable(sentences_of(value)))
                is_flat = bool(words) and type(value[0]) is not list
                key = normalise_name(name)
                if is_flat and key != given and (key in _SENTENCE_LISTS or key == "text"):
                    words = [] if any(" " in str(word) for word in words) else words
                if words and all(type(word) is str for word in words):
                    return name
        return None

    def text_of(self, row: Record) -> str:
        return sheets.join_cells(
            [own if type(own := row.get(n)) is str else None for n in self.text]
        )

    def words_of(self, row: Record, tag_count: int | None = None) -> list[list[str]]:
        """Return a row's tokens by sentence. Without any, `tag_count` tells words from characters."""
        if self.tokens:
            return sentences_of(row.get(self.tokens))
        text = self.text_of(row)
        words = text.split()
        return [list(text) if len(words) != tag_count == len(text) else words]

    def find_annotation(self) -> Annotation | None:
        """Return the chosen field, or one that can be read, or else one that looks like annotation."""
        if chosen := self._chosen_field():
            found = self._classify(chosen, True)
            return found or Annotation(chosen, self.tokens is not None)
        usual = self._named([*_TAG_FIELDS[:1], "spans", *_TAG_FIELDS[1:], *SPAN_LISTS])
        found_all = []
        for name in dict.fromkeys([*usual, *reversed(self.names)]):
            if name not in (*_NEVER_ANNOTATION, self.tokens, *self.text):
                if (found := self._classify(name, name in usual)) and not found.problem:
                    return found
                found_all.append(found)
        return next(filter(None, found_all), None) or self._flat_span()

    def _flat_span(self) -> Annotation | None:
        """Return a problem if each record is itself one span, with its whole text beside it."""

        def is_span(row: Record) -> bool:
            start, end = row.get("start"), row.get("end")
            is_placed = (
                type(start) is int and type(end) is int and start < end <= len(self.text_of(row))
            )
            return is_placed and type(row.get("label")) is str

        if not self.rows or not all(map(is_span, self.rows[:_SAMPLE_VALUES])):
            return None
        remedy = "Save them as CSV, in which Vermeil reads a row for each span."
        return Annotation("label", False, ("each record seems to be one span", remedy))

    def _chosen_field(self) -> str | None:
        chosen = self.resolver.option("column")
        if chosen is None or (name := self._by_key.get(normalise_name(chosen))):
            return chosen and name
        if not self.tokens:  # the option may be meant for another input
            return None
        if str(chosen).isdecimal() and 0 < int(chosen) <= len(self.names):
            return self.names[int(chosen) - 1]
        cause = f"there is no column {chosen!r} among {', '.join(self.names)}"
        raise InputError.at(self.resolver.where, None, cause, "Give `column=...` one of them.")

    def _classify(self, field: str, is_expected: bool) -> Annotation | None:
        rows = list(islice(self._filled(field), _SAMPLE_VALUES))
        if not rows:
            is_empty = self.tokens and normalise_name(field) in _TAG_FIELDS
            return (
                Annotation(field, True)
                if is_empty and not any(map(self._count, self.rows))
                else None
            )
        found = self._as_spans(field, rows, is_expected) or self._as_tags(field, rows)
        if not found and any(self._holds_deeper(row[field], self.text_of(row)) for row in rows):
            cause = f'"{field}" seems to hold spans or tags further inside it'
            return Annotation(field, False, (cause, "Move them to a field of their own."))
        return found

    def _holds_deeper(self, value: Any, text: str) -> bool:
        """Return whether a structure has tags, or labelled spans that fit the text, at any depth."""
        if type(value) not in (list, dict) or _is_tweet_metadata(value):
            return False
        if type(value) is dict:
            return any(self._holds_deeper(own, text) for own in value.values())
        words = {leaf for _, leaf in _leaves(value) if type(leaf) is str}
        if "O" in words and any(word.startswith("B-") for word in words):
            return True
        with suppress(ValueError, TypeError):
            mentions = SpanParser(self.resolver, needs_labels=True).parse(value, text)
            places = [0 <= a < b <= len(text) for mention in mentions for a, b in mention.parts]
            return bool(places) and all(places) and type(value[0]) in (list, dict)
        return False

    def _count(self, row: Record, tag_count: int | None = None) -> int:
        return sum(map(len, self.words_of(row, tag_count)))

    def _as_tags(self, field: str, rows: list[Record]) -> Annotation | None:
        lists = [tags_of(row[field]) for row in rows]
        tags = [own for own in lists if own is not None]
        if len(tags) < len(lists):
            return None
        distinct = set(self.classes.get(field) or filter(None, chain.from_iterable(tags)))
        counts = [self._count(row, len(own)) for row, own in zip(rows, tags, strict=True)]
        unequal = [(len(own), n) for own, n in zip(tags, counts, strict=True) if len(own) != n]
        is_list = type(decode_cell(rows[0][field])) is list
        if max(map(len, tags)) < 2 and not (self.tokens and is_list):
            return None  # the class of a whole document
        key = normalise_name(field)
        positional = [tag for tag in distinct if is_positional(tag) and not tag.islower()]
        has_outside = any(map(is_outside, distinct))
        are_usual_tags = all(tag in positional or is_outside(tag) for tag in distinct) and (
            "O" in distinct or any(tag.startswith("I") or tag.endswith("I") for tag in positional)
        )
        are_usual_tags &= bool(positional) or not unequal
        are_usual_tags |= key == "nertags"
        if are_usual_tags and len(unequal) < len(rows):
            return Annotation(field, True)
        if are_usual_tags or (len(unequal) == len(rows) and "O" in distinct and key in _TAG_FIELDS):
            cause = f'"{field}" has {unequal[0][0]} tags for {unequal[0][1]} tokens'
            remedy = "Give a tag for each token, or name the list of tokens with `token_field=...`."
            return Annotation(field, True, (cause, remedy))
        if 2 * len(unequal) >= len(rows):
            return None
        if self.tokens and is_list:
            is_tagged = bool(positional and len(positional) >= len(distinct) - 1) or "O" in distinct
            is_tagged |= key in _TAG_FIELDS or bool(_TAG_FIELD_NAME.match(key))
        else:
            is_label = (
                has_outside or all(map(is_number, distinct)) or len(positional) == len(distinct)
            )
            is_tagged = not unequal and is_label and bool(_TAG_FIELD_NAME.match(key))
        return Annotation(field, True) if is_tagged else None

    def _as_spans(self, field: str, rows: list[Record], is_expected: bool) -> Annotation | None:
        parser, fault = SpanParser(self.resolver, needs_labels=not is_expected), ""
        for row in rows:
            value = decode_cell(row[field])
            if type(value) is str and is_expected and _QUOTED_START_KEY.match(value):
                fault = "it is neither JSON nor a Python list"
            if type(value) not in (list, dict) or _is_tweet_metadata(value):
                continue
            text = self.text_of(row) or " ".join(chain.from_iterable(self.words_of(row)))
            try:
                mentions = parser.parse(value, text)
            except (ValueError, TypeError) as error:
                if is_expected and _resembles_spans(field, value, text):
                    fault = fault or str(error)
                continue
            if mentions and is_expected:
                return Annotation(field)
            has_place = [0 <= a <= b <= len(text) for m in mentions for a, b in m.parts]
            if has_place and all(has_place) and (parser.has_objects or type(value) is list):
                remedy = f"To read them, give `column={field!r}`."
                return Annotation(field, False, (f'"{field}" seems to hold spans', remedy))
        if not fault:
            return None
        cause = f'"{field}" seems to hold annotation that Vermeil cannot read ({fault})'
        remedy = "Each span needs offsets and a label, whose names `span_keys=...` can give."
        return Annotation(field, False, (cause, remedy))


def _is_tweet_metadata(value: Any) -> bool:
    """Return whether a value is the `entities` that Twitter's API gives every tweet."""
    lists = {k: own for k, own in value.items() if type(own) is list} if type(value) is dict else {}
    has_guesses = any(key == "normalized_text" for key, _ in _leaves(lists.get("annotations")))
    return has_guesses or bool(_TWEET_ENTITIES & lists.keys())


def _resembles_spans(field: str, value: Any, text: str) -> bool:
    """Return whether a value has offsets, or is a structure of entities that quotes the text."""
    leaves = list(_leaves(value))
    is_nested = type(value) is dict or any(type(item) in (list, dict) for item in value)
    return any(_START_KEY.search(key) for key, _ in leaves) or (
        is_nested
        and normalise_name(field) in _ENTITY_FIELDS
        and any(type(leaf) is int or (type(leaf) is str and leaf in text) for _, leaf in leaves)
    )


def refuse_unread_fields(corpus: Corpus, resolver: SpanResolver, remedy: str = "") -> None:
    """Stop if a batch that was read as unannotated has a field that looks like annotation.

    A format whose reader cannot be pointed at another field gives its own `remedy`.
    """
    if corpus.annotated.any() or resolver.option("ignore_unknown"):
        return
    starts = [text[:_SAMPLE_CHARACTERS] for text in corpus.texts[:_SAMPLE_VALUES]]
    marked = list(filter(None, map(_INLINE_ANNOTATION.search, starts)))
    if marked and 4 * len(marked) >= len(starts):
        cause = f"its texts hold annotation such as {marked[0][0][:40]!r}"
        resolver.refuse_unread(cause, "Save them in a .txt file, with one on each line.")
    if not any(corpus.extras):
        return
    extras = [own or {} for own in corpus.extras]
    docs: set[int] = set()
    for name in set().union(*extras) - _NEVER_ANNOTATION:
        filled = (doc for doc, own in enumerate(extras) if own.get(name) and own[name] != "[]")
        docs.update(islice(filled, _SAMPLE_VALUES))
    rows = [{**extras[doc], "text": corpus.texts[doc]} for doc in sorted(docs)]
    if found := RecordFields(rows, SpanResolver(resolver.where), {}).find_annotation():
        if remedy:
            resolver.refuse_unread(f'"{found.field}" seems to hold annotation', remedy)
        cause = f'"{found.field}" holds annotation, which the start of the file does not'
        remedy = f"To read it, give `column={found.field!r}`."
        resolver.refuse_unread(*found.problem or (cause, remedy))

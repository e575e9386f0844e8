"""Records in any shape but Vermeil's own: JSON objects, and the rows of tables, datasets and frames.

A record has a text, tokens or both, and perhaps spans or a tag for each token. `RecordFields` finds
out which field is which.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from vermeil.corpus import Corpus, Document
from vermeil.errors import InputError
from vermeil.files.source import Source
from vermeil.formats import native
from vermeil.formats.shared import json_records, sheets
from vermeil.formats.shared.annotation_fields import (
    Annotation,
    ClassNames,
    RecordFields,
    decode_cell,
    refuse_unread_fields,
    sentences_of,
    tags_of,
)
from vermeil.formats.shared.json_records import Record, to_json_value
from vermeil.formats.shared.span_shapes import (
    CHARACTERS,
    INCLUSIVE,
    TOKENS,
    MarkedText,
    SpanParser,
    choose_unit,
)
from vermeil.formats.shared.standoff import Pair, SpanResolver, find_in_order, join_tokens
from vermeil.formats.shared.tags import TaggedDocument, TagReader
from vermeil.settings.files import ReadOptions

SENTENCE_NUMBER = "sentence_number"  # above 0 where a row continues the document before it
BATCH_ROWS = 2000
_SAMPLE_ROWS = 200
_POS_FIELDS = ("pos_tags", "pos")
_INCLUSIVE_TOKEN_FIELDS = ("tokenized_text", "sentences")  # GLiNER's and DyGIE's
_WORD_KEYS = ("text", "token", "word", "form", "orth")


def read(source: Source) -> Iterator[Corpus]:
    rows = (row for _, row in json_records.read_records(source))
    return read_rows(rows, {}, SpanResolver.for_source(source))


def read_rows(
    rows: Iterable[Record], classes: ClassNames, resolver: SpanResolver
) -> Iterator[Corpus]:
    """Read records of any shape. `classes` lists what the numbers in each column stand for."""
    reader, groups = _RecordReader(classes, resolver), _group_by_document(_plain_rows(rows))
    while batch := list(islice(groups, BATCH_ROWS)):
        yield reader.read(batch)
    reader.tags.finish()


def has_own_shape(rows: Sequence[Record], resolver: SpanResolver) -> bool:
    """Return whether the records have annotation, or tokens in place of a text."""
    fields = RecordFields(list(_plain_rows(rows)), resolver, {})
    has_only_tokens = fields.tokens is not None and not fields.text
    return has_only_tokens or fields.find_annotation() is not None


def read_table(
    rows: Iterable[tuple[int, Sequence[str]]], header: sheets.Header, source: Source
) -> Iterator[Corpus]:
    """Read the numbered rows below a header, with any tags or spans that their cells hold."""
    resolver, rows = SpanResolver.for_source(source), iter(rows)
    batch = list(islice(rows, BATCH_ROWS))
    is_chosen = sheets.normalise_name(resolver.option("column")) in map(
        sheets.normalise_name, header.names
    )
    if is_chosen or has_own_shape([table_record(row, header) for _, row in batch], resolver):
        filled = (
            row for _, row in chain(batch, rows) if any(map(str.strip, row)) and row != header.names
        )
        yield from read_rows((table_record(row, header) for row in filled), {}, resolver)
        return
    while batch:
        corpus = Corpus.of(sheets.rows_to_documents(batch, header, source), source.name)
        refuse_unread_fields(corpus, resolver)
        yield corpus
        batch = list(islice(rows, BATCH_ROWS))


def table_record(row: Sequence[str], header: sheets.Header) -> Record:
    """Return a row as a record. In a table without a header, the text's column is called text."""
    cells = enumerate(zip(header.names, row, strict=False))
    text = header.text[0] if header.row < 0 or header.names[header.text[0]] == "" else None
    return {
        "text" if i == text else name: cell
        for i, (name, cell) in cells
        if cell and (name or i == text)
    }


def _plain_rows(rows: Iterable[Record]) -> Iterator[Record]:
    """Yield the rows, with tokens that carry their own tags divided into parallel lists."""
    for row in rows:
        for name in ("tokens", "words", "sentence"):
            tokens = row.get(name)
            if tokens and (tagged := json_records.unzip_tagged_words(tokens)):
                row = {key: own for key, own in row.items() if key != name} | tagged
            if type(tokens) is list and tokens and type(tokens[0]) is dict and "spans" not in row:
                word = next((key for key in _WORD_KEYS if key in tokens[0]), None)
                if word and all(type(token) is dict for token in tokens):
                    lists = {key: [token.get(key) for token in tokens] for key in tokens[0]}
                    words = lists.pop(word)
                    row = {**lists, **row, name: words}
        yield row


def _group_by_document(rows: Iterable[Record]) -> Iterator[list[Record]]:
    """Group the consecutive rows that are sentences of one document."""
    group: list[Record] = []
    for row in rows:
        number = row.get(SENTENCE_NUMBER)
        continues = (
            group
            and type(number) is int
            and row.get("id") == group[-1].get("id")
            and number - 1 == (group[-1].get(SENTENCE_NUMBER) or 0)
        )
        if group and not continues:
            yield group
            group = []
        group.append(row)
    if group:
        yield group


def _is_native(spans: Any) -> bool:
    """Return whether a list of spans is empty or starts as the native file's would."""
    first = spans[0] if type(spans) is list and spans else None
    is_object = type(first) is dict and first.keys() >= {"start", "end", "label"}
    return not spans or is_object or (type(first) is list and [*map(type, first[:1])] == [int])


def are_native(rows: Sequence[Record], reading: ReadOptions) -> bool:
    """Return whether the rows have the native file's `spans` or `asked`, and no option overrides it."""
    column = reading.get("column")
    return (
        not (reading.get("span_keys") or reading.get("offset_unit"))
        and not (column != "spans" and any(column in row for row in rows))
        and any(row.get("spans") is not None or "asked" in row for row in rows)
        and all(_is_native(row.get("spans")) for row in rows)
        and not all("tokens" in row and "text" not in row for row in rows)
    )


class _RecordReader:
    """Reads batches of records, and keeps what the first annotated batch showed of their shape."""

    def __init__(self, classes: ClassNames, resolver: SpanResolver):
        self.classes, self.resolver, self.tags = classes, resolver, TagReader(resolver)
        self.annotation: Annotation | None = None
        self.unit: str | None = None

    def read(self, groups: list[list[Record]]) -> Corpus:
        rows = list(chain.from_iterable(groups))
        self.fields = RecordFields(rows, self.resolver, self.classes)
        if are_native(rows, self.resolver.reading or {}):
            return self._read_texts(rows)
        self.annotation = self.annotation or self.fields.find_annotation()
        found = self.annotation
        if found and found.problem:
            self.resolver.refuse_unread(*found.problem)
            found = None
        if found and not (self.fields.text or self.fields.tokens):
            raise sheets.missing_text_error(self.fields.names, self.resolver)
        if found and not found.has_tags:
            return self._read_spans(rows, found.field)
        if not (found or self.fields.tokens):
            return self._read_texts(rows)
        column = found.field if found else None
        tagged = [self._tagged_document(group, column) for group in groups]
        return self.tags.decode_batch(tagged, f'"{column}"')

    def _error(self, row: Record, cause: str, remedy: str) -> InputError:
        start = self.fields.text_of(row) or " ".join(chain(*self.fields.words_of(row)))
        return InputError.at(self.resolver.where, None, f"in {start[:40]!r}, {cause}", remedy)

    def _id_field(self) -> str | None:
        names = self.fields.names
        at = sheets.find_columns(names, self.resolver.reading or {})[1]
        return names[at] if at is not None else "doc_key" if "doc_key" in names else None

    def _read_texts(self, rows: list[Record]) -> Corpus:
        """Read rows that hold whole texts, and perhaps the other fields of the native file."""
        names = self.fields.names
        text, identifier = sheets.find_columns(names, self.resolver.reading or {})
        if not text:
            raise sheets.missing_text_error(names, self.resolver)
        sheets.check_id_column(identifier, names, self.resolver)
        records = []
        for row in rows:
            record = {name: to_json_value(own) for name, own in row.items() if own is not None}
            parts = [record.pop(names[i], None) for i in text]
            record["id"] = None if identifier is None else record.pop(names[identifier], None)
            record["text"] = sheets.join_cells(parts)
            records.append(record)
        return self._to_corpus(records)

    def _to_corpus(self, records: list[Record]) -> Corpus:
        kept = [record for record in records if record["text"] or "spans" in record]
        self.resolver.note("Left out {} with no text", "row", len(records) - len(kept))
        reading = ReadOptions(skip_bad_spans=self.resolver.option("skip_bad_spans"))
        return native.from_records(kept, reading, self.resolver.where, self.resolver.notes)

    def _segment(
        self, group: list[Record], sentences: list[list[str]]
    ) -> tuple[str, list[Pair], list[Pair]]:
        """Return the text, tokens and sentences. The text is the rows' own if it holds the tokens."""
        if not all(type(word) is str for word in chain(*sentences)):
            cause = f'"{self.fields.tokens}" holds something other than words'
            raise InputError.at(self.resolver.where, None, cause, "Write each token as a string.")
        given = "".join(map(self.fields.text_of, group))
        is_spelt_out = "".join(chain(*sentences)) == given
        words = [[w if w.strip() or is_spelt_out else "_" for w in own] for own in sentences]
        text, tokens, lines = join_tokens(words)
        if given and (found := find_in_order(list(chain(*words)), given)) is not None:
            moved = dict(zip(chain(*tokens), chain(*found), strict=True))
            return given, found, [(moved[a], moved[b]) for a, b in lines]
        return text, tokens, lines

    def _other_fields(self, row: Record, *used: str | None) -> Record:
        """Return the fields that pass through."""
        used += (self.fields.tokens, *self.fields.text, "annotator", SENTENCE_NUMBER)
        return {
            sheets.unreserved_name(name): to_json_value(value)
            for name, value in row.items()
            if name not in used and value is not None
        }

    def _token_values(self, row: Record, column: str, count: int) -> list[str | None]:
        """Return a column's value for each token, with class numbers replaced by their names."""
        if row.get(column) is None:
            return [None] * count
        values = tags_of(row[column])
        if values is None or len(values) != count:
            cause = f"there are {len(values or ())} {column} for {count} tokens"
            raise self._error(row, cause, "Give a tag for each token.")
        if not (classes := self.classes.get(column)):
            return values
        return [None if v is None or int(v) < 0 else classes[int(v)] for v in values]

    def _tagged_document(self, group: list[Record], column: str | None) -> TaggedDocument:
        """Return the document that a group of rows makes, and its tags if it has any."""
        first, id_field = group[0], self._id_field()
        pos_field = next((name for name in _POS_FIELDS if name in first and name != column), None)
        sentences: list[list[str]] = []
        tags: list[str | None] = []
        pos: list[str | None] = []
        for row in group:
            tag_count = None if self.fields.tokens else len(tags_of(row.get(column or "")) or ())
            own = self.fields.words_of(row, tag_count)
            sentences += own
            count = sum(map(len, own))
            tags += self._token_values(row, column or "", count)
            if pos_field and pos_field in self.classes:
                pos += self._token_values(row, pos_field, count)
            elif pos_field:
                pos += chain(*sentences_of(row.get(pos_field)))
        text, tokens, lines = self._segment(group, sentences)
        has_pos = len(pos) == len(tokens) and all(type(tag) is str for tag in pos)
        if len(kept := [i for i, (a, b) in enumerate(tokens) if text[a:b].strip()]) < len(tokens):
            tokens, tags, has_pos = [tokens[i] for i in kept], [tags[i] for i in kept], False
        others = self._other_fields(first, column, id_field)
        document = Document(
            text,
            id=sheets.id_as_text(first.get(id_field or "")),
            annotator=str(first.get("annotator") or "") or None,
            tokens=tokens,
            pos=[str(tag) for tag in pos] if has_pos and pos else None,
            sentences=lines,
            extras={k: v for k, v in others.items() if not sentences_of(v)} or None,
        )
        is_tagged = any(row.get(column or "") is not None for row in group)
        return document, tags if is_tagged else None

    def _marked_text(
        self, row: Record, field: str, parser: SpanParser
    ) -> tuple[MarkedText, list[Pair]]:
        """Return a row's text with its mentions, and the offsets of its sentences."""
        text, lines = self.fields.text_of(row), list[Pair]()
        if self.fields.tokens:
            joined, tokens, lines = self._segment([row], self.fields.words_of(row))
            if text and joined != text and not (self.unit or "").startswith(TOKENS):
                tokens, lines = [], []  # the offsets can only be meant for the text
            else:
                text = joined
        else:
            tokens = [word.span() for word in re.finditer(r"\S+", text)]
        try:
            mentions = parser.parse(decode_cell(row.get(field) or []), text)
        except (ValueError, TypeError) as error:
            remedy = "Correct it, or name the keys of a span with `span_keys=...`."
            raise self._error(row, f'"{field}" is malformed ({error})', remedy) from None
        return MarkedText(text, tokens, mentions), lines

    def _find_unit(self, rows: list[Record], field: str, parser: SpanParser) -> str | None:
        """Return what the offsets count, or None if there are none yet."""
        fields = self.fields
        self.unit = TOKENS if fields.tokens in _INCLUSIVE_TOKEN_FIELDS else None
        marked = (self._marked_text(row, field, parser)[0] for row in rows)
        if not (sample := list(islice((own for own in marked if own.mentions), _SAMPLE_ROWS))):
            return None
        likeliest: str | None = CHARACTERS
        if fields.tokens in _INCLUSIVE_TOKEN_FIELDS and not parser.has_objects:
            likeliest = TOKENS + INCLUSIVE
        elif parser.names_tokens or not fields.text:
            likeliest = TOKENS if parser.has_objects and not parser.names_tokens else None
        has_tokens = parser.names_tokens or bool(fields.tokens and any(m.tokens for m in sample))
        if unit := choose_unit(sample, likeliest, has_tokens, self.resolver):
            return unit
        cause = f'nothing shows whether the spans in "{field}" include the token that they end at'
        remedy = "Give `offset_unit='tokens-inclusive'` if they do, or else `offset_unit='tokens'`."
        raise InputError.at(self.resolver.where, None, cause, remedy)

    def _read_spans(self, rows: list[Record], field: str) -> Corpus:
        """Read rows whose spans lie in `field`, by way of the native file's records."""
        parser, id_field, records = SpanParser(self.resolver), self._id_field(), []
        self.unit = self.unit or self._find_unit(rows, field, parser)
        for row in rows:
            marked, lines = self._marked_text(row, field, parser)
            record = self._other_fields(row, field, id_field, "asked")
            record |= {
                "text": marked.text,
                "id": row.get(id_field or ""),
                "annotator": row.get("annotator"),
                "asked": decode_cell(row.get("asked")),
            }
            if lines:
                is_divided = len(lines) > 1 or not self.fields.text
                tokens = [[a, b] for a, b in marked.tokens if marked.text[a:b].strip()]
                record |= {
                    "tokens": tokens,
                    "sentences": list(map(list, lines)) if is_divided else None,
                }
                if len(pos := record.get("source_pos") or ()) == len(tokens):
                    record["pos"] = (
                        record.pop("source_pos") if set(map(type, pos)) == {str} else None
                    )
            # In Label Studio's CSV, an annotation that found nothing has an empty cell.
            if row.get(field) is not None or row.get("annotation_id"):
                resolver = self.resolver.within(record["id"] or marked.text[:30])
                spans = resolver.spans(marked.text, marked.in_characters(self.unit or CHARACTERS))
                record["spans"] = list(map(native.span_record, spans))
            records.append(record)
        return self._to_corpus(records)

"""Gathers the rows of a span table, in any order, into documents."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import commonprefix
from typing import Any

import orjson

from vermeil.corpus import Corpus, Document, Span, SpanTable
from vermeil.corpus.excerpts import cut
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.source import Source
from vermeil.formats import native
from vermeil.formats.shared import sheets
from vermeil.formats.shared.losses import FRAGMENTS
from vermeil.formats.shared.standoff import CODE_POINTS, Mention, Pair, best_converter
from vermeil.formats.span_table.columns import SpanRow
from vermeil.formats.span_table.phrases import PhraseError, Quote, possible_places
from vermeil.formats.span_table.rows import SPAN_FIELD_PREFIX

_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+")  # what a spreadsheet makes of a long number
_OFFSET = re.compile(r"(\d{1,3}(?:[,.' \u00a0\u202f]\d{3})+|\d{1,12})(?:[.,]00?)?")
_EDITED_TEXT_SHARE = 0.8  # Two texts with one id and this much in common are one edited text.
_BLANK = ("", "na", "n/a", "nan", "null", "-")
_NO_SPAN_LABELS = ("", "O")


@dataclass
class _DocumentRows:
    """The rows about one document, and the passages of its text by their offsets."""

    id: str | None
    rows: list[SpanRow] = field(default_factory=list)
    passages: dict[int, str] = field(default_factory=dict)


def to_documents(rows: Iterable[SpanRow], source: Source) -> Iterator[Corpus | Document]:
    """Yield the documents in the order of their first rows."""
    groups = _group_by_document(rows, source)
    # A column that differs between the rows of a document, such as a comment, is about the spans.
    about_spans = {
        name
        for group in groups
        for name, values in Counter(
            name for name, _ in {item for row in group.rows for item in row.fields.items()}
        ).items()
        if values > 1 or name.startswith(SPAN_FIELD_PREFIX)
    }
    for group in groups:
        yield _to_document(group, about_spans, source)


def _group_by_document(rows: Iterable[SpanRow], source: Source) -> list[_DocumentRows]:
    groups: list[_DocumentRows] = []
    by_passage: dict[tuple[str | None, str, int, str], _DocumentRows] = {}
    by_id: dict[str | None, list[_DocumentRows]] = {}
    without_text = []
    for row in rows:
        name, text = sheets.id_as_text(row["id"]), row.cells["text"]
        if name and _ROUNDED_ID.fullmatch(name):
            source.notes.add(
                "Dropped the id of {}, which a spreadsheet rounded", "row", 1, row.place
            )
            name = None
        if not text.strip():
            without_text.append((name, row))
            continue
        start = _offset(row, "text_start") or 0
        key = (name, row["annotator"], start, " ".join(text.split()))
        if key not in by_passage:
            same_id = by_id.setdefault(name, []) if name else []
            group = _group_for_passage(same_id, row, start)
            if group is None:
                is_reused = bool(same_id) and same_id[0].rows[0]["annotator"] == row["annotator"]
                message = "Read {} apart from an earlier one that has the same id but another text"
                source.notes.add(message, "document", is_reused, row.place)
                group = _DocumentRows(name)
                groups.append(group)
                same_id.append(group)
            group.passages[start], by_passage[key] = text, group
        by_passage[key].rows.append(row)
    for name, row in without_text:
        same_id = by_id.get(name, [])
        matching = [own for own in same_id if row["annotator"] in ("", own.rows[0]["annotator"])]
        if len(matching) == 1:
            matching[0].rows.append(row)
        elif row["label"] or row["phrase"]:
            remedy = "Fill in its text, or the id of one document whose text is in another row."
            raise row.error("it has no text", remedy)
        else:
            source.notes.add("Left out {} with no text", "row", 1, row.place)
    return groups


def _group_for_passage(
    same_id: list[_DocumentRows], row: SpanRow, start: int
) -> _DocumentRows | None:
    """Return the earlier document that a new passage belongs to, or None if it begins another."""
    group = next((own for own in same_id if own.rows[0]["annotator"] == row["annotator"]), None)
    if group is None or start not in group.passages:
        return group
    both = [group.passages[start], row.cells["text"]]
    common = len(commonprefix(both)) + len(commonprefix([text[::-1] for text in both]))  # noqa: RUF071
    if common >= _EDITED_TEXT_SHARE * max(map(len, both)):
        cause = f"its text differs a little from that of {group.rows[0].place}, with the same id"
        raise row.error(cause, "Make the texts the same, or give them different ids.")
    return None


def _offset(row: SpanRow, column: str) -> int | None:
    if row[column].lower() in _BLANK:
        return None
    match = _OFFSET.fullmatch(row[column])
    if not match or (offset := int(re.sub(r"\D", "", match[1]))) > MAX_DOCUMENT_CHARACTERS:
        raise row.error(f"its {column}, {row[column]!r}, is not an offset", "Correct or clear it.")
    return offset


def _score(row: SpanRow) -> float | None:
    written = row["score"].replace(",", ".")
    if written.lower() in _BLANK:
        return None
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        cause = f"its score, {row['score']!r}, is not a number"
        raise row.error(cause, "Correct or clear it.") from None


def _quote(row: SpanRow) -> Quote:
    phrase, start, end = row.cells.get("phrase"), _offset(row, "start"), _offset(row, "end")
    if start is not None and end is None and phrase:
        end = start + len(phrase)
    written = re.fullmatch(r"(\d{1,12}) to (\d{1,12})", row["written_offsets"])
    return Quote(
        phrase,
        None if start is None or end is None else (start, end),
        (int(written[1]), int(written[2])) if written else None,
        row["sentence"],
    )


def _to_document(group: _DocumentRows, about_spans: set[str], source: Source) -> Corpus | Document:
    """Return a document, or its separate parts if the table lacks some of its passages."""
    text, parts = "", list[list[int]]()
    for start, passage in sorted(group.passages.items()):
        if not parts or start > len(text):
            parts.append([start, start])
        text = text.ljust(start) + passage
        parts[-1][1] = len(text)
    first = group.rows[0]
    with source.expecting("JSON in the column `asked`"):
        asked = native.parse_regions(orjson.loads(first["asked"] or "null"), first.place)
    fields = {
        sheets.unreserved_name(name): value
        for row in group.rows
        for name, value in row.fields.items()
        if name not in about_spans
    }
    spans = _spans(text, group.rows, about_spans, source)
    document = Document(text, spans, group.id, first["annotator"] or None, asked, extras=fields)
    if parts == [[0, len(text)]]:
        return document
    source.notes.add(
        "Read {} in parts, since some of the text has no row", "document", 1, first.place
    )
    starts, ends = zip(*parts, strict=True)
    return cut(Corpus.of([document], source.name), SpanTable.build([0] * len(parts), starts, ends))


def _spans(text: str, rows: list[SpanRow], about_spans: set[str], source: Source) -> list[Span]:
    quoted = [(row, _quote(row)) for row in rows if _names_span(row, source)]
    mentions = [Mention([own.offsets], "", own.phrase) for _, own in quoted if own.offsets]
    convert = best_converter(text, mentions, CODE_POINTS)
    claims: dict[tuple[tuple[Pair, ...], str], list[tuple[SpanRow, Quote]]] = {}
    for row, quote in quoted:
        try:
            places = tuple(possible_places(text, quote, convert))
            claims.setdefault((places, row["label"]), []).append((row, quote))
        except PhraseError as error:
            _reject(row, source, *error.args)
    spans: dict[Span, None] = {}
    # Rows with one place come first and then longer phrases, since they narrow down the others.
    for places, label in sorted(claims, key=lambda c: (len(c[0]) > 1, c[0][0][0] - c[0][0][1])):
        own = claims[places, label]
        # A repeated phrase is not ambiguous if every occurrence has a row, or lies in another span.
        free = [place for place in places if Span(*place, label) not in spans] or list(places)
        if len(own) < len(free):
            outside = [p for p in free if not any(s.start <= p[0] and p[1] <= s.end for s in spans)]
            free = outside if len(outside) == len(own) else free
        if len(own) < len(free):
            starts = ", ".join(str(start) for start, _ in free[:10])
            cause = f"the phrase {own[0][1].phrase!r} occurs {len(places)} times in the text"
            remedy = f"Give each occurrence a row, or put one of {starts} in a column `start`."
            _reject(own[0][0], source, cause, remedy)
            continue
        for place, (row, quote) in zip(free, own, strict=False):
            is_moved = (quote.written or quote.offsets or place) != place
            source.notes.add(
                "Moved {} to fit an edited phrase or offset", "span", is_moved, row.place
            )
            extras = _span_fields(row, about_spans, is_moved)
            spans[Span(*place, label, None if is_moved else _score(row), extras or None)] = None
    return sorted(spans)


def _names_span(row: SpanRow, source: Source) -> bool:
    """Return False for a row that only gives a text, or whose span was struck out."""
    if row["label"] not in _NO_SPAN_LABELS:
        return True
    if row["phrase"] and not (row["label"] or row["written_offsets"]):
        _reject(row, source, "it has a phrase but no label", "Give a label, or O if it is no span.")
    elif row["phrase"]:
        source.notes.add("Took {} with the label O or none as no span", "row", 1, row.place)
    return False


def _reject(row: SpanRow, source: Source, cause: str, remedy: str) -> None:
    if not source.reading.get("skip_bad_spans"):
        raise row.error(cause, f"{remedy} `skip_bad_spans=True` leaves such rows out.")
    source.notes.add("Left out {} that did not match the text", "span", 1, row.place)


def _span_fields(row: SpanRow, about_spans: set[str], is_moved: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in row.fields.items():
        key = name.removeprefix(SPAN_FIELD_PREFIX)
        if name in about_spans and not (is_moved and key == FRAGMENTS):
            fields[key] = value
            if key != name and value.startswith(("[", "{")):
                with suppress(orjson.JSONDecodeError):
                    fields[key] = orjson.loads(value)
    return fields

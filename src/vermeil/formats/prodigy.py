"""Prodigy's JSON Lines."""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import Source
from vermeil.formats import native
from vermeil.formats.shared import document_fields, json_records
from vermeil.formats.shared.json_records import Record
from vermeil.formats.shared.losses import EVERYTHING
from vermeil.formats.shared.standoff import (
    CODE_POINTS,
    DEFAULT_RESOLVER,
    Pair,
    SpanResolver,
    best_converter,
    clean_segments,
    make_mention,
)
from vermeil.settings.files import WriteOptions

CAPABILITIES = replace(EVERYTHING, pos=False)
_TOOL_FIELDS = (
    "spans",
    "tokens",
    "answer",
    "_session_id",
    "_annotator_id",
    "_view_id",
    "_input_hash",
    "_task_hash",
    "_timestamp",
    "_is_binary",
)


def parse_task(record: Record, resolver: SpanResolver = DEFAULT_RESOLVER) -> Document:
    """Convert a task to a document.

    An ignored or rejected task is not annotated. An accepted yes/no question is annotated only at
    the spans that it asked about.
    """
    text = document_fields.get_text(record, resolver)
    answer = str(record.get("answer") or "").strip().lower() or None
    resolver = resolver.within(document_fields.get_id(record, resolver))
    given = [s for s in record.get("spans") or () if s.get("answer", "accept") == "accept"]
    mentions = [
        native.span_mention(s, ("token_start", "token_end", "answer", "input_hash")) for s in given
    ]
    tokens = [
        make_mention(t["start"], t["end"], "", quote=t.get("text"))
        for t in record.get("tokens") or ()
    ]
    convert = best_converter(text, [*mentions, *tokens], CODE_POINTS)
    judged = answer == "accept" or (answer is None and "spans" in record)
    resolver.note(
        "Took {} with the answer reject or ignore as not annotated",
        "task",
        answer in ("reject", "ignore"),
    )
    spans = resolver.spans(text, mentions, convert) if judged else None
    annotator = record.get("_annotator_id") or record.get("_session_id")
    document = document_fields.to_document(record, spans, annotator, resolver, _TOOL_FIELDS)
    if spans is not None and (record.get("_is_binary") or record.get("_view_id") == "ner"):
        document = replace(document, asked=[Region(span.start, span.end) for span in spans])
    offsets = [(convert(start), convert(end)) for token in tokens for start, end in token.parts]
    return replace(document, tokens=clean_segments(offsets, text))


def read(source: Source) -> Iterator[Document]:
    for line, record in json_records.read_records(source):
        with source.expecting("Prodigy", line):
            yield parse_task(record, SpanResolver.for_source(source, line))


def to_task(document: Document, accepted: bool = True) -> Record:
    """Convert a document to a task, which is left unanswered unless `accepted` is true.

    Prodigy needs the spans to lie on the document's tokens.
    """
    record, text, tokens = document_fields.to_record(document), document.text, document.tokens or ()
    if tokens:
        record["tokens"] = [
            {
                "text": text[start:end],
                "start": start,
                "end": end,
                "id": number,
                "ws": text[end : end + 1].isspace(),
            }
            for number, (start, end) in enumerate(tokens)
        ]
    if document.spans is not None:
        record["spans"] = [
            native.span_record(span) | _token_range(span, tokens) for span in document.spans
        ]
        record |= {"answer": "accept"} if accepted else {}
    return record


def _token_range(span: Span, tokens: Sequence[Pair]) -> Record:
    """Return a span's first and last token, as Prodigy's fields."""
    first = bisect_right(tokens, span.start, key=lambda token: token[1])
    last = bisect_left(tokens, span.end, key=lambda token: token[0]) - 1  # inclusive
    return {"token_start": first, "token_end": last} if first <= last else {}


def task_hashes(key: str) -> Record:
    """Return a task's hashes, which are signed 32-bit integers. Prodigy skips one that repeats."""
    value = zlib.crc32(key.encode()) - 2**31
    return {"_input_hash": value, "_task_hash": value}


def with_tokens(corpus: Corpus) -> Corpus:
    """Return the corpus with tokens, split wherever a span starts or ends inside one."""
    tokens = segment(corpus).cut_at(np.concatenate(corpus.positions(corpus.spans)))
    return replace(corpus, tokens=corpus.table_from_positions(tokens.start, tokens.end))


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    # A text that repeats, or has several annotators, needs different hashes on each of its lines.
    used: set[int] = set()
    with atomic_write(output) as stream:
        for batch in batches:
            for document in with_tokens(batch) if batch.annotated.any() else batch:
                key = f"{document.id}\n{document.annotator}\n{document.text}"
                hashes = task_hashes(key)
                while hashes["_task_hash"] in used:
                    hashes = task_hashes(f"{len(used)}\n{hashes['_task_hash']}\n{key}")
                used.add(hashes["_task_hash"])
                stream.write(json_records.dumps(to_task(document) | hashes))

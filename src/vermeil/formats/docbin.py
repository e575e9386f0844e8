"""spaCy's `Doc` objects, and the DocBin (`.spacy`) files that store them."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.tokens import fit_to_tokens
from vermeil.errors import require
from vermeil.files.limits import MAX_WHOLE_FILE_SIZE, max_unpacked_bytes
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import BLOCK_CHARACTERS, Source
from vermeil.formats.shared.losses import Capabilities, asked_labels, note_lost_label_lists
from vermeil.formats.shared.standoff import Pair, SpanResolver, clean_segments
from vermeil.formats.shared.tags import note_lost_selections, restrict_to_tokens
from vermeil.settings.files import WriteOptions

Doc = Any

CAPABILITIES = Capabilities(
    annotators=True,
    tokens=True,
    pos=True,
    fields=True,
    span_fields=("concept",),
    unannotated=True,
    partial=True,
    tags=True,
)
SPAN_GROUP = "sc"  # the group that spaCy's span categoriser uses
_IOB_MISSING, _IOB_OUTSIDE = 0, 2  # values of spaCy's ENT_IOB
# These are keys of `doc.user_data`.
_METADATA_KEY = "vermeil"
_LABELS_KEY = "vermeil-labels"


def record_tagger_labels(doc: Doc, group: str | None, labels: Iterable[str]) -> None:
    """Record in the `Doc` that a tagger for `labels` is about to add entities or fill `group`.

    Nothing is recorded if another component has set entities, since its labels are unknown.
    """
    key = f"{_LABELS_KEY}:{group or 'ents'}"
    if group:
        doc.user_data[key] = sorted(labels)
    elif key in doc.user_data or not doc.has_annotation("ENT_IOB"):
        doc.user_data[key] = sorted({*doc.user_data.get(key, ()), *labels})


def _get_spans(doc: Doc, group: str | None) -> tuple[list[Any] | None, bool]:
    """Return a `Doc`'s spans, and whether `ENT_IOB` says which of its tokens are annotated.

    The spans are None if it lacks the span group.
    """
    own = doc.user_data.get(_METADATA_KEY, {})
    if group not in (None, "ents"):
        return list(doc.spans[group]) if group in doc.spans else None, False
    if group is None and SPAN_GROUP in doc.spans and (own or not doc.ents):
        return list(doc.spans[SPAN_GROUP]), bool(own)
    return list(doc.ents), True


def docs_to_corpus(
    docs: Iterable[Doc], name: str, notes: DataNotes, group: str | None = None
) -> Corpus:
    """Convert `Doc`s to a corpus. `group` names a span group to read in place of the entities."""
    documents, known, label_lists = [], [], []
    for doc in docs:
        spans, by_token = _get_spans(doc, group)
        label_lists.append(
            doc.user_data.get(f"{_LABELS_KEY}:{'ents' if by_token else group or SPAN_GROUP}")
        )
        others = sum(
            len(own) for key, own in doc.spans.items() if key != group and list(own) != spans
        )
        notes.add(
            "Left out {} in other span groups, which `column=...` picks", "span", others, name
        )
        own = doc.user_data.get(_METADATA_KEY, {})
        words = [token for token in doc if not token.is_space]
        known += [bool(token.ent_iob) or not by_token for token in words]
        pos = [token.tag_ or token.pos_ for token in words]
        sentences = doc.sents if doc.has_annotation("SENT_START") and len(doc) else ()
        judged = spans is not None and own.get(
            "annotated", not by_token or doc.has_annotation("ENT_IOB")
        )
        converted = [
            Span(
                s.start_char,
                s.end_char,
                s.label_ or "ENTITY",
                None,
                {"concept": s.kb_id_} if s.kb_id else None,
            )
            for s in spans or ()
        ]
        documents.append(
            Document(
                doc.text,
                converted if judged else None,
                own.get("id"),
                own.get("annotator"),
                tokens=[(token.idx, token.idx + len(token)) for token in words],
                pos=pos if pos and all(pos) else None,
                sentences=clean_segments(
                    [_trimmed_offsets(sentence) for sentence in sentences], doc.text
                ),
                extras=own.get("fields"),
            )
        )
    corpus = restrict_to_tokens(Corpus.of(documents, name), np.array(known, bool))
    found = corpus.labels  # a later component may have added labels of its own
    asked = [
        (Region(labels=sorted({*labels, *found}), tagger=True),)
        if labels and regions is None
        else regions
        for labels, regions in zip(label_lists, corpus.asked, strict=True)
    ]
    return replace(corpus, asked=asked)


def _trimmed_offsets(sentence: Any) -> Pair:
    """Return a sentence's offsets without the white space at its edges."""
    text = sentence.text
    return sentence.end_char - len(text.lstrip()), sentence.start_char + len(text.rstrip())


def _make_doc(vocab: Any, text: str, tokens: list[Pair]) -> tuple[Doc, list[int]]:
    """Return a `Doc` with exactly this text, and the index in it of each of `tokens`."""
    words, spaces, token_indices, at = [], [], [], 0
    for start, end in [*tokens, (len(text), len(text))]:
        if at < start:
            words.append(text[at:start])
            spaces.append(False)
        if start < end:
            token_indices.append(len(words))
            words.append(text[start:end])
            spaces.append(text[end : end + 1] == " ")
            at = end + spaces[-1]
    return require("spacy.tokens", "spacy").Doc(vocab, words, spaces), token_indices


def corpus_to_docs(corpus: Corpus, vocab: Any, notes: DataNotes) -> Iterator[Doc]:
    """Yield a `Doc` for each document, with its spans in `doc.ents`.

    Where some spans overlap, all of them are also put in `doc.spans["sc"]`.
    """
    flat = fit_to_tokens(segment(corpus))
    tokens = flat.tokens.cut_at(np.concatenate(corpus.positions(corpus.spans)))
    first, last = tokens.token_ranges(corpus.spans)
    start, end = corpus.positions(corpus.spans)
    fits = first < last
    notes.add("left out {} with no token", "span", int(np.sum(~fits)))
    padded = (start[fits] != tokens.start[first[fits]]) | (end[fits] != tokens.end[last[fits] - 1])
    notes.add("trimmed white space from the edges of {}", "span", int(padded.sum()))
    notes.add(
        f"put {{}} only in doc.spans[{SPAN_GROUP!r}]",
        "overlapping span",
        int(fits.sum()) - len(flat.spans),
    )
    note_lost_selections(corpus, notes)
    note_lost_label_lists(corpus, notes)
    known = np.logical_and.reduce(asked_labels(corpus, tokens.start, tokens.end), axis=1)
    pos = tokens.given_pos()
    bounds = tokens.doc_bounds.tolist()
    flat_documents = replace(corpus, spans=flat.spans)
    for number, (document, entities) in enumerate(zip(corpus, flat_documents, strict=True)):
        a, b = bounds[number], bounds[number + 1]
        offsets = (
            np.column_stack([tokens.start[a:b], tokens.end[a:b]]) - corpus.base[number]
        ).tolist()
        doc, token_indices = _make_doc(vocab, document.text, offsets)
        columns = np.zeros((len(doc), 3), np.int64)
        sentence_start, entity_iob = columns[:, 0], columns[:, 1]
        sentence_start[:] = -1  # spaCy's "no"
        sentence_start[token_indices] = np.where(tokens.opens[a:b], 1, -1)
        # The first sentence starts with the Doc, even if that starts with white space.
        sentence_start[token_indices[:1]] = -1
        sentence_start[:1] = 1
        if document.spans is not None and known[a:b].all():
            entity_iob[:] = _IOB_OUTSIDE
        entity_iob[token_indices] = np.where(known[a:b], _IOB_OUTSIDE, _IOB_MISSING)
        doc.from_array(["SENT_START", "ENT_IOB", "ENT_TYPE"], columns.view(np.uint64))
        for place, tag in zip(token_indices, pos[a:b].tolist(), strict=True):
            if tag >= 0:
                doc[place].tag_ = corpus.tokens.labels[tag]
        doc.set_ents(to_spacy_spans(doc, entities.spans or ()), default="unmodified")
        if len(everything := to_spacy_spans(doc, document.spans or ())) > len(entities.spans or ()):
            doc.spans[SPAN_GROUP] = everything
        metadata = {"id": document.id, "annotator": document.annotator, "fields": document.extras}
        doc.user_data[_METADATA_KEY] = {**metadata, "annotated": document.spans is not None}
        yield doc


def to_spacy_spans(doc: Doc, spans: Iterable[Span]) -> list[Any]:
    """Convert spans to spaCy's, each widened to whole tokens and trimmed of white space."""
    text, found = doc.text, []
    for span in spans:
        covered = text[span.start : span.end]
        start, end = span.end - len(covered.lstrip()), span.start + len(covered.rstrip())
        concept = str((span.extras or {}).get("concept") or "")
        if start < end and (
            own := doc.char_span(start, end, span.label, concept, alignment_mode="expand")
        ):
            found.append(own)
    return found


def _check_size(packed: bytes, source: Source) -> None:
    """Refuse a DocBin that unpacks to more than the limit, without holding it in memory."""
    room = max_size = min(max_unpacked_bytes(len(packed)), 16 * MAX_WHOLE_FILE_SIZE)
    inflater = zlib.decompressobj()
    for at in range(0, len(packed), BLOCK_CHARACTERS // 32):
        room -= len(inflater.decompress(packed[at : at + BLOCK_CHARACTERS // 32]))
        if room < 0:
            raise source.error(None, f"it unpacks to more than {max_size:,} bytes", "Divide it.")


def read(source: Source) -> Iterator[Corpus]:
    spacy = require("spacy", "spacy")
    column = source.reading.get("column")
    with source.binary() as stream, source.expecting("DocBin", also=(zlib.error,)):
        packed = stream.read(MAX_WHOLE_FILE_SIZE + 1)
        if len(packed) > MAX_WHOLE_FILE_SIZE:
            raise source.too_long(None, "the file", MAX_WHOLE_FILE_SIZE)
        _check_size(packed, source)
        docs = spacy.tokens.DocBin().from_bytes(packed).get_docs(spacy.blank("xx").vocab)
        group, groups = str(column or "") or None, set[str]()
        has_entities = is_annotated = False
        while batch := list(islice(docs, 500)):
            groups.update(name for doc in batch for name, own in doc.spans.items() if own)
            has_entities = has_entities or any(
                d.ents or _METADATA_KEY in d.user_data for d in batch
            )
            # In a file of span groups, tokens marked as outside any entity say nothing.
            only_groups = SPAN_GROUP if SPAN_GROUP in groups and not has_entities else None
            corpus = docs_to_corpus(batch, source.name, source.notes, group or only_groups)
            is_annotated = is_annotated or len(corpus.spans) > 0
            yield corpus
    if not is_annotated and groups and group != "ents":
        SpanResolver.for_source(source).refuse_unread(
            f"its spans are all in the span groups {', '.join(sorted(groups))}",
            f"Name one, as in `column={min(groups)!r}`.",
        )


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    spacy = require("spacy", "spacy")
    attributes = ["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID"]
    vocab, saved = spacy.blank("xx").vocab, spacy.tokens.DocBin(attributes, store_user_data=True)
    for batch in batches:
        for doc in corpus_to_docs(batch, vocab, notes):
            saved.add(doc)
    with atomic_write(output) as stream:
        stream.write(saved.to_bytes())

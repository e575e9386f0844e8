"""spaCy's `Doc` objects, and the DocBin (`.spacy`) files that store them."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from vermeil.corpus import Corpus, Document, Region, Span
from vermeil.corpus.segmentation.flat_spans import fit_to_tokens
from vermeil.corpus.segmentation.tokens import segment
from vermeil.errors import require
from vermeil.files.limits import LARGEST_WHOLE_FILE, most_unpacked
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.files.source import BLOCK_CHARACTERS, Source
from vermeil.formats.shared.losses import Holds, asked_labels, count_label_limits
from vermeil.formats.shared.standoff import Pair, as_segments
from vermeil.formats.shared.tags import count_selections, with_known_tokens
from vermeil.settings.files import WriteOptions

Doc = Any

HOLDS = Holds(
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
_OWN_DATA = "vermeil"
_LABELS = "vermeil-labels"


def note_labels(doc: Doc, group: str | None, labels: Iterable[str]) -> None:
    """Record that a tagger for `labels` is about to add to the entities, or to fill a group.

    Entities from elsewhere may speak for any label, so beside those no limit is recorded.
    """
    key = f"{_LABELS}:{group or 'ents'}"
    if group:
        doc.user_data[key] = sorted(labels)
    elif key in doc.user_data or not doc.has_annotation("ENT_IOB"):
        doc.user_data[key] = sorted({*doc.user_data.get(key, ()), *labels})


def _spans(doc: Doc, group: str | None) -> tuple[list[Any], bool]:
    """The spans, and whether they are the entities, which can be known token by token."""
    own = doc.user_data.get(_OWN_DATA, {})
    if group not in (None, "ents"):
        return list(doc.spans[group]), False
    if group is None and SPAN_GROUP in doc.spans and (own or not doc.ents):
        return list(doc.spans[SPAN_GROUP]), bool(own)
    return list(doc.ents), True


def corpus_of(docs: Iterable[Doc], name: str, tally: DataNotes, group: str | None = None) -> Corpus:
    """`group` names a span group to read in place of the entities."""
    documents, known, limits = [], [], []
    for doc in docs:
        spans, by_token = _spans(doc, group)
        limits.append(doc.user_data.get(f"{_LABELS}:{'ents' if by_token else group or SPAN_GROUP}"))
        others = sum(
            len(own) for key, own in doc.spans.items() if key != group and list(own) != spans
        )
        tally.add("Left out {} in other span groups, which --column picks", "span", others, name)
        own, words = (
            doc.user_data.get(_OWN_DATA, {}),
            [token for token in doc if not token.is_space],
        )
        known += [bool(token.ent_iob) or not by_token for token in words]
        pos = [token.tag_ or token.pos_ for token in words]
        sentences = doc.sents if doc.has_annotation("SENT_START") and len(doc) else ()
        judged = own.get("annotated", not by_token or doc.has_annotation("ENT_IOB"))
        marked = [
            Span(
                s.start_char,
                s.end_char,
                s.label_ or "ENTITY",
                None,
                {"concept": s.kb_id_} if s.kb_id else None,
            )
            for s in spans
        ]
        documents.append(
            Document(
                doc.text,
                marked if judged else None,
                own.get("id"),
                own.get("annotator"),
                tokens=[(token.idx, token.idx + len(token)) for token in words],
                pos=pos if pos and all(pos) else None,
                sentences=as_segments([_trimmed(sentence) for sentence in sentences], doc.text),
                extras=own.get("fields"),
            )
        )
    corpus = with_known_tokens(Corpus.of(documents, name), np.array(known, bool))
    found = corpus.labels  # a later component may have added labels of its own
    asked = [
        (Region(labels=sorted({*limit, *found}), tagger=True),)
        if limit and regions is None
        else regions
        for limit, regions in zip(limits, corpus.asked, strict=True)
    ]
    return replace(corpus, asked=asked)


def _trimmed(sentence: Any) -> Pair:
    text = sentence.text
    return sentence.end_char - len(text.lstrip()), sentence.start_char + len(text.rstrip())


def _doc(vocab: Any, text: str, tokens: list[Pair]) -> tuple[Doc, list[int]]:
    """A `Doc` with exactly this text, and where each of `tokens` is in it."""
    words, spaces, places, at = [], [], [], 0
    for start, end in [*tokens, (len(text), len(text))]:
        if at < start:
            words.append(text[at:start])
            spaces.append(False)
        if start < end:
            places.append(len(words))
            words.append(text[start:end])
            spaces.append(text[end : end + 1] == " ")
            at = end + spaces[-1]
    return require("spacy.tokens", "spacy").Doc(vocab, words, spaces), places


def docs_of(corpus: Corpus, vocab: Any, tally: DataNotes) -> Iterator[Doc]:
    """Spans become `doc.ents`. Where some overlap, all of them are also in `doc.spans["sc"]`."""
    flat = fit_to_tokens(segment(corpus))
    tokens = flat.tokens.cut_at(np.concatenate(corpus.positions(corpus.spans)))
    first, last = tokens.token_ranges(corpus.spans)
    start, end = corpus.positions(corpus.spans)
    fits = first < last
    tally.add("left out {} with no token", "span", int(np.sum(~fits)))
    padded = (start[fits] != tokens.start[first[fits]]) | (end[fits] != tokens.end[last[fits] - 1])
    tally.add("trimmed white space from the edges of {}", "span", int(padded.sum()))
    tally.add(
        f"put {{}} only in doc.spans[{SPAN_GROUP!r}]",
        "overlapping span",
        int(fits.sum()) - len(flat.spans),
    )
    count_selections(corpus, tally)
    count_label_limits(corpus, tally)
    known = np.logical_and.reduce(asked_labels(corpus, tokens.start, tokens.end), axis=1)
    pos = tokens.given_pos()
    rows = pairwise(tokens.doc_bounds.tolist())
    for number, (document, entities, (a, b)) in enumerate(
        zip(corpus, replace(corpus, spans=flat.spans), rows, strict=True)
    ):
        offsets = (
            np.column_stack([tokens.start[a:b], tokens.end[a:b]]) - corpus.base[number]
        ).tolist()
        doc, places = _doc(vocab, document.text, offsets)
        columns = np.zeros((len(doc), 3), np.int64)
        columns[:, 0] = -1
        columns[places, 0] = np.where(tokens.opens[a:b], 1, -1)
        columns[places[:1], 0], columns[:1, 0] = -1, 1
        columns[:, 1] = 2 * bool(document.spans is not None and known[a:b].all())
        columns[places, 1] = 2 * known[a:b]
        doc.from_array(["SENT_START", "ENT_IOB", "ENT_TYPE"], columns.view(np.uint64))
        for place, tag in zip(places, pos[a:b].tolist(), strict=True):
            if tag >= 0:
                doc[place].tag_ = corpus.tokens.labels[tag]
        doc.set_ents(spans_in(doc, entities.spans or ()), default="unmodified")
        if len(everything := spans_in(doc, document.spans or ())) > len(entities.spans or ()):
            doc.spans[SPAN_GROUP] = everything
        about = {"id": document.id, "annotator": document.annotator, "fields": document.extras}
        doc.user_data[_OWN_DATA] = {**about, "annotated": document.spans is not None}
        yield doc


def spans_in(doc: Doc, spans: Iterable[Span]) -> list[Any]:
    """Each span on the tokens that it touches, without white space at its edges."""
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
    room = limit = min(most_unpacked(len(packed)), 16 * LARGEST_WHOLE_FILE)
    inflater = zlib.decompressobj()
    for at in range(0, len(packed), BLOCK_CHARACTERS // 32):
        room -= len(inflater.decompress(packed[at : at + BLOCK_CHARACTERS // 32]))
        if room < 0:
            raise source.error(None, f"it unpacks to more than {limit:,} bytes", "Divide it.")


def read(source: Source) -> Iterator[Corpus]:
    spacy = require("spacy", "spacy")
    column = source.reading.get("column")
    with source.binary() as stream, source.expecting("DocBin", also=(zlib.error,)):
        packed = stream.read(LARGEST_WHOLE_FILE + 1)
        if len(packed) > LARGEST_WHOLE_FILE:
            raise source.too_long(None, "the file", LARGEST_WHOLE_FILE)
        _check_size(packed, source)
        docs = spacy.tokens.DocBin().from_bytes(packed).get_docs(spacy.blank("xx").vocab)
        while some := list(islice(docs, 500)):
            yield corpus_of(some, source.name, source.tally, str(column or "") or None)


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    spacy = require("spacy", "spacy")
    attributes = ["ORTH", "TAG", "SENT_START", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID"]
    vocab, saved = spacy.blank("xx").vocab, spacy.tokens.DocBin(attributes, store_user_data=True)
    for batch in batches:
        for doc in docs_of(batch, vocab, tally):
            saved.add(doc)
    with atomic_write(output) as stream:
        stream.write(saved.to_bytes())

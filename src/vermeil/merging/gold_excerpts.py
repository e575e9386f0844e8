"""Copies gold that came as excerpts, such as the answers to disputes, to where they belong."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vermeil.arrays import Ints, ranges
from vermeil.compiled.hashing import decode_code_points
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import non_space_positions
from vermeil.corpus.corpus import GENERATED_ID_PREFIX
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import SpanArray
from vermeil.feedback import count_noun, log


def place_gold_excerpts(
    documents: Corpus, document_count: int, marks: SpanArray, asked: SpanArray
) -> tuple[SpanArray, SpanArray]:
    """Return the gold's spans and regions, with a copy at each place where an excerpt belongs.

    The first `document_count` documents are the layers', and the rest are only in the gold. One
    with the id `ID#START` belongs in the document `ID`. That or one with no id also belongs at
    every sentence with the same text. White space is ignored throughout.
    """
    excerpts = np.array(
        [
            doc
            for doc, id in enumerate(documents.ids[document_count:], document_count)
            if id is None or id.startswith(GENERATED_ID_PREFIX) or "#" in id
        ],
        np.int64,
    )
    if not len(excerpts):
        return marks, asked
    non_space = non_space_positions(documents, underscores=False)
    by_id = np.array(list(_places_by_id(documents, document_count, excerpts, non_space)), np.int64)
    by_text = _places_by_text(documents, document_count, excerpts, non_space)
    source, first = np.unique(np.concatenate([by_id.reshape(-1, 2), by_text]), axis=0).T
    shift = first - np.searchsorted(non_space, documents.base[source])

    def with_copies(own: SpanArray) -> SpanArray:
        own = own[np.argsort(own.start, kind="stable")]
        low, high = (np.searchsorted(own.start, documents.base[source + n]) for n in (0, 1))
        copies, offset = own[ranges(low, high)], np.repeat(shift, high - low)
        start, end = (
            np.searchsorted(non_space, edge) + offset for edge in (copies.start, copies.end)
        )
        has_text = start < end
        moved = replace(
            copies[has_text], start=non_space[start[has_text]], end=non_space[end[has_text] - 1] + 1
        )
        return SpanArray.concat([own, moved])

    return with_copies(marks), with_copies(asked)


def _places_by_text(
    documents: Corpus, document_count: int, excerpts: Ints, non_space: Ints
) -> Ints:
    """Return rows of an excerpt and the index in `non_space` of a sentence or document like it."""
    texts = documents.fingerprints[excerpts]
    order = np.argsort(texts)
    whole = SpanTable.build(
        np.arange(document_count), np.zeros(document_count), documents.lengths[:document_count]
    )
    places = SpanTable.concat([segment(documents[:document_count]).sentence_table(), whole], [0, 0])
    wanted = documents.span_fingerprints(places)
    low, high = (np.searchsorted(texts[order], wanted, side) for side in ("left", "right"))
    first = np.searchsorted(non_space, np.repeat(documents.positions(places)[0], high - low))
    return np.column_stack([excerpts[order[ranges(low, high)]], first])


def _places_by_id(
    documents: Corpus, document_count: int, excerpts: Ints, non_space: Ints
) -> Iterator[tuple[int, int]]:
    """Yield each excerpt that names its place, with the index of that place in `non_space`."""
    ids, docs = documents.written_ids(), defaultdict(list)
    for doc, id in enumerate(ids[:document_count]):
        docs[id].append(doc)
    text = decode_code_points(documents.codes[non_space])
    bounds, changed = np.searchsorted(non_space, documents.base).tolist(), []
    for excerpt in excerpts.tolist():
        id, _, offset = ids[excerpt].rpartition("#")
        own = text[bounds[excerpt] : bounds[excerpt + 1]]
        for doc in docs.get(id, ()) if offset.isdecimal() else ():
            start, end = bounds[doc], bounds[doc + 1]
            at = documents.base[doc] + min(int(offset), int(documents.lengths[doc]))
            at = int(np.searchsorted(non_space, at))
            if not text.startswith(own, at, end):
                # The offset was counted in a layer that is spaced differently.
                found = (text.find(own, at, end), text.rfind(own, start, min(at + len(own), end)))
                at = min(found, key=lambda place: (place < 0, abs(place - at)))
            if at < 0:
                changed.append(ids[excerpt])
            else:
                yield excerpt, at
    if changed:
        log.warning(
            f"The gold has {count_noun(len(changed), 'passage')} with text that the named document "
            f'lacks (first: {changed[0]!r}). To settle a dispute, leave "id" and "text" as they were.'
        )

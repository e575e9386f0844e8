"""Gold that comes as single sentences of the layers' documents, such as answers to disputes."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import non_space_positions
from vermeil.corpus.corpus import MADE_ID_PREFIX
from vermeil.corpus.segmentation.tokens import segment
from vermeil.merging.stretches import Stretches


def with_sentences_placed(
    documents: Corpus, held: int, marks: Stretches, asked: Stretches
) -> tuple[Stretches, Stretches]:
    """The gold, repeated wherever one of the first `held` documents, or a sentence of it, has the
    text of a later one. That stays apart if it has an id of its own, other than `ID#START`.
    """
    loose = np.array(
        [
            doc
            for doc, id in enumerate(documents.ids[held:], held)
            if id is None or id.startswith(MADE_ID_PREFIX) or "#" in id
        ],
        np.int64,
    )
    if not len(loose):
        return marks, asked
    ink = non_space_positions(documents, underscores=False)
    own_first = np.searchsorted(ink, documents.base[loose])
    loose_texts = documents.fingerprints[loose]
    order = np.argsort(loose_texts)
    whole = SpanTable.build(np.arange(held), np.zeros(held), documents.lengths[:held])
    places = SpanTable.concat([segment(documents[:held]).sentence_table(), whole], [0, 0])
    wanted = documents.fingerprints_of(places)
    low, high = (np.searchsorted(loose_texts[order], wanted, side) for side in ("left", "right"))
    source = order[ranges(low, high)]
    first = np.searchsorted(ink, np.repeat(documents.positions(places)[0], high - low))
    shift = first - own_first[source]

    def repeated(own: Stretches) -> Stretches:
        own = own[np.argsort(own.start, kind="stable")]
        low, high = (np.searchsorted(own.start, documents.base[loose[source] + n]) for n in (0, 1))
        copies, by = own[ranges(low, high)], np.repeat(shift, high - low)
        start, end = (np.searchsorted(ink, edge) + by for edge in (copies.start, copies.end))
        real = start < end
        moved = replace(copies[real], start=ink[start[real]], end=ink[end[real] - 1] + 1)
        return Stretches.concat([own, moved])

    return repeated(marks), repeated(asked)

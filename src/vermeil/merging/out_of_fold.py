"""What a tagger expects in each document of a corpus, having learnt only from the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vermeil.arrays import bounds_of
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.splitting import assign_folds, document_groups, is_dominant, sections
from vermeil.feedback import muted, track
from vermeil.taggers.crf.tagger import CRF

_SECTIONS = 100  # into which a corpus of enormous documents is cut


def out_of_fold(
    corpus: Corpus,
    learn: Callable[[Corpus], CRF],
    folds: int,
    seed: int,
    most_characters: int,
    least: float,
) -> SpanTable:
    """Every span whose probability, its score, exceeds `least`. They may overlap.

    Each fold's tagger learns from at most `most_characters` of the other folds. A document is
    divided only if it is so long that little else would be left to learn from.
    """
    passages, places, groups = corpus, None, document_groups(corpus)
    enormous = is_dominant(corpus, groups) | (corpus.lengths > most_characters // 2)
    if enormous.any():
        characters = min(int(corpus.base[-1]), most_characters) // _SECTIONS + 1
        passages, places = sections(corpus, enormous, characters)
        groups = document_groups(passages)
    order = np.random.default_rng(seed).permutation(len(passages))
    fold = assign_folds(groups, folds, seed, passages.lengths)[order]
    found = [SpanTable.build()]
    for number in track(range(folds), "Reading the text", folds):
        others = order[fold != number]
        others = others[passages.annotated[others]]
        others = others[bounds_of(passages.lengths[others])[:-1] < most_characters]
        training, own = passages[np.sort(others)], np.sort(order[fold == number])
        if not (len(training.spans) and len(own)):
            continue
        with muted():
            spans = learn(training).candidates(passages[own], least).spans
        found.append(replace(spans, doc=own[spans.doc]))
    spans = SpanTable.concat(found, [0] * len(found))
    if places is not None:
        offset = places.start[spans.doc]
        spans = replace(
            spans, doc=places.doc[spans.doc], start=spans.start + offset, end=spans.end + offset
        )
    return spans.sorted()

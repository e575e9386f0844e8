"""Cross-fitting: predictions for each document from a tagger that was trained on the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.sampling import random_order, rows_within
from vermeil.corpus.splitting import assign_folds, cut_into_sections, document_groups, is_dominant
from vermeil.feedback import muted, track
from vermeil.taggers import ProbabilisticTagger

_SECTIONS = 100  # into which a corpus of enormous documents is cut


def out_of_fold(
    corpus: Corpus,
    train: Callable[[Corpus], ProbabilisticTagger],
    folds: int,
    seed: int,
    max_characters: int,
    min_probability: float,
) -> SpanTable:
    """Return every span above `min_probability`, with that probability as its score.

    Each fold's tagger learns from at most `max_characters` of the other folds. A document is
    divided only if it is so long that little else would be left to learn from.
    """
    passages, places, groups = corpus, None, document_groups(corpus)
    too_long = is_dominant(corpus, groups) | (corpus.lengths > max_characters // 2)
    if too_long.any():
        characters = min(corpus.size, max_characters) // _SECTIONS + 1
        passages, places = cut_into_sections(corpus, too_long, characters)
        groups = document_groups(passages)
    order = random_order(len(passages), seed)
    fold = assign_folds(groups, folds, seed, passages.lengths)[order]
    found = [SpanTable.build()]
    for number in track(range(folds), "Training on folds", folds):
        others = order[fold != number]
        others = others[passages.annotated[others]]
        others = rows_within(others, passages.lengths, max_characters)
        training, own = passages[np.sort(others)], np.sort(order[fold == number])
        if not (len(training.spans) and len(own)):
            continue
        with muted():
            spans = train(training).candidates(passages[own], min_probability).spans
        found.append(replace(spans, doc=own[spans.doc]))
    spans = SpanTable.concat(found, [0] * len(found))
    if places is not None:
        offset = places.start[spans.doc]
        spans = replace(
            spans, doc=places.doc[spans.doc], start=spans.start + offset, end=spans.end + offset
        )
    return spans.sorted()

"""Detects the annotators who mark words at random."""

from dataclasses import replace

import numpy as np

from vermeil.arrays import Bools, Ints, run_bounds
from vermeil.corpus.layers import AlignedLayers
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.span_array import SpanArray, run_starts
from vermeil.corpus.table import NO_LABEL

_MAX_TESTED_CHARACTERS = 20_000
_MIN_TESTED_TOKENS = 8
# An annotator's kappa with itself, on the words that recur.
_RANDOM_KAPPA, _CONSISTENT_KAPPA = 0.1, 0.4


def marks_inconsistently(layers: AlignedLayers) -> Bools:
    """Return whether each annotator is hardly likelier to mark a word that it marked elsewhere."""
    annotators = len(layers.annotators)
    asked = _first_regions(layers.asked)
    tokens, word = _number_words(layers, asked)
    region, token = asked.pairs_within(tokens)
    pairs = np.sort(asked.annotator[region] * np.int64(len(tokens)) + token)
    annotator, token = np.divmod(pairs[run_starts(pairs)], len(tokens))
    seen = replace(tokens[token], annotator=annotator).separate_annotators()
    marks = layers.spans[layers.spans.start < asked.end.max(initial=0)]
    marks = replace(marks, label=np.zeros(len(marks), np.int32)).separate_annotators()
    marked = np.zeros(len(seen), bool)
    marked[marks.pairs_within(seen)[1]] = True

    kind = np.unique(annotator * len(tokens) + word[token], return_inverse=True)[1]
    recurs, also_marked = np.bincount(kind)[kind] - 1, np.bincount(kind, marked)[kind] - 1
    # A word inside a longer span, such as "of", is not expected to be marked elsewhere.
    tested = (recurs > 0) & (marks.find(seen) >= 0)
    count = np.bincount(annotator[tested], minlength=annotators)
    again = np.bincount(annotator[tested], also_marked[tested] / recurs[tested], annotators)
    chance = np.bincount(annotator, marked, annotators) / np.bincount(
        annotator, minlength=annotators
    ).clip(1)
    kappa = (again / count.clip(1) - chance) / (1 - chance).clip(1e-9)
    # Unless someone is consistent, it may be that the words do not decide the spans.
    if not ((count > 0) & (kappa > _CONSISTENT_KAPPA)).any():
        return np.zeros(annotators, bool)
    return (count >= _MIN_TESTED_TOKENS) & (kappa < _RANDOM_KAPPA)


def _first_regions(asked: SpanArray) -> SpanArray:
    """Return the start of what each annotator was asked, for any label."""
    asked = asked[np.lexsort((asked.start, asked.annotator))]
    before = run_bounds(asked.end - asked.start)[:-1]
    room = (
        _MAX_TESTED_CHARACTERS - before + before[np.searchsorted(asked.annotator, asked.annotator)]
    )
    asked, room = asked[room > 0], room[room > 0]
    end = np.minimum(asked.end, asked.start + room)
    return SpanArray.of(asked.start, end, np.full(len(asked), NO_LABEL), asked.annotator)


def _number_words(layers: AlignedLayers, regions: SpanArray) -> tuple[SpanArray, Ints]:
    """Return the tokens of the documents that hold `regions`, and a number for each spelling."""
    docs = np.unique(np.searchsorted(layers.documents.base, regions.start, side="right") - 1)
    part = layers.documents[docs]
    tokens = segment(part)
    table = part.table_from_positions(tokens.start, tokens.end)
    start, end = layers.documents.positions(replace(table, doc=docs[table.doc]))
    word = np.unique(part.span_fingerprints(table), return_inverse=True)[1]
    return SpanArray.of(start, end, np.zeros(len(start))), word

"""Puts a gold standard and systems' output on the same text, or says why that cannot be done."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import Aligned, align, first_difference
from vermeil.corpus.asked import without_tagger_limit
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.scoring.layers import Stack, stack_files

_REMEDY = (
    "Score files that hold the same text, or give --shared to score the documents that both hold."
)


def pair(gold: Corpus, systems: Sequence[Corpus], trim: bool, shared: bool = False) -> Stack:
    """The gold's layer, followed by each system's. With `shared`, documents may be missing."""
    for corpus in (gold, *systems):
        if not corpus.annotated.any():
            remedy = "Give a file with spans or tags, such as `vermeil tag` writes."
            raise InputError.at(corpus.name, None, "no document is annotated", remedy)
    # A tagger has missed the spans of a label that it lacks. A person only answers the question.
    corpora = [gold, *(without_tagger_limit(_without_foreign_ids(s, gold)) for s in systems)]
    if all(_is_row_for_row(corpus, gold) for corpus in corpora):
        return stack_files(gold, corpora, [np.arange(len(gold))] * len(corpora), trim)
    aligned = align(corpora)
    for layer, index in zip(aligned.layers, aligned.index, strict=True):
        _refuse_several_opinions(layer, index)
    for system in () if shared else range(1, len(corpora)):
        _refuse_other_text(aligned, system)
    return stack_files(aligned.documents, aligned.layers, aligned.index, trim)


def _without_foreign_ids(system: Corpus, gold: Corpus) -> Corpus:
    """Ids from two numberings that have nothing in common say nothing, and the text decides."""
    if set(filter(None, gold.ids)).isdisjoint(system.ids):
        return replace(system, ids=[None] * len(system))
    return system


def _is_row_for_row(corpus: Corpus, gold: Corpus) -> bool:
    return (
        corpus.texts == gold.texts
        and (corpus.ids == gold.ids or not any(corpus.ids))
        and len(set(corpus.annotators)) == 1
    )


def _refuse_several_opinions(layer: Corpus, index: Ints) -> None:
    if len(set(layer.annotators)) == 1:
        return
    first_row: dict[int, int] = {}
    for row in np.flatnonzero(layer.annotated).tolist():
        earlier = first_row.setdefault(int(index[row]), row)
        names = [layer.annotators[r] or layer.name for r in (earlier, row)]
        if names[0] != names[1]:
            raise InputError(
                f"{layer.describe(row)} is annotated by both {names[0]!r} and {names[1]!r}. Make "
                "one layer with `vermeil merge`, or compare the annotators with `vermeil agree`."
            )


def _refuse_other_text(aligned: Aligned, system: int) -> None:
    gold, other = aligned.layers[0], aligned.layers[system]
    gold_docs, other_docs = aligned.index[0], aligned.index[system]
    missing = np.flatnonzero(~np.isin(gold_docs, other_docs) & gold.annotated)
    extra = np.flatnonzero(~np.isin(other_docs, gold_docs))
    if len(missing) and len(extra):
        # The running text, because the files may also be divided differently into documents.
        texts = (_running_text(gold, missing), _running_text(other, extra))
        raise InputError(
            f"{gold.describe(missing[0])} has another text than {other.describe(extra[0])}: "
            f"{first_difference(*texts)}. {_REMEDY}"
        )
    for holder, lacker, rows in ((gold, other, missing), (other, gold, extra)):
        if len(rows):
            raise InputError(
                f"{lacker.name} lacks {count_noun(len(rows), 'document')} of {holder.name}. The first "
                f"is {holder.describe(rows[0])}: {holder.texts[rows[0]][:60]!r}. {_REMEDY}"
            )


def _running_text(corpus: Corpus, rows: Ints) -> str:
    return " ".join(corpus.texts[row] for row in rows.tolist())

"""A member's layer in the corpus's labels, speaking only for those that the member knows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.absence import asked_only
from vermeil.corpus.relabelling import Spellings, known_labels, renamed
from vermeil.errors import InputError
from vermeil.feedback import log


def relabelled(
    layer: Corpus,
    renaming: Mapping[str, str],
    only: Sequence[str],
    own: set[str],
    *,
    add_scores: bool,
) -> Corpus:
    """Rename labels, then keep `only` those, if any are given.

    Where the layer claims to speak for every label, it is taken to know `only`, or else its `own`
    labels: silence from a list of diseases says nothing about genes.
    """
    spelt = Spellings(sorted(own)).of
    renaming = {old if old in own else spelt(old): new for old, new in renaming.items()}
    if unknown := sorted(renaming.keys() - own):
        known = ", ".join(sorted(own)) or "none"
        log.warning(f"There is no label {', '.join(unknown)} to map. The member has: {known}.")
    wanted = Spellings(only)

    def new_name(label: str) -> str | None:
        name = renaming.get(label, label)
        if only and name not in only:
            name = wanted.of(name)
        return name if name and (name in only or not only) else None

    # The labels of `only` that the member never uses, but which it is taken to know.
    unused = set(only) - set(map(new_name, own)) - renaming.keys()
    result = asked_only(layer, sorted({*own, *unused, *(renaming if only else ())}))
    answered = zip(result.asked, result.annotated.tolist(), strict=True)
    result = replace(result, asked=[regions if done else None for regions, done in answered])
    if renaming or only:
        result = renamed(result, new_name, own, renaming)[0]
        result = replace(result, spans=_each_once(result.spans, add_scores))
    if own and not known_labels(result):
        raise InputError(
            f"none of its labels ({', '.join(sorted(own)[:10])}) is left to vote on. "
            "Rename them with map=OLD=NEW; label= only chooses among them."
        )
    return result


def _each_once(spans: SpanTable, add_scores: bool) -> SpanTable:
    """Two labels may have become one. Probabilities of rival labels then add up."""
    spans = spans.sorted()
    rows = np.column_stack([spans.doc, spans.start, spans.end, spans.label])
    firsts = np.flatnonzero(np.diff(rows, axis=0, prepend=-1).any(axis=1))
    if len(firsts) == len(spans):
        return spans
    if add_scores:
        return replace(spans[firsts], score=np.minimum(np.add.reduceat(spans.score, firsts), 1))
    return replace(spans[firsts], score=np.fmax.reduceat(spans.score, firsts))

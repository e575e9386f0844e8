"""What the built-in members share: work in batches and passages, and renaming of labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.absence import limit_to_labels
from vermeil.corpus.corpus import BATCH_CHARACTERS
from vermeil.corpus.relabelling import LabelSpellings, known_labels, rename_labels
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError
from vermeil.feedback import log


class BatchMember(ABC):
    """A member that yields its layer batch by batch, so that an interrupted run can resume.

    Attributes:
        batch_characters: The size of a slow member's batch, which an interruption may lose.
        renaming: New names for its own labels. An empty name drops the label.
        labels: The labels that it votes on, after renaming. By default it votes on all it knows.
    """

    name: str
    learns = False
    slow = True
    gives_candidates = False
    batch_characters = BATCH_CHARACTERS
    renaming: Mapping[str, str] = {}
    labels: Sequence[str] = ()

    @abstractmethod
    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        """Yield a layer over each batch, with its own labels.

        `model_folder` is a place for what it learns from this gold, and may hold it already.
        """

    def split_into_batches(self, text: Corpus) -> list[Corpus]:
        return list(text.batches(self.batch_characters)) if self.slow else [text]

    def own_labels(self, layer: Corpus) -> set[str]:
        return known_labels(layer)

    def relabel(self, layer: Corpus) -> Corpus:
        """Apply `renaming` and `labels`. This follows storage, so renaming reruns nothing."""
        own = self.own_labels(layer)
        return _relabel(layer, self.renaming, self.labels, own, add_scores=self.gives_candidates)

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        return self.relabel(Corpus.concat(self.layers(self.split_into_batches(text), gold, None)))


def _relabel(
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
    spelt = LabelSpellings(sorted(own)).of
    renaming = {old if old in own else spelt(old): new for old, new in renaming.items()}
    if unknown := sorted(renaming.keys() - own):
        known = ", ".join(sorted(own)) or "none"
        log.warning(f"There is no label {', '.join(unknown)} to map. The member has: {known}.")
    wanted = LabelSpellings(only)

    def new_name(label: str) -> str | None:
        name = renaming.get(label, label)
        if only and name not in only:
            name = wanted.of(name)
        return name if name and (name in only or not only) else None

    # The labels of `only` that the member never uses, but which it is taken to know.
    unused = set(only) - set(map(new_name, own)) - renaming.keys()
    result = limit_to_labels(layer, sorted({*own, *unused, *(renaming if only else ())}))
    answered = zip(result.asked, result.annotated.tolist(), strict=True)
    result = replace(result, asked=[regions if done else None for regions, done in answered])
    if renaming or only:
        result = rename_labels(result, new_name, own, renaming)[0]
        result = replace(result, spans=_merge_duplicates(result.spans, add_scores))
    if own and not known_labels(result):
        raise InputError(
            f"none of its labels ({', '.join(sorted(own)[:10])}) is left to vote on. "
            "Rename them with map=OLD=NEW; label= only chooses among them."
        )
    return result


def _merge_duplicates(spans: SpanTable, add_scores: bool) -> SpanTable:
    """Merge the spans that renaming made equal. Candidates' probabilities add up."""
    spans = spans.sorted()
    rows = np.column_stack([spans.doc, spans.start, spans.end, spans.label])
    firsts = np.flatnonzero(np.diff(rows, axis=0, prepend=-1).any(axis=1))
    if len(firsts) == len(spans):
        return spans
    if add_scores:
        return replace(spans[firsts], score=np.minimum(np.add.reduceat(spans.score, firsts), 1))
    return replace(spans[firsts], score=np.fmax.reduceat(spans.score, firsts))


def split_into_passages(corpus: Corpus, characters: int) -> SpanTable:
    """Return runs of sentences of up to `characters`. A longer sentence is cut between tokens."""
    tokens = segment(corpus)
    sentence_starts = tokens.sentence_bounds
    firsts = []
    for first, last in zip(
        tokens.doc_bounds[:-1].tolist(), tokens.doc_bounds[1:].tolist(), strict=True
    ):
        while first < last:
            firsts.append(first)
            reach = int(tokens.end.searchsorted(tokens.start[first] + characters, side="right"))
            if reach >= last:
                break
            whole = int(sentence_starts[sentence_starts.searchsorted(reach, side="right") - 1])
            first = whole if whole > first else max(reach, first + 1)
    bounds = np.array([*firsts, len(tokens)])
    return tokens.span_table(bounds[:-1], bounds[1:])


def spans_in_documents(spans: SpanTable, passages: SpanTable) -> SpanTable:
    """Move spans from the `passages` to the documents that those came from."""
    shift = passages.start[spans.doc]
    return replace(
        spans, doc=passages.doc[spans.doc], start=spans.start + shift, end=spans.end + shift
    )

"""The members' layers made into silver, and into what the student learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.absence import asked_only
from vermeil.corpus.relabelling import known_labels, renamed
from vermeil.feedback import muted, track
from vermeil.merging import Merged, merge_layers
from vermeil.merging.vote import Thresholds
from vermeil.scoring import score
from vermeil.workflows.silver.committee import SOURCE_CRF, Seat
from vermeil.workflows.silver.overlap import within
from vermeil.workflows.silver.sampling import sample
from vermeil.workflows.silver.weighing import Weights

_PART_CHARACTERS = 4_000_000
_LEAST_LESSON = 0.02
_AGREEMENT_CHARACTERS = 300_000
_SAME_CONVENTION = 0.95


def numbered(layer: Corpus) -> Corpus:
    """So that layers pair up row by row, whatever their ids and however often a text recurs."""
    return replace(layer, ids=list(map(str, range(len(layer)))))


@dataclass(frozen=True)
class Merger:
    seats: Sequence[Seat]
    labels: list[str]  # the gold's; with no gold, whatever the members find
    method: str
    threshold: Thresholds | None
    trim: bool
    seed: int

    @property
    def uses_probabilities(self) -> bool:
        return self.method == "weighted"

    def limited(self, layer: Corpus, selection: Corpus | None = None) -> Corpus:
        return within(
            layer, layer[:0] if selection is None else selection, self.labels or layer.labels
        )

    def share(self, weights: Weights | None, name: str) -> dict[str, float] | None:
        return weights[name] if weights and self.uses_probabilities else None

    def merge(self, layers: Sequence[Corpus], selection: Corpus, weights: Weights | None) -> Merged:
        """`layers` lie over the documents of `selection`, one per seat."""
        if not self.uses_probabilities:
            layers = [seat.stands_by(layer) for seat, layer in zip(self.seats, layers, strict=True)]
        layers = [numbered(self.limited(layer, selection)) for layer in layers]
        present = [
            seat for seat, layer in zip(self.seats, layers, strict=True) if layer.annotated.any()
        ]
        used = {seat.name: weights[seat.name] if weights else seat.trust for seat in present}
        with muted():
            merged = merge_layers(
                layers,
                self.method,
                trim=self.trim,
                weights=used if self.uses_probabilities else None,
                threshold=self.threshold,
                flat=True,
                seed=self.seed,
            )
        panel = replace(merged.panel, documents=replace(merged.panel.documents, ids=selection.ids))
        silver = replace(merged.corpus, ids=selection.ids, name="silver")
        return replace(merged, corpus=self._asked_about_own_labels(silver), panel=panel)

    def _asked_about_own_labels(self, silver: Corpus) -> Corpus:
        """A member's other labels were dropped, so the silver must not speak for them."""
        if not self.labels:
            return silver
        if not (known := known_labels(silver)) <= set(self.labels):
            silver = renamed(silver, {label: label for label in self.labels}.get, known)[0]
        return asked_only(silver, self.labels)

    def lesson(self, merged: Merged) -> Corpus:
        """Every candidate with its probability or, from a plain vote, the winners as certain."""
        if self.method in ("vote", "borda", "union"):
            spans = replace(
                merged.corpus.spans, score=np.ones(len(merged.corpus.spans)), extras=None
            )
        else:
            spans = merged.candidates[merged.candidates.score > _LEAST_LESSON]
        return replace(merged.corpus, spans=spans)[merged.corpus.annotated]

    def source_lessons(self, layers: Sequence[Corpus], silver: Corpus, characters: int) -> Corpus:
        """Some of the out-of-domain gold, asked only about the labels on which the model trained
        from it all but agrees with the silver. For those it is simply more training data."""
        for seat, layer in zip(self.seats, layers, strict=True):
            if seat.name == SOURCE_CRF:
                merged, own = (
                    numbered(sample(c, _AGREEMENT_CHARACTERS, self.seed)) for c in (silver, layer)
                )
                with muted():
                    by_label = score(merged, seat.stands_by(own), self.trim).labels
                agreed = [
                    label for label, scores in by_label.items() if scores.f1 >= _SAME_CONVENTION
                ]
                source = sample(seat.source, characters, self.seed)
                limit = source.with_spans(source.spans, labels=agreed)
                return within(source, limit, agreed) if agreed else source[:0]
        return silver[:0]

    def merge_all(
        self, layers: Sequence[Corpus], selection: Corpus, weights: Weights | None
    ) -> tuple[Corpus, Corpus]:
        """The silver and the lessons, a part at a time, which bounds memory."""
        silver, lessons, done = [], [], 0
        for part in track(selection.batches(_PART_CHARACTERS), "Merging"):
            merged = self.merge([layer[done : done + len(part)] for layer in layers], part, weights)
            silver.append(replace(merged.corpus))  # a copy, without the arrays cached for merging
            lessons.append(self.lesson(merged))
            done += len(part)
        return Corpus.concat(silver), Corpus.concat(lessons)

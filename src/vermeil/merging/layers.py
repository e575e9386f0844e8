"""Merging in memory: layers in, one corpus and an account of the annotators out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Bools, ranges
from vermeil.corpus import Corpus, SpanTable
from vermeil.feedback import count_noun, log
from vermeil.merging.annotators import Annotator, annotator_table, assess, withheld_notes
from vermeil.merging.disputes import Dispute, worst_disputes
from vermeil.merging.gathering import gather
from vermeil.merging.methods import DEFAULT_METHOD, method_named
from vermeil.merging.panel import Method, Panel, Verdict, Weights
from vermeil.merging.stretches import Stretches
from vermeil.merging.vote import Thresholds
from vermeil.results import Displayable

INFERRED = "inferred"


@dataclass(frozen=True, eq=False)
class Merged(Displayable):
    """`corpus` has each document once. Its spans have a `score` and `extras["voters"]`."""

    corpus: Corpus
    method: str
    panel: Panel = field(repr=False)
    verdict: Verdict = field(repr=False)  # sorted, with the gold in force

    @cached_property
    def candidates(self) -> SpanTable:
        """Every span that was considered, kept or not, with its probability as its score."""
        return _table(self.panel, self.verdict.spans)

    @property
    def rejected(self) -> SpanTable:
        """The candidates that lost."""
        return self.candidates[~self.verdict.kept]

    @cached_property
    def annotators(self) -> list[Annotator]:
        return assess(self.panel, self.verdict)

    @cached_property
    def inferred(self) -> SpanTable:
        """The merged spans that are the model's own: no annotator marked them, nor did the gold."""
        spans = self.corpus.spans
        fields = () if spans.extras is None else spans.extras
        return spans[np.fromiter((INFERRED in own for own in fields), bool, len(spans))]

    def notes(self) -> list[str]:
        """What a reader of the summary must know about the figures and the spans."""
        added = (
            f"The model added {count_noun(len(self.inferred), 'span')} that no annotator marked, "
            f'with "{INFERRED}": true.'
        )
        notes = withheld_notes(self.annotators) + [added] * bool(len(self.inferred))
        if not len(self.panel.gold) and not all(own.withheld for own in self.annotators):
            notes.insert(0, "Without --gold, a mistake that annotators share counts as right.")
        return notes

    def disputes(self, limit: int = 100) -> list[Dispute]:
        """The sentences that most need an expert, worst first."""
        return worst_disputes(self.panel, self.verdict, limit)

    def to_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "documents": len(self.corpus),
            "spans": self.corpus.spans.label_counts(),
            "inferred": len(self.inferred),
            "flattened": self.verdict.flattened,
            "annotators": [asdict(annotator) for annotator in self.annotators],
        }

    def __str__(self) -> str:
        return (
            "\n\n".join([annotator_table(self.annotators), *self.notes(), ""])
            + f"Merged {count_noun(len(self.annotators), 'annotator')} by {self.method}: "
            f"{count_noun(len(self.corpus.spans), 'span')} in {count_noun(len(self.corpus), 'document')}."
        )


def merge_layers(
    layers: Sequence[Corpus],
    method: str | Method = DEFAULT_METHOD,
    *,
    gold: Corpus | None = None,
    trim: bool = False,
    weights: Weights | None = None,
    threshold: Thresholds | None = None,
    tune: bool = False,
    flat: bool = False,
    seed: int = 0,
) -> Merged:
    """Merge the annotators in `layers`: each line's `annotator`, or else its corpus's name.

    The method learns from `gold`, which is final wherever it was asked. With `trim`, spans that
    differ only in edge stopwords count as the same. With `flat`, no two merged spans overlap.
    """
    chosen = method_named(method, threshold, tune)
    panel, documents = gather(layers, gold, trim, weights, seed)
    del layers  # the panel has all that is needed, and large layers are worth freeing
    verdict = _under_gold(panel, chosen.decide(panel), panel.documents.base[documents])
    if flat:
        verdict = _flattened(panel, verdict)
    if verdict.flattened:
        log.warning(f"Flattened {count_noun(verdict.flattened, 'nested or overlapping span')}.")
    spans = verdict.spans[verdict.kept]
    table = replace(_table(panel, spans), extras=_span_extras(panel, spans))
    corpus = replace(panel.judged, spans=table, name="merged")
    name = method if isinstance(method, str) else type(method).__name__
    return Merged(corpus if documents == len(corpus) else corpus[:documents], name, panel, verdict)


def _table(panel: Panel, spans: Stretches) -> SpanTable:
    return panel.table(spans.scored(spans.score.astype(np.float64).round(4)))


def _under_gold(panel: Panel, verdict: Verdict, end: int) -> Verdict:
    """The verdict, sorted, with the gold's answer wherever it gave one before position `end`."""
    overruled = panel.gold_asked.holds(verdict.spans)
    own = verdict.spans.scored(np.where(overruled, 0, verdict.spans.score))
    spans, place = Stretches.concat([panel.gold.scored(1.0), own]).distinct()
    kept = np.zeros(len(spans), bool)
    kept[place[: len(panel.gold)]] = True
    kept[place[len(panel.gold) :][verdict.kept & ~overruled]] = True
    return replace(verdict, spans=spans[spans.start < end], kept=kept[spans.start < end])


def _flattened(panel: Panel, verdict: Verdict) -> Verdict:
    rows = np.flatnonzero(verdict.kept)
    spans = verdict.spans[rows]
    kept = np.zeros(len(verdict.kept), bool)
    kept[rows[spans.best_apart(spans.score + (panel.gold.find(spans) >= 0))]] = True
    return replace(verdict, kept=kept, flattened=verdict.flattened + len(rows) - int(kept.sum()))


def _span_extras(panel: Panel, spans: Stretches) -> Any:
    """Each span's extras. Spans with the same voters and no other fields share one dictionary."""
    ballots = panel.ballots
    candidate = ballots.candidates.find(spans)
    tickets = np.random.default_rng(0).integers(1 << 62, size=len(panel.annotators))
    sums = np.append(
        np.add.reduceat(tickets[ballots.annotator] * ballots.marked, ballots.bounds[:-1]), 0
    )
    is_gold: Bools = panel.gold.find(spans) >= 0
    _, examples, kind = np.unique(sums[candidate] + is_gold, return_index=True, return_inverse=True)

    def extras(span: int) -> dict[str, Any]:
        own = candidate[span : span + 1]
        rows = ranges(ballots.bounds[own[own >= 0]], ballots.bounds[own[own >= 0] + 1])
        voters = [panel.annotators[a] for a in ballots.annotator[rows[ballots.marked[rows]]]]
        if is_gold[span]:
            return {"voters": voters, "gold": True}
        return {"voters": voters} if voters else {"voters": voters, INFERRED: True}

    fields = np.fromiter(map(extras, examples), object, len(examples))[kind]
    if panel.span_fields:
        keys = zip(spans.start.tolist(), spans.end.tolist(), spans.label.tolist(), strict=True)
        for row, key in enumerate(keys):
            if own := panel.span_fields.get(key):
                fields[row] = {**own, **fields[row]}
    return fields

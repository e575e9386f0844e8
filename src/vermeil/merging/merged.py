"""Merges layers in memory, and describes the result."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from vermeil.arrays import Bools, run_bounds
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.span_array import SpanArray
from vermeil.feedback import count_noun, log
from vermeil.merging.disputes import Dispute, worst_disputes
from vermeil.merging.judgments import Judgments, Method, Verdict
from vermeil.merging.methods import get_method
from vermeil.merging.preparation import prepare_judgments
from vermeil.merging.ratings import (
    AnnotatorRating,
    annotator_table,
    rate_annotators,
    withheld_notes,
)
from vermeil.results import Result, Table
from vermeil.settings.merging import DEFAULT_DISPUTES, DEFAULT_METHOD, MergeSettings

INFERRED = "inferred"


@dataclass(frozen=True, eq=False)
class Merged(Result):
    """The result of a merge. `corpus` has each document once, and each span has its `voters`."""

    corpus: Corpus
    method: str
    judgments: Judgments = field(repr=False)
    verdict: Verdict = field(repr=False)  # sorted, with the gold applied
    scores_are_probabilities: bool = False  # whether a tagger can learn from the `candidates`

    @property
    def labels(self) -> list[str]:
        """The labels that any annotator used or was asked about."""
        return self.judgments.labels

    def with_ids(self, ids: list[str | None]) -> "Merged":
        """Return the same result with other document ids."""
        judgments = replace(self.judgments, documents=replace(self.judgments.documents, ids=ids))
        return replace(self, corpus=replace(self.corpus, ids=ids), judgments=judgments)

    @cached_property
    def candidates(self) -> SpanTable:
        """Every span that was considered, kept or not, with its score."""
        return _rounded_table(self.judgments, self.verdict.spans)

    @property
    def rejected(self) -> SpanTable:
        """The candidates that lost."""
        return self.candidates[~self.verdict.kept]

    @cached_property
    def annotators(self) -> list[AnnotatorRating]:
        """Each annotator's volume, and estimated precision and recall."""
        return rate_annotators(self.judgments, self.verdict)

    @cached_property
    def inferred(self) -> SpanTable:
        """The merged spans that are the model's own: no annotator marked them, nor did the gold."""
        spans = self.corpus.spans
        fields = () if spans.extras is None else spans.extras
        return spans[np.array([INFERRED in (own or ()) for own in fields], bool)]

    def notes(self) -> list[str]:
        """Return the caveats about the ratings and the spans."""
        notes = []
        if not len(self.judgments.gold) and not all(own.withheld for own in self.annotators):
            notes.append("Without `gold=...`, a mistake that the annotators share counts as right.")
        notes += withheld_notes(self.annotators)
        if len(self.inferred):
            notes.append(
                f"The model added {count_noun(len(self.inferred), 'span')} that no annotator marked, "
                f'with "{INFERRED}": true.'
            )
        return notes

    def disputes(self, limit: int = DEFAULT_DISPUTES) -> list[Dispute]:
        """Return the sentences that most need an expert, worst first."""
        return worst_disputes(self.judgments, self.verdict, limit)

    def to_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "documents": len(self.corpus),
            "spans": self.corpus.spans.label_counts(),
            "inferred": len(self.inferred),
            "flattened": self.verdict.flattened,
            "annotators": [asdict(annotator) for annotator in self.annotators],
        }

    def summary(self) -> list[str | Table]:
        spans, documents = len(self.corpus.spans), len(self.corpus)
        return [
            annotator_table(self.annotators),
            *self.notes(),
            f"Merged {count_noun(len(self.annotators), 'annotator')} by the {self.method} method "
            f"into {count_noun(spans, 'span')} in {count_noun(documents, 'document')}.",
        ]


def merge_layers(
    layers: Sequence[Corpus],
    method: str | Method = DEFAULT_METHOD,
    *,
    gold: Corpus | None = None,
    **options: Any,
) -> Merged:
    """Merge corpora in memory. The `options` are the fields of `MergeSettings`."""
    return run_merge(layers, gold, MergeSettings(method=method, **options))


def run_merge(layers: Sequence[Corpus], gold: Corpus | None, settings: MergeSettings) -> Merged:
    """Align the layers, let the method decide, and apply `gold` wherever it was asked."""
    method = get_method(settings.method, settings.threshold, settings.tune)
    judgments, documents = prepare_judgments(
        layers, gold, settings.trim, settings.weights, settings.seed
    )
    del layers  # large layers are worth freeing
    verdict = _apply_gold(judgments, method.decide(judgments), judgments.documents.base[documents])
    if settings.flat:
        verdict = _remove_overlaps(judgments, verdict)
    if verdict.flattened:
        log.warning(f"Flattened {count_noun(verdict.flattened, 'nested or overlapping span')}.")
    spans = verdict.spans[verdict.kept]
    table = replace(_rounded_table(judgments, spans), extras=_span_extras(judgments, spans))
    corpus = replace(judgments.asked_corpus, spans=table, name="merged")
    return Merged(
        corpus if documents == len(corpus) else corpus[:documents],
        settings.method if isinstance(settings.method, str) else type(method).__name__,
        judgments,
        verdict,
        getattr(method, "gives_probabilities", False),
    )


def _rounded_table(judgments: Judgments, spans: SpanArray) -> SpanTable:
    return judgments.table(spans.scored(spans.score.astype(np.float64).round(4)))


def _apply_gold(judgments: Judgments, verdict: Verdict, end: int) -> Verdict:
    """Sort the verdict, overrule it by the gold, and cut it off at position `end`."""
    overruled = judgments.gold_asked.asks_about(verdict.spans)
    own = verdict.spans.scored(np.where(overruled, 0, verdict.spans.score))
    spans, place = SpanArray.concat([judgments.gold.scored(1.0), own]).distinct()
    kept = np.zeros(len(spans), bool)
    kept[place[: len(judgments.gold)]] = True
    kept[place[len(judgments.gold) :][verdict.kept & ~overruled]] = True
    return replace(verdict, spans=spans[spans.start < end], kept=kept[spans.start < end])


def _remove_overlaps(judgments: Judgments, verdict: Verdict) -> Verdict:
    rows = np.flatnonzero(verdict.kept)
    spans = verdict.spans[rows]
    kept = np.zeros(len(verdict.kept), bool)
    kept[rows[spans.select_disjoint(spans.score + (judgments.gold.find(spans) >= 0))]] = True
    return replace(verdict, kept=kept, flattened=verdict.flattened + len(rows) - int(kept.sum()))


def _span_extras(judgments: Judgments, spans: SpanArray) -> Any:
    """Return each span's extras. Spans with only the same voters share one dictionary."""
    ballots = judgments.ballots
    candidate = ballots.candidates.find(spans)
    voter_hashes = np.random.default_rng(0).integers(1 << 62, size=len(judgments.annotators))
    sums = np.append(
        np.add.reduceat(voter_hashes[ballots.annotator] * ballots.marked, ballots.bounds[:-1]), 0
    )
    is_gold: Bools = judgments.gold.find(spans) >= 0
    _, examples, kind = np.unique(sums[candidate] + is_gold, return_index=True, return_inverse=True)

    # A span that nobody marked has the candidate -1, and so an empty slice of these.
    voter, bounds = ballots.annotator[ballots.marked], run_bounds(ballots.votes)

    def extras(span: int) -> dict[str, Any]:
        own = voter[bounds[candidate[span]] : bounds[candidate[span] + 1]]
        voters = [judgments.annotators[a] for a in own.tolist()]
        if is_gold[span]:
            return {"voters": voters, "gold": True}
        return {"voters": voters} if voters else {"voters": voters, INFERRED: True}

    fields = np.fromiter(map(extras, examples), object, len(examples))[kind]
    if judgments.span_fields:
        keys = zip(spans.start.tolist(), spans.end.tolist(), spans.label.tolist(), strict=True)
        for row, key in enumerate(keys):
            if own := judgments.span_fields.get(key):
                fields[row] = {**own, **fields[row]}
    return fields

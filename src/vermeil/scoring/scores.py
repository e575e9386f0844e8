"""Exact-match precision, recall and F1 of systems against gold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vermeil.arrays import Bools, Floats, Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.alignment import Alignment, align, first_difference
from vermeil.corpus.asked import without_tagger_limit
from vermeil.corpus.layers import AlignedLayers
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.results import Result, Table, percent
from vermeil.scoring.matching import find_identical
from vermeil.scoring.units import ResamplingUnits, resampling_units

CORRECT, PREDICTED, GOLD = range(3)  # the columns of an array of counts

_OTHER_TEXT_REMEDY = (
    "Score files that hold the same text, or give `shared=True` to score the documents in both."
)


def f1_from_counts(counts: ArrayLike) -> Floats:
    """Return F1 from (correct, predicted, gold) on the last axis. It is 0 without spans."""
    array = np.asarray(counts)
    return 2 * array[..., CORRECT] / np.maximum(array[..., PREDICTED] + array[..., GOLD], 1)


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """The precision, recall and F1 of one system. `labels[name]` holds those of one label."""

    documents: Corpus
    units: ResamplingUnits
    gold_spans: SpanTable  # those that were scored
    predicted_spans: SpanTable  # likewise
    found: Bools  # for each gold span
    unanswered: SpanTable  # gold spans left out, because a system was not asked there
    unjudged: SpanTable  # predicted spans left out, because the gold was not asked there

    @property
    def correct(self) -> int:
        return int(self.found.sum())

    @property
    def predicted(self) -> int:
        return len(self.predicted_spans)

    @property
    def gold(self) -> int:
        return len(self.gold_spans)

    @property
    def precision(self) -> float:
        return self.correct / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.correct / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return float(f1_from_counts([self.correct, self.predicted, self.gold]))

    @cached_property
    def is_correct(self) -> Bools:
        """Whether each predicted span is in the gold."""
        return find_identical(self.documents, self.predicted_spans, self.gold_spans) >= 0

    @cached_property
    def by_unit(self) -> Ints:
        """A row of (correct, predicted, gold) for each of `units`."""
        tables = (self.gold_spans[self.found], self.predicted_spans, self.gold_spans)
        return np.column_stack(
            [
                np.bincount(self.units.locate(self.documents, table), minlength=len(self.units))
                for table in tables
            ]
        )

    @cached_property
    def labels(self) -> dict[str, "Scores"]:
        """The labels that either side has, in alphabetical order."""
        used = self.gold_spans.label_counts().keys() | self.predicted_spans.label_counts().keys()
        return {name: self.only([name]) for name in sorted(used)}

    def only(self, labels: Sequence[str]) -> "Scores":
        """Return the scores on some of the labels together."""
        gold, predicted, unanswered, unjudged = (
            table.label_indices(labels) >= 0
            for table in (self.gold_spans, self.predicted_spans, self.unanswered, self.unjudged)
        )
        return replace(
            self,
            gold_spans=self.gold_spans[gold],
            predicted_spans=self.predicted_spans[predicted],
            found=self.found[gold],
            unanswered=self.unanswered[unanswered],
            unjudged=self.unjudged[unjudged],
        )

    def figures(self) -> dict[str, Any]:
        """Return the three scores and the three counts by name."""
        names = ("precision", "recall", "f1", "gold", "predicted", "correct")
        return {name: getattr(self, name) for name in names}

    def to_json(self) -> dict[str, Any]:
        return {
            **self.figures(),
            "labels": {name: scores.figures() for name, scores in self.labels.items()},
            "unanswered": len(self.unanswered),
            "unjudged": len(self.unjudged),
        }

    def label_table(self, caption: str = "By label") -> Table:
        """Return a table with a row for each label, and one for all labels together."""
        header = ["Label", "Precision", "Recall", "F1", "Gold", "Predicted", "Correct"]
        rows = [
            [name, *map(percent, (s.precision, s.recall, s.f1)), s.gold, s.predicted, s.correct]
            for name, s in [*self.labels.items(), ("Overall", self)]
        ]
        return Table(header, rows, caption, total=True)

    def summary(self) -> list[str | Table]:
        return [self.label_table()]

    def __repr__(self) -> str:
        return (
            f"<Scores: precision {self.precision:.3f}, recall {self.recall:.3f}, f1 {self.f1:.3f}>"
        )


def score(gold: Corpus, predicted: Corpus, trim: bool = False, strict: bool = False) -> Scores:
    """Score predicted spans by exact match, wherever both corpora were asked.

    Args:
        gold: The correct spans.
        predicted: A system's spans over the same texts.
        trim: Ignore stopwords and punctuation at the edges of spans.
        strict: Count the gold spans that `predicted` was not asked about as missed.

    Returns:
        Precision, recall and F1, overall and for each label.

    Example:
        >>> score(gold, tagger.tag(gold)).labels["PER"].recall
    """
    return score_layers(align_with_gold(gold, [predicted], trim), strict)[0]


def score_layers(
    layers: AlignedLayers, strict: bool = False, unit: str | None = None
) -> list[Scores]:
    """Score each later layer against the first, on the material that all of them were asked."""
    spans, table, documents = layers.spans, layers.span_table, layers.documents
    gold_regions, *system_regions = layers.regions_by_annotator
    judged = gold_regions.asks_about(spans)
    answered = np.ones(len(spans), bool)
    for regions in () if strict else system_regions:
        answered &= regions.asks_about(spans)
    is_gold = judged & (spans.annotator == 0)
    units = resampling_units(documents, table[is_gold], unit)
    gold, unanswered = table[is_gold & answered], table[is_gold & ~answered]
    results = []
    for system in range(1, len(layers.annotators)):
        own = spans.annotator == system
        predicted, unjudged = table[own & judged & answered], table[own & ~judged]
        found = find_identical(documents, gold, predicted) >= 0
        results.append(Scores(documents, units, gold, predicted, found, unanswered, unjudged))
    return results


def align_with_gold(
    gold: Corpus, systems: Sequence[Corpus], trim: bool, shared: bool = False
) -> AlignedLayers:
    """Return the gold's layer followed by each system's. With `shared`, documents may be missing."""
    for corpus in (gold, *systems):
        if not corpus.annotated.any():
            remedy = "Give a file with spans or tags, such as `vermeil tag` writes."
            raise InputError.at(corpus.name, None, "no document is annotated", remedy)
    # A tagger has missed the spans of a label that it lacks. A person only answers the question.
    corpora = [gold, *(without_tagger_limit(_drop_unrelated_ids(s, gold)) for s in systems)]
    if all(_is_row_for_row(corpus, gold) for corpus in corpora):
        alignment = Alignment(gold, corpora, [np.arange(len(gold))] * len(corpora))
    else:
        alignment = align(corpora)
        for layer, index in zip(alignment.layers, alignment.index, strict=True):
            _require_one_annotator(layer, index)
        for system in () if shared else range(1, len(corpora)):
            _require_same_text(alignment, system)
    names = [corpus.name for corpus in corpora]
    return AlignedLayers.from_alignment(alignment, names).normalise(trim)


def _drop_unrelated_ids(system: Corpus, gold: Corpus) -> Corpus:
    """Drop a system's ids if the gold has none of them, so that documents match by text."""
    if set(filter(None, gold.ids)).isdisjoint(system.ids):
        return replace(system, ids=[None] * len(system))
    return system


def _is_row_for_row(corpus: Corpus, gold: Corpus) -> bool:
    return (
        corpus.texts == gold.texts
        and (corpus.ids == gold.ids or not any(corpus.ids))
        and len(set(corpus.annotators)) == 1
    )


def _require_one_annotator(layer: Corpus, index: Ints) -> None:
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


def _require_same_text(alignment: Alignment, system: int) -> None:
    gold, other = alignment.layers[0], alignment.layers[system]
    gold_docs, other_docs = alignment.index[0], alignment.index[system]
    missing = np.flatnonzero(~np.isin(gold_docs, other_docs) & gold.annotated)
    extra = np.flatnonzero(~np.isin(other_docs, gold_docs))
    if len(missing) and len(extra):
        # The running text, because the files may also be divided differently into documents.
        texts = (_running_text(gold, missing), _running_text(other, extra))
        raise InputError(
            f"{gold.describe(missing[0])} has another text than {other.describe(extra[0])}: "
            f"{first_difference(*texts)}. {_OTHER_TEXT_REMEDY}"
        )
    for complete, incomplete, rows in ((gold, other, missing), (other, gold, extra)):
        if len(rows):
            raise InputError(
                f"{incomplete.name} lacks {count_noun(len(rows), 'document')} of {complete.name}. The first "
                f"is {complete.describe(rows[0])}: {complete.texts[rows[0]][:60]!r}. {_OTHER_TEXT_REMEDY}"
            )


def _running_text(corpus: Corpus, rows: Ints) -> str:
    return " ".join(corpus.texts[row] for row in rows.tolist())

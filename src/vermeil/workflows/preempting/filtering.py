"""Applies a pre-empter to a stream of batches, and sums up what it kept and what it promises."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import hash_uniform
from vermeil.feedback import count_noun
from vermeil.results import Result, Table, percent
from vermeil.workflows.drawn import PREDICTED_EMPTY, PREEMPT, ChosenUnits, as_selection
from vermeil.workflows.preempting.calibration import RecallPromise, ShiftTest
from vermeil.workflows.preempting.ngrams import WeightedNgram
from vermeil.workflows.preempting.preempter import Preempter
from vermeil.workflows.units import unit_name

_REPORTED_COUNTS = ("units", "tokens", "kept", "kept_tokens", "mixed_in")


@dataclass(frozen=True, eq=False)
class FilterCounts:
    """Counts of what was seen and kept. They have a fixed size, and add up over batches."""

    counts: Counter[str]
    asked: Ints  # per target
    histograms: list[Ints]  # per target: see `Calibration.histogram`

    def to_sums(self) -> dict[str, int | Ints]:
        """Return the counts by name, in the form that is summed over batches and shards."""
        histograms = {
            f"histogram {target}": counts for target, counts in enumerate(self.histograms)
        }
        return {**self.counts, "asked": self.asked, **histograms}

    def plus(self, sums: Mapping[str, int | Ints]) -> "FilterCounts":
        total = {name: np.add(own, sums.get(name, 0)) for name, own in self.to_sums().items()}
        counts = Counter({name: int(total[name]) for name in self.counts})
        histograms = [total[f"histogram {target}"] for target in range(len(self.histograms))]
        return FilterCounts(counts, total["asked"], histograms)


@dataclass(frozen=True, eq=False)
class PreemptFilter:
    """Keeps the units that a pre-empter expects to hold a span.

    A random `empty_share` of the others is kept too, and asked about every label.
    """

    preempter: Preempter
    empty_share: float = 0.0
    cut: bool = False
    seed: int = 0

    def apply(self, batch: Corpus, rejected: bool = False) -> tuple[Corpus, FilterCounts]:
        """Return the selection of what is kept, or else of what is `rejected`, and the counts."""
        preempter, targets = self.preempter, self.preempter.targets_
        units = preempter.units(batch)
        by_label = units.is_available(targets.labels)
        offered: Any = by_label if targets.per_label else by_label.any(axis=1, keepdims=True)
        scores = preempter.score_units(units)
        wanted = offered & (scores >= preempter.thresholds)
        seen, mixed = offered.any(axis=1), np.zeros(len(units), bool)
        if self.empty_share:
            draws = hash_uniform(batch, units.start, units.end, f"mix {self.seed}")
            mixed = seen & ~wanted.any(axis=1) & (draws < self.empty_share)
            wanted[mixed] = offered[mixed]
        kept = wanted.any(axis=1)
        counts = Counter(
            units=int(seen.sum()),
            tokens=int(units.sizes[seen].sum()),
            tasks=int(offered.sum()),
            kept=int(kept.sum()),
            kept_tokens=int(units.sizes[kept].sum()),
            mixed_in=int(mixed.sum()),
        )
        histograms = [
            calibration.histogram(scores[offered[:, target], target])
            for target, calibration in enumerate(preempter.calibrations_)
        ]
        totals = FilterCounts(counts, wanted.sum(axis=0), histograms)

        written = (offered & ~wanted if rejected else wanted) & by_label
        rows = np.flatnonzero(written.any(axis=1))
        labels = targets.labels if targets.per_label or not by_label[rows].all() else ()
        how = PREDICTED_EMPTY if rejected else PREEMPT
        # Each kept unit accounts for itself and the skipped ones before it, and the last for the rest.
        reached = np.cumsum(seen)[rows]
        reached[-1:] = counts["units"]
        out_of = None if rejected else np.diff(reached, prepend=0)
        chosen = ChosenUnits(
            units.table[rows], written[rows], labels, how, mixed[rows], PREDICTED_EMPTY, out_of
        )
        return as_selection(batch, chosen, self.cut), totals

    def keep(self, batch: Corpus) -> tuple[Corpus, dict[str, int | Ints]]:
        selection, totals = self.apply(batch)
        return selection, totals.to_sums()

    def reject(self, batch: Corpus) -> Corpus:
        return self.apply(batch, rejected=True)[0]


@dataclass(frozen=True)
class LabelOutcome:
    """What pre-empting did and promises for one label, or for any span."""

    promise: RecallPromise
    gold_units: int  # in the random part of the gold
    gold_positives: int
    offered: int  # units of the raw text
    asked: int
    shift: ShiftTest
    curve: list[tuple[float, float]]  # (expected recall, share of units skipped)

    @classmethod
    def of(cls, preempter: Preempter, totals: FilterCounts, target: int) -> "LabelOutcome":
        """Build the outcome. It has no recall if the gold is unlike the raw text."""
        calibration, histogram = preempter.calibrations_[target], totals.histograms[target]
        if preempter.recall is None:
            promise = calibration.promise(preempter.detector.own_threshold)
        else:
            promise = calibration.promise_for(preempter.recall)
        shift = calibration.shift(histogram, len(preempter.names))
        return cls(
            promise.without_estimate() if shift.found else promise,
            len(calibration.scores),
            len(calibration.positives),
            int(histogram.sum()),
            int(totals.asked[target]),
            shift,
            calibration.curve(histogram, points=0) if shift.found else calibration.curve(histogram),
        )

    @property
    def skipped(self) -> float:
        return 1 - self.asked / self.offered if self.offered else 0.0

    @property
    def interval_text(self) -> str:
        if math.isnan(self.promise.recall):
            return percent(math.nan)
        return " to ".join(map(percent, self.promise.interval))

    def to_json(self) -> dict[str, Any]:
        promise = self.promise
        return {
            "expected_recall": promise.recall,
            "interval": list(promise.interval),
            "threshold": promise.threshold if math.isfinite(promise.threshold) else None,
            "asked": self.asked,
            "skipped": self.skipped,
            "empty_skipped": promise.empty_skipped,
            "gold_units": self.gold_units,
            "gold_positives": self.gold_positives,
            "shift": self.shift._asdict(),
        }


@dataclass(eq=False)
class Preempted(Result):
    """What `preempt` kept, with the recall to expect for each label in `verdicts`."""

    preempter: Preempter = field(repr=False)
    units: int
    tokens: int
    kept: int
    kept_tokens: int
    mixed_in: int  # kept although predicted empty
    verdicts: dict[str, LabelOutcome]  # by label, or under "any"
    corpus: Corpus | None = None  # the selection, if it was not written to a file
    sample: Corpus | None = None  # its start, for a report
    files: list[str] = field(default_factory=list)
    strongest: dict[str, list[WeightedNgram]] = field(default_factory=dict)

    @classmethod
    def of(cls, preempter: Preempter, totals: FilterCounts) -> "Preempted":
        verdicts = {
            name: LabelOutcome.of(preempter, totals, target)
            for target, name in enumerate(preempter.names)
        }
        counts: dict[str, Any] = {name: totals.counts[name] for name in _REPORTED_COUNTS}
        return cls(preempter, verdicts=verdicts, **counts)

    @property
    def unit(self) -> str:
        return unit_name(self.preempter.whole_documents)

    @property
    def work_saved(self) -> float:
        """The share of microtasks (one for each unit and target) that nobody need do."""
        offered = sum(outcome.offered for outcome in self.verdicts.values())
        return 1 - sum(v.asked for v in self.verdicts.values()) / offered if offered else 0.0

    @property
    def weakest(self) -> str:
        """The label with no expected recall, or else with the lowest."""
        recalls = {name: outcome.promise.recall for name, outcome in self.verdicts.items()}
        return min(recalls, key=lambda name: -1 if math.isnan(recalls[name]) else recalls[name])

    @property
    def warnings(self) -> list[str]:
        found = list(self.preempter.shortfalls().values())
        shifts = [outcome.shift for outcome in self.verdicts.values() if outcome.shift.found]
        if shifts:
            worst = min(shifts, key=lambda shift: shift.p_value)
            found.append(
                "The gold does not look like a random sample of this text, so no recall can be "
                f"promised: the text scores {'lower' if worst.raw_is_lower else 'higher'} than "
                f"the gold (the distributions differ by {worst.distance:.2f}, p = "
                f"{worst.p_value:.1g}). Annotate a sample from `vermeil select --random`, and give "
                "it as the gold."
            )
        return found

    def to_json(self) -> dict[str, Any]:
        worst = self.verdicts[self.weakest].promise
        return {
            "method": self.preempter.detector.display_name,
            "unit": self.unit,
            "target_recall": self.preempter.recall,
            "expected_recall": worst.recall,
            "interval": list(worst.interval),
            "work_saved": self.work_saved,
            "units": self.units,
            "tokens": self.tokens,
            "kept": self.kept,
            "kept_tokens": self.kept_tokens,
            "mixed_in": self.mixed_in,
            "labels": {name: outcome.to_json() for name, outcome in self.verdicts.items()},
            "strongest": {n: [f._asdict() for f in own] for n, own in self.strongest.items()},
            "warnings": self.warnings,
            "files": self.files,
        }

    def summary(self) -> list[str | Table]:
        mixed = f", {self.mixed_in:,} of them predicted empty" if self.mixed_in else ""
        parts: list[str | Table] = [
            f"Kept {self.kept:,} of {count_noun(self.units, self.unit)}{mixed} "
            f"({self.kept_tokens:,} of {count_noun(self.tokens, 'token')}). "
            f"That saves {percent(self.work_saved)}% of the tasks.",
            self._label_table(),
        ]
        if self.strongest:
            rows = [
                [name, feature.group, repr(feature.value), f"{feature.weight:+.3f}"]
                for name, features in self.strongest.items()
                for feature in features
            ]
            header = ["Label", "Group", "Feature", "Weight"]
            parts.append(Table(header, rows, "The strongest features", left=3))
        if self.files:
            place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
            parts.append(f"Wrote {place}.")
        return parts

    def _label_table(self) -> Table:
        header = [
            "Label",
            "Expected recall",
            "95% interval",
            "Asked",
            "Skipped, %",
            "Empty skipped, %",
            "Gold with a span",
        ]
        rows = [
            [
                name,
                percent(outcome.promise.recall),
                outcome.interval_text,
                outcome.asked,
                percent(outcome.skipped),
                percent(outcome.promise.empty_skipped),
                f"{outcome.gold_positives:,} of {outcome.gold_units:,}",
            ]
            for name, outcome in self.verdicts.items()
        ]
        return Table(header, rows, "By label")

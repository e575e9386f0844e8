"""What pre-empting did, and what it promises."""

import math
from dataclasses import dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.results import Displayable, percent
from vermeil.tables import text_table
from vermeil.workflows.preempting.calibration import Promise, Shift
from vermeil.workflows.preempting.detector import Feature
from vermeil.workflows.preempting.preempter import Preempter
from vermeil.workflows.preempting.sieve import Tally
from vermeil.workflows.units import unit_name


@dataclass(frozen=True)
class Verdict:
    """The outcome for one label, or for "any"."""

    promise: Promise
    gold_units: int  # in the random part of the gold
    gold_positives: int
    offered: int  # units of the raw text
    asked: int
    shift: Shift
    curve: list[tuple[float, float]]  # (expected recall, share of units skipped)

    @classmethod
    def of(cls, preempter: Preempter, tally: Tally, question: int) -> "Verdict":
        """Gold that is unlike the raw text says nothing about the recall there."""
        calibration, histogram = preempter.calibrations_[question], tally.histograms[question]
        if preempter.recall is None:
            promise = calibration.promise(preempter.detector.cut)
        else:
            promise = calibration.promise_for(preempter.recall)
        shift = calibration.shift(histogram, len(preempter.names))
        return cls(
            promise.withheld() if shift.found else promise,
            len(calibration.scores),
            len(calibration.positives),
            int(histogram.sum()),
            int(tally.asked[question]),
            shift,
            calibration.curve(histogram, points=0) if shift.found else calibration.curve(histogram),
        )

    @property
    def skipped(self) -> float:
        return 1 - self.asked / self.offered if self.offered else 0.0

    def interval_text(self, separator: str) -> str:
        if math.isnan(self.promise.recall):
            return percent(math.nan)
        return separator.join(map(percent, self.promise.interval))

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
class Preempted(Displayable):
    preempter: Preempter = field(repr=False)
    units: int
    tokens: int
    kept: int
    kept_tokens: int
    mixed_in: int  # kept although predicted empty
    verdicts: dict[str, Verdict]  # by label, or under "any"
    corpus: Corpus | None = None  # the selection, if it was not written to a file
    sample: Corpus | None = None  # its start, for a report
    files: list[str] = field(default_factory=list)
    strongest: dict[str, list[Feature]] = field(default_factory=dict)

    @classmethod
    def of(cls, preempter: Preempter, tally: Tally) -> "Preempted":
        verdicts = {name: Verdict.of(preempter, tally, q) for q, name in enumerate(preempter.names)}
        totals = (tally.counts[n] for n in ("units", "tokens", "kept", "kept_tokens", "mixed_in"))
        units, tokens, kept, kept_tokens, mixed_in = totals
        return cls(preempter, units, tokens, kept, kept_tokens, mixed_in, verdicts)

    @property
    def unit(self) -> str:
        return unit_name(self.preempter.whole_documents)

    @property
    def work_saved(self) -> float:
        """The share of microtasks (one for each unit and question) that nobody need do."""
        offered = sum(verdict.offered for verdict in self.verdicts.values())
        return 1 - sum(v.asked for v in self.verdicts.values()) / offered if offered else 0.0

    @property
    def weakest(self) -> str:
        """The label with no expected recall, or else with the lowest."""
        recalls = {name: verdict.promise.recall for name, verdict in self.verdicts.items()}
        return min(recalls, key=lambda name: -1 if math.isnan(recalls[name]) else recalls[name])

    @property
    def warnings(self) -> list[str]:
        found = list(self.preempter.shortfalls().values())
        shifts = [verdict.shift for verdict in self.verdicts.values() if verdict.shift.found]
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
            "method": self.preempter.detector.name,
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
            "labels": {name: verdict.to_json() for name, verdict in self.verdicts.items()},
            "strongest": {n: [f._asdict() for f in own] for n, own in self.strongest.items()},
            "warnings": self.warnings,
            "files": self.files,
        }

    def __str__(self) -> str:
        mixed = f", {self.mixed_in:,} of them predicted empty" if self.mixed_in else ""
        lines = [
            f"Kept {self.kept:,} of {count_noun(self.units, self.unit)}{mixed} ({self.kept_tokens:,} of "
            f"{count_noun(self.tokens, 'token')}). Work saved: {percent(self.work_saved)}% of tasks.",
            "",
            text_table(
                ["label", "expected recall", "95% interval", "asked", "skipped %", "of empty %"],
                [
                    [
                        name,
                        percent(verdict.promise.recall),
                        verdict.interval_text("-"),
                        verdict.asked,
                        percent(verdict.skipped),
                        percent(verdict.promise.empty_skipped),
                    ]
                    for name, verdict in self.verdicts.items()
                ],
            ),
        ]
        if self.strongest:
            rows = [
                [name, feature.group, repr(feature.value), f"{feature.weight:+.3f}"]
                for name, features in self.strongest.items()
                for feature in features
            ]
            lines += ["", text_table(["label", "group", "feature", "weight"], rows, left=3)]
        if self.files:
            place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
            lines += ["", f"Wrote {place}."]
        return "\n".join(lines)

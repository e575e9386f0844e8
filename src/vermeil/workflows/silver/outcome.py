"""What a silver run made and measured."""

from dataclasses import dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.merging import Merged
from vermeil.results import Displayable, percent
from vermeil.scoring import Difference, Interval, Scores, difference, interval
from vermeil.scoring.agreement import Agreement
from vermeil.tables import text_table
from vermeil.taggers import Tagger
from vermeil.workflows.silver.estimate import Expected, f1_gain, f1_interval
from vermeil.workflows.silver.projection import Projection


@dataclass(frozen=True, eq=False)
class Comparison:
    """The student beside a model trained without silver, on the same gold."""

    student: Scores | Expected
    baseline: Scores | Expected
    student_interval: Interval
    baseline_interval: Interval
    gain: Difference

    @classmethod
    def of(cls, student: Scores, baseline: Scores, seed: int) -> "Comparison":
        return cls(
            student,
            baseline,
            interval(student, seed),
            interval(baseline, seed),
            difference(student, baseline, seed),
        )

    @classmethod
    def expected(cls, student: Projection, baseline: Projection) -> "Comparison":
        return cls(
            Expected(*student.scores, student.uncorrected),
            Expected(*baseline.scores, baseline.uncorrected),
            f1_interval(student),
            f1_interval(baseline),
            f1_gain(student, baseline),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "student": {**self.student.to_json(), "interval": list(self.student_interval)},
            "gold_only": {**self.baseline.to_json(), "interval": list(self.baseline_interval)},
            "gain": self.gain.to_json(),
        }

    def table(self, title: str, baseline: str) -> str:
        rows = [
            (baseline, self.baseline.f1, self.baseline_interval),
            ("student", self.student.f1, self.student_interval),
            ("gain", self.gain.f1, self.gain.interval),
        ]
        cells = [
            (name, percent(f1), f"{percent(low)} to {percent(high)}")
            for name, f1, (low, high) in rows
        ]
        return text_table([title, "F1", "95% interval"], cells)


@dataclass(frozen=True)
class MemberAccount:
    name: str
    spans: dict[str, int]  # that it found in the raw text, by label
    held_out_f1: float | None  # on gold that it had not seen, for the labels that it knows
    weights: dict[str, float] | None  # its share of the vote, by label
    has_seen_gold: bool

    @property
    def weight(self) -> float | None:
        return sum(self.weights.values()) / len(self.weights) if self.weights else None


@dataclass(frozen=True, eq=False)
class Silver(Displayable):
    corpus: Corpus  # the silver standard
    model: Tagger
    shipped: str  # "student", or "gold-only" where the silver did not prove better
    choice: str  # says which model was shipped, and why
    method: str
    members: list[MemberAccount]
    estimate: Comparison | None  # on held-out gold
    no_estimate: str | None  # why there is none
    test: Scores | None  # of `model`
    test_comparison: Comparison | None
    has_gold: bool
    gold_sentences_in_raw: int
    test_sentences_in_raw: int
    # For the report, from a sample of the raw text.
    sample: Merged = field(repr=False)
    agreement: Agreement | None = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        members = [
            {
                "name": m.name,
                "spans": m.spans,
                "held_out_f1": m.held_out_f1,
                "weights": m.weights,
                "has_seen_gold": m.has_seen_gold,
            }
            for m in self.members
        ]
        test = self.test and {
            **self.test.to_json(),
            **(self.test_comparison.to_json() if self.test_comparison else {}),
        }
        return {
            "documents": len(self.corpus),
            "spans": self.corpus.spans.label_counts(),
            "method": self.method,
            "members": members,
            "agreement": self.agreement.f1 if self.agreement else None,
            "shipped": self.shipped,
            "estimate": self.estimate.to_json() if self.estimate else None,
            "no_estimate": self.no_estimate,
            "test": test,
            "gold_sentences_in_raw": self.gold_sentences_in_raw,
            "test_sentences_in_raw": self.test_sentences_in_raw,
        }

    def __str__(self) -> str:
        def share(value: float | None) -> str:
            return "-" if value is None else percent(value)

        rows = [
            (m.name, sum(m.spans.values()), share(m.held_out_f1), share(m.weight))
            for m in self.members
        ]
        counts = ", ".join(
            f"{label} {count:,}" for label, count in self.corpus.spans.label_counts().items()
        )
        parts = [
            text_table(["Member", "Spans", "Held-out F1", "Weight %"], rows),
            f"Silver by {self.method} merge: {count_noun(len(self.corpus.spans), 'span')} in "
            f"{count_noun(len(self.corpus), 'document')} ({counts or 'none'}).",
            self.estimate.table("Estimate on held-out gold", "gold alone")
            if self.estimate
            else f"{self.no_estimate}",
        ]
        if self.test_comparison:
            parts.append(
                self.test_comparison.table(
                    "On the test set", "gold alone" if self.has_gold else "source alone"
                )
            )
        elif self.test:
            parts.append(f"On the test set:\n{self.test}")
        return "\n\n".join([*parts, self.choice])

    def __repr__(self) -> str:
        return f"<Silver: {len(self.corpus.spans):,} spans in {len(self.corpus):,} documents>"

"""The result of a silver run: what it made and what it measured."""

from dataclasses import asdict, dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.merging import Merged
from vermeil.results import Result, Table, percent
from vermeil.scoring import Difference, Interval, Scores, difference, interval
from vermeil.scoring.agreement import Agreement
from vermeil.taggers import Tagger
from vermeil.workflows.silver.estimate import Projection, f1_gain, f1_interval

STUDENT, GOLD_ONLY = "student", "gold-only"  # The two models that a run can ship.


@dataclass(frozen=True, eq=False)
class ExpectedScores:
    """A model's expected scores on the raw text."""

    precision: float
    recall: float
    f1: float
    held_out: Scores  # The fold models' scores, before any correction.

    @property
    def labels(self) -> dict[str, Scores]:
        return self.held_out.labels

    def to_json(self) -> dict[str, Any]:
        corrected = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**self.held_out.to_json(), **corrected, "held_out_f1": self.held_out.f1}


@dataclass(frozen=True, eq=False)
class Comparison:
    """The student beside a model trained without silver, on the same gold."""

    student: Scores | ExpectedScores
    baseline: Scores | ExpectedScores
    student_interval: Interval
    baseline_interval: Interval
    gain: Difference

    @classmethod
    def from_scores(cls, student: Scores, baseline: Scores, seed: int) -> "Comparison":
        return cls(
            student,
            baseline,
            interval(student, seed),
            interval(baseline, seed),
            difference(student, baseline, seed),
        )

    @classmethod
    def from_projections(cls, student: Projection, baseline: Projection) -> "Comparison":
        return cls(
            ExpectedScores(*student.scores, student.uncorrected),
            ExpectedScores(*baseline.scores, baseline.uncorrected),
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

    def table(self, title: str, baseline: str) -> Table:
        rows = [
            (baseline, self.baseline.f1, self.baseline_interval),
            ("student", self.student.f1, self.student_interval),
            ("gain", self.gain.f1, self.gain.interval),
        ]
        cells = [
            (name, percent(f1), f"{percent(low)} to {percent(high)}")
            for name, f1, (low, high) in rows
        ]
        return Table([title, "F1", "95% interval"], cells)


@dataclass(frozen=True)
class MemberSummary:
    """How one member of the committee did.

    Attributes:
        spans: How many spans of each label it found in the raw text.
        held_out_f1: Its F1 on gold that it had not seen, for the labels that it knows.
        weights: Its share of the vote for each label.
        has_seen_gold: Whether it was made from the gold, so that the gold could not judge it.
    """

    name: str
    spans: dict[str, int]
    held_out_f1: float | None
    weights: dict[str, float] | None
    has_seen_gold: bool

    @property
    def weight(self) -> float | None:
        return sum(self.weights.values()) / len(self.weights) if self.weights else None


@dataclass(frozen=True, eq=False)
class TeacherSummary:
    """The encoder that was fine-tuned on all the gold, and how it compares with the fast model.

    Attributes:
        model: The encoder, which is a tagger like any other.
        source: The hub name or folder that it started from.
        tokens: About how many tokens of the raw text it labelled.
        held_out_f1: Its F1 on the held-out gold, before it was trained on that too.
        test: Its scores on the test set.
        speed: The tokens that it tagged in a second.
        student_speed: The same for the fast model, on one core.
    """

    model: Tagger
    source: str
    tokens: int
    held_out_f1: float | None
    test: Scores | None
    speed: float
    student_speed: float

    def to_json(self) -> dict[str, Any]:
        return {
            "encoder": self.source,
            "tokens": self.tokens,
            "held_out_f1": self.held_out_f1,
            "test": self.test.to_json() if self.test else None,
            "tokens_per_second": self.speed,
            "model_tokens_per_second": self.student_speed,
        }


def _percent_or_dash(value: float | None) -> str:
    return "-" if value is None else percent(value)


@dataclass(frozen=True, eq=False)
class Silver(Result):
    """A silver standard, the model that was trained with it, and their measurements.

    Attributes:
        corpus: The silver standard.
        model: The model to deploy.
        teacher: With `encoder=...`, the fine-tuned encoder and its measurements.
        shipped: "student", or "gold-only" where the silver did not prove to help.
        choice: A sentence that says which model was shipped, and why.
        estimate: The two models' expected scores, from held-out gold.
        no_estimate: The reason why there is no estimate.
        test: The scores of `model` on the test set.
        test_comparison: The two models' scores on the test set.
        sample: The merge of a sample of the raw text, for the report.
        agreement: The members' agreement on that sample.
    """

    corpus: Corpus
    model: Tagger
    teacher: TeacherSummary | None
    shipped: str
    choice: str
    method: str
    members: list[MemberSummary]
    estimate: Comparison | None
    no_estimate: str | None
    test: Scores | None
    test_comparison: Comparison | None
    has_gold: bool
    has_vectors: bool
    gold_sentences_in_raw: int
    test_sentences_in_raw: int
    sample: Merged = field(repr=False)
    agreement: Agreement | None = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        test = self.test and {
            **self.test.to_json(),
            **(self.test_comparison.to_json() if self.test_comparison else {}),
        }
        return {
            "documents": len(self.corpus),
            "spans": self.corpus.spans.label_counts(),
            "method": self.method,
            "members": list(map(asdict, self.members)),
            "agreement": self.agreement.f1 if self.agreement else None,
            "shipped": self.shipped,
            "teacher": self.teacher.to_json() if self.teacher else None,
            "estimate": self.estimate.to_json() if self.estimate else None,
            "no_estimate": self.no_estimate,
            "test": test,
            "gold_sentences_in_raw": self.gold_sentences_in_raw,
            "test_sentences_in_raw": self.test_sentences_in_raw,
        }

    @property
    def baseline_name(self) -> str:
        return "gold alone" if self.has_gold else "source alone"

    def summary(self) -> list[str | Table]:
        spans = self.corpus.spans
        counts = ", ".join(f"{label} {count:,}" for label, count in spans.label_counts().items())
        parts: list[str | Table] = [
            self._member_table(),
            f"The {self.method} merge made a silver standard of {count_noun(len(spans), 'span')} "
            f"in {count_noun(len(self.corpus), 'document')} ({counts or 'none'}).",
            self.estimate.table("Estimate on held-out gold", self.baseline_name)
            if self.estimate
            else f"{self.no_estimate}",
        ]
        if self.test_comparison:
            parts.append(self.test_comparison.table("On the test set", self.baseline_name))
        elif self.test:
            parts += ["The model has these scores on the test set.", self.test.label_table()]
        if self.teacher:
            parts.append(self._teacher_table(self.teacher))
        return [*parts, self.choice, *self._next_level()]

    def _next_level(self) -> list[str]:
        if self.teacher or not self.has_gold:
            return []
        encoder = '`encoder="auto"` usually gives the best model, and takes minutes.'
        if self.has_vectors:
            return [f"The option {encoder}"]
        return [
            f'The option `vectors="auto"` usually gives a better model in seconds, and {encoder}'
        ]

    def _teacher_table(self, teacher: TeacherSummary) -> Table:
        held_out = None
        if self.estimate:
            own = self.estimate.student if self.shipped == STUDENT else self.estimate.baseline
            held_out = own.held_out.f1 if isinstance(own, ExpectedScores) else None
        rows = [
            (
                name,
                _percent_or_dash(f1),
                _percent_or_dash(test.f1 if test else None),
                round(float(f"{speed:.2g}")),
            )
            for name, f1, test, speed in (
                ("teacher", teacher.held_out_f1, teacher.test, teacher.speed),
                ("model", held_out, self.test, teacher.student_speed),
            )
        ]
        header = ["Saved as", "Held-out F1", "Test F1", "Tokens a second"]
        return Table(header, rows, f"The teacher, {teacher.source}, beside the fast model")

    def _member_table(self) -> Table:
        extras = self.sample.corpus.spans.extras
        voters = [(own or {}).get("voters", ()) for own in (() if extras is None else extras)]
        rows = [
            [
                member.name,
                sum(member.spans.values()),
                _percent_or_dash(member.held_out_f1),
                _percent_or_dash(member.weight),
                _percent_or_dash(
                    sum(member.name in own for own in voters) / len(voters) if voters else None
                ),
            ]
            for member in self.members
        ]
        header = ["Member", "Spans", "Held-out F1", "Weight %", "Voted for % of silver"]
        return Table(header, rows, "What each member contributed")

    def __repr__(self) -> str:
        return f"<Silver: {len(self.corpus.spans):,} spans in {len(self.corpus):,} documents>"

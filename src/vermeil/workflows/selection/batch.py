"""Selects one batch for a budget, and describes what was chosen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import LabelSpellings
from vermeil.corpus.segmentation.segmenter import learn_sentence_conventions
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, progress
from vermeil.results import Result, Table
from vermeil.settings.selection import SelectSettings
from vermeil.taggers import ProbabilisticTagger
from vermeil.workflows.costing import RecordedBudget, attach_budget
from vermeil.workflows.preempting.marginals import MAX_RAW_SAMPLE, TaggerDetector, tagger_tokens
from vermeil.workflows.preempting.preempter import Preempter, labels_among
from vermeil.workflows.selection.budget import Budget
from vermeil.workflows.selection.coverage import token_uncertainty
from vermeil.workflows.selection.pool import UnitPool, read_pool
from vermeil.workflows.selection.selector import Selector
from vermeil.workflows.units import TextUnits, unit_name


@dataclass(eq=False)
class Selected(Result):
    """A selected batch and its cost.

    Attributes:
        corpus: The documents, which ask about the chosen units and have no spans.
        spent: The cost, in the budget's unit.
        unit: "sentence" or "document".
        units: How many units were chosen.
        at_random: How many of them belong to a random sample.
        asked: How many are asked about each label, if labels were chosen.
        repeats: How many units were passed over for resembling the gold or a chosen unit.
    """

    corpus: Corpus
    budget: Budget
    spent: float
    unit: str
    units: int
    tokens: int
    at_random: int
    asked: dict[str, int]
    pool_units: int
    repeats: int
    warnings: list[str]
    files: list[str] = field(default_factory=list)

    @property
    def tasks(self) -> int:
        questions = sum(self.asked.values()) if self.asked else self.units
        return questions * self.budget.tasks_per_question

    @property
    def first_round(self) -> float | None:
        """What `tasks export` will cost with its check questions, or None if that is unknown."""
        budget = self.budget
        if not budget.label_count:
            return None
        sizes = list(self.asked.values()) or [self.units] * budget.label_count
        return budget.to_amount(budget.first_round_judgments(sizes))

    def to_json(self) -> dict[str, Any]:
        return {
            "budget": self.budget.amount,
            "budget_unit": self.budget.unit,
            "spent": self.spent,
            "first_round": self.first_round,
            "workers": self.budget.workers,
            "tasks": self.tasks,
            "unit": self.unit,
            "units": self.units,
            "tokens": self.tokens,
            "at_random": self.at_random,
            "labels": self.asked,
            "pool_units": self.pool_units,
            "repeats": self.repeats,
            "warnings": self.warnings,
            "files": self.files,
        }

    def summary(self) -> list[str | Table]:
        budget, how = self.budget, ""
        if self.at_random == self.units:
            how = " at random"
        elif self.at_random:
            how = f", {self.at_random:,} of them at random"
        currency = f"at {budget.price:g} a task" if budget.price else budget.unit
        question = f"{self.unit} and label" if self.asked or budget.label_count else self.unit
        parts: list[str | Table] = [
            f"Selected {self.units:,} of {count_noun(self.pool_units, self.unit)} "
            f"({count_noun(self.tokens, 'token')}){how}.",
            f"Spent {self.spent:,.10g} of {budget.amount:,.10g} {currency}, on "
            f"{count_noun(self.tasks, 'task')} with {count_noun(budget.workers, 'worker')} "
            f"for each {question}.",
        ]
        if self.first_round is not None:
            parts.append(
                f"With check questions the first round costs up to {self.first_round:,.10g}. "
                "The rest of the budget is for follow-up rounds."
            )
        elif budget.price:
            parts.append(
                "The labels are not known yet, so this is the most that the money could buy. "
                "`tasks export` will keep as much of it as the budget pays for."
            )
        if self.repeats:
            parts.append(
                f"Passed over {count_noun(self.repeats, 'repeat')} of the gold or the batch."
            )
        if self.asked:
            header = ["Label", f"{self.unit.title()}s asked"]
            parts.append(Table(header, list(self.asked.items()), "By label"))
        return [*parts, *(f"Wrote {name}." for name in self.files)]


def select_batch(
    batches: Iterable[Corpus],
    gold: Corpus,
    settings: SelectSettings,
    tagger: ProbabilisticTagger | None = None,
) -> Selected:
    """Fill a budget from raw text: first its random share, and then by feature coverage.

    Copies of `tagger`, by default a CRF, are trained on `gold`. Without gold, all is random.
    """
    labels: Sequence[str] = sorted(set(map(LabelSpellings(gold.labels).of, settings.labels)))
    budget = Budget.from_settings(settings, len(labels or gold.labels))
    preempter = None
    if len(gold) and not settings.random and settings.random_share < 1:
        preempter = Preempter(
            TaggerDetector(settings.seed, tagger),
            recall=settings.recall,
            labels=labels_among(gold, labels),
            whole_documents=settings.whole_documents,
        )
    labels = tuple(labels or gold.labels) if settings.per_label else ()
    if settings.per_label and not labels:
        raise UsageError(
            "Without gold, `per_label=True` cannot know the labels. Name them with `labels=...`."
        )

    text = read_pool(batches, settings.seed)
    scorer, warnings = None, list[str]()
    if preempter:
        sample = text.sample(MAX_RAW_SAMPLE)
        preempter.fit(gold, sample, calibrate=settings.per_label, jobs=settings.jobs)
        del sample
        scorer = partial(_score_units, preempter, settings.per_label)
        if settings.per_label:
            warnings += preempter.shortfalls().values()
    conventions = learn_sentence_conventions(gold)
    pool = UnitPool(text, conventions, settings.whole_documents, labels, scorer, settings.jobs)

    with progress("Selecting", budget.max_cost) as advance:
        selector = Selector(pool, gold, budget, settings.seed, advance)
        selector.fill_at_random(
            int(budget.max_cost * settings.random_share) if preempter else budget.max_cost
        )
        not_random = int((selector.is_chosen & ~selector.is_random).sum())
        if preempter:
            selector.fill_by_coverage(_trained_detector(preempter).trained_tagger)
    if not_random:
        warnings.append(
            f"{count_noun(not_random, unit_name(pool.whole_documents))} came from an earlier "
            "selection, which is not a random sample, and will not calibrate a recall promise. "
            "Draw from the raw text."
        )
    return _make_result(selector, settings, warnings)


def _trained_detector(preempter: Preempter) -> TaggerDetector:
    assert isinstance(preempter.detector, TaggerDetector)
    return preempter.detector


def _score_units(
    preempter: Preempter, per_label: bool, units: TextUnits
) -> tuple[Floats, Bools | bool]:
    """Return each unit's uncertainty and the labels worth asking, from one pass of the tagger."""
    detector = _trained_detector(preempter)
    tokens = tagger_tokens(detector.trained_tagger, units)
    marginals = detector.trained_tagger.marginals(tokens)
    uncertainty = units.sum_tokens(tokens, token_uncertainty(marginals))
    if not per_label:
        return uncertainty, True
    return uncertainty, detector.expected_spans(units, tokens, marginals) >= preempter.thresholds


def _make_result(selector: Selector, settings: SelectSettings, warnings: list[str]) -> Selected:
    pool, chosen = selector.pool, np.flatnonzero(selector.is_chosen)
    unit, recorded = unit_name(pool.whole_documents), None
    if settings.price is not None:
        recorded = RecordedBudget(
            settings.budget, settings.price, settings.workers, settings.whole_documents
        )
        if not len(chosen):
            warnings.append(f"A budget of {settings.budget:g} does not pay for one {unit}.")
    return Selected(
        attach_budget(selector.selection(chosen, settings.cut), recorded),
        selector.budget,
        selector.budget.to_amount(selector.spent),
        unit,
        units=len(chosen),
        tokens=int(pool.sizes[chosen].sum()),
        at_random=int(selector.is_random.sum()),
        asked=dict(zip(pool.labels, selector.asked[chosen].sum(axis=0).tolist(), strict=False)),
        pool_units=int(pool.available.any(axis=1).sum()),
        repeats=int(selector.is_repeat.sum()),
        warnings=warnings,
    )

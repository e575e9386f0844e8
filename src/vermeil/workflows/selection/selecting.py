"""Fills a budget from a pool of raw text."""

from collections.abc import Iterable, Sequence

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.duplicates import DuplicateFilter
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import learn_sentence_conventions
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, progress
from vermeil.workflows.drawn import RANDOM, Picks, as_selection
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.marginals import STUDIED_CHARACTERS, Marginals
from vermeil.workflows.preempting.preempter import labels_among
from vermeil.workflows.selection.basket import Basket
from vermeil.workflows.selection.budget import Budget
from vermeil.workflows.selection.outcome import Selected
from vermeil.workflows.selection.pool import Pool
from vermeil.workflows.selection.survey import Survey
from vermeil.workflows.units import Units, unit_name

_SELECT = "select"


def select_from(
    batches: Iterable[Corpus],
    gold: Corpus,
    budget: Budget,
    *,
    random_share: float = 0.0,
    per_label: bool = False,
    labels: Sequence[str] = (),
    recall: float | None = None,
    whole_documents: bool = False,
    cut: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Selected:
    """`random_share` of the budget is drawn at random, and all of it if there is no gold."""
    if not 0 <= random_share <= 1:
        raise UsageError(f"--random-share is a share from 0 to 1, not {random_share}.")
    per_label = per_label or bool(labels)
    if recall is not None and not per_label:
        raise UsageError("--recall decides which labels are asked, so it needs --per-label.")
    preempter = None
    if len(gold) and random_share < 1:
        labels = labels_among(gold, labels)
        preempter = Preempter(
            recall=recall,
            labels=labels,
            whole_documents=whole_documents,
            seed=seed,
        )
    labels = tuple(sorted(set(labels)) or gold.labels) if per_label else ()
    if per_label and not labels:
        raise UsageError(
            "With no gold, --per-label cannot know the labels. Name each with --label."
        )

    pool = Pool.gather(batches, seed)
    warnings: list[str] = []
    if preempter:
        preempter.fit(gold, pool.sample(STUDIED_CHARACTERS), calibrate=per_label, jobs=jobs)
        warnings += preempter.shortfalls().values() if per_label else []
    conventions = learn_sentence_conventions(gold)
    survey = Survey(pool, labels, preempter, whole_documents, conventions, jobs)
    with progress("Selecting", budget.steps) as advance:
        basket = Basket(survey, _seen_in(gold, whole_documents, conventions), budget, advance)
        basket.fill_at_random(int(budget.steps * random_share) if preempter else budget.steps, seed)
        drawn = int(basket.taken.sum())
        if preempter:
            detector = preempter.detector
            assert isinstance(detector, Marginals) and detector.crf_
            basket.fill_by_coverage(detector.crf_, gold, seed)
    at_random, unit = int(basket.is_random.sum()), unit_name(whole_documents)
    if at_random < drawn:
        warnings.append(
            f"{count_noun(drawn - at_random, unit)} came from an earlier selection, which is not a "
            "random sample, and will not calibrate a recall promise. Draw from the raw text."
        )
    chosen = np.flatnonzero(basket.taken)
    return Selected(
        Corpus.concat(
            as_selection(
                batch,
                Picks(parts, basket.asked[own], labels, _SELECT, basket.is_random[own], RANDOM),
                cut,
            )
            for batch, parts, own in survey.by_batch(chosen)
        ),
        budget,
        budget.amount_of(basket.spent),
        unit,
        units=len(chosen),
        tokens=int(survey.facts.sizes[chosen].sum()),
        at_random=at_random,
        asked=dict(zip(labels, basket.asked[chosen].sum(axis=0).tolist(), strict=False)),
        pool_units=int(survey.facts.offered.any(axis=1).sum()),
        repeats=int(basket.is_repeat.sum()),
        warnings=warnings,
    )


def _seen_in(gold: Corpus, whole_documents: bool, conventions: Conventions) -> DuplicateFilter:
    """The annotated text, in every piece that the raw text might have been divided into."""
    seen, sentences = DuplicateFilter(), Units.of(gold, conventions=conventions)
    divisions = [sentences, sentences.divided_like_raw_text()]
    if whole_documents:
        divisions.append(Units.of(gold, whole_documents=True))
    for units in divisions:
        for text, judged in zip(units.texts(), units.judged_at_all().tolist(), strict=True):
            if judged:
                seen.add(text)
    return seen

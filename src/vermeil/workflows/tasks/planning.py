"""From a selection to a batch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from random import Random

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import Spellings
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.tokens import learn_conventions, learn_sentence_conventions
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.taggers import Tagger
from vermeil.workflows import costing
from vermeil.workflows.tasks.batch import Batch, Project, Task, as_json, marks_within, safe_names
from vermeil.workflows.tasks.gold import Gold, plant_mistakes
from vermeil.workflows.tasks.guidelines import Guidelines
from vermeil.workflows.tasks.instructions import default_instructions, question_for
from vermeil.workflows.tasks.questions import DISPUTES, Selection, spans_of

Groups = dict[tuple[str, ...], list[Task]]  # by the labels that they ask about


@dataclass(frozen=True)
class Plan:
    tool: str
    labels: Sequence[str] = ()
    all_labels: bool = False
    whole_documents: bool = False
    workers: int | None = None  # two, or one to settle disputes
    overlap: float = 1.0  # the share of tasks that go to more than one worker
    instructions: str | None = None
    checks: float | None = None  # for each real task: a tenth, or none among disputes
    model: Tagger | None = None
    keep_spans: bool = False
    price: float | None = None
    seed: int = 0
    budget: float | None = None  # for all rounds together

    @property
    def check_share(self) -> float:
        return costing.DEFAULT_CHECKS if self.checks is None else self.checks


def plan_batch(corpus: Corpus, gold: Corpus, plan: Plan) -> tuple[Batch, int]:
    """The batch, and how many tasks asking about all of the input would have taken."""
    if not len(corpus):
        remedy = "If it is a list of disputes, there is nothing to settle."
        raise InputError.at(corpus.name, None, "there is no text in it", remedy)
    plan = _with_recorded_budget(plan, corpus)
    selection = Selection(corpus, plan.whole_documents, learn_sentence_conventions(gold))
    if selection.disputes and (plan.whole_documents or plan.model or plan.checks):
        raise UsageError(
            "Disputes are settled as they are: drop --documents, --model and --checks."
        )
    disputed = selection.disputed()
    labels = _labels(selection, disputed, gold, plan)
    if selection.disputes:
        groups = _by_labels_asked(selection, disputed, labels)
        plan = replace(plan, workers=plan.workers or 1, checks=0)
    else:
        sets = [tuple(labels)] if plan.all_labels else [(label,) for label in labels]
        groups = {own: selection.tasks_for(own) for own in sets}
        _suggest(groups, selection, plan)
    groups = {own: tasks for own, tasks in groups.items() if tasks}
    if not groups:
        cause = f"there is nothing to ask about {', '.join(labels)}"
        raise InputError.at(corpus.name, None, cause, 'Check --label against the file\'s "asked".')

    unfiltered = len(groups) * selection.pool_size(list(chain(*groups.values())))

    # Seeding with the texts too keeps a worker who knows the seed from finding the checks.
    random = Random(as_json([plan.seed, selection.documents.texts, gold.texts]))
    _assign_workers(list(chain(*groups.values())), plan, random)
    affordable = _within_budget(groups, disputed, plan if len(gold) else replace(plan, checks=0))
    unfiltered = unfiltered * sum(map(len, affordable.values())) // sum(map(len, groups.values()))
    groups = affordable
    conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
    known = Gold(gold, plan.whole_documents, conventions)
    examples = {own: known.examples(own) if len(gold) else [] for own in groups}
    folders = safe_names(["+".join(own) for own in groups]) if len(groups) > 1 else [""]
    guidelines = None
    if plan.instructions is not None:
        guidelines = Guidelines(plan.instructions, [*labels, *gold.labels])
        guidelines.report(list(groups))
    projects = [
        Project(
            folder,
            own,
            question_for(own),
            guidelines.paragraphs_for(own) if guidelines else default_instructions(own),
            examples[own],
            _with_checks(tasks, own, known, plan, random) if len(gold) else tasks,
            bool(selection.disputes),
        )
        for folder, (own, tasks) in zip(folders, groups.items(), strict=True)
    ]
    tasks = [task for project in projects for task in project.tasks]
    documents = _keep_documents_of(tasks, selection.documents)
    # The letter stops a spreadsheet from reading the id as a number.
    name = "b" + hashlib.sha256(as_json([plan.tool, documents.ids, projects])).hexdigest()[:9]
    for number, task in enumerate(tasks, 1):
        task.key = f"{name}-{number}"
    batch = Batch(name, plan.tool, projects, documents, conventions, plan.price, budget=plan.budget)
    return batch, 0 if selection.disputes else unfiltered


def _with_recorded_budget(plan: Plan, corpus: Corpus) -> Plan:
    """What `select` recorded stands in for the options that were not given."""
    is_disputes = any(own and DISPUTES in own for own in corpus.extras)  # of a finished round
    if not is_disputes and (recorded := costing.budget_in(corpus)):
        plan = replace(
            plan,
            budget=recorded.amount if plan.budget is None else plan.budget,
            price=recorded.price if plan.price is None else plan.price,
            workers=plan.workers or recorded.workers,
            whole_documents=plan.whole_documents or recorded.whole_documents,
        )
    if plan.budget is not None and plan.price is None:
        raise UsageError("--budget is in money, so it needs --price.")
    return plan


def _within_budget(groups: Groups, disputed: list[Task], plan: Plan) -> Groups:
    """The tasks of as many passages as the first round can pay for.

    The most doubtful disputes are kept. Other passages are kept at random, so that a random
    sample remains one.
    """
    if plan.budget is None or not plan.price:
        return groups
    asked = set(map(_place, chain(*groups.values())))
    places = [place for place in map(_place, disputed) if place in asked]
    places = places or Random(plan.seed).sample(sorted(asked), len(asked))

    def first(count: int) -> Groups:
        kept = set(places[:count])
        parts = {own: [t for t in tasks if _place(t) in kept] for own, tasks in groups.items()}
        return {own: tasks for own, tasks in parts.items() if tasks}

    def judgments(count: int) -> int:
        projects = first(count).values()
        workers = [task.workers for task in chain(*projects)]
        checks = costing.check_judgments(map(len, projects), max(workers), plan.check_share)
        return sum(workers) + checks

    limit = costing.first_round_limit(plan.budget, plan.price)
    count = costing.most_within(limit, len(places), judgments)
    if not count:
        raise UsageError(
            f"A budget of {plan.budget:,.10g} is too small: one passage takes "
            f"{count_noun(judgments(1), 'judgment')} at {plan.price:g}, and "
            f"{costing.FOLLOW_UP_SHARE:.0%} is held back for follow-ups. Raise --budget."
        )
    if count < len(places):
        log.warning(
            f"The budget of {plan.budget:,.10g} pays for {count:,} of the {len(places):,} "
            f"passages, so only {'the most doubtful' if disputed else 'a random'} {count:,} became "
            "tasks. For more, raise --budget, lower --workers or use --all-labels."
        )
    return first(count)


def _labels(selection: Selection, disputed: list[Task], gold: Corpus, plan: Plan) -> list[str]:
    named = set(selection.regions.label_counts())
    known = {
        *gold.labels,
        *selection.spans.label_counts(),
        *(plan.model.labels if plan.model else ()),
    }
    known |= {mark.label for task in disputed for mark in chain(*task.choices.values())}
    if not plan.labels:
        if not named | known:
            raise UsageError(f"{selection.name} names no labels. Give them, as in --label PER.")
        return sorted(named | known)
    labels = list(map(Spellings([*sorted(named), *sorted(known)]).of, plan.labels))
    for label in labels:
        if not label or not label.isprintable():
            raise UsageError(f"{label!r} cannot be a label. Use printable characters.")
        if known | named and label not in known | named:
            others = ", ".join(sorted(known | named))
            log.warning(f"The label {label!r} is new. The input and the gold have: {others}.")
    return list(dict.fromkeys(labels))


def _by_labels_asked(selection: Selection, disputed: list[Task], labels: list[str]) -> Groups:
    """Whoever settles a dispute speaks only for the labels that its annotators were asked."""
    groups: Groups = {}
    for task in disputed:
        asked = selection.labels_asked(task)
        if own := tuple(label for label in labels if asked is None or label in asked):
            size = len(task.text)
            task.suggested = marks_within(task.suggested, 0, size, own)
            task.choices = {n: marks_within(m, 0, size, own) for n, m in task.choices.items()}
            groups.setdefault(own, []).append(task)
    return groups


def _suggest(groups: Groups, selection: Selection, plan: Plan) -> None:
    if plan.model is None and not plan.keep_spans:
        if len(selection.spans):
            log.info(f"The spans in {selection.name} are not shown. To show them: --keep-spans.")
        return
    spans = selection.spans if plan.model is None else plan.model.tag(selection.documents).spans
    for labels, tasks in groups.items():
        flat = spans[spans.label_in(labels) >= 0].flattened()
        for task, marks in zip(tasks, spans_of(tasks, flat, labels), strict=True):
            task.suggested = marks


def _assign_workers(tasks: list[Task], plan: Plan, random: Random) -> None:
    """A passage is in the overlap for all of its labels or for none."""
    places = list(dict.fromkeys(map(_place, tasks)))
    shared = set(random.sample(places, costing.share_of(len(places), plan.overlap)))
    for task in tasks:
        task.workers = (plan.workers or costing.DEFAULT_WORKERS) if _place(task) in shared else 1


def _place(task: Task) -> tuple[int | None, int]:
    return task.doc, task.start


def _with_checks(
    tasks: list[Task], labels: Sequence[str], gold: Gold, plan: Plan, random: Random
) -> list[Task]:
    wanted = costing.share_of(len(tasks), plan.check_share)
    checks = gold.checks(labels, wanted, tasks, random) if wanted else []
    if len(checks) < wanted:
        log.warning(
            f"The gold has only {count_noun(len(checks), 'check question')} for "
            f"{', '.join(labels)}, of the {wanted:,} wanted."
        )
    if not checks:
        return tasks
    if plan.model is not None or plan.keep_spans:
        for check in checks:
            found = plan.model(check.text) if plan.model else check.truth or ()
            check.suggested = marks_within(found, 0, len(check.text), labels)
        plant_mistakes(checks, gold.conventions, random)
    return random.sample([*tasks, *checks], len(tasks) + len(checks))


def _keep_documents_of(tasks: list[Task], documents: Corpus) -> Corpus:
    """The documents that have a task. The tasks are renumbered to suit."""
    kept = sorted({task.doc for task in tasks if task.doc is not None})
    number: dict[int | None, int] = {doc: place for place, doc in enumerate(kept)}
    for task in tasks:
        task.doc = number.get(task.doc)
    return documents[np.array(kept)]

"""Turns the answers to a batch into layers, scores the workers, and plans the follow-up batch."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.errors import UsageError
from vermeil.feedback import count_noun, log
from vermeil.settings.tasks import BUDGET_NEEDS_PRICE, ImportSettings
from vermeil.workflows import costing
from vermeil.workflows.tasks.answers import (
    AnswerStatus,
    CollectedAnswers,
    WorkerAnswer,
    collect_answers,
)
from vermeil.workflows.tasks.batch import Task, TaskBatch
from vermeil.workflows.tasks.results import BatchProgress, Imported, WorkerStats

MIN_CHECKS = 4  # Fewer check questions than this say too little to distrust a worker.
_MAX_FAULTS_SHOWN = 10
_LEFT_OUT_REASONS = {
    "draft": "in draft",
    "unconfirmed": "that nobody may have read (if you exported only confirmed texts, give "
    "`all_read=True`)",
    "invalid": "with a bad span or a changed text",
    "rejected": "that you rejected",
    "repeated": "to a task that the same worker also answered in another upload (if the name "
    "stands for two people, import their files one by one)",
    "earlier round": "from an earlier round (to take every round, name the original batch)",
    "another batch": "to tasks that are not in this batch",
}

# The labels that were asked at each (start, end) of a document.
_LabelsByInterval = dict[tuple[int, int], list[str]]


def import_answers(
    batch: TaskBatch,
    given: Iterable[WorkerAnswer],
    settings: ImportSettings,
    all_read: bool = False,
) -> Imported:
    """Return the layers, the workers' figures and the progress of a batch. Nothing is written."""
    if settings.price is not None:
        batch = replace(batch, price=settings.price)
    if settings.budget is not None:
        batch = replace(batch, budget=settings.budget)
    if batch.budget is not None and batch.price is None:
        raise UsageError(BUDGET_NEEDS_PRICE)

    answers = collect_answers(batch, given, all_read)
    for fault in answers.faults[:_MAX_FAULTS_SHOWN]:
        log.warning(f"{fault}. Correct the answer, or leave it to the follow-up batch.")
    for reason, count in answers.left_out.items():
        log.warning(f"Left out {count_noun(count, 'answer')} {_LEFT_OUT_REASONS[reason]}.")

    workers = _worker_stats(batch, answers)
    distrusted = [
        worker.name
        for worker in workers
        if worker.checks >= MIN_CHECKS and worker.accuracy < settings.min_accuracy
    ]
    progress = _plan_follow_up(batch, answers, set(distrusted), settings.max_workers)
    if progress.budget_left is not None and progress.budget_left < 0:
        log.warning(
            f"The pay due passes the budget by {-progress.budget_left:,.10g}. Check the price, and "
            "that the tool gives each task to no more workers than the batch asks for."
        )
    corpus = _build_layers(batch, answers, workers)
    return Imported(corpus, workers, distrusted, progress, answers.left_out, answers.faults)


def _worker_stats(batch: TaskBatch, answers: CollectedAnswers) -> list[WorkerStats]:
    workers: dict[str, WorkerStats] = {}
    for task in batch.tasks:
        for name, answer in answers.for_task(task).items():
            worker = workers.get(name) or workers.setdefault(name, WorkerStats(name))
            worker.skipped += answer.status is AnswerStatus.SKIPPED
            worker.invalid += answer.status is AnswerStatus.INVALID
            worker.rejected += answer.status is AnswerStatus.REJECTED
            if task.is_check and answer.status is AnswerStatus.ANSWERED:
                worker.checks += 1
                worker.checks_right += answer.spans == task.truth
    for worker in workers.values():
        worker.tasks = answers.paid[worker.name]
        worker.pay = None if batch.price is None else round(worker.tasks * batch.price, 6)
    return [workers[name] for name in sorted(workers)]


def _build_layers(
    batch: TaskBatch, answers: CollectedAnswers, workers: Sequence[WorkerStats]
) -> Corpus:
    """Return a line for each worker and document, whose `asked` covers what the worker answered.

    Skipped tasks are listed under `skipped`. A line with only skipped tasks is unannotated.
    """
    answered: defaultdict[tuple[str, int], _LabelsByInterval] = defaultdict(dict)
    skipped: defaultdict[tuple[str, int], _LabelsByInterval] = defaultdict(dict)
    found: defaultdict[tuple[str, int], list[tuple[int, int, str]]] = defaultdict(list)
    for project in batch.projects:
        for task in project.tasks:
            if task.doc is None:
                continue
            offset, interval = task.start, (task.start, task.start + len(task.text))
            for name, answer in answers.for_task(task).items():
                line = name, task.doc
                if answer.status is AnswerStatus.ANSWERED:
                    answered[line].setdefault(interval, []).extend(project.labels)
                    found[line] += [
                        (offset + s.start, offset + s.end, s.label) for s in answer.spans
                    ]
                elif answer.status is AnswerStatus.SKIPPED:
                    skipped[line].setdefault(interval, []).extend(project.labels)

    lines = sorted({*answered, *skipped})
    documents = batch.documents[np.array([doc for _, doc in lines], np.int64)]
    checks = {w.name: {"right": w.checks_right, "total": w.checks} for w in workers if w.checks}

    def extras(line: tuple[str, int], document_fields: Any) -> dict[str, Any] | None:
        fields = dict(document_fields or {})
        if line[0] in checks:
            fields["checks"] = checks[line[0]]
        if line in skipped:
            fields["skipped"] = [
                {"start": region.start, "end": region.end, "labels": list(region.labels or ())}
                for region in _to_regions(skipped[line])
            ]
        return fields or None

    rows = [(row, *span) for row, line in enumerate(lines) for span in sorted(found[line])]
    docs, starts, ends, labels = zip(*rows, strict=True) if rows else [()] * 4
    return replace(
        documents,
        annotators=[name for name, _ in lines],
        annotated=np.array([line in answered for line in lines], bool),
        asked=[_to_regions(answered.get(line) or skipped[line]) for line in lines],
        extras=list(map(extras, lines, documents.extras)),
        spans=SpanTable.build(docs, starts, ends, *number_labels(labels)),
        name="judgments",
    )


def _to_regions(intervals: _LabelsByInterval) -> tuple[Region, ...]:
    return tuple(
        Region(*interval, sorted(labels)) for interval, labels in sorted(intervals.items())
    )


def _plan_follow_up(
    batch: TaskBatch, answers: CollectedAnswers, distrusted: Collection[str], max_workers: int
) -> BatchProgress:
    """Count the tasks in each state, and make a batch of those that need more workers.

    A task is unfinished while too few trusted workers have answered it. It is disputed while no
    answer has more than half of their votes, and then gets one more worker, up to `max_workers`.
    If the budget cannot pay for all of these tasks, those with the fewest answers come first.
    """

    def respondents(task: Task) -> list[str]:
        return [
            name
            for name, answer in answers.for_task(task).items()
            if answer.status is not AnswerStatus.SKIPPED
        ]

    def reopen(task: Task, workers: int) -> Task:
        return replace(task, workers=workers, done_by=sorted({*task.done_by, *respondents(task)}))

    def workers_needed(task: Task) -> tuple[str, int]:
        """Return the task's state, and how many more workers it needs."""
        votes = Counter(
            answer.spans
            for name, answer in answers.for_task(task).items()
            if answer.status is AnswerStatus.ANSWERED and name not in distrusted
        )
        if votes.total() < task.workers:
            return "unfinished", task.workers - votes.total()
        if 2 * max(votes.values()) > votes.total():
            return "finished", 0
        return "disputed", 1 if len(task.done_by) + votes.total() < max_workers else 0

    def follow_up_batch(chosen: list[tuple[Task, int]]) -> TaskBatch:
        more = {task.key: workers for task, workers in chosen}
        projects, random = [], Random(batch.id)
        for project in batch.projects:
            real = [task for task in project.tasks if not task.is_check]
            tasks = [reopen(task, more[task.key]) for task in real if task.key in more]
            if not tasks:
                continue
            # New workers need checking too, so check questions keep their share.
            checks = sorted(
                (t for t in project.tasks if t.is_check), key=lambda t: len(respondents(t))
            )
            wanted = math.ceil(len(checks) * len(tasks) / len(real))
            tasks += [reopen(check, random.choice(tasks).workers) for check in checks[:wanted]]
            order = {task.key: index for index, task in enumerate(project.tasks)}
            projects.append(replace(project, tasks=sorted(tasks, key=lambda t: order[t.key])))
        return replace(batch, projects=projects, is_follow_up=True)

    needs = [(task, *workers_needed(task)) for task in batch.tasks if not task.is_check]
    states = Counter(state for _, state, _ in needs)
    pending = [(task, workers) for task, _, workers in needs if workers]
    count, budget_left = len(pending), batch.budget
    if batch.budget is not None and batch.price:
        budget_left = round(batch.budget - answers.paid.total() * batch.price, 6)
        pending.sort(key=lambda pair: (len(respondents(pair[0])), -pair[1]))
        limit = costing.affordable_judgments(budget_left, batch.price)
        count = costing.largest_count_within(
            limit, count, lambda n: follow_up_batch(pending[:n]).judgments
        )
    follow_up = replace(follow_up_batch(pending[:count]), budget=budget_left) if count else None
    return BatchProgress(
        finished=states["finished"],
        unfinished=states["unfinished"],
        disputed=states["disputed"],
        follow_up=follow_up,
        budget_left=budget_left,
        over_budget=len(pending) - count,
    )

"""The tasks that need more workers."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from random import Random

from vermeil.workflows import costing
from vermeil.workflows.tasks.answers import Answers, Status
from vermeil.workflows.tasks.batch import Batch, Task


@dataclass(frozen=True)
class Progress:
    """Counts of tasks, check questions aside."""

    finished: int
    unfinished: int
    disputed: int
    follow_up: Batch | None
    budget_left: float | None = None  # after paying for the answers so far
    over_budget: int = 0  # tasks that need more workers than the budget pays for


def follow_up(
    batch: Batch, answers: Answers, distrusted: Collection[str], most_workers: int
) -> Progress:
    """A task is unfinished while too few trusted workers have answered it, and disputed while no
    answer has more than half of them. A disputed task gets one more, up to `most_workers`.

    Where the budget cannot pay for all of them, the tasks with the fewest answers come first.
    """
    states: Counter[str] = Counter()

    def takers(task: Task) -> list[str]:
        return [name for name, a in answers.to(task).items() if a.status is not Status.SKIPPED]

    def again(task: Task, workers: int) -> Task:
        return replace(task, workers=workers, done_by=sorted({*task.done_by, *takers(task)}))

    def lacking(task: Task) -> int:
        votes = Counter(
            answer.marks
            for name, answer in answers.to(task).items()
            if answer.status is Status.ANSWERED and name not in distrusted
        )
        if votes.total() < task.workers:
            states["unfinished"] += 1
            return task.workers - votes.total()
        is_disputed = 2 * max(votes.values()) <= votes.total()
        states["disputed" if is_disputed else "finished"] += 1
        return int(is_disputed and len(task.done_by) + votes.total() < most_workers)

    def batch_of(chosen: list[tuple[Task, int]]) -> Batch:
        more = {task.key: workers for task, workers in chosen}
        projects, random = [], Random(batch.id)
        for project in batch.projects:
            real = [task for task in project.tasks if not task.is_check]
            tasks = [again(task, more[task.key]) for task in real if task.key in more]
            if not tasks:
                continue
            # New workers need checking too, so check questions keep their share.
            checks = sorted((t for t in project.tasks if t.is_check), key=lambda t: len(takers(t)))
            wanted = math.ceil(len(checks) * len(tasks) / len(real))
            tasks += [again(check, random.choice(tasks).workers) for check in checks[:wanted]]
            order = {task.key: place for place, task in enumerate(project.tasks)}
            projects.append(replace(project, tasks=sorted(tasks, key=lambda t: order[t.key])))
        return replace(batch, projects=projects, is_follow_up=True)

    needy = [(task, more) for task in batch.tasks if not task.is_check and (more := lacking(task))]
    count, left = len(needy), batch.budget
    if batch.budget is not None and batch.price:
        left = round(batch.budget - answers.paid.total() * batch.price, 6)
        needy.sort(key=lambda pair: (len(takers(pair[0])), -pair[1]))
        limit = costing.judgments_for(left, batch.price)
        count = costing.most_within(limit, count, lambda n: batch_of(needy[:n]).judgments)
    rest = replace(batch_of(needy[:count]), budget=left) if count else None
    finished, unfinished, disputed = (states[s] for s in ("finished", "unfinished", "disputed"))
    return Progress(finished, unfinished, disputed, rest, left, len(needy) - count)

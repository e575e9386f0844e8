"""The results of the `tasks` functions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.results import Result, Table, percent
from vermeil.workflows.tasks.batch import Project, TaskBatch


def _format_money(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"{amount:,.2f}" if round(amount, 2) == amount else f"{amount:,.6f}".rstrip("0")


@dataclass(frozen=True)
class Exported(Result):
    """A batch that was written. `tasks`, `judgments` and `cost` include the check questions.

    Attributes:
        batch: The batch itself.
        folder: Where it was written.
        files: The files to upload to the tool, relative to `folder`.
        unfiltered: How many tasks there would have been without pre-empting.
    """

    batch: TaskBatch = field(repr=False)
    folder: str
    files: Sequence[str]
    unfiltered: int = 0

    @property
    def tasks(self) -> int:
        return len(self.batch.tasks)

    @property
    def checks(self) -> int:
        return sum(task.is_check for task in self.batch.tasks)

    @property
    def judgments(self) -> int:
        return self.batch.judgments

    @property
    def cost(self) -> float | None:
        return self._cost(self.judgments)

    @property
    def saved(self) -> dict[str, Any]:
        """What pre-empting saved, assuming the same mean number of workers for each task."""
        real = [task.workers for task in self.batch.tasks if not task.is_check]
        tasks = max(self.unfiltered - len(real), 0)
        judgments = round(tasks * sum(real) / len(real))
        share = tasks / (tasks + len(real))
        return {
            "tasks": tasks,
            "judgments": judgments,
            "cost": self._cost(judgments),
            "share": share,
        }

    def describe_size(self) -> str:
        cost = "" if self.cost is None else f", at a cost of {_format_money(self.cost)}"
        tasks, judgments = count_noun(self.tasks, "task"), count_noun(self.judgments, "judgment")
        return f"It has {tasks} and needs {judgments}{cost}."

    def _cost(self, judgments: int) -> float | None:
        return None if self.batch.price is None else round(judgments * self.batch.price, 6)

    def _project_counts(self, project: Project) -> dict[str, Any]:
        judgments = sum(task.workers for task in project.tasks)
        return {
            "tasks": len(project.tasks),
            "checks": sum(task.is_check for task in project.tasks),
            "judgments": judgments,
            "cost": self._cost(judgments),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "batch": self.folder,
            "id": self.batch.id,
            "tool": self.batch.tool,
            "files": list(self.files),
            "tasks": self.tasks,
            "checks": self.checks,
            "judgments": self.judgments,
            "cost": self.cost,
            "budget": self.batch.budget,
            "saved": self.saved,
            "projects": [
                {
                    "labels": list(project.labels),
                    "folder": project.folder,
                    **self._project_counts(project),
                }
                for project in self.batch.projects
            ],
        }

    def summary(self) -> list[str | Table]:
        rows = []
        for project in self.batch.projects:
            *counts, cost = self._project_counts(project).values()
            rows.append([", ".join(project.labels), *counts, _format_money(cost)])
        lines: list[str | Table] = [
            Table(["Labels", "Tasks", "Check questions", "Judgments", "Cost"], rows),
            f"Wrote a batch for {self.batch.tool} to {self.folder}. {self.describe_size()}",
        ]
        if self.batch.budget is not None and self.cost is not None:
            lines.append(
                f"That leaves {_format_money(round(self.batch.budget - self.cost, 6))} of the budget of "
                f"{_format_money(self.batch.budget)} for follow-up rounds."
            )
        if (saved := self.saved)["tasks"]:
            cost = "" if saved["cost"] is None else f", or {_format_money(saved['cost'])}"
            lines.append(
                f"Pre-empting saved {count_noun(saved['tasks'], 'task')} ({percent(saved['share'])}%), "
                f"which is {count_noun(saved['judgments'], 'judgment')}{cost}."
            )
        return lines


@dataclass
class WorkerStats:
    """One worker's counts of answers, and the pay that is due."""

    name: str
    tasks: int = 0  # answered tasks, including check questions
    skipped: int = 0
    invalid: int = 0
    rejected: int = 0
    checks_right: int = 0
    checks: int = 0
    pay: float | None = None

    @property
    def accuracy(self) -> float:
        return self.checks_right / self.checks if self.checks else float("nan")


@dataclass(frozen=True)
class BatchProgress:
    """How many tasks are in each state, not counting check questions."""

    finished: int
    unfinished: int
    disputed: int
    follow_up: TaskBatch | None
    budget_left: float | None = None  # after paying for the answers so far
    over_budget: int = 0  # tasks whose follow-up the budget cannot pay for


@dataclass(frozen=True)
class Imported(Result):
    """The workers' answers to a batch.

    Attributes:
        corpus: The layers, with a line for each worker and document.
        workers: Each worker's counts, accuracy and pay.
        distrusted: The workers who failed too many check questions to finish a task.
        progress: How many tasks are finished, unfinished and disputed.
        left_out: How many answers were left out for each reason.
        faults: A message for each invalid answer.
        files: The files to which the layers were written.
        follow_up: The follow-up batch, if one was written.
    """

    corpus: Corpus
    workers: Sequence[WorkerStats]
    distrusted: Sequence[str]
    progress: BatchProgress = field(repr=False)
    left_out: Mapping[str, int]
    faults: Sequence[str]
    files: Sequence[str] = ()
    follow_up: Exported | None = None

    @property
    def judgments(self) -> int:
        return sum(worker.tasks for worker in self.workers)

    @property
    def pay(self) -> float | None:
        due = [worker.pay for worker in self.workers if worker.pay is not None]
        return round(sum(due), 6) if due else None

    def to_json(self) -> dict[str, Any]:
        return {
            "files": list(self.files),
            "judgments": self.judgments,
            "pay": self.pay,
            "finished": self.progress.finished,
            "unfinished": self.progress.unfinished,
            "disputed": self.progress.disputed,
            "budget_left": self.progress.budget_left,
            "over_budget": self.progress.over_budget,
            "workers": [
                asdict(w) | {"accuracy": w.accuracy, "distrusted": w.name in self.distrusted}
                for w in self.workers
            ],
            "left_out": dict(self.left_out),
            "faults": list(self.faults),
            "follow_up": self.follow_up and self.follow_up.to_json(),
        }

    def summary(self) -> list[str | Table]:
        header = ["Worker", "Tasks", "Skipped", "Invalid", "Checks", "Accuracy", "Pay due", ""]
        rows = [
            [
                worker.name,
                worker.tasks,
                worker.skipped,
                worker.invalid,
                f"{worker.checks_right}/{worker.checks}",
                percent(worker.accuracy),
                _format_money(worker.pay),
                "distrusted" if worker.name in self.distrusted else "",
            ]
            for worker in self.workers
        ]
        progress = self.progress
        due = "" if self.pay is None else f", for which {_format_money(self.pay)} is due"
        lines: list[str | Table] = [Table(header, rows)] if rows else []
        lines.append(
            f"The workers gave {count_noun(self.judgments, 'judgment')}{due}. The batch has "
            f"{count_noun(progress.finished, 'finished task')}, {progress.unfinished:,} unfinished and "
            f"{progress.disputed:,} disputed."
        )
        if progress.budget_left is not None and progress.budget_left >= 0:
            lines.append(f"{_format_money(progress.budget_left)} of the budget is left.")
        if progress.over_budget:
            lines.append(
                f"The budget does not pay for following up {count_noun(progress.over_budget, 'task')}. "
                "To spend more, import again with a higher `budget=...`."
            )
        if self.files:
            place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
            lines.append(
                f"Wrote the layers of {count_noun(len(self.workers), 'worker')} to {place}."
            )
        if follow_up := self.follow_up:
            lines.append(
                f"Wrote a follow-up batch to {follow_up.folder}. {follow_up.describe_size()}"
            )
        return lines


@dataclass(frozen=True)
class ProjectUpload:
    """What a push did in one Label Studio project."""

    labels: Sequence[str]
    url: str  # the link for workers
    added: int
    present: int  # tasks that were already on the server
    reopened: int  # those among them that now wait for more workers


@dataclass(frozen=True)
class Pushed(Result):
    """The projects of a batch on a Label Studio server."""

    projects: Sequence[ProjectUpload]

    def to_json(self) -> dict[str, Any]:
        return {"projects": [asdict(project) for project in self.projects]}

    def summary(self) -> list[str | Table]:
        rows = [[", ".join(p.labels), p.url, p.added, p.present, p.reopened] for p in self.projects]
        header = ["Labels", "Send workers to", "Added", "Already there", "Reopened"]
        return [Table(header, rows, left=2)]

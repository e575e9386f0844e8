"""What the `tasks` commands report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from vermeil.corpus import Corpus
from vermeil.feedback import count_noun
from vermeil.results import percent
from vermeil.tables import text_table
from vermeil.workflows.tasks.batch import Batch, Project
from vermeil.workflows.tasks.follow_up import Progress
from vermeil.workflows.tasks.server import Upload
from vermeil.workflows.tasks.workers import Worker

_LEFT_OUT = {
    "draft": "in draft",
    "unconfirmed": "that nobody may have read (if you exported only confirmed texts: --all-read)",
    "invalid": "with a bad span or a changed text",
    "rejected": "that you rejected",
    "repeated": "to a task that the same worker also answered in another upload (if the name "
    "stands for two people, import their files one by one)",
    "earlier round": "from an earlier round (to take every round, name the original batch)",
    "another batch": "to tasks that are not in this batch",
}


def _money(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"{amount:,.2f}" if round(amount, 2) == amount else f"{amount:,.6f}".rstrip("0")


@dataclass(frozen=True)
class Exported:
    """`tasks` and `judgments` include the check questions, which are paid for too."""

    batch: Batch = field(repr=False)
    folder: str
    files: Sequence[str]
    unfiltered: int = 0  # the tasks that every sentence and label would have made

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
        return self._cost_of(self.judgments)

    @property
    def saved(self) -> dict[str, Any]:
        """What asking about the rest would have taken, at the same number of workers."""
        real = [task.workers for task in self.batch.tasks if not task.is_check]
        tasks = max(self.unfiltered - len(real), 0)
        judgments = round(tasks * sum(real) / len(real))
        share = tasks / (tasks + len(real))
        return {
            "tasks": tasks,
            "judgments": judgments,
            "cost": self._cost_of(judgments),
            "share": share,
        }

    def _cost_of(self, judgments: int) -> float | None:
        return None if self.batch.price is None else round(judgments * self.batch.price, 6)

    def _counts(self, project: Project) -> dict[str, Any]:
        judgments = sum(task.workers for task in project.tasks)
        return {
            "tasks": len(project.tasks),
            "checks": sum(task.is_check for task in project.tasks),
            "judgments": judgments,
            "cost": self._cost_of(judgments),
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
                {"labels": list(project.labels), "folder": project.folder, **self._counts(project)}
                for project in self.batch.projects
            ],
        }

    def __str__(self) -> str:
        rows = [
            [", ".join(p.labels), c["tasks"], c["checks"], c["judgments"], _money(c["cost"])]
            for p in self.batch.projects
            for c in [self._counts(p)]
        ]
        cost = "" if self.cost is None else f", costing {_money(self.cost)}"
        lines = [
            text_table(["Labels", "Tasks", "Of them checks", "Judgments", "Cost"], rows),
            f"\nWrote {count_noun(self.tasks, 'task')} for {self.batch.tool} to {self.folder}: "
            f"{count_noun(self.judgments, 'judgment')}{cost}.",
        ]
        if self.batch.budget is not None and self.cost is not None:
            lines.append(
                f"That leaves {_money(round(self.batch.budget - self.cost, 6))} of the budget of "
                f"{_money(self.batch.budget)} for follow-up rounds."
            )
        if (saved := self.saved)["tasks"]:
            cost = "" if saved["cost"] is None else f", or {_money(saved['cost'])}"
            lines.append(
                f"Pre-empting saved {count_noun(saved['tasks'], 'task')} ({percent(saved['share'])}%): "
                f"{count_noun(saved['judgments'], 'judgment')}{cost}."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class Imported:
    """`corpus` has a line for each worker and document."""

    corpus: Corpus
    workers: Sequence[Worker]
    distrusted: Sequence[str]  # failed too many check questions to finish a task
    progress: Progress = field(repr=False)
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

    def __str__(self) -> str:
        header = ["Worker", "Tasks", "Skipped", "Invalid", "Checks", "Accuracy", "Pay due", ""]
        rows = [
            [
                *(w.name, w.tasks, w.skipped, w.invalid, f"{w.checks_right}/{w.checks}"),
                *(percent(w.accuracy), _money(w.pay), "distrusted" * (w.name in self.distrusted)),
            ]
            for w in self.workers
        ]
        state, due = self.progress, "" if self.pay is None else f", with {_money(self.pay)} due"
        lines = [text_table(header, rows) + "\n"] if rows else []
        lines.append(
            f"{count_noun(self.judgments, 'judgment')}{due}. Tasks: {state.finished:,} finished, "
            f"{state.unfinished:,} unfinished, {state.disputed:,} disputed."
        )
        if state.budget_left is not None and state.budget_left >= 0:
            lines.append(f"{_money(state.budget_left)} of the budget is left.")
        if state.over_budget:
            lines.append(
                f"The budget does not pay for following up {count_noun(state.over_budget, 'task')}. "
                "To do so, import again with a higher --budget."
            )
        if self.files:
            place = self.files[0] if len(self.files) == 1 else count_noun(len(self.files), "file")
            lines.append(
                f"Wrote the layers of {count_noun(len(self.workers), 'worker')} to {place}."
            )
        if rest := self.follow_up:
            cost = "" if rest.cost is None else f", costing {_money(rest.cost)}"
            lines.append(
                f"Wrote a follow-up batch to {rest.folder}: {count_noun(rest.tasks, 'task')}, "
                f"{count_noun(rest.judgments, 'judgment')}{cost}."
            )
        return "\n".join(lines)


def left_out_message(reason: str, count: int) -> str:
    return f"Left out {count_noun(count, 'answer')} {_LEFT_OUT[reason]}."


@dataclass(frozen=True)
class Pushed:
    projects: Sequence[Upload]

    def to_json(self) -> dict[str, Any]:
        return {"projects": [asdict(project) for project in self.projects]}

    def __str__(self) -> str:
        rows = [[", ".join(p.labels), p.url, p.added, p.present, p.reopened] for p in self.projects]
        header = ["Labels", "Send workers to", "Added", "Already there", "Reopened"]
        return text_table(header, rows, left=2)

"""The annotation tools. Each is a module with two functions.

`project_files(project, batch)` returns the contents of the files to upload, by name.
`read_answers(sources)` yields a `WorkerAnswer` for each answer in the tool's results.
"""

import importlib
from pathlib import PurePosixPath
from types import ModuleType

from vermeil.errors import UsageError
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch

TOOLS = ("label-studio", "turkle", "doccano", "prodigy")
KEY_FIELD = "task"  # This field carries a task's key through the tool.


def get_tool(name: str) -> ModuleType:
    """Import and return the module of a tool."""
    if name.lower() not in TOOLS:
        raise UsageError.unknown("tool", name, TOOLS)
    return importlib.import_module(f"{__name__}.{name.lower().replace('-', '_')}")


def tool_files(batch: TaskBatch) -> dict[str, bytes]:
    """Return the contents of the files to upload, by their paths in the batch's folder."""
    return {
        str(PurePosixPath(project.folder, name)): content
        for project in batch.projects
        for name, content in get_tool(batch.tool).project_files(project, batch).items()
    }


def group_by_workers(project: Project, batch: TaskBatch, suffix: str) -> dict[str, list[Task]]:
    """Group tasks by file name, for tools that set the number of workers for a whole upload."""
    groups: dict[int, list[Task]] = {}
    for task in project.tasks:
        groups.setdefault(task.workers, []).append(task)
    if len(groups) == 1 and not batch.is_follow_up:
        return {f"tasks{suffix}": list(project.tasks)}
    return {f"tasks-for-{workers}{suffix}": groups[workers] for workers in sorted(groups)}

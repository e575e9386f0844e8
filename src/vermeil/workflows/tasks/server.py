"""Uploads a batch to a Label Studio server, and fetches its answers.

No state is kept between runs. A project is found by a line in its description, and a task by its
key, so a push that stops at any point can be repeated.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import orjson

from vermeil.errors import InputError, UsageError, VermeilError, require
from vermeil.feedback import count_noun, progress, track
from vermeil.files.source import Source
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.batch import Project, TaskBatch
from vermeil.workflows.tasks.results import ProjectUpload
from vermeil.workflows.tasks.tools import KEY_FIELD, label_studio

URL_VARIABLE, TOKEN_VARIABLE = "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"
PAGE_SIZE = 200  # tasks in one request
_MAX_TITLE_LENGTH = 50
# By default the SDK resends a failed request, which the server may have carried out already.
_NO_RETRIES = {"max_retries": 0}
_SAFE_TO_REPEAT = "It is safe to repeat the command."


@contextmanager
def connect(url: str | None, timeout: float) -> Iterator["LabelStudioServer"]:
    """Connect to a server. Any failure becomes a `VermeilError` that does not hold the token."""
    url = (url or os.environ.get(URL_VARIABLE, "")).strip().rstrip("/")
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not url.startswith(("http://", "https://")):
        raise UsageError(
            """Give the server's address, as in `url="http://localhost:8080"`, """
            f"or set {URL_VARIABLE}."
        )
    if not (token and token.isascii() and token.isprintable()):
        raise UsageError(
            f"Set {TOKEN_VARIABLE} to the access token from Label Studio's Account & Settings page."
        )
    sdk = require("label_studio_sdk", "label-studio")
    api_error = require("label_studio_sdk.core.api_error", "label-studio").ApiError
    try:
        with httpx.Client(timeout=timeout) as http:
            client = sdk.LabelStudio(
                base_url=url, api_key=token, timeout=timeout, httpx_client=http
            )
            yield LabelStudioServer(client, url)
    except (api_error, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        problem = _describe_error(error, timeout).replace(token, "…")
        raise VermeilError(f"{url.replace(token, '…')}: {problem}") from None


def _describe_error(error: Exception, timeout: float) -> str:
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    if isinstance(error, httpx.TimeoutException):
        return f"no reply came within {timeout:g} s. {_SAFE_TO_REPEAT} To wait longer, raise `timeout=...`."
    if isinstance(error, httpx.TransportError | httpx.InvalidURL):
        return (
            f"the server cannot be reached ({error}). Check that it is running. {_SAFE_TO_REPEAT}"
        )
    if status in (401, 403):
        return (
            f"the server refused the token (HTTP {status}). Set {TOKEN_VARIABLE} to a current "
            "token from its Account & Settings page."
        )
    if status and status >= 500:
        return f"the server failed (HTTP {status}). See its log. {_SAFE_TO_REPEAT}"
    if status and isinstance(body, dict):
        reason = body.get("validation_errors") or body.get("detail") or body
        return f"the server refused the request (HTTP {status}): {reason}"
    return "this does not answer as Label Studio does. Give its front page's final address."


class LabelStudioServer:
    """A connection to Label Studio, through its SDK."""

    def __init__(self, client: Any, url: str):
        self.client, self.url = client, url

    def push(self, batch: TaskBatch, folder: Path) -> list[ProjectUpload]:
        """Create the projects that the server lacks, and upload the tasks that it lacks."""
        existing = self._find_projects(batch)
        return [
            self._push_project(
                project, batch, folder / project.folder, existing[_marker_line(batch, project)]
            )
            for project in batch.projects
        ]

    def pull(self, batch: TaskBatch) -> Iterator[tuple[str, Record]]:
        """Yield the URL of every task, and the task with its annotations as in a JSON export."""
        existing = self._find_projects(batch)
        for project in batch.projects:
            if not existing[_marker_line(batch, project)]:
                cause = f"there is no project for {', '.join(project.labels)} of batch {batch.id}"
                raise InputError.at(self.url, None, cause, "Run `vermeil tasks push` first.")
        users = {user.id: {"id": user.id, "email": user.email} for user in self.client.users.list()}
        uploads = [(n, own) for own in batch.projects for n in existing[_marker_line(batch, own)]]
        for project_id, project in uploads:
            # With `include`, the server would also drop the fields inside each annotation.
            tasks = self._list_tasks(project_id, fields="all")
            for task in track(tasks, "Fetching", len(project.tasks)):
                for annotation in task.get("annotations") or ():
                    if type(user := annotation.get("completed_by")) is int:
                        annotation["completed_by"] = users.get(user, user)
                yield f"{self.url}/projects/{project_id}/data?task={task['id']}", task

    def _find_projects(self, batch: TaskBatch) -> defaultdict[str, list[int]]:
        """Return the ids of the projects, oldest first, by each line of their descriptions."""
        found = defaultdict(list)
        listed = self.client.projects.list(include="id,description", page_size=100)
        for project in sorted(listed, key=lambda project: project.id):
            for line in (project.description or "").splitlines():
                found[line.strip()].append(project.id)
        return found

    def _list_tasks(self, project: int, **wanted: str) -> Iterator[Record]:
        pages = self.client.tasks.list(
            project=project,
            page_size=PAGE_SIZE,
            resolve_uri=False,
            query='{"ordering": ["tasks:id"]}',
            **wanted,
        )
        return (task.model_dump(mode="json", exclude_unset=True, warnings=False) for task in pages)

    def _tasks_by_key(self, project: int) -> dict[str, list[Record]]:
        found = defaultdict(list)
        include = "id,data,overlap,total_annotations"
        for task in self._list_tasks(project, fields="task_only", include=include):
            found[str(task["data"].get(KEY_FIELD))].append(task)
        return dict(found)

    def _push_project(
        self, project: Project, batch: TaskBatch, folder: Path, project_ids: list[int]
    ) -> ProjectUpload:
        records = _read_task_records(project, folder)
        project_id = project_ids[0] if project_ids else self._create_project(project, batch, folder)
        before = self._tasks_by_key(project_id) if project_ids else {}
        missing = [records[task.key] for task in project.tasks if task.key not in before]
        with progress("Uploading", len(missing)) as advance:
            for first in range(0, len(missing), PAGE_SIZE):
                page = missing[first : first + PAGE_SIZE]
                self.client.projects.import_tasks(
                    project_id, request=page, request_options=_NO_RETRIES
                )
                advance(len(page))
        present = self._tasks_by_key(project_id) if missing else before
        if lost := sum(task.key not in present for task in project.tasks):
            raise VermeilError(
                f"{self.url}: {count_noun(lost, 'task')} did not arrive yet. Wait, then push again."
            )
        reopened = 0
        for task in track(project.tasks, "Setting the number of workers", len(project.tasks)):
            # An upload that timed out can still arrive after it has been repeated.
            kept, *copies = sorted(present[task.key], key=lambda t: -t["total_annotations"])
            for copy in copies:
                if not copy["total_annotations"]:
                    self.client.tasks.delete(copy["id"])
            # A follow-up reopens the original task, which the server gives only to new workers.
            wanted = task.workers + min(len(task.done_by), kept["total_annotations"])
            if wanted > kept["overlap"]:
                is_done = kept["total_annotations"] >= wanted
                self.client.tasks.update(kept["id"], overlap=wanted, is_labeled=is_done)
                reopened += task.key in before
        url = f"{self.url}/projects/{project_id}/data?labeling=1"
        return ProjectUpload(
            project.labels, url, len(missing), len(records) - len(missing), reopened
        )

    def _create_project(self, project: Project, batch: TaskBatch, folder: Path) -> int:
        suffix = f" ({batch.id})"
        labels = ", ".join(project.labels)[: _MAX_TITLE_LENGTH - len(suffix)]
        created = self.client.projects.create(
            title=labels + suffix,
            description=f"{project.question}\n{_marker_line(batch, project)}",
            label_config=Source(folder / label_studio.CONFIG_FILE, {}).whole_text(),
            maximum_annotations=min(task.workers for task in project.tasks),
            model_version=label_studio.SUGGESTION_MODEL,
            request_options=_NO_RETRIES,
        )
        if not isinstance(created.id, int):
            raise ValueError("the reply is not a project")
        return created.id


def _marker_line(batch: TaskBatch, project: Project) -> str:
    """Return the line in a project's description by which it is found again."""
    return f"Keep this line: vermeil {batch.id} {project.folder}".strip()


def _read_task_records(project: Project, folder: Path) -> dict[str, Record]:
    path = folder / label_studio.TASKS_FILE
    try:
        saved = {r["data"][KEY_FIELD]: r for r in orjson.loads(path.read_bytes())}
        return {task.key: saved[task.key] for task in project.tasks}
    except (orjson.JSONDecodeError, KeyError, TypeError) as error:
        cause = f"the file is not as it was exported ({error!r})"
        raise InputError.at(path, None, cause, "Export the batch again.") from None

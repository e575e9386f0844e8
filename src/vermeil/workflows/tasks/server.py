"""A batch on a Label Studio server.

Nothing is remembered between runs. A project is found by a line in its description and a task by
its key, so a push can stop anywhere and be repeated.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import orjson

from vermeil.errors import InputError, UsageError, VermeilError, require
from vermeil.feedback import count_noun, progress, track
from vermeil.files.source import Source
from vermeil.workflows.tasks.batch import Batch, Project
from vermeil.workflows.tasks.tools import KEY, label_studio

URL_VARIABLE, TOKEN_VARIABLE = "LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"
PAGE = 200
_LONGEST_TITLE = 50
# The SDK resends a request that failed, though the server may have carried it out.
_ONCE = {"max_retries": 0}
_AGAIN = "It is safe to repeat the command."

Record = dict[str, Any]


@dataclass(frozen=True)
class Upload:
    labels: Sequence[str]
    url: str
    added: int
    present: int  # already on the server
    reopened: int  # of those, the ones that now wait for more workers


@contextmanager
def connect(url: str | None, timeout: float) -> Iterator["Server"]:
    """Whatever goes wrong with the server comes out as a message that has no token in it."""
    url = (url or os.environ.get(URL_VARIABLE, "")).strip().rstrip("/")
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not url.startswith(("http://", "https://")):
        raise UsageError(
            f"Give the server's address, as in --url http://localhost:8080, or set {URL_VARIABLE}."
        )
    if not (token and token.isascii() and token.isprintable()):
        raise UsageError(
            f"Set {TOKEN_VARIABLE} to the access token from Label Studio's Account & Settings page."
        )
    sdk = require("label_studio_sdk", "label-studio")
    refusal = require("label_studio_sdk.core.api_error", "label-studio").ApiError
    try:
        with httpx.Client(timeout=timeout) as http:
            client = sdk.LabelStudio(
                base_url=url, api_key=token, timeout=timeout, httpx_client=http
            )
            yield Server(client, url)
    except (refusal, httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        problem = _explained(error, timeout).replace(token, "…")
        raise VermeilError(f"{url.replace(token, '…')}: {problem}") from None


def _explained(error: Exception, timeout: float) -> str:
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    if isinstance(error, httpx.TimeoutException):
        return f"no reply came within {timeout:g} s. {_AGAIN} --timeout gives it longer."
    if isinstance(error, httpx.TransportError | httpx.InvalidURL):
        return f"the server cannot be reached ({error}). Check that it is running. {_AGAIN}"
    if status in (401, 403):
        return (
            f"the server refused the token (HTTP {status}). Set {TOKEN_VARIABLE} to a current "
            "token from its Account & Settings page."
        )
    if status and status >= 500:
        return f"the server failed (HTTP {status}). See its log. {_AGAIN}"
    if status and isinstance(body, dict):
        reason = body.get("validation_errors") or body.get("detail") or body
        return f"the server refused the request (HTTP {status}): {reason}"
    return "this does not answer as Label Studio does. Give its front page's final address."


class Server:
    def __init__(self, client: Any, url: str):
        self.client, self.url = client, url

    def push(self, batch: Batch, folder: Path) -> list[Upload]:
        existing = self._projects(batch)
        return [
            self._push(project, batch, folder / project.folder, existing[_marker(batch, project)])
            for project in batch.projects
        ]

    def pull(self, batch: Batch) -> Iterator[tuple[str, Record]]:
        """Every task with its annotations, as in an export, and with its address."""
        existing = self._projects(batch)
        for project in batch.projects:
            if not existing[_marker(batch, project)]:
                cause = f"there is no project for {', '.join(project.labels)} of batch {batch.id}"
                raise InputError.at(self.url, None, cause, "Run `vermeil tasks push` first.")
        users = {user.id: {"id": user.id, "email": user.email} for user in self.client.users.list()}
        for number in (n for project in batch.projects for n in existing[_marker(batch, project)]):
            # With `include`, the server would also drop the fields inside each annotation.
            for task in track(self._tasks(number, fields="all"), "Fetching"):
                for annotation in task.get("annotations") or ():
                    if type(who := annotation.get("completed_by")) is int:
                        annotation["completed_by"] = users.get(who, who)
                yield f"{self.url}/projects/{number}/data?task={task['id']}", task

    def _projects(self, batch: Batch) -> defaultdict[str, list[int]]:
        """Project numbers by each line of their description, oldest first."""
        found = defaultdict(list)
        listed = self.client.projects.list(include="id,description", page_size=100)
        for project in sorted(listed, key=lambda project: project.id):
            for line in (project.description or "").splitlines():
                found[line.strip()].append(project.id)
        return found

    def _tasks(self, project: int, **wanted: str) -> Iterator[Record]:
        pages = self.client.tasks.list(
            project=project,
            page_size=PAGE,
            resolve_uri=False,
            query='{"ordering": ["tasks:id"]}',
            **wanted,
        )
        return (task.model_dump(mode="json", exclude_unset=True, warnings=False) for task in pages)

    def _by_key(self, project: int) -> dict[str, list[Record]]:
        found = defaultdict(list)
        include = "id,data,overlap,total_annotations"
        for task in self._tasks(project, fields="task_only", include=include):
            found[str(task["data"].get(KEY))].append(task)
        return dict(found)

    def _push(self, project: Project, batch: Batch, folder: Path, numbers: list[int]) -> Upload:
        records = _saved_tasks(project, folder)
        number = numbers[0] if numbers else self._create(project, batch, folder)
        before = self._by_key(number) if numbers else {}
        missing = [records[task.key] for task in project.tasks if task.key not in before]
        with progress("Uploading", len(missing)) as advance:
            for first in range(0, len(missing), PAGE):
                some = missing[first : first + PAGE]
                self.client.projects.import_tasks(number, request=some, request_options=_ONCE)
                advance(len(some))
        present = self._by_key(number) if missing else before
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
            # In the original project, the server keeps a follow-up from those who did the task.
            wanted = task.workers + min(len(task.done_by), kept["total_annotations"])
            if wanted > kept["overlap"]:
                is_done = kept["total_annotations"] >= wanted
                self.client.tasks.update(kept["id"], overlap=wanted, is_labeled=is_done)
                reopened += task.key in before
        url = f"{self.url}/projects/{number}/data?labeling=1"
        return Upload(project.labels, url, len(missing), len(records) - len(missing), reopened)

    def _create(self, project: Project, batch: Batch, folder: Path) -> int:
        labels = ", ".join(project.labels)[: _LONGEST_TITLE - len(batch.id) - 3]
        created = self.client.projects.create(
            title=f"{labels} ({batch.id})",
            description=f"{project.question}\n{_marker(batch, project)}",
            label_config=Source(folder / label_studio.CONFIG, {}).whole_text(),
            maximum_annotations=min(task.workers for task in project.tasks),
            model_version=label_studio.SUGGESTION,
            request_options=_ONCE,
        )
        if not isinstance(created.id, int):
            raise ValueError("the reply is not a project")
        return created.id


def _marker(batch: Batch, project: Project) -> str:
    return f"Keep this line: vermeil {batch.id} {project.folder}".strip()


def _saved_tasks(project: Project, folder: Path) -> dict[str, Record]:
    path = folder / label_studio.TASKS
    try:
        saved = {r["data"][KEY]: r for r in orjson.loads(path.read_bytes())}
        return {task.key: saved[task.key] for task in project.tasks}
    except (orjson.JSONDecodeError, KeyError, TypeError) as error:
        cause = f"the file is not as it was exported ({error!r})"
        raise InputError.at(path, None, cause, "Export the batch again.") from None

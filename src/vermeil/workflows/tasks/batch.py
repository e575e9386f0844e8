"""A batch: its tasks, and the private record that places their answers back in the documents."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from vermeil import formats
from vermeil.corpus import Corpus, Span
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.errors import InputError
from vermeil.files.output import PathName
from vermeil.formats import native

VERSION = 2  # version 1 has no budget
RECORD = "batch.json"
DOCUMENTS = "documents.jsonl"


class Mark(NamedTuple):
    """A span, counted from the start of a task's text."""

    start: int
    end: int
    label: str


Marks = tuple[Mark, ...]


def marks_within(
    spans: Iterable[Span | Mark], start: int, end: int, labels: Sequence[str]
) -> Marks:
    """The spans with one of `labels` that lie between `start` and `end`, counted from `start`."""
    inside = (s for s in spans if start <= s.start < s.end <= end and s.label in labels)
    return tuple(sorted({Mark(s.start - start, s.end - start, s.label) for s in inside}))


@dataclass(slots=True)
class Task:
    text: str
    before: str = ""
    after: str = ""
    doc: int | None = None  # a check question lies in no document
    start: int = 0
    truth: Marks | None = None  # only for a check question
    suggested: Marks = ()
    choices: Mapping[str, Marks] = field(default_factory=dict)  # each annotator's, in a dispute
    workers: int = 1
    done_by: Sequence[str] = ()  # in a follow-up, those who answered in an earlier round
    key: str = ""

    @property
    def is_check(self) -> bool:
        return self.truth is not None


@dataclass(frozen=True, slots=True)
class Example:
    text: str
    marks: Marks


@dataclass(frozen=True, slots=True)
class Project:
    """The tasks that ask about the same labels. `folder` is empty for a batch's only project."""

    folder: str
    labels: Sequence[str]
    question: str
    instructions: Sequence[str]
    examples: Sequence[Example]
    tasks: Sequence[Task]
    is_adjudication: bool = False


@dataclass(frozen=True, eq=False)
class Batch:
    """A follow-up has its original's `id` and task keys, so one import takes every round."""

    id: str
    tool: str
    projects: Sequence[Project]
    documents: Corpus
    conventions: Conventions
    price: float | None = None
    is_follow_up: bool = False
    budget: float | None = None  # for this round and all later ones

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for project in self.projects for task in project.tasks]

    @property
    def judgments(self) -> int:
        return sum(task.workers for task in self.tasks)

    def private_files(self, others: Iterable[str]) -> dict[str, bytes]:
        """What import needs and workers must not see. `others` are the folder's other files."""
        record = {
            "version": VERSION,
            "id": self.id,
            "tool": self.tool,
            "price": self.price,
            "budget": self.budget,
            "is_follow_up": self.is_follow_up,
            "files": [RECORD, DOCUMENTS, *others],
            "conventions": self.conventions.to_json(),
            "projects": self.projects,
        }
        return {RECORD: as_json(record), DOCUMENTS: native.to_lines(self.documents)}


def as_json(value: Any) -> bytes:
    return orjson.dumps(value, default=list, option=orjson.OPT_APPEND_NEWLINE)


def safe_names(names: Sequence[str]) -> list[str]:
    """File names that are harmless, and distinct, on any file system."""
    safe = [re.sub(r"^\.|[^\w+@.-]", "_", name)[:60] for name in names]
    if len({name.casefold() for name in safe}) == len(safe):
        return safe
    return [f"{number}-{name}" for number, name in enumerate(safe, 1)]


def read_record(folder: PathName) -> dict[str, Any]:
    path = Path(folder) / RECORD
    if not path.is_file():
        remedy = "Name the folder that `vermeil tasks export` wrote."
        raise InputError.at(folder, None, f"this is not a batch, as it has no {RECORD}", remedy)
    try:
        record = orjson.loads(path.read_bytes())
        is_newer = record["version"] > VERSION
    except (orjson.JSONDecodeError, KeyError, TypeError) as error:
        raise _damaged(folder, error) from None
    if is_newer:
        cause = f"the batch has format {record['version']}, and this Vermeil reads up to {VERSION}"
        raise InputError.at(folder, None, cause, "Upgrade Vermeil.")
    return record


def load_batch(folder: PathName) -> Batch:
    record = read_record(folder)
    sources = formats.sources_at(Path(folder) / DOCUMENTS, {"encoding": "utf-8"})
    documents = Corpus.concat(formats.read_batches(sources))
    try:
        batch = Batch(
            record["id"],
            record["tool"],
            [_project(**saved) for saved in record["projects"]],
            documents,
            Conventions.from_json(record["conventions"]),
            record["price"],
            record["is_follow_up"],
            None if record.get("budget") is None else float(record["budget"]),
        )
        for task in batch.tasks:
            if task.doc is not None and not documents.texts[task.doc].startswith(
                task.text, task.start
            ):
                raise ValueError(f"task {task.key} is not in {DOCUMENTS}")
    except (LookupError, TypeError, ValueError) as error:
        raise _damaged(folder, error) from None
    return batch


def _damaged(folder: PathName, error: Exception) -> InputError:
    remedy = "Restore it, or export it again from the same input with the same options."
    return InputError.at(folder, None, f"the batch is damaged ({error})", remedy)


def _project(examples: list[Any], tasks: list[Any], **rest: Any) -> Project:
    return Project(
        examples=[Example(saved["text"], _marks(saved["marks"])) for saved in examples],
        tasks=[_task(**saved) for saved in tasks],
        **rest,
    )


def _task(truth: Any, suggested: Any, choices: Any, **rest: Any) -> Task:
    return Task(
        truth=None if truth is None else _marks(truth),
        suggested=_marks(suggested),
        choices={name: _marks(saved) for name, saved in choices.items()},
        **rest,
    )


def _marks(saved: list[Any]) -> Marks:
    return tuple(map(Mark._make, saved))

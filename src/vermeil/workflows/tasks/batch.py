"""A batch of tasks, and the folder in which it is stored.

The folder holds the annotation tool's files, and two private files that import needs: the record
of the tasks, and the documents that they came from. The fields of `Task`, `AnnotatedExample` and
`Project` are the keys of that record, so renaming one changes the stored format.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from vermeil.corpus import Corpus, Span
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.errors import InputError
from vermeil.files.output import PathName, atomic_folder, check_replaceable, remove_output
from vermeil.files.provenance import HIDDEN_FOLDERS
from vermeil.formats import native
from vermeil.io.reading import open_sources, read_sources

VERSION = 2  # Version 1 differs only in having no budget.
RECORD_FILE = "batch.json"
DOCUMENTS_FILE = "documents.jsonl"
_MAX_FILE_NAME_LENGTH = 60


class TaskSpan(NamedTuple):
    """A span whose offsets count from the start of a task's text. It is not validated."""

    start: int
    end: int
    label: str


TaskSpans = tuple[TaskSpan, ...]


def spans_within(
    spans: Iterable[Span | TaskSpan], start: int, end: int, labels: Sequence[str]
) -> TaskSpans:
    """Return the spans with one of `labels` between `start` and `end`, counted from `start`."""
    inside = (s for s in spans if start <= s.start < s.end <= end and s.label in labels)
    return tuple(sorted({TaskSpan(s.start - start, s.end - start, s.label) for s in inside}))


@dataclass(slots=True)
class Task:
    """One sentence or document for workers to annotate.

    Attributes:
        text: The text to annotate.
        before: The context that is shown before the text.
        after: The context that is shown after the text.
        doc: The index of the text's document in the batch, or None for a check question.
        start: The offset of the text in its document.
        truth: The right answer to a check question, or None for any other task.
        suggested: The pre-annotated spans with which the task opens.
        choices: In a dispute, each annotator's answer.
        workers: How many workers should answer.
        done_by: In a follow-up batch, the workers who answered in an earlier round.
        key: The id that travels through the annotation tool with the task.
    """

    text: str
    before: str = ""
    after: str = ""
    doc: int | None = None
    start: int = 0
    truth: TaskSpans | None = None
    suggested: TaskSpans = ()
    choices: Mapping[str, TaskSpans] = field(default_factory=dict)
    workers: int = 1
    done_by: Sequence[str] = ()
    key: str = ""

    @property
    def is_check(self) -> bool:
        return self.truth is not None


@dataclass(frozen=True, slots=True)
class AnnotatedExample:
    """A gold sentence that the instructions show with its answer."""

    text: str
    marks: TaskSpans


@dataclass(frozen=True, slots=True)
class Project:
    """The tasks that ask about the same labels. A batch's only project has an empty `folder`."""

    folder: str
    labels: Sequence[str]
    question: str
    instructions: Sequence[str]
    examples: Sequence[AnnotatedExample]
    tasks: Sequence[Task]
    is_adjudication: bool = False


@dataclass(frozen=True, eq=False)
class TaskBatch:
    """The projects of one round of annotation, and the documents that their tasks came from.

    A follow-up batch has the `id` and the task keys of the original batch, so that one import can
    take the answers of every round. `budget` covers this round and all later ones.
    """

    id: str
    tool: str
    projects: Sequence[Project]
    documents: Corpus
    conventions: Conventions
    price: float | None = None
    is_follow_up: bool = False
    budget: float | None = None

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for project in self.projects for task in project.tasks]

    @property
    def judgments(self) -> int:
        return sum(task.workers for task in self.tasks)


def json_line(value: Any) -> bytes:
    return orjson.dumps(value, default=list, option=orjson.OPT_APPEND_NEWLINE)


def safe_file_names(names: Sequence[str]) -> list[str]:
    """Return a file name for each name, which is safe and distinct on any file system."""
    safe = [re.sub(r"^\.|[^\w+@.-]", "_", name)[:_MAX_FILE_NAME_LENGTH] for name in names]
    if len({name.casefold() for name in safe}) == len(safe):
        return safe
    return [f"{number}-{name}" for number, name in enumerate(safe, 1)]


def save_batch(batch: TaskBatch, tool_files: Mapping[str, bytes], folder: PathName) -> None:
    """Write the batch's folder. `tool_files` gives the contents of the tool's files by path."""
    record = {
        "version": VERSION,
        "id": batch.id,
        "tool": batch.tool,
        "price": batch.price,
        "budget": batch.budget,
        "is_follow_up": batch.is_follow_up,
        "files": [RECORD_FILE, DOCUMENTS_FILE, *tool_files],
        "conventions": batch.conventions.to_json(),
        "projects": batch.projects,
    }
    files = {
        **tool_files,
        RECORD_FILE: json_line(record),
        DOCUMENTS_FILE: native.to_lines(batch.documents),
    }
    with atomic_folder(folder, _batch_file_test(folder)) as staging:
        for name, content in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_bytes(content)


def existing_batch(folder: PathName) -> tuple[str, bool] | None:
    """Return the `id` and `is_follow_up` of the batch in `folder`, or None if it is empty or new.

    Raises `InputError` if the folder holds anything else, such as results that were saved in it.
    """
    check_replaceable(folder, _batch_file_test(folder))
    if not (Path(folder) / RECORD_FILE).exists():
        return None
    record = read_record(folder)
    return record["id"], record["is_follow_up"]


def remove_batch(folder: PathName) -> None:
    if existing_batch(folder):
        remove_output(folder)


def _batch_file_test(folder: PathName) -> Callable[[Path], bool]:
    """Return a function that tells whether a path in `folder` was written by `save_batch`."""
    try:
        batch_files = {Path(folder, name) for name in read_record(folder).get("files", ())}
    except InputError:
        batch_files = set()

    def is_batch_file(path: Path) -> bool:
        if path.name in HIDDEN_FOLDERS:
            return True
        return all(map(is_batch_file, path.iterdir())) if path.is_dir() else path in batch_files

    return is_batch_file


def read_record(folder: PathName) -> dict[str, Any]:
    """Return the contents of a batch's `batch.json`, unless its format is too new."""
    path = Path(folder) / RECORD_FILE
    if not path.is_file():
        remedy = "Name the folder that `vermeil tasks export` wrote."
        raise InputError.at(
            folder, None, f"this is not a batch, as it has no {RECORD_FILE}", remedy
        )
    try:
        record = orjson.loads(path.read_bytes())
        is_newer = record["version"] > VERSION
    except (orjson.JSONDecodeError, KeyError, TypeError) as error:
        raise _damage_error(folder, error) from None
    if is_newer:
        cause = f"the batch has format {record['version']}, and this Vermeil reads up to {VERSION}"
        raise InputError.at(folder, None, cause, "Upgrade Vermeil.")
    return record


def load_batch(folder: PathName) -> TaskBatch:
    """Read a batch, and check that each task still matches its document."""
    record = read_record(folder)
    sources = open_sources(Path(folder) / DOCUMENTS_FILE, {"encoding": "utf-8"})
    documents = Corpus.concat(read_sources(sources))
    try:
        batch = TaskBatch(
            record["id"],
            record["tool"],
            [_load_project(**saved) for saved in record["projects"]],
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
                raise ValueError(f"task {task.key} is not in {DOCUMENTS_FILE}")
    except (LookupError, TypeError, ValueError) as error:
        raise _damage_error(folder, error) from None
    return batch


def _damage_error(folder: PathName, error: Exception) -> InputError:
    remedy = "Restore it, or export it again from the same input with the same options."
    return InputError.at(folder, None, f"the batch is damaged ({error})", remedy)


def _load_project(examples: list[Any], tasks: list[Any], **rest: Any) -> Project:
    return Project(
        examples=[
            AnnotatedExample(saved["text"], _load_spans(saved["marks"])) for saved in examples
        ],
        tasks=[_load_task(**saved) for saved in tasks],
        **rest,
    )


def _load_task(truth: Any, suggested: Any, choices: Any, **rest: Any) -> Task:
    return Task(
        truth=None if truth is None else _load_spans(truth),
        suggested=_load_spans(suggested),
        choices={name: _load_spans(saved) for name, saved in choices.items()},
        **rest,
    )


def _load_spans(saved: list[Any]) -> TaskSpans:
    return tuple(map(TaskSpan._make, saved))

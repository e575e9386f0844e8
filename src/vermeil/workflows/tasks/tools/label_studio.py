"""Writes a labelling configuration and tasks for Label Studio, and reads its JSON export."""

from collections.abc import Iterator, Sequence
from functools import partial

from lxml import etree
from lxml.builder import E

from vermeil.corpus import Span
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.files.source import Source
from vermeil.formats import label_studio
from vermeil.formats.shared import json_records
from vermeil.formats.shared.json_records import Record
from vermeil.workflows.tasks.answers import SPAN_RESOLVER, AnswerStatus, WorkerAnswer
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch, TaskSpan, TaskSpans, json_line
from vermeil.workflows.tasks.instructions import (
    distinct_choices,
    format_choices,
    format_examples,
)
from vermeil.workflows.tasks.tools import KEY_FIELD

TASKS_FILE, CONFIG_FILE = "tasks.json", "config.xml"
SUGGESTION_MODEL = "suggestion"  # A task opens with the predictions of this "model".
_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#7e57c2", "#d55e00")
_HELP = (
    "For each one, click the label or press its number, then drag over the words. Grey text is "
    "only context. If there is none, press Submit. Skip only if you cannot tell."
)
_DISPUTE_HELP = "Choose the right answer. If none is right, choose none and correct the text above."
_PLAIN_STYLE = (
    "margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"
)
_CONTEXT_STYLE = f"{_PLAIN_STYLE}; opacity: 0.6"
_PASSAGE_STYLE = "padding: 12px; border: 2px solid; border-radius: 6px; white-space: pre-wrap"


def project_files(project: Project, batch: TaskBatch) -> dict[str, bytes]:
    records = b",\n".join(json_line(_task_record(task, project)).rstrip() for task in project.tasks)
    return {TASKS_FILE: b"[\n" + records + b"\n]\n", CONFIG_FILE: _labelling_config(project)}


def _task_record(task: Task, project: Project) -> Record:
    def prediction(name: str, choice_spans: TaskSpans) -> Record:
        result = label_studio.to_result([Span(*span) for span in choice_spans], task.text)
        return {"model_version": name, "result": result}

    data: Record = {
        "text": task.text,
        "before": task.before,
        "after": task.after,
        KEY_FIELD: task.key,
    }
    if project.is_adjudication:
        data["answers"] = [{"value": _escape(c)} for c in format_choices(task, project.labels)]
    shown = ({SUGGESTION_MODEL: task.suggested} if task.suggested else {}) | dict(task.choices)
    predictions = [prediction(*choice) for choice in shown.items()]
    return {"data": data, "predictions": predictions} if predictions else {"data": data}


def _escape(text: str) -> str:
    """Make text safe to show. A word joiner keeps `$5` from being read as the name of a field."""
    shown = "".join(c if c.isprintable() or c in "\n\u200c\u200d" else " " for c in text)
    return shown.replace("$", "$\u2060")


def _labelling_config(project: Project) -> bytes:
    def paragraph(text: str, **style: str) -> etree._Element:
        return E.Header(value=_escape(text), **style)

    if any("$" in label[:-1] for label in project.labels):
        raise InputError("Label Studio takes $ in a label for a field's name. Rename the label.")
    labels = [
        E.Label(value=label, background=_COLOURS[number % len(_COLOURS)])
        for number, label in enumerate(project.labels)
    ]
    notes = [_HELP, *project.instructions, *format_examples(project)]
    passage = E.Text(name=label_studio.TO_NAME, value="$text")
    choices = E.Choices(
        name="answer", toName=label_studio.TO_NAME, value="$answers", choice="single"
    )
    view = E.View(
        paragraph(project.question),
        E.Labels(*labels, name=label_studio.FROM_NAME, toName=label_studio.TO_NAME),
        E.Header(value="$before", style=_CONTEXT_STYLE),
        E.View(passage, className="passage", style=_PASSAGE_STYLE),
        E.Header(value="$after", style=_CONTEXT_STYLE),
        *(
            [paragraph(_DISPUTE_HELP, style=_PLAIN_STYLE), choices]
            if project.is_adjudication
            else []
        ),
        *(paragraph(note, style=_PLAIN_STYLE) for note in notes),
        className="vermeil",
    )
    return etree.tostring(view, encoding="utf-8", pretty_print=True)


def read_answers(sources: Sequence[Source]) -> Iterator[WorkerAnswer]:
    """Read JSON exports, and name each worker by e-mail address where one is given."""
    exports = {s: [task for _, task in json_records.read_records(s)] for s in sources}
    emails: dict[str, str] = {}
    postings: dict[str, set[str]] = {}
    for source, tasks in exports.items():
        if not all(isinstance(task.get("data"), dict) for task in tasks):
            cause = "this is not Label Studio's full export, which alone shows what was skipped"
            raise source.error(None, cause, "Export the project as JSON, not JSON-MIN.")
        with source.expecting("Label Studio JSON"):
            for task in tasks:
                if "id" in task and "created_at" in task:
                    postings.setdefault(str(task["id"]), set()).add(task["created_at"])
                users = (annotation.get("completed_by") for annotation in _annotations(task))
                named = (user for user in users if isinstance(user, dict) and user.get("email"))
                emails |= {str(user.get("id")): user["email"] for user in named}
    # People who each run Label Studio for themselves are all user 1.
    if from_several_servers := any(len(times) > 1 for times in postings.values()):
        log.warning("The results come from different servers, so workers are named after files.")
    for source, tasks in exports.items():
        with source.expecting("Label Studio JSON"):
            for task in tasks:
                location = f"{source.name}, item {task['id']}" if "id" in task else source.name
                for answer in task_answers(task, location, source.name):
                    if answer.worker.isdigit() and from_several_servers:
                        answer.worker = f"{source.name} {answer.worker}"
                    elif answer.worker.isdigit():
                        answer.worker = emails.get(answer.worker, answer.worker)
                    yield answer


def task_answers(task: Record, location: str, unnamed: str = "anonymous") -> Iterator[WorkerAnswer]:
    """Yield the annotations and drafts of one task. A worker with no name is called `unnamed`."""
    data, posting = task["data"], str(task.get("id", ""))
    for given, annotation in zip(
        label_studio.parse_annotations(task), _annotations(task), strict=True
    ):
        yield WorkerAnswer(
            data.get(KEY_FIELD),
            given.worker or unnamed,
            location,
            AnswerStatus.SKIPPED if given.skipped else AnswerStatus.ANSWERED,
            partial(_read_spans, annotation),
            data.get("text"),
            posting,
            str(annotation.get("updated_at") or ""),
        )
    for number, _ in enumerate(task.get("drafts") or ()):
        yield WorkerAnswer(
            data.get(KEY_FIELD), f"draft {number}", location, AnswerStatus.DRAFT, posting=posting
        )


def _annotations(task: Record) -> list[Record]:
    return task.get("annotations") or task.get("completions") or []


def _read_spans(annotation: Record, task: Task) -> Sequence[Span | TaskSpan]:
    """Return the spans that were marked or, in a dispute, those of the answer that was chosen."""
    result = annotation["result"] or []
    values = [item.get("value", {}) for item in result]
    if any(
        "start" in value and not (value.get("labels") or value.get("taxonomy")) for value in values
    ):
        raise InputError("a span has no label")
    spans = label_studio.parse_spans(result, task.text, SPAN_RESOLVER)
    chosen = [
        choice_spans
        for names, choice_spans in distinct_choices(task.choices).items()
        for value in values
        for choice in value.get("choices", ())
        if choice.startswith(_escape(f"{names}: "))
    ]
    if not chosen:
        return spans
    marked = tuple(sorted(TaskSpan(span.start, span.end, span.label) for span in spans))
    if marked not in ((), task.suggested, chosen[0]):
        raise InputError("one answer was chosen and another was marked")
    return chosen[0]

"""Label Studio: a labelling configuration and a list of tasks, and its JSON export."""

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
from vermeil.workflows.tasks.answers import PLACING, Answer, Status
from vermeil.workflows.tasks.batch import Batch, Mark, Marks, Project, Task, as_json
from vermeil.workflows.tasks.instructions import (
    choices_in_words,
    distinct_choices,
    examples_in_words,
)
from vermeil.workflows.tasks.tools import KEY

TASKS, CONFIG = "tasks.json", "config.xml"
SUGGESTION = "suggestion"  # the predictions that a task opens with
_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#7e57c2", "#d55e00")
_HELP = (
    "For each one, click the label or press its number, then drag over the words. Grey text is "
    "only context. If there is none, press Submit. Skip only if you cannot tell."
)
_CHOOSE = "Choose the right answer. If none is right, choose none and correct the text above."
_PLAIN = (
    "margin: 8px 0; font-size: 15px; line-height: 22px; font-weight: normal; white-space: pre-wrap"
)
_CONTEXT = f"{_PLAIN}; opacity: 0.6"
_PASSAGE = "padding: 12px; border: 2px solid; border-radius: 6px; white-space: pre-wrap"


def files(project: Project, batch: Batch) -> dict[str, bytes]:
    records = b",\n".join(as_json(_record(task, project)).rstrip() for task in project.tasks)
    return {TASKS: b"[\n" + records + b"\n]\n", CONFIG: _config(project)}


def _record(task: Task, project: Project) -> Record:
    def prediction(name: str, marks: Marks) -> Record:
        result = label_studio.result_of([Span(*mark) for mark in marks], task.text)
        return {"model_version": name, "result": result}

    data: Record = {"text": task.text, "before": task.before, "after": task.after, KEY: task.key}
    if project.is_adjudication:
        data["answers"] = [{"value": _literal(c)} for c in choices_in_words(task, project.labels)]
    shown = ({SUGGESTION: task.suggested} if task.suggested else {}) | dict(task.choices)
    predictions = [prediction(*choice) for choice in shown.items()]
    return {"data": data, "predictions": predictions} if predictions else {"data": data}


def _literal(text: str) -> str:
    """A word joiner keeps `$5` from being read as the name of a field."""
    shown = "".join(c if c.isprintable() or c in "\n\u200c\u200d" else " " for c in text)
    return shown.replace("$", "$\u2060")


def _config(project: Project) -> bytes:
    def written(text: str, **style: str) -> etree._Element:
        return E.Header(value=_literal(text), **style)

    if any("$" in label[:-1] for label in project.labels):
        raise InputError("Label Studio takes $ in a label for a field's name. Rename the label.")
    labels = [
        E.Label(value=label, background=_COLOURS[number % len(_COLOURS)])
        for number, label in enumerate(project.labels)
    ]
    notes = [_HELP, *project.instructions, *examples_in_words(project)]
    passage = E.Text(name=label_studio.TO_NAME, value="$text")
    choices = E.Choices(
        name="answer", toName=label_studio.TO_NAME, value="$answers", choice="single"
    )
    view = E.View(
        written(project.question),
        E.Labels(*labels, name=label_studio.FROM_NAME, toName=label_studio.TO_NAME),
        E.Header(value="$before", style=_CONTEXT),
        E.View(passage, className="passage", style=_PASSAGE),
        E.Header(value="$after", style=_CONTEXT),
        *([written(_CHOOSE, style=_PLAIN), choices] if project.is_adjudication else []),
        *(written(note, style=_PLAIN) for note in notes),
        className="vermeil",
    )
    return etree.tostring(view, encoding="utf-8", pretty_print=True)


def answers(sources: Sequence[Source]) -> Iterator[Answer]:
    exports = {s: [task for _, task in json_records.records(s)] for s in sources}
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
    if are_apart := any(len(times) > 1 for times in postings.values()):
        log.warning("The results come from different servers, so workers are named after files.")
    for source, tasks in exports.items():
        with source.expecting("Label Studio JSON"):
            for task in tasks:
                place = f"{source.name}, item {task['id']}" if "id" in task else source.name
                for answer in answers_in(task, place, source.name):
                    if answer.worker.isdigit():
                        own = f"{source.name} {answer.worker}"
                        answer.worker = (
                            own if are_apart else emails.get(answer.worker, answer.worker)
                        )
                    yield answer


def answers_in(task: Record, place: str, unnamed: str = "anonymous") -> Iterator[Answer]:
    data, posting = task["data"], str(task.get("id", ""))
    for given, annotation in zip(label_studio.answers_of(task), _annotations(task), strict=True):
        yield Answer(
            data.get(KEY),
            given.worker or unnamed,
            place,
            Status.SKIPPED if given.skipped else Status.ANSWERED,
            partial(_spans, annotation),
            data.get("text"),
            posting,
            str(annotation.get("updated_at") or ""),
        )
    for number, _ in enumerate(task.get("drafts") or ()):
        yield Answer(data.get(KEY), f"draft {number}", place, Status.DRAFT, posting=posting)


def _annotations(task: Record) -> list[Record]:
    return task.get("annotations") or task.get("completions") or []


def _spans(annotation: Record, task: Task) -> Sequence[Span | Mark]:
    result = annotation["result"] or []
    values = [item.get("value", {}) for item in result]
    if any("start" in value and not value.get("labels") for value in values):
        raise InputError("a span has no label")
    spans = label_studio.spans_of(result, task.text, PLACING)
    chosen = [
        marks
        for names, marks in distinct_choices(task.choices).items()
        for value in values
        for choice in value.get("choices", ())
        if choice.startswith(_literal(f"{names}: "))
    ]
    if not chosen:
        return spans
    if tuple(sorted(Mark(s.start, s.end, s.label) for s in spans)) not in (
        (),
        task.suggested,
        chosen[0],
    ):
        raise InputError("one answer was chosen and another was marked")
    return chosen[0]

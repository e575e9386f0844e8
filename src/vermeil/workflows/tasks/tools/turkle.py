"""Writes a page template and a CSV of tasks for Turkle, and reads its results CSV.

The files have Mechanical Turk's layout, so other tools with that layout work too.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import jinja2
import orjson
from markupsafe import Markup, escape

from vermeil.errors import InputError
from vermeil.files.source import Source
from vermeil.formats import delimited
from vermeil.workflows.tasks.answers import AnswerStatus, WorkerAnswer
from vermeil.workflows.tasks.batch import Project, Task, TaskBatch, TaskSpan, json_line
from vermeil.workflows.tasks.instructions import distinct_choices, split_at_spans
from vermeil.workflows.tasks.passages import WordOffsets, word_offsets
from vermeil.workflows.tasks.tools import KEY_FIELD, group_by_workers

_MAX_PAGE_BYTES = 65_535  # This is Turkle's default limit, and Mechanical Turk's.
_COLUMNS = (KEY_FIELD, "text", "before", "after", "detail")
_RESULT_COLUMNS = (f"Input.{KEY_FIELD}", "WorkerId")


def project_files(project: Project, batch: TaskBatch) -> dict[str, bytes]:
    page = _render_page(project)
    contents = {"task.html": page.encode()}
    for name, tasks in group_by_workers(project, batch, ".csv").items():
        rows = list(map(_csv_row, tasks, word_offsets(tasks, batch.conventions)))
        table = io.StringIO()
        csv.writer(table, quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *rows])
        contents[name] = table.getvalue().encode()
    first = dict(zip(_COLUMNS, rows[0], strict=True))
    filled = re.sub(r"\$\{(\w+)\}", lambda found: first[found[1]], page)
    preview = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Task preview</title>\n{filled}'
    return contents | {"preview.html": preview.encode()}


def _render_page(project: Project) -> str:
    def as_text(value: Any) -> Markup:
        """Escape a value, including `$`, because Turkle would replace `${x}` with a column."""
        return Markup(str(escape(value)).replace("$", "&#36;"))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vermeil.workflows.tasks"), autoescape=True, finalize=as_text
    )
    page = templates.get_template("page.html").render(
        project=project, labels=project.labels, pieces=split_at_spans
    )
    if (size := len(page.encode())) > _MAX_PAGE_BYTES:
        raise InputError(
            f"The task page takes {size:,} bytes, and Turkle allows {_MAX_PAGE_BYTES:,}. "
            "Shorten the instructions."
        )
    return page


def _csv_row(task: Task, words: WordOffsets) -> list[str]:
    choices = list(distinct_choices(task.choices).items())
    detail = json_line({"words": words, "suggested": task.suggested, "choices": choices})
    cells = (task.text, task.before, task.after, detail.decode().rstrip())
    return [task.key, *map(_percent_encode, cells)]


def _percent_encode(text: str) -> str:
    """Return readable ASCII that cannot act as markup, a placeholder or a spreadsheet formula."""
    return re.sub(r"^[- ]", lambda found: f"%{ord(found[0]):X}", quote(text, " ,:;!?()[]/#"))


def read_answers(sources: Sequence[Source]) -> Iterator[WorkerAnswer]:
    for source in sources:
        if not source.head.strip() or ("HITId" in source.head and len(source.head.split()) == 1):
            continue  # Nobody has started, so the file has no input or answer columns yet.
        if not all(column in source.head for column in _RESULT_COLUMNS):
            cause = f"these are not Turkle's results, which have {', '.join(_RESULT_COLUMNS)}"
            raise source.error(None, cause, "Download the results CSV of the Turkle batch.")
        for line, row in delimited.read_named_rows(source, f"Input.{KEY_FIELD}"):
            cells = defaultdict(str, {name: cell.strip() for name, cell in row.items()})
            is_rejected = cells["AssignmentStatus"].lower() == "rejected" or cells["Reject"]
            yield WorkerAnswer(
                cells[f"Input.{KEY_FIELD}"],
                cells["Turkle.Username"] or cells["WorkerId"] or "anonymous",
                f"{source.name}, line {line}",
                AnswerStatus.REJECTED if is_rejected else AnswerStatus.ANSWERED,
                partial(_read_spans, cells),
                posting=cells["HITId"],
            )


def _read_spans(cells: dict[str, str], task: Task) -> list[TaskSpan]:
    spans = [TaskSpan(*span) for span in orjson.loads(cells["Answer.spans"] or "[]")]
    if bool(spans) == bool(cells["Answer.none"]):
        raise InputError('it must have either spans or "None here"')
    return spans

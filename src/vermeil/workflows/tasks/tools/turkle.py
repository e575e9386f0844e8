"""Turkle, and anything else with Mechanical Turk's layout: a CSV and a page that shows one row."""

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
from vermeil.workflows.tasks.answers import Answer, Status
from vermeil.workflows.tasks.batch import Batch, Mark, Project, Task, as_json
from vermeil.workflows.tasks.instructions import distinct_choices, pieces
from vermeil.workflows.tasks.tools import KEY, by_workers
from vermeil.workflows.tasks.words import Words, words_of

_LARGEST_PAGE = 65_535  # bytes, in Turkle by default and in Mechanical Turk
_COLUMNS = (KEY, "text", "before", "after", "detail")
_RESULT_COLUMNS = (f"Input.{KEY}", "WorkerId")


def files(project: Project, batch: Batch) -> dict[str, bytes]:
    page = _page(project)
    written = {"task.html": page.encode()}
    for name, tasks in by_workers(project, batch, ".csv").items():
        rows = list(map(_row, tasks, words_of(tasks, batch.conventions)))
        table = io.StringIO()
        csv.writer(table, quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *rows])
        written[name] = table.getvalue().encode()
    first = dict(zip(_COLUMNS, rows[0], strict=True))
    filled = re.sub(r"\$\{(\w+)\}", lambda found: first[found[1]], page)
    preview = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Task preview</title>\n{filled}'
    return written | {"preview.html": preview.encode()}


def _page(project: Project) -> str:
    def as_text(value: Any) -> Markup:
        """Turkle would take `${x}` in an example or an instruction for a column."""
        return Markup(str(escape(value)).replace("$", "&#36;"))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vermeil.workflows.tasks"), autoescape=True, finalize=as_text
    )
    page = templates.get_template("page.html").render(
        project=project, labels=project.labels, pieces=pieces
    )
    if (size := len(page.encode())) > _LARGEST_PAGE:
        raise InputError(
            f"The task page takes {size:,} bytes, and Turkle allows {_LARGEST_PAGE:,}. "
            "Shorten the instructions."
        )
    return page


def _row(task: Task, words: Words) -> list[str]:
    choices = list(distinct_choices(task.choices).items())
    detail = as_json({"words": words, "suggested": task.suggested, "choices": choices})
    cells = (task.text, task.before, task.after, detail.decode().rstrip())
    return [task.key, *map(_encoded, cells)]


def _encoded(text: str) -> str:
    """Plain ASCII that is no markup, placeholder or spreadsheet formula, yet can still be read."""
    return re.sub(r"^[- ]", lambda found: f"%{ord(found[0]):X}", quote(text, " ,:;!?()[]/#"))


def answers(sources: Sequence[Source]) -> Iterator[Answer]:
    for source in sources:
        if not source.head.strip() or ("HITId" in source.head and len(source.head.split()) == 1):
            continue  # nobody has started, so there are no columns for inputs or answers yet
        if not all(column in source.head for column in _RESULT_COLUMNS):
            cause = f"these are not Turkle's results, which have {', '.join(_RESULT_COLUMNS)}"
            raise source.error(None, cause, "Download the results CSV of the Turkle batch.")
        for line, row in delimited.records(source, f"Input.{KEY}"):
            cells = defaultdict(str, {name: cell.strip() for name, cell in row.items()})
            is_rejected = cells["AssignmentStatus"].lower() == "rejected" or cells["Reject"]
            yield Answer(
                cells[f"Input.{KEY}"],
                cells["Turkle.Username"] or cells["WorkerId"] or "anonymous",
                f"{source.name}, line {line}",
                Status.REJECTED if is_rejected else Status.ANSWERED,
                partial(_marks, cells),
                posting=cells["HITId"],
            )


def _marks(cells: dict[str, str], task: Task) -> list[Mark]:
    marks = [Mark(*span) for span in orjson.loads(cells["Answer.spans"] or "[]")]
    if bool(marks) == bool(cells["Answer.none"]):
        raise InputError('it must have either spans or "None here"')
    return marks

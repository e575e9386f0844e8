"""`tasks`: sends annotation tasks to a tool, and brings the answers back as layers."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vermeil.api.runs import writes_from
from vermeil.corpus.asked import without_tagger_limit
from vermeil.errors import InputError, UsageError
from vermeil.feedback import progress
from vermeil.files.output import PathName, refuse_replacing
from vermeil.files.source import Source
from vermeil.io.corpora import Inputs, as_list, check_output, read_together, write
from vermeil.io.reading import open_sources
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.tasks import ExportSettings, ImportSettings
from vermeil.taggers import Tagger, storage
from vermeil.workflows.tasks.batch import (
    TaskBatch,
    existing_batch,
    load_batch,
    read_record,
    remove_batch,
    safe_file_names,
    save_batch,
)
from vermeil.workflows.tasks.exporting import build_batch
from vermeil.workflows.tasks.importing import import_answers
from vermeil.workflows.tasks.results import Exported, Imported, Pushed
from vermeil.workflows.tasks.server import connect
from vermeil.workflows.tasks.tools import get_tool, label_studio, tool_files


@takes_settings(ExportSettings)
@writes_from("files")
def export(
    files: Inputs,
    output: PathName,
    *,
    gold: Inputs | None = None,
    instructions: PathName | None = None,
    model: PathName | Tagger | None = None,
    overwrite: bool = False,
    settings: ExportSettings,
    **reading: Unpack[ReadOptions],
) -> Exported:
    """Write a batch of tasks for an annotation tool, one for each asked sentence and label.

    Args:
        files: A selection, a file of disputes from `merge`, or any text.
        output: The folder to write.
        gold: Annotated text, from which examples and check questions are drawn.
        instructions: A text file that replaces the built-in instructions.
        model: A tagger, or the folder of one, that pre-annotates the tasks.
        overwrite: Replace a different batch in `output`, whose results then cannot be imported.

    Returns:
        The files to upload, the numbers of tasks and judgments, and their cost.

    Example:
        >>> vermeil.tasks.export("chosen.jsonl", "batch", to="turkle", gold="gold.jsonl")
    """
    files, gold = as_list(files), as_list(gold)
    get_tool(settings.to)  # An unknown tool is refused before anything is read.
    if settings.checks and not gold:
        raise UsageError("Check questions are drawn from annotated text. Give it as `gold=...`.")
    if model is not None and settings.keep_spans:
        raise UsageError("Suggestions come from `model=...` or from `keep_spans=True`. Choose one.")
    check_output(output, files, gold, instructions, None if isinstance(model, Tagger) else model)
    earlier = existing_batch(output)
    guidelines = None if instructions is None else Source(instructions, {}).whole_text()
    tagger = model if model is None or isinstance(model, Tagger) else storage.load(model)
    reference, selection = read_together([gold, files], reading, tested=1)
    selection = without_tagger_limit(selection)
    with progress("Making tasks"):
        batch, unfiltered = build_batch(selection, reference, settings, guidelines, tagger)
    if earlier not in (None, (batch.id, False)) and not overwrite:
        cause = "it holds another batch, and that batch's results cannot be imported without it"
        raise InputError.at(output, None, cause, "Choose a new folder, or give `overwrite=True`.")
    return _write_batch(batch, output, unfiltered)


@takes_settings(ImportSettings)
@writes_from("results")
def import_(
    results: PathName | Iterable[PathName],
    output: PathName | None = None,
    *,
    batch: PathName,
    follow_up: PathName | bool = True,
    all_read: bool = False,
    encoding: str | None = None,
    settings: ImportSettings,
) -> Imported:
    """Turn an annotation tool's results into one layer for each worker.

    Args:
        results: The files that the tool exported, from every round so far.
        output: A file for the layers or, with a trailing `/`, a folder with a file for each worker.
        batch: The folder that `export` wrote.
        follow_up: The folder for a batch of the unfinished and disputed tasks. With True, it is
            written beside `batch` if there is an `output`. With False, it is not written.
        all_read: Take every text in a doccano export as read, even one with no spans.
        encoding: The encoding of results that are not Unicode.

    Returns:
        The layers as `corpus`, each worker's accuracy and pay, and the follow-up batch.

    Example:
        >>> imported = vermeil.tasks.import_("results.csv", batch="batch")
        >>> merged = vermeil.merge(imported.corpus)
    """
    paths = [results] if isinstance(results, str | os.PathLike) else list(results)
    reading: ReadOptions = {"encoding": encoding}
    sources = [source for path in paths for source in open_sources(path, reading)]
    with progress("Reading answers"):
        task_batch = load_batch(batch)
        given = list(get_tool(task_batch.tool).read_answers(sources))
    if given and not any(str(answer.key).startswith(f"{task_batch.id}-") for answer in given):
        cause = (
            f"no answer is for the batch in {batch}, whose tasks are named {task_batch.id}-1 and on"
        )
        remedy = "Name the batch that these results came from."
        raise InputError.at(", ".join(map(str, paths)), None, cause, remedy)
    with progress("Checking answers"):
        imported = import_answers(task_batch, given, settings, all_read)
    return _write_import(
        imported, task_batch, batch, output, follow_up, [*paths, *(s.path for s in sources)]
    )


def push(batch: PathName, *, url: str | None = None, timeout: float = 60) -> Pushed:
    """Create a batch's projects on a Label Studio server, and upload the tasks that it lacks.

    The access token is read from `LABEL_STUDIO_API_KEY`. A push is safe to repeat.

    Args:
        batch: The folder that `export` wrote.
        url: The server's address. The default is `LABEL_STUDIO_URL`.
        timeout: How many seconds to wait for each reply.

    Returns:
        For each project, the link for workers and the number of tasks added.

    Example:
        >>> vermeil.tasks.push("batch", url="http://localhost:8080").projects[0].url
    """
    task_batch = _load_label_studio_batch(batch)
    with connect(url, timeout) as server:
        return Pushed(server.push(task_batch, Path(batch)))


@takes_settings(ImportSettings)
@writes_from(None)
def pull(
    batch: PathName,
    output: PathName | None = None,
    *,
    url: str | None = None,
    timeout: float = 60,
    follow_up: PathName | bool = True,
    settings: ImportSettings,
) -> Imported:
    """Import a batch's answers straight from a Label Studio server.

    Args:
        batch: The folder that `export` wrote.
        output: Where to write the layers, as in `import_`. Without it, only progress is reported.
        url: The server's address. The default is `LABEL_STUDIO_URL`.
        timeout: How many seconds to wait for each reply.
        follow_up: The folder for the follow-up batch, or True or False, as in `import_`.

    Returns:
        The same result as `import_`.

    Example:
        >>> vermeil.tasks.pull("batch", "judgments.jsonl", url="http://localhost:8080")
    """
    task_batch = _load_label_studio_batch(batch)
    with connect(url, timeout) as server:
        given = [
            a
            for location, task in server.pull(task_batch)
            for a in label_studio.task_answers(task, location)
        ]
    with progress("Checking answers"):
        imported = import_answers(task_batch, given, settings)
    return _write_import(imported, task_batch, batch, output, follow_up, [])


@progress("Writing tasks")
def _write_batch(batch: TaskBatch, folder: PathName, unfiltered: int = 0) -> Exported:
    files = tool_files(batch)
    save_batch(batch, files, folder)
    return Exported(batch, os.fspath(folder), list(files), unfiltered)


def _load_label_studio_batch(folder: PathName) -> TaskBatch:
    batch = load_batch(folder)
    if get_tool(batch.tool) is not label_studio:
        cause = f"the batch is for {batch.tool}"
        raise InputError.at(folder, None, cause, 'Export one with `to="label-studio"`.')
    return batch


def _write_import(
    imported: Imported,
    batch: TaskBatch,
    folder: PathName,
    output: PathName | None,
    follow_up: PathName | bool,
    inputs: list[PathName],
) -> Imported:
    """Write the layers and the follow-up batch, and return the result with their paths."""
    inputs = [*inputs, *(Path(folder, name) for name in read_record(folder)["files"])]
    parts = {} if output is None else {os.fspath(output): imported.corpus}
    if output is not None and os.fspath(output).endswith(("/", os.sep)):
        names = [worker.name for worker in imported.workers]
        annotators = np.array(imported.corpus.annotators, object)
        parts = {
            f"{os.fspath(output)}{stem}.jsonl": imported.corpus[annotators == name]
            for name, stem in zip(names, safe_file_names(names), strict=True)
        }
    for target in parts:
        refuse_replacing(target, inputs)
    location = _follow_up_folder(batch, folder, follow_up, output)
    for target, corpus in parts.items():
        write(corpus, target)
    next_batch, exported = imported.progress.follow_up, None
    if location and next_batch:
        exported = _write_batch(next_batch, location)
    elif location:
        remove_batch(location)  # The tasks of any earlier follow-up are now done.
    return replace(imported, files=list(parts), follow_up=exported)


def _follow_up_folder(
    batch: TaskBatch, folder: PathName, wanted: PathName | bool, output: PathName | None
) -> str | None:
    """Choose a folder that is new, is empty or holds an earlier follow-up to the same batch."""

    def is_free(location: PathName) -> bool:
        holds_output = output is not None and Path(output).resolve().is_relative_to(
            Path(location).resolve()
        )
        try:
            return not holds_output and existing_batch(location) in (None, (batch.id, True))
        except InputError:
            return False

    if not isinstance(wanted, bool):
        refuse_replacing(wanted, [folder])
        if not is_free(wanted):
            cause = "the follow-up batch would replace something else"
            raise InputError.at(wanted, None, cause, "Choose a new or empty folder.")
        return os.fspath(wanted)
    if not wanted or output is None:
        return None
    named = Path(folder).resolve() if Path(folder).name in ("", "..") else Path(folder)
    stem = f"{named}-follow-up"
    return next(filter(is_free, (stem if n == 1 else f"{stem}-{n}" for n in count(1))))


class _Tasks:
    """Offers both `tasks.export(...)` and, as on the command line, `tasks("export", ...)`."""

    export = staticmethod(export)
    import_ = staticmethod(import_)
    push = staticmethod(push)
    pull = staticmethod(pull)

    def __call__(self, action: str, *arguments: Any, **options: Any) -> Any:
        actions: dict[str, Any] = {"export": export, "import": import_, "push": push, "pull": pull}
        if action not in actions:
            raise UsageError.unknown("action", action, actions)
        return actions[action](*arguments, **options)


tasks = _Tasks()

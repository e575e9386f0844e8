"""`tasks`: annotation tasks out to a tool, and the workers' answers back as layers."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vermeil import formats
from vermeil.api.runs import writes_from
from vermeil.corpus.asked import without_tagger_limit
from vermeil.errors import InputError, UsageError
from vermeil.feedback import log
from vermeil.files.output import PathName, refuse_replacing
from vermeil.files.source import Source
from vermeil.io.inputs import Inputs, as_list, check_output, read_together, write
from vermeil.settings.files import ReadOptions
from vermeil.taggers import Tagger, storage
from vermeil.workflows.tasks import follow_up as following
from vermeil.workflows.tasks.answers import Answer, sift
from vermeil.workflows.tasks.batch import Batch, load_batch, read_record, safe_names
from vermeil.workflows.tasks.folder import batch_in, remove_batch, save_batch
from vermeil.workflows.tasks.planning import Plan, plan_batch
from vermeil.workflows.tasks.results import Exported, Imported, Pushed, left_out_message
from vermeil.workflows.tasks.server import connect
from vermeil.workflows.tasks.tools import label_studio, tool_named
from vermeil.workflows.tasks.workers import layers, tally

MOST_WORKERS = 100
_FAULTS_SHOWN = 10


@writes_from("files")
def export(
    files: Inputs,
    output: PathName,
    *,
    to: str,
    labels: Sequence[str] | None = None,
    gold: Inputs | None = None,
    instructions: PathName | None = None,
    all_labels: bool = False,
    documents: bool = False,
    workers: int | None = None,
    overlap: float = 1.0,
    checks: float | None = None,
    model: PathName | Tagger | None = None,
    keep_spans: bool = False,
    price: float | None = None,
    budget: float | None = None,
    overwrite: bool = False,
    seed: int = 0,
    **reading: Unpack[ReadOptions],
) -> Exported:
    """Write the folder `output` with tasks for the tool `to`, one for each asked sentence and label.

    `overlap` is the share of tasks that go to `workers` people; the rest go to one. `checks` is
    the number of check questions from `gold` for each real task. `price` is for one judgment.
    `budget` is the most that all rounds may cost. It defaults to the one that `select` recorded.
    """
    files, gold = as_list(files), as_list(gold)
    tool_named(to)
    _check_range("--workers", workers, 1, MOST_WORKERS)
    _check_range("--overlap", overlap, 0, 1)
    _check_range("--checks", checks, 0, 1)
    _check_range("--price", price, 0, math.inf)
    _check_range("--budget", budget, 0, math.inf)
    if checks and not gold:
        raise UsageError("Check questions are drawn from annotated text. Name it with --gold.")
    if model is not None and keep_spans:
        raise UsageError("Suggestions come from --model or from --keep-spans. Choose one.")
    if workers == 1 and 0 < overlap < 1:
        raise UsageError("An overlap needs --workers 2 or more.")
    check_output(output, files, gold, instructions, None if isinstance(model, Tagger) else model)
    earlier = batch_in(output)
    plan = Plan(
        to.lower(),
        [labels] if isinstance(labels, str) else labels or (),
        all_labels,
        documents,
        workers,
        overlap,
        None if instructions is None else Source(instructions, {}).whole_text(),
        checks,
        model if model is None or isinstance(model, Tagger) else storage.load(model),
        keep_spans,
        price,
        seed,
        budget,
    )
    reference, selection = read_together([gold, files], reading, tested=1)
    batch, unfiltered = plan_batch(without_tagger_limit(selection), reference, plan)
    if earlier not in (None, (batch.id, False)) and not overwrite:
        cause = "it holds another batch, and that batch's results cannot be imported without it"
        raise InputError.at(output, None, cause, "Choose a new folder, or pass --overwrite.")
    return Exported(batch, os.fspath(output), save_batch(batch, output), unfiltered)


@writes_from("results")
def import_(
    results: PathName | Iterable[PathName],
    output: PathName | None = None,
    *,
    batch: PathName,
    follow_up: PathName | bool = True,
    price: float | None = None,
    budget: float | None = None,
    min_accuracy: float = 0.5,
    max_workers: int = 5,
    all_read: bool = False,
    encoding: str | None = None,
) -> Imported:
    """Turn a tool's `results` for `batch` into one layer for each worker.

    `output` is a file, or with a trailing `/` a folder with a file for each worker. With it comes
    a batch of the unfinished and disputed tasks, in the folder `follow_up` or beside `batch`.
    Answers from workers below `min_accuracy` on the check questions do not finish a task.
    The follow-up stays within what is left of the batch's budget, or of `budget` if it is given.
    """
    paths = [results] if isinstance(results, str | os.PathLike) else list(results)
    reading: ReadOptions = {"encoding": encoding}
    sources = [source for path in paths for source in formats.sources_at(path, reading)]
    loaded = load_batch(batch)
    given = list(tool_named(loaded.tool).answers(sources))
    if given and not any(str(answer.key).startswith(f"{loaded.id}-") for answer in given):
        cause = f"no answer is for the batch in {batch}, whose tasks are named {loaded.id}-1 and on"
        remedy = "Name the batch that these results came from."
        raise InputError.at(", ".join(map(str, paths)), None, cause, remedy)
    imported = _judge(loaded, given, price, budget, min_accuracy, max_workers, all_read)
    return _saved(imported, loaded, batch, output, follow_up, [*paths, *(s.path for s in sources)])


def push(batch: PathName, *, url: str | None = None, timeout: float = 60) -> Pushed:
    """Create the batch's projects on a Label Studio server, and upload the tasks it lacks.

    The token is read from `LABEL_STUDIO_API_KEY`, and `url` defaults to `LABEL_STUDIO_URL`.
    """
    loaded = _for_label_studio(batch)
    with connect(url, timeout) as server:
        return Pushed(server.push(loaded, Path(batch)))


@writes_from(None)
def pull(
    batch: PathName,
    output: PathName | None = None,
    *,
    url: str | None = None,
    timeout: float = 60,
    follow_up: PathName | bool = True,
    price: float | None = None,
    budget: float | None = None,
    min_accuracy: float = 0.5,
    max_workers: int = 5,
) -> Imported:
    """`import_` straight from the server. Without `output`, it only reports the progress."""
    loaded = _for_label_studio(batch)
    with connect(url, timeout) as server:
        given = [
            a for place, task in server.pull(loaded) for a in label_studio.answers_in(task, place)
        ]
    imported = _judge(loaded, given, price, budget, min_accuracy, max_workers, False)
    return _saved(imported, loaded, batch, output, follow_up, [])


def _check_range(option: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not (least <= value <= most and math.isfinite(value)):
        allowed = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise UsageError(f"{option} cannot be {value:g}. Give a number {allowed}.")


def _for_label_studio(folder: PathName) -> Batch:
    batch = load_batch(folder)
    if tool_named(batch.tool) is not label_studio:
        cause = f"the batch is for {batch.tool}"
        raise InputError.at(folder, None, cause, "Export one with --to label-studio.")
    return batch


def _judge(
    batch: Batch,
    given: Iterable[Answer],
    price: float | None,
    budget: float | None,
    min_accuracy: float,
    max_workers: int,
    all_read: bool,
) -> Imported:
    _check_range("--price", price, 0, math.inf)
    _check_range("--budget", budget, 0, math.inf)
    _check_range("--min-accuracy", min_accuracy, 0, 1)
    batch = batch if price is None else replace(batch, price=price)
    batch = batch if budget is None else replace(batch, budget=budget)
    if batch.budget is not None and batch.price is None:
        raise UsageError("--budget is in money, so it needs --price.")
    answers = sift(batch, given, all_read)
    for fault in answers.faults[:_FAULTS_SHOWN]:
        log.warning(f"{fault}. Correct the answer, or leave it to the follow-up batch.")
    for reason, number in answers.left_out.items():
        log.warning(left_out_message(reason, number))
    workers = tally(batch, answers)
    distrusted = [worker.name for worker in workers if worker.fails(min_accuracy)]
    progress = following.follow_up(batch, answers, set(distrusted), max_workers)
    if progress.budget_left is not None and progress.budget_left < 0:
        log.warning(
            f"The pay due passes the budget by {-progress.budget_left:,.10g}. Check the price, and "
            "that the tool gives each task to no more workers than the batch asks for."
        )
    corpus = layers(batch, answers, workers)
    return Imported(corpus, workers, distrusted, progress, answers.left_out, answers.faults)


def _saved(
    imported: Imported,
    batch: Batch,
    folder: PathName,
    output: PathName | None,
    follow_up: PathName | bool,
    inputs: list[PathName],
) -> Imported:
    inputs = [*inputs, *(Path(folder, name) for name in read_record(folder)["files"])]
    parts = {} if output is None else {os.fspath(output): imported.corpus}
    if output is not None and os.fspath(output).endswith(("/", os.sep)):
        names = [worker.name for worker in imported.workers]
        authors = np.array(imported.corpus.annotators, object)
        parts = {
            f"{os.fspath(output)}{stem}.jsonl": imported.corpus[authors == name]
            for name, stem in zip(names, safe_names(names), strict=True)
        }
    for target in parts:
        refuse_replacing(target, inputs)
    place = _follow_up_folder(batch, folder, follow_up, output)
    for target, corpus in parts.items():
        write(corpus, target)
    rest, exported = imported.progress.follow_up, None
    if place and rest:
        exported = Exported(rest, place, save_batch(rest, place))
    elif place:
        remove_batch(place)  # an earlier follow-up, whose tasks are all done now
    return replace(imported, files=list(parts), follow_up=exported)


def _follow_up_folder(
    batch: Batch, folder: PathName, wanted: PathName | bool, output: PathName | None
) -> str | None:
    """A place where only an earlier follow-up to the same batch can be replaced."""

    def is_free(place: PathName) -> bool:
        holds_output = output is not None and Path(output).resolve().is_relative_to(
            Path(place).resolve()
        )
        try:
            return not holds_output and batch_in(place) in (None, (batch.id, True))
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
    """`tasks.export(...)`, or as on the command line, `tasks("export", ...)`."""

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

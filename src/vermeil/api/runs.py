"""Tells the writers which command is running, and keeps its earlier outputs out of its input."""

import inspect
import os
from collections.abc import Callable, Iterable
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from vermeil.files.provenance import (
    RECORDS,
    Invocation,
    Record,
    contents_of,
    records_below,
    records_of,
    running,
)
from vermeil.io.inputs import as_list, paths_in
from vermeil.settings.files import ReadOptions

P = ParamSpec("P")
R = TypeVar("R")
Recogniser = Callable[[frozenset[Path], ReadOptions], set[Path]]


def writes_from(
    parameter: str | None, recognise: Recogniser | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a public function that writes files. `parameter` names its main input, if it has one.

    `recognise` finds the function's earlier outputs by their content, since a copy has no record.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature, command = inspect.signature(function), function.__name__.rstrip("_")

        @wraps(function)
        def run(*arguments: P.args, **options: P.kwargs) -> R:
            call = signature.bind(*arguments, **options)
            items = as_list(call.arguments[parameter]) if parameter else []
            named = {
                name: Path(name).resolve()
                for name in paths_in(items)
                if name != "-" and (Path(name).is_file() or Path(name).is_dir())
            }
            inputs = frozenset(named.values())
            earlier = _earlier_outputs(command, inputs, call.arguments.get("output"))
            if recognise:
                earlier |= recognise(inputs, call.arguments.get("reading", {}))
            invocation = Invocation(command, inputs - earlier, earlier)
            invocation.report_passing_over(earlier)
            if parameter:
                call.arguments[parameter] = [
                    item
                    for item in items
                    if not (isinstance(item, str | os.PathLike) and named.get(item) in earlier)
                ]
            token = running.set(invocation)
            try:
                return function(*call.args, **call.kwargs)
            finally:
                running.reset(token)

        return run

    return decorate


def _earlier_outputs(command: str, inputs: frozenset[Path], output: str | None) -> frozenset[Path]:
    """The command's own outputs among `inputs`, whose sources are all being read again.

    Reading them would count those sources twice. Any other output is an input like the rest.
    """
    with_records = {folder for folder in {p.parent for p in inputs} if (folder / RECORDS).is_dir()}
    records = [
        own for path in inputs if path.parent in with_records for own in records_of(path)[:1]
    ]
    records += [own for path in inputs if path.is_dir() for own in records_below(path)]
    own = {r.output: r for r in records if r.command == command and r.output.exists()}
    target = None if output is None else Path(output).resolve()

    @cache
    def is_read(path: Path) -> bool:
        if not inputs.isdisjoint([path, *path.parents]):
            return True
        if not path.is_dir():
            return False
        others = [entry for entry in _visible(path) if entry not in own]  # as in `folder/*`
        return bool(others) and all(entry in inputs for entry in others)

    def is_repeat(record: Record) -> bool:
        sources = [path for path in record.inputs if path.exists()]
        if not (sources and all(map(is_read, sources))):
            return False
        # One that a person has edited is new input, unless this is a rerun of what wrote it.
        place = [record.output, *record.output.parents]
        is_rerun = target in place or not set(sources).isdisjoint(place)
        return is_rerun or contents_of(record.output) == record.contents

    earlier = {path for path, record in own.items() if is_repeat(record)}
    # `folder/*` also names the folder that the outputs went into.
    return frozenset(
        earlier | {p for p in inputs if p == target and _holds_only_outputs(p, earlier)}
    )


def _visible(folder: Path) -> Iterable[Path]:
    return (entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _holds_only_outputs(folder: Path, earlier: set[Path]) -> bool:
    """Whether earlier outputs lie in the folder, and none of the files that they were made from."""
    inside = [path for path in earlier if folder in path.parents]
    sources = (source for path in inside for source in records_of(path)[0].inputs)
    return bool(inside) and not any(source.is_relative_to(folder) for source in sources)

"""The decorator that marks a public function as the running command while it writes files."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from vermeil.files.invocation import Invocation, current_invocation, find_earlier_outputs
from vermeil.io.corpora import Inputs, as_list, path_inputs
from vermeil.settings.files import ReadOptions

P = ParamSpec("P")
R = TypeVar("R")
Recogniser = Callable[[frozenset[Path], ReadOptions], set[Path]]


def writes_from(
    parameter: str | None, recognise: Recogniser | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a public function that writes files.

    Its outputs are recorded under its name, and its earlier outputs are left out of its input.

    Args:
        parameter: The name of its main input, if it has one.
        recognise: Finds its earlier outputs by their content, since a copy has no record.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature, command = inspect.signature(function), function.__name__.rstrip("_")
        corpora = [
            n for n, p in signature.parameters.items() if p.annotation in (Inputs, Inputs | None)
        ]

        @wraps(function)
        def run(*arguments: P.args, **options: P.kwargs) -> R:
            call = signature.bind(*arguments, **options)
            for name in corpora:  # Here, since a table's columns depend on the reading options.
                if call.arguments.get(name) is not None:
                    reading = call.arguments.get("reading")
                    call.arguments[name] = as_list(call.arguments[name], reading)
            items = as_list(call.arguments[parameter]) if parameter else []
            named = {
                name: Path(name).resolve()
                for name in path_inputs(items)
                if name != "-" and (Path(name).is_file() or Path(name).is_dir())
            }
            inputs = frozenset(named.values())
            output = call.arguments.get("output")
            target = None if output is None else Path(output).resolve()
            earlier = find_earlier_outputs(command, inputs, target)
            if recognise:
                earlier |= recognise(inputs, call.arguments.get("reading", {}))
            invocation = Invocation(command, inputs - earlier, earlier)
            invocation.log_skipped(earlier)
            if parameter:
                call.arguments[parameter] = [
                    item
                    for item in items
                    if not (isinstance(item, str | os.PathLike) and named.get(item) in earlier)
                ]
            token = current_invocation.set(invocation)
            try:
                return function(*call.args, **call.kwargs)
            finally:
                current_invocation.reset(token)

        return run

    return decorate

"""Messages and progress bars. Both go to standard error, so results stay clean for scripts."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

# Warnings tell what happened to the user's data, and Python shows them by default.
# `info` narrates, and only the command line shows it.
log = logging.getLogger("vermeil")

_QUIET_SECONDS = 0.5
_one_bar = threading.Lock()
_muted = threading.local()
log.addFilter(lambda record: not getattr(_muted, "on", False))


def count_noun(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def muted() -> Iterator[None]:
    """Silence this thread, for inner runs (such as folds) that would repeat a message."""
    before, _muted.on = getattr(_muted, "on", False), True
    try:
        yield
    finally:
        _muted.on = before


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar.

    The bar appears only on a terminal, for the outermost job, once the job has proved slow.
    """
    if not (sys.stderr.isatty() and _one_bar.acquire(blocking=False)):
        yield lambda amount: None
        return
    with ExitStack() as stack:
        stack.callback(_one_bar.release)
        began, done = time.monotonic(), 0.0
        bar: Any = None

        def advance(amount: float) -> None:
            nonlocal bar, done
            done += amount
            if bar is None and time.monotonic() - began > _QUIET_SECONDS:
                bar = stack.enter_context(_new_bar())
                bar.add_task(title, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        yield advance


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)


def _new_bar() -> Any:
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,.0f}"),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

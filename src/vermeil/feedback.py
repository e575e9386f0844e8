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
# Info messages report progress, and only the command line shows them.
log = logging.getLogger("vermeil")

_BAR_DELAY_SECONDS = 0.5
_bar_lock = threading.Lock()
_muted = threading.local()
log.addFilter(lambda record: not getattr(_muted, "on", False))


def count_noun(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 span" or "1,200 spans"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def muted() -> Iterator[None]:
    """Silence this thread's messages, for inner runs such as folds that would repeat them."""
    before, _muted.on = getattr(_muted, "on", False), True
    try:
        yield
    finally:
        _muted.on = before


@contextmanager
def progress(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar.

    The bar appears only on a terminal, only for the outermost job, and only after a short delay.
    """
    if not (sys.stderr.isatty() and _bar_lock.acquire(blocking=False)):
        yield lambda amount: None
        return
    with ExitStack() as stack:
        stack.callback(_bar_lock.release)
        began, done = time.monotonic(), 0.0
        bar: Any = None

        def advance(amount: float) -> None:
            nonlocal bar, done
            done += amount
            if bar is None and time.monotonic() - began > _BAR_DELAY_SECONDS:
                bar = stack.enter_context(_new_bar())
                bar.add_task(title, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)

        yield advance


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and advance a progress bar after each."""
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

"""Messages and progress bars. Both go to standard error, so results stay clean for scripts."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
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
    With a `total`, it shows the share that is done and the time left.
    """
    if not (sys.stderr.isatty() and _bar_lock.acquire(blocking=False)):
        yield lambda amount: None
        return
    with ExitStack() as stack:
        stack.callback(_bar_lock.release)
        state = _Progress(total, time.monotonic())
        bar: Any = None

        def advance(amount: float) -> None:
            nonlocal bar
            state.done, state.updated = state.done + amount, time.monotonic()
            if bar is None and state.updated - state.began > _BAR_DELAY_SECONDS:
                bar = stack.enter_context(_new_bar())
                bar.add_task(title, total=total, state=state)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=state.done)

        yield advance


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and advance a progress bar after each."""
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)


@dataclass
class _Progress:
    """How far a job has come. Rich's own estimate would ignore the time before the bar appeared."""

    total: float | None
    began: float
    updated: float = 0
    done: float = 0

    def __str__(self) -> str:
        now = time.monotonic()
        amount = f"{min(self.done / self.total, 1):.0%}" if self.total else f"{self.done:,.0f}"
        text = f"{amount}  {timedelta(seconds=int(now - self.began))} elapsed"
        if self.total and self.done:
            end = self.began + (self.updated - self.began) * self.total / self.done
            text += f", {timedelta(seconds=math.ceil(end - now))} left" if end > now else ""
        return text


def _new_bar() -> Any:
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[state]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

"""Messages and progress bars. Both go to standard error, so results stay clean for scripts."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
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
    With a `total`, it shows the share that is done and the time left. Without one, it shows the
    time so far, and this function can decorate a step that cannot count its work.
    """
    if not (sys.stderr.isatty() and _bar_lock.acquire(blocking=False)):
        yield lambda amount: None
        return
    try:
        with closing(_Bar(title, total)) as bar:
            yield bar.advance
    finally:
        _bar_lock.release()


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, and advance a progress bar after each."""
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)


class _Bar:
    """How far a job has come. Rich's own estimate would ignore the time before the bar appeared."""

    def __init__(self, title: str, total: float | None):
        self.title, self.total, self.done = title, total, 0.0
        self.began = self.updated = time.monotonic()
        self._display: Any = None
        self._starting = threading.Lock()
        # The first step may be the longest, so the bar does not wait for it.
        self._timer = threading.Timer(_BAR_DELAY_SECONDS, self._show)
        self._timer.daemon = True
        self._timer.start()

    def advance(self, amount: float) -> None:
        self.done, self.updated = self.done + amount, time.monotonic()
        if self.updated - self.began > _BAR_DELAY_SECONDS:
            self._show()

    def _show(self) -> None:
        with self._starting:
            if self._display is None:
                self._display = _new_display()
                self._display.add_task(self.title, total=self.total, state=self)
                self._display.start()
            self._display.update(self._display.task_ids[0], completed=self.done)

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._display is not None:
            self._display.stop()

    def __str__(self) -> str:
        now = time.monotonic()
        text = f"{timedelta(seconds=int(now - self.began))} elapsed"
        if not self.total:
            return f"{self.done:,.0f}  {text}" if self.done else text
        if self.done:
            end = self.began + (self.updated - self.began) * self.total / self.done
            text += f", {timedelta(seconds=math.ceil(end - now))} left" if end > now else ""
        return f"{min(self.done / self.total, 1):.0%}  {text}"


def _new_display() -> Any:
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

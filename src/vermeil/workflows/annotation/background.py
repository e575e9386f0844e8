"""Work that is repeated in a thread whenever its result is out of date."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vermeil.errors import VermeilError
from vermeil.files.invocation import Invocation, current_invocation


@contextmanager
def as_annotate(folder: Path) -> Iterator[None]:
    """Record what this thread writes as the work of `annotate`, and never read it as raw text."""
    token = current_invocation.set(Invocation("annotate", written={folder.resolve()}))
    try:
        yield
    finally:
        current_invocation.reset(token)


class BackgroundJob:
    """Runs `action` after each `request`. Requests that arrive during a run share the next one.

    Args:
        title: What the action does, to complete the message "Could not ...".
        pause: The seconds to rest after each run.
        threaded: Whether there is a thread. Without one, only `finish` runs the action.

    Attributes:
        backlog: How many requests no finished run has covered.
        problem: A message if the last run failed.
    """

    def __init__(
        self, title: str, action: Callable[[], None], pause: float = 0, threaded: bool = True
    ):
        self._title, self._action, self._pause = title, action, pause
        self.backlog = 0
        self.problem: str | None = None
        self._counting, self._running = threading.Lock(), threading.Lock()
        self._requested, self._stopped = threading.Event(), threading.Event()
        if threaded:
            threading.Thread(target=self._work, name=title, daemon=True).start()

    def request(self) -> None:
        with self._counting:
            self.backlog += 1
        self._requested.set()

    def finish(self) -> None:
        """Bring the result up to date in the calling thread, and raise any error."""
        with self._running:
            if covered := self.backlog:
                self._action()
                self.problem = None
                with self._counting:
                    self.backlog -= covered

    def stop(self) -> None:
        self._stopped.set()
        self._requested.set()

    def _work(self) -> None:
        while self._requested.wait() and not self._stopped.is_set():
            self._requested.clear()
            try:
                self.finish()
            except Exception as error:  # The backlog stays, so the next request tries again.
                cause = error if isinstance(error, VermeilError | OSError) else repr(error)
                self.problem = f"Could not {self._title}: {cause}"
            self._stopped.wait(self._pause)

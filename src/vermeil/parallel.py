"""An ordered parallel map. Kernels release the GIL, so threads are enough."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from vermeil.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")

_PREFETCH = 2  # items for each worker, so that none waits while the caller reads and writes
_SWITCH_SECONDS = 2e-4


def worker_count(jobs: int | None) -> int:
    """Return `jobs`, or by default the number of cores that this process may use."""
    if jobs is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if jobs < 1:
        raise UsageError(f"`jobs=...` must be at least 1, not {jobs}.")
    return jobs


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """Shorten the wait for the GIL, which a thread has each time that it leaves a kernel."""
    before = sys.getswitchinterval()
    if before < 2 * _SWITCH_SECONDS:  # An outer or concurrent map will restore it.
        yield
        return
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


def ordered_map(function: Callable[[T], R], items: Iterable[T], jobs: int | None) -> Iterator[R]:
    """Do what `map` does on `jobs` threads, reading only a few items ahead to bound memory."""
    workers = worker_count(jobs)
    if workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        with _quick_thread_switches():
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > _PREFETCH * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)

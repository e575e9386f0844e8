"""Writing shards on this machine's cores.

Parsing and writing hold the GIL, so much text in many files goes to worker processes. Otherwise
starting them costs more than it saves, and threads share the batches of one file at a time.

The processes are loky's, which unlike those of `multiprocessing` do not run the caller's script
again, so that script needs no `__main__` guard.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from vermeil.errors import VermeilError
from vermeil.execution.task import Shard, ShardResult, ShardRun, make_shard, portable_copy
from vermeil.files.output import name_in_errors
from vermeil.files.source import Source
from vermeil.files.staging import StagingFolder
from vermeil.io.reading import Part
from vermeil.parallel import worker_count

T = TypeVar("T")

MIN_BYTES_FOR_PROCESSES = 16_000_000
_MAX_COPIED_MODEL_BYTES = 100_000_000  # a neural model is larger, and uses every core itself
_TYPICAL_COMPRESSION_RATIO = 4


class LocalWorkers:
    """This machine's cores, used as processes or as threads. Use it in a `with` block."""

    def __init__(self, parts: Sequence[Part], jobs: int | None):
        self._cores = worker_count(jobs)
        self._cleanup = ExitStack()
        sizes = list(map(_text_bytes, parts))
        # The largest file sets the pace, so more processes than this would stand idle.
        self._process_count = min(self._cores, round(sum(sizes) / max([1, *sizes])))
        self._pool = None
        if self._process_count > 1 and sum(sizes) >= MIN_BYTES_FOR_PROCESSES:
            self._pool = self._cleanup.enter_context(_process_pool(self._process_count))

    def map(self, function: Callable[[Source], T], sources: Iterable[Source]) -> Iterable[T]:
        """Apply `function` to each source, and return the results in order."""
        if self._pool is None:
            return map(function, sources)
        futures = _submit(self._pool, function, map(portable_copy, sources))
        return [future.result() for future in futures]

    def make_shards(self, run: ShardRun, shards: Sequence[Shard]) -> Iterator[ShardResult]:
        """Yield the result of each shard as soon as it is finished."""
        run_file = self._save_for_workers(run) if self._pool else None
        if run_file is None:
            self._cleanup.close()
            return (make_shard(run, shard, self._cores) for shard in shards)
        task = partial(_make_shard_in_worker, run_file, self._cores // self._process_count)
        largest_first = sorted(shards, key=lambda shard: -_text_bytes(shard.part))
        copies = (replace(shard, part=portable_copy(shard.part)) for shard in largest_first)
        return (future.result() for future in as_completed(_submit(self._pool, task, copies)))

    def _save_for_workers(self, run: ShardRun) -> Path | None:
        """Pickle the run to a private file that each worker loads once, if it can be copied."""
        try:
            pickled = cloudpickle.dumps(run)
        except (TypeError, pickle.PicklingError):  # a user's tagger may hold a lock or a connection
            return None
        if len(pickled) > _MAX_COPIED_MODEL_BYTES:
            return None
        folder = self._cleanup.enter_context(StagingFolder.temporary()).folder
        with name_in_errors(folder.parent):
            (folder / "run").write_bytes(pickled)
        return folder / "run"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)


def _text_bytes(part: Part) -> int:
    """Estimate the size of a file's text. A corpus in memory needs no parsing, and counts as 0."""
    if not isinstance(part, Source):
        return 0
    size = part.stored.stat().st_size
    return size * _TYPICAL_COMPRESSION_RATIO if part.is_compressed else size


@contextmanager
def _process_pool(count: int) -> Iterator[Any]:
    """Make a loky executor whose workers end when this process does, however it ends."""
    import loky

    # loky takes a worker that has grown, as by loading a model, for a leak. The restart is harmless.
    warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
    worker_end, parent_end = multiprocessing.Pipe(duplex=False)
    with worker_end, parent_end:
        with _terminal_signals_blocked():
            if sys.platform != "win32":
                resource_tracker.ensure_running()  # starting it later would unblock SIGINT
            pool = loky.ProcessPoolExecutor(
                count,
                initializer=_start_worker,
                initargs=(worker_end,),
                env={"OPENBLAS_NUM_THREADS": "1"},
            )
        try:
            yield pool
        except loky.BrokenProcessPool as error:
            raise VermeilError(
                "A worker process was killed, perhaps for lack of memory. Run the command again "
                "with a lower `jobs=...`. Finished shards are kept."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)


def _submit(pool: Any, function: Callable[[Any], T], items: Iterable[object]) -> list[Future[T]]:
    with _terminal_signals_blocked():  # the first call starts the workers
        return [pool.submit(function, item) for item in items]


@contextmanager
def _terminal_signals_blocked() -> Iterator[None]:
    """Let the processes that start in this block inherit a block on SIGINT and SIGHUP.

    Ctrl-C and a closed terminal are then the parent's to handle, even while a worker is loading.
    """
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_worker(parent: Connection) -> None:
    def exit_with_parent() -> None:
        wait([parent])  # nothing is ever sent, so this returns when the parent's end closes
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # for Windows, which cannot block it
    os.dup2(2, 1)  # whatever a tagger prints must not end up in the command's results
    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _load_run(path: Path) -> ShardRun:
    return pickle.loads(path.read_bytes())


def _make_shard_in_worker(run_file: Path, threads: int, shard: Shard) -> ShardResult:
    return make_shard(_load_run(run_file), shard, threads)

"""Writing shards on a Dask cluster, whose workers share a file system with this machine."""

import logging
import pickle
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import cloudpickle

from vermeil.errors import InputError, UsageError, VermeilError, require
from vermeil.execution.task import Shard, ShardResult, ShardRun, make_shard, portable_copy
from vermeil.feedback import log
from vermeil.files.source import Source
from vermeil.io.reading import Part

T = TypeVar("T")

_RERUN_ADVICE = "run the command again: finished shards are kept."


class DaskWorkers:
    """The workers of a Dask scheduler, given by its address or by the JSON file that it wrote."""

    def __init__(self, parts: Sequence[Part], scheduler: str):
        for part in parts:
            if isinstance(part, Source) and (part.archive or part.spool):
                cause = "workers on other machines cannot read an archive or a pipe"
                raise InputError.at(part.name, None, cause, "Unpack or save it on shared storage.")
        self._dask, self._address = require("distributed", "cluster"), scheduler
        # Dask logs a traceback for a lost connection, which `_run` reports more plainly.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        place = "scheduler_file" if scheduler.endswith(".json") else "address"
        if place == "scheduler_file" and not Path(scheduler).is_file():
            remedy = "Wait until the scheduler has written it, or give its address."
            raise InputError.at(scheduler, None, "there is no such file", remedy)
        try:
            self._client = self._dask.Client(**{place: scheduler}, set_as_default=False)
        except ValueError as error:
            message = f"`scheduler={scheduler!r}`: {error}. Write tcp://HOST:PORT."
            raise UsageError(message) from error
        except OSError as error:
            remedy = "Check the address, and that `dask scheduler` is running there."
            raise InputError.at(scheduler, None, "no Dask scheduler answers", remedy) from error
        if not self._client.nthreads():
            log.warning(f"{scheduler}: waiting for a worker to join.")

    def map(self, function: Callable[[Source], T], sources: Iterable[Source]) -> Iterable[T]:
        """Apply `function` to each source, and return the results in order."""
        calls = [(source.name, [portable_copy(source)]) for source in sources]
        results = dict(self._run(function, calls))
        return [results[place] for place in sorted(results)]

    def make_shards(self, run: ShardRun, shards: Sequence[Shard]) -> Iterator[ShardResult]:
        """Yield the result of each shard as soon as it is finished."""
        # As the result of a task, the model is copied once to each worker that needs it. Unlike
        # scattered data, it can be made again if every worker that holds it dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self._client.submit(
                pickle.loads, cloudpickle.dumps(run), key=_task_key("model")
            )
        calls = [
            (shard.part.name, [shared, replace(shard, part=portable_copy(shard.part))])
            for shard in shards
        ]
        return (result for _, result in self._run(make_shard, calls))

    def _run(
        self, function: Callable[..., T], calls: Sequence[tuple[str, list[Any]]]
    ) -> Iterator[tuple[int, T]]:
        """Yield each call's place and result. A call is an input's name and the arguments."""
        if not calls:
            return
        argument_lists = [arguments for _, arguments in calls]
        columns = zip(*argument_lists, strict=True)  # `Client.map` takes one list per parameter
        futures = self._client.map(function, *columns, key=_task_key("file"), pure=False)
        places = {future.key: place for place, future in enumerate(futures)}
        for future in self._dask.as_completed(futures, loop=self._client.loop):
            place = places[future.key]
            try:
                result = future.result()
            except self._dask.KilledWorker as error:
                cause = "every worker that took this file died, perhaps for lack of memory"
                remedy = f"Give the workers more, and {_RERUN_ADVICE}"
                raise InputError.at(calls[place][0], None, cause, remedy) from error
            except CancelledError as error:
                raise VermeilError(
                    f"{self._address}: the scheduler stopped or dropped the work. Start it, and "
                    + _RERUN_ADVICE
                ) from error
            future.release()  # or else it would be made again if its worker died
            yield place, result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # If the scheduler is gone, Dask logs a traceback for giving up on it.
        dask_log = logging.getLogger("distributed.client")
        was_disabled, dask_log.disabled = dask_log.disabled, True
        try:
            self._client.close()
        finally:
            dask_log.disabled = was_disabled


def _task_key(what: str) -> str:
    return f"vermeil-{what}-{secrets.token_hex(16)}"

"""Shards on a Dask cluster, whose workers share a file system with this machine."""

import logging
import pickle
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from vermeil.errors import InputError, UsageError, VermeilError, require
from vermeil.execution.task import Made, Run, Shard, portable
from vermeil.feedback import log
from vermeil.files.source import Source
from vermeil.io.inputs import Part

T = TypeVar("T")

_AGAIN = "run the command again: finished shards are kept."


class Cluster:
    def __init__(self, parts: Sequence[Part], scheduler: str):
        """`scheduler` is an address, or the JSON file that a scheduler wrote."""
        for part in parts:
            if isinstance(part, Source) and (part.archive or part.spool):
                cause = "workers on other machines cannot read an archive or a pipe"
                raise InputError.at(part.name, None, cause, "Unpack or save it on shared storage.")
        self._dask, self._address = require("distributed", "cluster"), scheduler
        # It narrates a lost connection with a traceback; the message below says all that matters.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        place = "scheduler_file" if scheduler.endswith(".json") else "address"
        if place == "scheduler_file" and not Path(scheduler).is_file():
            remedy = "Wait until the scheduler has written it, or give its address."
            raise InputError.at(scheduler, None, "there is no such file", remedy)
        try:
            self._client = self._dask.Client(**{place: scheduler}, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler {scheduler}: {error}. Write tcp://HOST:PORT.") from error
        except OSError as error:
            remedy = "Check the address, and that `dask scheduler` is running there."
            raise InputError.at(scheduler, None, "no Dask scheduler answers", remedy) from error
        if not self._client.nthreads():
            log.warning(f"{scheduler}: waiting for a worker to join.")

    def map(self, function: Callable[[Source], T], sources: Iterable[Source]) -> Iterable[T]:
        done = dict(self._results(function, [(s.name, [portable(s)]) for s in sources]))
        return [done[number] for number in sorted(done)]

    def share_out(
        self, function: Callable[[Run, Shard], Made], run: Run, shards: Sequence[Shard]
    ) -> Iterator[Made]:
        """The results, as they come."""
        # As the result of a task, the model is copied once to each worker that needs it. Unlike
        # scattered data, it can be made again if every worker that holds it dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self._client.submit(pickle.loads, cloudpickle.dumps(run), key=_key("model"))
        calls = [(own.part.name, [shared, replace(own, part=portable(own.part))]) for own in shards]
        return (made for _, made in self._results(function, calls))

    def _results(
        self, function: Callable[..., T], calls: Sequence[tuple[str, list[Any]]]
    ) -> Iterator[tuple[int, T]]:
        columns = zip(*(arguments for _, arguments in calls), strict=True)
        futures = (
            self._client.map(function, *columns, key=_key("file"), pure=False) if calls else []
        )
        places = {future.key: place for place, future in enumerate(futures)}
        for future in self._dask.as_completed(futures, loop=self._client.loop):
            place = places[future.key]
            try:
                result = future.result()
            except self._dask.KilledWorker as error:
                cause = "every worker that took this file died, perhaps for lack of memory"
                remedy = f"Give the workers more, and {_AGAIN}"
                raise InputError.at(calls[place][0], None, cause, remedy) from error
            except CancelledError as error:
                raise VermeilError(
                    f"{self._address}: the scheduler stopped or dropped the work. Start it, and "
                    + _AGAIN
                ) from error
            future.release()  # or else it would be made again if its worker died
            yield place, result

    def close(self) -> None:
        # If the scheduler is gone, Dask logs a traceback for giving up on it.
        dask_log = logging.getLogger("distributed.client")
        was_disabled, dask_log.disabled = dask_log.disabled, True
        try:
            self._client.close()
        finally:
            dask_log.disabled = was_disabled


def _key(what: str) -> str:
    return f"vermeil-{what}-{secrets.token_hex(16)}"

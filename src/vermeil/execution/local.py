"""Shards on this machine's cores.

Parsing and writing hold the GIL, so much work in many files goes to processes. Otherwise starting
them costs more than it saves, and threads share the batches of one file at a time.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import cloudpickle

from vermeil.execution.processes import Processes
from vermeil.execution.task import Made, Run, Shard, portable
from vermeil.files.source import Source
from vermeil.io.inputs import Part
from vermeil.parallel import worker_count

T = TypeVar("T")

WORTH_PROCESSES = 16_000_000  # bytes of text
_USUAL_COMPRESSION = 4
_LARGEST_COPIED_MODEL = 100_000_000  # bytes; a neural one is larger, and uses every core itself


def _size(part: Part) -> int:
    if not isinstance(part, Source):
        return 0
    is_compressed = part.path.suffix.lower() != part.suffix
    return part.stored.stat().st_size * (_USUAL_COMPRESSION if is_compressed else 1)


class Cores:
    def __init__(self, parts: Sequence[Part], jobs: int | None):
        self._cores, sizes = worker_count(jobs), list(map(_size, parts))
        # The largest file sets the pace, so more processes than this would stand idle.
        useful = min(self._cores, round(sum(sizes) / max([1, *sizes])))
        worthwhile = useful > 1 and sum(sizes) >= WORTH_PROCESSES
        self._processes = Processes(useful) if worthwhile else None

    def map(self, function: Callable[[Source], T], sources: Iterable[Source]) -> Iterable[T]:
        if self._processes is None:
            return map(function, sources)
        done = dict(self._processes.run(pickle.dumps(function), list(map(portable, sources))))
        return [done[number] for number in sorted(done)]

    def share_out(
        self, function: Callable[[Run, Shard, int], Made], run: Run, shards: Sequence[Shard]
    ) -> Iterator[Made]:
        """The results, as they come."""
        if self._processes:
            threads = self._cores // len(self._processes)
            if packed := _packed(lambda shard: function(run, shard, threads)):
                largest_first = sorted(shards, key=lambda shard: -_size(shard.part))
                sent = [replace(shard, part=portable(shard.part)) for shard in largest_first]
                return (made for _, made in self._processes.run(packed, sent))
            self.close()
        return (function(run, shard, self._cores) for shard in shards)

    def close(self) -> None:
        if self._processes:
            self._processes.close()


def _packed(function: object) -> bytes | None:
    try:
        packed = cloudpickle.dumps(function)
    except (TypeError, pickle.PicklingError):  # a user's tagger may hold a lock or a connection
        return None
    return packed if len(packed) <= _LARGEST_COPIED_MODEL else None

"""Worker processes that end when their parent does, however it ends.

Those of `multiprocessing` outlive a parent that is killed, print a traceback at Ctrl-C, and run the
caller's script again. These talk over pipes, and leave when the pipe closes.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast

from vermeil.errors import VermeilError

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_DIED = (
    "A worker process was killed, perhaps for lack of memory. Run the command again, with fewer "
    "--jobs: finished shards are kept."
)


class Processes:
    def __init__(self, count: int):
        self._replies: SimpleQueue[tuple[int, bool, Any]] = SimpleQueue()
        self._workers = [
            subprocess.Popen(
                [sys.executable, "-c", _START, *map(os.fspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
            for _ in range(count)
        ]
        for number in range(count):
            threading.Thread(target=self._listen, args=(number,), daemon=True).start()

    def __len__(self) -> int:
        return len(self._workers)

    def _listen(self, worker: int) -> None:
        try:
            with cast(IO[bytes], self._workers[worker].stdout) as replies:
                while True:
                    succeeded, result = pickle.load(replies)
                    self._replies.put((worker, succeeded, result))
        except Exception as error:
            died = isinstance(error, EOFError | pickle.UnpicklingError)
            self._replies.put((worker, False, VermeilError(_DIED) if died else error))

    def _send(self, worker: int, message: object) -> None:
        requests = cast(IO[bytes], self._workers[worker].stdin)
        try:
            pickle.dump(message, requests)
            requests.flush()
        except BrokenPipeError:
            raise VermeilError(_DIED) from None

    def run(self, function: bytes, items: Sequence[object]) -> Iterator[tuple[int, Any]]:
        """Each item's place and result, as they come. The pickled `function` is sent once."""
        waiting = iter(enumerate(items))
        busy: dict[int, int] = {}
        for worker, (place, item) in zip(range(len(self)), waiting, strict=False):
            busy[worker] = place
            self._send(worker, (function, item))
        while busy:
            worker, succeeded, result = self._replies.get()
            if not succeeded:
                raise result
            place = busy.pop(worker)
            if following := next(waiting, None):
                busy[worker] = following[0]
                self._send(worker, (None, following[1]))
            yield place, result

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
            worker.wait()
            with suppress(BrokenPipeError):
                cast(IO[bytes], worker.stdin).close()


def serve() -> None:
    """The life of a worker."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a tagger prints must not end up among the replies
    requests: SimpleQueue[tuple[bytes | None, Any]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(BrokenPipeError):
        while True:
            packed, item = requests.get()
            try:
                if packed:
                    function = pickle.loads(packed)
                reply = pickle.dumps((True, function(item)))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                reply = pickle.dumps((False, error))
            replies.write(reply)
            replies.flush()
    os._exit(0)

"""Ending quietly on Ctrl-C, SIGTERM and a closed terminal, by way of every `finally` block."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


def _send_to_self(number: int) -> None:
    if sys.platform == "win32":  # There, `os.kill` ends the process without running any handler.
        signal.raise_signal(number)
    else:
        os.kill(os.getpid(), number)


def exit_after(work: Callable[[], int]) -> NoReturn:
    """Exit with the status that `work` returns or, as shells do, 128 plus a signal's number."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    numbers = [n for n in numbers if signal.getsignal(n) != signal.SIG_IGN]  # as under nohup

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def unraisable(details: Any) -> None:
        # Python drops what is raised inside a finaliser or a callback from C, so ask again.
        if not received:
            sys.__unraisablehook__(details)
        elif details.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _send_to_self, received[:1]).start()

    sys.unraisablehook = unraisable
    try:
        for number in numbers:
            signal.signal(number, stop)
        try:
            status = work()
        finally:
            for number in numbers:
                signal.signal(number, signal.SIG_DFL)
    except BaseException:  # a library may have turned the interruption into an error of its own
        if not received:
            raise
    if not received:
        sys.exit(status)
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(128 + received[0])  # without waiting for threads that are inside a long kernel

"""The command line. Nothing here may import NumPy before a command runs: `--help` must be quick."""

import atexit
import gc
import io
import os
import sys

from vermeil.cli.stopping import exit_after


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    from vermeil.cli import app  # late, so that Ctrl-C is quiet while it loads

    return app.run(arguments)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # Pipes and files would get the locale's encoding, which on Windows lacks most letters.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # cores are shared out by --jobs
    # Imports and batches make many objects and few cycles, so searching often only wastes time.
    # Start-up makes 150,000, so a short run never searches.
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
    exit_after(lambda: run(sys.argv[1:]))

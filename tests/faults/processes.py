"""Real `vermeil` processes, and things to give them and ask of them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.sample import RAW

TEXTS = [json.loads(line)["text"] for line in RAW.read_text("utf-8").splitlines()]
# Limits are set by the process itself, as `ulimit` would, before any of Vermeil is loaded.
_PROGRAM = """
import resource
for name, limit in {limits!r}.items():
    resource.setrlimit(getattr(resource, "RLIMIT_" + name), (limit, limit))
{first}
from vermeil.cli import main
main()
"""
ALWAYS_PROCESSES = "import vermeil.execution.local as local; local.MIN_BYTES_FOR_PROCESSES = 0"


def start(*arguments, limits=None, first="", **options):
    program = _PROGRAM.format(limits=limits or {}, first=first)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    options["env"] = {**os.environ, "PYTHONUNBUFFERED": "", **options.get("env", {})}
    if limits:  # under a limit on size, Python 3.11 would store its bytecode cut short
        options["env"]["PYTHONDONTWRITEBYTECODE"] = "1"
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)], start_new_session=True, **options
    )


def finish(process, status=0):
    """Standard output and error, once the process and all that share its pipes have ended."""
    try:
        out, err = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, err
    assert "Traceback" not in err and "Exception" not in err, err
    return out, err


def wait_for(condition, *processes):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        for process in processes:
            assert process.poll() is None, "it ended too soon"
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def write_texts(folder, files, documents):
    """Files of raw text that all differ."""
    Path(folder).mkdir(exist_ok=True)
    for n in range(files):
        lines = (
            json.dumps({"id": f"{n}-{d}", "text": TEXTS[(7 * n + d) % len(TEXTS)]}) + "\n"
            for d in range(documents)
        )
        Path(folder, f"part{n}.jsonl").write_text("".join(lines))


def contents(folder):
    """The files that a user would see in a folder and below it."""
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    seen = (file for file in files if not any(part.startswith(".") for part in file.parts))
    return {file.as_posix(): Path(folder, file).read_bytes() for file in seen}


def leftovers(folder="."):
    walked = os.walk(folder)
    return [
        Path(at, name) for at, names, _ in walked for name in names if name.endswith(".partial")
    ]


def is_writing(folder="."):
    return any("new" in files for _, _, files in os.walk(folder))

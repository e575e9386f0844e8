"""A member that runs another program, and talks to it in JSON Lines.

The program reads one document on each line of its standard input and writes one line for each, in
the same order, with `spans`. It is started once, without a shell.
"""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, Queue
from typing import IO, Self

import orjson

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.digests import path_digest
from vermeil.errors import InputError, UsageError, VermeilError
from vermeil.formats import native
from vermeil.members.base import BatchMember
from vermeil.members.store import short_digest

GOLD = "{gold}"
_SCRIPT_SUFFIXES = (".py", ".pl", ".rb", ".r", ".sh", ".js")
_ONE_LINE_EACH = (
    'Write one line for each document, such as {"spans": []}, and messages to standard error.'
)
_MAX_LINE_BYTES = 1 << 29
_MAX_QUEUED_LINES = 1024
_MAX_MESSAGE_BYTES = 2000


class CommandMember(BatchMember):
    """Another program as a member.

    Args:
        line: The command line, in which `{gold}` stands for a file that holds the gold.
        timeout: The longest that the program may go without writing a line, in seconds.
    """

    batch_characters = 200_000

    def __init__(self, line: str, timeout: float = 3600):
        self.name, self.timeout = f"command:{line}", timeout
        try:
            words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
        except ValueError as error:
            raise UsageError(
                f"its command line cannot be read ({error}). Check the quotes."
            ) from error
        self.words = [os.path.expanduser(word) for word in words]  # noqa: PTH111
        program = shutil.which(self.words[0]) if words else None
        if program is None:
            remedy = "Give a program that is on the PATH, or the path of an executable file."
            raise InputError.at(line, None, "there is no such program", remedy)
        self.program, self.learns = program, GOLD in line

    def fingerprint(self) -> str:
        """Return a digest of the program, and of the files that its arguments name."""
        named = [part for word in self.words[1:] for part in (word, word.partition("=")[2])]
        files = [self.program, *filter(os.path.isfile, named)]
        scripts = [Path(file) for file in files if Path(file).suffix.lower() in _SCRIPT_SUFFIXES]
        if "-m" in self.words:
            scripts.append(Path("module.py"))  # Python looks in the working folder first
        files += sorted({str(path) for script in scripts for path in _source_beside(script)})
        stamps = [_file_stamps(Path(folder)) for folder in filter(os.path.isdir, named)]
        return short_digest(self.words, [path_digest(path) for path in files], *stamps)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        with tempfile.TemporaryDirectory(prefix="vermeil-") as name:
            folder = Path(name)
            gold = gold if self.learns else gold[:0]
            _write(folder / "gold.jsonl", [gold], gold)
            _write(folder / "text.jsonl", [batch.unannotated() for batch in batches], gold)
            arguments = [word.replace(GOLD, str(folder / "gold.jsonl")) for word in self.words[1:]]
            words, text = [self.program, *arguments], folder / "text.jsonl"
            with _RunningProgram(words, text, folder / "messages.txt", self.timeout) as program:
                done, total = 0, sum(map(len, batches))
                for batch in batches:
                    layer = _layer(program, batch, done, total)
                    done += len(batch)
                    if done == total and program.next_line():
                        cause = "it wrote more lines than there are documents"
                        raise program.failure(f"{cause}. {_ONE_LINE_EACH}")
                    yield layer


class _RunningProgram:
    """A running program whose output is read line by line, with a time limit for each line.

    Its input and its messages are files, so it may read and write in any order without deadlock.
    Leaving the `with` block ends the program, and whatever it started.
    """

    def __init__(self, words: list[str], given: Path, messages: Path, timeout: float):
        with given.open("rb") as stdin, messages.open("wb") as stderr:
            self._process = subprocess.Popen(
                words,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},  # On Windows it would not be.
            )
        self._messages, self._timeout = messages, timeout
        self._lines: Queue[bytes] = Queue()
        self._room, self._stopped = threading.Semaphore(_MAX_QUEUED_LINES), False
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped = True
        self._room.release()
        if self._process.returncode is None:
            if hasattr(os, "killpg"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            while not self._stopped and (line := output.readline(_MAX_LINE_BYTES)):
                if not line.isspace():
                    self._lines.put(line)
                    self._room.acquire()
        self._lines.put(b"")

    def next_line(self) -> bytes:
        """Return the next line that is not blank, or no bytes once the program has succeeded."""
        try:
            if line := self._lines.get(timeout=self._timeout):
                self._room.release()
            elif status := self._process.wait(self._timeout):
                raise self.failure(f"it exited with status {status}.")
        except (Empty, subprocess.TimeoutExpired):
            cause = f"it wrote nothing for {self._timeout:g} s."
            raise self.failure(f"{cause} Allow it longer with the option timeout.") from None
        return line

    def failure(self, what: str) -> VermeilError:
        with self._messages.open("rb") as stream:
            stream.seek(max(self._messages.stat().st_size - _MAX_MESSAGE_BYTES, 0))
            said = stream.read().decode(errors="replace").strip()
        return VermeilError(f"{what} Its last messages:\n{said}" if said else what)


def _source_beside(script: Path) -> Iterator[Path]:
    """Yield the files that a script can import from its own folder."""
    yield from script.parent.glob(f"*{script.suffix}")
    for package in script.parent.glob(f"*/__init__{script.suffix}"):
        yield from package.parent.rglob(f"*{script.suffix}")


def _file_stamps(folder: Path) -> list[tuple[str, int, int]]:
    """Return names, sizes and times, since a model's folder can be too large to read each run."""
    files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _write(path: Path, batches: Sequence[Corpus], gold: Corpus) -> None:
    """Write the documents with tokens and sentences, so that the program needs no tokeniser."""
    conventions = learn_conventions(gold)
    with path.open("wb") as stream:
        for batch in batches:
            tokens = segment(batch, conventions)
            table = batch.table_from_positions(
                tokens.start, tokens.end, tokens.given_pos(), batch.tokens.labels
            )
            stream.write(
                native.to_lines(replace(batch, tokens=table, sentences=tokens.sentence_table()))
            )


def _record(line: bytes, number: int, text: str, given_id: str) -> native.Record:
    def fault(cause: str, remedy: str) -> InputError:
        return InputError.at("its output", number, cause, remedy)

    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        record = None
    if type(record) is not dict or "spans" not in record:
        shown = line[:80].decode(errors="replace").strip()
        raise fault(f'{shown!r} is not a JSON object with "spans"', _ONE_LINE_EACH)
    if str(record.get("id", given_id)) != given_id or record.get("text", text) != text:
        cause = f"the id or the text is not that of document {given_id!r}"
        raise fault(cause, "Answer in the order of the input, and leave the text as it is.")
    return {"id": given_id, "text": text, "spans": record["spans"], "asked": record.get("asked")}


def _layer(program: _RunningProgram, batch: Corpus, done: int, total: int) -> Corpus:
    records = []
    documents = zip(batch.texts, batch.written_ids(), strict=True)
    for number, (text, given_id) in enumerate(documents, done + 1):
        if not (line := program.next_line()):
            raise program.failure(
                f"it ended after {number - 1:,} of {total:,} lines. {_ONE_LINE_EACH}"
            )
        records.append(_record(line, number, text, given_id))
    return native.from_records(records, {}, "its output")

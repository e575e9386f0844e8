"""A member that is another program, spoken to in JSON Lines.

The program reads one document on each line of its standard input and writes one line for each, in
the same order, with `spans`. It is started once, without a shell.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import orjson

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.tokens import learn_conventions, segment
from vermeil.errors import InputError, UsageError
from vermeil.formats import native
from vermeil.members.base import BatchMember
from vermeil.members.digests import content_digest, digest
from vermeil.members.program import Program

GOLD = "{gold}"
_SCRIPT_SUFFIXES = (".py", ".pl", ".rb", ".r", ".sh", ".js")
_ONE_LINE_EACH = (
    'Write one line for each document, such as {"spans": []}, and messages to standard error.'
)


class Command(BatchMember):
    """`{gold}` in `line` stands for a file that holds the gold. `timeout` is the longest that the
    program may go without writing a line, in seconds."""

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
        """Covers the program, and what each argument or its part after `=` names."""
        named = [part for word in self.words[1:] for part in (word, word.partition("=")[2])]
        files = [self.program, *filter(os.path.isfile, named)]
        scripts = [Path(file) for file in files if Path(file).suffix.lower() in _SCRIPT_SUFFIXES]
        if "-m" in self.words:
            scripts.append(Path("module.py"))  # Python looks in the working folder first
        files += sorted({str(path) for script in scripts for path in _source_beside(script)})
        stamps = [_file_stamps(Path(folder)) for folder in filter(os.path.isdir, named)]
        return digest(self.words, [content_digest(path) for path in files], *stamps)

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
            with Program(words, text, folder / "messages.txt", self.timeout) as program:
                done, total = 0, sum(map(len, batches))
                for batch in batches:
                    layer = _layer(program, batch, done, total)
                    done += len(batch)
                    if done == total and program.next_line():
                        cause = "it wrote more lines than there are documents"
                        raise program.failure(f"{cause}. {_ONE_LINE_EACH}")
                    yield layer


def _source_beside(script: Path) -> Iterator[Path]:
    """The files that a script can import from its own folder."""
    yield from script.parent.glob(f"*{script.suffix}")
    for package in script.parent.glob(f"*/__init__{script.suffix}"):
        yield from package.parent.rglob(f"*{script.suffix}")


def _file_stamps(folder: Path) -> list[tuple[str, int, int]]:
    """Names, sizes and times, since a model's folder can be too large to read at every run."""
    files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _write(path: Path, batches: Sequence[Corpus], gold: Corpus) -> None:
    """With tokens and sentences, so that the program needs no tokeniser."""
    conventions = learn_conventions(gold)
    with path.open("wb") as stream:
        for batch in batches:
            tokens = segment(batch, conventions)
            table = batch.table_at(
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


def _layer(program: Program, batch: Corpus, done: int, total: int) -> Corpus:
    records = []
    documents = zip(batch.texts, batch.written_ids(), strict=True)
    for number, (text, given_id) in enumerate(documents, done + 1):
        if not (line := program.next_line()):
            raise program.failure(
                f"it ended after {number - 1:,} of {total:,} lines. {_ONE_LINE_EACH}"
            )
        records.append(_record(line, number, text, given_id))
    return native.from_records(records, {}, "its output")

"""An input file as readers see it: decompressed bytes, decoded text, and a place for errors."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

from vermeil.errors import InputError, is_out_of_room
from vermeil.feedback import log
from vermeil.files import decoding
from vermeil.files.decoding import Decoding
from vermeil.files.limits import MAX_LINE_CHARACTERS, MAX_WHOLE_FILE_SIZE
from vermeil.files.notes import DataNotes
from vermeil.files.output import name_in_errors
from vermeil.files.staging import StagingFolder
from vermeil.settings.files import ReadOptions

BLOCK_CHARACTERS = 1 << 20
_HEAD_CHARACTERS = 1 << 17  # how much text format detection sees
_MAGIC_BYTES = 512
_FIRST_READ_BYTES = 1 << 15
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# What a parser raises when a file lacks a field or has a value of the wrong type.
_SHAPE_ERRORS: tuple[type[Exception], ...] = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class ProjectFile(NamedTuple):
    """What an annotation tool's project says about one of its files."""

    document: str
    annotator: str | None  # None for a document that nobody annotated
    is_finished: bool


class Source:
    """An input file, which can be read from its start any number of times.

    Standard input and pipes are first copied to disk. The start of the file is buffered, so
    detecting the format and the encoding shares its reads, and a small file is not opened again.

    Attributes:
        name: What the user called the file. Messages use it.
        stored: Where its bytes are: `path`, or the copy of a pipe.
        root: The folder that the user named, if the file was found in one.
        format: The name of its format, once that has been identified.
        notes: What happened to its data.
        asked_labels: The labels that it speaks for, if other files show that it lacks some.
        superseded: The ids and versions of its records that other input revises or deletes.
        project_file: Its document and annotator, if it is part of an exported project.
    """

    def __init__(
        self, name: str | os.PathLike[str], reading: ReadOptions, root: Path | None = None
    ):
        self.name = "standard input" if name == "-" else os.fspath(name)
        self.path = Path(name)
        self.reading = reading
        self.root = root
        self.format: str | None = None
        self.notes = DataNotes()
        self.asked_labels: list[str] | None = None
        self.superseded: frozenset[str] = frozenset()
        self.project_file: ProjectFile | None = None
        # These keep a temporary folder alive: the unpacked archive, or the copy of a pipe.
        self.archive: object = None
        self.spool: StagingFolder | None = None
        self._open_file: IO[bytes] | None = None
        self._buffer = b""
        self._is_fully_buffered = False
        self._has_logged_guess = False
        if name != "-" and not self.path.exists():
            raise InputError.at(name, None, "there is no such file or folder", "Check the path.")
        self.stored = self.path if name != "-" and self.path.is_file() else self._spool(name == "-")

    def _spool(self, from_stdin: bool) -> Path:
        self.spool = StagingFolder.temporary()
        copy = self.spool.folder / "copy"
        with name_in_errors(self.spool.folder.parent), copy.open("wb") as target:
            shutil.copyfileobj(sys.stdin.buffer if from_stdin else self.path.open("rb"), target)
        return copy

    @cached_property
    def suffix(self) -> str:
        """The extension in lower case, looking past `.gz`."""
        return file_suffix(self.path)

    @property
    def is_compressed(self) -> bool:
        """Whether the name ends in `.gz`, `.bz2` or `.xz`."""
        return bool(_COMPRESSED_SUFFIX.search(self.path.name))

    @property
    def stem(self) -> str:
        """The name without its extension, relative to the folder that it was found in."""
        relative = self.path.relative_to(self.root).as_posix() if self.root else self.path.name
        relative = _COMPRESSED_SUFFIX.sub("", relative)
        return os.fsencode(relative[: len(relative) - len(self.suffix)]).decode(errors="replace")

    def paths_read(self) -> list[Path]:
        """Return the stored file, and the other of its pair if it is half of a brat document."""
        other_suffix = {".ann": ".txt", ".txt": ".ann"}.get(self.suffix)
        if other_suffix and (other := sibling(self.path, other_suffix)).is_file():
            return [self.stored, other]
        return [self.stored]

    def location(self, line: int | None = None) -> str:
        """Return the file and line as messages give them."""
        return f"{self.name}, line {line}" if line else self.name

    def error(self, line: int | None, cause: str, remedy: str) -> InputError:
        return InputError.at(self.name, line, cause, remedy)

    def too_long(self, line: int | None, what: str, limit: int) -> InputError:
        return self.error(line, f"{what} is longer than {limit:,} characters", "Divide it.")

    def note(self, message: str, noun: str, count: int = 1, line: int | None = None) -> None:
        """Count something that happened to the data, as `DataNotes.add` does."""
        self.notes.add(message, noun, count, self.location(line))

    @contextmanager
    def expecting(
        self, what: str, line: int | None = None, also: tuple[type[Exception], ...] = ()
    ) -> Iterator[None]:
        """Turn a parser's exceptions into an error that says that the file is not valid `what`."""
        try:
            yield
        except _SHAPE_ERRORS + also as error:
            if is_out_of_room(error):
                raise
            detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
            remedy = "Correct it, or name its real format with `from_format=...`."
            raise self.error(line, f"this is not valid {what} ({detail})", remedy) from error

    @property
    def position(self) -> int:
        """How far into the stored file the reader is, or 0 if the file is not open."""
        return self._open_file.tell() if self._open_file and not self._open_file.closed else 0

    @contextmanager
    def _reading_from(self, raw: IO[bytes]) -> Iterator[None]:
        before, self._open_file = self._open_file, raw
        try:
            yield
        finally:
            self._open_file = before

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the decompressed bytes."""
        if self._is_fully_buffered:
            yield io.BytesIO(self._buffer)
            return
        with self.stored.open("rb") as raw, self._reading_from(raw):
            magic = raw.peek(10)[:10]
            opener = next((f for mark, f in _DECOMPRESSORS.items() if re.match(mark, magic)), None)
            if opener is None:
                yield raw
                return
            try:
                yield opener(raw)
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if is_out_of_room(error):
                    raise
                cause = f"the compressed data is cut short or damaged ({error})"
                raise self.error(None, cause, "Copy or download the file again.") from error

    def _first_bytes(self, size: int) -> bytes:
        if len(self._buffer) < size and not self._is_fully_buffered:
            wanted = max(size, _FIRST_READ_BYTES)
            with self.binary() as stream:
                self._buffer = stream.read(wanted)
            self._is_fully_buffered = len(self._buffer) < wanted
        return self._buffer[:size]

    def release_buffer(self) -> None:
        """Free the buffered start of the file, since a folder can hold a million sources."""
        self._buffer, self._is_fully_buffered = b"", False
        self.__dict__.pop("head", None)

    @property
    def magic(self) -> bytes:
        """The first bytes, by which binary formats are recognised."""
        return self._first_bytes(_MAGIC_BYTES)

    @cached_property
    def decoding(self) -> Decoding:
        """How the bytes become text. This is worked out once."""
        if named := self.reading.get("encoding"):
            with self.binary() as stream:
                return decoding.apply_named_encoding(stream, named)
        found = decoding.detect_encoding(self._first_bytes(decoding.SAMPLE_BYTES))
        if found is None:
            remedy = "Name its format with `from_format=...`, or its encoding with `encoding=...`."
            raise self.error(None, "this does not look like a text file", remedy)
        return found

    def require_unicode(self, format_name: str) -> None:
        """Refuse a guessed encoding, for a format whose specification requires Unicode."""
        if self.decoding.is_guess:
            raise self._undecodable("utf-8", f", which {format_name} must be")

    def note_guessed_encoding(self) -> None:
        """Count a guessed encoding for a file of a folder. Other files log theirs when opened."""
        if self.root and "decoding" in vars(self) and self.decoding.is_guess:
            self.note(self._guess_message, "file")

    @property
    def _guess_message(self) -> str:
        return f"Took {{}} to be in {self.decoding.encoding}; `encoding=...` names another"

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIO]:
        """Open the decoded text. Pass `newline=""` to keep line ends as they are stored."""
        with self.binary() as stream, self._decode(stream, newline) as text:
            yield text

    @contextmanager
    def _decode(self, stream: IO[bytes], newline: str | None = None) -> Iterator[TextIO]:
        encoding = self.decoding.encoding
        if not self.decoding.is_sure:
            detail = f", and too little shows which encoding it is in (perhaps {encoding})"
            raise self._undecodable("utf-8", detail)
        if self.decoding.is_guess and not (self.root or self._has_logged_guess):
            self._has_logged_guess = True
            log.warning(self._guess_message.format(self.name) + ".")
        try:
            yield io.TextIOWrapper(stream, encoding, self.decoding.errors, newline)
        except UnicodeError as error:
            raise self._undecodable(encoding) from error

    def _undecodable(self, encoding: str, detail: str = "") -> InputError:
        with self.binary() as stream:
            line = decoding.first_invalid_line(stream, encoding)
        remedy = 'Save it as UTF-8, or name its encoding, as in `encoding="windows-1252"`.'
        name = encoding.removesuffix("-sig").upper()
        return self.error(line, f"the text is not valid {name}{detail}", remedy)

    def whole_text(self, limit: int = MAX_WHOLE_FILE_SIZE) -> str:
        """Return all the text, with its line ends as they are stored."""
        pieces: list[str] = []
        with self.text(newline="") as stream:
            while piece := stream.read(BLOCK_CHARACTERS):
                pieces.append(piece)
                if (len(pieces) - 1) * BLOCK_CHARACTERS + len(piece) > limit:
                    raise self.too_long(None, "the file", limit)
        return "".join(pieces)

    @cached_property
    def head(self) -> str:
        """The start of the text, for recognising its format. The last line may be cut short."""
        with self._decode(io.BytesIO(self._first_bytes(decoding.SAMPLE_BYTES))) as stream:
            return stream.read(_HEAD_CHARACTERS)

    def head_lines(self) -> list[str]:
        """Return the complete lines of `head`."""
        lines = self.head.split("\n")
        return lines[:-1] if len(self.head) == _HEAD_CHARACTERS and len(lines) > 1 else lines

    def blocks(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Yield runs of whole lines, each with its first line's number and a final line end."""
        line = 1
        with self.text(newline) as stream:
            while block := stream.read(BLOCK_CHARACTERS):
                rest = stream.readline(MAX_LINE_CHARACTERS)
                if len(rest) == MAX_LINE_CHARACTERS:
                    raise self.too_long(line + block.count("\n"), "the line", MAX_LINE_CHARACTERS)
                block += rest
                yield line, block if block.endswith(("\n", "\r")) else block + "\n"
                line += block.count("\n")

    def line_batches(self) -> Iterator[tuple[int, list[str]]]:
        """Yield what `blocks` does as lists of lines, each with its line end if it has one.

        This is quicker for long lines, since one emoji does not widen a whole block in memory.
        """
        first, size, lines = 1, 0, list[str]()
        with self.text() as stream:
            for line in iter(partial(stream.readline, MAX_LINE_CHARACTERS), ""):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise self.too_long(first + len(lines), "the line", MAX_LINE_CHARACTERS)
                lines.append(line)
                if (size := size + len(line)) >= BLOCK_CHARACTERS:
                    yield first, lines
                    first, size, lines = first + len(lines), 0, []
        if lines:
            yield first, lines

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, and without its line end."""
        for first, block in self.blocks():
            yield from enumerate(block[:-1].split("\n"), first)

    def contains(self, pattern: str) -> bool:
        """Return whether a short regular expression matches anywhere in the text."""
        with self.text() as stream:
            window = ""
            while piece := stream.read(_HEAD_CHARACTERS):
                window = window[-200:] + piece  # the overlap finds a match that spans two reads
                if re.search(pattern, window):
                    return True
        return False


# A function like `map`, which may work on other cores or machines.
Mapper = Callable[[Callable[[Source], Any], Iterable[Source]], Iterable[Any]]


def sibling(path: Path, suffix: str) -> Path:
    """Return the file of the same name with another extension, in either letter case."""
    capitals = path.with_suffix(suffix.upper())
    return capitals if capitals.is_file() else path.with_suffix(suffix)


def file_suffix(path: Path) -> str:
    """Return the extension in lower case, looking past `.gz`, `.bz2` and `.xz`."""
    return Path(_COMPRESSED_SUFFIX.sub("", path.name.lower())).suffix

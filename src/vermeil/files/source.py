"""An input file: its bytes whether or not it is compressed, and its text."""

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
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TextIO

from vermeil.errors import InputError, is_out_of_room
from vermeil.feedback import log
from vermeil.files import decoding
from vermeil.files.decoding import Decoding
from vermeil.files.limits import LARGEST_WHOLE_FILE, LONGEST_LINE
from vermeil.files.notes import DataNotes
from vermeil.files.output import errors_naming
from vermeil.files.staging import StagingFolder
from vermeil.formats.shared.standoff import SpanResolver
from vermeil.settings.files import ReadOptions

BLOCK_CHARACTERS = 1 << 20
_HEAD_CHARACTERS = 1 << 17
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
# What a parser trips over when a file has the wrong shape.
_SHAPE_ERRORS: tuple[type[Exception], ...] = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
)


class Source:
    """`name` is what the user called it. Standard input and pipes are first copied to disk, so
    that a source can be opened more than once."""

    def __init__(
        self, name: str | os.PathLike[str], reading: ReadOptions, root: Path | None = None
    ):
        self.name = "standard input" if name == "-" else os.fspath(name)
        self.path = Path(name)
        self.reading = reading
        self.root = root  # the folder that it was found in, if the user named a folder
        self.archive: object = None  # keeps the unpacked folder alive, if it came from an archive
        self.spool: StagingFolder | None = None  # likewise the copy, if it came from a pipe
        self.format: str | None = None  # once known
        self.tally = DataNotes()
        self._is_announced = False
        self.asked_labels: list[str] | None = None  # set if other files show that it lacks a label
        self.superseded: frozenset[str] = frozenset()  # ids that later input revises or deletes
        if name != "-" and not self.path.exists():
            raise InputError.at(name, None, "there is no such file or folder", "Check the path.")
        self.stored = self.path if name != "-" and self.path.is_file() else self._spool(name == "-")

    def _spool(self, from_stdin: bool) -> Path:
        self.spool = StagingFolder.temporary()
        copy = self.spool.folder / "copy"
        with errors_naming(self.spool.folder.parent), copy.open("wb") as target:
            shutil.copyfileobj(sys.stdin.buffer if from_stdin else self.path.open("rb"), target)
        return copy

    @cached_property
    def suffix(self) -> str:
        """The extension in lower case, looking past `.gz`."""
        return suffix_of(self.path)

    @property
    def stem(self) -> str:
        """The name without its extension, relative to the folder that it was found in."""
        relative = self.path.relative_to(self.root).as_posix() if self.root else self.path.name
        relative = _COMPRESSED_SUFFIX.sub("", relative)
        return os.fsencode(relative[: len(relative) - len(self.suffix)]).decode(errors="replace")

    def error(self, line: int | None, cause: str, remedy: str) -> InputError:
        return InputError.at(self.name, line, cause, remedy)

    def note(self, message: str, noun: str, count: int = 1, line: int | None = None) -> None:
        self.tally.add(message, noun, count, f"{self.name}, line {line}" if line else self.name)

    def placing(self, line: int | None = None) -> SpanResolver:
        where = f"{self.name}, line {line}" if line else self.name
        return SpanResolver(where, self.reading, self.tally)

    @contextmanager
    def expecting(
        self, what: str, line: int | None = None, also: tuple[type[Exception], ...] = ()
    ) -> Iterator[None]:
        """Blame the file for missing fields and values of the wrong type."""
        try:
            yield
        except _SHAPE_ERRORS + also as error:
            if is_out_of_room(error):
                raise
            detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
            remedy = "Correct it, or name its real format with --from."
            raise self.error(line, f"this is not valid {what} ({detail})", remedy) from error

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self.stored.open("rb") as raw:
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

    @cached_property
    def magic(self) -> bytes:
        with self.binary() as stream:
            return stream.read(512)

    @cached_property
    def decoding(self) -> Decoding:
        with self.binary() as stream:
            named = self.reading.get("encoding")
            found = decoding.named(stream, named) if named else decoding.detected(stream)
        if found is None:
            remedy = "Name its format with --from, or its encoding with --encoding."
            raise self.error(None, "this does not look like a text file", remedy)
        return found

    def require_unicode(self, format_name: str) -> None:
        """Refuse to guess at a format that is Unicode by its specification."""
        if self.decoding.is_guess:
            raise self._undecodable("utf-8", f", which {format_name} must be")

    def note_guessed_encoding(self) -> None:
        """The files of a folder share one message. Any other file has its own, when it is read."""
        if self.root and "decoding" in vars(self) and self.decoding.is_guess:
            self.note(self._guess, "file")

    @property
    def _guess(self) -> str:
        return f"Took {{}} to be in {self.decoding.encoding}; --encoding names another"

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIO]:
        """The decoded text. Pass `newline=""` where offsets count line ends as they are stored."""
        how = self.decoding
        if not how.is_sure:
            doubt = f", and too little shows which encoding it is in (perhaps {how.encoding})"
            raise self._undecodable("utf-8", doubt)
        if how.is_guess and not (self.root or self._is_announced):
            self._is_announced = True
            log.warning(self._guess.format(self.name) + ".")
        with self.binary() as stream:
            try:
                yield io.TextIOWrapper(stream, how.encoding, how.errors, newline)
            except UnicodeError as error:
                raise self._undecodable(how.encoding) from error

    def _undecodable(self, encoding: str, detail: str = "") -> InputError:
        with self.binary() as stream:
            line = decoding.first_stray_line(stream, encoding)
        remedy = "Save it as UTF-8, or name its encoding, as in --encoding windows-1252."
        name = encoding.removesuffix("-sig").upper()
        return self.error(line, f"the text is not valid {name}{detail}", remedy)

    def whole_text(self, limit: int = LARGEST_WHOLE_FILE) -> str:
        """All the text, with its line ends as they are stored."""
        pieces: list[str] = []
        with self.text(newline="") as stream:
            while piece := stream.read(BLOCK_CHARACTERS):
                pieces.append(piece)
                if (len(pieces) - 1) * BLOCK_CHARACTERS + len(piece) > limit:
                    raise self.too_long(None, "the file", limit)
        return "".join(pieces)

    def too_long(self, line: int | None, what: str, limit: int) -> InputError:
        return self.error(line, f"{what} is longer than {limit:,} characters", "Divide it.")

    @cached_property
    def head(self) -> str:
        """The start of the text, for recognising its format. The last line may be cut short."""
        with self.text() as stream:
            return stream.read(_HEAD_CHARACTERS)

    def head_lines(self) -> list[str]:
        lines = self.head.split("\n")
        return lines[:-1] if len(self.head) == _HEAD_CHARACTERS and len(lines) > 1 else lines

    def forget_head(self) -> None:
        """A folder can hold a million sources, which must not each keep their text."""
        for name in ("head", "magic"):
            self.__dict__.pop(name, None)

    def blocks(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with its first line's number and ending in a line feed."""
        line = 1
        with self.text(newline) as stream:
            while block := stream.read(BLOCK_CHARACTERS):
                rest = stream.readline(LONGEST_LINE)
                if len(rest) == LONGEST_LINE:
                    raise self.too_long(line + block.count("\n"), "the line", LONGEST_LINE)
                block += rest
                yield line, block if block.endswith(("\n", "\r")) else block + "\n"
                line += block.count("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, and without its line end."""
        for first, block in self.blocks():
            yield from enumerate(block[:-1].split("\n"), first)

    def contains(self, pattern: str) -> bool:
        """Whether a short regular expression matches anywhere in the text."""
        with self.text() as stream:
            window = ""
            while piece := stream.read(_HEAD_CHARACTERS):
                window = window[-200:] + piece
                if re.search(pattern, window):
                    return True
        return False


# Like `map`, and perhaps on other cores or machines.
Mapper = Callable[[Callable[[Source], Any], Iterable[Source]], Iterable[Any]]


def sibling(path: Path, suffix: str) -> Path:
    """The file of the same name with another extension, in either letter case."""
    capitals = path.with_suffix(suffix.upper())
    return capitals if capitals.is_file() else path.with_suffix(suffix)


def suffix_of(path: Path) -> str:
    return Path(_COMPRESSED_SUFFIX.sub("", path.name.lower())).suffix

"""Finding the encoding of a file. Unicode is recognised; chardet guesses the older encodings."""

import codecs
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from vermeil.errors import UsageError

SAMPLE_BYTES = 1 << 22  # how much of a file detection sees
_MAX_RUNS = 5000  # of bytes outside ASCII, which is plenty to recognise UTF-8
_ASCII_TO_SPACES = bytes.maketrans(bytes(range(128)), b" " * 128)
_WESTERN = "windows-1252"
_MIN_CONFIDENCE = 0.2  # chardet's own threshold
_MIN_LEAD = 1.25  # times the confidence of the best encoding that gives other text
_INVALID_BYTE = re.compile("[\udc80-\udcff]")  # as the "surrogateescape" handler reads one


@dataclass(frozen=True)
class Decoding:
    """The arguments for `io.TextIOWrapper`, and how far they can be trusted."""

    encoding: str
    errors: str = "strict"
    is_guess: bool = False
    is_sure: bool = True


def apply_named_encoding(stream: IO[bytes], encoding: str) -> Decoding:
    """Return how to decode a file for which the user named an encoding.

    That encoding applies only to the files, or the bytes of a UTF-8 file, that are not Unicode.
    """
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise UsageError(f"`encoding=...`: {error}. Try utf-8 or windows-1252.") from error
    sample = b""
    for sample in iter(partial(stream.read, SAMPLE_BYTES), b""):
        if not sample.isascii():
            break
    # Control characters give away UTF-16 and ISO-2022, whose bytes may all be ASCII.
    is_plain = not (sample.isascii() and re.search(rb"[\0-\x08\x1b]", sample))
    found = detect_encoding(sample) if is_plain else None
    if found is None or found.is_guess:
        return Decoding(encoding)
    if not found.encoding.startswith("utf-8"):
        return found

    def decode_invalid_bytes(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        return error.object[error.start : error.end].decode(encoding), error.end

    codecs.register_error(f"vermeil-{encoding}", decode_invalid_bytes)
    return Decoding(found.encoding, f"vermeil-{encoding}")


def detect_encoding(sample: bytes) -> Decoding | None:
    """Return how to decode a file that starts with `sample`, or None if it is not text."""
    # Zeros and escapes give away binary files, UTF-16 and ISO-2022.
    if b"\0" not in sample and b"\x1b" not in sample and _is_mostly_utf8(sample):
        return Decoding("utf-8-sig" if sample.startswith(codecs.BOM_UTF8) else "utf-8")
    import chardet  # late, since it takes a tenth of a short run

    best, *others = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=SAMPLE_BYTES,
        prefer_superset=True,
    )
    if best["encoding"] is None:
        return None if b"\0" in sample else Decoding("utf-8")
    encoding = best["encoding"].lower()
    if encoding.startswith("utf"):
        return Decoding(encoding)
    if not encoding.startswith("iso-2022") and _is_mostly_utf8(sample):
        return Decoding("utf-8")
    text = sample.decode(encoding, "replace")
    alternatives = (
        o for o in others if sample.decode(o["encoding"] or encoding, "replace") != text
    )
    # Confidence is low for every short file, and most old files are Western.
    is_sure = best["confidence"] >= _MIN_CONFIDENCE or (
        text == sample.decode(_WESTERN, "replace")
        and best["confidence"] >= _MIN_LEAD * next((r["confidence"] for r in alternatives), 0)
    )
    return Decoding(encoding, is_guess=True, is_sure=is_sure)


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether half of the characters outside ASCII, or a third of their runs, are UTF-8.

    chardet rules UTF-8 out at the first invalid byte, and any other encoding garbles the rest.
    """
    if sample.isascii():
        return True
    found = sample.translate(_ASCII_TO_SPACES).split(maxsplit=_MAX_RUNS)[:_MAX_RUNS]
    runs = [run.decode("utf-8", "surrogateescape") for run in found]
    invalid = [len(_INVALID_BYTE.findall(run)) for run in runs]
    return 2 * sum(invalid) <= sum(map(len, runs)) or 3 * invalid.count(0) >= len(runs)


def first_invalid_line(stream: IO[bytes], encoding: str) -> int | None:
    """Return the first line that is not valid in `encoding`, or None if that cannot be found."""
    text, line = io.TextIOWrapper(stream, encoding, "surrogateescape"), 1
    with suppress(UnicodeError):
        while block := text.read(SAMPLE_BYTES):
            if invalid := _INVALID_BYTE.search(block):
                return line + block.count("\n", 0, invalid.start())
            line += block.count("\n")
    return None

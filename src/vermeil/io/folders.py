"""The files to read in a folder or an archive."""

import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from typing import IO

from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.files.limits import MOST_ARCHIVE_MEMBERS, most_unpacked
from vermeil.files.output import PathName, errors_naming
from vermeil.files.pending import refuse_unfinished
from vermeil.files.provenance import RECORDS, is_within, running
from vermeil.files.source import Source, sibling
from vermeil.files.staging import StagingFolder
from vermeil.formats.registry import FORMATS, format_named
from vermeil.io.detection import UnknownXml, detect, is_archive
from vermeil.settings.files import ReadOptions

_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|copying|changelog|notice)(\.\w+)?|dataset_(info|dict)\.json|state\.json"
    r"|.*\.(conf|dtd|xsd|css|key|ini|db|py|sh|pdf|png|jpe?g|docx?|html?)",
    re.IGNORECASE,
)
# Hidden files, other programs' leftovers, and the work that `silver` stores for its members.
_IGNORED = re.compile(r"\.|~\$|__MACOSX|(layer|model)-[0-9a-f]{24}$")
_ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
)
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
_KNOWN_SUFFIXES = {*_TEXT_SUFFIXES, *(s for f in FORMATS.values() for s in f.suffixes)}


def sources_at(name: PathName, reading: ReadOptions) -> list[Source]:
    """The file, or the corpus files in the folder or archive, in order of name."""
    if name != "-" and Path(name).is_dir():
        return _corpus_files(os.fspath(name), _files_below(Path(name), reading))
    source = Source(name, reading)
    return _corpus_files(source.name, _unpacked(source)) if is_archive(source) else [source]


def is_companion(path: Path) -> bool:
    """Whether the file is read along with another: brat's text, or a UIMA type system."""
    return path.name.lower().endswith("typesystem.xml") or (
        path.suffix.lower() == ".txt" and sibling(path, ".ann").is_file()
    )


def _files_below(root: Path, reading: ReadOptions) -> list[Source]:
    paths: list[Path] = []
    for parent, folders, files in os.walk(root):
        if RECORDS in folders:
            refuse_unfinished(Path(parent), root)
        folders[:] = filterfalse(_IGNORED.match, folders)
        paths += (Path(parent, name) for name in filterfalse(_IGNORED.match, files))
    earlier = running.get().left_out_of(root)
    return [
        Source(path, reading, root)
        for path in sorted(paths)
        if path.is_file() and not is_within(path, earlier)
    ]


def _corpus_files(name: str, found: list[Source]) -> list[Source]:
    if not found:
        raise InputError.at(name, None, "it holds no files", "Check the path.")
    named = found[0].reading.get("from_format")
    if not named or format_named(named).per_document:
        found = [source for source in found if not is_companion(source.path)]
    wanted = [source for source in found if not _PAPERWORK.fullmatch(source.path.name)]
    if named:
        suffixes = format_named(named).suffixes + (".txt",) * (named.lower() == "brat")
        wanted = [source for source in wanted if source.suffix in suffixes] or wanted or found
    else:
        wanted = [source for source in wanted if _is_corpus(source)]
    if not wanted:
        remedy = "If each file is a text, give --from text."
        raise InputError.at(name, None, "it holds no file in a format that Vermeil knows", remedy)
    kept = set(wanted)
    if others := [source.stem + source.suffix for source in found if source not in kept]:
        examples = ", ".join(others[:3]) + ", ..." * (len(others) > 3)
        log.warning(f"{name}: passed over {count_noun(len(others), 'other file')} ({examples}).")
    return wanted


def _is_corpus(source: Source) -> bool:
    """Files with a telling extension are read, and their faults are errors. Others are sniffed."""
    if source.suffix in _KNOWN_SUFFIXES - {"", ".xml"}:
        return True
    try:
        source.format = detect(source)
    except InputError as error:
        is_damaged = source.suffix == ".xml" or source.path.suffix.lower() in (".gz", ".bz2", ".xz")
        if is_damaged and not isinstance(error, UnknownXml) and source.suffix != ".tar":
            raise
        return False
    finally:
        source.forget_head()
    return source.format != "text" or source.suffix in _TEXT_SUFFIXES


def _unpack(archive: Source, root: Path) -> None:
    room = limit = most_unpacked(archive.stored.stat().st_size)
    for number, (name, size, stream) in enumerate(_members(archive)):
        room -= size
        if room < 0 or number == MOST_ARCHIVE_MEMBERS:
            cause = f"it unpacks to more than {limit:,} bytes or {MOST_ARCHIVE_MEMBERS:,} files"
            raise archive.error(None, cause, "If that is right, unpack it and name the folder.")
        parts = PurePosixPath(name.replace("\\", "/")).parts
        target = root.joinpath(*(p.replace(":", "_") for p in parts if p.strip("./")))
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)


def _unpacked(archive: Source) -> list[Source]:
    folder = StagingFolder.temporary()
    root = folder.folder / "unpacked"
    root.mkdir()
    with (
        errors_naming(folder.folder.parent),
        archive.expecting("archive data", also=_ARCHIVE_ERRORS),
    ):
        _unpack(archive, root)
    while len(entries := list(root.iterdir())) == 1 and entries[0].is_dir():
        root = entries[0]
    sources = _files_below(root, archive.reading)
    for source in sources:
        source.name = f"{archive.name}/{source.path.relative_to(root).as_posix()}"
        source.archive = folder
    return sources


def _members(archive: Source) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The name, size and content of each plain file. Links are never followed."""
    if archive.magic.startswith(b"PK"):
        with zipfile.ZipFile(archive.stored) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with archive.binary() as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, member.size, content

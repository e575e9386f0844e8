"""Listing the files in a folder or an archive, and choosing those that hold the corpus."""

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
from vermeil.files.invocation import current_invocation, is_within
from vermeil.files.limits import MAX_ARCHIVE_MEMBERS, max_unpacked_bytes
from vermeil.files.output import name_in_errors
from vermeil.files.provenance import RECORDS_FOLDER, PendingShards
from vermeil.files.source import Source, sibling
from vermeil.files.staging import StagingFolder
from vermeil.formats.registry import FORMATS, canonical_name
from vermeil.io.detection import UnknownXmlError, identify
from vermeil.io.inception import select_project_files
from vermeil.settings.files import ReadOptions

# Documentation, settings, code and images that are often distributed with a corpus.
_NOT_CORPUS_FILE = re.compile(
    r"(readme|licen[cs]e|copying|changelog|notice)(\.\w+)?|dataset_(info|dict)\.json|state\.json"
    r"|.*\.(conf|dtd|xsd|css|key|ini|db|py|sh|pdf|png|jpe?g|doc)",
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


def is_companion(path: Path) -> bool:
    """Return whether the file is read along with another: brat's text, or a UIMA type system."""
    return path.name.lower().endswith("typesystem.xml") or (
        path.suffix.lower() == ".txt" and sibling(path, ".ann").is_file()
    )


def list_folder(root: Path, reading: ReadOptions) -> list[Source]:
    """Return the visible files below `root`, without the running command's own outputs."""
    paths: list[Path] = []
    for parent, folders, files in os.walk(root):
        if RECORDS_FOLDER in folders:
            PendingShards(Path(parent)).require_finished(root)
        folders[:] = filterfalse(_IGNORED.match, folders)
        paths += (Path(parent, name) for name in filterfalse(_IGNORED.match, files))
    own_outputs = current_invocation.get().own_outputs(root)
    return [
        Source(path, reading, root)
        for path in sorted(paths)
        if path.is_file() and not is_within(path, own_outputs)
    ]


def list_archive(archive: Source) -> list[Source]:
    """Unpack the archive into a temporary folder, and return its files."""
    staging = StagingFolder.temporary()
    root = staging.folder / "unpacked"
    root.mkdir()
    with (
        name_in_errors(staging.folder.parent),
        archive.expecting("archive data", also=_ARCHIVE_ERRORS),
    ):
        _unpack(archive, root)
    while len(entries := list(root.iterdir())) == 1 and entries[0].is_dir():
        root = entries[0]
    sources = list_folder(root, archive.reading)
    for source in sources:
        source.name = f"{archive.name}/{source.path.relative_to(root).as_posix()}"
        source.archive = staging
    return sources


def select_corpus_files(name: str, files: list[Source]) -> list[Source]:
    """Return the corpus files among those of the folder or archive `name`, and log the others."""
    if not files:
        raise InputError.at(name, None, "it holds no files", "Check the path.")
    in_project, files = select_project_files(name, files, list_archive)
    return in_project + _select_other_files(name, files, bool(in_project)) if files else in_project


def _select_other_files(name: str, files: list[Source], may_be_none: bool) -> list[Source]:
    given_format = files[0].reading.get("from_format")
    format = FORMATS[canonical_name(given_format)] if given_format else None
    if format is None or format.per_document:
        files = [source for source in files if not is_companion(source.path)]
    selected = [source for source in files if not _NOT_CORPUS_FILE.fullmatch(source.path.name)]
    if format is None:
        selected = _without_guidelines([source for source in selected if _is_corpus_file(source)])
    else:
        suffixes = (*format.suffixes, ".txt") if format is FORMATS["brat"] else format.suffixes
        selected = [source for source in selected if source.suffix in suffixes] or selected or files
    if not selected and not may_be_none:
        remedy = 'If each file is a text, give `from_format="text"`.'
        raise InputError.at(name, None, "it holds no file in a format that Vermeil knows", remedy)
    kept = set(selected)
    if others := [source.stem + source.suffix for source in files if source not in kept]:
        examples = ", ".join(others if len(others) <= 3 else [*others[:3], "..."])
        log.warning(f"{name}: passed over {count_noun(len(others), 'other file')} ({examples}).")
    return selected


def _without_guidelines(files: list[Source]) -> list[Source]:
    """Leave out pages and Word files if they lie beside a corpus, and not only among other texts."""
    suffixes = (*FORMATS["html"].suffixes, *FORMATS["docx"].suffixes)
    others = [source for source in files if source.suffix not in suffixes]
    if len(others) < len(files):
        for source in others:
            name = identify(source)
            source.release_buffer()
            if name not in ("text", "html", "jats"):
                return others
    return files


def _is_corpus_file(source: Source) -> bool:
    """A file with a known extension is always read. Any other is judged by its content."""
    if source.suffix in _KNOWN_SUFFIXES - {"", ".xml"}:
        return True
    try:
        return identify(source) != "text" or source.suffix in _TEXT_SUFFIXES
    except UnknownXmlError:
        return False
    except InputError:
        # Damaged XML or compressed data is probably part of the corpus, so it is an error.
        if source.suffix == ".xml" or (source.is_compressed and source.suffix != ".tar"):
            raise
        return False
    finally:
        source.release_buffer()


def _unpack(archive: Source, root: Path) -> None:
    room = limit = max_unpacked_bytes(archive.stored.stat().st_size)
    for number, (name, size, stream) in enumerate(_members(archive)):
        room -= size
        if room < 0 or number == MAX_ARCHIVE_MEMBERS:
            cause = f"it unpacks to more than {limit:,} bytes or {MAX_ARCHIVE_MEMBERS:,} files"
            raise archive.error(None, cause, "If that is right, unpack it and name the folder.")
        # Without "..", "/" and drive letters, no member can be written outside `root`.
        parts = PurePosixPath(name.replace("\\", "/")).parts
        target = root.joinpath(*(part.replace(":", "_") for part in parts if part.strip("./")))
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)


def _members(archive: Source) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Yield the name, size and content of each plain file. Links are never followed."""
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

"""Where a stream's output goes, and where it may not."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from vermeil.errors import InputError, UsageError
from vermeil.files.output import PathName, refuse_replacing
from vermeil.files.source import Source, sibling
from vermeil.formats.registry import format_for
from vermeil.io.inputs import Part
from vermeil.settings.files import WriteOptions


def is_sharded(output: PathName, writing: WriteOptions) -> bool:
    name, to_format = os.fspath(output), writing.get("to_format")
    if to_format and format_for(name, to_format).per_document:
        return False
    if not name.endswith(("/", os.sep)) and Path(name).is_dir():
        raise UsageError(
            f"{name} is a folder. Name a file, or write {name}/ for one shard per input."
        )
    return name.endswith(("/", os.sep))


def shard_names(parts: Sequence[Part], folder: str, writing: WriteOptions) -> list[str]:
    """The name of each part's shard, relative to `folder`."""
    to_format = writing.get("to_format") or "jsonl"
    suffix = format_for("shards/", to_format).suffixes[0] + ".gz" * to_format.endswith(".gz")
    names: dict[str, None] = {}
    for part in parts:
        stem = part.stem if isinstance(part, Source) else Path(part.name).stem or "corpus"
        if stem + suffix in names:  # eng.testa and eng.testb keep their whole names
            stem += part.suffix if isinstance(part, Source) else ""
        if stem + suffix in names:
            cause = f"two inputs would both be written to {folder}{stem}{suffix}"
            raise InputError.at(part.name, None, cause, "Rename one, or give their common folder.")
        names[stem + suffix] = None
    return list(names)


def origin_of(part: Part) -> Path | None:
    """The user's file that holds the part, which may be an archive. None for a pipe or a corpus."""
    if not isinstance(part, Source) or part.spool:
        return None
    named = Path(part.name)
    return next((path.resolve() for path in (named, *named.parents) if path.is_file()), None)


def files_read(source: Source) -> list[Path]:
    """The file, and the other of its pair if it is half of a brat document."""
    other = {".ann": ".txt", ".txt": ".ann"}.get(source.suffix)
    pair = [sibling(source.path, other)] if other else []
    return [source.stored, *filter(Path.is_file, pair)]


def refuse_replacing_inputs(
    outputs: Iterable[str], parts: Sequence[Part], named: Iterable[PathName] = ()
) -> None:
    existing = [output for output in outputs if output != "-" and Path(output).exists()]
    if not existing:
        return
    sources = [part for part in parts if isinstance(part, Source)]
    paths = [*named, *(path for source in sources for path in files_read(source))]
    # Thousands of shards cannot each be compared with thousands of inputs.
    inodes = {Path(path).stat().st_ino for path in paths if Path(path).exists()}
    for output in existing:
        if Path(output).is_dir() or Path(output).stat().st_ino in inodes:
            refuse_replacing(output, paths)

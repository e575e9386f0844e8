"""Formats with a file for each document: names that are safe, and folders that appear whole."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from vermeil.corpus import Corpus, Document
from vermeil.errors import InputError, UsageError
from vermeil.files.notes import DataNotes
from vermeil.files.output import (
    PathName,
    atomic_folder,
    atomic_write,
    check_replaceable,
    written_before,
)
from vermeil.files.source import Source, suffix_of

# `%` is escaped too, so that a name gives back its id.
_UNSAFE = re.compile(
    r'[\0-\x1f\x7f/\\:*?"<>|%~]|^[. ]|[. ]$|^_(?=_MACOSX)'
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d|readme|licen[cs]e|copying|changelog|notice)$).",
    re.IGNORECASE,
)
_LONGEST_NAME = 200  # bytes


def documents_in(batches: Iterable[Corpus]) -> Iterator[Document]:
    """The documents, each with an id."""
    for batch in batches:
        yield from replace(batch, ids=list(batch.written_ids()))


def id_of(source: Source) -> str:
    return unquote(source.stem)


def file_name(identifier: str) -> str:
    """A name that stays inside its folder on every system."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", identifier) or "%00"


def names_folder(output: PathName) -> bool:
    name = os.fspath(output)
    return name != "-" and (
        name.endswith(("/", os.sep)) or Path(name).is_dir() or not suffix_of(Path(name))
    )


def write_each(
    documents: Iterable[Document],
    render: Callable[[Document], Mapping[str, bytes]],
    output: PathName,
    tally: DataNotes,
    common: Mapping[str, bytes] | None = None,
) -> None:
    """Write a folder or, for a single document, a file.

    `render` gives a document's files by extension, the main one first. `common` files are shared.
    """
    if not names_folder(output):
        _write_only(documents, render, output, common or {})
        return
    taken: Counter[str] = Counter()
    # A tool such as brat adds its own files to the folder, and they must not stop a rerun.
    is_rerun = bool(written_before(output))
    with atomic_folder(
        output, lambda entry: is_rerun or entry.is_file(), keep_others=True
    ) as folder:
        for document in documents:
            whole = file_name(document.id or "")
            name = whole.encode()[:_LONGEST_NAME].decode(errors="ignore")
            taken[name.casefold()] += 1
            name += f"~{taken[name.casefold()]}" * (taken[name.casefold()] > 1)
            tally.add("changed the repeated or overlong file name of {}", "document", name != whole)
            for suffix, content in render(document).items():
                (folder / f"{name}{suffix}").write_bytes(content)
        for name, content in (common or {}).items():
            (folder / name).write_bytes(content)
        check_replaceable(output, lambda entry: is_rerun or (folder / entry.name).exists())


def _write_only(
    documents: Iterable[Document],
    render: Callable[[Document], Mapping[str, bytes]],
    output: PathName,
    common: Mapping[str, bytes],
) -> None:
    first = list(islice(documents, 2))
    if len(first) != 1:
        raise UsageError(
            f"{output}: a file in this format holds exactly one document. Name a folder and the "
            "format, as in -o out/ --to brat."
        )
    (_, main), *others = render(first[0]).items()
    path = Path(output)
    companions = {path.parent / name: content for name, content in common.items()}
    companions |= {path.with_suffix(suffix): content for suffix, content in others}
    if others and (output == "-" or path in companions):
        raise UsageError("This format is a pair of files. Name a folder, as in -o out/.")
    for companion, content in companions.items() if output != "-" else ():
        if (
            companion.exists()
            and not written_before(companion)
            and companion.read_bytes() != content
        ):
            cause = "it belongs with the output, but exists and holds something else"
            raise InputError.at(companion, None, cause, "Choose another output.")
    with atomic_write(output) as stream:
        stream.write(main)
        for companion, content in companions.items() if output != "-" else ():
            with atomic_write(companion) as beside:
                beside.write(content)

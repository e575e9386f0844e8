"""Names and writes the files of the formats that have a file for each document."""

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
    recorded_files,
)
from vermeil.files.source import Source, file_suffix

# `%` is escaped too, so that the id can be recovered from the name.
_UNSAFE = re.compile(
    r'[\0-\x1f\x7f/\\:*?"<>|%~]|^[. ]|[. ]$|^_(?=_MACOSX)'
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)|(readme|licen[cs]e|copying|changelog|notice)$).",
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 200


def documents_with_ids(batches: Iterable[Corpus]) -> Iterator[Document]:
    """Yield the documents of the batches, giving an id to each that has none."""
    for batch in batches:
        yield from replace(batch, ids=list(batch.written_ids()))


def document_id(source: Source) -> str:
    """Return the id of the document in a file, which is the file's unescaped name."""
    return unquote(source.stem)


def file_name(identifier: str) -> str:
    """Escape an id so that it is a valid file name, inside its folder, on every system."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", identifier) or "%00"


def is_folder_name(output: PathName) -> bool:
    """Return whether `output` names a folder rather than a file."""
    name = os.fspath(output)
    return name != "-" and (
        name.endswith(("/", os.sep)) or Path(name).is_dir() or not file_suffix(Path(name))
    )


def write_document_files(
    documents: Iterable[Document],
    render: Callable[[Document], Mapping[str, bytes]],
    output: PathName,
    notes: DataNotes,
    common: Mapping[str, bytes] | None = None,
) -> None:
    """Write the documents to a folder or, if there is only one, to a file.

    `render` returns the contents of a document's files by extension, with the main file first.
    `common` holds the files that all documents share, by name.
    """
    if not is_folder_name(output):
        _write_single(documents, render, output, common or {})
        return
    name_counts: Counter[str] = Counter()
    # A tool such as brat adds its own files to the folder, and they must not stop a rerun.
    is_rerun = bool(recorded_files(output))
    with atomic_folder(
        output, lambda entry: is_rerun or entry.is_file(), keep_others=True
    ) as folder:
        for document in documents:
            full_name = file_name(document.id or "")
            name = full_name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
            name_counts[name.casefold()] += 1
            if (count := name_counts[name.casefold()]) > 1:
                name += f"~{count}"
            notes.add(
                "changed the repeated or overlong file name of {}", "document", name != full_name
            )
            for suffix, content in render(document).items():
                (folder / f"{name}{suffix}").write_bytes(content)
        for name, content in (common or {}).items():
            (folder / name).write_bytes(content)
        check_replaceable(output, lambda entry: is_rerun or (folder / entry.name).exists())


def _write_single(
    documents: Iterable[Document],
    render: Callable[[Document], Mapping[str, bytes]],
    output: PathName,
    common: Mapping[str, bytes],
) -> None:
    """Write the only document to `output`, and its other files beside it."""
    first = list(islice(documents, 2))
    if len(first) != 1:
        raise UsageError(
            f"{output}: a file in this format holds exactly one document. Name a folder as the "
            "output, and give the format, as in `to_format='brat'`."
        )
    (_, main), *others = render(first[0]).items()
    path = Path(output)
    companions = {path.parent / name: content for name, content in common.items()}
    companions |= {path.with_suffix(suffix): content for suffix, content in others}
    if others and (output == "-" or path in companions):
        raise UsageError("This format is a pair of files. Name a folder as the output.")
    if output == "-":
        companions = {}
    for companion, content in companions.items():
        if (
            companion.exists()
            and not recorded_files(companion)
            and companion.read_bytes() != content
        ):
            cause = "it belongs with the output, but exists and holds something else"
            raise InputError.at(companion, None, cause, "Choose another output.")
    with atomic_write(output) as stream:
        stream.write(main)
        for companion, content in companions.items():
            with atomic_write(companion) as beside:
                beside.write(content)

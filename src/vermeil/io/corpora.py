"""Reading and writing corpora for the public functions, which accept paths and Python values."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Protocol, Unpack

from vermeil.corpus import Corpus, Document
from vermeil.corpus.absence import limit_to_labels
from vermeil.errors import InputError, UsageError
from vermeil.feedback import log, progress
from vermeil.files.invocation import current_invocation, is_within
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, refuse_replacing
from vermeil.files.provenance import HIDDEN_FOLDERS, PendingShards
from vermeil.files.source import Source
from vermeil.formats.registry import FORMATS, format_for
from vermeil.formats.shared.losses import restrict_to_capabilities
from vermeil.io.folders import is_companion
from vermeil.io.labels import Relabelling, annotation_sets, find_asked_labels
from vermeil.io.reading import (
    Part,
    input_size,
    mark_revisions,
    open_sources,
    read_sources,
    read_with_shares,
)
from vermeil.io.values import is_one_value, is_table, read_values
from vermeil.settings.files import ReadOptions, WriteOptions


class TableLike(Protocol):
    """A data frame or a dataset."""

    @property
    def shape(self) -> Any: ...


# A string is always a path. Wrap text with `Corpus.of(["some text"])`.
Input = PathName | Corpus | Document | Mapping[str, Any] | TableLike
Inputs = Input | Iterable[Input]
EachBatch = Callable[[Corpus, int], Corpus]  # takes a batch and the number of its group

_MAX_NAME_CHARACTERS = 255
_LIKE_TEXT = re.compile(r"\s|\w[.!?。！？]$|[^/]{85}")
_LIKE_A_PATH = re.compile(r"^\S*[/\\]|/$|\S\.[A-Za-z]\w{1,7}$")


def as_list(inputs: Inputs | None, reading: ReadOptions | None = None) -> list[PathName | Corpus]:
    """Return the inputs as a list. Each table is a corpus, and loose documents form one more."""
    if inputs is None:
        return []
    others: list[PathName | Corpus] = []
    documents = []
    for item in [inputs] if is_one_value(inputs) else inputs:  # type: ignore[union-attr]
        if isinstance(item, str):
            others += _expand_wildcards(item)
        elif isinstance(item, os.PathLike | Corpus):
            others.append(item)
        elif not isinstance(item, Document) and is_table(item):
            others.append(read_values(item, reading))
        else:
            documents.append(item)
    if len(others) > 1:  # Python's `glob("*")`, unlike the shell's, lists hidden folders
        others = [o for o in others if isinstance(o, Corpus) or Path(o).name not in HIDDEN_FOLDERS]
    return [*others, read_values(documents, reading)] if documents else others


def _expand_wildcards(name: str) -> list[str]:
    """Return the paths that a name stands for, since shells on Windows leave `*` and `?` alone."""
    is_pattern = re.search(r"[*?]", name) and len(name) <= _MAX_NAME_CHARACTERS
    pattern = name.replace("[", "[[]")  # On Windows, brackets are only ever part of a name.
    if is_pattern and not os.path.lexists(name) and (matches := glob.glob(pattern)):  # noqa: PTH207
        return sorted(matches)
    _refuse_text(name)
    return [name]


def _refuse_text(name: str) -> None:
    """Raise an error that shows the right call, if a path that does not exist reads like text."""
    is_like_path = len(name) <= _MAX_NAME_CHARACTERS and _LIKE_A_PATH.search(name)
    if is_like_path or not _LIKE_TEXT.search(name) or os.path.lexists(name):
        return
    shown = repr(name if len(name) <= 50 else name[:47] + "...")
    remedy = (
        "Check the path. To give text in Python, where a string is a path, write "
        f"vermeil.Corpus.of([{shown}]) in its place, or call model.tag([{shown}])."
    )
    raise InputError.at(shown, None, "there is no such file or folder", remedy)


def path_inputs(*inputs: Inputs | None) -> list[PathName]:
    """Return the inputs that are paths."""
    return [item for group in inputs for item in as_list(group) if not isinstance(item, Corpus)]


def check_output(output: PathName | None, *inputs: Inputs | None) -> None:
    """Refuse, before any work is done, an output that would replace an input."""
    if output is None:
        return
    paths = path_inputs(*inputs)
    refuse_replacing(output, paths)
    target = Path(output).resolve()
    for folder in paths:
        is_inside = target.is_file() and target.is_relative_to(Path(folder).resolve())
        if is_inside and not is_within(target, current_invocation.get().own_outputs(Path(folder))):
            refuse_replacing(output, [target])


def check_outputs(outputs: dict[str, PathName | None], inputs: Inputs) -> None:
    """Check each option's output, and refuse two that name the same place."""
    option_by_place: dict[Path, str] = {}
    for option, output in outputs.items():
        if output is None:
            continue
        check_output(output, inputs)
        other = option_by_place.setdefault(Path(output).resolve(), option)
        if other != option:
            raise UsageError(f"{other} and {option} must name different places.")


def refuse_replacing_inputs(
    outputs: Iterable[str], parts: Sequence[Part], named: Iterable[PathName] = ()
) -> None:
    """Raise if one of many outputs would replace an opened input or a path that the user named."""
    existing = [output for output in outputs if output != "-" and Path(output).exists()]
    if not existing:
        return
    sources = [part for part in parts if isinstance(part, Source)]
    paths = [*named, *(path for source in sources for path in source.paths_read())]
    # Thousands of shards cannot each be compared with thousands of inputs.
    inodes = {Path(path).stat().st_ino for path in paths if Path(path).exists()}
    for output in existing:
        if Path(output).is_dir() or Path(output).stat().st_ino in inodes:
            refuse_replacing(output, paths)


@dataclass(frozen=True)
class _CopiedPipe(os.PathLike[str]):
    """The name of a pipe, with the source that holds a copy of what came through it."""

    name: str
    source: Source

    def __fspath__(self) -> str:
        return self.name


def make_rereadable(inputs: Inputs | None, reading: ReadOptions) -> list[PathName | Corpus]:
    """Return the inputs in a form in which standard input and pipes too can be read again."""
    items = as_list(inputs, reading)
    for place, item in enumerate(items):
        if isinstance(item, Corpus):
            continue
        if item == "-" or not (Path(item).is_file() or Path(item).is_dir()):
            items[place] = _CopiedPipe(os.fspath(item), Source(item, reading))
    return items


def open_inputs(inputs: Inputs | None, reading: ReadOptions) -> list[Part]:
    """Return a source for each file among the inputs, with corpora in memory in their places."""
    if unknown := reading.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    items = as_list(inputs, reading)
    named = {Path(item) for item in items if not isinstance(item, Corpus)}
    for folder in sorted({path.parent for path in named if not path.is_dir()}):
        if cause := PendingShards(folder).describe_missing(folder):  # as in `folder/*`
            log.warning(f"{folder}: {cause}.")
    parts: list[Part] = []
    for item in items:
        if isinstance(item, Corpus):
            parts.append(item)
        elif isinstance(item, _CopiedPipe):
            parts.append(item.source)
        elif len(named) == 1 or not _is_read_with_another(Path(item), named):
            parts += open_sources(item, reading)
    return parts


def _is_read_with_another(path: Path, named: set[Path]) -> bool:
    """`folder/*` names both files of a brat pair, which are one document."""
    return is_companion(path) and (path.suffix != ".txt" or path.with_suffix(".ann") in named)


def track_batches(
    inputs: Inputs | None, reading: ReadOptions, title: str | None, notes: DataNotes | None = None
) -> Iterator[Corpus]:
    """Do what `read_batches` does, with a progress bar if there is a `title`.

    What happened to the data is also left in `notes`.
    """
    parts, labels, noted = open_inputs(inputs, reading), Relabelling(reading), notes or DataNotes()
    mark_revisions(parts)

    def batches() -> Iterator[Corpus]:  # an inner generator lets a wrong path fail at once
        if title is None:
            yield from labels.relabel_batches(read_sources(parts, noted), noted)
        else:
            with progress(title, sum(map(input_size, parts))) as advance:
                yield from labels.relabel_batches(read_with_shares(parts, noted, advance), noted)
        labels.report_unmet(noted)
        noted.report()

    return batches()


def read_batches(inputs: Inputs, **reading: Unpack[ReadOptions]) -> Iterator[Corpus]:
    """Read a corpus of any size one batch at a time, in constant memory.

    Args:
        inputs: Files, folders, archives, corpora or documents. A string is always a path.
        **reading: How to read the files, such as `from_format` and `map_labels`.

    Returns:
        An iterator over corpora of whole documents, in the order of the inputs.

    Example:
        >>> documents = sum(len(batch) for batch in vermeil.read_batches("pubmed/"))
    """
    return track_batches(inputs, reading, title=None)


def read(inputs: Inputs | None, **reading: Unpack[ReadOptions]) -> Corpus:
    """Read files, folders and corpora into one corpus in memory.

    Args:
        inputs: Files, folders, archives, corpora or documents. A string is always a path.
        **reading: How to read the files, such as `from_format` and `map_labels`. By default each
            file's format and encoding are detected.

    Returns:
        All the documents, in the order of the inputs.

    Example:
        >>> gold = vermeil.read("train.conll", keep_labels=["PER", "ORG"])
    """
    return read_together([inputs], reading)[0]


def read_together(
    groups: Sequence[Inputs | None],
    reading: ReadOptions,
    tested: int | None = None,
    each_batch: EachBatch | None = None,
) -> list[Corpus]:
    """Read a corpus for each group of inputs, with labels that agree between the groups.

    Args:
        groups: The inputs of each corpus. The first group decides how labels are spelt.
        reading: How to read the files.
        tested: How many groups, from the first, are tested for labels that some of their files
            were not asked about. The default is all.
        each_batch: Replaces each batch as soon as it is read, for example with a smaller one.
    """
    item_lists = [as_list(group, reading) for group in groups]
    sets_by_group = []
    for items in item_lists:
        parts = open_inputs(items, reading)
        mark_revisions(parts)
        sets_by_group.append(annotation_sets(parts))

    labels, notes = Relabelling(reading), DataNotes()
    total = sum(each.stored_bytes for sets in sets_by_group for each in sets)
    with progress("Reading", total) as advance:
        for group, sets in enumerate(sets_by_group):
            for each in sets:
                for batch in each.read(notes, advance):
                    each.batches.append(each_batch(batch, group) if each_batch else batch)
                    labels.observe(batch)

    compared = list(chain.from_iterable(sets_by_group[:tested]))
    if len(compared) > 1 and not reading.get("same_labels"):
        for each in compared:
            each.count_labels(each.batches)
        for each, asked in find_asked_labels(compared, labels, notes):
            each.batches = [limit_to_labels(batch, asked) for batch in each.batches]

    corpora = []
    for items, sets in zip(item_lists, sets_by_group, strict=True):
        batches = (batch for each in sets for batch in each.batches)
        corpora.append(_name_after(Corpus.concat(labels.relabel_batches(batches, notes)), items))
        for each in sets:
            each.batches.clear()  # frees them before the next group is copied
    labels.report_unmet(notes)
    notes.report()
    return corpora


def _name_after(corpus: Corpus, items: list[PathName | Corpus]) -> Corpus:
    if not items:
        return corpus
    name = items[0].name if isinstance(items[0], Corpus) else os.fspath(items[0])
    if len(items) > 1:
        name += f" and {len(items) - 1} more"
    return corpus if name in ("", corpus.name) else replace(corpus, name=name)


def read_prefix(inputs: Inputs, reading: ReadOptions, characters: int) -> Corpus:
    """Read about the first `characters` of raw text, from which word features are learnt."""
    batches, size = [], 0
    for batch in read_batches(inputs, **reading):
        if size >= characters:
            log.info(f"Words are learnt from the first {size:,} characters of the raw text.")
            break
        batches.append(batch)
        size += batch.size
    return Corpus.concat(batches)


def write(
    corpus: Corpus | TableLike | Iterable[Any], output: PathName, **writing: Unpack[WriteOptions]
) -> None:
    """Write a corpus to a file, or to a folder in a format with one file for each document.

    Args:
        corpus: A corpus, or anything that `Corpus.of` takes.
        output: Where to write. Its extension gives the format, and `.gz` compresses it.
        **writing: `to_format` names the format, and `scheme` the tag scheme. `assume_outside`
            writes text that nobody judged as if nothing was found there.

    Example:
        >>> vermeil.write(vermeil.read("train.conll"), "train.jsonl.gz")
    """
    if isinstance(corpus, str) and os.path.lexists(corpus):
        raise UsageError(
            f"{corpus} is a path. To write it in another format, call vermeil.convert."
        )
    documents = Corpus.of(corpus)

    def batches() -> Iterator[Corpus]:
        for batch in documents.batches():
            yield batch
            advance(batch.size)

    with progress("Writing", documents.size) as advance:
        write_batches(batches(), output, writing)


def write_batches(
    batches: Iterable[Corpus],
    output: PathName,
    writing: WriteOptions,
    notes: DataNotes | None = None,
) -> None:
    """Write a stream of batches to one output.

    What the format cannot hold is added to `notes`. Without `notes`, it is logged at the end.
    """
    format = format_for(output, writing.get("to_format"))
    losses = notes or DataNotes()
    if writing.get("scheme") and (not format.capabilities.tags or format is FORMATS["docbin"]):
        losses.add("did not use `scheme=...` for {}, since this format has no tags", "file")
    try:
        writable = restrict_to_capabilities(batches, format.capabilities, output, writing, losses)
        format.write(writable, output, writing, losses)
    except UnicodeEncodeError as error:
        cause = f"{error.object[max(0, error.start - 20) : error.end]!r} is not valid Unicode"
        raise InputError.at(output, None, cause, "Remove the lone surrogate.") from None
    if notes is None:
        losses.report(str(output))

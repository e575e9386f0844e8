"""How the public functions take corpora in and give them out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from vermeil.corpus import Corpus, Document
from vermeil.errors import InputError, UsageError
from vermeil.feedback import log
from vermeil.files.invocation import current_invocation, is_within
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, refuse_replacing
from vermeil.files.provenance import HOUSEKEEPING, PendingShards
from vermeil.files.source import Mapper, Source
from vermeil.formats.registry import FORMATS, format_for
from vermeil.formats.shared.losses import fitted
from vermeil.io.folders import is_companion
from vermeil.io.label_options import Relabelling
from vermeil.io.label_sets import EachBatch, corpora_of
from vermeil.io.reading import Part, mark_revisions, open_sources, read_sources
from vermeil.settings.files import ReadOptions, WriteOptions

# A string is always a path. Wrap text with `Corpus.of(["some text"])`.
Input = PathName | Corpus | Document
Inputs = Input | Iterable[Input]


def as_list(inputs: Inputs | None) -> list[PathName | Corpus]:
    """The inputs as a list, which can be walked twice. Loose documents form one corpus."""
    if inputs is None:
        return []
    items = [inputs] if isinstance(inputs, str | os.PathLike | Corpus | Document) else list(inputs)
    documents = [item for item in items if isinstance(item, Document)]
    others = [item for item in items if not isinstance(item, Document)]
    if len(others) > 1:  # Python's `glob("*")`, unlike the shell's, lists hidden folders
        others = [o for o in others if isinstance(o, Corpus) or Path(o).name not in HOUSEKEEPING]
    return [*others, Corpus.of(documents)] if documents else others


def paths_in(*inputs: Inputs | None) -> list[PathName]:
    return [item for group in inputs for item in as_list(group) if not isinstance(item, Corpus)]


def check_output(output: PathName | None, *inputs: Inputs | None) -> None:
    """Refuse, before any work is done, an output that would replace an input."""
    if output is None:
        return
    paths = paths_in(*inputs)
    refuse_replacing(output, paths)
    target = Path(output).resolve()
    for folder in paths:
        is_inside = target.is_file() and target.is_relative_to(Path(folder).resolve())
        if is_inside and not is_within(target, current_invocation.get().own_outputs(Path(folder))):
            refuse_replacing(output, [target])


def check_outputs(outputs: dict[str, PathName | None], inputs: Inputs) -> None:
    """As `check_output` for each option's value, and refuse two that name the same place."""
    taken: dict[Path, str] = {}
    for option, output in outputs.items():
        check_output(output, inputs)
        if (
            output is not None
            and (other := taken.setdefault(Path(output).resolve(), option)) != option
        ):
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
class _Spooled(os.PathLike[str]):
    name: str
    source: Source

    def __fspath__(self) -> str:
        return self.name


def rereadable(inputs: Inputs | None, reading: ReadOptions) -> list[PathName | Corpus]:
    """The inputs, such that standard input and pipes too can be read more than once."""
    return [
        _Spooled(os.fspath(item), Source(item, reading))
        if item == "-"
        or not (isinstance(item, Corpus) or Path(item).is_file() or Path(item).is_dir())
        else item
        for item in as_list(inputs)
    ]


def open_inputs(inputs: Inputs | None, reading: ReadOptions) -> list[Part]:
    if unknown := reading.keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    items = as_list(inputs)
    named = {Path(item) for item in items if not isinstance(item, Corpus)}
    for folder in sorted({path.parent for path in named if not path.is_dir()}):
        if cause := PendingShards(folder).describe_missing(folder):  # as in `folder/*`
            log.warning(f"{folder}: {cause}.")
    parts: list[Part] = []
    for item in items:
        if isinstance(item, Corpus):
            parts.append(item)
        elif isinstance(item, _Spooled):
            parts.append(item.source)
        elif len(named) == 1 or not _comes_with_another(Path(item), named):
            parts += open_sources(item, reading)
    return parts


def settled(parts: list[Part], mapper: Mapper = map) -> list[Part]:
    """The parts, ready to read: each now knows what later ones revise or delete."""
    mark_revisions(parts, mapper)
    return parts


def _comes_with_another(path: Path, named: set[Path]) -> bool:
    """`folder/*` names both files of a brat pair, which are one document."""
    return is_companion(path) and (path.suffix != ".txt" or path.with_suffix(".ann") in named)


def batches_of(parts: list[Part], tally: DataNotes) -> Iterator[Corpus]:
    return read_sources(parts, tally)


def read_noting(inputs: Inputs | None, reading: ReadOptions, tally: DataNotes) -> Iterator[Corpus]:
    """As `read_batches`. What happened to the data is left in `tally` as well as logged."""
    parts, labels = settled(open_inputs(inputs, reading)), Relabelling(reading)

    def batches() -> Iterator[Corpus]:
        yield from labels.over(batches_of(parts, tally), tally)
        labels.report_unmet(tally)
        tally.report()

    return batches()


def read_batches(inputs: Inputs, **reading: Unpack[ReadOptions]) -> Iterator[Corpus]:
    """The documents of files, folders and corpora, a batch at a time, in flat memory."""
    return read_noting(inputs, reading, DataNotes())


def read(inputs: Inputs | None, **reading: Unpack[ReadOptions]) -> Corpus:
    """All the documents of files, folders and corpora, as one corpus."""
    return read_together([inputs], reading)[0]


def read_together(
    groups: Sequence[Inputs | None],
    reading: ReadOptions,
    tested: int | None = None,
    each_batch: EachBatch | None = None,
) -> list[Corpus]:
    """A corpus for each group of inputs, named after it, with labels that agree between them.

    The first group decides how labels are spelt. `together.corpora_of` explains the rest.
    """
    lists = list(map(as_list, groups))
    parts = [settled(open_inputs(items, reading)) for items in lists]
    corpora = []
    for items, corpus in zip(lists, corpora_of(parts, reading, tested, each_batch), strict=True):
        names = [item.name if isinstance(item, Corpus) else os.fspath(item) for item in items]
        name = "".join(names[:1]) + f" and {len(names) - 1} more" * (len(names) > 1)
        corpora.append(corpus if name in ("", corpus.name) else replace(corpus, name=name))
    return corpora


def read_prefix(inputs: Inputs, reading: ReadOptions, characters: int) -> Corpus:
    """The first batches of raw text, from which words are learnt."""
    batches, size = [], 0
    for batch in read_batches(inputs, **reading):
        if size >= characters:
            log.info(f"Words are learnt from the first {size:,} characters of the raw text.")
            break
        batches.append(batch)
        size += int(batch.base[-1])
    return Corpus.concat(batches)


def write(
    corpus: Corpus | Iterable[Document], output: PathName, **writing: Unpack[WriteOptions]
) -> None:
    """Write a corpus in the format that the extension, or `to_format`, names."""
    whole = corpus if isinstance(corpus, Corpus) else Corpus.of(corpus)
    write_batches(whole.batches(), output, writing)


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
        writable = fitted(batches, format.capabilities, output, writing, losses)
        format.write(writable, output, writing, losses)
    except UnicodeEncodeError as error:
        cause = f"{error.object[max(0, error.start - 20) : error.end]!r} is not valid Unicode"
        raise InputError.at(output, None, cause, "Remove the lone surrogate.") from None
    if notes is None:
        losses.report(str(output))

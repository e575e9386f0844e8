"""The `split` function, which makes reproducible training, development and test sets."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.corpus.splitting import hold_out
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log, progress
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_folder, recorded_files
from vermeil.files.source import file_suffix
from vermeil.formats.registry import format_for
from vermeil.io.corpora import Inputs, as_list, check_output, read, write_batches
from vermeil.results import Result, Table
from vermeil.settings.converting import SplitSettings
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.settings.options import takes_settings

_PARTS = ("train", "dev", "test")


@dataclass(frozen=True)
class Split(Result):
    """The parts of a corpus, and the folder that they were written to."""

    train: Corpus
    dev: Corpus
    test: Corpus
    folder: str | None = None

    @property
    def parts(self) -> dict[str, Corpus]:
        """The parts that are not empty, by name."""
        return {name: part for name in _PARTS if len(part := getattr(self, name))}

    def to_json(self) -> dict[str, Any]:
        sizes = {
            name: {"documents": len(part), "spans": part.spans.label_counts()}
            for name, part in self.parts.items()
        }
        return {**sizes, "folder": self.folder}

    def summary(self) -> list[str | Table]:
        rows = [(name, len(part), len(part.spans)) for name, part in self.parts.items()]
        table = Table(["part", "documents", "spans"], rows, "Parts")
        return [table, f"Wrote the parts to {self.folder}."] if self.folder else [table]


@takes_settings(SplitSettings)
@writes_from("inputs")
def split(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    settings: SplitSettings,
    **reading: Unpack[ReadOptions],
) -> Split:
    """Divide documents at random into training, development and test sets.

    All the annotators' layers of a text, its near-duplicates and its excerpts stay in one part.
    The order of the input does not affect the result.

    Args:
        inputs: The files, folders or corpora to divide.
        output: A folder for `train.jsonl`, `dev.jsonl` and `test.jsonl`, or None to write nothing.
        **reading: The options for reading files, as in `read`.

    Returns:
        The parts, as the corpora `train`, `dev` and `test`.

    Example:
        >>> parts = vermeil.split("gold.jsonl", test=0.2, dev=100)
        >>> tagger = vermeil.train(parts.train)
    """
    inputs = as_list(inputs)
    check_output(output, inputs)
    corpus = read(inputs, **reading)
    total = len(np.unique(corpus.fingerprints))
    sizes = _document_count(settings.test, total), _document_count(settings.dev, total)
    if sum(sizes) >= total:
        cause = f"its {count_noun(total, 'distinct document')} would leave none for training"
        raise InputError.at(corpus.name, None, cause, "Make `test=...` or `dev=...` smaller.")
    with progress("Grouping near-duplicates"):
        parts = hold_out(corpus, sizes, settings.seed)
    testing, development, train = (corpus[parts == part] for part in range(3))
    if not len(train):
        cause = (
            "its texts are copies or excerpts of so few documents that none is left for training"
        )
        raise InputError.at(corpus.name, None, cause, "Annotate text from more documents.")
    result = Split(train, development, testing, None if output is None else os.fspath(output))
    if output is not None:
        _write_parts(result, output, settings.write_options)
    return result


def _document_count(size: float, total: int) -> int:
    """Return how many documents a size stands for. A share above 0 is at least one document."""
    if size >= 1 or size == 0:
        return int(size)
    return max(round(size * total), 1)


def _write_parts(result: Split, output: PathName, writing: WriteOptions) -> None:
    if output == "-" or (
        file_suffix(Path(output)) in (".jsonl", ".conll") and not Path(output).is_dir()
    ):
        raise UsageError(
            "A split is several files. Name a folder, and give the format with `to_format=...`."
        )
    format, losses = format_for("part", writing.get("to_format")), DataNotes()
    suffix = "" if format.per_document else format.suffixes[0]
    names = {name + suffix for name in _PARTS}
    is_rerun = bool(recorded_files(output))
    with atomic_folder(
        output,
        lambda entry: is_rerun or (entry.name in names and entry.is_file()),
        keep_others=True,
    ) as folder:
        for name, part in result.parts.items():
            write_batches(part.batches(), folder / (name + suffix), writing, losses)
    for name in _PARTS:
        if name not in result.parts and (other := Path(output, name + suffix)).exists():
            log.warning(
                f"{other} was already there and is not a part of this split. It was left as it is."
            )
    losses.report(os.fspath(output))

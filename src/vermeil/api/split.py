"""Reproducible training, development and test splits."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from vermeil import formats
from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.corpus.splitting import hold_out
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_folder, written_before
from vermeil.files.source import suffix_of
from vermeil.formats.registry import format_for
from vermeil.io.inputs import Inputs, as_list, check_output, read
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.tables import text_table

_PARTS = ("train", "dev", "test")


@dataclass(frozen=True)
class Split:
    train: Corpus
    dev: Corpus
    test: Corpus
    folder: str | None = None

    @property
    def parts(self) -> dict[str, Corpus]:
        """Those that are not empty."""
        return {name: part for name in _PARTS if len(part := getattr(self, name))}

    def to_json(self) -> dict[str, Any]:
        sizes = {
            name: {"documents": len(part), "spans": part.spans.label_counts()}
            for name, part in self.parts.items()
        }
        return {**sizes, "folder": self.folder}

    def __str__(self) -> str:
        rows = [(name, len(part), len(part.spans)) for name, part in self.parts.items()]
        table = text_table(["part", "documents", "spans"], rows)
        return f"{table}\nWrote them to {self.folder}." if self.folder else table


@writes_from("inputs")
def split(
    inputs: Inputs,
    output: PathName | None = None,
    *,
    test: float = 0.2,
    dev: float = 0,
    seed: int = 0,
    to_format: str | None = None,
    scheme: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Split:
    """Divide documents at random. `test` and `dev` are shares, or from 1 up numbers of documents.

    A text's layers, near-duplicates and excerpts stay together, and the order of the input does not
    matter. `output` is a folder for `train.jsonl`, `dev.jsonl` and `test.jsonl`.
    """
    if not all(0 <= size < 1 or (size >= 1 and size % 1 == 0) for size in (test, dev)):
        raise UsageError("Give --test and --dev as shares below 1, or as numbers of documents.")
    inputs = as_list(inputs)
    check_output(output, inputs)
    corpus = read(inputs, **reading)
    total = len(np.unique(corpus.fingerprints))
    tested, held = (
        int(size) if size >= 1 else max(round(size * total), int(size > 0)) for size in (test, dev)
    )
    if tested + held >= total:
        cause = f"its {count_noun(total, 'distinct document')} would leave none for training"
        raise InputError.at(corpus.name, None, cause, "Make --test or --dev smaller.")
    parts = hold_out(corpus, (tested, held), seed)
    testing, development, train = (corpus[parts == part] for part in range(3))
    if not len(train):
        cause = (
            "its texts are copies or excerpts of so few documents that none is left for training"
        )
        raise InputError.at(corpus.name, None, cause, "Annotate text from more documents.")
    result = Split(train, development, testing, None if output is None else os.fspath(output))
    if output is not None:
        _write(result, output, WriteOptions(to_format=to_format, scheme=scheme))
    return result


def _write(result: Split, output: PathName, writing: WriteOptions) -> None:
    if output == "-" or (
        suffix_of(Path(output)) in (".jsonl", ".conll") and not Path(output).is_dir()
    ):
        raise UsageError("A split is several files. Name a folder, and its format with --to.")
    format, losses = format_for("part", writing.get("to_format")), DataNotes()
    suffix = "" if format.per_document else format.suffixes[0]
    names = {name + suffix for name in _PARTS}
    is_rerun = bool(written_before(output))
    with atomic_folder(
        output,
        lambda entry: is_rerun or (entry.name in names and entry.is_file()),
        keep_others=True,
    ) as folder:
        for name, part in result.parts.items():
            formats.write_batches(part.batches(), folder / (name + suffix), writing, losses)
    for name in _PARTS:
        if name not in result.parts and (other := Path(output, name + suffix)).exists():
            log.warning(
                f"{other} was already there and is not a part of this split. It was left as it is."
            )
    losses.report(os.fspath(output))

"""The options of `convert`, `stats` and `split`."""

from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.files import WriteOptions
from vermeil.settings.options import Jobs, Option, Seed

PerSpan = Annotated[
    bool, Option("Write a table with one row for each span: .csv, .tsv, .xlsx or .parquet.")
]
_Scheme = Annotated[
    str | None,
    Option("The tag scheme to write, such as iob1, bioes or bilou. The default is iob2.", "NAME"),
]


@dataclass(frozen=True, kw_only=True)
class ConvertSettings:
    """How to convert files."""

    to_format: Annotated[
        str | None, Option("The output format. By default, the extension decides.", "FORMAT")
    ] = None
    per_span: PerSpan = False
    scheme: _Scheme = None
    assume_outside: Annotated[
        bool, Option("Write text that nobody annotated as having no entities.")
    ] = False
    jobs: Jobs = None
    scheduler: Annotated[
        str | None,
        Option("The address of a Dask scheduler that distributes the shards.", "ADDRESS"),
    ] = None

    @property
    def write_options(self) -> WriteOptions:
        return WriteOptions(
            to_format=self.to_format, scheme=self.scheme, assume_outside=self.assume_outside
        )


@dataclass(frozen=True, kw_only=True)
class StatsSettings:
    """What to count."""

    top: Annotated[int, Option("How many frequent entities to list for each label.", "N", 0)] = 10


@dataclass(frozen=True, kw_only=True)
class SplitSettings:
    """How to split a corpus."""

    test: Annotated[
        float,
        Option("The size of the test set: a share below 1, or a number of documents.", "SIZE"),
    ] = 0.2
    dev: Annotated[
        float, Option("The size of the development set, given in the same way.", "SIZE")
    ] = 0
    seed: Seed = 0
    to_format: Annotated[
        str | None, Option("The format of the parts. The default is jsonl.", "FORMAT")
    ] = None
    scheme: _Scheme = None

    def __post_init__(self) -> None:
        for size in (self.test, self.dev):
            is_share, is_count = 0 <= size < 1, size >= 1 and size % 1 == 0
            if not (is_share or is_count):
                raise UsageError(
                    "Give `test=...` and `dev=...` as shares below 1, or as numbers of documents."
                )

    @property
    def write_options(self) -> WriteOptions:
        return WriteOptions(to_format=self.to_format, scheme=self.scheme)

"""Options and printing that the commands share."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any, Protocol, TypeVar

import typer

F = TypeVar("F", bound=Callable[..., None])

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same input and seed give the same result.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Cores to use. Default: all.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler that shares out the shards.")
]
To = Annotated[
    str | None,
    typer.Option("--to", metavar="FORMAT", help="Output format, if not the extension's."),
]
Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Files, folders, archives or -.")
]
Scheme = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Tags to write: iob2 (default), iob1, ioe2, bioes, bilou, ..."
    ),
]

# One entry for each key of `formats.options.Reading`.
_READING: dict[str, tuple[Any, Any]] = {
    "from_format": (
        str | None,
        typer.Option("--from", metavar="FORMAT", help="Input format, if not evident."),
    ),
    "column": (
        str | None,
        typer.Option(metavar="N", help="The tag column, by name or counted from 1."),
    ),
    "text_field": (str | None, typer.Option(metavar="NAME", help="The field that holds the text.")),
    "id_field": (str | None, typer.Option(metavar="NAME", help="The field that holds the id.")),
    "encoding": (str | None, typer.Option(metavar="NAME", help="Text encoding, if not evident.")),
    "map_labels": (
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Rename a label on reading."),
    ),
    "keep_labels": (
        list[str] | None,
        typer.Option("--keep-label", metavar="NAME", help="Read only these labels."),
    ),
    "drop_labels": (
        list[str] | None,
        typer.Option("--drop-label", metavar="NAME", help="Leave out these labels."),
    ),
    "skip_bad_spans": (
        bool | None,
        typer.Option("--skip-bad-spans", help="Skip and count spans that miss their text."),
    ),
    "all_read": (
        bool | None,
        typer.Option(
            "--all-read", help="Take texts with no spans as read, where the format cannot tell."
        ),
    ),
    "same_labels": (
        bool | None,
        typer.Option(
            "--same-labels", help="Take a file that lacks another's label as asked about it."
        ),
    ),
}


def reads_files(command: F) -> F:
    """Turn a command's `**reading` into the options that say how files are read."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
        )
        for name, (kind, option) in _READING.items()
    ]
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in own + added}
    return command


class Result(Protocol):
    """What an API function returns: `str` gives it to people, `to_json` to scripts."""

    def to_json(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool, output: str | None = None) -> None:
    """Print a result, on standard error if the corpus itself went to standard output."""
    import orjson

    flags = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
    text = orjson.dumps(result.to_json(), option=flags).decode() if as_json else str(result)
    print(text, file=sys.stderr if output == "-" else sys.stdout)

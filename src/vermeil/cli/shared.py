"""Options and printing that the commands share."""

import sys
from typing import Annotated, Any

import typer

from vermeil.results import Result
from vermeil.settings.flags import with_flags

# The keys of `--json` whose values are messages, which may name options.
_MESSAGE_KEYS = frozenset(["losses", "no_estimate", "notes", "warnings", "withheld"])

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


def show(result: Result, as_json: bool, output: str | None = None) -> None:
    """Print a result, on standard error if the corpus itself went to standard output."""
    import orjson

    if as_json:
        flags = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY
        text = orjson.dumps(_messages_with_flags(result.to_json()), option=flags).decode()
    else:
        text = with_flags(str(result))
    print(text, file=sys.stderr if output == "-" else sys.stdout)


def _messages_with_flags(value: Any, is_message: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _messages_with_flags(own, key in _MESSAGE_KEYS) for key, own in value.items()}
    if isinstance(value, list):
        return [_messages_with_flags(own, is_message) for own in value]
    return with_flags(value) if is_message and isinstance(value, str) else value

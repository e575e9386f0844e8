"""The `correct` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, Scheme, To, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Files,
    answers: Annotated[
        list[str],
        typer.Option(metavar="FILE", help="The audit's lines with spans added, or imported tasks."),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="The file to write, or - for standard output."
        ),
    ],
    to_format: To = None,
    scheme: Scheme = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Apply the answers to an audit's findings, and change nothing else."""
    result = vermeil.correct(
        files, output, answers=answers, to_format=to_format, scheme=scheme, **reading
    )
    show(result, as_json, output)

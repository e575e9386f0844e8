"""The `vermeil split` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, show
from vermeil.settings.converting import SplitSettings
from vermeil.settings.files import ReadOptions


@with_options(SplitSettings, ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="The folder to write the parts to.")
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Divide documents into training and test sets, reproducibly."""
    show(vermeil.split(files, output, **options), as_json)

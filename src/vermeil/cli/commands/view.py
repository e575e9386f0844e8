"""The `view` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.scoring import ViewSettings


@with_options(ViewSettings, ReadOptions)
def command(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="The files to show. Their layers are lined up."),
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PAGE.html", help="The page to write.")
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Write a page that shows documents with their spans."""
    show(vermeil.view(files, output, **options), as_json, output)

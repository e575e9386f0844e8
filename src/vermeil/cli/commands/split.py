from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, Scheme, Seed, To, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="Folder for the parts.")
    ],
    test: Annotated[
        float, typer.Option(metavar="SIZE", help="A share, or a number of documents.")
    ] = 0.2,
    dev: Annotated[float, typer.Option(metavar="SIZE", help="Likewise, for development.")] = 0,
    seed: Seed = 0,
    to_format: To = None,
    scheme: Scheme = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Divide documents into training and test sets, reproducibly."""
    parts = vermeil.split(
        files, output, test=test, dev=dev, seed=seed, to_format=to_format, scheme=scheme, **reading
    )
    show(parts, as_json)

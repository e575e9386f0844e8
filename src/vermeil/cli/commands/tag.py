"""The `vermeil tag` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Jobs, Json, Scheduler, To, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model folder from train or silver.")
    ],
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The text to tag.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The file to write, - for standard output, or FOLDER/ for one file per input.",
        ),
    ],
    to: To = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Find spans in text with a trained model."""
    written = vermeil.tag(
        model, files, output, to_format=to, jobs=jobs, scheduler=scheduler, **reading
    )
    show(written, as_json, output)

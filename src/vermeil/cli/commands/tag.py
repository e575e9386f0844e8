"""The `vermeil tag` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Jobs, Json, Scheduler, To, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.tagging import TagSettings


@with_options(TagSettings, ReadOptions)
def command(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A model folder, or a ready-made member such as gazetteer:terms.csv.",
        ),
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
    ] = "-",
    to: To = None,
    per_span: Annotated[
        bool, typer.Option("--per-span", help="Write a table with one row for each span.")
    ] = False,
    jobs: Jobs = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Where an encoder runs, such as cpu or cuda:1."),
    ] = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Find spans in text with a trained model or a term list.

    To save thresholds and rules into a model, see: vermeil adjust
    """
    written: Any = vermeil.tag(
        model,
        files,
        output,
        to_format=to,
        per_span=per_span,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
        **options,
    )
    show(written, as_json, output)

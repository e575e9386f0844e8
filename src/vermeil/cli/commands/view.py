from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, Seed, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Layers over the same text line up.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PAGE.html", help="The page to write.")
    ],
    limit: Annotated[
        int, typer.Option(min=1, metavar="N", help="Of more documents, show a random N.")
    ] = 200,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only sentences with this label. May be repeated."),
    ] = None,
    disagreements: Annotated[
        bool, typer.Option("--disagreements", help="Only sentences on which the layers differ.")
    ] = False,
    seed: Seed = 0,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Write a page that shows documents with their spans."""
    result = vermeil.view(
        files,
        output,
        limit=limit,
        labels=label or (),
        disagreements=disagreements,
        seed=seed,
        **reading,
    )
    show(result, as_json, output)

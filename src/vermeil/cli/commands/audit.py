from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, Seed, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="OUT", help="A .jsonl selection or a .csv table."),
    ],
    top: Annotated[int, typer.Option(metavar="N", min=1, help="The most findings.")] = 1000,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Taggers to train.")] = 4,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page that shows them.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Rank the probable errors in an annotated corpus, each with a suggested fix."""
    result = vermeil.audit(files, output, top=top, folds=folds, report=report, seed=seed, **reading)
    show(result, as_json, "-" if "-" in (output, report) else output)

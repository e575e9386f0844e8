"""The `vermeil silver` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.silver import SilverSettings


@with_options(SilverSettings, ReadOptions)
def command(
    raw: Annotated[list[str], typer.Argument(metavar="RAW...", help="The text to label.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder for silver.jsonl, corpus.jsonl, model/ and report.html.",
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Annotation from the raw text's own domain."),
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Annotation from another domain.")
    ] = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Gold to score the model on. It gets no silver."),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Label raw text with a committee, and train one fast model on the result."""
    show(vermeil.silver(raw, output, gold=gold, source=source, test=test, **options), as_json)

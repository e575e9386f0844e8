"""The `select` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, To, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.selection import SelectSettings


@with_options(SelectSettings, ReadOptions)
def command(
    raw: Annotated[list[str], typer.Argument(metavar="RAW...", help="The text to choose from.")],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="The file to write, or - for standard output."
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Annotated text of the same kind. Without it, the choice is random.",
        ),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Also write the result as a web page.")
    ] = None,
    to: To = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Fill a budget with the text that will teach a tagger most."""
    result = vermeil.select(raw, output, gold=gold, report=report, to_format=to, **options)
    show(result, as_json, "-" if report == "-" else output)

"""The `agree` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="A file for each annotator, or files whose lines name one."
        ),
    ],
    trim: Annotated[
        bool, typer.Option("--trim", help="Ignore stopwords and punctuation at span edges.")
    ] = False,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page that shows the disputes.")
    ] = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Measure how far annotators agree, with span F1, kappa and alpha."""
    show(vermeil.agree(files, trim=trim, report=report, **reading), as_json, report)

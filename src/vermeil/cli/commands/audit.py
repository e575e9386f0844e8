"""The `audit` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, show
from vermeil.settings.audit import AuditSettings
from vermeil.settings.files import ReadOptions


@with_options(AuditSettings, ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Write the findings as .jsonl lines to answer, or as a .csv table to read.",
        ),
    ],
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Also write the result as a web page.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Rank the probable errors in an annotated corpus, each with a suggested fix."""
    result = vermeil.audit(files, output, report=report, **options)
    show(result, as_json, "-" if "-" in (output, report) else output)

"""The `merge` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, Scheme, To, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.merging import MergeSettings


@with_options(MergeSettings, ReadOptions)
def command(
    files: Files,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="The file to write, or - for standard output."
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Correct answers, which are learnt from and are final."),
    ] = None,
    disputes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the sentences that most need an expert."),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page about the merge.")
    ] = None,
    to_format: To = None,
    scheme: Scheme = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Merge several annotators' spans into one corpus.

    Give a file for each annotator, or files whose lines have an "annotator" field.
    """
    merged = vermeil.merge(
        files,
        output,
        gold=gold,
        disputes=disputes,
        report=report,
        to_format=to_format,
        scheme=scheme,
        **options,
    )
    show(merged, as_json, "-" if "-" in (output, disputes, report) else output)

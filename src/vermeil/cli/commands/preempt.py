"""The `preempt` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, Scheduler, To, show
from vermeil.errors import UsageError
from vermeil.settings.files import ReadOptions
from vermeil.settings.selection import PreemptSettings


@with_options(PreemptSettings, ReadOptions)
def command(
    raw: Annotated[list[str], typer.Argument(metavar="RAW...", help="The text to filter.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The file to write, - for standard output, or FOLDER/ for a shard per input.",
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="An annotated random sample of the same text."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Apply a saved pre-empter, in place of --gold."),
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Save the fitted pre-empter.")
    ] = None,
    rejected: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write what was skipped to this file.")
    ] = None,
    own_rule: Annotated[
        bool,
        typer.Option("--own-rule", help="Decide by the method's own rule instead of by --recall."),
    ] = False,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Also write the result as a web page.")
    ] = None,
    to: To = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Keep the sentences that probably hold a span."""
    if own_rule:
        if "recall" in options:
            raise UsageError("Give either --recall or --own-rule.")
        options["recall"] = "own"
    result = vermeil.preempt(
        raw,
        output,
        gold=gold,
        model=model,
        rejected=rejected,
        save=save,
        report=report,
        to_format=to,
        scheduler=scheduler,
        **options,
    )
    show(result, as_json, "-" if "-" in (rejected, report) else output)

"""The `evaluate` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.scoring import EvaluateSettings


@with_options(EvaluateSettings, ReadOptions)
def command(
    gold: Annotated[str, typer.Argument(metavar="GOLD", help="The file with the correct spans.")],
    predicted: Annotated[
        str, typer.Argument(metavar="PREDICTED", help="The file with a system's spans.")
    ],
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="A second system, for a paired test.")
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page that shows the errors.")
    ] = None,
    save_rules: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.csv", help="Write the errors as a starting file for tag --rules."
        ),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Score spans against gold with precision, recall and F1."""
    result = vermeil.evaluate(
        gold, predicted, other, report=report, save_rules=save_rules, **options
    )
    show(result, as_json, "-" if save_rules == "-" else report)

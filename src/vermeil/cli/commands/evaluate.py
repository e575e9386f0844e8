from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, Seed, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    gold: Annotated[str, typer.Argument(metavar="GOLD", help="The right answers.")],
    predicted: Annotated[str, typer.Argument(metavar="PREDICTED", help="A system's spans.")],
    other: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="A second system, for a paired test.")
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Ignore stopwords and punctuation at span edges.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Count gold that a system did not answer as missed.")
    ] = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Score the documents that all the files hold.")
    ] = False,
    unit: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Resample by document, passage or sentence."),
    ] = None,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page that shows the errors.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Score spans against gold: precision, recall and F1."""
    result = vermeil.evaluate(
        gold,
        predicted,
        other,
        trim=trim,
        strict=strict,
        shared=shared,
        unit=unit,
        seed=seed,
        report=report,
        **reading,
    )
    show(result, as_json, report)

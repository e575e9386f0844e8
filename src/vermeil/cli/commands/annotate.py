"""The `annotate` command."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.annotation import AnnotateSettings
from vermeil.settings.files import ReadOptions


@with_options(AnnotateSettings, ReadOptions)
def command(
    raw: Annotated[
        list[str],
        typer.Argument(
            metavar="RAW...", help="The text to annotate or, with --review, the corpus to correct."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder for the answers, gold.jsonl and model/. A rerun resumes from it.",
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Earlier annotation, which the model learns from too."),
    ] = None,
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A list of term,label whose matches are suggested."),
    ] = None,
    guidelines: Annotated[
        str | None, typer.Option(metavar="FILE", help="A text file to show beside the sentences.")
    ] = None,
    review: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Go through audit's findings or merge's disputes, and write DIR/corrected.jsonl.",
        ),
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Annotate text in a local page, with a model that learns as you go."""
    result = vermeil.annotate(
        raw, output, gold=gold, rules=rules or None, guidelines=guidelines, review=review, **options
    )
    show(result, as_json)

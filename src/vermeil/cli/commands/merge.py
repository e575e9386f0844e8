from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, Scheme, Seed, To, show
from vermeil.cli.thresholds import parse_thresholds
from vermeil.errors import UsageError
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    files: Files,
    output: Annotated[str, typer.Option("--output", "-o", metavar="OUT", help="A file, or -.")],
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="auto, vote, weighted, borda, union or dawid-skene."),
    ] = "auto",
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Right answers: learnt from, and final."),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="[LABEL=]N", help="Votes (3) or share (0.4) needed. Default: half."),
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Choose the thresholds on --gold.")] = False,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="ANNOTATOR=N", help="How much an annotator counts. Default: 1."),
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Spans that differ only in edge stopwords agree.")
    ] = False,
    flat: Annotated[bool, typer.Option("--flat", help="Let no merged spans overlap.")] = False,
    disputes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the sentences that most need an expert."),
    ] = None,
    most_disputes: Annotated[int, typer.Option(metavar="N", min=1, help="How many of them.")] = 100,
    report: Annotated[
        str | None, typer.Option(metavar="PAGE.html", help="Write a page about the merge.")
    ] = None,
    seed: Seed = 0,
    to_format: To = None,
    scheme: Scheme = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Merge several annotators' spans into one corpus.

    Give a file for each annotator, or files whose lines have an "annotator" field.
    """
    merged = vermeil.merge(
        files,
        output,
        method=method,
        gold=gold,
        threshold=parse_thresholds(threshold),
        tune=tune,
        weights=dict(map(_weight, weight)) if weight else None,
        trim=trim,
        flat=flat,
        disputes=disputes,
        most_disputes=most_disputes,
        report=report,
        seed=seed,
        to_format=to_format,
        scheme=scheme,
        **reading,
    )
    show(merged, as_json, "-" if "-" in (output, disputes, report) else output)


def _weight(given: str) -> tuple[str, float]:
    name, _, value = given.rpartition("=")
    try:
        return name, float(value)
    except ValueError:
        raise UsageError(f"--weight {given}: give a name and a number, such as ann=2.") from None

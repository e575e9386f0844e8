from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Jobs, Json, Scheduler, Seed, show
from vermeil.cli.thresholds import parse_thresholds
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    raw: Annotated[list[str], typer.Argument(metavar="RAW...", help="The text to label.")],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Gets silver.jsonl, model/ and report.html."
        ),
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Annotation from the raw text's own domain."),
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Annotation from another domain.")
    ] = None,
    member: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="A tagger's name, default, or encoder:, pretrained:, spacy:, gazetteer:, llm:, "
            "command:, model: or file: with its target. Replaces the default committee.",
        ),
    ] = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="How layers merge: weighted, vote, or any method of merge."
        ),
    ] = "weighted",
    threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="[LABEL=]N", help="Votes needed: a count (3) or a share (0.4)."),
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Ignore stopwords and punctuation at span edges.")
    ] = False,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Gold to score on; kept out of the silver."),
    ] = None,
    estimate: Annotated[
        bool,
        typer.Option(help="Compare the student with what train --raw gives, and ship the better."),
    ] = True,
    shards: Annotated[
        bool,
        typer.Option(
            "--shards", help="Learn from a sample, and stream each input's silver into DIR/silver/."
        ),
    ] = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Label raw text with a committee, and train one fast model on the result."""
    result = vermeil.silver(
        raw,
        output,
        gold=gold,
        source=source,
        members=member,
        method=method,
        threshold=parse_thresholds(threshold),
        trim=trim,
        test=test,
        estimate=estimate,
        shards=shards,
        scheduler=scheduler,
        seed=seed,
        jobs=jobs,
        **reading,
    )
    show(result, as_json)

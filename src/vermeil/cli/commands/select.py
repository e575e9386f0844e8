from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.selecting import Cut, Gold, Labels, PerLabel, Raw, Report, WholeDocuments
from vermeil.cli.shared import Jobs, Json, Seed, To, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(
    raw: Raw,
    output: Annotated[str, typer.Option("--output", "-o", metavar="OUT", help="A file, or -.")],
    budget: Annotated[float, typer.Option(metavar="AMOUNT", help="The most to spend.")],
    gold: Gold = None,
    unit: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of the budget: tokens (default), sentences or money."),
    ] = None,
    price: Annotated[
        float | None,
        typer.Option(metavar="AMOUNT", help="The pay for one judgment. Makes the budget money."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Per task. Default: 2 with --per-label or --price, else 1."
        ),
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="Draw a random sample, as happens with no gold.")
    ] = False,
    random_share: Annotated[
        float, typer.Option(metavar="SHARE", help="Draw this share of the budget at random.")
    ] = 0.0,
    labels: Labels = None,
    per_label: PerLabel = False,
    recall: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The recall for each label. Default: 0.95."),
    ] = None,
    whole_documents: WholeDocuments = False,
    cut: Cut = False,
    report: Report = None,
    to: To = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Fill a budget with the text that will teach a tagger most."""
    result = vermeil.select(
        raw,
        output,
        budget=budget,
        gold=gold,
        unit=unit,
        price=price,
        workers=workers,
        random=random,
        random_share=random_share,
        per_label=per_label,
        labels=labels or (),
        recall=recall,
        whole_documents=whole_documents,
        cut=cut,
        report=report,
        to_format=to,
        seed=seed,
        jobs=jobs,
        **reading,
    )
    show(result, as_json, "-" if report == "-" else output)

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, Seed, show
from vermeil.settings.files import ReadOptions

command = typer.Typer(
    help="Send annotation tasks to a tool, and bring the answers back.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _share(written: str | float) -> float:
    text = str(written).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise typer.BadParameter(f"{text!r} is not a share. Write it as 20% or 0.2.")
    return share


def _share_option(help: str) -> Any:
    return typer.Option(parser=_share, metavar="SHARE", help=help)


Batch = Annotated[str, typer.Argument(metavar="BATCH", help="The folder that export wrote.")]
Price = Annotated[float | None, typer.Option(metavar="AMOUNT", help="The pay for one judgment.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="AMOUNT", help="The most that all rounds may cost. Default: select's."),
]
Url = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="The server. Default: $LABEL_STUDIO_URL.")
]
Timeout = Annotated[
    float, typer.Option(min=0.001, metavar="SECONDS", help="How long to wait for each reply.")
]
FollowUp = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="For unfinished and disputed tasks. Default: BATCH-follow-up."
    ),
]
NoFollowUp = Annotated[bool, typer.Option("--no-follow-up", help="Write no follow-up batch.")]
MinAccuracy = Annotated[
    float, _share_option("Workers below this on the check questions do not finish a task.")
]
MaxWorkers = Annotated[
    int, typer.Option(min=1, metavar="N", help="The most workers for a disputed task.")
]
_LAYERS = typer.Option(
    "--output", "-o", metavar="OUT", help="A file, or FOLDER/ for a file per worker."
)


@command.command("export")
@with_options(ReadOptions)
def export(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="A selection, disputes, or any text.")
    ],
    to: Annotated[
        str, typer.Option(metavar="TOOL", help="label-studio, turkle, doccano or prodigy.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="BATCH", help="The folder to write.")
    ],
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A label to ask about. Default: all that are known."),
    ] = None,
    gold: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="For examples and check questions.")
    ] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own instructions, as plain text.")
    ] = None,
    all_labels: Annotated[
        bool, typer.Option("--all-labels", help="Ask for all the labels in one task.")
    ] = False,
    documents: Annotated[
        bool, typer.Option("--documents", help="Give whole documents, not sentences.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Workers per task. Default: 2; 1 for disputes.")
    ] = None,
    overlap: Annotated[
        float, _share_option("Give only this share of tasks to more than one worker.")
    ] = 1.0,
    checks: Annotated[
        float | None, _share_option("Check questions to add. Default: 10%, with --gold.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Pre-annotate with this model.")
    ] = None,
    keep_spans: Annotated[
        bool, typer.Option("--keep-spans", help="Pre-annotate with the spans in FILE.")
    ] = False,
    price: Price = None,
    budget: Budget = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another batch in the folder.")
    ] = False,
    seed: Seed = 0,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Make a batch of tasks for an annotation tool."""
    result = vermeil.tasks.export(
        files,
        output,
        to=to,
        labels=label,
        gold=gold,
        instructions=instructions,
        all_labels=all_labels,
        documents=documents,
        workers=workers,
        overlap=overlap,
        checks=checks,
        model=model,
        keep_spans=keep_spans,
        price=price,
        budget=budget,
        overwrite=overwrite,
        seed=seed,
        **reading,
    )
    show(result, as_json)


@command.command("import")
def import_(
    results: Annotated[
        list[str], typer.Argument(metavar="RESULTS...", help="The tool's export, of every round.")
    ],
    batch: Annotated[
        str, typer.Option("--batch", metavar="BATCH", help="The folder that export wrote.")
    ],
    output: Annotated[str, _LAYERS],
    follow_up: FollowUp = None,
    no_follow_up: NoFollowUp = False,
    price: Price = None,
    budget: Budget = None,
    min_accuracy: MinAccuracy = 0.5,
    max_workers: MaxWorkers = 5,
    all_read: Annotated[
        bool, typer.Option("--all-read", help="The doccano export has only confirmed texts.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Text encoding, if not evident.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Turn a tool's results into one layer per worker."""
    result = vermeil.tasks.import_(
        results,
        output,
        batch=batch,
        follow_up=not no_follow_up and (follow_up or True),
        price=price,
        budget=budget,
        min_accuracy=min_accuracy,
        max_workers=max_workers,
        all_read=all_read,
        encoding=encoding,
    )
    show(result, as_json, output)


@command.command("push")
def push(batch: Batch, url: Url = None, timeout: Timeout = 60, as_json: Json = False) -> None:
    """Upload a batch to Label Studio. The token is read from $LABEL_STUDIO_API_KEY."""
    show(vermeil.tasks.push(batch, url=url, timeout=timeout), as_json)


@command.command("pull")
def pull(
    batch: Batch,
    output: Annotated[str | None, _LAYERS] = None,
    url: Url = None,
    timeout: Timeout = 60,
    follow_up: FollowUp = None,
    no_follow_up: NoFollowUp = False,
    price: Price = None,
    budget: Budget = None,
    min_accuracy: MinAccuracy = 0.5,
    max_workers: MaxWorkers = 5,
    as_json: Json = False,
) -> None:
    """Import from Label Studio or, without -o, show the progress."""
    result = vermeil.tasks.pull(
        batch,
        output,
        url=url,
        timeout=timeout,
        follow_up=not no_follow_up and (follow_up or True),
        price=price,
        budget=budget,
        min_accuracy=min_accuracy,
        max_workers=max_workers,
    )
    show(result, as_json, output)

"""`vermeil tasks` and its four subcommands."""

from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.settings.files import ReadOptions
from vermeil.settings.tasks import ExportSettings, ImportSettings

command = typer.Typer(
    help="Send annotation tasks to a tool, and bring the answers back.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_BATCH_HELP = "The folder that export wrote."
BatchFolder = Annotated[str, typer.Argument(metavar="BATCH", help=_BATCH_HELP)]
Url = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help="The server's address. The default is $LABEL_STUDIO_URL."
    ),
]
Timeout = Annotated[
    float, typer.Option(min=0.001, metavar="SECONDS", help="How long to wait for each reply.")
]
FollowUp = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The folder for unfinished and disputed tasks. The default is BATCH-follow-up.",
    ),
]
NoFollowUp = Annotated[bool, typer.Option("--no-follow-up", help="Write no follow-up batch.")]
_LAYERS_OUTPUT = typer.Option(
    "--output", "-o", metavar="OUT", help="The file to write, or FOLDER/ for a file per worker."
)


@command.command("export")
@with_options(ExportSettings, ReadOptions)
def export(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="A selection, a file of disputes, or any text."),
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="BATCH", help="The folder to write.")
    ],
    gold: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Draw examples and check questions from this file."),
    ] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own instructions, as plain text.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Pre-annotate the tasks with this model.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different batch in the folder.")
    ] = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Make a batch of tasks for an annotation tool."""
    options |= {"gold": gold, "instructions": instructions, "model": model}
    show(vermeil.tasks.export(files, output, overwrite=overwrite, **options), as_json)


@command.command("import")
@with_options(ImportSettings)
def import_(
    results: Annotated[
        list[str],
        typer.Argument(metavar="RESULTS...", help="The tool's results, from every round so far."),
    ],
    batch: Annotated[str, typer.Option("--batch", metavar="BATCH", help=_BATCH_HELP)],
    output: Annotated[str, _LAYERS_OUTPUT],
    follow_up: FollowUp = None,
    no_follow_up: NoFollowUp = False,
    all_read: Annotated[
        bool, typer.Option("--all-read", help="The doccano export has only confirmed texts.")
    ] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoding of files that are not Unicode.")
    ] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Turn a tool's results into one layer for each worker."""
    options["follow_up"] = False if no_follow_up else follow_up or True
    result = vermeil.tasks.import_(
        results, output, batch=batch, all_read=all_read, encoding=encoding, **options
    )
    show(result, as_json, output)


@command.command("push")
def push(batch: BatchFolder, url: Url = None, timeout: Timeout = 60, as_json: Json = False) -> None:
    """Upload a batch to Label Studio. The token is read from $LABEL_STUDIO_API_KEY."""
    show(vermeil.tasks.push(batch, url=url, timeout=timeout), as_json)


@command.command("pull")
@with_options(ImportSettings)
def pull(
    batch: BatchFolder,
    output: Annotated[str | None, _LAYERS_OUTPUT] = None,
    url: Url = None,
    timeout: Timeout = 60,
    follow_up: FollowUp = None,
    no_follow_up: NoFollowUp = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Import the answers from Label Studio or, without -o, show the progress."""
    options["follow_up"] = False if no_follow_up else follow_up or True
    show(vermeil.tasks.pull(batch, output, url=url, timeout=timeout, **options), as_json, output)

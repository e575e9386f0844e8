"""`vermeil reproduce`."""

from typing import Annotated

import typer

import vermeil
from vermeil.cli.shared import Jobs, Json, Seed, show


def command(
    settings: Annotated[
        str, typer.Argument(metavar="SETTINGS.toml", help="The file that lists the runs.")
    ],
    data: Annotated[str, typer.Argument(metavar="DATA", help="The folder that holds the corpora.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    small: Annotated[bool, typer.Option("--small", help="Make only the small runs.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Make only this run.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Run the studies that a TOML file lists, such as all those of one paper.

    Run the same command again to resume after a stop.
    """
    result = vermeil.reproduce(
        settings, data, output, small=small, only=only or (), seed=seed, jobs=jobs
    )
    show(result, as_json)

"""The `vermeil demo` command."""

from typing import Annotated

import typer

import vermeil
from vermeil.cli.shared import Jobs, Json, Seed, show


def command(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = "vermeil-demo",
    seed: Seed = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Make a silver standard and a model from a small packaged sample."""
    show(vermeil.demo(output, seed=seed, jobs=jobs), as_json)

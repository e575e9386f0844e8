from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, Seed, show
from vermeil.settings.files import ReadOptions


class _Trained:
    def __init__(self, model: "vermeil.Tagger", folder: str):
        self.model, self.folder = model, folder

    def to_json(self) -> dict[str, Any]:
        return {"model": self.folder, "tagger": self.model.name, "labels": self.model.labels}

    def __str__(self) -> str:
        return (
            f"Wrote a {self.model.name} model for {', '.join(self.model.labels)} to {self.folder}."
        )


@with_options(ReadOptions)
def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Gold annotation.")],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="MODEL", help="The folder to write.")
    ],
    silver: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Annotation that counts for less.")
    ] = None,
    raw: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Plain text to learn words from.")
    ] = None,
    tagger: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="crf, hmm, maxent, svm, transformation, barrier or encoder:MODEL."
        ),
    ] = "crf",
    seed: Seed = 0,
    as_json: Json = False,
    **reading: Any,
) -> None:
    """Train a tagger on annotated text."""
    model = vermeil.train(
        files, output, silver=silver, raw=raw, tagger=tagger, seed=seed, **reading
    )
    show(_Trained(model, output), as_json)

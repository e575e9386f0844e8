"""The `vermeil train` command."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json, show
from vermeil.results import Result
from vermeil.settings.files import ReadOptions
from vermeil.settings.training import TrainSettings

_MAX_LISTED = 20  # More labels are only counted.


@dataclass(frozen=True)
class _SavedModel(Result):
    """What the command prints. The `train` function returns the tagger itself."""

    model: "vermeil.Tagger"
    folder: str

    def summary(self) -> list[str]:
        names = self.model.labels
        labels = ", ".join(names) if len(names) <= _MAX_LISTED else f"{len(names)} labels"
        return [f"Wrote a {self.model.name} model for {labels} to {self.folder}."]

    def to_json(self) -> dict[str, Any]:
        return {"model": self.folder, "tagger": self.model.name, "labels": self.model.labels}


@with_options(TrainSettings, ReadOptions)
def command(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="The gold annotation to learn from.")
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="MODEL", help="The folder to save the model in."),
    ],
    silver: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Less reliable annotation, which counts half as much."),
    ] = None,
    raw: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Unannotated text, from which the crf learns about words."
        ),
    ] = None,
    tagger: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The tagger to train: crf, hmm, maxent, svm, transformation, barrier or encoder:MODEL.",
        ),
    ] = "crf",
    as_json: Json = False,
    **options: Any,
) -> None:
    """Train a tagger on annotated text."""
    model = vermeil.train(files, output, silver=silver, raw=raw, tagger=tagger, **options)
    show(_SavedModel(model, output), as_json)

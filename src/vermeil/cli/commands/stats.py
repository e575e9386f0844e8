"""The `vermeil stats` command."""

from typing import Any

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, show
from vermeil.settings.converting import StatsSettings
from vermeil.settings.files import ReadOptions


@with_options(StatsSettings, ReadOptions)
def command(files: Files, as_json: Json = False, **options: Any) -> None:
    """Count documents, sentences, labels and invalid tags."""
    show(vermeil.stats(files, **options), as_json)

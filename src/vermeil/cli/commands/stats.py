"""The `vermeil stats` command."""

from typing import Any

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Files, Json, show
from vermeil.settings.files import ReadOptions


@with_options(ReadOptions)
def command(files: Files, as_json: Json = False, **reading: Any) -> None:
    """Count documents, sentences, labels and invalid tags."""
    show(vermeil.stats(files, **reading), as_json)

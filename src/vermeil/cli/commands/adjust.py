"""The `vermeil adjust` command."""

from typing import Annotated, Any

import orjson
import typer

import vermeil
from vermeil.cli.options import with_options
from vermeil.cli.shared import Json
from vermeil.feedback import count_noun
from vermeil.settings.tagging import TagSettings


@with_options(TagSettings)
def command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model folder from train or silver.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
    ],
    as_json: Json = False,
    **options: Any,
) -> None:
    """Save thresholds and rules into a model, so that they ship with it."""
    tagger = vermeil.adjust(model, output, **options)
    rules, thresholds = len(tagger.user_rules or ()), dict(tagger.label_thresholds)
    if as_json:
        result = {"model": output, "rules": rules, "thresholds": thresholds}
        print(orjson.dumps(result, option=orjson.OPT_INDENT_2).decode())
    else:
        counts = f"{count_noun(rules, 'rule')} and {count_noun(len(thresholds), 'threshold')}"
        print(f"Wrote the model to {output}, with {counts}.")

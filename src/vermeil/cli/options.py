"""Generates a command's options from settings classes."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from vermeil.settings.flags import flag_for, with_flags
from vermeil.settings.options import REQUIRED, Field, fields_of

Command = Callable[..., None]

_SHORT_FLAGS = {"jobs": ["-j"]}
_PLAIN_TYPES = [kind | other for kind in (bool, int, float, str) for other in (kind, None)]


def with_options(*settings_classes: type) -> Callable[[Command], Command]:
    """Give a command an option for each field of the settings classes.

    The command's `**options` receives those that the user gave, as Python values.
    """
    fields = [field for kind in settings_classes for field in fields_of(kind)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(**arguments: Any) -> None:
            for field in fields:
                if (value := arguments.pop(field.name)) is not None:
                    parse = field.option.parse
                    arguments[field.name] = parse(value) if parse else value
            command(**arguments)

        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        # `--help` lists the options in this order, and `--json` belongs after the command's own.
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own] + list(map(_parameter, fields))
        parameters.sort(key=lambda parameter: parameter.name == "as_json")
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {p.name: p.annotation for p in parameters}
        return call

    return decorate


def _parameter(field: Field) -> inspect.Parameter:
    option, flag, default = field.option, flag_for(field.name), field.default
    value_type = field.type if field.type in _PLAIN_TYPES else str | None
    if option.repeated or option.parse:
        value_type = (list[str] if option.repeated else str) | None
        default = default if default is REQUIRED else None
    if option.opposite or field.default is True:
        flag += "/" + (option.opposite or f"--no-{flag[2:]}")
    declared = typer.Option(
        flag,
        *_SHORT_FLAGS.get(field.name, ()),
        help=with_flags(option.help),
        metavar=option.metavar,
        min=option.minimum,
        max=option.maximum,
    )
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(
        field.name, kind, default=default, annotation=Annotated[value_type, declared]
    )

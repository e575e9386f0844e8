"""Declaring an option, and turning a settings class into the keywords of a function."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_type_hints

R = TypeVar("R")

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    """Describes a field of a settings class, as in `trim: Annotated[bool, Option("...")] = False`.

    Args:
        help: Complete sentences, shown by `--help` and in the function's docstring.
        metavar: What `--help` calls the value, such as `NAME`.
        minimum: The lowest number allowed.
        maximum: The highest number allowed.
        repeated: The option may be given several times, and its value is a list of strings.
        parse: Converts what was typed on the command line to the Python value.
        opposite: The flag that turns a switch off, where its default is None.
    """

    help: str
    metavar: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    repeated: bool = False
    parse: Callable[[Any], Any] | None = None
    opposite: str | None = None


Seed = Annotated[
    int, Option("The random seed. The same input and seed give the same result.", "N", 0, 2**32 - 1)
]
Jobs = Annotated[int | None, Option("How many cores to use. The default is all of them.", "N", 1)]
Vectors = Annotated[
    str | None,
    Option(
        "Pretrained word vectors for the CRF: auto, the hub name or folder of an encoder, or a "
        "word2vec, GloVe or fastText text file.",
        "auto|NAME",
    ),
]
Device = Annotated[
    str | None,
    Option(
        "Where encoders run: cpu, cuda, cuda:N or mps. By default a GPU is used if found.", "NAME"
    ),
]


class Field(NamedTuple):
    name: str
    type: Any
    default: Any
    option: Option


def fields_of(settings_class: type) -> Iterator[Field]:
    """Yield the options of a dataclass, or of a `TypedDict`, whose keys all default to None."""
    missing = None if issubclass(settings_class, dict) else REQUIRED
    for name, hint in get_type_hints(settings_class, include_extras=True).items():
        value_type, *notes = get_args(hint) or (hint,)
        if notes and isinstance(notes[0], Option):
            yield Field(name, value_type, getattr(settings_class, name, missing), notes[0])


def takes_settings(settings_class: type) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Let callers give the fields of `settings_class` as keywords.

    The decorated function receives them as one argument, `settings`. Its signature and the `Args`
    section of its docstring gain an entry for each field.
    """
    fields = list(fields_of(settings_class))

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            given = {f.name: keywords.pop(f.name) for f in fields if f.name in keywords}
            return function(*arguments, settings=settings_class(**given), **keywords)

        call.__signature__ = _signature(function, fields)  # type: ignore[attr-defined]
        call.__doc__ = _docstring(function, fields)
        return call

    return decorate


def _signature(function: Callable[..., Any], fields: list[Field]) -> inspect.Signature:
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    position = list(signature.parameters).index("settings")
    parameters[position : position + 1] = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields
    ]
    return signature.replace(parameters=parameters)


def _docstring(function: Callable[..., Any], fields: list[Field]) -> str:
    before, heading, after = inspect.cleandoc(function.__doc__ or "").partition("Args:\n")
    own, gap, rest = after.partition("\n\n")
    added = [
        textwrap.fill(
            f"{f.name}: {f.option.help}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for f in fields
    ]
    return "\n".join([before + heading + own, *added]) + gap + rest

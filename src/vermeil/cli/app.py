"""The commands as one program, and the exit status and message for each way that it can end."""

import importlib
import logging
import os
import pkgutil
import sys
from typing import Annotated

import typer

from vermeil.cli import commands
from vermeil.errors import UsageError, VermeilError, is_out_of_room
from vermeil.feedback import log
from vermeil.settings.flags import with_flags

_CLOSED_PIPE = 141  # what a shell reports for SIGPIPE
_WINDOWS_FILE_IN_USE = (5, 32)  # the error numbers for replacing and for opening such a file


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"vermeil {version('vermeil')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Build span-annotated corpora, and fast taggers, for the least human effort.

    Start with: vermeil demo
    """


def build_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _invoke(arguments: list[str]) -> int:
    status = 0
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="vermeil")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # which Typer reports as status 1
            raise stop.__context__ from None
        status = int(stop.code or 0)
    print(end="", flush=True)
    return status


def _drop_unwritable_output() -> None:
    """Or else Python tries again at exit, and prints the failure."""
    try:
        if sys.__stdout__:
            sys.__stdout__.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class _StderrHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Looks standard error up for each message, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


class _FlagFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return with_flags(super().format(record))


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    handler = _StderrHandler()
    handler.setFormatter(_FlagFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    status = 1
    try:
        return _invoke(arguments)
    except VermeilError as error:
        message, status = str(error), 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):
            return _CLOSED_PIPE
        place = f"{error.filename}: " if error.filename else ""
        remedy = " Make room, or write elsewhere, and run it again." * is_out_of_room(error)
        if getattr(error, "winerror", None) in _WINDOWS_FILE_IN_USE:
            remedy = " If another program has it open, close it there and run this again."
        message = f"{place}{error.strerror or error}.{remedy}"
    except MemoryError:
        message = "Out of memory. Give less input at a time, fewer `jobs=...`, or more memory."
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    print(f"Error: {with_flags(message)}", file=sys.stderr)
    return status

"""The errors that Vermeil raises on purpose. The command line prints them without a traceback."""

import errno
import importlib
from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType


class VermeilError(Exception):
    """A problem that the user can fix. The message gives the place, the cause and the remedy."""


class InputError(VermeilError):
    """A file or corpus cannot be used as it is. The command line exits with status 1."""

    @classmethod
    def at(cls, file: object, line: int | None, cause: str, remedy: str) -> "InputError":
        """Return an error that reads "FILE, line N: CAUSE. REMEDY"."""
        place = f"{file}, line {line}" if line else f"{file}"
        return cls(f"{place}: {cause}. {remedy}")


class UsageError(VermeilError):
    """The arguments are wrong, whatever the files hold. The command line exits with status 2."""

    @classmethod
    def unknown(cls, kind: str, name: str, known: Iterable[str]) -> "UsageError":
        """Return an error for an unknown name, which lists the valid ones."""
        return cls(f"There is no {kind} named {name!r}. Choose from: {', '.join(known)}.")


def is_out_of_room(error: BaseException) -> bool:
    """Return whether the error means a full disk, a used-up quota or a file that is too large."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise VermeilError(
            f"This needs {module}, which could not be imported ({error}). Run: pip install "
            f"{_packages_of(extra)}  (or, in a clone: uv sync --extra {extra})"
        ) from error


def _packages_of(extra: str) -> str:
    """Return an extra's requirements, since someone who installed a wheel has no clone to name."""
    from importlib import metadata

    packages = []
    with suppress(metadata.PackageNotFoundError):
        listed = (line.partition(";") for line in metadata.requires("vermeil") or ())
        packages = [name.strip() for name, _, marker in listed if f"'{extra}'" in marker]
    return " ".join(f'"{name}"' for name in packages or [f".[{extra}]"])

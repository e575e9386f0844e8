"""The verdict that opens a report: what the result means, and the command to run next."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from vermeil.files.output import PathName


@dataclass(frozen=True)
class Conclusion:
    """What a newcomer should take from a report.

    Args:
        verdict: Two or three plain sentences.
        next_step: A sentence that says what the command is for.
        command: The arguments of the `vermeil` command to run next.
    """

    verdict: str
    next_step: str
    command: tuple[PathName, ...]

    @property
    def has_placeholder(self) -> bool:
        return any(str(word).isalpha() and str(word).isupper() for word in self.command)

    @property
    def command_line(self) -> str:
        """The command, quoted so that a file's name stays one argument in a shell."""
        return shlex.join(["vermeil", *map(str, self.command)])


def file_or(name: PathName | None, placeholder: str) -> str:
    """Return `name` if it is a file or a folder, or else a placeholder such as GOLD.

    A corpus is named after its file, but one made in memory or from several files has no path.
    """
    try:
        exists = bool(name) and Path(name or "").exists()
    except OSError:
        exists = False
    if not exists:
        return placeholder
    return f"./{name}" if str(name).startswith("-") else str(name)

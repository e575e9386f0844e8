"""What every result offers: one summary for people, shown as text or as HTML, and JSON for scripts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from vermeil import hooks

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Displayable:
    """A value that notebooks show as HTML."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        return hooks.notebook_html(self)


@dataclass(frozen=True)
class Table:
    """A table of figures. Its cells are always text or integers, never markup.

    Args:
        header: The title of each column.
        rows: The cells of each row.
        caption: The title of the table in a report.
        left: How many of the first columns are aligned left. The others are aligned right.
        total: Whether the last row sums up the others.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    left: int = 1
    total: bool = False

    def __str__(self) -> str:
        from rich.cells import cell_len  # counts wide characters twice, as a terminal shows them

        rows = [[_plain_text(cell) for cell in row] for row in (self.header, *self.rows)]
        columns = []
        for i, cells in enumerate(zip_longest(*rows, fillvalue="")):
            widths = list(map(cell_len, cells))
            widest, pad = max(widths), str.ljust if i < self.left else str.rjust
            columns.append(
                [pad(c, len(c) + widest - own) for c, own in zip(cells, widths, strict=True)]
            )
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _plain_text(cell: object) -> str:
    """Return a cell as one line, without the characters that would control a terminal."""
    return f"{cell:,}" if isinstance(cell, int) else _CONTROL_CHARACTER.sub(" ", str(cell))


class Result(Displayable, ABC):
    """The base class of what the public functions return."""

    @abstractmethod
    def summary(self) -> Sequence[str | Table]:
        """Return the paragraphs and tables that both the terminal and the report show."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints."""

    def __str__(self) -> str:
        parts = (f"\n{p}\n" if isinstance(p, Table) else p for p in self.summary() if p)
        return "\n".join(parts).replace("\n\n\n", "\n\n").strip("\n")


def percent(share: float) -> str:
    """Return a share from 0 to 1 as a percentage with one decimal, or a dash for NaN."""
    return "-" if share != share else f"{100 * share:.1f}"

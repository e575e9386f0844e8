"""What every result offers: one summary for people, shown as text or as HTML, and JSON for scripts."""

import io
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vermeil import hooks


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
        import rich.console
        import rich.table
        from rich.text import Text

        table = rich.table.Table(box=None, pad_edge=False)
        for i, title in enumerate(self.header):
            table.add_column(Text(title), justify="left" if i < self.left else "right")
        for row in self.rows:
            table.add_row(*(Text(f"{c:,}" if isinstance(c, int) else str(c)) for c in row))
        page = io.StringIO()
        rich.console.Console(file=page, width=400, color_system=None, force_jupyter=False).print(
            table
        )
        return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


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

"""What a study found: tables of estimates, for the terminal, for scripts and for the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from vermeil.results import Displayable, percent
from vermeil.studies.estimates import Estimate
from vermeil.tables import text_table

Cell = Estimate | int | float | str | None
SIGNIFICANT = 0.05
LEGEND = (
    "Figures are percentages, with half the width of the 95% interval. "
    f"* marks a difference with p < {SIGNIFICANT}."
)


@dataclass(frozen=True)
class Chart:
    """`y` names columns. Lines run along the column `x`; bars stand one group to a row.

    There is a chart for each value of `each`, and with `series` a line for each value of that.
    """

    kind: Literal["lines", "bars"]
    x: str
    y: Sequence[str]
    each: str | None = None
    series: str | None = None
    axis: str = "F1"


@dataclass(frozen=True)
class Table:
    """Rows name their cells. A column in which every cell is None is left out."""

    title: str
    rows: Sequence[Mapping[str, Cell]]
    about: str = ""
    chart: Chart | None = None

    @property
    def header(self) -> list[str]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in self.rows)]

    @property
    def names(self) -> int:
        """How many columns at the left say what a row is."""
        header = self.header
        texts = [
            i for i, n in enumerate(header) if any(isinstance(r.get(n), str) for r in self.rows)
        ]
        return max(texts, default=0) + 1

    def cells(self) -> list[list[str]]:
        header = self.header
        return [[written(row.get(name)) for name in header] for row in self.rows]

    def to_json(self) -> dict[str, Any]:
        rows = [
            {
                name: cell.to_json() if isinstance(cell, Estimate) else cell
                for name, cell in row.items()
                if cell is not None
            }
            for row in self.rows
        ]
        return {"title": self.title, "about": self.about, "rows": rows}

    def __str__(self) -> str:
        return f"{self.title}\n{text_table(self.header, self.cells(), self.names)}"


def written(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        margin = percent((cell.high - cell.low) / 2)
        if cell.p_value is None:
            return f"{percent(cell.value)} ±{margin}"
        return f"{100 * cell.value:+.1f} ±{margin}{'*' if cell.p_value < SIGNIFICANT else ' '}"
    if isinstance(cell, float):
        return f"{cell:+.2f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayable):
    name: str
    question: str
    corpus: str
    settings: Mapping[str, Any]  # as run, with the defaults filled in
    tables: Sequence[Table]

    def table(self, title: str) -> Table:
        return {table.title: table for table in self.tables}[title]

    def to_json(self) -> dict[str, Any]:
        return {
            "study": self.name,
            "corpus": self.corpus,
            "settings": dict(self.settings),
            "tables": [table.to_json() for table in self.tables],
        }

    def __str__(self) -> str:
        return "\n\n".join([f"{self.question} ({self.corpus})", *map(str, self.tables), LEGEND])

    def __repr__(self) -> str:
        return f"<Study {self.name} on {self.corpus}: {len(self.tables)} tables>"


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Several studies that a settings file names."""

    title: str
    runs: dict[str, Study] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"title": self.title, "runs": {name: s.to_json() for name, s in self.runs.items()}}

    def __str__(self) -> str:
        return "\n\n".join([self.title, *(f"== {name} ==\n{s}" for name, s in self.runs.items())])

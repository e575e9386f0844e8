"""The results of `study` and `reproduce`, which are tables of estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from vermeil.feedback import count_noun
from vermeil.results import Result, Table, percent
from vermeil.studies.estimates import IntervalEstimate

Cell = IntervalEstimate | int | float | str | None
SIGNIFICANCE_LEVEL = 0.05
LEGEND = (
    "Figures are percentages, and ± gives half the width of the 95% interval. "
    f"An asterisk marks a difference with p < {SIGNIFICANCE_LEVEL}."
)


@dataclass(frozen=True)
class ChartSpec:
    """How the report plots a table. All but `kind` and `axis` name the table's columns.

    Attributes:
        kind: Lines run along `x`. Bars form one group for each row, which `x` names.
        y: The columns to plot.
        facet: Draw a separate chart for each value in this column.
        series: Draw a separate line for each value in this column.
        axis: The title of the value axis.
    """

    kind: Literal["lines", "bars"]
    x: str
    y: Sequence[str]
    facet: str | None = None
    series: str | None = None
    axis: str = "F1"


@dataclass(frozen=True)
class StudyTable:
    """A table whose rows map column names to unformatted values."""

    title: str
    rows: Sequence[Mapping[str, Cell]]
    about: str = ""
    chart: ChartSpec | None = None

    def formatted(self, p_values: bool = False) -> Table:
        """Return the table as text cells. A column that holds only None is left out."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        columns = {name: [row.get(name) for row in self.rows] for name in names}
        header = [name for name in names if any(cell is not None for cell in columns[name])]
        is_text = [any(isinstance(cell, str) for cell in columns[name]) for name in header]
        last_text = max((i for i, text in enumerate(is_text) if text), default=0)
        cells = [[_format_cell(row.get(name), p_values) for name in header] for row in self.rows]
        return Table(header, cells, left=last_text + 1)

    def to_json(self) -> dict[str, Any]:
        rows = [
            {
                name: cell.to_json() if isinstance(cell, IntervalEstimate) else cell
                for name, cell in row.items()
                if cell is not None
            }
            for row in self.rows
        ]
        return {"title": self.title, "about": self.about, "rows": rows}


def _format_cell(cell: Cell, p_values: bool) -> str | int:
    if cell is None:
        return "-"
    if isinstance(cell, float):
        return f"{cell:+.2f}"
    if not isinstance(cell, IntervalEstimate):
        return cell
    margin = percent((cell.high - cell.low) / 2)
    if cell.p_value is None:
        return f"{percent(cell.value)} ±{margin}"
    text = f"{100 * cell.value:+.1f} ±{margin}{'*' if cell.p_value < SIGNIFICANCE_LEVEL else ' '}"
    if not p_values:
        return text
    p_value = "p < 0.001" if cell.p_value < 0.001 else f"p = {cell.p_value:.3f}"
    return f"{text.strip()} ({p_value})"


def describe_differences(tables: Sequence[StudyTable]) -> str:
    """Say how many of the tables' differences are significant, and which is the largest."""
    differences = [
        (cell.p_value < SIGNIFICANCE_LEVEL, cell.value, column, row, table)
        for table in tables
        for row in table.rows
        for column, cell in row.items()
        if isinstance(cell, IntervalEstimate) and cell.p_value is not None
    ]
    if not differences:
        return "This study describes the corpus and tests no difference. The tables list what it found."
    clear = [own for own in differences if own[0]]
    if not clear:
        return (
            f"No comparison shows a clear difference, out of {len(differences):,}. "
            "Any effect is too small to show with this much text and this many repeats."
        )
    _, value, column, row, table = max(clear, key=lambda own: abs(own[1]))
    names = (f"{name}: {cell}" for name, cell in row.items() if isinstance(cell, str | int))
    return (
        f"A clear difference shows in {len(clear):,} of {count_noun(len(differences), 'comparison')}. "
        f'The largest is {100 * value:+.1f} points, under "{column}" in the table "{table.title}" '
        f"({', '.join(names)})."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The result of one study. `settings` has the options as run, with the defaults filled in."""

    name: str
    question: str
    corpus: str
    settings: Mapping[str, Any]
    tables: Sequence[StudyTable]
    finding: str  # what the tables show, in plain sentences

    def table(self, title: str) -> StudyTable:
        """Return the table that has this title."""
        return {table.title: table for table in self.tables}[title]

    def summary(self) -> list[str | Table]:
        parts: list[str | Table] = [f"{self.question} ({self.corpus})", f"{self.finding}\n"]
        for table in self.tables:
            parts += [table.title, table.formatted()]
        return [*parts, LEGEND]

    def to_json(self) -> dict[str, Any]:
        return {
            "study": self.name,
            "corpus": self.corpus,
            "finding": self.finding,
            "settings": dict(self.settings),
            "tables": [table.to_json() for table in self.tables],
        }

    def __repr__(self) -> str:
        return f"<Study {self.name} on {self.corpus}: {len(self.tables)} tables>"


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """The results of the studies that one settings file lists, by the name of each run."""

    title: str
    runs: dict[str, Study] = field(default_factory=dict)

    def summary(self) -> list[str | Table]:
        parts: list[str | Table] = [self.title]
        for name, study in self.runs.items():
            parts += [f"\n== {name} ==", *study.summary()]
        return parts

    def to_json(self) -> dict[str, Any]:
        runs = {name: study.to_json() for name, study in self.runs.items()}
        return {"title": self.title, "runs": runs}

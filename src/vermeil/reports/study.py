"""The report of `vermeil study` and `vermeil reproduce`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.studies.estimates import IntervalEstimate
from vermeil.studies.results import (
    LEGEND,
    Cell,
    ChartSpec,
    Reproduction,
    Study,
    StudyTable,
    describe_differences,
)

Rows = Sequence[Mapping[str, Cell]]

_MIN_LOG_RATIO = 8  # Sizes that span at least this factor get a logarithmic axis.
_METHOD = (
    "Intervals and tests allow both for the test text being a sample and for the spread between "
    "draws of training data. Differences are paired, and p-values are two-sided and not corrected "
    "for the number of comparisons."
)


def page_of(study: Study) -> Page:
    lead = f"This is the {study.name} study on {study.corpus}. {LEGEND}"
    return Page(
        study.question,
        lead,
        [*_study_blocks(study, ""), blocks.paragraph(_METHOD)],
        _conclusion(study),
    )


def reproduction_page(result: Reproduction) -> Page:
    parts = [
        part for name, study in result.runs.items() for part in _study_blocks(study, f"{name}: ")
    ]
    tables = [table for study in result.runs.values() for table in study.tables]
    conclusion = Conclusion(
        describe_differences(tables),
        "Find out what more annotation would bring on your own corpus.",
        ("study", "learning-curve", "GOLD"),
    )
    return Page(result.title, LEGEND, [*parts, blocks.paragraph(_METHOD)], conclusion)


def _conclusion(study: Study) -> Conclusion:
    gold = ("RAW", "--gold", file_or(study.corpus, "GOLD"))
    if study.name in ("supplement", "substitute", "silver-quality"):
        return Conclusion(
            study.finding, "Make silver for your raw text.", ("silver", *gold, "-o", "out")
        )
    if study.name in ("preempt", "features"):
        next_step = "Keep the sentences of your raw text that probably hold a span."
        return Conclusion(study.finding, next_step, ("preempt", *gold, "-o", "kept.jsonl"))
    command = ("select", *gold, "--budget", "5000", "-o", "to-annotate.jsonl")
    return Conclusion(
        study.finding, "To annotate more, choose the text that teaches most.", command
    )


def _study_blocks(study: Study, prefix: str) -> Iterator[Block]:
    for table in study.tables:
        yield blocks.section(
            prefix + table.title,
            blocks.columns(*_charts(table)),
            blocks.table_of(table.formatted(p_values=True)),
            about=table.about,
        )
    settings = [
        (
            name.replace("_", " "),
            ", ".join(map(str, value)) if isinstance(value, tuple) else str(value),
        )
        for name, value in study.settings.items()
        if value is not None
    ]
    yield blocks.folded(f"{prefix}Settings", blocks.table(["Setting", "Value"], settings, 2))


def _group_rows(rows: Rows, column: str | None) -> dict[str, Rows]:
    if column is None:
        return {"": rows}
    names = dict.fromkeys(row[column] for row in rows)
    return {str(name): [row for row in rows if row[column] == name] for name in names}


def _charts(table: StudyTable) -> Iterator[Block]:
    if (chart := table.chart) is None:
        return
    for caption, rows in _group_rows(table.rows, chart.facet).items():
        if chart.kind == "bars":
            shown = [row for row in rows if any(row.get(column) for column in chart.y)]
            series = [_series(column, shown, column) for column in chart.y]
            yield charts.bars(caption, [str(row[chart.x]) for row in shown], series, chart.axis)
        elif chart.series is None:
            yield _line_chart(
                caption, chart, chart.axis, [(column, rows, column) for column in chart.y]
            )
        else:
            for column in chart.y:
                own = [
                    (name, part, column) for name, part in _group_rows(rows, chart.series).items()
                ]
                yield _line_chart(caption or column, chart, column, own)


def _line_chart(
    caption: str, chart: ChartSpec, axis: str, lines: list[tuple[str, Rows, str]]
) -> Block:
    """Draw each of `lines`, which is a name, its rows and the column to plot."""
    series = [
        _series(name, shown, column, [row[chart.x] for row in shown])
        for name, rows, column in lines
        if (shown := [row for row in rows if row.get(column) and row.get(chart.x)])
    ]
    sizes = np.unique([x for one in series for x in np.ravel(one.x)])
    if len(sizes) < 2:
        return None
    return charts.lines(
        caption, series, chart.x, axis, log_x=sizes[-1] >= _MIN_LOG_RATIO * sizes[0]
    )


def _series(name: str, rows: Rows, column: str, x: Any = ()) -> charts.Series:
    cells = (row.get(column) for row in rows)
    points = [
        (c.value, c.low, c.high) if isinstance(c, IntervalEstimate) else (np.nan,) * 3
        for c in cells
    ]
    y, low, high = 100 * np.array(points).T
    return charts.Series(name, y, x, low, high)

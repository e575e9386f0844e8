"""Sections, tables and the other plain parts of a page."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from vermeil.reports.page import TEMPLATES, Block
from vermeil.results import Result, Table
from vermeil.settings.flags import with_flags

MOST_ROWS = 300
MOST_HEAT_NAMES = 50
_ROOM_FOR_NAMES = 44  # characters across a heat map before its column names stand upright


def _macros() -> Any:
    return TEMPLATES.get_template("blocks.html").module


def section(title: str, *blocks: Block, about: str = "") -> Block:
    """A heading over some blocks, or nothing if there are none."""
    return _macros().section(title, about, blocks) if any(blocks) else None


def folded(title: str, *blocks: Block, opened: bool = False) -> Block:
    return _macros().folded(title, blocks, opened) if any(blocks) else None


def columns(*blocks: Block) -> Block:
    """Side by side where there is room."""
    return _macros().columns(blocks) if any(blocks) else None


def paragraph(text: str) -> Block:
    return _macros().paragraph(with_flags(text), "plain") if text else None


def note(text: str) -> Block:
    """A paragraph that the reader should not miss."""
    return _macros().paragraph(with_flags(text), "note") if text else None


def tiles(*items: Sequence[object] | None) -> Markup:
    """Headline figures, each as (name, value) or (name, value, remark)."""
    return _macros().tiles([list(map(_cell, item)) for item in items if item])


def figure(caption: str, content: Markup) -> Markup:
    return _macros().figure(caption, content)


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    left: int = 1,
    *,
    caption: str = "",
    total: bool = False,
) -> Block:
    """Like `tables.text_table`. With `total`, the last row stands out."""
    listed = list(rows)
    if not listed:
        return None
    shown = listed[: MOST_ROWS - 1] + listed[MOST_ROWS - 1 :][-1:] if total else listed[:MOST_ROWS]
    if len(shown) < len(listed):
        caption += f" ({len(shown):,} of {len(listed):,} rows)"
    cells = [list(map(_cell, row)) for row in shown]
    return figure(caption, _macros().table(header, cells, left, total))


def table_of(given: Table) -> Block:
    """Render one of a result's tables."""
    return table(given.header, given.rows, given.left, caption=given.caption, total=given.total)


def summary(result: Result) -> list[Block]:
    """Render the paragraphs and tables that the result also prints on a terminal."""
    parts = result.summary()
    return [table_of(part) if isinstance(part, Table) else paragraph(part) for part in parts]


def heat_map(
    caption: str,
    row_names: Sequence[str],
    column_names: Sequence[str],
    values: ArrayLike,
    *,
    heat: ArrayLike | None = None,
    written: Callable[[float], str] = "{:,.0f}".format,
    corner: str = "",
) -> Markup:
    """A grid of `values`, shaded by `heat` (0 to 1) or else from least to most. NaN is blank."""
    grid = np.asarray(values, float)
    if heat is None:
        known = grid[~np.isnan(grid)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        heat = 0.1 + 0.9 * (grid - low) / (high - low or 1)
    percents = (100 * np.nan_to_num(np.asarray(heat, float))).round().astype(int)
    most = MOST_HEAT_NAMES
    if max(grid.shape) > most:
        caption += f" (the first {most} of {max(grid.shape):,})"
    rows = [
        (name, [("" if v != v else written(v), p) for v, p in zip(own, shades, strict=True)])
        for name, own, shades in zip(
            row_names, grid[:most, :most].tolist(), percents[:most, :most].tolist(), strict=False
        )
    ]
    upright = sum(max(len(name), 4) for name in column_names) > _ROOM_FOR_NAMES
    return figure(caption, _macros().heat_map(corner, column_names[:most], rows, upright))


def confusion_map(
    caption: str,
    row_names: Sequence[str],
    column_names: Sequence[str],
    counts: ArrayLike,
    corner: str,
) -> Markup:
    """Counts, shaded by the root of their share of the row, so that rare confusions still show."""
    grid = np.asarray(counts, float)
    heat = np.sqrt(grid / np.maximum(grid.sum(1, keepdims=True), 1))
    values = np.where(grid > 0, grid, np.nan)
    return heat_map(caption, row_names, column_names, values, heat=heat, corner=corner)


def _cell(value: object) -> object:
    return f"{value:,}" if isinstance(value, int | np.integer) else value

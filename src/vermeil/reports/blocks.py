"""The plain parts of a page: sections, paragraphs, tables and heat maps."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from vermeil.reports.page import TEMPLATES, Block
from vermeil.results import Result, Table
from vermeil.settings.flags import with_flags

MAX_ROWS = 300
MAX_HEAT_MAP_NAMES = 50
# A heat map's column names are turned upright when together they are wider than this.
_MAX_HEADER_CHARACTERS = 44
_MIN_COLUMN_CHARACTERS = 4


def _macros() -> Any:
    return TEMPLATES.get_template("blocks.html").module


def section(title: str, *blocks: Block, about: str = "") -> Block:
    """Put a heading above the blocks. A section without blocks is left out."""
    return _macros().section(title, about, blocks) if any(blocks) else None


def folded(title: str, *blocks: Block, opened: bool = False) -> Block:
    """Put the blocks in a part that the reader opens by clicking its title."""
    return _macros().folded(title, blocks, opened) if any(blocks) else None


def columns(*blocks: Block) -> Block:
    """Put the blocks side by side, if the screen is wide enough."""
    return _macros().columns(blocks) if any(blocks) else None


def paragraph(text: str) -> Block:
    """Render a paragraph. Python parameters in it are shown as command-line options."""
    return _macros().paragraph(with_flags(text), "plain") if text else None


def note(text: str) -> Block:
    """Render a paragraph that the reader should not miss."""
    return _macros().paragraph(with_flags(text), "note") if text else None


def tiles(*items: Sequence[object] | None) -> Markup:
    """Render headline figures. Each is (name, value) or (name, value, remark)."""
    return _macros().tiles([list(map(_cell, item)) for item in items if item])


def figure(caption: str, content: Markup) -> Markup:
    """Put a caption above a table or a chart."""
    return _macros().figure(caption, content)


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    left: int = 1,
    *,
    caption: str = "",
    total: bool = False,
) -> Block:
    """Render at most `MAX_ROWS` rows as a table. The arguments are those of `results.Table`."""
    listed = list(rows)
    if not listed:
        return None
    shown = listed[:MAX_ROWS]
    if total:
        shown[-1] = listed[-1]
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
    """Render `values` as a shaded grid, in which NaN is a blank cell.

    `heat` gives each cell's shade from 0 to 1, and by default follows the values. `written` formats
    a value, and `corner` is the text of the top left cell.
    """
    grid = np.asarray(values, float)
    if heat is None:
        known = grid[~np.isnan(grid)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        heat = 0.1 + 0.9 * (grid - low) / (high - low or 1)
    percents = (100 * np.nan_to_num(np.asarray(heat, float))).round().astype(int)
    limit = MAX_HEAT_MAP_NAMES
    if max(grid.shape) > limit:
        caption += f" (the first {limit} of {max(grid.shape):,})"
    rows = [
        (name, [("" if v != v else written(v), p) for v, p in zip(own, shades, strict=True)])
        for name, own, shades in zip(
            row_names,
            grid[:limit, :limit].tolist(),
            percents[:limit, :limit].tolist(),
            strict=False,
        )
    ]
    header_width = sum(max(len(name), _MIN_COLUMN_CHARACTERS) for name in column_names)
    upright = header_width > _MAX_HEADER_CHARACTERS
    return figure(caption, _macros().heat_map(corner, column_names[:limit], rows, upright))


def confusion_map(
    caption: str,
    row_names: Sequence[str],
    column_names: Sequence[str],
    counts: ArrayLike,
    corner: str,
) -> Markup:
    """Render a confusion matrix.

    A cell's shade is the square root of its share of the row, so that rare confusions still show.
    """
    grid = np.asarray(counts, float)
    heat = np.sqrt(grid / np.maximum(grid.sum(1, keepdims=True), 1))
    values = np.where(grid > 0, grid, np.nan)
    return heat_map(caption, row_names, column_names, values, heat=heat, corner=corner)


def _cell(value: object) -> object:
    return f"{value:,}" if isinstance(value, int | np.integer) else value

"""Charts, drawn by Matplotlib as inline SVG that takes its colours from the page."""

import io
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from vermeil.cache_folder import user_cache_folder
from vermeil.reports.blocks import figure

Axes = Any

_WIDTH, _HEIGHT = 4.7, 2.9  # inches
_LEGEND_WIDTH = 54  # characters
_MAX_NAME_LENGTH = 26
_MAX_MARKERS = 12  # A line with more points has no markers.
_MAX_LOG_TICKS = 8
_HISTOGRAM_BINS = 20
# Matplotlib needs real colours, so it gets placeholders that are replaced by CSS variables.
_VARIABLES = ("ink", "quiet", "rule", "page", *(f"c{i}" for i in range(10)))
_PLACEHOLDERS = {name: f"#0101{i:02x}" for i, name in enumerate(_VARIABLES)}
INK, QUIET, _RULE, _PAGE, *COLOURS = _PLACEHOLDERS.values()
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "vermeil",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": QUIET,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": _RULE,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": QUIET,
    "ytick.labelcolor": QUIET,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
}
_matplotlib_lock = threading.Lock()  # Matplotlib's settings are global.


@dataclass(frozen=True)
class Series:
    """One line, or one set of bars or points. `low` and `high` bound each value's interval."""

    name: str
    y: ArrayLike
    x: ArrayLike = ()  # Bars have none.
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    dashed: bool = False  # Marks a baseline.


def chart(caption: str, draw: Callable[[Axes], object], height: float = _HEIGHT) -> Markup:
    """Draw any chart. `draw` receives the axes, and should use only INK, QUIET and COLOURS."""
    _import_matplotlib()
    import matplotlib.style
    from matplotlib.figure import Figure

    svg = io.StringIO()
    with _matplotlib_lock, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser sets the text
        canvas = Figure((_WIDTH, height), layout="constrained")
        axes = canvas.add_subplot()
        axes.set_prop_cycle(color=COLOURS)
        draw(axes)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(svg, format="svg", transparent=True, metadata=metadata)
    return figure(caption, _inline_svg(svg.getvalue(), caption))


def _import_matplotlib() -> None:
    """Give Matplotlib a cache folder if the home folder is not writable.

    Otherwise it would print a warning and list the fonts again on every run.
    """
    with _matplotlib_lock:
        if "matplotlib" in sys.modules or os.environ.get("MPLCONFIGDIR"):
            return
        if os.access(os.path.expanduser("~"), os.W_OK) or not (folder := user_cache_folder()):  # noqa: PTH111
            return
        os.environ["MPLCONFIGDIR"] = str(Path(folder, "matplotlib"))
        try:
            import matplotlib.figure
            import matplotlib.style  # noqa: F401
        finally:
            del os.environ["MPLCONFIGDIR"]


def _inline_svg(svg: str, caption: str) -> Markup:
    """Turn an SVG file into an element that takes its colours from the page."""

    def recolour(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"', "", tag[0])  # Ids would repeat between charts.
        for name, placeholder in _PLACEHOLDERS.items():
            text = text.replace(placeholder, f"var(--{name})")
        return text

    box, body = re.findall(r'<svg[^>]* viewBox="([^"]*)"[^>]*>(.*)</svg>', svg, re.DOTALL)[0]
    body = re.sub(r"<style.*?</style>", "", body, flags=re.DOTALL)
    # Matplotlib has escaped the text, so every angle bracket belongs to a tag.
    content = Markup(re.sub(r"<[^>]*>", recolour, body))
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">{}</svg>').format(
        box, caption, content
    )


def _shorten(name: str) -> str:
    name, half = " ".join(name.split()), _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _add_legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    if len(names) > 1:
        short = list(map(_shorten, names))
        fits_a_row = sum(len(name) + 6 for name in short) <= _LEGEND_WIDTH
        across = len(short) if fits_a_row else max(1, _LEGEND_WIDTH // (max(map(len, short)) + 6))
        axes.figure.legend(handles, short, loc="outside upper center", ncols=across)


def lines(
    caption: str,
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    *,
    log_x: bool = False,
    points: Mapping[str, tuple[float, float]] | None = None,
) -> Markup:
    """Draw a line chart, with intervals as bands.

    A point that has the name of a series takes its colour. Any other point is labelled.
    """

    def draw(axes: Axes) -> None:
        handles = []
        for one in series:
            marker = "o" if np.size(one.x) <= _MAX_MARKERS and not one.dashed else ""
            handles += axes.plot(one.x, one.y, marker + ("--" if one.dashed else "-"), markersize=4)
            if one.low is not None:
                colour = handles[-1].get_color()
                axes.fill_between(one.x, one.low, one.high, color=colour, alpha=0.15, linewidth=0)
        if log_x:
            ticks = np.unique(np.concatenate([np.ravel(one.x) for one in series]))
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:,.10g}")
            if len(ticks) <= _MAX_LOG_TICKS:
                axes.set_xticks(ticks)
        colours = {one.name: line.get_color() for one, line in zip(series, handles, strict=True)}
        for name, (x, y) in (points or {}).items():
            axes.plot(x, y, "o", color=colours.get(name, INK), markersize=8, markeredgecolor=_PAGE)
            if name in colours:
                continue
            side = -1 if x > np.mean(axes.get_xlim()) else 1
            align = "right" if side < 0 else "left"
            axes.annotate(name, (x, y), (6 * side, -13), textcoords="offset points", ha=align)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid()
        _add_legend(axes, handles, [one.name for one in series])

    return chart(caption, draw, _HEIGHT + 0.1 * len(series))


def bars(
    caption: str, names: Sequence[str], series: Sequence[Series], axis: str, written: str = "{:.1f}"
) -> Markup:
    """Draw a group of horizontal bars for each name. `written` formats a bar's value."""

    def draw(axes: Axes) -> None:
        thickness, handles = 0.78 / len(series), []
        for number, one in enumerate(series):
            values = np.asarray(one.y, float)
            errors = None
            if one.low is not None:
                errors = np.maximum(
                    [values - np.asarray(one.low), np.asarray(one.high) - values], 0
                )
            at = np.arange(len(names)) + (number - (len(series) - 1) / 2) * thickness
            bar_set = axes.barh(at, np.nan_to_num(values), thickness * 0.9, xerr=errors, ecolor=INK)
            texts = ["" if value != value else written.format(value) for value in values]
            axes.bar_label(bar_set, texts, padding=3, fontsize=9)
            handles.append(bar_set)
        axes.set_yticks(range(len(names)), list(map(_shorten, names)), color=INK)
        axes.tick_params(axis="y", length=0)
        axes.set(xlabel=axis, ylim=(len(names) - 0.5, -0.5), xmargin=0.13)
        axes.locator_params(axis="x", nbins=5, integer=True)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        _add_legend(axes, handles, [one.name for one in series])

    height = 0.8 + len(names) * (0.12 + 0.18 * len(series)) + 0.3 * (len(series) > 1)
    return chart(caption, draw, height)


def histogram(caption: str, shares: Mapping[str, ArrayLike], x_label: str, y_label: str) -> Markup:
    """Draw a stacked histogram of values from 0 to 1."""

    def draw(axes: Axes) -> None:
        edges, width = np.linspace(0, 1, _HISTOGRAM_BINS + 1, retstep=True)
        below, handles = np.zeros(_HISTOGRAM_BINS), []
        for values in shares.values():
            counts = np.histogram(np.clip(np.asarray(values, float), 0, 1), edges)[0]
            handles.append(axes.bar(edges[:-1] + width / 2, counts, 0.9 * width, below))
            below = below + counts
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, max(below.max(), 1) * 1.05))
        axes.locator_params(axis="y", nbins=5, integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y")
        _add_legend(axes, handles, list(shares))

    return chart(caption, draw)


def scatter(caption: str, series: Sequence[Series], x_label: str, y_label: str) -> Markup:
    """Draw a scatter plot whose coordinates are percentages."""

    def draw(axes: Axes) -> None:
        handles = [axes.scatter(one.x, one.y, 30, alpha=0.75, linewidths=0) for one in series]
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(-3, 103), ylim=(-3, 103))
        axes.grid()
        _add_legend(axes, handles, [one.name for one in series])

    return chart(caption, draw)

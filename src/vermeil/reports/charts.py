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
_LONGEST_NAME = 26
# Matplotlib wants real colours, so it gets stand-ins that become the style sheet's variables.
_VARIABLES = ("ink", "quiet", "rule", "page", *(f"c{i}" for i in range(10)))
_STAND_INS = {name: f"#0101{i:02x}" for i, name in enumerate(_VARIABLES)}
INK, QUIET, _RULE, _PAGE, *COLOURS = _STAND_INS.values()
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
_drawing = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Series:
    """Values, with the ends of their intervals if they have any. Bars need no `x`."""

    name: str
    y: ArrayLike
    x: ArrayLike = ()
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    dashed: bool = False  # for a baseline


def chart(caption: str, draw: Callable[[Axes], object], height: float = _HEIGHT) -> Markup:
    """Any chart: `draw` gets the axes, and should use only INK, QUIET and COLOURS."""
    _import_matplotlib()
    import matplotlib.style
    from matplotlib.figure import Figure

    drawn = io.StringIO()
    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser sets the text
        canvas = Figure((_WIDTH, height), layout="constrained")
        axes = canvas.add_subplot()
        axes.set_prop_cycle(color=COLOURS)
        draw(axes)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        canvas.savefig(drawn, format="svg", transparent=True, metadata=metadata)
    return figure(caption, _inline(drawn.getvalue(), caption))


def _import_matplotlib() -> None:
    """Without a writable home, Matplotlib would warn and list the fonts afresh at every run."""
    with _drawing:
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


def _inline(svg: str, caption: str) -> Markup:
    def recoloured(tag: re.Match[str]) -> str:
        text = re.sub(r'(?<=^<g) id="[^"]*"', "", tag[0])  # would repeat from chart to chart
        for name, stand_in in _STAND_INS.items():
            text = text.replace(stand_in, f"var(--{name})")
        return text

    box, body = re.findall(r'<svg[^>]* viewBox="([^"]*)"[^>]*>(.*)</svg>', svg, re.DOTALL)[0]
    body = re.sub(r"<style.*?</style>", "", body, flags=re.DOTALL)
    # Matplotlib has escaped the text, so every angle bracket belongs to a tag.
    content = Markup(re.sub(r"<[^>]*>", recoloured, body))
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">{}</svg>').format(
        box, caption, content
    )


def _short(name: str) -> str:
    name, half = " ".join(name.split()), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    if len(names) > 1:
        short = list(map(_short, names))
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
    """Lines with their intervals as bands. Each of `points` is named, or has its series' colour."""

    def draw(axes: Axes) -> None:
        handles = []
        for one in series:
            marker = "o" if np.size(one.x) <= 12 and not one.dashed else ""
            handles += axes.plot(one.x, one.y, marker + ("--" if one.dashed else "-"), markersize=4)
            if one.low is not None:
                colour = handles[-1].get_color()
                axes.fill_between(one.x, one.low, one.high, color=colour, alpha=0.15, linewidth=0)
        if log_x:
            ticks = np.unique(np.concatenate([np.ravel(one.x) for one in series]))
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:,.10g}")
            if len(ticks) <= 8:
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
        _legend(axes, handles, [one.name for one in series])

    return chart(caption, draw, _HEIGHT + 0.1 * len(series))


def bars(
    caption: str, names: Sequence[str], series: Sequence[Series], axis: str, written: str = "{:.1f}"
) -> Markup:
    """A group of horizontal bars for each name, with one bar from each series."""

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
            drawn = axes.barh(at, np.nan_to_num(values), thickness * 0.9, xerr=errors, ecolor=INK)
            texts = ["" if value != value else written.format(value) for value in values]
            axes.bar_label(drawn, texts, padding=3, fontsize=9)
            handles.append(drawn)
        axes.set_yticks(range(len(names)), list(map(_short, names)), color=INK)
        axes.tick_params(axis="y", length=0)
        axes.set(xlabel=axis, ylim=(len(names) - 0.5, -0.5), xmargin=0.13)
        axes.locator_params(axis="x", nbins=5, integer=True)
        axes.xaxis.set_major_formatter("{x:,.10g}")
        _legend(axes, handles, [one.name for one in series])

    height = 0.8 + len(names) * (0.12 + 0.18 * len(series)) + 0.3 * (len(series) > 1)
    return chart(caption, draw, height)


def histogram(caption: str, shares: Mapping[str, ArrayLike], x_label: str, y_label: str) -> Markup:
    """Stacked counts of values from 0 to 1."""

    def draw(axes: Axes) -> None:
        edges, below, handles = np.linspace(0, 1, 21), np.zeros(20), []
        for values in shares.values():
            counts = np.histogram(np.clip(np.asarray(values, float), 0, 1), edges)[0]
            handles.append(axes.bar(edges[:-1] + 0.025, counts, 0.045, below))
            below = below + counts
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, max(below.max(), 1) * 1.05))
        axes.locator_params(axis="y", nbins=5, integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y")
        _legend(axes, handles, list(shares))

    return chart(caption, draw)


def scatter(caption: str, series: Sequence[Series], x_label: str, y_label: str) -> Markup:
    """Points whose coordinates are percentages."""

    def draw(axes: Axes) -> None:
        handles = [axes.scatter(one.x, one.y, 30, alpha=0.75, linewidths=0) for one in series]
        axes.set(xlabel=x_label, ylabel=y_label, xlim=(-3, 103), ylim=(-3, 103))
        axes.grid()
        _legend(axes, handles, [one.name for one in series])

    return chart(caption, draw)

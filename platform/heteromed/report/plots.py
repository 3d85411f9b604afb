"""Plots as inline SVG. They get only numbers that may be shown."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from heteromed.models.data import Floats
from heteromed.report.parts import Plot
from heteromed_cypher.rows import Row

COLOURS = (
    "#1f5fa8", "#e08a1e", "#2a9d76", "#c8433b", "#8660b5", "#56b4e9", "#8c6239", "#d873ab", "#9aa523", "#5f6b7a",
    "#14b8b0", "#f2c14e", "#7a1f4b", "#a6c8a0", "#2d2a6e", "#f4a08c", "#3f5d1e", "#b9aee0", "#111111", "#b8b8b8",
)  # fmt: skip
_WIDTH, _LABEL_LENGTH = 9.0, 46
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none", "svg.hashsalt": "heteromed", "text.parse_math": False, "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans"], "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True,
    "axes.edgecolor": "#9aa3ad", "axes.titlesize": 10, "grid.color": "#e6e9ed", "legend.frameon": False,
    "legend.handletextpad": 0.1, "legend.columnspacing": 1,
    "xtick.color": "#9aa3ad", "ytick.color": "#9aa3ad", "xtick.labelcolor": "#333b44", "ytick.labelcolor": "#333b44",
}  # fmt: skip


@dataclass
class _Drawing:
    figure: Figure
    panels: Sequence[Axes]
    svg: str = ""


@contextmanager
def _drawing(height: float, panels: int = 1, width: float = _WIDTH) -> Iterator[_Drawing]:
    """The user's own matplotlib settings play no part."""
    with style.context("default"), rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with whatever fonts it needs.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((width, height), layout="constrained")
        yield (drawing := _Drawing(figure, list(figure.subplots(1, panels, squeeze=False)[0])))
        figure.savefig(
            file := io.StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    drawing.svg = file.getvalue()[file.getvalue().index("<svg") :]


def intervals(rows: Sequence[Row], level: str, value: str, axis: str, caption: str) -> Plot:
    """A line for each level, with a dot and its interval for each model."""
    levels, models = (list(dict.fromkeys(row[key] for row in rows)) for key in (level, "model"))
    dodged = level != "model" and len(models) > 1
    with _drawing(
        0.6 + 0.3 * dodged + len(levels) * (0.16 + 0.06 * len(models) if dodged else 0.28)
    ) as drawing:
        (axes,), marks = drawing.panels, []
        for n, (model, colour) in enumerate(zip(models, cycle(COLOURS))):
            own = [row for row in rows if row["model"] == model]
            heights = [
                levels.index(row[level]) + dodged * 0.7 * ((n + 0.5) / len(models) - 0.5) for row in own
            ]
            lows, highs = ([row[value + end] for row in own] for end in ("_low", "_high"))
            axes.hlines(heights, lows, highs, colors=colour)
            marks += axes.plot(
                [row[value] for row in own], heights, "o", color=colour, markersize=4.5 if n else 6
            )
        axes.set_yticks(range(len(levels)), map(short, levels))
        axes.set(xlabel=axis, ylim=(len(levels) - 0.5, -0.5))
        axes.grid(axis="x")
        for between in range(1, len(levels)):
            axes.axhline(between - 0.5, color="#f0f2f5", linewidth=0.8)
        if dodged:
            drawing.figure.legend(
                marks, map(short, models), loc="outside upper right", ncols=min(len(models), 5)
            )
    return Plot(drawing.svg, caption)


def against_diagonal(x: Sequence[float], y: Sequence[float], names: tuple[str, str], caption: str) -> Plot:
    with _drawing(3.2, width=3.7) as drawing:
        (axes,) = drawing.panels
        axes.plot([0, 1], [0, 1], "--", color="#9aa3ad", linewidth=1)
        axes.plot(x, y, "o-", color=COLOURS[0], clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=names[0], ylabel=names[1])
        axes.grid()
    return Plot(drawing.svg, caption)


def curves(epochs: Sequence[Row], titles: Mapping[str, str], caption: str) -> Plot:
    with _drawing(2.5, len(titles)) as drawing:
        for axes, (key, title) in zip(drawing.panels, titles.items(), strict=True):
            axes.plot([it["epoch"] for it in epochs], [it[key] for it in epochs], ".-", color=COLOURS[0])
            axes.set(title=title, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.grid()
    return Plot(drawing.svg, caption)


def bars(counts: Mapping[str, int], axis: str, caption: str) -> Plot:
    with _drawing(0.6 + 0.24 * len(counts)) as drawing:
        (axes,) = drawing.panels
        drawn = axes.barh(range(len(counts)), list(counts.values()), color=COLOURS[0])
        axes.bar_label(drawn, [f"{count:,}" for count in counts.values()], padding=3)
        axes.set_yticks(range(len(counts)), map(short, counts))
        axes.set(xlabel=axis, ylim=(len(counts) - 0.4, -0.6), xticks=[])
        axes.margins(x=0.08)
    return Plot(drawing.svg, caption)


def scatters(panels: Mapping[str, Mapping[str, Floats]], size: float, caption: str) -> Plot:
    """Each panel has points for the same classes."""
    classes = list(next(iter(panels.values())))
    columns = 4 if max(map(len, classes)) < 24 else 2
    with _drawing(3.2 + 0.22 * np.ceil(len(classes) / columns), len(panels)) as drawing:
        for axes, (title, points) in zip(drawing.panels, panels.items(), strict=True):
            marks = [
                axes.plot(*it.T, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.75)[0]
                for it, colour in zip(points.values(), cycle(COLOURS))
            ]
            axes.set(title=title, xticks=[], yticks=[])
        drawing.figure.legend(
            marks, map(short, classes), loc="outside lower center", ncols=columns, markerscale=7 / size
        )
    return Plot(drawing.svg, caption)


def short(text: str, length: int = _LABEL_LENGTH) -> str:
    lines = textwrap.wrap(text, length) or [""]
    return lines[0] + "…" * (len(lines) > 1)

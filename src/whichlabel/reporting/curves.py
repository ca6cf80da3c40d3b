"""The papers' figures: accuracy against one setting, a panel for each data set."""

import math
from itertools import cycle

from matplotlib.figure import Figure

from whichlabel.evaluation.papers.study import Chart
from whichlabel.reporting.plots import CLASS_COLOURS

_MARKERS = "os^vDPX*"
_LEGEND_COLUMNS = 6
_PANEL_INCHES = (3.1, 2.4)
_LEAST_WIDTH_INCHES = 6.5
# A narrower axis would make noise look like a trend.
_LEAST_SPAN_POINTS = 4


def draw_chart(chart: Chart) -> Figure:
    rows = math.ceil(len(chart.panels) / chart.columns)
    columns = math.ceil(len(chart.panels) / rows)
    width = max(columns * _PANEL_INCHES[0], _LEAST_WIDTH_INCHES)
    figure = Figure((width, rows * _PANEL_INCHES[1] + 0.7), layout="constrained")
    figure.suptitle(chart.title)
    for number, (title, lines) in enumerate(chart.panels.items()):
        ax = figure.add_subplot(rows, columns, number + 1)
        for (name, points), colour, marker in zip(
            lines.items(), cycle(CLASS_COLOURS), cycle(_MARKERS), strict=False
        ):
            ax.plot(*zip(*points.items(), strict=True), marker=marker, ms=4, c=colour, label=name)
        low, high = ax.get_ylim()
        padding = max(_LEAST_SPAN_POINTS - (high - low), 0) / 2
        ax.set_ylim(low - padding, high + padding)
        ax.set_xticks(sorted({step for points in lines.values() for step in points})[::2])
        ax.set_title(title, fontsize=10)
        ax.set(xlabel=chart.x_label, ylabel="Accuracy (%)" if number % columns == 0 else "")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    handles, names = figure.axes[0].get_legend_handles_labels()
    if len(names) > 1:
        layout = {"ncols": min(len(names), _LEGEND_COLUMNS), "columnspacing": 1}
        figure.legend(handles, names, loc="outside lower center", frameon=False, **layout)
    return figure

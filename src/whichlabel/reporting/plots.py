"""The report's plots. Each draws on a matplotlib axis and returns it."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from whichlabel.reporting import tallies
from whichlabel.resolution import Resolution
from whichlabel.validation import check_count

DARK, BLUE, PALE, AMBER = "#17324d", "#3d7ab8", "#ccd8e4", "#d9822b"
CLASS_COLOURS = (
    "#3d7ab8", "#e08a1e", "#2e9462", "#cf4446", "#8763b8", "#86563f",
    "#e07fbd", "#55606b", "#b3b328", "#2bb8c9", "#14306b", "#9fd18b",
)  # fmt: skip
_LONGEST_NAME = 26
# A class named $x$ is not a formula.
_LITERAL = {"parse_math": False, "usetex": False}


def plot_classes(found: Resolution, ax: Axes | None = None, *, most: int = 20) -> Axes:
    """Draw how many rows list each class as a candidate, and how many end up with it.

    `found` is the result of `resolve`. The `most` commonest classes are drawn on `ax`, or on a
    new figure.
    """
    check_count("most", most)
    counts = tallies.class_counts(found).head(most)
    ax = _bar_axis(ax, map(_shorten, counts["name"]))
    places = np.arange(len(counts))
    ax.barh(places, counts["candidate"], 0.78, color=PALE, label="A candidate")
    ax.barh(places, counts["picked"], 0.5, color=BLUE, label="Picked")
    ax.barh(places, counts["alone"], 0.5, color=DARK, label="The only candidate")
    return _finish_counts(ax)


def plot_competition(found: Resolution, ax: Axes | None = None, *, most: int = 12) -> Axes:
    """Draw the pairs of classes between which the model hesitates most often.

    `found` is the result of `resolve`. The `most` contested pairs are drawn on `ax`, or on a new
    figure.
    """
    check_count("most", most)
    pairs = tallies.rival_counts(found).head(most)
    ax = _bar_axis(ax, (f"{_shorten(p.one)}  vs  {_shorten(p.other)}" for p in pairs.itertuples()))
    places = np.arange(len(pairs))
    ax.barh(places, pairs["rows"], 0.7, color=PALE, label="First and second choice")
    close = f"Confidence under {tallies.CLOSE_CALL:.0%}"
    ax.barh(places, pairs["close"], 0.7, color=AMBER, label=close)
    return _finish_counts(ax)


def plot_confidence(found: Resolution, ax: Axes | None = None) -> Axes:
    """Draw a histogram of the confidence of the ambiguous rows that have not been checked.

    `found` is the result of `resolve`. It is drawn on `ax`, or on a new figure.
    """
    open_rows = tallies.is_open(found)
    edges = np.arange(21) / 20
    heights, _ = np.histogram(np.asarray(found.confidence)[open_rows].clip(0, 1), edges)
    ax = _axis(ax)
    colours = [AMBER if edge < tallies.CLOSE_CALL else BLUE for edge in edges[:-1]]
    ax.bar(edges[:-1] + 0.025, heights, 0.046, color=colours)
    ax.set(xlim=(0, 1), xlabel="Confidence in the pick", ylabel="Ambiguous rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    return ax


def draw_map(points: np.ndarray, names: np.ndarray, ax: Axes | None, legend: bool = True) -> Axes:
    """Draw each row at its point, in the colour of its class."""
    ax = _axis(ax)
    classes, codes = np.unique(names, return_inverse=True)
    size = float(np.clip(6000 / len(points), 7, 36))
    dots = [
        ax.scatter(*points[codes == code].T, s=size, color=colour, alpha=0.8, linewidths=0)
        for code, colour in enumerate(CLASS_COLOURS[: len(classes)])
    ]
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=PALE)
    if legend:
        # The names go in afterwards, because a legend would skip one that starts with _.
        key = ax.legend(
            dots, [" "] * len(dots), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text, dot, name in zip(key.get_texts(), key.legend_handles, classes, strict=True):
            text.set(text=_shorten(name), **_LITERAL)
            dot.set(sizes=[40], alpha=1)  # type: ignore[union-attr]
    return ax


def draw_rates(rates: Mapping[str, float], ax: Axes | None) -> Axes:
    """Draw covering rates as bars. The first is the model's, and the rest are baselines."""
    ax = _bar_axis(ax, rates)
    colours = [BLUE] + [PALE] * (len(rates) - 1)
    bars = ax.barh(np.arange(len(rates)), list(rates.values()), 0.66, color=colours)
    ax.bar_label(bars, [f"{rate:.0%}" for rate in rates.values()], padding=4)
    ax.set(xlim=(0, 1.08), xlabel="Held-out predictions that fall among the row's candidates")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _axis(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _bar_axis(ax: Axes | None, names: Iterable[str]) -> Axes:
    ax, names = _axis(ax), list(names)
    ax.set_yticks(np.arange(len(names)), names, **_LITERAL)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def _finish_counts(ax: Axes) -> Axes:
    ax.set_xlabel("Rows")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0)
    return ax


def _shorten(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) <= _LONGEST_NAME:
        return name
    # Long names often differ only at the end.
    return f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"

"""The report as one HTML page that needs nothing else: no network, no other file."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from whichlabel.auditing.sheet import most_doubtful
from whichlabel.errors import name_some
from whichlabel.reporting import plots, tallies
from whichlabel.reporting.content import Content, Coverage, RowMap
from whichlabel.resolution import Resolution
from whichlabel.spelling import as_text

LISTED_ROWS = 1000
_LISTED_CLASSES, _LISTED_PAIRS, _LISTED_CANDIDATES = 20, 12, 8
_STYLE = {
    # Text stays text, so the browser draws it, in any script that it has a font for.
    "svg.fonttype": "none",
    "svg.hashsalt": "whichlabel",
    "font.size": 9.5,
    "axes.edgecolor": "#9aa7b4",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], "#33414f"),
}


def render_page(found: Resolution, content: Content) -> str:
    templates = Environment(
        loader=PackageLoader("whichlabel.reporting", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(number="{:,}".format, percent=_percent, text=as_text)
    picks = found.to_frame()
    doubtful = most_doubtful(picks)
    confidence = np.asarray(found.confidence)[tallies.is_open(found)]
    return templates.get_template("report.html").render(
        found=found,
        content=content,
        confidence=confidence,
        close_call=tallies.CLOSE_CALL,
        classes=list(tallies.class_counts(found).itertuples()),
        listed_classes=_LISTED_CLASSES,
        doubtful=len(doubtful),
        rows=_table_rows(found, picks, content.context, doubtful[:LISTED_ROWS]),
        images=_images(found, content),
    )


def _table_rows(
    found: Resolution, picks: pd.DataFrame, context: pd.DataFrame, rows: np.ndarray
) -> list[dict[str, Any]]:
    names, mask = tallies.class_names(found), found.candidates.to_numpy()
    return [
        pick
        | {
            "row": row + 1,
            "context": cells,
            "candidates": name_some(names[mask[row]], _LISTED_CANDIDATES),
        }
        for row, pick, cells in zip(
            rows,
            picks.iloc[rows].to_dict("records"),
            context.iloc[rows].to_numpy(dtype=object),
            strict=True,
        )
    ]


def _images(found: Resolution, content: Content) -> dict[str, str]:
    n_classes = min(found.candidates.shape[1], _LISTED_CLASSES)
    n_pairs = min(len(tallies.rival_counts(found)), _LISTED_PAIRS)
    images = {
        "confidence": _image(2.6, partial(plots.plot_confidence, found)),
        "classes": _image(1 + 0.27 * n_classes, partial(plots.plot_classes, found, most=n_classes)),
    }
    if n_pairs:
        draw = partial(plots.plot_competition, found, most=n_pairs)
        images["competition"] = _image(1 + 0.27 * n_pairs, draw)
    if isinstance(content.coverage, Coverage):
        images["coverage"] = _image(1.9, partial(plots.draw_rates, content.coverage.rates))
    if isinstance(row_map := content.row_map, RowMap):
        images["map"] = _image(
            4.1,
            lambda ax: plots.draw_map(row_map.before, row_map.names, ax, False).set_title("Before"),
            lambda ax: plots.draw_map(row_map.after, row_map.names, ax).set_title("After"),
        )
    return images


def _image(height: float, *panels: Callable[[Axes], object]) -> str:
    """Draw panels side by side, and return them as a data URI."""
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((9.6, height), layout="constrained")
        for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
            draw(ax)
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=no_metadata)
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _percent(share: float) -> str:
    """Round to whole points, but never up to certainty."""
    if np.isnan(share):
        return ""
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"

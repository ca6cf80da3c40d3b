"""Read back a table that `resolve` wrote: its picks, and the candidates they were picked from."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from whichlabel.cells import as_candidates
from whichlabel.errors import InputError, WhichLabelWarning, warn
from whichlabel.io.grid import Grid
from whichlabel.io.output import result_columns
from whichlabel.io.table import Table, read_table
from whichlabel.spelling import as_text, in_order, label_key, match_classes, tidy, unguard

_LABEL_COLUMNS = ("resolved_label", "runner_up", "outside_label")
_SAMPLE = 300
# Checked rows may have labels outside their candidates, and a few cells may have been edited.
_ENOUGH_AGREEMENT = 0.98


def read_resolved(path: Any, reading: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame, Table]:
    """Return the added columns, the candidates and the table. `reading` is for `read_table`."""
    with warnings.catch_warnings():
        # `resolve` has already said all there is to say about these cells.
        warnings.simplefilter("ignore", WhichLabelWarning)
        table = read_table(path, **reading, require_labels=False)
        picks = _read_picks(table.grid)
        readings = _readings(table, picks, reading) if table.y is None else [table.y]
        candidates = next((y for y in readings if _explains(y, picks)), None)
    if candidates is None and table.y is not None:
        raise InputError(
            f"The picks in {table.grid.name} are not among the candidates as read now. Give "
            "review the same --labels and other reading flags as resolve, or none."
        )
    if candidates is None:
        warn(
            f"The candidates were not found in {table.grid.name}, so each row offers every class. "
            "Give review the same --labels and other reading flags as resolve."
        )
        candidates = pd.DataFrame(True, picks.index, in_order(_named_classes(picks)))
    return _spelled_as(candidates.columns, picks), candidates, table


def _read_picks(grid: Grid) -> pd.DataFrame:
    for name in ("resolved_label", "confidence", "runner_up"):
        if grid.lookup(name) is None:
            raise InputError(
                f"{grid.name} has no column {name!r}. Run `whichlabel resolve` first, and give "
                "review the table that it writes."
            )
    picks = {}
    for name in (*_LABEL_COLUMNS, "confidence", "outside_probability"):
        if (column := grid.lookup(name)) is not None:
            read = _read_labels if name in _LABEL_COLUMNS else _read_shares
            picks[name] = read(grid, column)
    return pd.DataFrame(picks)


def _read_labels(grid: Grid, column: str) -> pd.Series:
    texts = grid.text(column)
    spellings = {text: tidy(unguard(text)) or None for text in texts.unique()}
    return pd.Series([spellings[text] for text in texts], dtype=object)


def _read_shares(grid: Grid, column: str) -> pd.Series:
    texts = grid.text(column)
    shares = pd.to_numeric(texts.str.replace(",", ".").str.rstrip("% "), errors="coerce")
    shares = shares.where(~texts.str.contains("%"), shares / 100)
    if len(bad := np.flatnonzero(~shares.between(0, 1 + 1e-6))):
        raise InputError(
            f"{texts[bad[0]]!r} in {grid.cell_place(bad[0], column)} is not a number from 0 to 1. "
            "Give the table as resolve wrote it."
        )
    return shares.astype(float)


def _readings(table: Table, picks: pd.DataFrame, reading: dict[str, Any]) -> Iterator[pd.DataFrame]:
    """Yield the ways in which the table may hold candidates, the simplest first."""
    in_roles = {role.name for role in (table.ids, table.truth, table.groups) if role is not None}
    taken = in_roles | result_columns(table.grid.names)
    names = [name for name in table.grid.names if name not in taken]
    cells, classes = table.cells[names], _named_classes(picks)
    rows = np.flatnonzero(picks["runner_up"].notna())
    rows = rows[:: max(len(rows) // _SAMPLE, 1)] if len(rows) else np.arange(len(picks))[:_SAMPLE]
    syntax = {key: reading.get(key) for key in ("separator", "negation")}

    def parsed(columns: Any) -> Iterator[pd.DataFrame]:
        with suppress(InputError):
            yield as_candidates(columns, **syntax)

    naming = [n for n in names if _names_classes(cells[n].iloc[rows], classes, syntax)]
    for name in naming:
        yield from parsed(cells[name])
    yield from _ticked_classes(cells, classes)
    if len(naming) > 1:
        yield from parsed(cells[naming].map(as_text))


def _names_classes(cells: pd.Series, classes: list[str], syntax: dict[str, Any]) -> bool:
    try:
        sets = as_candidates(cells, **syntax)
    except InputError:
        return False
    counts = sets.sum().to_numpy()
    return counts[match_classes(sets.columns, classes) >= 0].sum() > counts.sum() / 2


def _ticked_classes(cells: pd.DataFrame, classes: list[str]) -> Iterator[pd.DataFrame]:
    """Look for one column per class, named as the class or, say, is_cat and is_dog."""
    by_key = {label_key(name): name for name in cells.columns}
    for key in by_key:
        prefix, found, suffix = key.rpartition(label_key(classes[0]))
        columns = [by_key.get(prefix + label_key(name) + suffix) for name in classes]
        if found and all(columns):
            ticks = cells[columns].map(_is_ticked).set_axis(classes, axis=1)
            yield as_candidates(ticks)


def _is_ticked(cell: Any) -> bool:
    return label_key(as_text(cell)) not in ("", "0", "0.0", "0,0", "false", "no", "n")


def _explains(candidates: pd.DataFrame, picks: pd.DataFrame) -> bool:
    """Whether each ambiguous row's first and second choice are among these candidates."""
    rows = np.flatnonzero(picks["runner_up"].notna())
    names = ["resolved_label", "runner_up"]
    if len(rows) == 0:
        rows, names = np.arange(len(picks)), names[:1]
    mask = candidates.to_numpy()
    columns = np.array([match_classes(picks[n].iloc[rows], candidates.columns) for n in names])
    return (mask[rows, columns] & (columns >= 0)).all(axis=0).mean() >= _ENOUGH_AGREEMENT


def _named_classes(picks: pd.DataFrame) -> list[str]:
    return pd.concat([picks["resolved_label"], picks["runner_up"]]).dropna().unique().tolist()


def _spelled_as(classes: pd.Index, picks: pd.DataFrame) -> pd.DataFrame:
    names = np.array([as_text(name) for name in classes], dtype=object)
    for name in picks.columns.intersection(_LABEL_COLUMNS):
        found = match_classes(picks[name], classes)
        picks[name] = pd.Series(np.where(found >= 0, names[found], picks[name]), dtype=object)
    return picks

"""Which columns of a file a saved model reads."""

from typing import Any

from whichlabel.cli import terminal
from whichlabel.errors import InputError, name_some
from whichlabel.io.chunks import read_chunks
from whichlabel.io.features import read_features
from whichlabel.io.options import FileOptions
from whichlabel.io.values import Typist
from whichlabel.models import steps_of


def feature_kinds(
    model: Any, file: str, taken: list[str], reading: dict[str, Any]
) -> tuple[dict[str, str], bool]:
    """Return the kind of each column that the model reads, and whether it knows their names.

    `taken` names the columns that have another role.
    """
    first = steps_of(model)[0]
    if hasattr(first, "feature_names_in_"):
        numbers = dict.fromkeys(first.feature_names_in_, "number")
        return first.column_kinds() if hasattr(first, "column_kinds") else numbers, True
    kinds = getattr(first, "kinds_", ["number"] * first.n_features_in_)
    names = _feature_columns(file, taken, len(kinds), reading)
    as_read = ["category" if kind == "unused" else kind for kind in kinds]
    return dict(zip(names, as_read, strict=True)), False


def _feature_columns(file: str, taken: list[str], count: int, reading: dict[str, Any]) -> list[str]:
    """Find the columns for a model that learned from an array, and so knows only their order."""
    unnamed = "The model learned from an array, so it has no column names"
    if file == "-":
        raise InputError(f"{unnamed} to look for in standard input. Give a file.")
    grid, _ = next(read_chunks(file, {}, **reading))
    names = [name for name in grid.names if name not in map(grid.lookup, taken)]
    if grid.schema:
        names = [name for name in names if name not in (grid.schema.labels, grid.schema.truth)]
    if len(names) > count:
        typed, _ = read_features(Typist(grid, FileOptions.of(**reading)), grid.columns(names))
        names = [name for name, values in typed.items() if values.dtype == float]
        terminal.notice(f"{unnamed}. Its features are taken to be {name_some(names)}, in order.")
    if len(names) != count:
        raise InputError(
            f"{unnamed}. It takes {count} features in order, but {grid.name} has {len(names)}. "
            "Keep only those columns, or fit the model on a DataFrame."
        )
    return names

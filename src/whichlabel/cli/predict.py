"""`whichlabel predict`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from whichlabel import progress
from whichlabel.cli import options, outputs, terminal
from whichlabel.cli.table_options import file_options
from whichlabel.errors import InputError, name_some

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from whichlabel.io.grid import Grid


@click.command("predict")
@click.argument("model_file", metavar="MODEL")
@click.argument("file")
@options.output("NAME.predicted.EXT in the current folder")
@click.option(
    "--labels",
    multiple=True,
    metavar="COL",
    help="The new rows' own candidates, to choose among; repeat it for one column per annotator.",
)
@click.option("--separator", metavar="TEXT", help="What stands between the candidates in a cell.")
@options.jobs
@options.memory_budget
@options.as_json
@file_options
def command(
    model_file: str,
    file: str,
    reading: dict[str, Any],
    output: str | None,
    labels: tuple[str, ...],
    separator: str | None,
    jobs: int | None,
    memory_budget: str | None,
    as_json: bool,
) -> None:
    """Label the rows of FILE with a MODEL that `resolve --save` wrote.

    Writes every row and column unchanged, plus predicted_label and confidence. Columns are matched
    by name. CSV, JSON Lines and Parquet files are read in chunks, so they may be of any size.
    """
    from whichlabel.io.chunks import read_chunks
    from whichlabel.io.writing import table_writer

    output = output or outputs.default_name(file, "predicted")
    outputs.check(output, {}, [model_file, file], as_json)
    model = _load_classifier(model_file, reading.get("max_unpacked"))
    kinds, named = _feature_kinds(model, file, labels, reading)
    rows, total_confidence = 0, 0.0
    with options.resources(jobs, memory_budget), table_writer(output) as write, terminal.status("Predicting", enabled=output != "-") as show:
        for grid, X in read_chunks(file, kinds, **reading):
            mask = _candidates(grid, labels, separator, model.classes_) if labels else None
            with progress.listening(None):
                added = _predictions(model, X if named else X.to_numpy(), mask)
            write(grid, added)
            rows += len(added)
            total_confidence += added["confidence"].sum()
            show(f"Predicted {rows:,} rows")

    mean = total_confidence / rows
    lines = [("Predicted", f"{rows:,} rows, with a mean confidence of {mean:.1%} (an estimate)")]
    terminal.print_lines(lines if output == "-" else [*lines, ("Wrote", output)])
    if as_json:
        figures = {"file": file, "rows": rows, "mean_confidence": mean, "output": output}
        terminal.print_json(figures | {"warnings": terminal.warnings_shown()})


def _load_classifier(path: str, max_unpacked: str | None) -> Any:
    from whichlabel.persistence import load

    model = load(path, max_unpacked=max_unpacked)
    if not hasattr(model, "predict"):
        raise InputError(f"{path} holds a transformer, which names no labels. Give a classifier.")
    return model


def _feature_kinds(
    model: Any, file: str, labels: tuple[str, ...], reading: dict[str, Any]
) -> tuple[dict[str, str], bool]:
    """Return the kind of each column that the model reads, and whether it knows their names."""
    from whichlabel.models import steps_of

    first = steps_of(model)[0]
    if hasattr(first, "feature_names_in_"):
        numbers = dict.fromkeys(first.feature_names_in_, "number")
        return first.column_kinds() if hasattr(first, "column_kinds") else numbers, True
    kinds = getattr(first, "kinds_", ["number"] * first.n_features_in_)
    names = _feature_columns(file, labels, len(kinds), reading)
    as_read = ["category" if kind == "unused" else kind for kind in kinds]
    return dict(zip(names, as_read, strict=True)), False


def _feature_columns(
    file: str, labels: tuple[str, ...], count: int, reading: dict[str, Any]
) -> list[str]:
    """Find the columns for a model that learned from an array, and so knows only their order."""
    from whichlabel.io.chunks import read_chunks
    from whichlabel.io.features import read_features
    from whichlabel.io.options import FileOptions
    from whichlabel.io.values import Typist

    unnamed = "The model learned from an array, so it has no column names"
    if file == "-":
        raise InputError(f"{unnamed} to look for in standard input. Give a file.")
    grid, _ = next(read_chunks(file, {}, **reading))
    names = [name for name in grid.names if name not in map(grid.lookup, labels)]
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


def _candidates(
    grid: Grid, labels: tuple[str, ...], separator: str | None, classes: np.ndarray
) -> np.ndarray:
    import pandas as pd

    from whichlabel.cells import parse_cells

    names = [grid.find(label, "--labels") for label in labels]
    parsed = parse_cells(
        pd.DataFrame(grid.columns(names, names)),
        lambda row, column: grid.cell_place(row, names[column]),
        separator=separator,
        classes=classes.tolist(),
    )
    return parsed.frame().to_numpy()


def _predictions(model: Any, X: Any, mask: np.ndarray | None) -> pd.DataFrame:
    import pandas as pd

    from whichlabel.models import class_weights
    from whichlabel.numerics.probability import normalize

    probabilities = normalize(class_weights(model, X), mask)
    best = model.classes_[probabilities.argmax(axis=1)]
    return pd.DataFrame({"predicted_label": best, "confidence": probabilities.max(axis=1)})

"""`whichlabel predict`"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from whichlabel import progress
from whichlabel.cli import options, outputs, terminal
from whichlabel.cli.help import TableCommand
from whichlabel.cli.table_options import file_options
from whichlabel.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from whichlabel.io.grid import Grid


@click.command("predict", cls=TableCommand)
@click.argument("model_file", metavar="MODEL")
@click.argument("file")
@options.output("NAME.predicted.EXT in the current folder")
@options.jobs
@options.memory_budget
@options.as_json
@click.option(
    "--labels",
    multiple=True,
    metavar="COL",
    help="The new rows' own candidates, to choose among; repeat it for one column per annotator.",
)
@click.option("--separator", metavar="TEXT", help="What stands between the candidates in a cell.")
@click.option("--truth", metavar="COL", help="The true labels. Used for scoring only.")
@file_options
def command(
    model_file: str,
    file: str,
    reading: dict[str, Any],
    output: str | None,
    labels: tuple[str, ...],
    separator: str | None,
    truth: str | None,
    jobs: int | None,
    memory_budget: str | None,
    as_json: bool,
) -> None:
    """Label the rows of FILE with a MODEL that `resolve --save` wrote.

    Writes every row and column unchanged, plus predicted_label and confidence. Columns are matched
    by name. CSV, JSON Lines and Parquet files are read in chunks, so they may be of any size.
    """
    output = output or outputs.default_name(file, "predicted")
    with terminal.status("Loading the model"):
        from whichlabel.cli.model_columns import feature_kinds
        from whichlabel.io.chunks import read_chunks
        from whichlabel.io.writing import table_writer

        outputs.check(output, {}, [model_file, file], as_json)
        model = _load_classifier(model_file, reading.get("max_unpacked"))
        kinds, named = feature_kinds(model, file, [*labels, *filter(None, [truth])], reading)

    totals = _Totals()
    with (
        options.resources(jobs, memory_budget),
        progress.listening(None),
        table_writer(output) as write,
        terminal.status("Predicting", enabled=output != "-") as show,
    ):
        for grid, X in read_chunks(file, kinds, **reading):
            mask = _candidates(grid, labels, separator, model.classes_) if labels else None
            added = _predictions(model, X if named else X.to_numpy(), mask)
            totals.add(added, grid.text(grid.find(truth, "--truth")) if truth else None)
            write(grid, added)
            show(f"Predicted {totals.rows:,} rows")

    wrote = [] if output == "-" else [("Wrote", output)]
    terminal.print_lines(totals.lines() + wrote)
    if as_json:
        figures = {"file": file, **totals.figures(), "output": output}
        terminal.print_json(figures | {"warnings": terminal.warnings_shown()})


@dataclass
class _Totals:
    """Sums over the chunks so far."""

    rows: int = 0
    confidence: float = 0.0
    scored: int = 0
    right: int = 0

    def add(self, added: pd.DataFrame, truth: pd.Series | None) -> None:
        from whichlabel.spelling import match_classes

        self.rows += len(added)
        self.confidence += added["confidence"].sum()
        if truth is not None:
            picks, classes = added["predicted_label"].factorize()
            self.scored += (~truth.str.strip().isin(["", "?"])).sum()
            self.right += (match_classes(truth, classes) == picks).sum()

    def figures(self) -> dict[str, Any]:
        truth = None
        if self.scored:
            truth = {"right": self.right, "rows": self.scored, "accuracy": self.right / self.scored}
        return {"rows": self.rows, "mean_confidence": self.confidence / self.rows, "truth": truth}

    def lines(self) -> list[tuple[str, str]]:
        from whichlabel.inspection import counted

        mean = f"a mean confidence of {self.confidence / self.rows:.1%} (an estimate)"
        lines = [("Predicted", f"{counted(self.rows, 'row')}, with {mean}")]
        if self.scored:
            share = self.right / self.scored
            lines.append(("Truth", f"{self.right:,} of {self.scored:,} rows right ({share:.1%})"))
        return lines


def _load_classifier(path: str, max_unpacked: str | None) -> Any:
    from whichlabel.persistence import load

    model = load(path, max_unpacked=max_unpacked)
    if not hasattr(model, "predict"):
        raise InputError(f"{path} holds a transformer, which names no labels. Give a classifier.")
    return model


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

"""`whichlabel resolve`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from whichlabel.cli import options, outputs, terminal
from whichlabel.cli.table_options import table_options
from whichlabel.errors import InputError, LimitError

if TYPE_CHECKING:
    from whichlabel.inspection import Inspection
    from whichlabel.io.table import Table
    from whichlabel.resolution import Resolution


@click.command("resolve")
@click.argument("file")
@options.output("NAME.resolved.EXT in the current folder")
@click.option("--save", metavar="MODEL", help="Save the model, for `whichlabel predict`.")
@click.option("--report", metavar="PAGE.html", help="Write a page that explains the result.")
@click.option(
    "--checked",
    multiple=True,
    metavar="FILE",
    help="Answers to `whichlabel review`, to keep as fixed labels and to measure accuracy with. "
    "Repeatable.",
)
@click.option(
    "--miss-rate",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="RATE",
    help="The share of candidate sets that may miss the true label, such as 0.1.",
)
@options.method
@options.settings
@options.seed
@options.jobs
@options.memory_budget
@options.as_json
@table_options
def command(
    file: str,
    reading: dict[str, Any],
    output: str | None,
    save: str | None,
    report: str | None,
    checked: tuple[str, ...],
    miss_rate: float | None,
    method: str,
    settings: dict[str, Any],
    seed: int,
    jobs: int | None,
    memory_budget: str | None,
    as_json: bool,
) -> None:
    """Pick the true label among each row's candidates.

    Writes every row and column of FILE unchanged, plus resolved_label, confidence and runner_up.
    The default method also adds outside_probability, the chance that no candidate is right, and
    outside_label, the class it would name then.
    """
    from whichlabel.cli import summary
    from whichlabel.io.table import read_table
    from whichlabel.io.writing import write_table
    from whichlabel.persistence import save as save_model
    from whichlabel.registry import make_model

    output = output or outputs.default_name(file, "resolved")
    inputs = [file, *checked, *filter(None, map(reading.get, ("labels_file", "hierarchy")))]
    outputs.check(output, {"--save": save, "--report": report}, inputs, as_json)
    model = make_model(method, **{"random_state": seed, **settings})

    table = read_table(file, **reading)
    inspection = _inspect(table)
    with options.resources(jobs, memory_budget):
        found = _resolve(table, model, miss_rate, checked, seed)
        # The files first: a reader that closes the pipe early must not cost the user those.
        if output != "-":
            write_table(output, table.grid, found.to_frame(), inputs=inputs)
        if save:
            save_model(found.model, save)
        if report:
            _write_report(found, table, report, seed)
    if output == "-":
        write_table(output, table.grid, found.to_frame())

    written = {"output": output, "model": save, "report": report}
    figures = summary.figures(table, inspection, found) | {"method": method, "seed": seed} | written
    terminal.print_lines(summary.lines(figures, found))
    if as_json:
        terminal.print_json(figures | {"warnings": terminal.warnings_shown()})


def _inspect(table: Table) -> Inspection:
    from whichlabel.inspection import inspect_table

    inspection = inspect_table(table)
    for notice in inspection.notices:
        terminal.notice(notice, serious=False)
    for finding in inspection.findings:
        # Every method warns of inseparable classes itself.
        if finding.serious and finding.kind != "inseparable":
            terminal.notice(finding.message)
    return inspection


def _resolve(
    table: Table, model: Any, miss_rate: float | None, checked: tuple[str, ...], seed: int
) -> Resolution:
    from whichlabel.auditing.answers import read_answers
    from whichlabel.resolution import resolve

    answers = read_answers(checked, table.cells, table.y) if checked else None
    try:
        return resolve(
            table.X, table.y, model, random_state=seed, miss_rate=miss_rate, checked=answers
        )
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"Cannot resolve {table.grid.name}. {error}") from None


def _write_report(found: Resolution, table: Table, path: str, seed: int) -> None:
    from whichlabel.report import write_report

    notes = terminal.warnings_shown()
    write_report(found, path, table=table, groups=table.groups, random_state=seed, notes=notes)

"""`whichlabel inspect`"""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from whichlabel.cli import options, terminal
from whichlabel.cli.table_options import table_options

if TYPE_CHECKING:
    from whichlabel.inspection import Inspection


@click.command("inspect")
@click.argument("file")
@table_options
@options.as_json
def command(file: str, reading: dict[str, Any], as_json: bool) -> None:
    """Show how FILE is read and what will limit the result. Nothing is fitted or written."""
    from whichlabel.inspection import inspect_table
    from whichlabel.io.table import read_table

    inspection = inspect_table(read_table(file, **reading))
    if as_json:
        terminal.print_json(asdict(inspection) | {"warnings": terminal.warnings_shown()})
    else:
        _print(inspection)


def _print(inspection: Inspection) -> None:
    lines = inspection.reading + [("Note", notice) for notice in inspection.notices]
    terminal.print_lines(lines, stderr=False)
    terminal.say(stderr=False)
    limits = [("Warning" if found.serious else "Note", found.message) for found in inspection.findings]
    terminal.print_lines(limits or [("Limits", "none found")], stderr=False)

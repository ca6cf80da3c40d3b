"""Help pages that put the flags for reading a table under headings of their own."""

import click

# Each heading starts at its flag, and runs to the next.
_HEADINGS = {"labels": "Columns and candidates", "sheet": "The file", "max_cells": "Limits"}


class TableCommand(click.Command):
    """A command whose last options are those of `table_options`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        heading = "Options"
        for option in self.get_params(ctx):
            heading = _HEADINGS.get(option.name or "", heading)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                own = heading if option in self.params else "Options"
                sections.setdefault(own, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)

"""Reading CSV and TSV: the header, and the records under it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain, islice

from whichlabel.errors import InputError, name_some
from whichlabel.io import layout
from whichlabel.io.delimited_grid import DelimitedGrid
from whichlabel.io.dialect import Dialect, find_dialect
from whichlabel.io.grid import Grid
from whichlabel.io.options import FileOptions
from whichlabel.io.records import Record, read_records
from whichlabel.io.source import Source, find_encoding, read_lines


def read(source: Source, options: FileOptions, chunk_cells: int | None) -> Iterator[Grid]:
    """Yield the whole file as one grid, or in grids of about `chunk_cells` cells."""
    if chunk_cells is None and source.size() > options.limits.max_cells:
        _check_size(source, options)
    table = _Body(source, options)
    step = None if chunk_cells is None else max(chunk_cells // table.width, 1)
    for lines, records in table.batches(step):
        grid = DelimitedGrid(source.name, table.dialect, table.header, lines, records)
        grid.notices, table.notices = table.notices, []
        grid.warnings, table.warnings = table.warnings, []
        yield grid


def _check_size(source: Source, options: FileOptions) -> None:
    """Count the rows of a file that may be past the limit, without keeping them."""
    most_rows = source.count_lines()
    table = _Body(source, options)
    if most_rows * table.width > options.limits.max_cells:
        for n_rows in accumulate(len(lines) for lines, _ in table.batches(step=1000)):
            options.limits.check_cells(n_rows, table.width, source.name)


class _Body:
    """The header of a delimited file, and the records under it, each checked against it."""

    def __init__(self, source: Source, options: FileOptions) -> None:
        self._name = source.name
        self._limits = options.limits
        self.dialect, records = _open(source, options)
        self.notices = self.dialect.encoding.notices()
        self.warnings: list[str] = []
        self._short_lines: list[int] = []
        head: list[Record] = []
        for record in islice(records, layout.HEAD_ROWS + (options.header_row or 0)):
            self._limits.check_cells(1, record[2], source.name)
            head.append(record)
        if not head:
            raise InputError(f"{source.name} is empty. Export or copy the table again.")
        rows = [self.dialect.split(text) for _, text, _ in head]
        top = layout.locate_header(rows, [r[0] for r in head], options.header_row, source.name)
        self.width = head[max(top, 0)][2]
        unnamed = (self.dialect.quote(f"column {n + 1}") for n in range(self.width))
        self.header = head[top][1] if top >= 0 else self.dialect.delimiter.join(unnamed)
        if top > 0 and options.header_row is None:
            self.notices.append(layout.skipped_above(top))
        body = top + 1
        if top >= 0 and rows[body:] and layout.is_units_row(rows[body], rows[body + 1 :]):
            self.warnings.append(layout.skipped_row(f"line {head[body][0]}", rows[body], "units"))
            body += 1
        self._ends_with_delimiter = all(row[self.width :] == [""] for row in rows[body:])
        self._records = chain(head[body:], records)

    def batches(self, step: int | None) -> Iterator[tuple[list[int], list[str]]]:
        """Yield line numbers and records. The last few wait, as they may be a footer."""
        lines: list[int] = []
        records: list[str] = []
        most = (step or self._limits.max_cells // self.width) + layout.FOOT_ROWS
        for line, record, count in self._records:
            if record == self.header:
                self.notices.append(f"Left out line {line}, which repeats the column names.")
                continue
            lines.append(line)
            records.append(record if count == self.width else self._fitted(line, record, count))
            if len(lines) > most:
                if step is None:
                    self._limits.check_cells(len(lines), self.width, self._name)
                yield lines[:step], records[:step]
                del lines[:step], records[:step]
        self._drop_footer(lines, records)
        if step is None:
            self._limits.check_cells(len(lines), self.width, self._name)
        if self._short_lines:
            self.warnings.append(
                f"Some lines of {self._name} have fewer fields than its {self.width} columns: "
                f"{name_some(self._short_lines)}. Their last cells were read as blank; check "
                "that nothing is cut off or shifted."
            )
        yield lines, records

    def _fitted(self, line: int, record: str, count: int) -> str:
        delimiter = self.dialect.delimiter
        if count < self.width:
            self._short_lines.append(line)
            return record + (delimiter + '""' * (delimiter == " ")) * (self.width - count)
        if self._ends_with_delimiter and count == self.width + 1 and record.endswith(delimiter):
            return record.rstrip() if delimiter == " " else record[:-1]
        raise InputError(
            f"Line {line} of {self._name} has {count} fields, but the header has {self.width}. "
            f'Put quotes around any cell that holds a {delimiter!r}, as in "cat{delimiter}dog". '
            "If the columns were found wrongly, give --delimiter or --header-row."
        )

    def _drop_footer(self, lines: list[int], records: list[str]) -> None:
        rows = [self.dialect.split(record) for record in records[-layout.FOOT_ROWS :]]
        for _ in range(layout.count_footer(rows, lines[-layout.FOOT_ROWS :], self.width)):
            records.pop()
            line = lines.pop()
            self.warnings.append(layout.skipped_row(f"line {line}", rows.pop(), "totals or notes"))
            if self._short_lines[-1:] == [line]:
                self._short_lines.pop()


def _open(source: Source, options: FileOptions) -> tuple[Dialect, Iterator[Record]]:
    encoding = find_encoding(source, options.encoding)
    lines = read_lines(source, encoding, options.limits)
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= layout.HEAD_ROWS + (options.header_row or 0) or size > 2**22:
            break
    delimiter = options.delimiter
    if hint := re.fullmatch(r'"?sep=([ -!#-~\t])"?\s*', head[0] if head else "", re.IGNORECASE):
        delimiter, head[0] = delimiter or hint[1], head[0][len(head[0].rstrip("\r\n")) :]
    above = max((options.header_row or 0) - 1, 0)
    dialect = find_dialect(head[above:] or [""], encoding, delimiter, source.suffix)
    dialect = replace(dialect, decimal=options.decimal)
    return dialect, read_records(chain(head, lines), dialect, options.limits, source.name)

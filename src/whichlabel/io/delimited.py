"""Reading CSV and TSV. Records are kept as typed, so that they can be written back unchanged."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from whichlabel.errors import InputError, name_some
from whichlabel.io import layout
from whichlabel.io.dialect import Dialect, Record, find_dialect, read_records
from whichlabel.io.grid import SAMPLE_ROWS, Grid
from whichlabel.io.numbers import MISSING, evident_marks
from whichlabel.io.options import DELIMITER_NAMES, FileOptions
from whichlabel.io.source import Source, find_encoding, read_lines

_CELLS_PER_PARSE = 1_000_000
# Before 3.1, pandas rounds the last digits of a number unless it is asked not to.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_PLAIN_NUMBER = {
    mark: re.compile(rf" *[+-]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][+-]?\d+)? *") for mark in ".,"
}
_THOUSANDS_OR_DECIMALS = re.compile(r" *[+-]?[1-9]\d{0,2}[.,]\d{3} *")


class DelimitedGrid(Grid):
    """The records of a delimited file. Columns are parsed when they are asked for."""

    def __init__(
        self, name: str, dialect: Dialect, header: str, lines: list[int], records: list[str]
    ) -> None:
        kind = "TSV" if dialect.delimiter == "\t" else "CSV"
        super().__init__(name, kind, dialect.split(header), lines, "line")
        self.dialect = dialect
        self.header_record = header
        self.records = records
        self.assumes_decimal_point = dialect.delimiter != ";"
        self._texts: dict[str, pd.Series] = {}
        self._numeric: set[str] = set()

    @cached_property
    def cells(self) -> pd.DataFrame:
        return pd.DataFrame(self._parse(self.names, []), dtype=object)

    def typed_cells(self) -> pd.DataFrame:
        """Every cell, with columns of features as numbers wherever that alters none of them."""
        # A later chunk might hold a word, and a column cannot change its type midway.
        numeric = () if self.is_chunk else self._numeric
        return pd.DataFrame(
            {
                name: _as_numbers_if_lossless(column) if name in numeric else column
                for name, column in self.cells.items()
            }
        )

    def columns(
        self, names: Sequence[str], as_typed: Collection[str] = (), decimal: str | None = None
    ) -> dict[str, pd.Series]:
        wanted = [name for name in names if name not in self._texts]
        plain = [name for name in wanted if name not in as_typed and self._is_plain(name, decimal)]
        found = self._parse([name for name in wanted if name not in set(plain)], plain)
        # Whatever turned out to hold more than plain numbers is read again, as text.
        found |= self._parse([name for name in plain if name not in found], [])
        self._texts |= {name: column for name, column in found.items() if column.dtype == object}
        self._numeric |= found.keys() - self._texts.keys()
        return {name: self._texts.get(name, found.get(name)) for name in names}

    @cached_property
    def decimal_marks(self) -> set[str]:
        return evident_marks(chain.from_iterable(self._sample))

    def describe(self) -> str:
        mark = self.dialect.delimiter
        details = [f"{DELIMITER_NAMES.get(mark, repr(mark))}-separated", self.dialect.encoding.name]
        return ", ".join(
            [self.format, *details] + ["decimal commas"] * (self.dialect.decimal == ",")
        )

    @cached_property
    def _sample(self) -> list[tuple[str, ...]]:
        """The first cells of each column."""
        n_rows = max(min(SAMPLE_ROWS, 20_000 // len(self.names)), 5)
        return list(zip(*map(self.dialect.split, self.records[:n_rows]), strict=False))

    def _is_plain(self, name: str, decimal: str | None) -> bool:
        """Tell whether a column starts with numbers that pandas will read the right way."""
        mark = self.dialect.decimal
        cells = [cell for cell in self._sample[self.position(name)] if cell not in MISSING]
        if mark == self.dialect.delimiter or not all(map(_PLAIN_NUMBER[mark].fullmatch, cells)):
            return False
        settled = decimal or self.decimal_marks == {mark} or evident_marks(cells)
        return bool(settled) or not any(map(_THOUSANDS_OR_DECIMALS.fullmatch, cells))

    def _parse(self, texts: list[str], numbers: list[str]) -> dict[str, pd.Series]:
        """Parse columns, a block of rows at a time. Leave out `numbers` that hold anything else."""
        if not texts and not numbers:
            return {}
        columns = {self.position(name): np.empty(len(self), dtype=object) for name in texts}
        as_text = dict.fromkeys(columns, object)
        columns |= {self.position(name): np.empty(len(self)) for name in numbers}
        step = max(_CELLS_PER_PARSE // len(self.names), 1000)
        for start in range(0, len(self), step):
            text = "\n".join(self.records[start : start + step]).replace("\0", "")
            block = pd.read_csv(
                io.BytesIO(f"\n{text}\n".encode()),
                sep=self.dialect.delimiter,
                skipinitialspace=self.dialect.spaced,
                decimal=self.dialect.decimal if numbers else ".",
                header=None,
                names=range(len(self.names)),
                usecols=list(columns),
                dtype=as_text,
                keep_default_na=False,
                na_values=dict.fromkeys(columns.keys() - as_text, MISSING),
                low_memory=False,
                **_EXACT,
            )
            for position, values in block.items():
                if position in as_text or values.dtype.kind in "iuf":
                    columns[position][start : start + step] = values.to_numpy()
                else:
                    del columns[position]
            if not columns:
                break
        return {
            self.names[position]: pd.Series(values, dtype=values.dtype, copy=False)
            for position, values in columns.items()
        }


def read(source: Source, options: FileOptions, chunk_cells: int | None) -> Iterator[Grid]:
    """Yield the whole file as one grid, or in grids of about `chunk_cells` cells."""
    table = _Body(source, options)
    step = None if chunk_cells is None else max(chunk_cells // table.width, 1)
    dialect = table.dialect
    for position, (lines, records) in enumerate(table.batches(step)):
        grid = DelimitedGrid(source.name, dialect, table.header, lines, records)
        if position == 0:
            mark = options.decimal or ("," if grid.decimal_marks == {","} else ".")
            grid.dialect = dialect = replace(dialect, decimal=mark)
        grid.notices, table.notices = table.notices, []
        grid.warnings, table.warnings = table.warnings, []
        yield grid


class _Body:
    """The header of a delimited file, and the records under it, each checked against it."""

    def __init__(self, source: Source, options: FileOptions) -> None:
        self._name = source.name
        self._limits = options.limits
        self.dialect, records = _open(source, options)
        self.notices = self.dialect.encoding.notices()
        self.warnings: list[str] = []
        self._short_lines: list[int] = []
        head = list(islice(records, layout.HEAD_ROWS + (options.header_row or 0)))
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
        most = self._limits.max_cells // self.width if step is None else step + layout.FOOT_ROWS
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
    return dialect, read_records(chain(head, lines), dialect, options.limits, source.name)


def _as_numbers_if_lossless(column: pd.Series) -> pd.Series:
    texts = column.tolist()
    if all(re.fullmatch(r"(?:0|-?[1-9]\d{0,14})?", text) for text in texts):
        return pd.Series([int(text) if text else None for text in texts], dtype="Int64")
    try:
        numbers = [float(text) if text else np.nan for text in texts]
    except ValueError:
        return column
    same = all(
        t in ("", str(n), str(n).removesuffix(".0")) for t, n in zip(texts, numbers, strict=True)
    )
    return pd.Series(numbers) if same else column

"""The dialect of a delimited file, and its records."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from statistics import mode

from whichlabel.errors import InputError
from whichlabel.io.layout import find_header
from whichlabel.io.limits import Limits
from whichlabel.io.numbers import is_number
from whichlabel.io.source import Encoding

# In order of preference: a semicolon file may well hold a comma on every line.
_DELIMITERS = "\t;,|"
_LARGEST_FIELD = 2**31 - 1

Record = tuple[int, str, int]
"""The number of its first line, its text without the line end, and how many fields it has."""


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is written."""

    delimiter: str = ","
    spaced: bool = False
    encoding: Encoding = field(default_factory=Encoding)
    line_end: str = "\n"
    quote_all: bool = False
    decimal: str | None = None

    def split(self, record: str) -> list[str]:
        if '"' not in record and self.delimiter != " ":
            return record.split(self.delimiter)
        return next(self.reader([record], strict=False), [])

    def reader(self, lines: Iterable[str], strict: bool) -> Iterator[list[str]]:
        # The csv module has one limit for the whole process. Ours is checked separately.
        csv.field_size_limit(_LARGEST_FIELD)
        return csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=strict
        )

    def quote(self, text: str) -> str:
        if self.quote_all or self.delimiter in text or '"' in text or "\n" in text or "\r" in text:
            return '"' + text.replace('"', '""') + '"'
        return text


def find_dialect(lines: list[str], encoding: Encoding, given: str | None, suffix: str) -> Dialect:
    """Pick the delimiter under which the first lines form a table with a header."""
    scores = {mark: _score(lines, Dialect(mark, spaced=True)) for mark in given or _DELIMITERS}
    delimiter = max(scores, key=lambda mark: scores[mark][:2])
    if not given and not scores[delimiter][1]:
        delimiter = "\t" if suffix == ".tsv" else ","
    header = scores[delimiter][2].rstrip("\r\n")
    gaps = header.count(delimiter)
    ends = [line[len(line.rstrip("\r\n")) :] for line in lines]
    quoted = re.compile(rf'"[^"]*"(?:{re.escape(delimiter)}"[^"]*")*\s*')
    return Dialect(
        delimiter,
        spaced=delimiter == " " or 0 < gaps == header.count(f"{delimiter} "),
        encoding=encoding,
        line_end=mode(ends) or "\n",
        quote_all=all(quoted.fullmatch(line) for line in lines[-3:]),
    )


def read_records(
    lines: Iterator[str], dialect: Dialect, limits: Limits, name: str
) -> Iterator[Record]:
    """Yield the records that are not blank. Few lines need a parser to count their fields."""
    delimiter = dialect.delimiter
    filler = f'{delimiter} \t"\0\xa0'
    longest_unparsed = 0 if delimiter == " " else limits.max_cell_length
    number = 0
    for line in lines:
        number += 1
        first = number
        count = _count_quoted(line, delimiter) if '"' in line else line.count(delimiter) + 1
        if not count or len(line) > longest_unparsed:
            taken, fields = _parse_record(line, lines, dialect, limits, f"Line {first} of {name}")
            line, count = "".join(taken), len(fields)
            number += len(taken) - 1
        line = line.rstrip("\r\n")
        if line.lstrip(filler):
            yield first, line, count


def _count_quoted(line: str, delimiter: str) -> int:
    """Count the fields if every pair of quotes starts one. Otherwise return 0."""
    parts = line.split('"')
    outside = '"'.join(parts[::2])
    openings = outside.count(delimiter + '"') + (not parts[0])
    return outside.count(delimiter) + 1 if len(parts) == 2 * openings + 1 else 0


def _parse_record(
    line: str, more: Iterator[str], dialect: Dialect, limits: Limits, place: str
) -> tuple[list[str], list[str]]:
    """Return the lines of the record that starts at `line`, and its fields."""
    taken = [line]

    def continuation() -> Iterator[str]:
        inside_quotes = 0
        for following in more:
            inside_quotes = 0 if '"' in following else inside_quotes + len(following)
            limits.check_cell_length(inside_quotes, place)
            taken.append(following)
            yield following

    try:
        fields = next(dialect.reader(chain([line], continuation()), strict=True), [])
    except csv.Error:
        # Text after a closing quote is harmless within a line, as in "cat"|"dog".
        fields = next(dialect.reader([line.rstrip("\r\n") + "\n", ""], strict=False))
        if len(taken) > 1 or fields[-1].endswith("\n"):
            raise InputError(
                f"{place} opens a quote that is not closed where its cell ends. Close it, and "
                'write a quote inside a cell as "".'
            ) from None
    if len(taken) > 1 or len(line) > limits.max_cell_length:
        limits.check_cell_length(max(map(len, fields)), place)
    return taken, fields


def _score(lines: list[str], dialect: Dialect) -> tuple[bool, float, str]:
    """Return whether the header is made of words, the share of rows as wide as it, and its line."""
    lines = [line for line in lines if line.strip(f'{_DELIMITERS} "\r\n')]
    rows = [dialect.split(line[:5000].rstrip("\r\n")) for line in lines]
    if not rows:
        return False, 0.0, ""
    position = find_header(rows)
    header = lines[position]
    if len(rows[position]) < 2:
        return False, 0.0, header
    words = re.split(f"[{_DELIMITERS}]", header[:5000])
    width = header.count(dialect.delimiter)
    alike = sum(
        len(row) == len(rows[position]) or line.count(dialect.delimiter) == width
        for row, line in zip(rows[position:], lines[position:], strict=True)
    )
    is_wordy = not any(map(is_number, words)) and alike > 1
    return is_wordy, alike / len(rows), header

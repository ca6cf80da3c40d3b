"""From the lines of a delimited file to its records, each with its number of fields."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from whichlabel.errors import InputError
from whichlabel.io.dialect import Dialect
from whichlabel.io.limits import Limits

Record = tuple[int, str, int]
"""The number of its first line, its text without the line end, and how many fields it has."""

_BLOCK_CHARACTERS = 2**18
_QUOTE = ord('"')


def read_records(
    lines: Iterator[str], dialect: Dialect, limits: Limits, name: str
) -> Iterator[Record]:
    """Yield the records that are not blank. Few lines need a parser to count their fields."""
    filler = f'{dialect.delimiter} \t"\0\xa0'
    number, step = 1, 16
    while block := list(islice(lines, step)):
        step = min(2 * step, _BLOCK_CHARACTERS // len(block[-1]) + 1)
        counts = count_fields(block, dialect.delimiter, limits.max_cell_length)
        counted = zip(block, counts, strict=True)
        for line, count in counted:
            first = number
            if not count:
                more = chain((following for following, _ in counted), lines)
                place = f"Line {first} of {name}"
                taken, fields = _parse_record(line, more, dialect, limits, place)
                line, count = "".join(taken), len(fields)
                number += len(taken) - 1
            number += 1
            line = line.rstrip("\r\n")
            if line.lstrip(filler):
                yield first, line, count


def count_fields(lines: list[str], delimiter: str, longest: int) -> list[int]:
    """Count the fields of each line. Give 0 where it is too long or oddly quoted to tell."""
    if delimiter in " ?":  # Runs of spaces are one delimiter, and "?" stands in for non-ASCII.
        return [0] * len(lines)
    text = np.frombuffer("".join(lines).encode("ascii", "replace"), np.uint8)
    lengths = np.fromiter(map(len, lines), np.intp, len(lines))
    ends = np.cumsum(lengths)
    gaps = np.flatnonzero(text == ord(delimiter))
    counts = np.diff(np.searchsorted(gaps, ends), prepend=0) + 1

    quotes = np.flatnonzero(text == _QUOTE)
    n_quotes = np.diff(np.searchsorted(quotes, ends), prepend=0)
    is_unsure = (n_quotes % 2 == 1) | (lengths > longest)
    quotes = quotes[np.repeat(~is_unsure, n_quotes)]
    owners = np.repeat(np.arange(len(lines)), np.where(is_unsure, 0, n_quotes // 2))
    opening, closing = quotes[::2], quotes[1::2]
    # A pair of quotes must start a field, or carry one on after a doubled quote.
    before = text[opening - 1]
    is_regular = (before == ord(delimiter)) | (before == _QUOTE)
    is_regular |= opening == (ends - lengths)[owners]
    is_unsure[owners[~is_regular]] = True
    if len(quotes):
        quoted_gaps = np.searchsorted(gaps, closing) - np.searchsorted(gaps, opening)
        counts -= np.bincount(owners, quoted_gaps, len(lines)).astype(np.intp)
    return np.where(is_unsure, 0, counts).tolist()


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

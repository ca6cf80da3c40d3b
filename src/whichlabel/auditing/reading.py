"""Turn whatever was given as `checked` into replies: a row, an answer, and where it came from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from whichlabel.auditing.keys import Key
from whichlabel.auditing.matching import LOST, RowFinder
from whichlabel.auditing.sheet import ANSWER, KEY, ROW, heading_key
from whichlabel.errors import InputError, name_some, warn
from whichlabel.io.formats import read_grid
from whichlabel.spelling import as_text


@dataclass(frozen=True)
class Reply:
    """One line of a sheet. `row` counts from 0, and `answer` is empty if none was given."""

    place: str
    row: int
    answer: str
    key: Key | None = None

    def __str__(self) -> str:
        return f"{self.answer!r} ({self.place})"


def replies_in(checked: Any, finder: RowFinder, index: pd.Index) -> Iterator[Reply]:
    """Read a path, a filled sheet, a mapping from index to label, or a list of these."""
    if isinstance(checked, list | tuple):
        for part in checked:
            yield from replies_in(part, finder, index)
    elif isinstance(checked, str | PathLike):
        grid = read_grid(checked)
        yield from _sheet_replies(grid.cells, grid.name, finder, len(index))
    elif isinstance(checked, pd.DataFrame):
        yield from _sheet_replies(checked, "the sheet", finder, len(index))
    elif isinstance(checked, Mapping | pd.Series):
        yield from _plain_replies(checked, index)
    else:
        raise InputError(
            f"checked holds {type(checked).__name__}. Give a sheet from whichlabel.review, its "
            "path, a dict or Series from the rows' index to their labels, or a list of these."
        )


def _plain_replies(answers: Any, index: pd.Index) -> Iterator[Reply]:
    if index.has_duplicates:
        raise InputError(
            "The rows' index has repeated values, so answers cannot be matched by it. Reset the "
            "index, or pass a sheet from whichlabel.review."
        )
    pairs = list(answers.items())
    rows = index.get_indexer([name for name, _ in pairs])
    for row, (name, answer) in zip(rows, pairs, strict=True):
        yield Reply(f"index {name!r}", row, _answer_text(answer))


def _sheet_replies(
    sheet: pd.DataFrame, source: str, finder: RowFinder, n_rows: int
) -> Iterator[Reply]:
    answers, key_texts = (_column(sheet, name, source) for name in (ANSWER, KEY))
    numbers = _column(sheet, ROW, source, required=False)
    keys = [Key.parse(text, source) for text in key_texts]
    rows = _locate(keys, numbers, sheet, source, finder)
    for line, key in enumerate(keys):
        number = numbers[line]
        # Someone added this line, so the row's number is all there is to go by.
        if not key_texts[line] and number.isdecimal() and 1 <= float(number) <= n_rows:
            rows[line] = int(number) - 1
        name = f"row {number or key.row}" if key else f"row {number or 'not given'}"
        yield Reply(f"{name} in {source}", rows[line], _answer_text(answers[line]), key)


def _locate(
    keys: list[Key | None], numbers: list[str], sheet: pd.DataFrame, source: str, finder: RowFinder
) -> np.ndarray:
    rows = np.full(len(keys), LOST)
    keyed = {line: key for line, key in enumerate(keys) if key}
    if not keyed:
        raise InputError(f"No row of {source} has its {KEY} left. Draw a new sheet with review.")
    # A number beside another row's key means that only some of the columns were sorted.
    whole = {line: key for line, key in keyed.items() if numbers[line] in ("", str(key.row))}
    if 2 * len(whole) < len(keyed):
        raise InputError(
            f"In {source} the {ROW} and {KEY} columns no longer belong together, as if only some "
            "columns had been sorted. Undo that, or go back to an earlier copy."
        )
    lines = list(whole)
    rows[lines] = finder.find(list(whole.values()), sheet.iloc[lines])
    found = np.flatnonzero(rows != LOST)
    if 2 * len(found) < len(keyed):
        raise InputError(
            f"Only {len(found)} of the {len(keyed)} rows of {source} are in this table: the sheet "
            "was drawn from another file, or the table has changed since. Give the table, with "
            "the same reading options, that was resolved before the review."
        )
    if (edited := found[finder.edited(rows[found], sheet.iloc[found])]).size:
        warn(
            f"In {source}, the cells shown for row {name_some(keyed[i].row for i in edited)} do "
            f"not match the table's. The answers went to the rows that the {KEY} column names."
        )
    return rows


def _column(sheet: pd.DataFrame, name: str, source: str, required: bool = True) -> list[str]:
    places = [j for j, heading in enumerate(sheet.columns) if heading_key(heading) == name]
    if len(places) == 1:
        return [as_text(cell).strip() for cell in sheet.iloc[:, places[0]]]
    if required:
        raise InputError(
            f"A review sheet has one column named {name!r}, and {source} has {len(places)}. "
            "Give a sheet that review wrote, with its headings as they were."
        )
    return [""] * len(sheet)


def _answer_text(answer: Any) -> str:
    text = as_text(answer).strip()
    return "" if text == "?" else text

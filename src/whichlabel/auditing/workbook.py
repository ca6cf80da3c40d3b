"""Write a review sheet: as a workbook with drop-downs, or as any other table."""

import math
from collections.abc import Iterable
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.utility import xl_range_abs

from whichlabel.auditing.sheet import ANSWER, KEY, Sheet, column_texts
from whichlabel.errors import InputError
from whichlabel.io.atomic import atomic_write
from whichlabel.io.formats import read_grid
from whichlabel.io.writing import write_table
from whichlabel.spelling import as_text

TAB = "Review"
_INSTRUCTIONS = (
    "Put each row's true label in the yellow answer column of the Review tab.",
    "Choose it from the drop-down. If none of the choices is right, type the class that is.",
    "Leave the answer empty if you cannot tell.",
    "Work from the top. The first rows are a random sample that measures the accuracy, and "
    "skipping the hard ones makes it look better than it is.",
    "The model's own pick is at the far right. Decide before you look at it.",
    f"You may sort, filter and add columns. Leave the {KEY} column as it is.",
)


def write_sheet(
    sheet: Sheet, path: str | PathLike[str], inputs: Iterable[str | PathLike[str]] = ()
) -> None:
    _refuse_to_replace_answers(path)
    if Path(path).suffix.lower() != ".xlsx":
        write_table(path, sheet.frame.reset_index(drop=True), inputs=inputs)
        return
    with (
        atomic_write(path, inputs=inputs) as file,
        xlsxwriter.Workbook(file, {"in_memory": True}) as book,
    ):
        rows = book.add_worksheet(TAB)
        _write_cells(book, rows, sheet)
        instructions = book.add_worksheet("How to fill this in")
        instructions.set_column(0, 0, 100, book.add_format({"text_wrap": True}))
        instructions.write_column(0, 0, _INSTRUCTIONS)
        _add_drop_downs(book, rows, sheet)


def _refuse_to_replace_answers(path: str | PathLike[str]) -> None:
    if not Path(path).expanduser().is_file():
        return
    try:
        cells = read_grid(path).cells
    except InputError:
        return
    if column_texts(cells, KEY) and any(column_texts(cells, ANSWER) or []):
        raise InputError(
            f"{path} already holds answers, which a new sheet would erase. Keep it for --checked, "
            "and give the new sheet another name."
        )


def _write_cells(book: Any, tab: Any, sheet: Sheet) -> None:
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E8EDF2"})
    # Formatted as text, or the spreadsheet would turn an answer such as 1-2 into a date.
    to_fill = book.add_format(
        {"num_format": "@", "bg_color": "#FFF6CC", "border": 1, "border_color": "#D9C97A"}
    )
    widest_choice = max(len(choice) for choices in sheet.choices for choice in choices)
    for column, (name, values) in enumerate(sheet.frame.items()):
        tab.write_string(0, column, name, heading)
        texts = [as_text(value) for value in values]
        for row, (value, text) in enumerate(zip(values, texts, strict=True), start=1):
            if name == ANSWER:
                tab.write_blank(row, column, None, to_fill)
            elif _is_number(value):
                tab.write_number(row, column, value)
            elif text:
                tab.write_string(row, column, text)
        longest = max(widest_choice, 12) if name == ANSWER else max(map(len, texts))
        tab.set_column(column, column, min(max(longest, len(name) + 2), 45) + 2)
    tab.freeze_panes(1, sheet.frame.columns.get_loc(ANSWER) + 1)
    tab.autofilter(0, 0, len(sheet.frame), sheet.frame.shape[1] - 1)


def _add_drop_downs(book: Any, tab: Any, sheet: Sheet) -> None:
    """Keep the lists in cells: one typed into a rule holds no comma and 255 characters at most.

    Each rule reads the cells on its own line of the hidden tab.
    """
    lists = book.add_worksheet("Choices")
    lists.hide()
    answer = sheet.frame.columns.get_loc(ANSWER)
    for row, choices in enumerate(sheet.choices, start=1):
        for column, choice in enumerate(choices):
            lists.write_string(row, column, choice)
        source = f"=Choices!{xl_range_abs(row, 0, row, len(choices) - 1)}"
        rule = {"validate": "list", "source": source, "show_error": False}
        tab.data_validation(row, answer, row, answer, rule)


def _is_number(value: Any) -> bool:
    """Whether a spreadsheet can hold the value as a number without losing digits."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and abs(float(value)) < 1e15

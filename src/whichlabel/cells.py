"""Candidates as people write them, to a boolean table with a column per class."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from whichlabel.cell_syntax import split_cells
from whichlabel.errors import InputError, name_some, warn
from whichlabel.spelling import (
    COLLECTIONS,
    as_text,
    in_order,
    is_blank,
    label_key,
    match_classes,
    tidy,
)
from whichlabel.vocabulary import Vocabulary

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# What a spreadsheet leaves in a CSV file after it has taken 1-2 for a date.
_DATE_TEXT = re.compile(
    rf"\d\d?-{_MONTH}(?:-\d{{2,4}})?|{_MONTH}-\d\d|\d\d?([/.])\d\d?\1(?:19|20)\d\d"
    r"|(?:19|20)\d\d-[01]\d-[0-3]\d(?:[ T]00:00:00)?",
    re.IGNORECASE,
)

Place = Callable[[int, int], str]
"""Names a cell for a message, given the positions of its row and its column."""


@dataclass
class Parsed:
    """Candidate sets, how their cells were split, and what the user should hear about them."""

    marks: np.ndarray
    classes: list[Any]
    separator: str | None = None
    notices: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def frame(self, index: pd.Index | None = None) -> pd.DataFrame:
        """Return the candidates. A row with no mark is unlabelled: it holds every class."""
        mask = self.marks | ~self.marks.any(axis=1, keepdims=True)
        return pd.DataFrame(mask, index=index, columns=self.classes)


def as_candidates(
    cells: Any,
    *,
    separator: str | None = None,
    negation: str | None = None,
    hierarchy: Any = None,
    classes: Iterable[Any] | None = None,
) -> pd.DataFrame:
    """Turn cells such as "cat|dog" into a boolean DataFrame with a column per class.

    A blank cell, "?" or an empty list marks an unlabelled row, in which every class is a
    candidate. Labels that differ only in letter case, spaces or the form of their accents
    are one class, spelled the commonest way.

    Parameters
    ----------
    cells : Series, list, DataFrame or array
        One cell per row: text, a set, a list, a number or a blank. A DataFrame holds one
        column per annotator, whose answers are united. A DataFrame or 2-D array of booleans,
        or of 0 and 1, is a ready mask. A pandas index is kept.
    separator : str, optional
        What stands between candidates; "" never splits. By default "|" if any cell has one,
        else ";", else commas and "or". Printed lists such as "['cat', 'dog']" are always read.
    negation : str, optional
        A word or sign that rules a class out: with "not", "not ship" is every class but ship.
    hierarchy : dict, DataFrame or pairs, optional
        Parents and their children. A parent stands for all the leaves under it.
    classes : sequence, optional
        The columns of the result, in order. Any other label is refused. By default the labels
        that occur, sorted; they are text unless every cell holds numbers.

    Examples
    --------
    >>> as_candidates(["cat|dog", "dog", {"emu", "cat"}])
         cat    dog    emu
    0   True   True  False
    1  False   True  False
    2   True  False   True
    """
    table = _as_table(cells)
    known = None if classes is None else list(classes)
    if _is_mask(table):
        parsed = parse_counts(table.fillna(0).to_numpy(dtype=bool), table.columns.tolist())
        if known is not None:
            parsed = _over_classes(parsed, known, table)
    else:
        parsed = parse_cells(
            table,
            lambda row, column: (
                f"row {table.index[row]}"
                + (f" of column {table.columns[column]!r}" if table.shape[1] > 1 else "")
            ),
            separator=separator,
            negation=negation,
            hierarchy=hierarchy,
            classes=known,
        )
        if known is None:
            parsed.classes = _as_numbers_if_given_so(parsed.classes, table)
    for message in parsed.notices + parsed.warnings:
        warn(message)
    return parsed.frame(table.index)


def join_candidates(y: pd.DataFrame) -> pd.Series:
    """Write each row's candidates as one cell that `as_candidates` reads back."""
    names = np.array([as_text(name) for name in y.columns], dtype=object)
    plain = all(labels == [name] for name, labels in zip(names, _split_alone(names), strict=True))
    packed = np.packbits(y.to_numpy(dtype=bool), axis=1)
    codes, patterns = pd.factorize(np.array([row.tobytes() for row in packed], dtype=object))
    sets = (
        names[np.unpackbits(np.frombuffer(pattern, np.uint8), count=len(names)) > 0]
        for pattern in patterns
    )
    texts = ["|".join(labels) if plain else as_text(labels.tolist()) for labels in sets]
    return pd.Series(np.array(texts, dtype=object)[codes], index=y.index, dtype=object)


def parse_counts(counts: np.ndarray, classes: list[Any]) -> Parsed:
    """Read a column per class. Positive cells are candidates; a row with none is unlabelled."""
    if len(set(classes)) < len(classes):
        repeated = name_some(sorted({repr(name) for name in classes if classes.count(name) > 1}))
        raise InputError(f"Several columns stand for the class {repeated}. Keep one per class.")
    parsed = Parsed(counts > 0, classes)
    empty = ~parsed.marks.any(axis=1)
    if empty.any():
        parsed.notices.append(
            f"No class is marked in {empty.sum():,} of the rows; they count as unlabelled."
        )
    return parsed


def parse_cells(
    table: pd.DataFrame,
    place: Place,
    *,
    separator: str | None = None,
    negation: str | None = None,
    hierarchy: Any = None,
    classes: Sequence[Any] | None = None,
    check_classes: Callable[[int], None] | None = None,
) -> Parsed:
    """Unite the candidates in the columns of `table`, reading each distinct cell once."""
    codes, distinct = _distinct_cells(table)

    def first_place(code: int) -> str:
        return place(*map(int, np.argwhere(codes == code)[0]))

    vocabulary = Vocabulary(negation, hierarchy)
    known = [*map(as_text, classes or ()), *vocabulary.hierarchy_names.values()]
    _refuse_dates(distinct, known, first_place)
    split = split_cells([cell for cell in distinct if isinstance(cell, str)], separator, known)
    pieces = iter(split.labels)
    counts = np.bincount(codes.ravel(), minlength=len(distinct)).tolist()
    meanings = [
        vocabulary.read(next(pieces) if isinstance(cell, str) else map(as_text, cell), count)
        for cell, count in zip(distinct, counts, strict=True)
    ]
    names, columns = _columns(vocabulary, classes)
    if check_classes:
        check_classes(len(names))
    cell_masks = _cell_masks(meanings, columns, len(names), first_place)
    mask = cell_masks[codes[:, 0]]
    for column in codes.T[1:]:
        mask |= cell_masks[column]

    has_lists = any(isinstance(cell, tuple) and len(cell) > 1 for cell in distinct)
    parsed = Parsed(mask, names, split.how or ("lists" if has_lists else None))
    parsed.warnings += vocabulary.hints()
    if merged := vocabulary.merged_spellings():
        parsed.notices.append(f"Some labels are spelled in several ways. Read {name_some(merged)}.")
    if split.irregular:
        parsed.notices.append(
            f"Also split {name_some(map(repr, split.irregular))}, whose parts are classes. "
            "Give the separator to keep such cells whole."
        )
    for name, answered in zip(table.columns, cell_masks.any(axis=1)[codes].T, strict=True):
        if table.shape[1] > 1 and not answered.any():
            parsed.notices.append(f"The label column {name!r} is wholly blank and adds nothing.")
    return parsed


def _as_table(cells: Any) -> pd.DataFrame:
    if sparse.issparse(cells):
        cells = cells.toarray()
    if isinstance(cells, str | bytes | set | Mapping) or not isinstance(cells, Iterable):
        raise InputError(
            f"The candidates are one {type(cells).__name__}. Give one cell per row, such as "
            "['cat|dog', 'dog'] or a column of a DataFrame."
        )
    if isinstance(cells, pd.Series):
        table = cells.to_frame()
    elif isinstance(cells, pd.DataFrame) or (isinstance(cells, np.ndarray) and cells.ndim == 2):
        table = pd.DataFrame(cells)
    else:
        rows = list(cells)
        nested = all(isinstance(row, list | tuple | np.ndarray) and len(row) for row in rows)
        if nested and all(isinstance(item, bool | np.bool_) for row in rows for item in row):
            table = pd.DataFrame(rows)
        else:
            table = pd.Series(rows, dtype=object).to_frame()
    if table.size == 0:
        raise InputError("The candidates have no rows. Give one cell per row.")
    return table


def _is_mask(table: pd.DataFrame) -> bool:
    if table.shape[1] < 2:
        return False
    if all(dtype == np.bool_ for dtype in table.dtypes):
        return True
    return bool((table.isin([0, 1, False, True]) | table.isna()).all(axis=None))


def _over_classes(parsed: Parsed, classes: list[Any], table: pd.DataFrame) -> Parsed:
    """Rearrange a ready mask. Columns without names are taken in order."""
    unnamed = isinstance(table.columns, pd.RangeIndex) and table.shape[1] == len(classes)
    columns = np.arange(len(classes)) if unnamed else match_classes(parsed.classes, classes)
    if (columns < 0).any():
        raise _unknown_labels(table.columns[columns < 0], classes)
    marks = np.zeros((len(table), len(classes)), dtype=bool)
    marks[:, columns] = table.fillna(0).to_numpy(dtype=bool)
    return parse_counts(marks, classes)


def _distinct_cells(table: pd.DataFrame) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's number among the distinct cells, which are text or tuples of labels."""
    numbers: dict[Any, int] = {}
    codes = [
        numbers.setdefault(cell if type(cell) is str else _as_tuple(cell), len(numbers))
        for _, column in table.items()
        for cell in column.tolist()
    ]
    return np.array(codes, dtype=np.intp).reshape(table.shape[::-1]).T, list(numbers)


def _as_tuple(cell: Any) -> Any:
    if isinstance(cell, str | bytes):
        return str(as_text(cell))
    items = cell if isinstance(cell, COLLECTIONS) else [cell]
    if any(isinstance(item, (*COLLECTIONS, Mapping)) for item in items):
        raise InputError(
            f"The cell {as_text(cell)[:80]} is nested. Give each row a flat list of labels."
        )
    return tuple(item for item in items if not is_blank(item))


def _refuse_dates(distinct: list[Any], known: list[str], place: Callable[[int], str]) -> None:
    filled = [cell for cell in distinct if cell]
    # A column of nothing but dates in text was written that way on purpose.
    deliberate = all(isinstance(cell, str) and _DATE_TEXT.search(cell) for cell in filled)
    for code, cell in enumerate(distinct):
        if isinstance(cell, str):
            is_date = not deliberate and cell not in known and bool(_DATE_TEXT.fullmatch(cell))
        else:
            is_date = any(isinstance(item, dt.date | dt.time | np.datetime64) for item in cell)
        if is_date:
            raise InputError(
                f"The label in {place(code)} is a date, "
                f"{as_text(cell if isinstance(cell, str) else cell[0])}. Spreadsheets turn "
                "entries such as 1-2 into dates: format the column as text and type it again."
            )


def _columns(
    vocabulary: Vocabulary, classes: Sequence[Any] | None
) -> tuple[list[Any], dict[str, int]]:
    """Return the classes in order, and the column of each key in the vocabulary."""
    keys = {vocabulary.name(key): key for key in vocabulary.classes}
    if not keys and not classes:
        raise InputError("Every label is blank. Give at least some rows their candidates.")
    names = in_order(keys) if classes is None else list(classes)
    if len({label_key(as_text(name)) for name in names}) < len(names):
        raise InputError(f"The classes ({name_some(names)}) repeat a name. List each once.")
    columns = dict(zip(keys.values(), match_classes(keys, names).tolist(), strict=True))
    if unknown := sorted(name for name, key in keys.items() if columns[key] < 0):
        raise _unknown_labels(unknown, names)
    return names, columns


def _unknown_labels(labels: Iterable[Any], classes: Sequence[Any]) -> InputError:
    return InputError(
        f"Some labels are not among the classes: {name_some(map(repr, labels))}. "
        f"Correct them to one of {name_some(map(repr, classes), 10)}."
    )


def _cell_masks(
    meanings: list[tuple[set[str], set[str]]],
    columns: dict[str, int],
    n_classes: int,
    place: Callable[[int], str],
) -> np.ndarray:
    masks = np.zeros((len(meanings), n_classes), dtype=bool)
    for code, (named, ruled_out) in enumerate(meanings):
        masks[code, [columns[key] for key in named]] = True
        if ruled_out:
            masks[code] |= not named
            masks[code, [columns[key] for key in ruled_out]] = False
            if not masks[code].any():
                raise InputError(
                    f"The cell in {place(code)} rules out every class. Leave it one candidate."
                )
    return masks


def _as_numbers_if_given_so(classes: list[str], table: pd.DataFrame) -> list[Any]:
    numbers = {}
    for _, column in table.items():
        for cell in column.tolist():
            for item in cell if isinstance(cell, COLLECTIONS) else [cell]:
                if isinstance(item, Real) and not is_blank(item):
                    numbers[item] = None
                elif tidy(as_text(item)) not in ("", "?"):
                    return classes
    by_name = {
        as_text(number): int(number) if isinstance(number, float) and number % 1 == 0 else number
        for number in numbers
    }
    return [by_name[name] for name in classes] if by_name.keys() >= set(classes) else classes


def _split_alone(names: Iterable[str]) -> list[list[str]]:
    return [split_cells([name], None).labels[0] for name in names]

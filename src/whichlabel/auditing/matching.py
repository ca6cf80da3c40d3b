"""Find the table's row for each line of a sheet, even if either has been reordered since."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from whichlabel.auditing.keys import Key, cell_digests, cells_of, label_digest, plain_cell
from whichlabel.auditing.sheet import heading_key, shown_name
from whichlabel.numerics.budget import row_blocks
from whichlabel.spelling import as_text

LOST = -1
# A column that differs in more of its lines than this was reformatted, not edited.
_REFORMATTED_SHARE = 0.2


class RowFinder:
    """Looks rows up by the keys of a sheet. `table` is a frame, an array or a sparse matrix."""

    def __init__(self, table: object, candidates: pd.DataFrame) -> None:
        self._table = table
        self._mask = candidates.to_numpy()
        self._labels = np.array([label_digest(name) for name in candidates.columns])

    def find(self, keys: Sequence[Key], shown: pd.DataFrame) -> np.ndarray:
        """Return each line's row, or LOST. `shown` holds the lines' cells."""
        rows = np.array([key.row - 1 if key.row <= len(self._mask) else LOST for key in keys])
        stated = cells_of(self._table, rows)
        same = np.array(cell_digests(stated)) == [key.cells for key in keys]
        # A table that has gained or lost a column has new fingerprints, but the same cells.
        same |= ~_differences(shown, stated).any(axis=1).to_numpy()
        same &= [self._offers(row, key) for row, key in zip(rows, keys, strict=True)]
        if not same.all():
            rows[~same] = self._search([keys[line] for line in np.flatnonzero(~same)])
        return rows

    def edited(self, rows: np.ndarray, shown: pd.DataFrame) -> np.ndarray:
        """Mark the lines whose cells are no longer those of their rows."""
        differences = _differences(shown, cells_of(self._table, rows))
        edits = differences.loc[:, differences.mean() <= _REFORMATTED_SHARE]
        return edits.any(axis=1).to_numpy()

    def is_pick(self, column: int, key: Key) -> bool:
        return bool(self._labels[column] == key.pick)

    def _offers(self, row: int, key: Key) -> bool:
        """Whether the row still has the candidates between which the model chose."""
        if row == LOST:
            return False
        return {key.pick, key.runner_up} <= {*self._labels[self._mask[row]], label_digest(None)}

    def _search(self, keys: list[Key]) -> list[int]:
        wanted = {key.cells for key in keys}
        twins = defaultdict(list)
        picks = np.isin(self._labels, [key.pick for key in keys])
        possible = np.flatnonzero(self._mask[:, picks].any(axis=1))
        for block in row_blocks(len(possible), bytes_per_row=1):
            rows = possible[block]
            for row, cells in zip(rows, cell_digests(cells_of(self._table, rows)), strict=True):
                if cells in wanted:
                    twins[cells].append(row)
        matches = ([row for row in twins[key.cells] if self._offers(row, key)] for key in keys)
        return [rows[0] if len(rows) == 1 else LOST for rows in matches]


def _differences(shown: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """Compare the columns of numbers and text that both have. Dates have too many spellings."""
    headings = {heading_key(name): j for j, name in enumerate(shown.columns)}
    differences = {}
    for j, (name, values) in enumerate(cells.items()):
        place = headings.get(heading_key(shown_name(name)))
        if place is not None and values.dtype.kind not in "bM":
            differences[j] = list(map(_differ, shown.iloc[:, place], values))
    return pd.DataFrame(differences, index=range(len(cells)), dtype=bool)


def _differ(one: object, other: object) -> bool:
    return as_text(one) != as_text(other) and plain_cell(one) != plain_cell(other)

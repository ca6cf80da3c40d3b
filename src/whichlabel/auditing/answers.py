"""What the checked rows amount to: fixed labels, an audit, and corrections of the confidence."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whichlabel.auditing.estimates import Audit, Calibration, estimate_accuracy
from whichlabel.auditing.keys import CONFIDENCE_STEPS, Key
from whichlabel.auditing.matching import LOST, RowFinder
from whichlabel.auditing.reading import Reply, replies_in
from whichlabel.errors import name_some, warn
from whichlabel.spelling import as_text, match_classes

_FEWEST_TO_CALIBRATE = 10
_MOST_NAMED = 10


@dataclass(frozen=True, eq=False)
class Answers:
    """The answers that `resolve` was given.

    Attributes
    ----------
    rows, columns : ndarray
        The position of each checked row, and of its class.
    outside : ndarray
        The positions of the rows whose answer was not among their candidates.
    unused : tuple of str
        Each answer that matched no row or class, or that a later one replaced.
    audit : Audit or None
        The accuracy of the latest result whose random sample has answers.
    calibrations : tuple
        The correction that each round makes to the confidence, the earliest first.
    """

    rows: np.ndarray
    columns: np.ndarray
    outside: np.ndarray
    unused: tuple[str, ...]
    audit: Audit | None
    calibrations: tuple[Calibration, ...]

    def describe(self) -> str:
        """Return how many answers were used, as a sentence."""
        outside = f", {len(self.outside):,} outside the candidates" if len(self.outside) else ""
        unused = f"; {len(self.unused):,} not used" if self.unused else ""
        return f"Answers kept as fixed labels: {len(self.rows):,}{outside}{unused}."


def read_answers(checked: Any, table: Any, candidates: pd.DataFrame) -> Answers:
    """Match answers to the rows of `table` and the classes. Whatever does not fit is warned of."""
    finder = RowFinder(table, candidates)
    mask = candidates.to_numpy()
    replies = list(replies_in(checked, finder, candidates.index))
    given = [reply for reply in replies if reply.answer]
    if not given:
        warn("No row has been answered. Fill in the answer column, and save the sheet.")
    labels, unused = _settle(given, candidates)

    rounds = _rounds(replies)
    _warn_of_history(rounds, given, mask)
    audit, calibrations = None, []
    for lines in rounds:
        sample = {line.row: line.key for line in lines if line.key and line.key.in_audit}
        sample = {row: key for row, key in sample.items() if row in labels}
        if not sample:
            continue
        hits = np.array([finder.is_pick(labels[row], key) for row, key in sample.items()])
        ambiguous = next(iter(sample.values())).ambiguous
        audit = estimate_accuracy(int(hits.sum()), len(hits), _count_drawn(lines), ambiguous)
        # The doubtful rows were chosen for their low confidence, and would pull the fit down.
        if len(sample) >= _FEWEST_TO_CALIBRATE:
            stated = np.array([key.confidence for key in sample.values()]) / CONFIDENCE_STEPS
            calibrations.append(Calibration.fit(stated, mask[list(sample)].sum(axis=1), hits))
    _warn_of_gaps(audit, bool(rounds and labels))

    rows, columns = (np.fromiter(part, dtype=int) for part in (labels, labels.values()))
    outside = rows[~mask[rows, columns]]
    return Answers(rows, columns, outside, tuple(unused), audit, tuple(calibrations))


def _settle(given: list[Reply], candidates: pd.DataFrame) -> tuple[dict[int, int], list[str]]:
    """Return each answered row's class, and the answers that could not be used."""
    columns = _match([reply.answer for reply in given], candidates.columns.to_numpy())
    rowless, classless, replaced = [], [], []
    kept: dict[int, tuple[Reply, int]] = {}
    for reply, column in zip(given, columns, strict=True):
        if reply.row == LOST:
            rowless.append(reply)
        elif column < 0:
            classless.append(reply)
        else:
            if reply.row in kept and kept[reply.row][1] != column:
                replaced.append(kept[reply.row][0])
            kept[reply.row] = reply, column
    outside = [reply for row, (reply, j) in kept.items() if not candidates.iat[row, j]]
    _report(rowless, "match no row of the table and were not used", "Has the row been changed?")
    _report(classless, "match no class and were not used", "Spell each as the table does.")
    _report(replaced, "gave way to a later, different answer", "Keep one answer for each row.")
    _report(outside, "are outside their row's candidates", "They were kept as the rows' labels.")
    labels = {int(row): int(column) for row, (_, column) in kept.items()}
    return labels, [str(reply) for reply in rowless + classless + replaced]


def _match(answers: list[str], classes: np.ndarray) -> np.ndarray:
    """Match by name, then by value: a spreadsheet saves the label 01 as 1, and 1.10 as 1.1."""
    columns = np.array(match_classes(pd.Series(answers, dtype=object), classes))
    values = pd.to_numeric(pd.Series([as_text(name) for name in classes]), errors="coerce")
    for line in np.flatnonzero(columns < 0):
        equal = np.flatnonzero(values == pd.to_numeric(answers[line], errors="coerce"))
        if len(equal) == 1:
            columns[line] = equal[0]
    return columns


def _report(replies: list[Reply], what: str, advice: str) -> None:
    if replies:
        warn(f"Answers that {what} ({len(replies)}): {name_some(replies, _MOST_NAMED)}. {advice}")


def _rounds(replies: list[Reply]) -> list[list[Reply]]:
    """Group the lines by the result they were drawn from. A later one has fewer ambiguous rows."""
    rounds = defaultdict(list)
    for reply in replies:
        if reply.key:
            rounds[reply.key.ambiguous, reply.key.result].append(reply)
    return [rounds[name] for name in sorted(rounds, key=lambda name: -name[0])]


def _count_drawn(lines: list[Reply]) -> int:
    """Count the rows of one round's random samples, those deleted from a sheet included."""
    keys: list[Key] = [line.key for line in lines if line.key and line.key.in_audit]
    listed = {(key.sample, key.row) for key in keys}
    deleted = sum({key.sample: key.drawn for key in keys}.values()) - len(listed)
    return min(len({row for _, row in listed}) + deleted, keys[0].ambiguous)


def _warn_of_history(rounds: list[list[Reply]], given: list[Reply], mask: np.ndarray) -> None:
    latest = rounds[-1][0].key if rounds else None
    if latest is None:
        return
    earlier = {reply.row for reply in given if not reply.key or reply.key.result != latest.result}
    settled = int((mask.sum(axis=1) > 1).sum()) - latest.ambiguous
    if latest.rows != len(mask):
        warn(
            f"The table had {latest.rows:,} rows when the sheet was drawn, and has {len(mask):,} "
            "now. The audit describes the earlier table."
        )
    elif settled > len(earlier):
        warn(
            f"The sheet was drawn when {settled:,} more rows had a single label than now. If "
            "earlier sheets settled them, give those too: repeat --checked, or pass a list."
        )


def _warn_of_gaps(audit: Audit | None, sheets_answered: bool) -> None:
    if audit and audit.answered < audit.drawn:
        warn(
            f"Only {audit.answered:,} of the {audit.drawn:,} rows in the random sample have a "
            "usable answer. If the hard ones were skipped, the accuracy is overstated."
        )
    elif sheets_answered and not audit:
        warn("No row of a random sample has an answer, so the accuracy cannot be estimated.")

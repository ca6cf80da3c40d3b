"""Counts of a result, shared by the plots and the page."""

import numpy as np
import pandas as pd

from whichlabel.candidates import is_unlabelled, positions
from whichlabel.resolution import Resolution, check_resolution
from whichlabel.spelling import as_text

CLOSE_CALL = 0.8
"""A pick with less confidence than this counts as a close call."""


def class_names(found: Resolution) -> np.ndarray:
    return np.array([as_text(name) for name in found.candidates.columns], dtype=object)


def picked_columns(found: Resolution) -> np.ndarray:
    check_resolution(found)
    return positions(np.asarray(found.labels), found.candidates.columns.to_numpy())


def is_open(found: Resolution) -> np.ndarray:
    """Mark the rows that rest on the model's word: ambiguous, and not checked."""
    check_resolution(found)
    return np.asarray(pd.notna(found.runner_up))


def class_counts(found: Resolution) -> pd.DataFrame:
    """Count each class's rows before and after, the most often picked first."""
    picked, open_rows = picked_columns(found), is_open(found)
    mask = found.candidates.to_numpy()
    mask = mask[~is_unlabelled(mask)]
    confidence = pd.Series(np.asarray(found.confidence)[open_rows]).groupby(picked[open_rows])
    counts = pd.DataFrame(
        {
            "name": class_names(found),
            "candidate": mask.sum(axis=0),
            "alone": mask[mask.sum(axis=1) == 1].sum(axis=0),
            "picked": np.bincount(picked, minlength=mask.shape[1]),
        }
    ).assign(confidence=confidence.mean())
    return counts.sort_values(["picked", "candidate"], ascending=False, kind="stable")


def rival_counts(found: Resolution) -> pd.DataFrame:
    """Count the rows in which two classes came first and second, the most contested first."""
    open_rows = is_open(found)
    second = positions(np.asarray(found.runner_up)[open_rows], found.candidates.columns.to_numpy())
    pairs = np.sort([picked_columns(found)[open_rows], second], axis=0)
    names = class_names(found)
    close = np.asarray(found.confidence)[open_rows] < CLOSE_CALL
    rows = pd.DataFrame({"one": names[pairs[0]], "other": names[pairs[1]], "close": close})
    counts = rows.groupby(["one", "other"], as_index=False)["close"].agg(close="sum", rows="size")
    return counts.sort_values(["close", "rows"], ascending=False, kind="stable")

"""The main job: pick one of each row's candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whichlabel import models
from whichlabel.candidates import mask_over
from whichlabel.errors import InputError, name_some
from whichlabel.numerics.probability import normalize


@dataclass(frozen=True, eq=False, repr=False)
class Resolution:
    """What `resolve` found."""

    labels: Any
    confidence: Any
    runner_up: Any
    distributions: Any
    model: Any
    candidates: pd.DataFrame
    features: Any
    outside_probability: Any = None
    outside_label: Any = None
    audit: Any = None

    def to_frame(self) -> pd.DataFrame:
        """Return the columns that `whichlabel resolve` adds to a table."""
        columns = {
            "resolved_label": self.labels,
            "confidence": self.confidence,
            "runner_up": self.runner_up,
            "outside_probability": self.outside_probability,
            "outside_label": self.outside_label,
        }
        present = {name: values for name, values in columns.items() if values is not None}
        return pd.DataFrame(present, index=self.candidates.index)


def resolve(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    random_state: Any = 0,
    miss_rate: float | None = None,
    checked: Any = None,
) -> Resolution:
    """Pick the most likely of each row's candidates, and fit a model for new rows."""
    candidates = models.candidate_frame(X, y)
    mask, classes = candidates.to_numpy(), candidates.columns.to_numpy()
    model = models.prepare_model(model, random_state, miss_rate)
    model.fit(X, candidates)
    distributions = normalize(models.training_weights(model, X, classes), mask)
    rows = np.arange(len(mask))
    best = distributions.argmax(axis=1)
    others = np.where(mask, distributions, -1)
    others[rows, best] = -1
    last = models.final_step(model)
    columns = {
        "labels": classes[best],
        "confidence": distributions[rows, best],
        "runner_up": np.where(
            mask.sum(axis=1) > 1, classes.astype(object)[others.argmax(axis=1)], None
        ),
        "outside_probability": getattr(last, "outside_probability_", None),
        "outside_label": getattr(last, "outside_label_", None),
    }
    if models.is_pandas(X) or models.is_pandas(y):
        columns = {
            k: v if v is None else pd.Series(v, candidates.index) for k, v in columns.items()
        }
        distributions = pd.DataFrame(distributions, candidates.index, candidates.columns)
    return Resolution(
        **columns, distributions=distributions, model=model, candidates=candidates, features=X
    )


def predict_among(model: Any, X: Any, y: Any) -> np.ndarray:
    """Return the most likely of each new row's own candidates."""
    classes = np.asarray(model.classes_)
    mask = mask_over(y, classes)
    models.check_same_length(X, len(mask))
    if (unknown := ~mask.any(axis=1)).any():
        raise InputError(
            f"The model knows no candidate of rows {name_some(np.flatnonzero(unknown))}."
        )
    return classes[normalize(models.class_weights(model, X), mask).argmax(axis=1)]

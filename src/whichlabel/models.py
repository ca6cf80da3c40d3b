"""Fit any estimator, pipeline or search on candidate sets, and read what it concluded."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from whichlabel.candidates import positions, to_mask
from whichlabel.errors import InputError, WhichLabelWarning, warn
from whichlabel.registry import make_model
from whichlabel.splitting import check_same_length


def prepare_model(model: Any, random_state: Any, miss_rate: float | None) -> Any:
    """Return an unfitted model for a method's name or an estimator, which is left untouched."""
    if model is None or isinstance(model, str):
        model = make_model("auto" if model is None else model, random_state)
    elif isinstance(model, type) or not hasattr(model, "fit"):
        raise InputError(
            f"model is {model!r}. Give a method's name such as 'pmsi+ipal', or an estimator "
            "such as whichlabel.PALOC()."
        )
    else:
        model = _taught_candidates(clone(model, safe=False))
        unseeded = [key for key, seed in _settings(model, "random_state").items() if seed is None]
        if unseeded:
            model.set_params(**dict.fromkeys(unseeded, random_state))
    if miss_rate is not None:
        if rates := _settings(model, "miss_rate"):
            model.set_params(**dict.fromkeys(rates, miss_rate))
        elif miss_rate != 0:
            raise InputError(
                f"{type(final_step(model)).__name__} cannot allow for wrong candidate sets. "
                "Leave out miss_rate (--miss-rate), or use the default method, auto."
            )
    return model


def steps_of(model: Any) -> list[Any]:
    """Return the estimators that a row passes through, with pipelines and searches opened."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return [inner for step in steps for inner in steps_of(step)]
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    return [model]


def final_step(model: Any) -> Any:
    return steps_of(model)[-1]


def candidate_frame(X: Any, y: Any) -> pd.DataFrame:
    """Return any form of `y` as a boolean frame with a column per class and the input's index."""
    mask, classes = to_mask(y)
    check_same_length(X, mask)
    indexes = [data.index for data in (X, y) if is_pandas(data)]
    if len(indexes) == 2 and _reordered(*indexes):
        warn(
            "X and y have the same index in different orders. Rows are paired by position; to "
            "pair them by index, pass y.loc[X.index]."
        )
    return pd.DataFrame(mask, index=indexes[0] if indexes else None, columns=classes)


def is_pandas(data: Any) -> bool:
    return isinstance(data, pd.DataFrame | pd.Series)


def training_weights(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Return a fitted model's n × q weights for the rows that it was trained on."""
    weights = getattr(final_step(model), "label_distributions_", None)
    if weights is None:
        weights = class_weights(model, X)
    own_classes = getattr(model, "classes_", classes)
    if np.array_equal(own_classes, classes):
        return np.asarray(weights)
    columns = positions(classes, own_classes)
    if (columns < 0).all() and len(own_classes) == len(classes):
        return np.asarray(weights)  # The estimator numbered the mask's columns.
    return np.where(columns >= 0, np.asarray(weights)[:, columns], 0)


def class_weights(model: Any, X: Any) -> np.ndarray:
    """Return probabilities, or one vote per row from a model that gives none."""
    if hasattr(model, "predict_proba"):
        weights = model.predict_proba(X)
    else:
        weights = np.asarray(model.predict(X))[:, None] == np.asarray(model.classes_)
    if isinstance(weights, list) or np.ndim(weights) != 2:
        raise InputError(
            f"{type(final_step(model)).__name__} took the candidates for several true labels per "
            "row. Wrap it in whichlabel.SelfTrainingClassifier."
        )
    return np.asarray(weights, dtype=np.float64)


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the warnings of a fit on the side, which repeat or contradict those of the real one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WhichLabelWarning)
        yield


def _reordered(one: pd.Index, other: pd.Index) -> bool:
    return not one.equals(other) and set(one) == set(other)


def _settings(model: Any, name: str) -> dict[str, Any]:
    params = model.get_params() if hasattr(model, "get_params") else {}
    return {key: value for key, value in params.items() if key.rpartition("__")[2] == name}


def _taught_candidates(model: Any) -> Any:
    """Put self-training round one of scikit-learn's own classifiers, which know only labels."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return model.set_params(**{name: _taught_candidates(last)})
    if type(model).__module__.startswith("sklearn.") and not hasattr(model, "refit"):
        from whichlabel.classifiers.self_training import SelfTrainingClassifier

        return SelfTrainingClassifier(model)
    return model

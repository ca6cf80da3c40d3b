"""One fit on one fold: the work that is handed to a worker. It never sees a true label."""

import time
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

import whichlabel
from whichlabel import progress
from whichlabel.candidates import positions
from whichlabel.errors import InputError, WhichLabelError
from whichlabel.evaluation.benchmark import Candidates
from whichlabel.models import final_step, training_weights
from whichlabel.numerics import budget, parallel
from whichlabel.splitting import fit_target, take_rows


@dataclass(frozen=True)
class Fit:
    """What to fit, and under which conditions."""

    model: Any
    fold: int
    memory_budget: int
    version: str


@dataclass(frozen=True)
class Picks:
    """The class indices that a fit gave its test and training rows. A transformer gives none."""

    predicted: np.ndarray | None
    resolved: np.ndarray | None
    fit_seconds: float
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failure:
    message: str


@cache
def installed_version() -> str:
    return whichlabel.__version__


def run_fit(fit: Fit, X: Any, candidates: Candidates, n_threads: int = 1) -> Picks | Failure:
    if fit.version != installed_version():
        return Failure(f"A worker has whichlabel {installed_version()}. Install {fit.version}.")
    try:
        with (
            warnings.catch_warnings(record=True) as caught,
            progress.listening(None),
            budget.memory_budget(fit.memory_budget),
            parallel.threads(n_threads),
            _openmp().limit(limits=1),
        ):
            warnings.simplefilter("always", UserWarning)
            predicted, resolved, seconds = _fit_and_pick(fit, X, candidates)
    except WhichLabelError as error:
        return Failure(str(error))
    except Exception as error:  # Any estimator may come here, and must not end the other fits.
        return Failure(f"{type(error).__name__}: {error}")
    messages = (str(w.message) for w in caught if issubclass(w.category, UserWarning))
    return Picks(predicted, resolved, seconds, tuple(dict.fromkeys(messages)))


def _fit_and_pick(
    fit: Fit, X: Any, candidates: Candidates
) -> tuple[np.ndarray | None, np.ndarray | None, float]:
    train, test = candidates.folds[fit.fold]
    X_train, mask, classes = take_rows(X, train), candidates.mask[train], candidates.classes
    model, y = clone(fit.model, safe=False), fit_target(candidates.mask, classes, train)
    start = time.perf_counter()
    model.fit(X_train, y)
    seconds = time.perf_counter() - start
    if not hasattr(model, "predict"):
        return None, None, seconds
    predicted = _class_indices(model.predict(take_rows(X, test)), classes, len(test))
    return predicted, _resolve(model, X_train, mask, classes), seconds


def _resolve(model: Any, X: Any, mask: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each training row's best candidate."""
    last = final_step(model)
    if hasattr(last, "transduction_"):
        return _class_indices(last.transduction_, classes, len(mask))
    if hasattr(last, "label_distributions_") or hasattr(model, "predict_proba"):
        weights = training_weights(model, X, classes)
    else:
        weights = _class_indices(model.predict(X), classes, len(mask))[:, None]
        weights = weights == np.arange(len(classes))
    return np.where(mask, weights, -np.inf).argmax(axis=1)


def _class_indices(labels: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise InputError(f"predict gave the shape {labels.shape}. It must give one label per row.")
    indices = positions(labels, classes)
    if (indices >= 0).all():
        return indices
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < len(classes):
        return labels  # The estimator numbered the mask's columns.
    raise InputError(f"predict gave {labels[indices < 0].tolist()[0]!r}, which is not a class.")


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")

"""Cross-validates models: takes folds from the store, fits the rest, and scores them all."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whichlabel import progress
from whichlabel.errors import warn
from whichlabel.evaluation import keys, workers
from whichlabel.evaluation.benchmark import Benchmark
from whichlabel.evaluation.fitting import Failure, Fit, Picks, installed_version
from whichlabel.evaluation.measures import Scorer
from whichlabel.evaluation.store import FoldStore
from whichlabel.numerics import budget

Cell = tuple[str, str]
"""The name of a data set, and of a method."""


@dataclass(frozen=True)
class Resources:
    """Where and with what the fits run. Only the memory budget can change a figure."""

    n_jobs: int | None = None
    memory_budget: int | str | None = None
    store: str | os.PathLike[str] | None = None
    scheduler: Any = None


@dataclass(frozen=True)
class Outcome:
    """One method on one data set: each measure's value in every fold, or why there is none."""

    scores: dict[str, np.ndarray]
    test_ratio: float
    error: str | None = None
    warnings: tuple[str, ...] = ()
    stored_folds: int = 0

    def mean(self, measure: str) -> float:
        values = self._defined(measure)
        return float(values.mean()) if len(values) else float("nan")

    def std(self, measure: str) -> float:
        values = self._defined(measure)
        return float(values.std(ddof=1)) if len(values) > 1 else float("nan")

    def _defined(self, measure: str) -> np.ndarray:
        values = self.scores.get(measure, np.empty(0))
        return values[~np.isnan(values)]


@dataclass
class _Tally:
    """The folds of one cell, as they come in. Picks are scored at once, and not kept."""

    scorer: Scorer
    test_ratio: float
    figures: dict[int, dict[str, float]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, tuple[str, ...]] = field(default_factory=dict)
    stored_folds: int = 0

    def add(self, fold: int, result: Picks | Failure) -> None:
        if isinstance(result, Failure):
            self.errors[fold] = result.message
        else:
            self.figures[fold] = self.scorer.score(result, fold)
            self.warnings[fold] = result.warnings

    def outcome(self) -> Outcome:
        if self.errors:
            # A mean over the folds that happened to work would flatter the method.
            return Outcome({}, self.test_ratio, self.errors[min(self.errors)])
        folds = sorted(self.figures)
        measures = [measure for measure in self.scorer.measures if measure in self.figures[0]]
        scores = {m: np.array([self.figures[fold][m] for fold in folds]) for m in measures}
        # Later folds tend to repeat a warning with other counts in it.
        warnings = next((self.warnings[fold] for fold in folds if self.warnings[fold]), ())
        return Outcome(scores, self.test_ratio, None, warnings, self.stored_folds)


def cross_validate(
    benchmarks: Mapping[str, Benchmark],
    models: Mapping[Cell, Any],
    resources: Resources,
    within: Sequence[float] | None = None,
) -> dict[Cell, Outcome]:
    """Fit each cell's model on every fold of the cell's benchmark."""
    store = None if resources.store is None else FoldStore(resources.store)
    scorers = {name: Scorer(benchmark, within) for name, benchmark in benchmarks.items()}
    tallies = {cell: _Tally(scorers[cell[0]], benchmarks[cell[0]].test_ratio) for cell in models}
    missing = {}
    for job, key, cells in _plan(benchmarks, models, resources):
        picks = store.load(key, job.candidates, job.fit.fold) if store and key else None
        if picks is None:
            missing[job] = key, cells
            continue
        for cell in cells:
            tallies[cell].add(job.fit.fold, picks)
            tallies[cell].stored_folds += 1

    with closing(_run(list(missing), resources)) as finished:
        for job, result in progress.track(finished, "Folds", len(missing)):
            key, cells = missing[job]
            if store and key and isinstance(result, Picks):
                data, method = cells[0]
                store.save(key, result, {"data": data, "method": method, "fold": job.fit.fold})
            for cell in cells:
                tallies[cell].add(job.fit.fold, result)
    return {cell: tally.outcome() for cell, tally in tallies.items()}


def _plan(
    benchmarks: Mapping[str, Benchmark], models: Mapping[Cell, Any], resources: Resources
) -> list[tuple[workers.Job, str | None, list[Cell]]]:
    """List each distinct fit, with its key in the store and the cells that it serves."""
    with budget.memory_budget(resources.memory_budget):
        n_bytes = budget.current_budget()
    features = {id(benchmark.X): benchmark.X for benchmark in benchmarks.values()}
    feature_digests = {identity: keys.features_digest(X) for identity, X in features.items()}
    data_digests = {
        name: feature_digests[id(benchmark.X)] + keys.candidates_digest(benchmark.candidates)
        for name, benchmark in benchmarks.items()
    }
    alike = defaultdict(list)
    for cell, model in models.items():
        digest = keys.model_digest(model)
        if digest is None and resources.store is not None:
            warn(f"The folds of {cell[1]} are not stored, since it cannot be pickled (a lambda?).")
        alike[data_digests[cell[0]], digest, None if digest else cell].append(cell)

    plan = []
    for (data_digest, digest, _), cells in alike.items():
        benchmark = benchmarks[cells[0][0]]
        for fold in range(len(benchmark.candidates.folds)):
            fit = Fit(models[cells[0]], fold, n_bytes, installed_version())
            key = keys.fold_key(fit, data_digest, digest) if digest else None
            plan.append((workers.Job(fit, benchmark.X, benchmark.candidates), key, cells))
    return plan


def _run(jobs: list[workers.Job], resources: Resources) -> workers.Finished:
    if resources.scheduler is None:
        return workers.run_locally(jobs, resources.n_jobs)
    return workers.run_on_cluster(jobs, resources.scheduler)

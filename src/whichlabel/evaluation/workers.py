"""Runs fits on this machine's cores or on a Dask cluster, and yields them as they finish."""

import os
import pickle
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
from joblib.parallel import LokyBackend, get_active_backend

from whichlabel.errors import InputError, import_extra, warn
from whichlabel.evaluation.benchmark import Candidates
from whichlabel.evaluation.fitting import Failure, Fit, Picks, run_fit
from whichlabel.evaluation.lifeline import follow_parent
from whichlabel.numerics.parallel import worker_count

_CONNECT_SECONDS = 10
_CRASH = Failure(
    "Its worker process died, perhaps for lack of memory. Lower memory_budget (--memory-budget) "
    "or n_jobs (--jobs)."
)


@dataclass(frozen=True, eq=False)
class Job:
    fit: Fit
    X: Any
    candidates: Candidates


Finished = Generator[tuple[Job, Picks | Failure], None, None]


def run_locally(jobs: Sequence[Job], n_jobs: int | None) -> Finished:
    """Give each core a worker process. With fewer fits than cores, the rest become threads."""
    cores = worker_count(n_jobs)
    workers = min(cores, len(jobs))
    if workers <= 1:
        yield from ((job, run_fit(job.fit, job.X, job.candidates, cores)) for job in jobs)
        return
    waiting = dict.fromkeys(jobs)
    while waiting:
        try:
            with closing(_in_pool(list(waiting), workers, cores // workers)) as finished:
                for job, result in finished:
                    del waiting[job]
                    yield job, result
        except BrokenProcessPool:
            # A crash takes the whole pool down. Run alone, only the fit to blame crashes again.
            for job in list(waiting)[:workers]:
                del waiting[job]
                yield job, _alone(job, workers)


def _alone(job: Job, workers: int) -> Picks | Failure:
    try:
        [(_, result)] = _in_pool([job], workers, 1)
    except BrokenProcessPool:
        return _CRASH
    return result


def _in_pool(jobs: Sequence[Job], workers: int, n_threads: int) -> Finished:
    backend, _ = get_active_backend()
    tied = {"initializer": follow_parent, "initargs": (os.getpid(),)}
    pool = joblib.Parallel(
        workers,
        return_as="generator_unordered" if backend.supports_return_generator else "list",
        batch_size=1,
        max_nbytes=None,
        **(tied if isinstance(backend, LokyBackend) else {}),
    )
    results = pool(joblib.delayed(_numbered)(n, job, n_threads) for n, job in enumerate(jobs))
    try:
        for number, result in results:
            yield jobs[number], result
    finally:
        if isinstance(results, Generator):
            # Closing stops the workers, and would warn that the interrupted fits went unused.
            with warnings.catch_warnings(action="ignore"):
                results.close()


def _numbered(number: int, job: Job, n_threads: int) -> tuple[int, Picks | Failure]:
    return number, run_fit(job.fit, job.X, job.candidates, n_threads)


def run_on_cluster(jobs: Sequence[Job], scheduler: Any) -> Finished:
    """Run on a Dask cluster, given its scheduler's address or a client."""
    distributed = import_extra("distributed", "dask", "Running on a cluster")
    with _connected(distributed, scheduler) as client:
        if jobs and not client.nthreads():
            warn("The Dask cluster has no workers yet. Waiting for one to join.")
        shared = _send_once(client, [part for job in jobs for part in (job.X, job.candidates)])
        running = {
            client.submit(
                partial(run_fit, job.fit), shared[id(job.X)], shared[id(job.candidates)], pure=False
            ): job
            for job in jobs
        }
        for future in distributed.as_completed(list(running), loop=client.loop):
            yield running.pop(future), _result_of(future, distributed)


def _send_once(client: Any, parts: list[Any]) -> dict[int, Any]:
    """Send data as tasks: the scheduler keeps those, while scattered data dies with its worker."""
    distinct = {id(part): part for part in parts}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return {
            identity: client.submit(pickle.loads, pickle.dumps(part), pure=False)
            for identity, part in distinct.items()
        }


def _result_of(future: Any, distributed: Any) -> Picks | Failure:
    try:
        return future.result()
    except distributed.KilledWorker:
        return _CRASH
    except (CancelledError, OSError):
        raise InputError(
            "The Dask scheduler went away. Start it and run this again; stored folds are kept."
        ) from None
    except Exception as error:  # A worker could not even load the fit.
        return Failure(f"{type(error).__name__} on a worker: {error}")


@contextmanager
def _connected(distributed: Any, scheduler: Any) -> Iterator[Any]:
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    if scheduler == "":
        raise InputError("The scheduler's address is empty. Give one such as tcp://10.0.0.5:8786.")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that "
            "`dask scheduler` prints when it starts, such as tcp://10.0.0.5:8786."
        ) from None
    with client:
        yield client

"""Data for tests: small generated problems, and the real sets where they are at hand."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

# Read now, since some tests change the current folder.
FOLDER = os.environ.get("WHICHLABEL_DATA") and Path(os.environ["WHICHLABEL_DATA"]).resolve()


def blobs(n=120, d=5, q=4, spread=3.0, extra=0.3, seed=0):
    """Return features, a mask in which each false class appears at the rate `extra`, and truth."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(n) % q)
    X = spread * rng.normal(size=(q, d))[truth] + rng.normal(size=(n, d))
    mask = rng.random((n, q)) < extra
    mask[np.arange(n), truth] = True
    return X, mask, truth


def real_path(name):
    """Return the path of a benchmark file, or skip the test."""
    if not FOLDER:
        pytest.skip("needs the benchmark data: set WHICHLABEL_DATA to the folder that holds it")
    return FOLDER / name


def real_set(name):
    """Return the features, mask and truth of 'lost', 'msrc-v2', 'bird-song' or 'fg-net'."""
    stored = io.loadmat(real_path(f"{name}.mat"))
    mask, truth = (
        sparse.csr_array(stored[key]).toarray().T for key in ("partial_target", "target")
    )
    return stored["data"].astype(float), mask > 0, truth.argmax(axis=1)

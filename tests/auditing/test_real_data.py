"""The two promises of benchmarks/review.py, on the two smaller real sets."""

import pytest

import whichlabel as wl
from benchmarks.review import errors_removed, simulate_audits
from tests.data import real_set


@pytest.fixture(scope="module", params=["lost", "msrc-v2"])
def result(request):
    X, mask, truth = real_set(request.param)
    return wl.resolve(X, mask), truth


def test_the_interval_holds_the_real_rate(result):
    assert simulate_audits(*result, audits=100)["held"].mean() >= 0.92


def test_the_rows_ranked_first_hold_twice_the_errors_of_random_ones(result):
    first, *at_random = errors_removed(*result)
    assert first >= 2 * max(at_random)

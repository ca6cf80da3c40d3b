"""The two promises of benchmarks/review.py, on the two smaller real sets."""

from functools import cache

import pytest

import whichlabel as wl
from benchmarks.review import errors_removed, simulate_audits
from tests.data import real_set


@cache
def result(name):
    X, mask, truth = real_set(name)
    return wl.resolve(X, mask), truth


def test_the_interval_holds_the_real_rate():
    assert simulate_audits(*result("msrc-v2"), audits=100)["held"].mean() >= 0.92


@pytest.mark.parametrize("name", ["lost", "msrc-v2"])
def test_the_rows_ranked_first_hold_twice_the_errors_of_random_ones(name):
    first, *at_random = errors_removed(*result(name))
    assert first >= 2 * max(at_random)

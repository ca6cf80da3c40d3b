"""Model files that earlier releases wrote still load, and predict what they did."""

import json

import numpy as np
import pandas as pd
import pytest

import whichlabel as wl
from tests.persistence.make_fixtures import CURRENT, FIXTURES, NAMES


def test_every_method_has_a_fixture():
    missing = set(NAMES) - {path.stem for path in CURRENT.glob("*.wlm")}
    assert not missing, "run: python -m tests.persistence.make_fixtures"


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.wlm")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_model_predicts_what_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = wl.load(path)
    assert model.classes_.tolist() == expected["classes"]
    probabilities = model.predict_proba(pd.DataFrame(expected["queries"]))
    # Kernels are in single precision, whose rounding differs between processors.
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-3)

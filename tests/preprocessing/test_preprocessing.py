import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from tests.data import blobs
from whichlabel.errors import InputError, LimitError, WhichLabelWarning
from whichlabel.preprocessing import FeatureEncoder, Standardizer

pytestmark = pytest.mark.filterwarnings("error::whichlabel.errors.WhichLabelWarning")


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "mass": [0.1, np.nan, 0.7, 1e9 + 0.3],
            "colour": ["red", "blue", None, " Red"],
            "ringed": pd.array([True, False, None, True], dtype="boolean"),
            "seen": pd.to_datetime(["1970-01-02", None, "1970-01-04", "1970-01-11"]),
        }
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", [FeatureEncoder(), Standardizer()], ids=repr)
def test_steps_are_scikit_learn_estimators(step):
    check_estimator(step)


def test_mixed_columns_are_encoded_and_gaps_filled(mixed):
    encoder = FeatureEncoder()
    expected = [[0.1, 0, 1, 1, 1], [0.7, 1, 0, 0, 3], [0.7, 0, 0, 1, 3], [1e9 + 0.3, 0, 1, 1, 10]]
    assert encoder.fit_transform(mixed).tolist() == expected
    assert encoder.transform(mixed).tolist() == expected
    names = ["mass", "colour=blue", "colour=red", "ringed", "seen"]
    assert encoder.get_feature_names_out().tolist() == names
    assert list(encoder.column_kinds().values()) == ["number", "category", "boolean", "date"]


def test_new_rows_match_by_name_and_may_be_text(mixed):
    new = {"seen": ["1970-01-06"], "x": [5], "ringed": ["No"], "colour": ["pink"], "mass": ["2.5"]}
    encoded = FeatureEncoder().fit(mixed).transform(pd.DataFrame(new))
    assert encoded.tolist() == [[2.5, 0, 0, 0, 5]]


def test_wholly_empty_new_columns_are_filled(mixed):
    new = pd.DataFrame(np.nan, index=[0], columns=mixed.columns)
    assert FeatureEncoder().fit(mixed).transform(new).tolist() == [[0.7, 0, 0, 1, 3]]


def test_missing_and_repeated_columns_are_named(mixed):
    with pytest.raises(InputError, match="missing: 'colour'"):
        FeatureEncoder().fit(mixed).transform(mixed.drop(columns="colour"))
    with pytest.raises(InputError, match="several columns named 'mass'"):
        FeatureEncoder().fit(mixed[["mass", "mass"]])


def test_python_dates_and_short_codes():
    days = [datetime.date(1970, 1, day) for day in (2, 3, 4)]
    table = pd.DataFrame({"day": days, "genotype": ["Aa", "aa", "aa"]})
    assert FeatureEncoder().fit_transform(table).tolist() == [[1, 1, 0], [2, 0, 1], [3, 0, 1]]


def test_ids_are_left_out_and_not_needed_again():
    table = pd.DataFrame({"file": [f"img{i}.png" for i in range(30)], "size": range(30)})
    with pytest.warns(WhichLabelWarning, match="'file' is left out"):
        encoder = FeatureEncoder().fit(table)
    assert encoder.transform(table[["size"]]).ravel().tolist() == list(range(30))


def test_a_stray_word_is_named_and_the_column_stays_numeric():
    table = pd.DataFrame({"wing": ["1", "2", "broken", "6", "NA"]})
    with pytest.warns(WhichLabelWarning, match="'wing' holds numbers, but also 'broken'"):
        assert FeatureEncoder().fit_transform(table).ravel().tolist() == [1, 2, 2, 6, 2]


def test_infinity_is_refused_by_row_and_column(mixed):
    mixed.loc[2, "mass"] = np.inf
    with pytest.raises(InputError, match=r"rows 2 .* 'mass'"):
        FeatureEncoder().fit(mixed)


def test_sparse_features_become_dense_only_within_the_budget():
    X = sparse.eye_array(100, format="csr")
    assert np.array_equal(FeatureEncoder().fit_transform(X), np.eye(100))
    with pytest.raises(LimitError, match="TruncatedSVD"):
        FeatureEncoder(memory_budget="10KB").fit(X)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e200, 0), (1, 1e9)])
def test_standardizer_ignores_unit_and_offset(scale, offset):
    X, _, _ = blobs()
    scaled = Standardizer().fit_transform(X * scale + offset)
    np.testing.assert_allclose(scaled, StandardScaler().fit_transform(X), atol=1e-6)


def test_a_constant_column_stays_zero_in_new_rows():
    scaler = Standardizer().fit([[0.3, 1], [0.1 + 0.2, 3]])
    assert scaler.transform([[50.0, 4.0]]).tolist() == [[0, 2]]

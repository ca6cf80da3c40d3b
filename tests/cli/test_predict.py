from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import whichlabel as wl
from tests.data import blobs
from whichlabel.io import chunks


@pytest.fixture
def model(run, birds):
    run("resolve birds.csv --labels species --id ring --truth truth --method ipal --save m.wlm")
    return wl.load("m.wlm")


def predicted(result):
    return pd.read_csv(StringIO(result.stdout), dtype={"ring": str})


def test_columns_match_by_name_and_unseen_categories_pass(run, birds, model):
    new = birds[["habitat", "bill", "ring", "tail", "wing"]].assign(habitat="shore", note="-")
    new.to_csv("new.csv", index=False)
    table = predicted(run("predict m.wlm new.csv -o -"))
    assert list(table.columns) == [*new.columns, "predicted_label", "confidence"]
    assert table["predicted_label"].tolist() == model.predict(new).tolist()
    np.testing.assert_allclose(table["confidence"], model.predict_proba(new).max(axis=1), atol=1e-4)


def test_chunks_give_what_the_whole_file_gives(run, model, monkeypatch):
    line = "predict m.wlm birds.csv --labels species -o -"
    whole = predicted(run(line))
    monkeypatch.setattr(chunks, "read_chunks", partial(chunks.read_chunks, chunk_cells=70))
    pd.testing.assert_frame_equal(predicted(run(line)), whole)


def test_new_rows_may_have_candidates_of_their_own(run, birds, model):
    birds.assign(species="wren; Jay").to_csv("new.csv", index=False)
    table = predicted(run("predict m.wlm new.csv --labels species -o -"))
    among = wl.predict_among(model, birds, [{"wren", "jay"}] * len(birds))
    assert table["predicted_label"].tolist() == among.tolist()
    assert table["confidence"].min() >= 0.5


def test_a_model_fitted_on_an_array_takes_the_columns_in_order(run):
    X, mask, _ = blobs(n=40)
    model = wl.PLKNN().fit(X, mask)
    wl.save(model, "m.wlm")
    table = pd.DataFrame(X, columns=list("vwxyz"))
    table.assign(id=range(40)).to_csv("new.csv", index=False)
    labels = predicted(run("predict m.wlm new.csv -o -"))["predicted_label"]
    assert labels.tolist() == model.predict(X).tolist()
    table.drop(columns="z").to_csv("new.csv", index=False)
    assert "takes 5 features" in run("predict m.wlm new.csv", status=2).stderr


def test_mistakes_are_named_and_nothing_is_written(run, birds, model):
    birds.drop(columns="bill").to_csv("new.csv", index=False)
    before = set(Path().iterdir())
    assert "'bill'" in run("predict m.wlm new.csv", status=2).stderr
    assert "not a whichlabel model" in run("predict birds.csv m.wlm", status=2).stderr
    assert "also an input" in run("predict m.wlm birds.csv -o birds.csv", status=2).stderr
    assert set(Path().iterdir()) == before

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tests.data import blobs
from whichlabel.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs a command line in an empty folder and checks its status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0, stdin=None):
        result = CliRunner().invoke(main, shlex.split(line), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def birds(tmp_path):
    """Write birds.csv, with ids, mixed features, candidates and truth, and return its cells."""
    X, mask, truth = blobs(n=90, d=3, q=3, extra=0.25)
    names = np.array(["crow", "jay", "wren"])
    table = pd.DataFrame(X, columns=["wing", "tail", "bill"]).map("{:.3f}".format)
    table.insert(0, "ring", [f"{row:04d}" for row in range(90)])
    table["habitat"] = np.where(np.arange(90) % 3, "wood", "reeds")
    table["species"] = ["|".join(names[row]) for row in mask]
    table["truth"] = names[truth]
    table.loc[4, "tail"] = table.loc[5, "species"] = ""
    table.to_csv(tmp_path / "birds.csv", index=False)
    return table

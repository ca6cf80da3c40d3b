"""Write a small model file for each method, with its predictions.

    python -m tests.persistence.make_fixtures

Files that exist are kept, because they stand for files that users already have. `--replace`
rewrites them, which is right only for a format version that has not been released.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import whichlabel as wl
from tests.data import blobs
from tests.methods import CLASSIFIERS, METRICS, pipeline
from whichlabel.persistence.archive import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / f"version-{FORMAT_VERSION}"
NAMES = CLASSIFIERS + [f"{metric}+ipal" for metric in METRICS]
QUERIES = {
    "wing": [0.5, -2.0, None, 3.0],
    "tail": [0.0, -1.0, 2.5, 0.5],
    "habitat": ["reeds", "wood", "shore", None],
    "ringed": [True, False, True, False],
    "seen": ["2020-01-05", "2020-02-01", None, "2020-01-20"],
}


def training_table():
    X, mask, truth = blobs(n=36, d=2, q=3)
    features = pd.DataFrame(X, columns=["wing", "tail"]).assign(
        habitat=np.where(truth == 0, "reeds", "wood"),
        ringed=np.arange(36) % 2 == 0,
        seen=pd.date_range("2020-01-01", periods=36),
    )
    return features, pd.DataFrame(mask, columns=["crow", "jay", "wren"])


def write_fixture(name, path):
    model = pipeline(name).fit(*training_table())
    wl.save(model, path)
    expected = {
        "queries": QUERIES,
        "classes": model.classes_.tolist(),
        "probabilities": model.predict_proba(pd.DataFrame(QUERIES)).round(8).tolist(),
    }
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true")
    replace = parser.parse_args().replace
    CURRENT.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        path = CURRENT / f"{name}.wlm"
        if replace or not path.exists():
            write_fixture(name, path)
            print(f"Wrote {path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()

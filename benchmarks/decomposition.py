"""Time PALOC and PL-ECOC against one scikit-learn SVC per binary problem.

Each fits on nine tenths of a standardised data set and predicts the rest. Both sides solve the
same problems to the same tolerance. The targets are for the default, which uses every core.
"""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import whichlabel as wl
from benchmarks.harness import Job, Run, Table, data_parser, measure
from tests.reference.decomposition import LiteralPALOC, LiteralPLECOC

FILES = {"Lost": "lost.mat", "MSRCv2": "msrc-v2.mat", "BirdSong": "bird-song.mat"}
LEAST_SPEED_UP = {"PALOC": 25, "PLECOC": 10}


def standardised(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a data set's features, its mask, and the column of each row's true class."""
    table = wl.read_table(path)
    truth = table.y.columns.get_indexer(table.truth)
    return scale(np.asarray(table.X, dtype=float)), table.y.to_numpy(), truth


def fit_and_predict(method: str, path: Path, literal: bool, n_jobs: int | None) -> Job:
    X, X_test, mask, _, _, truth = train_test_split(
        *standardised(path), test_size=0.1, random_state=0
    )
    model: Any = getattr(wl, method)(random_state=0, n_jobs=n_jobs)
    if literal and method == "PALOC":
        model = LiteralPALOC()
    elif literal:
        model.fit(X, mask)
        model = LiteralPLECOC(model.code_, gamma=0.5 / model.bank_.kernel.width**2)
    return lambda: np.mean(model.fit(X, mask).predict(X_test) == truth)


def ours(method: str, path: Path, n_jobs: int | None) -> Run:
    # The best of several runs leaves out the first one's imports and compilation.
    return measure(fit_and_predict, method, path, False, n_jobs, repeats=4)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=FILES, default=list(FILES))
    arguments = parser.parse_args()
    table = Table(
        "Case", "One SVC each", "Ours", "Accuracy, SVC / ours", "Speed-up", "On one thread"
    )
    for method, least in LEAST_SPEED_UP.items():
        for name in arguments.sets:
            path = arguments.data / FILES[name]
            literal = measure(fit_and_predict, method, path, True, None)
            default, serial = ours(method, path, None), ours(method, path, 1)
            table.row(
                f"{method} on {name}",
                literal,
                default,
                f"{literal.result:.1%} / {default.result:.1%}",
                table.against(literal.seconds / default.seconds, at_least=least),
                f"{literal.seconds / serial.seconds:.2f}",
            )
    table.finish()


if __name__ == "__main__":
    main()

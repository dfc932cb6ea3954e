"""Times `diagnose` beside the fit that it examines: ``python benches/diagnose.py DATA_FOLDER``.

The folder holds NAME.npz, with `X` and `y`, or with `y` and the parts of a CSR matrix.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import scale
from svmrs import SVC, SVR, diagnose

ROWS = 30_000
CASES: dict[str, tuple[str, Any]] = {
    "adult": ("adult", SVC()),
    "a9a": ("a9a", SVC()),
    "ijcnn1-linear": ("ijcnn1", SVC(kernel="linear", C=0.1)),
    "ijcnn1-memorising": ("ijcnn1", SVC(gamma=10.0)),
    "letter": ("letter", SVC()),
    "kin40k": ("kin40k", SVR()),
    "imdb-linear": ("imdb", SVC(kernel="linear")),
}


def load(path: Path) -> tuple[Any, Any]:
    """Up to `ROWS` shuffled rows, standardised if they are dense."""
    data = np.load(path)
    rows = np.random.default_rng(0).permutation(len(data["y"]))[:ROWS]
    if "X" in data:
        return scale(data["X"][rows].astype(float)), data["y"][rows]
    parts = data["data"].astype(float), data["indices"], data["indptr"]
    return sp.csr_array(parts, shape=tuple(data["shape"]))[rows], data["y"][rows]


def timed(work: Callable[[], object]) -> str:
    wall, processor = time.perf_counter(), time.process_time()
    work()
    return f"{time.perf_counter() - wall:.2f} s ({time.process_time() - processor:.2f} s CPU)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    for case in arguments.cases:
        name, model = CASES[case]
        X, y = load(arguments.folder / f"{name}.npz")
        fit = timed(partial(model.fit, X, y))
        full = timed(partial(diagnose, model, X, y))
        quick = timed(partial(diagnose, model, X, y, radius=False))
        print(f"{case}, {len(y)} rows: fit {fit}, diagnose {full}, without the radius {quick}")


if __name__ == "__main__":
    main()

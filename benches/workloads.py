"""The timed workloads, and how their data is read from a folder.

The folder holds one ``NAME.npz`` for each data set: ``y``, either ``X`` or the CSR arrays
``data``, ``indices``, ``indptr`` and ``shape``, and ``n_train`` if the leading rows are a standard
training set. docs/performance.md names the sources.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.datasets

MOST_TEST_ROWS = 10_000


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


@dataclass(frozen=True)
class Workload:
    group: str
    data: str
    estimator: str = "SVC"
    params: dict[str, Any] = field(default_factory=dict)
    rows: int | None = None
    # Classes to set against the rest.
    positive: tuple[int, ...] = ()

    def load(self, folder: Path) -> Split:
        """Shuffled, split and scaled, in float64."""
        X, y, n_train = _read(folder, self.data)
        train = np.random.default_rng(1).permutation(n_train)[: self.rows]
        test = slice(n_train, n_train + MOST_TEST_ROWS)
        if self.estimator.endswith("SVR"):
            y = (y - y[train].mean()) / y[train].std()
        else:
            y = (np.isin(y, self.positive) if self.positive else y).astype(int)
        X, X_test = X[train].astype(float), X[test].astype(float)
        if self.data == "mnist":
            X, X_test = X / 255, X_test / 255
        elif not sp.issparse(X):
            is_flag = ((X == 0) | (X == 1)).all(axis=0)
            centre, spread = X.mean(axis=0) * ~is_flag, X.std(axis=0)
            spread[is_flag | (spread == 0)] = 1
            X, X_test = (X - centre) / spread, (X_test - centre) / spread
        return Split(X, y[train], X_test, y[test])


def _read(folder: Path, name: str) -> tuple[Any, Any, int]:
    if bundled := getattr(sklearn.datasets, f"load_{name}", None):
        arrays = dict(zip(("X", "y"), bundled(return_X_y=True), strict=True))
    else:
        arrays = dict(np.load(folder / f"{name}.npz"))
    X, y = arrays.get("X"), arrays["y"]
    if X is None:
        X = sp.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), arrays["shape"])
    if "n_train" in arrays:
        return X, y, int(arrays["n_train"])
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order], len(y) * 4 // 5


HOUSING = "california_housing"
WORKLOADS = {
    "adult": Workload("core", "adult"),
    "adult-nu": Workload("core", "adult", "NuSVC", {"nu": 0.35}),
    "housing": Workload("core", HOUSING, "SVR", {"C": 10}),
    "housing-nu": Workload("core", HOUSING, "NuSVR", {"C": 10}),
    "letter": Workload("core", "letter", "SVC", {"C": 10, "gamma": 0.25}),
    "magic": Workload("core", "magic", "SVC", {"C": 10}),
    "mnist": Workload("core", "mnist", "SVC", {"C": 10}, 20_000),
    "mnist-parity": Workload("core", "mnist", "SVC", {"C": 10}, 20_000, (0, 2, 4, 6, 8)),
    "shuttle-novelty": Workload("core", "shuttle", "OneClassSVM", {"nu": 0.1}),
    "a9a": Workload("sparse", "a9a"),
    "imdb": Workload("sparse", "imdb", rows=10_000),
    "imdb-linear": Workload("sparse", "imdb", "SVC", {"kernel": "linear"}, 10_000),
    "reuters": Workload("sparse", "reuters_r52", "SVC", {"C": 10}),
    "adult-linear": Workload("kernels", "adult", "SVC", {"kernel": "linear"}),
    "adult-poly": Workload("kernels", "adult", "SVC", {"kernel": "poly", "coef0": 1}),
    "adult-sigmoid": Workload("kernels", "adult", "SVC", {"kernel": "sigmoid", "gamma": 0.005}),
    "housing-linear": Workload("kernels", HOUSING, "SVR", {"kernel": "linear"}),
    "adult-c100": Workload("hard", "adult", "SVC", {"C": 100}),
    "cpu-c100": Workload("hard", "cpu_act", "SVR", {"C": 100, "epsilon": 0.01}),
    "magic-c1000": Workload("hard", "magic", "SVC", {"C": 1000}),
    "cancer": Workload("tiny", "breast_cancer"),
    "diabetes": Workload("tiny", "diabetes", "SVR"),
    "digits": Workload("tiny", "digits"),
    "iris": Workload("tiny", "iris"),
}

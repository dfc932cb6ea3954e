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
from generated import GENERATORS
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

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
    # What svmrs is given, and the method that is timed as prediction.
    dtype: str = "float64"
    method: str = "predict"
    # Whether Intel's library fails to end within minutes in float32.
    needs_float64: bool = False
    is_scaled: bool = True

    def load(self, folder: Path) -> Split:
        """Shuffled, split and scaled, in float64."""
        X, y, n_train = _read(folder, self.data)
        train = np.random.default_rng(1).permutation(n_train)[: self.rows]
        test = slice(n_train, n_train + MOST_TEST_ROWS)
        if self.estimator.endswith("SVR"):
            y = (y - y[train].mean(axis=0)) / y[train].std(axis=0)
        else:
            y = (np.isin(y, self.positive) if self.positive else y).astype(int)
        X, X_test = X[train].astype(float), X[test].astype(float)
        if self.data == "mnist":
            X, X_test = X / 255, X_test / 255
        elif self.data == "yelp_sentences":
            weighting = TfidfTransformer().fit(X)
            X, X_test = weighting.transform(X), weighting.transform(X_test)
        elif self.is_scaled and not (sp.issparse(X) or self.data.endswith("_minilm")):
            is_flag = ((X == 0) | (X == 1)).all(axis=0)
            centre, spread = X.mean(axis=0) * ~is_flag, X.std(axis=0)
            spread[is_flag | (spread == 0)] = 1
            X, X_test = (X - centre) / spread, (X_test - centre) / spread
        if self.params.get("kernel") == "precomputed":
            X, X_test = rbf_kernel(X), rbf_kernel(X_test, X)
        return Split(X, y[train], X_test, y[test])


def _read(folder: Path, name: str) -> tuple[Any, Any, int]:
    if bundled := getattr(sklearn.datasets, f"load_{name}", None):
        arrays = dict(zip(("X", "y"), bundled(return_X_y=True), strict=True))
    elif name in GENERATORS:
        arrays = dict(zip(("X", "y"), GENERATORS[name](), strict=True))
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
COVTYPE = {"C": 10, "gamma": 0.5}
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
    "sst2": Workload("wide", "sst2_minilm"),
    "sst2-svr": Workload("wide", "sst2_minilm", "SVR", {"epsilon": 0.5}, 10_000),
    "banking77": Workload("wide", "banking77_minilm", "SVC", {"C": 10}),
    "banking77-linear": Workload("wide", "banking77_minilm", "SVC", {"C": 10, "kernel": "linear"}),
    "isolet": Workload("wide", "isolet", "SVC", {"C": 10}),
    "hiv": Workload("wide", "hiv_morgan", "SVC", {"C": 3}),
    "lipophilicity": Workload("wide", "lipophilicity_morgan", "SVR", {"C": 3}),
    "leukemia": Workload("genes", "leukemia", "SVC", {"kernel": "linear"}),
    "prostate": Workload("genes", "prostate"),
    "tox171": Workload("genes", "tox171", "SVC", {"kernel": "linear"}),
    "arcene": Workload("genes", "arcene", "SVC", {"C": 10}),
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
    "covtype-100k": Workload("large", "covtype", "SVC", COVTYPE, 100_000, (2,)),
    "mnist-full": Workload("large", "mnist", "SVC", {"C": 10}),
    "assays": Workload("broad", "assays-8000"),
    "assays-linear": Workload("broad", "assays-4000", "SVC", {"kernel": "linear"}),
    "embeddings": Workload("broad", "embeddings-384"),
    "embeddings-20": Workload("broad", "embeddings-768", "SVC", {"C": 10}),
    "embeddings-linear": Workload(
        "broad", "embeddings-384", "SVC", {"kernel": "linear", "C": 0.003}
    ),
    "regression-150": Workload("broad", "regression-150", "SVR"),
    # For checking a change, and not for tuning one.
    "clinc150": Workload("varied", "clinc150_minilm", "SVC", {"C": 10}),
    "clinc150-linear": Workload("varied", "clinc150_minilm", "SVC", {"C": 10, "kernel": "linear"}),
    "classes-300": Workload("varied", "classes-300"),
    "sst2-nu": Workload("varied", "sst2_minilm", "NuSVC", {"nu": 0.5}, 10_000),
    "banking77-nu": Workload("varied", "banking77_minilm", "NuSVC", {"nu": 0.2}),
    "sst2-novelty": Workload("varied", "sst2_minilm", "OneClassSVM", {"nu": 0.1}, 6_000),
    "sst2-float16": Workload("varied", "sst2_minilm", rows=8_000, dtype="float16"),
    "embeddings-1536": Workload("varied", "embeddings-1536", dtype="float32"),
    "bank-balanced": Workload("varied", "bank_marketing", "SVC", {"class_weight": "balanced"}),
    "bank-novelty": Workload("varied", "bank_marketing", "OneClassSVM", {"nu": 0.05}, 20_000),
    "cod-rna-float32": Workload("varied", "cod_rna", "SVC", {"C": 10}, dtype="float32"),
    "cod-rna-narrow": Workload("varied", "cod_rna", "SVC", {"gamma": 100}, 20_000),
    "diamonds": Workload("varied", "diamonds", "SVR", {"C": 10, "epsilon": 0.05}),
    "elevators-nu": Workload("varied", "elevators", "NuSVR", {"C": 3, "nu": 0.3}),
    "ijcnn1-tight": Workload("varied", "ijcnn1", "SVC", {"C": 32, "tol": 1e-6}, needs_float64=True),
    "kin40k": Workload("varied", "kin40k", "SVR", {"C": 10, "gamma": 0.25}),
    "phishing-callable": Workload("varied", "phishing", "SVC", {"kernel": laplacian_kernel}),
    "phishing-precomputed": Workload("varied", "phishing", "SVC", {"kernel": "precomputed"}),
    "skin": Workload("varied", "skin", "SVC", {"C": 10}, method="decision_function"),
    "usps-poly": Workload("varied", "usps", "NuSVC", {"nu": 0.1, "kernel": "poly", "coef0": 1}),
    "usps-proba": Workload("varied", "usps", "SVC", {"probability": True}, method="predict_proba"),
    "w8a": Workload("varied", "w8a", "SVC", {"C": 10}),
}
SEVERAL_OUTPUTS = {
    **{name: Workload("outputs", name) for name in ("tmc2007", "bibtex", "yeast", "scene")},
    **{name: Workload("outputs", name, "SVR") for name in ("rf1", "sarcos")},
    "banking77-ovr": Workload("outputs", "banking77_minilm", "SVC", {"multi_class": "ovr"}),
}
HINGE, L1 = {"loss": "hinge"}, {"penalty": "l1"}
SQUARED_TUBE = {"loss": "squared_epsilon_insensitive", "epsilon": 0.1}
LINEAR_SVMS = {
    "covtype-linearsvc": Workload("linear", "covtype", "LinearSVC", positive=(2,)),
    "covtype-hinge": Workload("linear", "covtype", "LinearSVC", HINGE, positive=(2,)),
    "cod-rna-hinge-c100": Workload("linear", "cod_rna", "LinearSVC", {**HINGE, "C": 100}),
    "adult-unscaled": Workload("linear", "adult", "LinearSVC", is_scaled=False),
    "mnist-linearsvc": Workload("linear", "mnist", "LinearSVC", rows=20_000),
    "mnist-l1": Workload("linear", "mnist", "LinearSVC", {**L1, "C": 0.1}, 20_000, (0, 2, 4, 6, 8)),
    "imdb-linearsvc": Workload("linear", "imdb", "LinearSVC"),
    "imdb-hinge": Workload("linear", "imdb", "LinearSVC", HINGE),
    "imdb-c100": Workload("linear", "imdb", "LinearSVC", {"C": 100}),
    "imdb-l1": Workload("linear", "imdb", "LinearSVC", L1),
    "reuters-linearsvc": Workload("linear", "reuters_r52", "LinearSVC"),
    "diamonds-linearsvr": Workload("linear", "diamonds", "LinearSVR"),
    "kin40k-linearsvr": Workload("linear", "kin40k", "LinearSVR", SQUARED_TUBE),
    # For checking a change, and not for tuning one.
    "yelp-linearsvc": Workload("varied", "yelp_sentences", "LinearSVC"),
    "sst2-linearsvc": Workload("varied", "sst2_minilm", "LinearSVC"),
    "clinc150-linearsvc": Workload("varied", "clinc150_minilm", "LinearSVC"),
    "arcene-linearsvc": Workload("varied", "arcene", "LinearSVC"),
    "w8a-linearsvc": Workload("varied", "w8a", "LinearSVC"),
}
LINEAR: dict[str, Any] = {"kernel": "linear"}
# Badly conditioned problems, on which the peers take minutes or do not end.
ILL_CONDITIONED = {
    "cancer-raw": Workload("raw", "breast_cancer", "SVC", LINEAR | {"C": 100}, is_scaled=False),
    "cpu-raw": Workload("raw", "cpu_act", "SVR", LINEAR, 2_000, is_scaled=False),
    "plane-300": Workload("singular", "plane-300", "SVR", LINEAR | {"C": 10}),
    "plane-450": Workload("singular", "plane-450", "SVR", LINEAR),
    "plane-900": Workload("singular", "plane-900", "SVR", LINEAR),
}

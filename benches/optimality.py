"""The KKT gap of any library's fitted model, in float64, with no code of svmrs."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import compute_sample_weight, gen_batches
from workloads import Workload

# Float32 libraries leave a coefficient this near to its bound.
ROUNDING = 1e-6


class Dual(NamedTuple):
    support: Any
    coefficients: Any

    @classmethod
    def of(cls, model: Any) -> Dual:
        coefficients = sp.coo_array(model.dual_coef_).toarray().astype(float)
        return cls(np.asarray(model.support_, dtype=int), coefficients)


def kkt_gap(dual: Dual, workload: Workload, X: Any, y: Any) -> float:
    """The largest violation over all samples and class pairs, on LIBSVM's scale."""
    params, name = workload.params, workload.estimator
    lines = np.zeros((len(dual.coefficients), len(y)))
    lines[:, dual.support] = dual.coefficients
    bound = params.get("C", 1) * compute_sample_weight(params.get("class_weight"), y > 0)
    gaps, kernel = [], _kernel(params, X)
    for rows, b, sign in _problems(name, lines, y):
        Kb = _expand(kernel, X, rows, b)
        # Each part is the variables' sign, size, bound and gradient.
        if name.endswith("SVR"):
            tube = params.get("epsilon", 0.1) if name == "SVR" else 0
            parts = [(s, np.maximum(s * b, 0), bound, Kb - y + s * tube) for s in (1, -1)]
        elif name == "NuSVC":
            # The model is the dual's solution over the margin, and so is its gap.
            scale = np.abs(b).sum() / (params["nu"] * len(b))
            parts = [(s, s * b[sign == s] / scale, 1, Kb[sign == s] / scale) for s in (1, -1)]
        elif name == "SVC":
            parts = [
                (s, s * b[sign == s], bound[rows][sign == s], Kb[sign == s] - s) for s in (1, -1)
            ]
        else:
            parts = [(1, b, 1, Kb)]
        rise, fall = np.array([_extremes(*part) for part in parts]).T
        gaps.append((fall - rise).max() if name.startswith("Nu") else fall.max() - rise.min())
    return float(max(gaps))


def _problems(name: str, lines: Any, y: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each problem's rows, coefficients and, for a class pair, signs."""
    if not name.endswith("SVC"):
        yield np.arange(len(y)), lines[0], None
        return
    classes = np.unique(y)
    for i, j in combinations(range(len(classes)), 2):
        rows = np.flatnonzero(np.isin(y, classes[[i, j]]))
        sign = np.where(y[rows] == classes[i], 1, -1)
        yield rows, sign * np.abs(np.where(sign > 0, lines[j - 1, rows], lines[i, rows])), sign


def _kernel(params: dict[str, Any], X: Any) -> Any:
    """A function of two sets of rows, or "precomputed"."""
    kernel = params.get("kernel", "rbf")
    if callable(kernel) or kernel == "precomputed":
        return kernel
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    options = {"gamma": 1 / (X.shape[1] * variance), "coef0": 0, **params, "metric": kernel}
    return partial(pairwise_kernels, filter_params=True, **options)


def _expand(kernel: Any, X: Any, rows: Any, b: Any) -> Any:
    support, b = rows[b != 0], b[b != 0]
    if kernel == "precomputed":
        return X[np.ix_(rows, support)] @ b
    vectors = X[support]
    return np.concatenate(
        [kernel(X[rows[part]], vectors) @ b for part in gen_batches(len(rows), 500)]
    )


def _extremes(sign: int, size: Any, bound: Any, gradient: Any) -> tuple[float, float]:
    """The lowest gradient that can rise, and the highest that can fall."""
    can_rise, can_fall = (size < bound * (1 - ROUNDING), size > 0)[::sign]
    return gradient[can_rise].min(initial=np.inf), gradient[can_fall].max(initial=-np.inf)

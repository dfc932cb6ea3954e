"""Judges of a fitted estimator that share no code with svmrs, and data to fit."""

from itertools import combinations

import clarabel
import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
OTHER_KERNELS = ["laplacian", "chi2", "intersection", "tanimoto"]


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else np.asarray(matrix)


def make_data(name, rows=120, columns=5, classes=2, seed=0):
    """A noisy smooth target, cut into equal classes for a classifier."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    y = np.sin(X[:, 0]) + X[:, 1:4].sum(axis=1) / 3 + 0.4 * random.normal(size=rows)
    if name.endswith("SVC"):
        y = np.argsort(np.argsort(y)) * classes // rows
    return X, y


def values_of(model, X):
    """The real-valued output of any of the estimators."""
    return getattr(model, "decision_function", model.predict)(X)


def kernel_matrix(model, X, weights=None, columns=slice(None)):
    X = dense(X).astype(float)
    B = X[columns]
    gamma = model.gamma
    if gamma == "scale":
        mean = np.average(X.mean(axis=1), weights=weights)
        variance = np.average(((X - mean) ** 2).mean(axis=1), weights=weights)
        spread = variance**0.5 if model.kernel in ("laplacian", "chi2") else variance
        gamma = 1 / (X.shape[1] * spread) if spread else 1
    elif gamma == "auto":
        gamma = 1 / X.shape[1]
    if model.kernel == "rbf":
        # Products are far quicker than differences on long rows, and as exact near the origin.
        if X.shape[1] > 100 and gamma * np.einsum("ij,ij->i", X, X).max() < 4 and len(B):
            return rbf_kernel(X, B, gamma=gamma)
        return np.exp(-gamma * cdist(X, B, "sqeuclidean"))
    if model.kernel == "poly":
        return (gamma * (X @ B.T) + model.coef0) ** model.degree
    if model.kernel == "sigmoid":
        return np.tanh(gamma * (X @ B.T) + model.coef0)
    if model.kernel in OTHER_KERNELS:
        return other_kernel(model.kernel, X, B, gamma)
    return X @ B.T


def other_kernel(name, A, B, gamma):
    """The values of one of the kernels that LIBSVM lacks."""
    A, B = dense(A).astype(float), dense(B).astype(float)
    if name == "intersection":
        return np.array([np.minimum(row, B).sum(axis=1) for row in A])
    if name == "tanimoto":
        shared = A @ B.T
        union = shared + cdist(A, B, "sqeuclidean")
        return np.divide(shared, union, out=np.ones_like(union), where=union > 0)
    return {"laplacian": laplacian_kernel, "chi2": chi2_kernel}[name](A, B, gamma=gamma)


def dual_problem(model, y, weights):
    """LIBSVM's dual over signed variables: each one's sample, target, bound and group, and
    each group's sum. For a classifier y is +1 or -1."""
    name, index, total = type(model).__name__, np.arange(len(weights)), weights.sum()
    both, sign = np.r_[index, index], np.repeat([1, -1], len(index))
    if name == "SVC":
        return index, y, y * model.C * weights, 0 * index, [0]
    if name == "NuSVC":
        return index, 0 * y, y * weights, (y < 0) * 1, np.array([1, -1]) * model.nu * total / 2
    if name == "OneClassSVM":
        return index, 0 * weights, weights, 0 * index, [model.nu * total]
    bound = sign * model.C * weights[both]
    if name == "SVR":
        return both, y[both] - sign * model.epsilon, bound, 0 * both, [0]
    sums = np.array([1, -1]) * model.C * model.nu * total / 2
    return both, y[both], bound, (sign < 0) * 1, sums


def solve_by_qp(model, X, y, weights):
    """The objective, training decision values and intercept from an interior-point solver."""
    name = type(model).__name__
    y = np.where(y == y.max(), 1.0, -1.0) if name.endswith("SVC") else y
    K = kernel_matrix(model, X, weights)
    sample, target, bound, group, sums = dual_problem(model, y, weights)
    side, finite = sp.diags(np.sign(bound)).tocsr(), np.isfinite(bound)
    members = np.array([group == g for g in range(len(sums))], dtype=float)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    solution = clarabel.DefaultSolver(
        sp.csc_matrix(np.triu(K[np.ix_(sample, sample)])),
        -target.astype(float),
        sp.vstack([sp.csr_matrix(members), -side, side[finite]]).tocsc(),
        np.r_[sums, np.zeros(len(bound)), np.abs(bound[finite])],
        [clarabel.ZeroConeT(len(sums)), clarabel.NonnegativeConeT(len(bound) + finite.sum())],
        settings,
    ).solve()
    assert str(solution.status) in ("Solved", "AlmostSolved")
    multipliers = np.array(solution.z[: len(sums)])
    scale = 2 / (multipliers[1] - multipliers[0]) if name == "NuSVC" else 1
    intercept = scale * multipliers.mean()
    return scale**2 * solution.obj_val, scale * K[:, sample] @ solution.x + intercept, intercept


def kkt_gap(model, X, y=None, weights=None):
    """The largest KKT violation in float64, from public attributes. It asserts feasibility, and
    counts a misplaced intercept as a violation."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    K = kernel_matrix(model, X, weights, model.support_)
    lines = np.zeros((model.dual_coef_.shape[0], len(K)))
    lines[:, model.support_] = dense(model.dual_coef_)
    if not hasattr(model, "classes_"):
        b = lines[0]
        return _task_gap(model, K @ b[model.support_], y, weights, b, model.intercept_[0])
    gaps, flip = [], -1 if len(model.classes_) == 2 else 1
    for pair, (i, j) in enumerate(combinations(range(len(model.classes_)), 2)):
        rows = np.flatnonzero(np.isin(y, model.classes_[[i, j]]))
        first = y[rows] == model.classes_[i]
        b = flip * np.where(first, lines[j - 1, rows], lines[i, rows])
        scaled = weights[rows] * np.where(first, *model.class_weight_[[i, j]])
        sign, intercept = np.where(first, 1.0, -1.0), flip * model.intercept_[pair]
        Kb = K[rows] @ np.bincount(rows, b, len(K))[model.support_]
        gaps.append(_task_gap(model, Kb, sign, scaled, b, intercept))
    return max(gaps)


def _task_gap(model, Kb, y, weights, b, intercept):
    name = type(model).__name__
    sample, target, bound, group, sums = dual_problem(model, y, weights)
    if name == "NuSVC":
        margin = 2 * sums[0] / np.abs(b).sum()
        b, Kb, intercept = margin * b, margin * Kb, margin * intercept
    if name == "NuSVR" and np.abs(b).sum() < 2 * sums[0] * (1 - 1e-9):
        group, sums = 0 * group, [0]  # Under budget, the tube has collapsed.
    value = np.where(bound > 0, np.maximum(b[sample], 0), np.minimum(b[sample], 0))
    assert np.allclose(np.bincount(sample, value), b)
    assert np.all(np.abs(value) <= np.abs(bound) * (1 + 1e-9))
    assert np.allclose(np.bincount(group, value), sums, rtol=1e-9, atol=1e-9 * np.abs(b).sum())
    gradient = Kb[sample] - target
    grows, shrinks = np.abs(value) < np.abs(bound) * (1 - 1e-12), value != 0
    rises, falls = np.where(bound > 0, grows, shrinks), np.where(bound > 0, shrinks, grows)
    levels = np.array(
        [
            (
                gradient[falls & (group == g)].max(initial=-np.inf),
                gradient[rises & (group == g)].min(initial=np.inf),
            )
            for g in range(len(sums))
        ]
    )
    low, high = np.sort(levels, axis=1).mean(axis=0)
    return max(*(levels[:, 0] - levels[:, 1]), low + intercept, -intercept - high, 0)

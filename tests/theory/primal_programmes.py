"""The primal problems, stated in explicit features and solved by a general conic solver."""

import clarabel
import numpy as np
import scipy.sparse as sp


def minimise(curvature, cost, A, b, cones=None):
    """The x that minimises 1/2 x'diag(curvature)x + cost'x with A x <= b, and that minimum."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    P = sp.csc_matrix(np.diag(np.asarray(curvature, dtype=float)))
    cones = cones or [clarabel.NonnegativeConeT(len(b))]
    solution = clarabel.DefaultSolver(P, cost, sp.csc_matrix(A), b, cones, settings).solve()
    assert "Solved" in str(solution.status)
    return np.array(solution.x), solution.obj_val


def embed(gram):
    """Features whose dot products are this kernel matrix."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-12 * values[-1]
    return vectors[:, kept] * np.sqrt(values[kept])


def solve_primal(features, signs, levels, costs, *, squared=False, rho_cost=None, offset=True):
    """Minimises 1/2 |w|^2 + rho_cost rho + sum(cost slack) with sign f >= level + rho - slack.

    There is a constraint for each entry of `signs`, and they cycle through the samples.
    """
    (count, width), size = features.shape, len(signs)
    rows = signs[:, None] * np.c_[features, np.full(count, offset)][np.arange(size) % count]
    margins = np.c_[-rows, np.full(size, rho_cost is not None), -np.eye(size)]
    A = np.r_[margins, np.c_[np.zeros((size, width + 2)), -np.eye(size)]]
    curvature = np.r_[np.ones(width), not offset, rho_cost is None, 2 * costs * squared]
    cost = np.r_[np.zeros(width + 1), rho_cost or 0, costs * (not squared)]
    x, objective = minimise(curvature, cost, A, np.r_[-levels, np.zeros(size)])
    w, (intercept, rho), slack = x[:width], x[width : width + 2], x[width + 2 :]
    values = features @ w + intercept
    return {"norm": np.linalg.norm(w), "f": values, "rho": rho, "slack": slack, "value": objective}


def enclosing_radius(features):
    """The least r with |x - centre| <= r for every sample, as a second-order cone programme."""
    count, width = features.shape
    A, b = np.tile(-np.eye(width + 1), (count, 1)), np.c_[np.zeros(count), -features].ravel()
    cones = [clarabel.SecondOrderConeT(width + 1)] * count
    return minimise(np.zeros(width + 1), np.eye(width + 1)[0], A, b, cones)[1]


def overlapping(count, seed=0, shift=1.0):
    """Two clouds with labels -1 and +1, and uneven weights."""
    random = np.random.default_rng(seed)
    y = np.resize([1.0, -1.0], count)
    return random.normal(size=(count, 3)) + shift * y[:, None] / 2, y, random.uniform(0.3, 3, count)


def wavy(count, seed=0):
    """A noisy curve, and uneven weights."""
    X, _, weights = overlapping(count, seed)
    return X, np.sin(X[:, 0]) + 0.3 * X[:, 1] + 0.2 * np.sin(99 * X[:, 2]), weights

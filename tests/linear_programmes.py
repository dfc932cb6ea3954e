"""The linear estimators' objectives, written out in NumPy and minimised by a general QP solver."""

import clarabel
import numpy as np
import scipy.sparse as sp
import svmrs
from sklearn.base import is_regressor

OBJECTIVES = {
    "squared_hinge": ("LinearSVC", {}),
    "hinge": ("LinearSVC", {"loss": "hinge"}),
    "l1": ("LinearSVC", {"penalty": "l1"}),
    "crammer_singer": ("LinearSVC", {"multi_class": "crammer_singer"}),
    "absolute": ("LinearSVR", {}),
    "tube": ("LinearSVR", {"epsilon": 0.3}),
    "squared_tube": ("LinearSVR", {"loss": "squared_epsilon_insensitive", "epsilon": 0.3}),
}


def estimator(name, **parameters):
    kind, own = OBJECTIVES[name]
    return getattr(svmrs, kind)(**own | parameters)


def samples(name, rows=150, columns=8, classes=3, filled=1.0, seed=0, noise=0.6):
    """Columns that have these shares of non-zeros, and noisy linear targets."""
    random = np.random.default_rng(seed)
    X = random.normal(0.3, size=(rows, columns)) * (random.random((rows, columns)) < filled)
    scores = X @ random.normal(size=(columns, classes))
    scores = (scores - scores.mean(axis=0)) / scores.std() + noise * random.normal(
        size=scores.shape
    )
    return X, scores[:, 0] + 1 if OBJECTIVES[name][0] == "LinearSVR" else scores.argmax(axis=1)


def _problems(model, y, weights):
    """Each problem's targets, which are signs for a classifier, and its samples' costs."""
    costs = model.C * (np.ones(len(y)) if weights is None else weights)
    if is_regressor(model):
        return [(column, costs) for column in np.reshape(y, (len(y), -1)).T]
    if np.ndim(y) == 2:
        return [(2.0 * column - 1, costs) for column in y.T]
    classes = np.unique(y)
    own = np.array([(model.class_weight or {}).get(label, 1) for label in y.tolist()])
    if model.multi_class == "crammer_singer":
        return [(np.searchsorted(classes, y), costs * own)]
    if len(classes) == 2:
        return [(2.0 * (y == classes[1]) - 1, costs * own)]
    return [(2.0 * (y == each) - 1, costs * np.where(y == each, own, 1)) for each in classes]


def _with_bias(model, X):
    bias = np.full((X.shape[0], 1), model.intercept_scaling * model.fit_intercept)
    return sp.hstack([sp.csr_array(X, dtype=float), bias], format="csr")


def objective(model, X, y, weights=None):
    """That of a fitted estimator's `coef_` and `intercept_`."""
    W = np.atleast_2d(model.coef_)
    W = np.c_[W, np.broadcast_to(model.intercept_, len(W)) / model.intercept_scaling]
    problems, is_joint = _problems(model, y, weights), _is_joint(model)
    W = np.r_[-W, W] / 2 if is_joint and len(W) == 1 else W
    values = _with_bias(model, X) @ W.T
    if is_joint:
        ((places, costs),) = problems
        scores = values + (np.arange(len(W)) != places[:, None])
        return (W**2).sum() / 2 + costs @ (scores.max(axis=1) - values[np.arange(len(y)), places])
    total = np.abs(W).sum() if getattr(model, "penalty", "") == "l1" else (W**2).sum() / 2
    for column, (targets, costs) in zip(values.T, problems, strict=True):
        slack = (
            abs(column - targets) - model.epsilon if is_regressor(model) else 1 - targets * column
        )
        total += costs @ np.maximum(slack, 0) ** (2 if model.loss.startswith("squared") else 1)
    return total


def _is_joint(model):
    return getattr(model, "multi_class", "") == "crammer_singer"


def minimum(model, X, y, weights=None):
    """The least objective for an estimator's parameters."""
    Z = _with_bias(model, X)
    return sum(_minimum(model, Z, *problem) for problem in _problems(model, y, weights))


def _minimum(model, Z, targets, costs):
    """Minimises penalty(w) + sum(cost loss(slack)) subject to rows w - slack <= bounds."""
    count, is_squared = len(targets), model.loss.startswith("squared") and not _is_joint(model)
    if _is_joint(model):
        classes = np.eye(targets.max() + 1)
        gaps = [each - classes[targets] for each in classes]
        rows = sp.vstack([sp.hstack([sp.diags_array(c) @ Z for c in gap.T]) for gap in gaps])
        bounds = -np.concatenate([gap.any(axis=1) for gap in gaps], dtype=float)
    elif is_regressor(model):
        rows, bounds = sp.vstack([Z, -Z]), np.r_[targets, -targets] + model.epsilon
    else:
        rows, bounds = -sp.diags_array(targets) @ Z, -np.ones(count)
    is_l1 = getattr(model, "penalty", "") == "l1"
    # With L1, w is the difference of two vectors that are not negative.
    rows = sp.hstack([rows, -rows]) if is_l1 else rows
    width, slacks = rows.shape[1], sp.vstack([sp.eye_array(count)] * (len(bounds) // count))
    # A squared slack needs no floor, and one would make the programme degenerate.
    floors = -sp.eye_array(width + count, format="csr")[
        0 if is_l1 else width : width if is_squared else None
    ]
    A = sp.vstack([sp.hstack([rows, -slacks]), floors], format="csc")
    curvature = sp.diags_array(np.r_[np.full(width, 1.0 - is_l1), 2 * costs * is_squared])
    slope = np.r_[np.full(width, float(is_l1)), costs * (not is_squared)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    b, cones = np.r_[bounds, np.zeros(floors.shape[0])], [clarabel.NonnegativeConeT(A.shape[0])]
    solver = clarabel.DefaultSolver(
        sp.csc_matrix(curvature), slope, sp.csc_matrix(A), b, cones, settings
    )
    solution = solver.solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val


def assert_optimal(model, X, y, weights=None, least=None):
    """The objective is as reported, and its excess over the minimum is within the reported gap."""
    found = objective(model, X, y, weights)
    least = minimum(model, X, y, weights) if least is None else least
    assert abs(model.objective_ - found) <= 1e-9 * found
    assert model.duality_gap_ <= model.tol
    assert -1e-7 <= found / least - 1 <= model.duality_gap_ + 1e-7, (found, least)

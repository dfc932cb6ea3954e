"""Every formulation and kernel reaches the optimum that other solvers find."""

import numpy as np
import pytest
import sklearn.svm
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kkt_gap, make_data, solve_by_qp, values_of

FORMULATIONS = [
    ("SVC", {}),
    ("SVC", {"C": 17.0}),
    ("NuSVC", {}),
    ("NuSVC", {"nu": 0.65}),
    ("SVR", {}),
    ("SVR", {"C": 6.0, "epsilon": 0.3}),
    ("SVR", {"C": 0.4, "epsilon": 0.0}),
    ("NuSVR", {}),
    ("NuSVR", {"C": 3.0, "nu": 0.2}),
    ("OneClassSVM", {}),
    ("OneClassSVM", {"nu": 0.15}),
]
CONVEX_KERNELS = [
    {"kernel": "linear"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 0.7},
    {"kernel": "poly"},
    {"kernel": "poly", "degree": 2, "gamma": "auto", "coef0": 1.5},
]
# Mild enough for its problems to have one optimum.
SIGMOID = {"kernel": "sigmoid", "gamma": 0.01, "coef0": -0.4}


def data_for(name, **options):
    X, y = make_data(name, **options)
    # Around the origin, a linear one-class machine is zero.
    return X + (name == "OneClassSVM"), y


@pytest.mark.parametrize("rows", [90, 700], ids=["float64", "float32"])
@pytest.mark.parametrize("kernel", [*CONVEX_KERNELS, SIGMOID], ids=str)
@pytest.mark.parametrize(("name", "params"), FORMULATIONS, ids=str)
def test_matches_libsvm(name, params, kernel, rows):
    X, y = data_for(name, rows=rows + 50)
    ours, theirs = (
        getattr(module, name)(tol=1e-6, **params, **kernel).fit(X[:rows], y[:rows])
        for module in (svmrs, sklearn.svm)
    )
    expected = values_of(theirs, X)
    # LIBSVM caches kernel values in float32, which bounds how well it can agree.
    slack = 1e-3 * max(1, np.abs(expected).max())
    assert np.ptp(expected) > 20 * slack
    assert_allclose(values_of(ours, X), expected, atol=slack, rtol=0)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=slack, rtol=0)
    assert kkt_gap(ours, X[:rows], y[:rows]) < 1.001e-6


@pytest.mark.parametrize("kernel", CONVEX_KERNELS, ids=str)
@pytest.mark.parametrize(("name", "params"), FORMULATIONS, ids=str)
def test_matches_a_general_qp_solver(name, params, kernel):
    X, y = data_for(name, rows=70)
    weights = np.random.default_rng(1).uniform(0.3, 2, len(y))
    model = getattr(svmrs, name)(tol=1e-9, **params, **kernel).fit(X, y, weights)
    objective, values, intercept = solve_by_qp(model, X, y, weights)
    assert model.objective_ == pytest.approx(objective, rel=1e-7)
    assert_allclose(values_of(model, X), values, atol=1e-4, rtol=1e-6)
    assert model.intercept_[0] == pytest.approx(intercept, abs=1e-4, rel=1e-6)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_infinite_C_matches_a_general_qp_solver(name):
    X, y = make_data(name, rows=60)
    model = getattr(svmrs, name)(C=np.inf, gamma=0.5, tol=1e-9).fit(X, y)
    objective, values, _ = solve_by_qp(model, X, y, np.ones(len(y)))
    assert model.objective_ == pytest.approx(objective, rel=1e-7)
    assert_allclose(values_of(model, X), values, atol=1e-4)


def test_hard_margin_in_closed_form():
    model = svmrs.SVC(kernel="linear", C=np.inf).fit([[0, 0], [3, 4], [9, 9]], [0, 1, 1])
    assert_allclose(model.coef_, [[6 / 25, 8 / 25]])
    assert_allclose(model.intercept_, [-1])
    assert model.objective_ == pytest.approx(-2 / 25)


@pytest.mark.parametrize("C", [50, 1e14])
@pytest.mark.parametrize("rows", [60, 600])
def test_nu_svr_whose_tube_collapses_is_svr_without_a_tube(rows, C):
    X, y = make_data("NuSVR", rows=rows)
    params = {"C": C, "gamma": 2.0}
    model = svmrs.NuSVR(nu=0.9, **params).fit(X, y)
    assert np.abs(model.dual_coef_).sum() < 0.5 * C * 0.9 * rows
    assert kkt_gap(model, X, y) < 1e-3
    expected = sklearn.svm.SVR(epsilon=0, tol=1e-6, **params).fit(X, y).predict(X)
    assert_allclose(model.predict(X), expected, atol=2e-3)


def test_nu_svr_on_the_edge_of_collapse_keeps_its_budget():
    X, y = make_data("NuSVR", rows=80)
    edge = np.abs(svmrs.SVR(epsilon=0, C=5, tol=1e-9).fit(X, y).dual_coef_).sum() / (5 * 80)
    for nu in edge * (1 + np.linspace(-1e-3, 1e-3, 41)):
        model = svmrs.NuSVR(nu=nu, C=5).fit(X, y)
        assert np.abs(model.dual_coef_).sum() <= 5 * 80 * nu * (1 + 1e-12)
        assert kkt_gap(model, X, y) < 1e-3


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_multiclass_has_scikit_learns_layout(name):
    X, y = make_data(name, rows=200, classes=4)
    params = {"tol": 1e-8, "gamma": 0.4, "decision_function_shape": "ovo"}
    ours, theirs = (getattr(module, name)(**params).fit(X, y) for module in (svmrs, sklearn.svm))
    for attribute in ("support_", "n_support_", "support_vectors_", "classes_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), strict=True)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    new = np.random.default_rng(5).normal(size=(2000, 5))
    for changes in ({}, {"decision_function_shape": "ovr"}, {"break_ties": True}):
        ours.set_params(**changes), theirs.set_params(**changes)
        assert_allclose(
            ours.decision_function(new[:50]), theirs.decision_function(new[:50]), atol=1e-4
        )
        assert_array_equal(ours.predict(new), theirs.predict(new))


@settings(max_examples=60)
@given(
    name=st.sampled_from(NAMES),
    kernel=st.sampled_from([*CONVEX_KERNELS, {"kernel": "sigmoid"}]),
    rows=st.integers(12, 900),
    columns=st.sampled_from([2, 7, 60]),
    C=st.sampled_from([0.01, 1, 300]),
    tol=st.sampled_from([1e-3, 1e-7]),
    seed=st.integers(0, 1000),
)
@pytest.mark.filterwarnings("ignore:The margin is zero")
def test_kkt_conditions_hold_in_float64(name, kernel, rows, columns, C, tol, seed):
    X, y = data_for(name, rows=rows, columns=columns, classes=2 + seed % 2, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.8, 1.25, rows)
    model = getattr(svmrs, name)(tol=tol, **kernel)
    model.set_params(**({"C": C} if hasattr(model, "C") else {"nu": 0.7})).fit(X, y, weights)
    if model.fit_status_ == 0:
        assert model.kkt_gap_ < tol
        assert kkt_gap(model, X, y, weights) < 1.01 * tol
    else:
        assert name == "NuSVC"


@pytest.mark.parametrize("duplicates", [False, True])
def test_reported_gap_is_the_float64_gap(duplicates):
    X, y = make_data("SVC", rows=2500, columns=4)
    # Copies of a row all round the same way, which is the worst case for float32.
    X = np.round(X) * 0.37 if duplicates else X
    model = svmrs.SVC(C=500).fit(X, y)
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X, y), abs=1e-8)
    assert model.kkt_gap_ < 1e-3

"""Every fit ends, rightly or with the reason."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kkt_gap, make_data, values_of
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from svmrs._core import Experiment


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "linear", "C": 100},
        {"kernel": "poly", "gamma": 1.0, "degree": 4},
        {"kernel": "rbf", "C": 1e7},
        {"kernel": "sigmoid", "gamma": 1.0},
    ],
    ids=str,
)
def test_unscaled_data_converges(params):
    X, y = load_breast_cancer(return_X_y=True)
    assert kkt_gap(svmrs.SVC(**params).fit(X, y), X, y) < 1.05e-3


@pytest.mark.parametrize("degree", [8, 9])
def test_a_gap_below_its_own_rounding_error_is_not_convergence(degree):
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match=f"float64 cannot resolve.*degree={degree}"):
        model = svmrs.SVC(kernel="poly", gamma=1.0, degree=degree).fit(X, y)
    # Float64 would share the solver's errors, so the gradient is found to 28 digits.
    exact, sign, b = np.vectorize(Decimal), 2 * y - 1, np.zeros(len(y))
    b[model.support_] = model.dual_coef_[0]
    K = (exact(X) @ exact(model.support_vectors_).T) ** degree
    gradient = (K @ exact(model.dual_coef_[0])).astype(float) - sign
    gap = gradient[b > np.minimum(sign, 0)].max() - gradient[b < np.maximum(sign, 0)].min()
    assert model.tol < gap < model.kkt_gap_ < 10 * gap


def test_a_hopeless_scale_is_named():
    X, y = make_data("SVC", rows=200)
    X = pd.DataFrame(X * [1, 1, 1, 1, 1e12], columns=list("abcde"))
    with pytest.warns(ConvergenceWarning, match=r"KKT gap of .*Feature 4 \('e'\) has a scale"):
        model = svmrs.SVC(kernel="linear").fit(X, y)
    assert model.fit_status_ == 1


def test_a_fit_that_stops_making_progress_stalls():
    X, y = load_breast_cancer(return_X_y=True)
    stalls = pytest.warns(ConvergenceWarning, match="stopped making progress.*Feature 23")
    with Experiment(newton=False, conjugate_steps=False), stalls:
        model = svmrs.SVC(kernel="linear", C=1e4).fit(X[:150], y[:150])
    assert model.kkt_gap_ == pytest.approx(kkt_gap(model, X[:150], y[:150]), rel=1e-3)
    assert model.fit(X[:150], y[:150]).fit_status_ == 0


def test_a_hopeless_tolerance_is_named():
    with pytest.warns(ConvergenceWarning, match="tol=1e-30 is very small"):
        model = svmrs.SVC(tol=1e-30).fit(*make_data("SVC", rows=400))
    assert model.kkt_gap_ < 1e-12


def test_an_asymmetric_kernel_ends():
    K = np.random.default_rng(0).normal(size=(40, 40))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = svmrs.SVC(kernel="precomputed").fit(K + 5 * np.eye(40), np.arange(40) % 2)
    assert bool(caught) == (model.kkt_gap_ >= 1e-3)


@pytest.mark.parametrize("rows", [100, 700])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_rbf_ignores_a_unix_time(container, rows):
    X, y = make_data("SVC", rows=rows)
    X = np.round(X * 1024) / 1024
    shifted = container(X + 1.7e9)
    plain = svmrs.SVC(tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(
        svmrs.SVC(tol=1e-8).fit(shifted, y).decision_function(shifted), plain, atol=1e-6
    )


@pytest.mark.parametrize("rows", [100, 700])
@pytest.mark.parametrize("distant", [1, 40], ids=["outlier", "cluster"])
@pytest.mark.parametrize("distance", [1e2, 1e5, 1e12])
def test_rbf_ignores_how_distant_the_rest_is(distance, distant, rows):
    X, y = make_data("SVC", rows=rows)
    X = np.round(X * 1024) / 1024
    near, far = X.copy(), X.copy()
    near[:distant] += 16
    far[:distant] += distance
    first, second = (svmrs.SVC(gamma=0.3, tol=1e-8).fit(Z, y) for Z in (near, far))
    assert_allclose(second.decision_function(far), first.decision_function(near), atol=1e-6)
    assert_array_equal(second.predict(far), first.predict(near))


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (svmrs.SVC(kernel="linear"), [[0], [1], [2]], [0, 1, 0]),
        (svmrs.SVC(kernel="linear"), [[0], [0]], [0, 1]),
        (svmrs.SVC(), [[0], [1], [1]], [0, 1, 0]),
        (svmrs.SVC(kernel="linear"), *make_data("SVC", rows=2000)),
        (svmrs.SVR(kernel="linear"), [[0], [1], [2]], [0, 1, 0]),
    ],
)
def test_no_hard_margin(model, X, y):
    with pytest.raises(svmrs.NotSeparableError, match="use a finite C"):
        model.set_params(C=np.inf).fit(X, y)


def test_a_thin_hard_margin_is_found():
    model = svmrs.SVC(kernel="linear", C=np.inf).fit([[0], [1], [1.0001], [2]], [0, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(2e4, rel=1e-3)


def test_infeasible_nu_gives_the_largest_feasible():
    X, y = np.arange(20.0)[:, None], np.arange(20) < 2
    with pytest.raises(ValueError, match=r"infeasible.*largest feasible value is 0\.2;"):
        svmrs.NuSVC(nu=0.21).fit(X, y)
    assert kkt_gap(svmrs.NuSVC(nu=0.2).fit(X, y), X, y) < 1e-3


def test_a_zero_margin_says_so():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 2
    with pytest.warns(ConvergenceWarning, match="margin is zero.*Raise nu"):
        model = svmrs.NuSVC(kernel="linear", nu=0.1).fit(X, y)
    assert model.fit_status_ == 1


@pytest.mark.parametrize("name", ["NuSVC", "NuSVR", "OneClassSVM"])
def test_nu_of_one(name):
    X, y = make_data(name)
    model = getattr(svmrs, name)(nu=1).fit(X, y)
    assert kkt_gap(model, X, y) < 1e-3
    values = values_of(model, X)
    assert np.isfinite(values).all()
    assert name == "OneClassSVM" or np.corrcoef(values, y)[0, 1] > 0.5


def test_tiny_nu_is_the_hard_margin():
    X, y = make_data("SVC")
    hard = svmrs.SVC(C=np.inf, gamma=1.0, tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(svmrs.NuSVC(nu=1e-9, gamma=1.0).fit(X, y).decision_function(X), hard, atol=1e-2)


def test_tiny_nu_encloses_everything_tightly():
    X, _ = make_data("OneClassSVM")
    model = svmrs.OneClassSVM(nu=1e-9).fit(X)
    reference = svmrs.OneClassSVM(nu=1 / len(X), tol=1e-8).fit(X)
    assert (model.predict(X) == 1).all()
    assert_allclose(model.score_samples(X) / (1e-9 * len(X)), reference.score_samples(X), atol=2e-3)


def test_tiny_targets_are_fitted_as_well_as_large_ones():
    X, y = make_data("SVR")
    small = svmrs.SVR(C=1e-7, epsilon=1e-8).fit(X, 1e-7 * y).predict(X)
    assert_allclose(1e7 * small, svmrs.SVR().fit(X, y).predict(X), atol=2e-2)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_constant_features(kernel):
    X = np.full((9, 2), 0.1)
    assert_array_equal(svmrs.SVC(kernel=kernel).fit(X, np.arange(9) < 6).predict(X), True)
    assert_allclose(svmrs.SVR(kernel=kernel, epsilon=0).fit(X, np.arange(9.0) ** 2).predict(X), 16)
    assert_array_equal(svmrs.OneClassSVM(kernel=kernel).fit(X).predict(X), 1)


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_constant_targets_need_no_support_vectors(name):
    X, _ = make_data(name)
    model = getattr(svmrs, name)().fit(X, np.full(len(X), 3.5))
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), 3.5)


def test_without_free_vectors_the_intercept_is_the_middle_of_its_range():
    model = svmrs.SVC(kernel="linear", C=0.01).fit([[0], [1], [4], [7]], [0, 0, 1, 1])
    assert_allclose(np.abs(model.dual_coef_), 0.01)
    # w = 0.1, and any intercept from -1 to 0.3 leaves the same slack.
    assert_allclose(model.intercept_, [-0.35])


@pytest.mark.parametrize("rows", [60, 900])
def test_one_class_points_on_the_boundary_are_inliers(rows):
    X, _ = make_data("OneClassSVM", rows=rows)
    model = svmrs.OneClassSVM(nu=0.2).fit(X)
    on_boundary = model.support_[model.dual_coef_[0] < 1]
    assert len(on_boundary) > 5
    assert_array_equal(model.predict(X[on_boundary]), 1)
    assert np.mean(model.predict(X) == -1) <= 0.2


def test_one_class_offset_is_not_moved_by_a_saturated_kernel():
    X = make_data("OneClassSVM")[0] + 1e9
    assert kkt_gap(svmrs.OneClassSVM(kernel="sigmoid", gamma=0.2).fit(X), X) < 1e-3


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match=r"47000 classes .* use regression"):
        svmrs.SVC().fit(np.zeros((47_000, 1)), np.arange(47_000))


def test_overflow_is_an_error():
    X, y = make_data("SVC")
    with pytest.raises(ValueError, match="too large for float64"):
        svmrs.SVC(kernel="poly", degree=200, gamma=1e3).fit(X, y)
    with pytest.raises(ValueError, match="too large for float64"):
        svmrs.SVC(kernel="poly").fit(X, y).predict(X * 1e150)


@settings(max_examples=150)
@given(
    name=st.sampled_from(NAMES),
    kernel=st.sampled_from(["linear", "rbf", "poly", "sigmoid"]),
    rows=st.sampled_from([2, 3, 8, 40, 270]),
    exponents=st.lists(st.sampled_from([-150, -8, 0, 0, 0, 3, 8, 150]), min_size=1, max_size=3),
    levels=st.sampled_from([1, 2, 5, 10**6]),
    C=st.sampled_from([1e-8, 1, 1e3]),
    weight_spread=st.sampled_from([0, 1, 8]),
    seed=st.integers(0, 1000),
)
def test_wild_problems_never_stop_short_silently(
    name, kernel, rows, exponents, levels, C, weight_spread, seed
):
    random = np.random.default_rng(seed)
    X = random.integers(levels, size=(rows, len(exponents))) / levels * 10.0 ** np.array(exponents)
    y = np.arange(rows) % 2
    weights = 10 ** random.uniform(-weight_spread, weight_spread, rows)
    model = getattr(svmrs, name)(kernel=kernel)
    model.set_params(**({"C": C} if hasattr(model, "C") else {}))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            values = values_of(model.fit(X, y, weights), X)
        except ValueError as error:
            message = str(error)
        else:
            message = None
    if message:
        assert "infeasible" in message or "too large for float64" in message
        return
    assert np.isfinite(values).all()
    assert bool(model.fit_status_) == any(w.category is ConvergenceWarning for w in caught)
    assert model.fit_status_ or model.kkt_gap_ < 1e-3
    # The judge's own rounding must be well below the tolerance.
    if not model.fit_status_ and max(exponents) <= 0 and weight_spread <= 1 and levels > 1:
        assert kkt_gap(model, X, y, weights) < 1.05e-3


def test_an_outlying_target_does_not_loosen_the_tolerance():
    X, y = make_data("SVR")
    y = np.r_[1, 1e-4 * y[1:]]
    loose, tight = (svmrs.SVR(C=1e-4, epsilon=1e-6, tol=tol).fit(X, y) for tol in (1e-3, 1e-9))
    assert_allclose(loose.predict(X), tight.predict(X), atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("huge", [1e39, 1e160, np.finfo(float).max])
@pytest.mark.parametrize("name", NAMES)
def test_a_huge_query_is_far_from_every_support_vector(name, huge, container):
    X, y = make_data(name)
    model = getattr(svmrs, name)(gamma=2).fit(X, y)
    queries = X[:4].copy()
    queries[1, 0], queries[2] = huge, -huge
    values = values_of(model, container(queries))
    assert_array_equal(values[[0, 3]], values_of(model, X[[0, 3]]))
    assert_array_equal(values[1:3], model.intercept_[0])
    assert_array_equal(model.predict(container(queries))[1:3], model.predict(X[:2] + 1e3))


@pytest.mark.parametrize("kernel", ["linear", "sigmoid"])
def test_a_query_whose_norm_overflows_has_a_finite_value(kernel):
    X, y = make_data("SVR")
    model, query = svmrs.SVR(kernel=kernel).fit(X, y), X[:2] * [[1], [1e200]]
    assert_allclose(model.predict(query), model.to_sklearn().predict(query), atol=1e-9)

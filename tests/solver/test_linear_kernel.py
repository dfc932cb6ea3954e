"""The linear kernel on data with offsets, bad scales, and many free variables."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, kkt_gap, make_data, values_of
from sklearn.base import clone
from sklearn.datasets import load_iris
from svmrs._core import Experiment

CENTRED = ["SVC", "NuSVC", "SVR", "NuSVR"]


def with_exact_offsets(name, rows, offset, classes=2):
    X, y = make_data(name, rows=rows, classes=classes)
    X = np.round(X * 1024) / 1024
    return X, X + offset * np.array([1, 0, -1, 0, 1]), y


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("rows", "offset"), [(100, 1e6), (400, 1.7e9), (3100, 1.7e9)])
@pytest.mark.parametrize("name", CENTRED)
def test_an_offset_changes_only_the_intercept(name, rows, offset, container):
    X, shifted, y = with_exact_offsets(name, rows, offset)
    plain = getattr(svmrs, name)(kernel="linear", tol=1e-7).fit(X, y)
    moved = clone(plain).fit(container(shifted), y)
    assert_allclose(values_of(moved, container(shifted)), values_of(plain, X), atol=1e-4)
    assert_allclose(dense(moved.coef_), plain.coef_, atol=1e-5)
    by_weights = shifted @ dense(moved.coef_)[0] + moved.intercept_
    assert_allclose(by_weights, values_of(plain, X), atol=1e-4)


def test_an_offset_with_many_classes_probabilities_and_a_warm_start():
    X, shifted, y = with_exact_offsets("SVC", 300, 1.7e9, classes=4)
    plain = svmrs.SVC(kernel="linear", tol=1e-7, probability=True, random_state=0, warm_start=True)
    moved = clone(plain).fit(shifted, y).fit(shifted, y)
    assert_allclose(moved.predict_proba(shifted), plain.fit(X, y).predict_proba(X), atol=0.02)
    assert_array_equal(moved.predict(shifted), plain.predict(X))


@pytest.mark.parametrize("classes", [2, 3])
def test_an_offset_changes_no_search(classes):
    X, shifted, y = with_exact_offsets("SVC", 150, 1.7e9, classes)
    plain, moved = (svmrs.SVCCV(kernel="linear", Cs=3, tol=1e-7).fit(Z, y) for Z in (X, shifted))
    assert_array_equal(moved.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"])
    model = svmrs.SVC(kernel="linear", tol=1e-7)
    assert_array_equal(*(svmrs.leave_one_out(model, Z, y).predictions for Z in (X, shifted)))


def test_an_offset_hides_no_hard_margin():
    X = np.array([[0.0], [1], [3], [4]]) + 1e9
    model = svmrs.SVC(kernel="linear", C=np.inf).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=1e-5)


def test_one_class_keeps_its_origin():
    X = make_data("OneClassSVM")[0] + 30
    assert kkt_gap(svmrs.OneClassSVM(kernel="linear").fit(X), X) < 1e-3


def test_columns_from_units_to_millions_converge():
    X, y = make_data("SVR", rows=700, columns=8)
    X = np.round((X + 3) * [1, 10, 100, 1e3, 1e4, 1e5, 2e5, 4e5])
    model = svmrs.SVR(kernel="linear").fit(X, y)
    # The terms of w cancel by ten digits, so the judge sums them as fractions.
    exact, b = np.vectorize(Fraction), np.zeros(len(y))
    b[model.support_] = model.dual_coef_[0]
    residual = X @ (exact(b) @ exact(X)).astype(float) - y
    rises = np.r_[residual[(b >= 0) & (b < 1)] + 0.1, residual[b < 0] - 0.1]
    falls = np.r_[residual[b > 0] + 0.1, residual[(b <= 0) & (b > -1)] - 0.1]
    assert falls.max() - rises.min() == pytest.approx(model.kkt_gap_, abs=1e-6)
    assert model.kkt_gap_ < model.tol


def test_more_free_variables_than_a_usual_working_set_holds():
    random = np.random.default_rng(1)
    X = random.normal(size=(1500, 1100))
    y = X[:, 0] + random.normal(size=1500)
    with Experiment() as experiment:
        model = svmrs.SVR(kernel="linear").fit(X, y)
    assert {"enlarged_set", "newton"} <= experiment.trace.keys()
    assert (np.abs(model.dual_coef_) < 1).sum() > 1056
    assert kkt_gap(model, X, y) < model.tol


def test_an_offset_changes_no_diagnosis():
    X, shifted, y = with_exact_offsets("SVC", 150, 1.7e9)
    model = svmrs.SVC(kernel="linear", tol=1e-7)
    plain, moved = (svmrs.diagnose(model.fit(Z, y), Z, y) for Z in (X, shifted))
    assert (moved.margin, moved.radius) == pytest.approx((plain.margin, plain.radius), rel=1e-3)


def test_small_offsets_give_the_fit_of_the_precomputed_matrix():
    X, y = load_iris(return_X_y=True)
    given = svmrs.SVC(kernel="precomputed").fit(X @ X.T, y)
    assert svmrs.SVC(kernel="linear").fit(X, y).dual_coef_ == pytest.approx(given.dual_coef_)

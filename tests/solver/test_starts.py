"""A large fit starts from a guess, and ends where a fit from zeros does."""

import numpy as np
import pytest
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kkt_gap, make_data, values_of
from sklearn.base import clone
from svmrs._core import Experiment

STARTS = {"subsample_start": False, "dc_svm_start": False}


def starts_used(model, X, y, weights=None):
    with Experiment() as experiment:
        model.fit(X, y, weights)
    return STARTS.keys() & experiment.trace.keys()


def assert_guessed_and_optimal(start, model, X, y, weights=None):
    with Experiment(**STARTS):
        plain = clone(model).fit(X, y, weights)
    assert starts_used(model, X, y, weights) == {start}
    assert kkt_gap(model, X, y, weights) < model.tol
    assert model.objective_ == pytest.approx(plain.objective_, rel=1e-6)
    assert_allclose(values_of(model, X), values_of(plain, X), atol=100 * model.tol)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", NAMES)
def test_a_start_from_a_subsample(name, kernel):
    X, y = make_data(name, rows=3100)
    X += kernel != "rbf" and name == "OneClassSVM"
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    model = getattr(svmrs, name)(kernel=kernel, coef0=1, degree=2, tol=1e-5)
    assert_guessed_and_optimal("subsample_start", model, X, y, weights)


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
def test_a_start_from_clusters_with_any_thread_count(name):
    X, y = make_data(name, rows=6100)
    model = getattr(svmrs, name)(C=3, gamma=2, tol=1e-5, n_jobs=5)
    assert_guessed_and_optimal("dc_svm_start", model, X, y)
    assert_array_equal(clone(model).set_params(n_jobs=1).fit(X, y).dual_coef_, model.dual_coef_)


def test_clusters_that_are_all_alike_give_no_start():
    random = np.random.default_rng(0)
    X = (random.random((6100, 600)) < 0.08) * 1.0
    y = X @ random.normal(size=600) > 0
    model = svmrs.SVC(C=10)
    # Without a cache, the subsample is tried and finds many free support vectors.
    with Experiment(row_cache=False) as by_rule:
        model.fit(X, y)
    with Experiment(row_cache=False, dc_svm_start=True) as forced:
        model.fit(X, y)
    assert "dc_svm_start" in forced.trace.keys() - by_rule.trace.keys()


@pytest.mark.parametrize("minority", [1, 3, 40, 700])
@pytest.mark.parametrize("share", [0.6, 1])
def test_a_nu_that_the_subsample_cannot_meet(minority, share):
    X, _ = make_data("SVC", rows=3100)
    y = np.argsort(np.argsort(X[:, 0])) < minority
    model = svmrs.NuSVC(nu=share * 2 * minority / len(X))
    assert starts_used(model, X, y)
    assert kkt_gap(model, X, y) < model.tol


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_a_guess_among_rows_that_repeat(name):
    X, y = make_data(name, rows=3100, columns=4)
    X = np.sign(X)
    model = getattr(svmrs, name)()
    assert starts_used(model, X, y)
    assert kkt_gap(model, X, y) < model.tol


@pytest.mark.parametrize("params", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_a_kernel_with_many_optima_starts_from_zeros(params):
    X, y = make_data("SVC", rows=3100)
    assert not starts_used(svmrs.SVC(**params), X, y)
    assert starts_used(svmrs.SVC(kernel="poly", coef0=1), X, y)


@pytest.mark.parametrize("heavy", [1e18, 1e308])
def test_a_few_rows_that_must_be_right_leave_the_sum_at_zero(heavy):
    X, y = make_data("SVC", rows=3100)
    margins = np.where(y, 1, -1) * svmrs.SVC().fit(X, y).decision_function(X)
    weights = np.ones(len(X))
    weights[[np.flatnonzero((y == c) & (abs(margins) < 0.3))[0] for c in (0, 1)]] = heavy
    model = svmrs.SVC(C=10, gamma=0.2).fit(X, y, weights)
    assert abs(model.dual_coef_.sum()) < 1e-8
    assert kkt_gap(model, X, y, np.minimum(weights, 1e18)) < model.tol

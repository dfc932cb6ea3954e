import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose
from primal_programmes import embed, overlapping, solve_primal
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from svmrs import SVC, NotSeparableError


def squared(**params):
    return SVC(loss="squared_hinge", **{"tol": 1e-8, "gamma": 0.5, **params})


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_it_solves_the_weighted_primal(kernel, C):
    X, y, weights = overlapping(50)
    model = squared(kernel=kernel, C=C, coef0=1, class_weight={1: 2, -1: 1}).fit(X, y, weights)
    gram = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.5, coef0=1)
    costs = C * weights * np.where(y > 0, 2, 1)
    primal = solve_primal(embed(gram), y, np.ones(50), costs, squared=True)
    assert_allclose(model.decision_function(X), primal["f"], atol=1e-4)
    assert -model.objective_ == pytest.approx(primal["value"], rel=1e-7)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_large_fit_is_the_hard_margin_of_a_ridged_kernel(container):
    X, y, weights = overlapping(900)
    model = squared(C=3, tol=1e-5).fit(container(X), y, weights)
    gram = rbf_kernel(X, gamma=0.5)
    peer = sklearn.svm.SVC(kernel="precomputed", C=1e9, tol=1e-6)
    peer.fit(gram + np.diag(1 / (6 * weights)), y)
    assert_allclose(model.decision_function(X), peer.decision_function(gram), atol=1e-3)


@pytest.mark.parametrize("weight", [0, 1e-20, 1e-300])
def test_a_weightless_sample_has_no_say(weight):
    X, y, weights = overlapping(600)
    weights[::3] = weight
    kept = weights > weight
    without = squared().fit(X[kept], y[kept], weights[kept])
    model = squared().fit(X, y, weights)
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-6)


def test_infinite_c_is_the_hard_margin():
    X, y, _ = overlapping(60, shift=5)
    hard = SVC(kernel="linear", C=np.inf, tol=1e-8).fit(X, y)
    assert_allclose(squared(kernel="linear", C=np.inf).fit(X, y).coef_, hard.coef_, atol=1e-6)
    with pytest.raises(NotSeparableError):
        squared(kernel="linear", C=np.inf).fit(*overlapping(60)[:2])


def test_warm_starts_cross_between_losses():
    X, y = load_iris(return_X_y=True)
    model = squared(warm_start=True)
    for step in [{"C": 1}, {"C": 30}, {"loss": "hinge"}, {"loss": "squared_hinge", "C": 0.1}]:
        model.set_params(**step).fit(X, y)
        cold = SVC(**model.get_params()).fit(X, y)
        assert_allclose(model.decision_function(X), cold.decision_function(X), atol=1e-5)
    assert model.fit(X, y).n_iter_.sum() < cold.n_iter_.sum() / 10


def test_probabilities_come_from_held_out_values():
    X, y, _ = overlapping(1600)
    model = squared(C=1000, gamma=5, tol=1e-3, probability=True, random_state=0)
    model.fit(X[:600], y[:600])
    assert model.score(X[:600], y[:600]) > 0.99
    assert log_loss(y[600:], model.predict_proba(X[600:])) < np.log(2)


@pytest.mark.parametrize("loss", ["squared", None, 2])
def test_an_unknown_loss_is_refused(loss):
    with pytest.raises(ValueError, match="loss must be 'hinge' or 'squared_hinge'"):
        SVC(loss=loss).fit([[0], [1]], [0, 1])

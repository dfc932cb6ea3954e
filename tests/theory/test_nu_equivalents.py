from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from primal_programmes import embed, overlapping, solve_primal, wavy
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from svmrs import SVC, SVR, NuSVC, NuSVR

EXACT = {"gamma": 0.5, "tol": 1e-9}


@pytest.mark.parametrize("nu", [0.3, 0.7])
def test_rho_is_the_textbook_margin_variable(nu):
    X, y, weights = overlapping(60)
    model = NuSVC(nu=nu, **EXACT).fit(X, y, weights)
    features = embed(rbf_kernel(X, gamma=0.5))
    primal = solve_primal(features, y, np.zeros(60), weights / weights.sum(), rho_cost=-nu)
    assert_allclose(model.rho_, primal["rho"], rtol=1e-4)
    assert_allclose(model.decision_function(X), primal["f"] / primal["rho"], atol=1e-3)


def test_svc_at_the_equivalent_c_is_the_same_model_for_each_pair():
    X, y = load_iris(return_X_y=True)
    X, y = X[15:140], y[15:140]
    model = NuSVC(nu=0.3, decision_function_shape="ovo", **EXACT).fit(X, y)
    for index, pair in enumerate(combinations(range(3), 2)):
        rows = np.isin(y, pair)
        refit = SVC(C=model.C_[index], **EXACT).fit(X[rows], y[rows])
        assert_allclose(-refit.decision_function(X), model.decision_function(X)[:, index], 0, 1e-6)
        assert model.rho_[index] == pytest.approx(1 / (model.C_[index] * rows.sum()))


def test_no_margin_has_no_equivalent_c():
    X, y, _ = overlapping(80, shift=0)
    with pytest.warns(ConvergenceWarning, match="margin is zero"):
        model = NuSVC(nu=0.1, kernel="linear").fit(X, y)
    assert model.rho_.tolist() == [0]
    assert np.isnan(model.C_).all()


@pytest.mark.parametrize("nu", [0.2, 0.6])
def test_svr_at_the_learned_epsilon_is_the_same_model(nu):
    X, y, weights = wavy(60)
    model = NuSVR(nu=nu, C=0.5, **EXACT).fit(X, y, weights)
    refit = SVR(epsilon=model.epsilon_, C=0.5, **EXACT).fit(X, y, weights)
    assert_allclose(refit.predict(X), model.predict(X), atol=1e-6)
    features, signs = embed(rbf_kernel(X, gamma=0.5)), np.repeat([1.0, -1.0], 60)
    costs = np.tile(0.5 * weights, 2)
    primal = solve_primal(features, signs, np.r_[y, -y], costs, rho_cost=-nu * costs.sum() / 2)
    assert model.epsilon_ == pytest.approx(-primal["rho"], rel=1e-5)

from itertools import combinations

import numpy as np
import pytest
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kkt_gap, make_data
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from svmrs import _core


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_probabilities_are_near_the_true_ones(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 2))
    truth = expit(2 * X[:, 0] - 1)
    params = {"nu": 0.6} if name == "NuSVC" else {}
    model = getattr(svmrs, name)(kernel="linear", probability=True, random_state=0, **params)
    model.fit(X, random.random(4000) < truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).max() < 0.06


def test_calibration_is_held_out():
    # This model memorises its training set, so only held-out values give a sensible slope.
    X, y = make_data("SVC", rows=2400)
    params = {"C": 100, "gamma": 1.5}
    ours = svmrs.SVC(probability=True, random_state=0, **params).fit(X[:900], y[:900])
    assert ours.score(X[:900], y[:900]) > 0.99
    theirs = CalibratedClassifierCV(svmrs.SVC(**params), ensemble=False).fit(X[:900], y[:900])
    losses = [log_loss(y[900:], model.predict_proba(X[900:])) for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], abs=0.01)


def test_weights_shift_the_probabilities():
    X, y = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 2
    model = svmrs.SVC(probability=True, random_state=0).fit(X, y, 1 + 3 * y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.02)


def test_coupling_solves_the_least_squares_problem():
    X, y = make_data("SVC", rows=300, classes=4)
    model = svmrs.SVC(probability=True, random_state=0, decision_function_shape="ovo").fit(X, y)
    wins = expit(-(model.decision_function(X[:20]) * model.probA_ + model.probB_))
    for row, probabilities in zip(wins, model.predict_proba(X[:20]), strict=True):
        residuals = np.zeros((6, 4))
        for pair, (i, j) in enumerate(combinations(range(4), 2)):
            residuals[pair, [i, j]] = 1 - row[pair], -row[pair]
        expected = np.linalg.solve(residuals.T @ residuals + 1, np.ones(4))
        assert_allclose(probabilities, expected / expected.sum(), atol=5e-3)


@settings(max_examples=40)
@given(st.integers(2, 40), st.sampled_from([1e-3, 1, 100]), st.integers(0, 1000))
def test_probability_never_falls_as_the_decision_value_rises(rows, C, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(rows, 2)), np.r_[0, 1, random.integers(2, size=rows - 2)]
    model = svmrs.SVC(C=C, probability=True, random_state=seed).fit(X, y)
    new = random.normal(size=(100, 2))
    probabilities = model.predict_proba(new[np.argsort(model.decision_function(new))])
    assert (np.diff(probabilities[:, 1]) >= -1e-15).all()
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("columns", [5, 60])
def test_the_seed_decides_the_folds_and_nothing_else(columns):
    X, y = make_data("SVC", rows=1500, columns=columns)
    first, again, other = (
        svmrs.SVC(probability=True, random_state=seed, n_jobs=n_jobs).fit(X, y)
        for seed, n_jobs in ((0, 1), (0, 4), (1, 1))
    )
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert first.probA_ != other.probA_
    assert_array_equal(other.dual_coef_, svmrs.SVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_noise_scale_is_that_of_the_noise(name):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, size=(2000, 1))
    y = np.sin(X[:, 0]) + random.laplace(scale=0.3, size=2000)
    model = getattr(svmrs, name)(probability=True, random_state=0).fit(X, y)
    assert model.noise_scale_ == pytest.approx(0.3, rel=0.07)
    assert not hasattr(model.set_params(probability=False).fit(X, y), "noise_scale_")


def test_one_class_probability_matches_libsvm():
    X, _ = make_data("OneClassSVM", rows=1500)
    ours = svmrs.OneClassSVM(nu=0.3, gamma=0.05, probability=True).fit(X[:1000])
    theirs = svmutil.svm_train(np.ones(1000), X[:1000], "-s 2 -n 0.3 -g 0.05 -b 1 -q")
    expected = np.array(svmutil.svm_predict([], X[1000:], theirs, "-b 1 -q")[2])[:, ::-1]
    difference = np.abs(ours.predict_proba(X[1000:]) - expected)
    # LIBSVM counts about half of the points on the boundary as outliers, which nudges the marks.
    assert np.mean(difference < 1e-9) > 0.95
    assert difference.max() < 0.101


def test_one_class_needs_samples_on_both_sides():
    with pytest.warns(UserWarning, match="cannot calibrate"):
        svmrs.OneClassSVM(probability=True).fit(np.arange(6.0)[:, None])


def rare_class(share, columns=8, rows=1500):
    random = np.random.default_rng(0)
    X = random.normal(size=(3 * rows, columns))
    score = 1.5 * X[:, 0] + random.normal(size=len(X))
    y = score > np.quantile(score, 1 - share)
    return X[:rows], y[:rows], X[rows:], y[rows:]


@pytest.mark.parametrize("C", [1e-3, 0.1, 1, 1e3])
@pytest.mark.parametrize("share", [1 / 2, 1 / 20, 1 / 200])
def test_the_sigmoid_is_that_of_exactly_solved_folds(share, C):
    X, y, X_test, y_test = rare_class(share)
    ours = svmrs.SVC(C=C, gamma=0.1, probability=True, random_state=0).fit(X, y)
    seed = np.random.RandomState(0).randint(2**31 - 1)
    tests = _core.selection.deal_folds(1.0 - y, 5, seed)
    folds = [(np.setdiff1d(np.arange(len(y)), test), test) for test in tests]
    exact, values = svmrs.SVC(C=C, gamma=0.1, tol=1e-6 * min(C, 1)), np.empty(len(y))
    for train, test in folds:
        assert kkt_gap(exact.fit(X[train], y[train]), X[train], y[train]) < exact.tol
        values[test] = exact.decision_function(X[test])
    # Platt's fit, as a logistic regression in which each row is partly of either class.
    target = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / ((~y).sum() + 2))
    platt = make_pipeline(StandardScaler(), LogisticRegression(alpha=0, tol=1e-8))
    weights = {"logisticregression__sample_weight": np.r_[target, 1 - target]}
    platt.fit(np.tile(values, 2)[:, None], np.arange(2 * len(y)) < len(y), **weights)
    assert -ours.probA_[0] == pytest.approx(platt[1].coef_[0, 0] / platt[0].scale_[0], rel=0.05)
    expected = platt.predict_proba(exact.fit(X, y).decision_function(X_test)[:, None])
    loss = log_loss(y_test, ours.predict_proba(X_test))
    assert loss == pytest.approx(log_loss(y_test, expected), rel=0.01)


def test_a_model_whose_optimum_is_constant_gives_the_base_rate():
    X, y, X_test, _ = rare_class(1 / 50)
    model = svmrs.SVC(kernel="linear", C=0.01, probability=True, random_state=0).fit(X, y)
    assert np.abs(model.coef_).max() < 1e-6
    assert_allclose(model.predict_proba(X_test)[:, 1], y.mean(), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "scale", "reason"),
    [
        (svmrs.SVC(max_iter=150), 1, "max_iter"),
        (svmrs.SVC(tol=1e-30), 1, "float64 cannot resolve"),
        (svmrs.SVC(kernel="linear"), 1e12, "stopped early"),
        (svmrs.NuSVC(kernel="linear", nu=0.01), 1, "margin is zero"),
    ],
)
def test_coin_flips_get_no_confidence_from_a_fit_that_stopped_short(model, scale, reason):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1200, 60)), random.random(200) < 0.5
    X[:, 0] *= scale
    with pytest.warns(ConvergenceWarning, match=reason):
        model.set_params(probability=True, random_state=0).fit(X[:200], y)
    assert np.abs(model.predict_proba(X[200:]) - 0.5).mean() < 0.12


def test_a_noise_scale_far_below_the_tolerance_of_the_folds_start():
    X = np.random.default_rng(0).uniform(-2, 2, size=(300, 1))
    y = X[:, 0] + np.random.default_rng(1).laplace(scale=1e-5, size=300)
    model = svmrs.SVR(kernel="linear", epsilon=0, tol=1e-7, probability=True, random_state=0)
    assert model.fit(X, y).noise_scale_ == pytest.approx(1e-5, rel=0.15)

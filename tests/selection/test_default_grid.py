"""Where the default grid lies, how it grows, and the warning at the edge of a given one."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from selection_samples import classes, curve, weights
from sklearn.model_selection import GridSearchCV
from svmrs import SVCCV, SVRCV
from svmrs.selection import GridEdgeWarning
from svmrs.selection._axes import DefaultRange, explore, make_axis
from svmrs.selection._grid import Data, grid_search, make_grid

pytestmark = pytest.mark.filterwarnings("error::svmrs.selection.GridEdgeWarning")
DEFAULT = DefaultRange(5, -1, 1)


def explored(function, **given):
    """The search of a function of log10 C and log10 gamma, and the points that it asked for."""
    asked = []

    def score(points):
        asked.extend(tuple(point.values()) for point in points)
        return np.array([[function(*np.log10(list(point.values())))] for point in points])

    axes = {name: make_axis(name, given.get(name), DEFAULT, lambda: 1.0) for name in ("C", "gamma")}
    return explore(axes, score), asked


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(-7, 7), st.integers(-7, 7))
def test_the_search_reaches_a_peak_outside_the_range_and_scores_no_point_twice(c, gamma):
    found, asked = explored(lambda a, b: -np.hypot(a - c / 2, b - gamma / 2))
    assert_allclose(
        np.log10(list(found.points[found.best].values())), [c / 2, gamma / 2], atol=1e-9
    )
    assert sorted(asked) == [tuple(point.values()) for point in found.points]
    assert len(set(asked)) == len(asked)
    assert (len(asked) == 25) == (max(abs(c), abs(gamma)) < 2)
    assert found.edges == []


def test_growth_ends_on_a_plateau_and_at_a_limit():
    flat, asked = explored(lambda a, b: 1.0)
    assert len(asked) == 25
    assert all(0.1 < value < 10 for value in flat.points[flat.best].values())
    levelling, _ = explored(lambda a, b: 1 - b**2 - 10 ** (-2 * a))
    assert (levelling.points[levelling.best]["C"], levelling.edges) == (pytest.approx(10**2.5), [])
    rising, _ = explored(lambda a, b: a - b**2)
    assert rising.edges == [("C", "highest", pytest.approx(1e4))]


def test_a_given_axis_is_kept_while_the_other_grows():
    found, asked = explored(lambda a, b: -abs(a - 2) - abs(b + 3), gamma=[1, 0.01, 0.1])
    assert {gamma for _, gamma in asked} == {1, 0.01, 0.1}
    assert found.points[found.best] == {"C": pytest.approx(100), "gamma": 0.01}
    assert found.edges == [("gamma", "lowest", 0.01)]


def test_wide_linear_data_has_soft_margins_in_its_grid_and_finds_the_best():
    random = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = random.normal(size=(120, 400)) + 0.13 * (2 * y[:, None] - 1) * random.normal(size=400)
    y[:20] = 1 - y[:20]
    ours = SVCCV(kernel="linear", scoring="roc_auc", tol=1e-6).fit(X, y)
    Cs = np.unique(ours.cv_results_["param_C"].data)
    wide = {"C": Cs[0] * 10 ** np.arange(-2, 7, 0.5)}
    theirs = GridSearchCV(sklearn.svm.SVC(kernel="linear", tol=1e-6), wide, scoring="roc_auc")
    assert ours.best_score_ == pytest.approx(theirs.fit(X, y).best_score_)
    # The hard margin, which any C above 0.1 gives here, is worse.
    assert ours.best_score_ > theirs.cv_results_["mean_test_score"][-1]


def test_an_extended_grid_has_the_scores_of_separate_fits():
    X = np.random.default_rng(0).uniform(-1, 1, (150, 1))
    y = np.sin(25 * X[:, 0]) > 0
    ours = SVCCV(cv=3, tol=1e-7).fit(X, y)
    assert ours.best_params_["gamma"] > 11 / X.var()
    points = [{name: [value] for name, value in it.items()} for it in ours.cv_results_["params"]]
    theirs = GridSearchCV(sklearn.svm.SVC(tol=1e-7), points, cv=3).fit(X, y)
    assert_allclose(*(it.cv_results_["mean_test_score"] for it in (ours, theirs)))
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    plain = grid_search(Data(X, y.astype(float)), {"formulation": "c_svc", "C": 1}, 3)
    assert plain.points[plain.best_index]["gamma"] > 11 / X.var()


@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_c_is_in_units_of_the_variance_in_feature_space(kernel):
    (X, y), w = curve(), weights(60)
    X = X * [3, 40] + 100
    data = Data(X @ X.T if kernel == "precomputed" else X, y, w)
    params = {"formulation": "epsilon_svr", "C": 1, "epsilon": 0.1, "kernel": kernel}
    unit = np.cov(y, aweights=w, ddof=0) ** 0.5 / np.trace(np.cov(X.T, aweights=w, ddof=0))
    assert_allclose(make_grid(data, params, {})["C"].values, unit * np.logspace(-1, 2, 7))


@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "laplacian", "chi2", "intersection", "tanimoto"]
)
def test_the_units_of_x_change_no_score(kernel):
    X, y = classes()
    X = np.maximum(X, 0)
    search = SVCCV(kernel=kernel, Cs=4, gammas=1, scoring="roc_auc", tol=1e-7, refit=False)
    with warnings.catch_warnings(action="ignore", category=GridEdgeWarning):
        scores = [
            search.fit(Z, y).cv_results_["mean_test_score"] for Z in (X, sp.csr_array(X * 64))
        ]
    assert_allclose(*scores)


def test_samples_that_are_all_alike_have_an_ordinary_grid():
    search = SVRCV(kernel="linear").fit(np.full((20, 2), 0.1), np.arange(20.0) % 2)
    assert search.cv_results_["param_C"].min() == pytest.approx(0.05)


def test_a_given_grid_is_kept_with_a_warning_at_its_edge():
    X, y = curve()
    with pytest.warns(GridEdgeWarning, match="best C, 0.01, is the highest.*Extend Cs") as caught:
        search = SVRCV(Cs=[0.01, 0.001], gammas=[0.5], epsilons=[0.1]).fit(X, y)
    assert [each.filename for each in caught] == [__file__]
    assert len(search.cv_results_["params"]) == 2
    # Neither one value, an inner one, nor the least epsilon that there can be is an edge.
    SVRCV(Cs=[1e-3, 3, 1e3], gammas=[0.5], epsilons=[0, 5]).fit(X, y)

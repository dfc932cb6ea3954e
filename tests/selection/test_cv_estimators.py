"""SVCCV and SVRCV against GridSearchCV."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from search_oracle import GRID, compare
from selection_samples import classes, curve, weights
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator
from svmrs import SVC, SVCCV, SVR, SVRCV, OneClassSVM, OneClassSVMCV
from svmrs._core import Experiment

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")


@pytest.mark.parametrize("kinds", [2, 4])
@pytest.mark.parametrize("count", [90, 700])
def test_scores_equal_a_search_over_libsvm(kinds, count):
    compare(*classes(count, kinds), plain=sklearn.svm.SVC)


@pytest.mark.parametrize("count", [90, 400])
def test_regression_scores_equal_a_search_over_libsvm(count):
    compare(*curve(count), plain=sklearn.svm.SVR, grid={**GRID, "epsilon": [0.3, 0.05]}, atol=1e-4)


@pytest.mark.parametrize("kinds", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {"class_weight": "balanced"},
        {"class_weight": {0: 4}},
        {"loss": "squared_hinge"},
        {"break_ties": True},
        {"kernel": "poly", "coef0": 1, "degree": 2},
        {"scoring": "f1_macro", "shrinking": False},
        {"scoring": "neg_log_loss", "probability": True, "random_state": 0},
    ],
    ids=str,
)
def test_options_with_sample_weights(params, kinds):
    compare(*classes(90, kinds), fit={"sample_weight": weights(90)}, **params)


def test_scorers_of_decision_values():
    compare(*classes(90), scoring="roc_auc")
    compare(*classes(90, 4), scoring="top_k_accuracy")

    def spread(model, X, y):
        return model.decision_function(X).std()

    compare(*classes(90, 4), scoring=spread, decision_function_shape="ovo", atol=1e-6)


def test_a_scorer_may_ask_the_model_anything():
    def curious(model, X, y):
        return model.score(X[:9], y[:9]) - len(model.support_) - model.support_vectors_.sum()

    compare(*classes(90), scoring=curious)


def bootstrap(count):
    draws = np.random.default_rng(0).integers(count, size=(3, 2, count))
    return [(train, test) for train, test in draws]


@pytest.mark.parametrize("kinds", [2, 3])
@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(34, train_size=0.5, test_size=0.2, random_state=0),
        TimeSeriesSplit(3),
        bootstrap(90),
    ],
    ids=["shuffle", "time", "bootstrap"],
)
def test_training_sets_other_than_the_rest(cv, kinds):
    grid = GRID if isinstance(cv, list) else {"C": [1, 3], "gamma": [0.4]}
    compare(*classes(90, kinds), cv=cv, grid=grid, class_weight="balanced")


def test_groups():
    compare(*classes(90), cv=GroupKFold(3), fit={"groups": np.arange(90) % 7})


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.decision_function(X).std()])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_classes_missing_from_a_fold(scoring, class_weight):
    X, y = classes(100, 4)
    order = np.argsort(y, kind="stable")
    options = {"scoring": scoring, "class_weight": class_weight, "atol": 1e-6}
    compare(X[order], y[order], cv=KFold(4), **options)


@pytest.mark.parametrize("kinds", [2, 3])
def test_containers(kinds):
    X, y = classes(90, kinds)
    y = np.array(["a", "b", "c"])[y]
    compare(sp.csr_array(X * (X > 0)), y)
    named = compare(pd.DataFrame(X, columns=["u", "v", "w"]), pd.Series(y))
    assert named.feature_names_in_.tolist() == ["u", "v", "w"]
    compare(rbf_kernel(X), y, grid={"C": [1, 10]}, kernel="precomputed")
    compare(X, y, grid={"C": [1, 10]}, kernel=rbf_kernel)


@pytest.mark.parametrize("features", [2, 60])
def test_neither_threads_nor_the_cache_change_a_bit(features):
    X, y = classes(500, features=features)
    X, y = X + np.random.default_rng(1).normal(size=X.shape) * 3, y + X[:, 0]
    scores = [
        SVRCV(Cs=4, gammas=1, epsilons=1, **options).fit(X, y).cv_results_["mean_test_score"]
        for options in ({"n_jobs": 1}, {"n_jobs": 3}, {"n_jobs": 2, "cache_size": 0.1})
    ]
    assert_array_equal(scores[0], scores[1])
    assert_array_equal(scores[0], scores[2])


@pytest.mark.parametrize("kinds", [2, 4])
@pytest.mark.parametrize("features", [3, 50])
def test_solves_share_one_kernel_matrix_and_agree_with_libsvm(kinds, features):
    X, y = classes(400, kinds, features)
    X += np.random.default_rng(1).normal(size=X.shape) * features / 10
    grid = {"C": [0.3, 3, 1e3, 1e4, 1e5], "gamma": [2 / X.var(axis=0).sum()]}

    def spread(model, X, y):
        return model.decision_function(X).std()

    options = {"plain": sklearn.svm.SVC, "grid": grid, "decision_function_shape": "ovo"}
    if features == 3:
        grid["C"] = [0.3, 3]
    with Experiment() as experiment:
        compare(X, y, scoring=spread, tol=1e-4, atol=1e-3, ranks=False, **options)
    assert "in_full" in experiment.trace
    assert ("repeated_solution" in experiment.trace) == (features == 50)


@pytest.mark.parametrize("kinds", [2, 3])
@pytest.mark.parametrize(
    ("count", "features", "offset", "path"),
    [(40, 300, 0, "in_held"), (40, 300, 1e6, "in_float32"), (300, 50, 0, "in_full")],
)
def test_wide_linear_data_agrees_with_libsvm(kinds, count, features, offset, path):
    X, y = classes(count, kinds, features)
    X += np.random.default_rng(1).normal(size=X.shape) * 6
    Cs, peer = [1e-4, 1e-3], sklearn.svm.SVC(kernel="linear", tol=1e-8)

    def spread(model, X, y):
        return model.decision_function(X).std()

    with Experiment() as experiment:
        search = SVCCV(kernel="linear", Cs=Cs, scoring=spread, tol=1e-6, refit=False)
        means = search.fit(X + offset, y).cv_results_["mean_test_score"]
    assert path in experiment.trace
    expected = GridSearchCV(peer, {"C": Cs}, scoring=spread).fit(X, y).cv_results_
    assert_allclose(means, expected["mean_test_score"], atol=1e-5)


def test_small_targets_keep_their_digits_without_a_float64_check():
    X, y = curve(400)
    grid = {"C": [1e-4, 1e-3], "epsilon": [1e-5], "gamma": [0.5]}
    search = SVRCV(Cs=grid["C"], epsilons=grid["epsilon"], gammas=grid["gamma"]).fit(X, y * 1e-4)
    exact = GridSearchCV(sklearn.svm.SVR(tol=1e-11), grid).fit(X, y * 1e-4)
    assert_allclose(*(it.cv_results_["mean_test_score"] for it in (search, exact)), atol=2e-4)


def test_feature_elimination_equals_that_with_a_grid_search():
    X, y = classes(80, features=8)
    search = SVCCV(kernel="linear", Cs=[0.01, 0.1, 1], tol=1e-8)
    peer = GridSearchCV(sklearn.svm.SVC(kernel="linear", tol=1e-8), {"C": search.Cs})
    theirs = RFE(peer, n_features_to_select=2, importance_getter="best_estimator_.coef_")
    ours = RFE(search, n_features_to_select=2)
    assert_array_equal(ours.fit(X, y).ranking_, theirs.fit(X, y).ranking_)
    assert not hasattr(search, "support_")
    search.fit(X, y), peer.fit(X, y)
    assert_array_equal(search.support_, peer.best_estimator_.support_)
    assert_allclose(search.intercept_, peer.best_estimator_.intercept_, atol=1e-5)
    assert not hasattr(SVCCV(Cs=1, gammas=1).fit(X, y), "coef_")


@pytest.mark.parametrize(
    "params", [{}, {"scoring": "neg_log_loss", "probability": True, "random_state": 0}], ids=str
)
def test_a_callable_kernel_is_evaluated_once_if_it_fits_the_cache(params):
    (X, y), sizes = classes(90, 3), []

    def kernel(A, B):
        sizes.append((len(A), len(B)))
        return rbf_kernel(A, B)

    held = SVCCV(kernel=kernel, Cs=[1, 3], cv=3, tol=1e-8, **params).fit(X, y)
    # A scorer of probabilities predicts from the test samples, as an ordinary model does.
    assert [size for size in sizes if not params or size[0] != 30] == [(90, 90)]
    compare(X, y, kernel=kernel, grid={"C": [1, 3]}, **params)
    sizes.clear()
    in_blocks = compare(X, y, kernel=kernel, grid={"C": [1, 3]}, cache_size=0.01, **params)
    assert (90, 90) not in sizes[:1]
    assert_allclose(held.decision_function(X), in_blocks.decision_function(X), atol=1e-5)


def test_default_grids_follow_the_units_of_the_data():
    X, y = curve()
    plain, scaled = SVRCV(tol=1e-8).fit(X, y), SVRCV(tol=1e-8).fit(X * 100, y * 1000)
    assert len(plain.cv_results_["params"]) >= 7 * 3 * 5
    assert np.isclose(plain.cv_results_["param_gamma"].data, 1 / (2 * X.var())).sum() >= 7 * 3
    means = [search.cv_results_["mean_test_score"] for search in (plain, scaled)]
    assert_allclose(*means, atol=1e-5)
    expected = SVR(tol=1e-8, **plain.best_params_).fit(X, y).predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(plain)).predict(X), expected)


@pytest.mark.parametrize(
    ("search", "plain"), [(SVCCV, SVC), (SVRCV, SVR), (OneClassSVMCV, OneClassSVM)]
)
def test_the_plain_estimators_parameters_are_taken_and_documented(search, plain):
    ours, theirs = search().get_params(), plain().get_params()
    assert theirs.keys() - ours.keys() <= {"C", "gamma", "epsilon", "warm_start"}
    assert all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
    assert [name for name in ours if not re.search(rf"\b{name}\b", search.__doc__)] == []


def test_progress_and_no_refit(capsys):
    X, y = classes()
    search = SVCCV(verbose=True).fit(X, y).set_params(refit=False).fit(X, y)
    assert "100%" in capsys.readouterr().err
    with pytest.raises(AttributeError, match="refit"):
        search.predict(X)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"Cs": []}, "grid for C"),
        ({"Cs": [1, -1]}, "C must be positive"),
        ({"gammas": ["wide"]}, "gamma must be"),
        ({"scoring": ["accuracy", "f1"]}, "one name"),
        ({"cv": []}, "splits"),
        ({"cv": [(np.arange(60), np.arange(0))]}, "no test samples"),
        ({"cv": [(np.arange(0), np.arange(9))]}, "no training sample"),
        ({"scoring": lambda *_: np.nan}, "NaN"),
    ],
)
def test_bad_parameters_are_named_and_the_last_fit_stays(params, message):
    X, y = classes()
    search = SVCCV(Cs=2, gammas=1).fit(X, y)
    best = search.best_estimator_
    with pytest.raises(ValueError, match=message):
        search.set_params(**params).fit(X, y)
    assert search.best_estimator_ is best


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_unconverged_folds_warn(limit):
    with pytest.warns(ConvergenceWarning, match="held-out problems"):
        SVCCV(refit=False, **limit).fit(*classes())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        SVCCV(Cs=[1, 10], gammas=1, tol=1e-10),
        SVRCV(Cs=[1, 10], gammas=1, epsilons=1, tol=1e-10),
        OneClassSVMCV(gammas=1, tol=1e-10),
    ],
    ids=["SVCCV", "SVRCV", "OneClassSVMCV"],
)
def test_scikit_learn_conventions(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}

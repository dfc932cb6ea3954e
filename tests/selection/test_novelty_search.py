"""OneClassSVMCV against separate fits by LIBSVM, and against new samples."""

import pickle

import numpy as np
import pytest
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from selection_samples import weights
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from svmrs import OneClassSVM, OneClassSVMCV, diagnose

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")
GAMMAS = [0.003, 0.03, 0.3, 3]


def normal(count, features=6, seed=0):
    return np.random.default_rng(seed).normal(size=(count, features))


def with_outliers():
    X = np.vstack([normal(200) + 3, normal(200, seed=1) - 3, 2 * normal(40, seed=2)])
    order = np.random.default_rng(0).permutation(440)
    return X[order], np.repeat([1, -1], [400, 40])[order]


def test_the_largest_gamma_is_chosen_whose_held_out_rate_is_near_nu():
    X, w = normal(400), weights(400)
    search = OneClassSVMCV(nu=0.1, gammas=GAMMAS, tol=1e-8).fit(X, sample_weight=w)

    def rate(gamma, train, test):
        model = sklearn.svm.OneClassSVM(nu=0.1, gamma=gamma, tol=1e-8)
        model.fit(X[train], sample_weight=w[train])
        return np.average(model.predict(X[test]) < 0, weights=w[test])

    rates = np.array([np.mean([rate(g, *split) for split in KFold().split(X)]) for g in GAMMAS])
    assert_allclose(1 - search.cv_results_["mean_test_score"], rates)
    limit = 0.1 + 0.2 * 0.09 + np.sqrt(0.09 / np.count_nonzero(w))
    assert rates[1] < limit < rates[2]
    assert search.best_params_ == {"gamma": 0.03}
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1, 3, 4]
    assert search.false_alarm_rate_ == pytest.approx(rates[1])


@pytest.mark.parametrize(("nu", "features"), [(0.01, 12), (0.05, 2), (0.2, 30)])
def test_new_samples_are_flagged_at_about_nu(nu, features):
    X, new = normal(2000, features), normal(10_000, features, seed=1)
    search = pickle.loads(pickle.dumps(OneClassSVMCV(nu=nu).fit(X)))
    rate = np.mean(search.predict(new) < 0)
    assert 0.7 * nu < rate < 1.3 * nu + 0.005
    assert search.score(new) == pytest.approx(1 - rate)
    assert_allclose(
        search.score_samples(new) - search.offset_, search.decision_function(new), atol=1e-9
    )
    tighter = OneClassSVM(nu=nu, gamma=10 * search.best_params_["gamma"]).fit(X)
    assert np.mean(tighter.predict(new) < 0) > 1.3 * nu


@pytest.mark.filterwarnings("ignore:The chosen model")
@pytest.mark.parametrize("scoring", [None, "f1_macro"])
def test_labelled_outliers_are_scored_and_never_trained_on(scoring):
    X, y = with_outliers()
    search = OneClassSVMCV(nu=0.05, gammas=GAMMAS, scoring=scoring, tol=1e-9).fit(X, y)

    def score(gamma, train, test):
        model = sklearn.svm.OneClassSVM(nu=0.05, gamma=gamma, tol=1e-9).fit(X[train[y[train] > 0]])
        labels, values = model.predict(X[test]), model.decision_function(X[test])
        own = (
            f1_score(y[test], labels, average="macro")
            if scoring
            else roc_auc_score(y[test], values)
        )
        return own, np.mean(labels[y[test] > 0] < 0)

    splits = list(StratifiedKFold().split(X, y))
    scores, rates = np.mean([[score(g, *split) for split in splits] for g in GAMMAS[:3]], axis=1).T
    assert_allclose(search.cv_results_["mean_test_score"][:3], scores)
    assert search.best_index_ == scores.argmax()
    assert search.false_alarm_rate_ == pytest.approx(rates[scores.argmax()])
    assert (y[search.support_] == 1).all()
    assert diagnose(search, X, sample_weight=y > 0).is_training_set


def test_a_rate_far_above_nu_is_reported():
    with pytest.warns(UserWarning, match=r"where nu is 1.0%. Train on more"):
        OneClassSVMCV(nu=0.01, gammas=[1.0]).fit(normal(200))
    with pytest.warns(UserWarning, match="own threshold"):
        OneClassSVMCV(nu=0.01, gammas=[1.0]).fit(*with_outliers())


def test_groups_are_routed():
    X, groups = normal(200), np.arange(200) % 7
    search = OneClassSVMCV(nu=0.1, cv=GroupKFold(3))
    expected = search.fit(X, groups=groups).cv_results_["mean_test_score"]
    with sklearn.config_context(enable_metadata_routing=True):
        assert_array_equal(search.fit(X, groups=groups).cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"scoring": "roc_auc"}, None, "needs known outliers"),
        ({"scoring": "roc_auc"}, np.arange(50) % 2, "-1 for each known outlier"),
        ({}, -np.ones(50), "every sample an outlier"),
        ({}, np.ones(49), "inconsistent numbers"),
        ({"gammas": ["scale", 1]}, None, "must be numbers"),
        ({"nu": 2}, None, "nu must be"),
    ],
)
def test_bad_input_is_named(params, y, message):
    with pytest.raises(ValueError, match=message):
        OneClassSVMCV(**params).fit(normal(50), y)


def test_other_labels_are_ignored_with_a_warning():
    with pytest.warns(UserWarning, match="y is ignored"):
        OneClassSVMCV(gammas=1).fit(normal(50), np.arange(50) % 2)

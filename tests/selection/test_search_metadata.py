"""A search's metadata goes where GridSearchCV sends it."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from selection_samples import classes, curve, weights
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from svmrs import SVC, SVCCV, SVR, SVRCV

X, y = classes(90)
WEIGHTS, GROUPS = weights(90), np.arange(90) % 7


@pytest.fixture(autouse=True)
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def searches(request=lambda estimator: estimator, **options):
    ours = request(SVCCV(Cs=[0.3, 3], gammas=[0.4], tol=1e-8, **options))
    return ours, GridSearchCV(request(SVC(gamma=0.4, tol=1e-8)), {"C": [0.3, 3]}, **options)


def assert_alike(ours, theirs, **metadata):
    """Nested, so that the metadata has to be requested as well as used."""
    results = [
        cross_validate(each, X, y, cv=2, params=metadata, return_estimator=True)
        for each in (ours, theirs)
    ]
    assert_allclose(*(result["test_score"] for result in results))
    for pair in zip(*(result["estimator"] for result in results), strict=True):
        assert_allclose(*(each.cv_results_["mean_test_score"] for each in pair))
        assert_allclose(*(each.decision_function(X) for each in pair), atol=1e-6)


def test_groups_and_weights_need_no_request():
    assert_alike(*searches(cv=GroupKFold(3)), groups=GROUPS, sample_weight=WEIGHTS)


def test_groups_reach_a_regression_search():
    ours = SVRCV(Cs=[1], gammas=[1], epsilons=[0.1], cv=GroupKFold(3))
    theirs = GridSearchCV(SVR(gamma=1), {}, cv=GroupKFold(3))
    results = [
        cross_validate(each, *curve(90), params={"groups": GROUPS}) for each in (ours, theirs)
    ]
    assert_allclose(*(result["test_score"] for result in results))


def test_a_search_may_request_groups_itself():
    ours, theirs = searches(cv=GroupKFold(3))
    assert_alike(ours.set_fit_request(groups=True), theirs, groups=GROUPS)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(("fit", "score"), [(True, False), (False, True), ("other", True)])
def test_weights_go_only_where_they_are_requested(fit, score, is_named):
    def request(estimator):
        return estimator.set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)

    scorer = make_scorer(accuracy_score).set_score_request(sample_weight=score)
    other = {"other": WEIGHTS[::-1]} if fit == "other" else {}
    pair = searches(request, scoring=scorer if is_named else None)
    assert_alike(*pair, sample_weight=WEIGHTS, **other)


def test_a_search_that_declines_weights_is_scored_without_them():
    search = searches(scoring="accuracy")[0].set_score_request(sample_weight=False)
    options = {"params": {"sample_weight": WEIGHTS}, "return_estimator": True}
    result = cross_validate(search, X, y, cv=[(np.arange(45), np.arange(45, 90))], **options)
    assert result["test_score"][0] == result["estimator"][0].score(X[45:], y[45:])


def test_a_scorer_gets_its_own_metadata():
    def profit(y_true, y_pred, prices, fee):
        return np.dot(y_true == y_pred, prices) - fee

    scorer = make_scorer(profit).set_score_request(prices=True, fee=True)
    assert_alike(*searches(scoring=scorer), prices=WEIGHTS.tolist(), fee=2.0)


def test_without_routing_only_weights_and_groups_are_known():
    search = searches(scoring=lambda model, X, y: model.score(X, y))[0]
    with sklearn.config_context(enable_metadata_routing=False):
        with pytest.raises(TypeError, match="enable_metadata_routing"):
            search.fit(X, y, prices=WEIGHTS)
        with pytest.warns(UserWarning, match="unweighted"):
            assert search.fit(X, y).score(X, y, WEIGHTS) == search.score(X, y)

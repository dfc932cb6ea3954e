"""Comparing a search with GridSearchCV over separate fits."""

import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from svmrs import SVC, SVCCV, SVRCV

GRID = {"C": [10, 0.3, 1, 3], "gamma": [0.4, "scale"]}


def compare(
    X, y, *, plain=SVC, grid=GRID, cv=3, scoring=None, fit=None, atol=1e-9, ranks=True, **params
):
    params = {"tol": 1e-8, **params}
    search = SVRCV if "epsilon" in grid else SVCCV
    axes = {f"{name}s": values for name, values in grid.items()}
    ours = search(cv=cv, scoring=scoring, **axes, **params).fit(X, y, **fit or {})
    theirs = GridSearchCV(plain(**params), grid, cv=cv, scoring=scoring, error_score="raise")
    theirs.fit(X, y, **fit or {})
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in theirs.cv_results_:
        if key.endswith("test_score") and (ranks or key != "rank_test_score"):
            assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol, err_msg=key)
    if not ranks:
        return ours
    assert ours.best_params_ == theirs.best_params_
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=atol)
    return ours

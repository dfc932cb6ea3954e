"""How often a callable kernel is evaluated, and that the model is the same either way."""

import numpy as np
import pytest
import svmrs
from numpy.testing import assert_allclose
from oracles import make_data
from paths import asserting
from sklearn.metrics.pairwise import rbf_kernel


class Counted:
    """The RBF kernel, which notes the size of each block."""

    def __init__(self):
        self.sizes = []

    def __call__(self, A, B):
        self.sizes.append((len(A), len(B)))
        return rbf_kernel(A, B, gamma=0.2)


def test_a_matrix_that_fits_is_evaluated_once_for_all_pairs_and_folds():
    X, y = make_data("SVC", rows=1500, classes=4)
    settings = {"probability": True, "random_state": 0, "tol": 1e-6}
    with asserting("in_given", without=["in_row_cache"]):
        model = svmrs.SVC(kernel=(kernel := Counted()), **settings).fit(X, y)
    assert kernel.sizes == [(720, 720), (720, 720), (720, 60), (720, 720), (720, 60), (60, 60)]
    native = svmrs.SVC(gamma=0.2, **settings).fit(X, y)
    assert_allclose(model.decision_function(X), native.decision_function(X), atol=1e-4)
    assert_allclose(model.predict_proba(X), native.predict_proba(X), atol=0.02)


@pytest.mark.parametrize("limit", [{"cache_size": 1}, {"max_time": 1000}])
def test_otherwise_its_rows_are_cached(limit):
    X, y = make_data("SVR", rows=400)
    with asserting("in_row_cache", without=["in_given"]):
        model = svmrs.SVR(kernel=Counted(), tol=1e-7, **limit).fit(X, y)
    held = svmrs.SVR(kernel=Counted(), tol=1e-7).fit(X, y)
    assert_allclose(model.predict(X), held.predict(X), atol=1e-5)


@pytest.mark.parametrize("cache_size", [1e-3, 100])
def test_wrong_values_are_refused_either_way(cache_size):
    X, y = make_data("SVR")
    with pytest.raises(ValueError, match="kernel values contain NaN"):
        svmrs.SVR(kernel=lambda A, B: A @ B.T * np.nan, cache_size=cache_size).fit(X, y)
    with pytest.raises(ValueError, match="one value for each pair"):
        svmrs.SVR(kernel=lambda A, B: A, cache_size=cache_size).fit(X, y)

import numpy as np
import pytest
import sklearn.svm
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, make_data, values_of


@settings(max_examples=40)
@given(st.sampled_from(NAMES), st.sampled_from([None, "balanced"]), st.integers(0, 1000))
def test_weight_k_equals_k_copies(name, class_weight, seed):
    X, y = make_data(name, rows=90, classes=3, seed=seed)
    counts = np.random.default_rng(seed).integers(0, 4, len(y))
    params = {"class_weight": class_weight} if name.endswith("SVC") else {}
    weighted = getattr(svmrs, name)(tol=1e-10, **params).fit(X, y, counts)
    copied = getattr(svmrs, name)(tol=1e-10, **params).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_allclose(values_of(weighted, X), values_of(copied, X), atol=1e-7)
    assert counts[weighted.support_].all()
    assert_array_equal(weighted.support_vectors_, X[weighted.support_])


@pytest.mark.parametrize("name", NAMES)
def test_weight_zero_equals_absence_whatever_the_row_holds(name):
    X, y = make_data(name, rows=400)
    kept = np.arange(400) % 3 > 0
    absent = getattr(svmrs, name)().fit(X[kept], y[kept])
    X[~kept] = 1e200
    model = getattr(svmrs, name)().fit(X, y, kept)
    assert_array_equal(model.support_, np.flatnonzero(kept)[absent.support_])
    assert_allclose(values_of(model, X[kept]), values_of(absent, X[kept]), atol=5e-3)


@pytest.mark.parametrize("class_weight", [{0: 3, 2: 0.5}, "balanced"])
def test_class_weights_match_scikit_learn(class_weight):
    X, y = make_data("SVC", classes=5)
    params, y = {"class_weight": class_weight, "tol": 1e-8}, np.minimum(y, 2)
    ours, theirs = (module.SVC(**params).fit(X, y) for module in (svmrs, sklearn.svm))
    assert_allclose(ours.class_weight_, theirs.class_weight_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


def test_nu_svc_class_weights_are_sample_weights():
    X, y = make_data("NuSVC")
    params = {"gamma": 0.2, "nu": 0.4, "tol": 1e-9}
    by_class = svmrs.NuSVC(class_weight={1: 2}, **params).fit(X, y).decision_function(X)
    assert_allclose(by_class, svmrs.NuSVC(**params).fit(X, y, 1 + y).decision_function(X))
    assert np.abs(by_class - svmrs.NuSVC(**params).fit(X, y).decision_function(X)).max() > 0.1


@pytest.mark.parametrize("empty", [0, 1, 3])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(name, empty):
    X, y = make_data(name, rows=200, classes=4)
    params = {"probability": True, "random_state": 0, "class_weight": "balanced", "tol": 1e-9}
    model = getattr(svmrs, name)(**params).fit(X, y, y != empty)
    absent = getattr(svmrs, name)(**params).fit(X[y != empty], y[y != empty])
    assert_array_equal(model.classes_, range(4))
    assert_array_equal(model.predict(X), absent.predict(X))
    assert (model.decision_function(X).argmin(axis=1) == empty).all()
    expected = np.insert(absent.predict_proba(X), empty, 0, axis=1)
    assert_allclose(model.predict_proba(X), expected, atol=1e-2)
    assert_array_equal(model.predict_proba(X)[:, empty], 0)


def test_negative_weights_count_as_zero_and_are_not_changed():
    X, y = make_data("SVC")
    weights = np.where(np.arange(len(y)) < 10, -1.0, 1.0)
    with pytest.warns(UserWarning, match="10 negative values"):
        model = svmrs.SVC().fit(X, y, weights)
    assert_array_equal(model.dual_coef_, svmrs.SVC().fit(X, y, weights > 0).dual_coef_)
    assert weights[0] == -1


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, np.nan], "NaN"),
        ([1, np.inf], "infinity"),
        ([1], "shape"),
        ([0, 0], "zero"),
        ([0, 1], "one class"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        svmrs.SVC().fit([[0], [1]], [0, 1], weights)

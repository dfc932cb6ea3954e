"""Leave-one-out against one fit for each sample."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from selection_samples import classes, curve, weights
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from svmrs import SVC, SVR, NuSVC, NuSVR, OneClassSVM, leave_one_out
from svmrs._core import Experiment

EXACT = {"gamma": 0.5, "tol": 1e-8}


def separate_fits(estimator, X, y, w=None, method="predict"):
    def predict(i):
        kept = np.arange(len(X)) != i
        model = clone(estimator).fit(X[kept], y[kept], None if w is None else w[kept])
        return getattr(model, method)(X[[i]])[0]

    return np.array([predict(i) for i in range(len(X))])


@pytest.mark.parametrize("kinds", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(C=0.05, **EXACT),
        SVC(C=30, **EXACT),
        SVC(C=np.inf, **EXACT),
        SVC(kernel="linear", **EXACT),
        SVC(kernel="poly", coef0=1, **EXACT),
        SVC(loss="squared_hinge", **EXACT),
        SVC(class_weight="balanced", C=0.3, **EXACT),
        SVC(class_weight={0: 3}, **EXACT),
        SVC(break_ties=True, **EXACT),
        NuSVC(nu=0.3, **EXACT),
    ],
    ids=repr,
)
def test_classifiers_equal_separate_fits(estimator, weighted, kinds):
    X, y = classes(kinds=kinds)
    w = weights(len(y)) if weighted else None
    result, expected = leave_one_out(estimator, X, y, w), separate_fits(estimator, X, y, w)
    assert_array_equal(result.predictions, expected)
    assert_array_equal(result.errors, expected != y)
    labels_only = leave_one_out(estimator, X, y, w, decision_values=False)
    assert_array_equal(labels_only.predictions, expected)
    assert labels_only.decision_values is None
    assert result.error == pytest.approx(np.average(expected != y, weights=w))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(0, 999), st.floats(-2, 2), st.floats(-2, 1), st.integers(8, 40))
def test_equals_separate_libsvm_fits(seed, log_c, log_gamma, count):
    X, y = classes(count, seed=seed)
    params = {"C": 10**log_c, "gamma": 10**log_gamma, "tol": 1e-9}
    expected = separate_fits(sklearn.svm.SVC(**params), X, y)
    result = leave_one_out(SVC(**params), X, y, decision_values=False)
    assert_array_equal(result.predictions, expected)


@pytest.mark.parametrize(("kinds", "shape"), [(2, "ovr"), (3, "ovr"), (3, "ovo")])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_decision_values_equal_those_of_separate_libsvm_fits(kinds, shape, class_weight):
    X, y = classes(kinds=kinds)
    params = {"C": 3, "class_weight": class_weight, "decision_function_shape": shape, **EXACT}
    expected = separate_fits(sklearn.svm.SVC(**params), X, y, method="decision_function")
    assert_allclose(leave_one_out(SVC(**params), X, y).decision_values, expected, atol=1e-5)


@pytest.mark.parametrize("estimator", [SVR(C=3, epsilon=0.3, **EXACT), NuSVR(**EXACT)], ids=repr)
def test_regressors_equal_separate_fits(estimator):
    (X, y), w = curve(), weights(60)
    result, expected = leave_one_out(estimator, X, y, w), separate_fits(estimator, X, y, w)
    assert_allclose(result.predictions, expected, atol=1e-5)
    assert_allclose(result.errors, y - expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_more_columns_than_rows_equals_separate_libsvm_fits(kernel):
    X, y = classes(30, 3, features=300)
    params = {"kernel": kernel, "gamma": 0.002, "tol": 1e-8}
    expected = separate_fits(sklearn.svm.SVC(**params), X, y, method="decision_function")
    with Experiment() as experiment:
        assert_allclose(leave_one_out(SVC(**params), X, y).decision_values, expected, atol=1e-5)
    assert "in_held" in experiment.trace


def test_novelty_equals_separate_fits():
    X, y = curve()
    estimator = OneClassSVM(nu=0.23, **EXACT)
    assert_array_equal(leave_one_out(estimator, X).predictions, separate_fits(estimator, X, y))


def test_a_sample_inside_the_tube_can_hold_an_offset_that_nothing_pins():
    X, y = np.arange(4.0)[:, None], np.array([0.0, 0.1, 0.5, 1.0])
    estimator = SVR(epsilon=2, **EXACT)
    assert not len(clone(estimator).fit(X, y).support_)
    assert_allclose(leave_one_out(estimator, X, y).predictions, [0.55, 0.5, 0.5, 0.25])


def test_float32_sized_problem_equals_separate_fits_on_any_threads():
    X, y = classes(400)
    estimator = SVC(C=10, gamma=0.5, tol=1e-6)
    expected = separate_fits(estimator, X, y)
    for threads in (1, 3):
        estimator.set_params(n_jobs=threads)
        result = leave_one_out(estimator, X, y, decision_values=threads == 1)
        assert_array_equal(result.predictions, expected)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_every_container_gives_the_same(class_weight):
    X, y = classes(kinds=3)
    y = np.array(["a", "b", "c"])[y]
    gamma, shared = 1 / (3 * X.var()), {"tol": 1e-8, "class_weight": class_weight}
    expected = separate_fits(SVC(gamma=gamma, **shared), X, y)
    for kernel, samples in [
        ("rbf", X),
        ("rbf", sp.csr_array(X)),
        ("precomputed", rbf_kernel(X, gamma=gamma)),
        (lambda A, B: rbf_kernel(A, B, gamma=gamma), X),
    ]:
        result = leave_one_out(SVC(kernel=kernel, **shared), samples, y)
        assert_array_equal(result.predictions, expected)


@pytest.mark.parametrize("kinds", [1, 3])
def test_the_only_sample_of_a_class_is_an_error(kinds):
    X, y = classes(20, kinds)
    y[7] = 9
    assert leave_one_out(SVC(C=100), X, y).errors[7]


def test_bad_input_is_named():
    X, y = classes(12)
    with pytest.raises(TypeError, match="needs one of"):
        leave_one_out(sklearn.svm.SVC(), X, y)
    with pytest.raises(ValueError, match="at least 2 samples"):
        leave_one_out(SVR(), X[:1], y[:1])
    with pytest.raises(ValueError, match="infeasible"):
        leave_one_out(NuSVC(nu=0.66), X, y)
    with pytest.warns(ConvergenceWarning, match="held-out problems"):
        leave_one_out(SVC(max_iter=1), X, y)

"""Reduced sets, against the exact models and against NumPy's least squares."""

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_friedman1, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from table_samples import customers


def blobs(classes, count=900, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((count, 4))
    return X, (X[:, :classes] + 0.15 * rng.normal(size=(count, classes))).argmax(axis=1)


def test_the_coefficients_are_those_of_least_squares():
    X, y = make_friedman1(800, n_features=5, random_state=0)
    exact = svmrs.SVR(C=10, gamma=1).fit(X, y)
    small = svmrs.compress(exact, X, n_vectors=60)
    assert_array_equal(small.support_vectors_, X[small.support_])
    rows = np.vstack([exact.support_vectors_, X])
    A = np.c_[rbf_kernel(rows, small.support_vectors_, gamma=1), np.ones(len(rows))]
    best = A @ np.linalg.lstsq(A, exact.predict(rows))[0]
    errors = [np.std(values - exact.predict(rows)) for values in (best, small.predict(rows))]
    assert errors[0] <= errors[1] < 1.02 * errors[0]


def test_the_first_vectors_are_those_of_matching_pursuit():
    X, y = make_moons(60, noise=0.3, random_state=0)
    exact = svmrs.SVC(gamma=2).fit(X, y)
    K, alpha = rbf_kernel(exact.support_vectors_, gamma=2), exact.dual_coef_[0]

    def captured(subset):
        values = K[subset] @ alpha
        return values @ np.linalg.solve(K[np.ix_(subset, subset)], values)

    chosen = []
    for _ in range(6):
        others = set(range(len(K))) - set(chosen)
        chosen.append(max(others, key=lambda each: captured([*chosen, each])))
    assert set(svmrs.compress(exact, X, 6).support_) == set(exact.support_[chosen])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2", "intersection", "tanimoto"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_each_kernel_predicts_new_rows_alike(kernel, container):
    (X, y), (new, _) = blobs(2), blobs(2, seed=1)
    exact = svmrs.SVC(kernel=kernel).fit(container(X), y)
    small = svmrs.compress(exact, container(X), n_vectors=60)
    assert len(small.support_) <= 60 < len(exact.support_) / 3
    assert sp.issparse(small.support_vectors_) == (container is sp.csr_array)
    assert np.mean(small.predict(new) == exact.predict(new)) > 0.97


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (svmrs.SVC(probability=True), lambda X, y: y),
        (svmrs.SVC(class_weight={1: 0}, probability=True), lambda X, y: y),
        (svmrs.NuSVC(multi_class="ovr", nu=0.3), lambda X, y: y),
        (svmrs.SVC(), lambda X, y: (X[:, :3] > 0.5).astype(int)),
        (svmrs.OneClassSVM(), lambda X, y: None),
    ],
)
def test_each_kind_of_model_is_an_ordinary_estimator(model, target, tmp_path):
    X, y = blobs(4)
    y = target(X, y)
    before = model.fit(X, y).predict(X)
    small = svmrs.compress(model, X, n_vectors=100)
    assert type(small) is type(model)
    assert len(small.support_) == small.compression_.n_vectors <= 100
    assert small.compression_.agreement == np.mean(small.predict(X) == before) > 0.97
    assert_array_equal(model.predict(X), before)
    if model.probability:
        assert np.abs(small.predict_proba(X) - model.predict_proba(X)).mean() < 0.02
    small.save(tmp_path / "model")
    assert_array_equal(svmrs.load(tmp_path / "model").predict(X), small.predict(X))
    assert not hasattr(small.fit(X, y), "compression_")


def test_the_report_is_in_the_targets_units():
    X, _, y = customers(400)
    exact = svmrs.SVR(preprocess=True).fit(X, y)
    small = svmrs.compress(exact, X)
    errors, report = np.abs(small.predict(X) - exact.predict(X)), small.compression_
    assert (report.n_vectors, report.agreement) == (len(exact.support_) // 10, None)
    assert_allclose([report.rms_error, report.max_error], [np.mean(errors**2) ** 0.5, errors.max()])
    assert f"{report.n_vectors} vectors instead of {len(exact.support_)}" in str(report)


@pytest.mark.parametrize(
    ("classes", "settings", "vectors"),
    [(2, {}, 1), (4, {}, 6), (4, {"multi_class": "ovr"}, 4), (4, {"class_weight": {0: 0}}, 4)],
)
def test_a_linear_kernel_becomes_its_weights(classes, settings, vectors):
    X, y = blobs(classes)
    exact = svmrs.SVC(kernel="linear", probability=True, **settings).fit(X, y)
    small = svmrs.compress(exact, X)
    assert len(small.support_) == vectors
    assert_allclose(small.coef_, exact.coef_, atol=1e-12)
    assert_allclose(small.predict_proba(X), exact.predict_proba(X), atol=1e-10)


def test_a_kernel_of_low_rank_loses_nothing():
    X, y = make_moons(500, noise=0.3, random_state=0)
    small = svmrs.compress(svmrs.SVC(kernel="poly", degree=2, coef0=1).fit(X, y), X, 50)
    # The polynomials of degree 2 in two variables.
    assert len(small.support_) == 6
    assert small.compression_.max_error < 1e-6


def test_threads_change_no_bit():
    X, y = load_digits(return_X_y=True)
    exact = svmrs.SVR(epsilon=0).fit(X, y)
    one, three = (svmrs.compress(exact.set_params(n_jobs=n), X, 200) for n in (1, 3))
    assert_array_equal(one.dual_coef_, three.dual_coef_)


def test_a_small_model_is_kept_and_a_single_row_suffices():
    X, y = blobs(2)
    exact = svmrs.SVC().fit(X, y)
    assert svmrs.compress(exact, X, 10**30).compression_.max_error == 0
    assert np.mean(svmrs.compress(exact, X[:1], 50).predict(X) == exact.predict(X)) > 0.97


@pytest.mark.parametrize(
    ("settings", "size", "change", "message"),
    [
        ({}, 0, None, "positive integer"),
        ({}, 0.1, None, "positive integer"),
        ({}, 2, None, "the number of classes"),
        ({}, 9, lambda X: X[:, :2], "features"),
        ({}, 9, lambda X: X * np.nan, "NaN"),
        ({"kernel": "sigmoid"}, 9, None, "positive semidefinite"),
        ({"kernel": lambda a, b: a @ b.T}, 9, None, "callable"),
    ],
)
def test_refusals(settings, size, change, message):
    X, y = blobs(3, 90)
    with pytest.raises(ValueError, match=message):
        svmrs.compress(svmrs.SVC(**settings).fit(X, y), change(X) if change else X, size)

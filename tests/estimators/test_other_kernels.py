"""The kernels that LIBSVM lacks, against scikit-learn on their precomputed matrices."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, OTHER_KERNELS, dense, kkt_gap, other_kernel, values_of
from paths import assert_identical, asserting
from scipy.spatial.distance import cdist
from svmrs.distributed import fit

NON_NEGATIVE = ["chi2", "intersection"]


def histograms(kernel, rows=400, columns=12, filled=0.8, seed=0):
    """Samples, of either sign if the kernel allows it, with a noisy target."""
    random = np.random.default_rng(seed)
    X = random.gamma(1.5, size=(rows, columns)) - (0 if kernel in NON_NEGATIVE else 1)
    X *= random.random(X.shape) < np.where(np.arange(columns) < 4, 0.8, filled)
    X[:2] = 0
    return X, np.sin(X[:, 0]) + X[:, 1:4].mean(axis=1) + 0.3 * random.normal(size=rows)


def expansion(model, X):
    """The decision values by the kernel's formula."""
    K = other_kernel(model.kernel, X, model.support_vectors_, model._gamma)
    return K @ dense(model.dual_coef_)[0] + model.intercept_[0]


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
@pytest.mark.parametrize("name", NAMES)
def test_each_estimator_is_that_of_the_precomputed_matrix(name, kernel):
    X, y = histograms(kernel)
    y = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])) if name.endswith("SVC") else y
    K = other_kernel(kernel, X, X[:300], 0.1)
    ours = getattr(svmrs, name)(kernel=kernel, gamma=0.1, tol=1e-7).fit(X[:300], y[:300])
    theirs = getattr(sklearn.svm, name)(kernel="precomputed", tol=1e-7).fit(K[:300], y[:300])
    assert_allclose(values_of(ours, X[300:]), values_of(theirs, K[300:]), atol=1e-3)
    assert kkt_gap(ours, X[:300], y[:300]) < ours.tol


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
@pytest.mark.parametrize(
    ("columns", "filled", "event"),
    [(5, 1.0, "in_recomputed"), (130, 0.9, "in_full"), (900, 0.01, "inverted_index")],
)
def test_any_container_gives_one_exact_model(kernel, columns, filled, event):
    X, y = histograms(kernel, 500, columns, filled)
    y = y > np.median(y)
    with asserting(event, "in_float32", "labels_in_float32"):
        model = svmrs.SVC(kernel=kernel).fit(X[:400], y[:400])
        assert_array_equal(model.predict(X), expansion(model, X) > 0)
    assert kkt_gap(model, X[:400], y[:400]) < model.tol
    assert_allclose(model.decision_function(X), expansion(model, X), atol=1e-10)
    assert_allclose(model.decision_function(X[7:8]), expansion(model, X[7:8]), atol=1e-10)
    for container in (sp.csr_array, np.asfortranarray):
        twin = svmrs.SVC(kernel=kernel, n_jobs=1, cache_size=0.1).fit(container(X[:400]), y[:400])
        assert_identical(twin, model, X)


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
@pytest.mark.parametrize("unit", [1e-30, 1e25])
def test_the_unit_of_the_features_does_not_matter(kernel, unit):
    X, y = histograms(kernel)
    C = 1 / unit if kernel == "intersection" else 1
    scaled = svmrs.SVR(kernel=kernel, C=C, tol=1e-7).fit(unit * X, y)
    plain = svmrs.SVR(kernel=kernel, tol=1e-7).fit(X, y)
    assert_allclose(scaled.predict(unit * X), plain.predict(X), atol=1e-5)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
def test_neighbours_that_are_far_from_the_rest_keep_their_digits(kernel):
    X, y = histograms(kernel)
    X[::5, :3] += 1e11
    model = svmrs.SVR(kernel=kernel, gamma=0.2, tol=1e-6).fit(X, y)
    assert kkt_gap(model, X, y) < model.tol
    assert_allclose(model.predict(X), expansion(model, X), atol=1e-9)


def test_tanimoto_on_bits_is_the_jaccard_index():
    X, y = histograms("chi2", columns=64, filled=0.1)
    bits = X > 0.5
    model = svmrs.SVR(kernel="tanimoto").fit(bits, y)
    K = 1 - cdist(bits, bits[model.support_], "jaccard")
    assert_allclose(model.predict(bits), K @ model.dual_coef_[0] + model.intercept_, atol=1e-10)


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
def test_samples_may_be_wider_than_a_model_that_allows_it(kernel):
    X, y = histograms(kernel)
    model = svmrs.SVR(kernel=kernel, gamma=0.1).fit(X[:, :8], y)
    K = other_kernel(kernel, X, np.pad(model.support_vectors_, ((0, 0), (0, 4))), 0.1)
    values = model._model.with_any_width().apply(X, "decisions")
    assert_allclose(values, K @ model.dual_coef_.T + model.intercept_, atol=1e-10)


@pytest.mark.parametrize("kernel", NON_NEGATIVE)
def test_a_negative_value_is_refused_by_its_column(kernel):
    X, y = histograms(kernel)
    wrong = X.copy()
    wrong[300, 9] = -1e-9
    model = svmrs.SVR(kernel=kernel).fit(X, y)
    calls = [model.predict, lambda X: model.fit(X, y), lambda X: fit(model, X, y)]
    for call in calls:
        for container in (np.asarray, sp.csr_array):
            with pytest.raises(ValueError, match=f"Negative .* column 9, and the {kernel} kernel"):
                call(container(wrong))
    names = list("abcdefghijkl")
    model.fit(pd.DataFrame(X, columns=names), y)
    for call in calls[:2]:
        with pytest.raises(ValueError, match=r"column 9 \('j'\), and"):
            call(pd.DataFrame(wrong, columns=names))


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
def test_shards_reach_the_optimum(kernel):
    X, y = histograms(kernel)
    model = fit(svmrs.SVR(kernel=kernel, tol=1e-6), X, y)
    assert kkt_gap(model, X, y) < model.tol


@pytest.mark.parametrize("kernel", OTHER_KERNELS)
def test_only_the_own_format_holds_them(kernel, tmp_path):
    X, y = histograms(kernel, rows=50)
    model = svmrs.SVR(kernel=kernel).fit(X, y)
    model.save(path := tmp_path / "model")
    with pytest.raises(ValueError, match=f"LIBSVM model file cannot hold the {kernel} kernel"):
        model.save(path, format="libsvm")
    with pytest.raises(ValueError, match=f"no {kernel} kernel"):
        model.to_sklearn()
    assert_identical(svmrs.load(path), model, X)
    svmrs.SVR().fit(X, y).save(path, format="libsvm")
    path.write_text(path.read_text().replace("rbf", kernel))
    with pytest.raises(ValueError, match=f"LIBSVM has no kernel_type {kernel}"):
        svmrs.load(path)

"""Every container gives the same model, and bad input a clear error."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, dense, kernel_matrix, make_data, values_of
from processes import run_python
from sklearn.metrics.pairwise import rbf_kernel


def scrambled_csr(X):
    """Each entry split in two, with the columns in falling order and 64-bit indices."""
    halves = np.tile(X[:, ::-1] / 2, 2)
    columns = np.tile(np.arange(X.shape[1])[::-1], 2 * len(X))
    matrix = sp.csr_array((halves.ravel(), columns, np.arange(len(X) + 1) * halves.shape[1]))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def unaligned(X):
    return np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 fortran": lambda X: X.astype(np.float32, order="F"),
    "big-endian": lambda X: X.astype(">f8"),
    "integer": lambda X: X.astype(np.int8),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "frame": pd.DataFrame,
    "scrambled": scrambled_csr,
    "integer csr": lambda X: sp.csr_array(X.astype(int)),
    **{name: getattr(sp, name) for name in ("csr_matrix", "csc_array", "coo_array", "lil_array")},
    **{name: getattr(sp, name) for name in ("dok_array", "bsr_array")},
}


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("name", NAMES)
def test_the_container_changes_no_bit(name, container):
    X, y = make_data(name, rows=300, columns=11)
    X = np.round(X)
    plain, model = (getattr(svmrs, name)().fit(Z, y) for Z in (X, container(X)))
    assert_array_equal(dense(model.dual_coef_), plain.dual_coef_)
    assert_array_equal(dense(model.support_vectors_), X[model.support_])
    assert_array_equal(values_of(model, X), values_of(plain, X))
    assert_array_equal(values_of(plain, container(X)), values_of(plain, X))


def test_memory_maps_and_booleans(tmp_path):
    X, y = make_data("SVC")
    np.save(tmp_path / "X.npy", (X > 0).astype(float))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(svmrs.SVC().fit(mapped, y).dual_coef_, svmrs.SVC().fit(X > 0, y).dual_coef_)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_contiguous_floats_are_not_copied(dtype, order):
    import tracemalloc

    X, y = make_data("SVC", rows=300, columns=500)
    X, model = X.astype(dtype, order=order), svmrs.SVC()
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_very_wide_data_stays_sparse(kernel):
    X, y = make_data("SVC", rows=300, columns=30, classes=3)
    X = sp.csr_array(X * (np.abs(X) > 1))
    wide = sp.csr_array((X.data, X.indices.astype(np.int64) * 70_000_000, X.indptr), (300, 2**31))
    narrow, model = (svmrs.SVC(kernel=kernel, gamma=0.1, tol=1e-8).fit(Z, y) for Z in (X, wide))
    assert_allclose(model.decision_function(wide), narrow.decision_function(X), atol=1e-6)


def test_columns_that_no_support_vector_has_count_in_the_distance():
    X = sp.random(200, 9000, density=0.002, format="csr", random_state=0)
    model = svmrs.SVR(gamma=0.2).fit(X[:100], np.arange(100) % 3)
    K = rbf_kernel(X[100:], model.support_vectors_, gamma=0.2)
    assert_allclose(model.predict(X[100:]), K @ dense(model.dual_coef_)[0] + model.intercept_)


def test_feature_names_and_string_labels():
    X, y = make_data("SVC", classes=3)
    frame, labels = pd.DataFrame(X, columns=list("abcde")), np.array(["z", "m", "a"])[y]
    model = svmrs.SVC().fit(frame, pd.Series(labels))
    assert_array_equal(model.feature_names_in_, list("abcde"))
    assert_array_equal(model.predict(frame), sklearn.svm.SVC().fit(X, labels).predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("rows", [80, 600])
@pytest.mark.parametrize("name", NAMES)
def test_precomputed_and_callable_kernels(name, rows):
    X, y = make_data(name, rows=rows, classes=3)
    weights = np.arange(rows) % 4 / 2
    estimator = getattr(svmrs, name)
    builtin = estimator(gamma=0.6, tol=1e-9).fit(X, y, weights)
    K = kernel_matrix(builtin, X)
    given = estimator(kernel="precomputed", tol=1e-9).fit(K, y, weights)
    called = estimator(kernel=lambda A, B: rbf_kernel(A, B, gamma=0.6), tol=1e-9).fit(X, y, weights)
    assert_allclose(values_of(given, K[:30]), values_of(builtin, X[:30]), atol=1e-6)
    assert_allclose(values_of(called, X[:30]), values_of(builtin, X[:30]), atol=1e-6)


def test_a_callable_gets_blocks_of_strings_and_then_only_support_vectors():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abc"), 12)) + str(i) for i in range(2000)]
    y = [word.count("a") > word.count("b") for word in words]
    calls = []

    def letters_in_common(A, B):
        calls.append((A, B))
        counts = (np.array([[w.count(c) for c in "abc"] for w in side]) for side in (A, B))
        return next(counts) @ next(counts).T

    model = svmrs.SVC(kernel=letters_in_common, cache_size=20).fit(words, y)
    assert sum(len(A) * len(B) for A, B in calls) < len(words) ** 2 / 2
    calls.clear()
    assert_array_equal(model.predict(["aaab", "abbb"]), [True, False])
    assert {word for _, B in calls for word in B} == {words[i] for i in model.support_}


def test_a_callables_failures_reach_the_caller():
    X, y = make_data("SVC")
    with pytest.raises(ZeroDivisionError):
        svmrs.SVC(kernel=lambda A, B: 1 // 0).fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        svmrs.SVC(kernel=lambda A, B: np.nan * (A @ B.T)).fit(X, y)
    with pytest.raises(ValueError, match="one value for each pair"):
        svmrs.SVC(kernel=lambda A, B: A).fit(X, y)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_non_finite_features_are_located(kernel, value, word, container):
    X, y = make_data("SVC", rows=400)
    model = svmrs.SVC(kernel=kernel).fit(X, y)
    X[317, 2] = value
    for call in (lambda: model.fit(container(X), y), lambda: model.predict(container(X))):
        with pytest.raises(ValueError, match=f"{word} at row 317, column 2"):
            call()


@pytest.mark.parametrize(
    ("name", "X", "y", "cause"),
    [
        ("SVC", np.empty((0, 2)), [], "0 sample"),
        ("SVC", np.empty((2, 0)), [0, 1], "0 feature"),
        ("SVC", [0, 1], [0, 1], "2D array"),
        ("SVC", [[0], [1]], [0, 1, 1], "X has 2, but y has 3"),
        ("SVC", [[0], [1]], [1, 1], "one class"),
        ("SVC", [[0], [1]], [0.5, 1.5], "continuous"),
        ("SVR", [[0], [1]], [0, np.nan], "y contains NaN"),
        ("SVR", [[0], [1]], ["a", "b"], "could not convert"),
    ],
)
def test_bad_data(name, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(svmrs, name)().fit(X, y)


@pytest.mark.parametrize(
    ("name", "parameter", "values"),
    [
        ("SVC", "C", [0, -1, np.nan, "1", None]),
        ("NuSVR", "C", [np.inf]),
        ("NuSVC", "nu", [0, 1.1, np.nan]),
        ("SVR", "epsilon", [-1, np.inf]),
        ("SVC", "kernel", ["gaussian", 2]),
        ("SVC", "gamma", [-1, np.inf, "fast", None]),
        ("SVC", "degree", [-1, 2.5]),
        ("SVC", "coef0", [np.nan]),
        ("SVC", "tol", [0, np.inf]),
        ("SVC", "cache_size", [0, np.nan]),
        ("SVC", "max_iter", [-2, 1.5]),
        ("SVC", "max_time", [0, np.nan, "1s"]),
        ("SVC", "n_jobs", [0, 1.5]),
        ("SVC", "shrinking", ["no"]),
        ("SVC", "probability", ["yes"]),
        ("SVC", "warm_start", ["no"]),
        ("SVC", "verbose", ["no"]),
        ("SVC", "class_weight", ["heavy", {0: np.nan}]),
        ("SVC", "decision_function_shape", ["ova"]),
    ],
)
def test_bad_parameters_are_named(name, parameter, values):
    for value in values:
        with pytest.raises(ValueError, match=parameter):
            getattr(svmrs, name)(**{parameter: value}).fit(*make_data(name))


def test_corrupt_sparse_indices_are_refused():
    X = sp.csr_array(np.eye(4))
    X.indices[3] = 10**6
    with pytest.raises(ValueError, match="inside the shape"):
        svmrs.SVC().fit(X, [0, 0, 1, 1])


def test_importing_needs_neither_scikit_learn_nor_scipy():
    loaded = run_python("import sys, svmrs; print(*sys.modules)").split()
    assert "svmrs._core" in loaded
    assert not {"sklearn", "scipy"} & set(loaded)

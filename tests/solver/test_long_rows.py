"""Rows of hundreds or thousands of columns: the short path, class blocks and 16-bit integers."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kkt_gap, make_data, solve_by_qp, values_of
from paths import assert_identical, asserting
from processes import run_in_child
from sklearn.base import clone


def make_embeddings(rows, columns, classes, seed=0):
    """Overlapping classes of unit rows, which share a direction as sentence embeddings do."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = 0.25 * random.normal(size=(classes, columns))[y] + random.normal(size=(rows, columns)) + 0.3
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", NAMES)
def test_more_columns_than_rows_reach_the_optimum_of_a_general_solver(name, kernel):
    X, y = make_data(name, rows=67, columns=1301)
    weights = np.r_[0, 0, np.random.default_rng(0).uniform(0.5, 2, 65)]
    with asserting("in_held", without=["in_row_cache", "in_linear"]):
        model = getattr(svmrs, name)(kernel=kernel, coef0=0.5, tol=1e-8).fit(X + 0.2, y, weights)
    objective, values, _ = solve_by_qp(model, X[2:] + 0.2, y[2:], weights[2:])
    assert model.objective_ == pytest.approx(objective, rel=1e-6)
    assert_allclose(values_of(model, X[2:] + 0.2), values, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
@pytest.mark.parametrize(("rows", "columns"), [(45, 2000), (310, 530)])
def test_they_give_the_same_bits_from_any_container_threads_and_cache(rows, columns, kernel):
    X, y = make_data("SVC", rows=rows, columns=columns, classes=3)
    X = np.where(X > -0.2, X.astype(np.float32), 0).astype(float)
    with asserting("in_held"):
        model = svmrs.SVC(kernel=kernel).fit(X, y)
    assert kkt_gap(model, X, y) == pytest.approx(model.kkt_gap_, abs=1e-9)
    for other in (np.asfortranarray(X), X.astype(np.float32), sp.csr_array(X)):
        assert_identical(model, clone(model).fit(other, y), X)
    assert_identical(model, clone(model).set_params(n_jobs=1, cache_size=1e-6).fit(X, y), X)


@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_they_are_encoded_after_all_if_an_offset_would_cost_digits(kernel, C):
    X, y = make_data("SVC", rows=40, columns=600)
    model = svmrs.SVC(kernel=kernel, C=C, gamma=1e-3, tol=1e-6)
    expected = clone(model).fit(X, y).decision_function(X)
    with asserting("short_fat_product", "in_linear" if kernel == "linear" else "in_row_cache"):
        model.fit(X + 1e7, y)
    assert_allclose(model.decision_function(X + 1e7), expected, atol=1e-5)


def test_they_refuse_a_missing_value_by_its_place():
    X, y = make_data("SVC", rows=40, columns=600)
    X[17, 555] = np.nan
    for kernel in ("rbf", "linear"):
        with pytest.raises(ValueError, match=r"row 17, column 555"):
            svmrs.SVC(kernel=kernel).fit(X, y)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("kernel", "rows"), [("rbf", 300), ("linear", 300), ("linear", 900)])
def test_they_add_less_than_twice_their_own_memory(kernel, rows):
    growth = run_in_child(
        f"""
        import svmrs
        from oracles import make_data
        from paths import peak_growth

        X, y = make_data("SVC", rows={rows}, columns={6_000_000 // rows})
        svmrs.SVC().fit(X[:200, :200], y[:200])
        print(peak_growth(lambda: svmrs.SVC(kernel="{kernel}", n_jobs=2).fit(X, y)))
        """
    )
    assert float(growth) < 2 * 48e6 / 2**20


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_class_blocks_give_the_bits_of_cached_rows(kernel, name):
    X, y = make_embeddings(2300, 130, 9)
    y[:700] = 0
    weights = np.where(y == 4, 0.0, 1.0)
    model = getattr(svmrs, name)(kernel=kernel, **({"nu": 0.33} if name == "NuSVC" else {}))
    with asserting("in_full", without=["in_row_cache"]):
        assert clone(model).fit(X[y != 4], y[y != 4]).fit_status_ == 0
    with asserting("in_int16" if kernel == "linear" else "in_float32"):
        whole = clone(model).fit(X, y)
    assert kkt_gap(whole, X, y) < whole.kkt_gap_ + 1e-9 < 1e-3
    assert not set(model.fit(X, y, weights).support_) & set(np.flatnonzero(y == 4))
    with asserting("in_row_cache", without=["in_full"]):
        assert_identical(whole, model.set_params(cache_size=0.5, n_jobs=1).fit(X, y), X[:50])


@pytest.mark.parametrize("tol", [1e-3, 1e-9])
@pytest.mark.parametrize("name", NAMES)
def test_a_linear_fit_in_integers_meets_the_tolerance_in_float64(name, tol):
    X, y = make_data(name, rows=560, columns=700)
    X[:, :5] *= 30
    with asserting("in_int16", "in_full"):
        model = getattr(svmrs, name)(kernel="linear", tol=tol).fit(X + (name == "OneClassSVM"), y)
    assert kkt_gap(model, X + (name == "OneClassSVM"), y) < 1.01 * tol


@pytest.mark.parametrize(
    ("kernel", "classes"), [("rbf", 2), ("poly", 2), ("rbf", 4), ("linear", 24)]
)
def test_labels_from_integers_are_those_of_float64_at_any_distance_from_a_boundary(kernel, classes):
    X, y = make_embeddings(1200, 151, classes)
    model = svmrs.SVC(kernel=kernel, coef0=1, degree=2).fit(X, y)

    def exact(rows):
        with asserting(without=["labels_in_int16"]):
            return np.rint(model.decision_function(rows)).argmax(axis=1)

    label = exact if classes > 2 else lambda rows: model.decision_function(rows) > 0
    labels = label(X)
    low, high, queries = X[labels == 0][:40], X[labels == 1][:40], [X[:50] * 1e4, 0 * X[:1]]
    for _ in range(30):
        middle = (low + high) / 2
        is_low = (label(middle) == 0)[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        queries.append(middle)
    queries = np.vstack(queries)
    # The bound for integers is found only once the model has been used enough to repay it.
    with asserting("labels_in_float32", "labels_in_float64", without=["labels_in_int16"]):
        assert_array_equal(model.predict(queries), label(queries))
    with asserting(without=["labels_in_int16"]):
        for _ in range(50):
            model.predict(X[:100])
    queries = np.tile(queries, (3, 1))
    with asserting("labels_in_int16", "labels_in_float32", "labels_in_float64"):
        assert_array_equal(model.predict(queries), label(queries))


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, np.float32, sp.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize(("classes", "scheme"), [(2, "ovo"), (5, "ovo"), (5, "ovr")])
def test_a_models_first_few_labels_come_from_its_vectors_in_place(
    classes, scheme, kernel, container
):
    X, y = make_embeddings(140, 1301, classes)
    training, queries = container(X[:83]), container(X[83:] * np.linspace(0.5, 2, 57)[:, None])
    model = svmrs.SVC(kernel=kernel, C=10, multi_class=scheme).fit(training, y[:83])
    with asserting("labels_in_place"):
        labels = model.predict(queries)
    assert len(set(labels)) == classes
    with asserting(without=["labels_in_place"]):
        assert_array_equal(labels, model.predict(queries))


def test_first_labels_leave_what_they_cannot_settle_to_the_usual_way():
    X, y = make_embeddings(60, 700, 2)
    model = svmrs.SVC().fit(X, y)
    low, high = X[:1], X[1:2]
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if model.decision_function(middle) > 0 else (middle, high)
    for unsettled, label in (low, 0), (high, 1), (1e4 * X[:1], model.intercept_[0] > 0):
        with asserting("first_labels", without=["labels_in_place"]):
            labels = clone(model).fit(X, y).predict(np.vstack([X[:2], unsettled]))
        assert_array_equal(labels, [0, 1, label])
    with pytest.raises(ValueError, match="NaN"), asserting("first_labels"):
        clone(model).fit(X, y).predict(X[:2] * [[1], [np.nan]])


def test_many_linear_functions_are_applied_through_the_tile():
    X, y = make_embeddings(600, 40, 10)
    model = svmrs.SVC(kernel="linear", decision_function_shape="ovo").fit(X + 3, y)
    with asserting("tiled_weights"):
        values = model.decision_function(X + 3)
    assert_allclose(values, (X + 3) @ model.coef_.T + model.intercept_, rtol=0, atol=1e-11)
    assert_array_equal(model.decision_function(X[7:8] + 3), values[7:8])

"""Each objective reaches the minimum that a general solver finds, by every method."""

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_programmes import OBJECTIVES, assert_optimal, estimator, minimum, objective, samples
from numpy.testing import assert_allclose, assert_array_equal
from paths import asserting
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

every_objective = pytest.mark.parametrize("name", OBJECTIVES)
SEPARATE = [name for name in OBJECTIVES if name != "crammer_singer"]


@every_objective
@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(12, 2), (25, 40), (90, 6)]),
    classes=st.integers(2, 4),
    power=st.integers(-3, 3),
    scaling=st.sampled_from([None, 1.0, 30.0]),
)
def test_small_weighted_problems(name, seed, shape, classes, power, scaling):
    X, y = samples(name, *shape, classes, filled=0.7, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y))
    model = estimator(
        name, C=10.0**power, fit_intercept=bool(scaling), intercept_scaling=scaling or 1
    )
    if isinstance(model, svmrs.LinearSVC):
        y[:2] = 0, 1
        model.class_weight = {0: 2.5}
    assert_optimal(model.fit(X, y, weights), X, y, weights)


@every_objective
def test_every_method(name):
    # The first columns are dense, and the others sparse.
    X, y = samples(name, 500, 24, 5, filled=np.r_[np.ones(4), np.full(20, 0.1)])
    least = minimum(estimator(name), X, y)
    methods = [
        {"dual_descent": False, "hessian_cholesky": True, "dense_columns": True},
        {"dual_descent": False, "hessian_cholesky": False, "newton_shrinking": False},
        {"dual_descent": False, "hessian_cholesky": False, "dense_columns": False},
        {"dual_descent": True, "class_lanes": True},
        {
            "dual_descent": True,
            "class_lanes": False,
            "dense_columns": False,
            "centred_descent": False,
        },
    ]
    for forced in methods[: 3 if name == "l1" else None]:
        on = [strategy for strategy, is_on in forced.items() if is_on]
        with asserting(*on, without=forced.keys() - on, **forced):
            assert_optimal(estimator(name).fit(X, y), X, y, least=least)


@pytest.mark.parametrize("name", SEPARATE)
@pytest.mark.parametrize("factorises", [True, False])
def test_a_tall_table_starts_from_a_subsample_and_shrinks(name, factorises):
    X, y = samples(name, 7000, 4, 2)
    with asserting(
        "newton_subsample", "newton_shrunk", hessian_cholesky=factorises, dual_descent=False
    ):
        assert_optimal(estimator(name, tol=1e-7).fit(X, y), X, y)


@pytest.mark.parametrize("name", ["squared_hinge", "hinge", "tube", "crammer_singer"])
def test_descent_finishes_sparse_rows_and_hands_over_when_it_crawls(name):
    X, y = samples(name, 300, 600, 4, filled=0.015)
    X = sp.csr_array(X / 3)
    with asserting("dual_descent", without=["linear_newton"]):
        assert_optimal(estimator(name, C=0.1, fit_intercept=False).fit(X, y), X, y)
    X, y = samples(name, 100, 150, 4) if name == "crammer_singer" else samples(name, 200, 300, 2)
    X *= np.geomspace(0.01, 100, X.shape[1])
    with asserting("dual_descent", "linear_newton"):
        assert_optimal(estimator(name).fit(X, y), X, y)


@pytest.mark.parametrize("name", ["squared_hinge", "hinge", "tube"])
@pytest.mark.parametrize("scaling", [1, 30, 1e4])
def test_descent_holds_back_its_steps_along_the_mean(name, scaling):
    X, y = samples(name, 400, 600, 2, filled=0.015)
    X = sp.csr_array(abs(X) / 3)
    with asserting("centred_descent"):
        assert_optimal(estimator(name, intercept_scaling=scaling).fit(X, y), X, y)


@every_objective
@pytest.mark.parametrize("C", [1, 1000])
def test_the_defaults_converge_on_unscaled_data(name, C):
    model = estimator(name, C=C)
    loaders = [load_breast_cancer, load_wine]
    if isinstance(model, svmrs.LinearSVR):
        loaders = [lambda **options: load_diabetes(scaled=False, **options)]
    for load in loaders:
        X, y = load(return_X_y=True)
        assert_optimal(model.fit(X, y), X, y)


def test_a_large_intercept_scaling_gives_the_kernel_estimators_free_intercept():
    X, y = samples("hinge", classes=2)
    linear = svmrs.LinearSVC(loss="hinge", intercept_scaling=1e4, tol=1e-10).fit(X + 20, y)
    kernel = svmrs.SVC(kernel="linear", tol=1e-10).fit(X + 20, y)
    assert_allclose(linear.decision_function(X + 20), kernel.decision_function(X + 20), atol=1e-3)


def test_squared_error_without_a_tube_is_ridge_regression():
    X, y = samples("absolute", 3000, 20)
    model = svmrs.LinearSVR(
        loss="squared_epsilon_insensitive", C=0.01, fit_intercept=False, tol=1e-12
    )
    assert_allclose(
        model.fit(X, y).coef_, np.linalg.solve(X.T @ X + 50 * np.eye(20), X.T @ y), rtol=1e-6
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 4])
def test_l1_min_c_is_where_the_first_weight_appears(container, classes):
    X, y = samples("l1", classes=classes, filled=0.5)
    least = svmrs.l1_min_c(container(X), y, intercept_scaling=2)
    for factor in (0.999, 1.001):
        model = estimator("l1", C=factor * least, intercept_scaling=2).fit(X, y)
        assert (model.coef_.any() or model.intercept_.any()) == (factor > 1)


@every_objective
@pytest.mark.parametrize(
    ("rows", "filled"),
    [(9000, np.ones(6)), (4000, np.r_[np.ones(3), np.full(70, 0.05)]), (1500, np.full(1200, 0.01))],
    ids=["dense", "mixed", "sparse"],
)
def test_threads_and_containers_change_no_bit(name, rows, filled):
    X, y = samples(name, rows, len(filled), 4, filled)
    X = X.astype(np.float32)
    first = estimator(name, C=0.1, n_jobs=1).fit(X.astype(float), y)
    long = sp.csr_array(X)
    with_zeros = sp.csr_array(X + (np.arange(X.size).reshape(X.shape) % 97 == 0) * (X == 0) * 1e9)
    with_zeros.data[with_zeros.data == 1e9] = 0
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    long.data.flags.writeable = False
    for given_X in (X, np.asfortranarray(X), with_zeros, long):
        other = estimator(name, C=0.1, n_jobs=2, random_state=5).fit(given_X, y)
        assert_array_equal(other.coef_, first.coef_)
        assert_array_equal(other.intercept_, first.intercept_)


@pytest.mark.parametrize("name", ["squared_hinge", "l1"])
def test_empty_columns_get_weights_of_zero(name):
    X, y = samples(name, 200, 30, filled=0.2)
    columns, narrow = np.arange(30) * 30_000 + 7, sp.csr_array(X)
    wide = sp.csr_array((narrow.data, columns[narrow.indices], narrow.indptr), (200, 2**20))
    model = estimator(name).fit(wide, y)
    assert_optimal(model, wide, y, least=minimum(model, X, y))
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[:, columns])


@every_objective
def test_a_warm_start_reaches_the_same_optimum_sooner(name):
    X, y = samples(name, 900, 10)
    model = estimator(name, warm_start=True).fit(X, y)
    cold_iterations = model.n_iter_
    assert_optimal(model.fit(X, y), X, y)
    if model.loss.startswith("squared") and name != "crammer_singer":
        assert model.n_iter_ == 0 < cold_iterations
    assert_optimal(model.set_params(C=20).fit(X[:500], y[:500]), X[:500], y[:500])
    assert_optimal(model.fit(X[:, :5], y), X[:, :5], y)


@pytest.mark.parametrize("name", ["squared_hinge", "hinge", "tube"])
def test_several_outputs_are_separate_problems(name):
    X, _ = samples(name, 100, 300, filled=0.03)
    Y = np.random.default_rng(1).normal(size=(100, 11))
    Y = Y if name == "tube" else (Y > 0.8).astype(int)
    with asserting("class_lanes"):
        model = estimator(name, C=0.1).fit(X, Y)
    assert_optimal(model, X, Y)
    alone = estimator(name, C=0.1).fit(X, Y[:, 9])
    assert model.predict(X).shape == Y.shape
    assert_allclose(model.coef_[9], np.ravel(alone.coef_), atol=0.02)
    assert objective(alone, X, Y[:, 9]) == pytest.approx(alone.objective_)

"""Threads, the cache, shrinking and the SIMD level change the time, and not the answer."""

import os
import sys

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, dense, kkt_gap, make_data, values_of
from paths import assert_identical, asserting
from processes import run_in_child, run_python
from scipy.spatial.distance import cdist
from sklearn.base import clone
from svmrs import _core


@pytest.mark.parametrize(("rows", "columns"), [(5000, 4), (1500, 60)], ids=["narrow", "cached"])
@pytest.mark.parametrize("name", NAMES)
def test_any_thread_count_gives_the_same_bits(name, rows, columns):
    X, y = make_data(name, rows=rows, columns=columns, classes=3)
    params = {"cache_size": 3, **({"nu": 0.8} if name == "NuSVC" else {})}
    with asserting(capped_threads=False):
        one, *others = (getattr(svmrs, name)(n_jobs=n, **params).fit(X, y) for n in (1, 2, 7))
    for other in others:
        assert_identical(one, other, X[:300])


@pytest.mark.parametrize("name", NAMES)
def test_any_cache_size_gives_the_same_bits(name):
    X, y = make_data(name, rows=1500, columns=60)
    roomy = getattr(svmrs, name)().fit(X, y)
    assert kkt_gap(roomy, X, y) < 1e-3
    for cache_size in (1e-6, 0.05, 1.5):
        assert_identical(roomy, getattr(svmrs, name)(cache_size=cache_size).fit(X, y), X[:50])


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_rows_that_bypass_the_cache_change_no_bit(name):
    X, y = make_data(name, rows=3000, columns=60)
    model = getattr(svmrs, name)(C=0.05)
    with asserting("cache_bypass", without=["in_full"], late_full_matrix=False):
        model.fit(X, y)
    assert np.mean(np.abs(model.dual_coef_) == 0.05) > 0.8
    with asserting("in_row_cache", cache_bypass=False, late_full_matrix=False):
        assert_identical(model, clone(model).fit(X, y), X[:50])


@pytest.mark.parametrize("C", [1, 300])
def test_cached_rows_follow_their_samples_through_shrinking(C):
    """Few samples are support vectors, so the rest are shrunk."""
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 3)) @ random.normal(size=(3, 50))
    y = X[:, 0] * X[:, 1] + 0.3 * random.normal(size=len(X)) > 0
    with asserting("shrink", "unshrink", "reordered_rows", without=["in_full"]):
        roomy = svmrs.SVC(C=C).fit(X, y)
    assert len(roomy.support_) < len(X) / 3
    assert kkt_gap(roomy, X, y) < 1e-3
    for cache_size in (1e-6, 4):
        assert_identical(roomy, svmrs.SVC(C=C, cache_size=cache_size).fit(X, y), X[:50])


@pytest.mark.parametrize("offset", [0, 8])
@pytest.mark.parametrize("name", NAMES)
def test_a_linear_kernel_with_many_columns_turns_to_the_cache_for_the_same_optimum(name, offset):
    X, y = make_data(name, rows=600, columns=450)
    X += offset + (name == "OneClassSVM")
    params = {"tol": 1e-6, **({"C": 0.03} if name.endswith("SVR") else {})}
    # Far from the origin, a one-class fit is over before the cache would pay.
    is_long = (name, offset) != ("OneClassSVM", 8)
    with asserting("in_linear", *["in_int16"] * is_long):
        ours = getattr(svmrs, name)(kernel="linear", **params).fit(X, y)
    assert kkt_gap(ours, X, y) < 1.01e-6
    assert_identical(ours, clone(ours).set_params(cache_size=0.05, n_jobs=1).fit(X, y), X)
    given = getattr(svmrs, name)(kernel="precomputed", **params).fit(X @ X.T, y)
    assert ours.objective_ == pytest.approx(given.objective_, rel=1e-7)


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_hundreds_of_free_variables_in_a_singular_kernel_do_not_stall(name):
    X, y = make_data(name, rows=400, columns=300)
    with asserting("newton"):
        assert kkt_gap(getattr(svmrs, name)(kernel="linear", C=10).fit(X, y), X, y) < 1e-3


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_conjugate_steps_reach_the_same_optimum_in_fewer_iterations(name):
    X, y = make_data(name, rows=1500, columns=4)
    with asserting("conjugate_steps"):
        conjugate = getattr(svmrs, name)(C=100).fit(X, y)
    with asserting(conjugate_steps=False):
        plain = clone(conjugate).fit(X, y)
    assert kkt_gap(conjugate, X, y) < 1e-3
    assert conjugate.objective_ == pytest.approx(plain.objective_, rel=1e-6)
    assert conjugate.n_iter_ < 0.85 * plain.n_iter_


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "chi2", "intersection", "tanimoto"])
def test_a_few_rows_get_the_bits_that_they_get_among_many(kernel):
    X, y = make_data("SVC", rows=400, columns=120, classes=3)
    X = np.abs(X)
    X[:5] *= 30
    model = svmrs.SVC(kernel=kernel, decision_function_shape="ovo").fit(X[2:], y[2:])
    values, labels = model.decision_function(X), model.predict(X)
    for rows in (slice(1), slice(1, 4), slice(10, 14)):
        with asserting("vector_panels"):
            assert_array_equal(model.decision_function(X[rows]), values[rows])
            assert_array_equal(model.predict(X[rows]), labels[rows])


def test_a_broad_linear_fit_keeps_its_digits_beside_one_huge_column():
    X, y = make_data("SVC", rows=600, columns=450)
    X[:, 0] *= 1e6
    assert svmrs.SVC(kernel="linear").fit(X, y).fit_status_ == 0


def test_a_precomputed_kernel_with_scaled_rows_still_converges():
    X, y = make_data("SVC", rows=1000)
    K = np.exp(-cdist(X, X, "sqeuclidean") / 5) * np.random.default_rng(0).uniform(
        1, 1.3, (1000, 1)
    )
    assert svmrs.SVC(kernel="precomputed").fit(K, y).fit_status_ == 0


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_rows_from_empty_to_full_give_the_same_bits_from_any_container(kernel):
    random = np.random.default_rng(0)
    filled = random.permutation(np.r_[np.linspace(0, 0.9, 400) ** 3, np.ones(100)])
    filled[100:140] = 1
    X = random.normal(size=(500, 45)) * (random.random((500, 45)) < filled[:, None])
    y = random.integers(3, size=500)
    model = svmrs.SVC(kernel=kernel, gamma=0.05, decision_function_shape="ovo").fit(X, y)
    assert kkt_gap(model, X, y) < 1e-3
    with_zeros = sp.csr_matrix(np.ones_like(X))
    with_zeros.data = X.ravel()
    for other in (np.asfortranarray(X), sp.csr_matrix(X), with_zeros):
        assert_identical(model, clone(model).fit(other, y), X)
        assert_array_equal(model.decision_function(other), model.decision_function(X))
    assert_allclose(model.decision_function(X), model.to_sklearn().decision_function(X), atol=1e-11)


def make_texts(rows, classes, words=3000):
    """Rows of unit length, whose words follow Zipf's law. The class leans on the common ones."""
    random = np.random.default_rng(0)
    chance = np.minimum(0.9, 12 / random.permutation(np.arange(1, words + 1)))
    X = (random.random((rows, words)) < chance) * random.uniform(0.1, 1, (rows, words))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    score = X @ random.normal(size=words) + 0.3 * random.normal(size=rows)
    return X, np.argsort(np.argsort(score)) ** 2 * classes // rows**2


@pytest.mark.parametrize(("rows", "classes"), [(1300, 2), (900, 3), (2100, 25)])
def test_texts_give_the_same_bits_from_the_whole_matrix_from_rows_and_from_any_container(
    rows, classes
):
    X, y = make_texts(rows, classes, words=1500)
    with asserting("in_full", "inverted_index"):
        whole = svmrs.SVC(C=3).fit(sp.csr_matrix(X), y)
    assert kkt_gap(whole, X, y) < 1e-3
    with asserting("in_row_cache", without=["in_full"]):
        assert_identical(whole, svmrs.SVC(C=3, cache_size=2).fit(sp.csr_matrix(X), y), X[:50])
    assert_identical(whole, svmrs.SVC(C=3, n_jobs=1).fit(X, y), X[:50])


@pytest.mark.parametrize("unused", [0, 10**7], ids=["ranked", "listed"])
def test_common_rare_and_unseen_words_all_count_in_a_prediction(unused):
    X, y = make_texts(900, 2)
    X[:600, :300] = 0
    X[7] = X[700] = 0.02
    X[8] = X[701] = 0
    wide = sp.hstack([sp.csr_matrix(X), sp.csr_matrix((900, unused))], format="csr")
    with asserting("listed_columns" if unused else "ranked_columns"):
        model = svmrs.SVC(gamma=1).fit(wide[:600], y[:600])
    K = np.exp(-cdist(X, X[model.support_], "sqeuclidean"))
    expected = K @ dense(model.dual_coef_)[0] + model.intercept_
    assert_allclose(model.decision_function(wide), expected, rtol=0, atol=1e-12)
    assert_array_equal(model.predict(wide), expected > 0)


@pytest.mark.parametrize("name", NAMES)
def test_shrinking_reaches_the_same_optimum(name):
    X, y = make_data(name, rows=1500)
    with asserting("shrink", "unshrink"):
        on = getattr(svmrs, name)(tol=1e-7).fit(X, y)
    with asserting(without=["shrink"]):
        off = getattr(svmrs, name)(tol=1e-7, shrinking=False).fit(X, y)
    assert on.objective_ == pytest.approx(off.objective_, rel=1e-6)
    assert_allclose(values_of(on, X), values_of(off, X), atol=1e-4)


def test_a_rows_prediction_does_not_depend_on_its_batch():
    X, y = make_data("SVC", rows=900, classes=3)
    model = svmrs.SVC(decision_function_shape="ovo").fit(X, y)
    batch = np.r_[X[:200], [[1e30] * 5, [-1e9] * 5]]
    for method in (model.predict, model.decision_function):
        assert_array_equal(method(batch), np.concatenate([method(row[None]) for row in batch]))


@pytest.mark.parametrize(
    ("rows", "params"), [(900, {}), (4000, {"C": 1000, "gamma": 1})], ids=["smooth", "local"]
)
def test_labels_follow_the_float64_decision_value_at_the_boundary(rows, params):
    X, y = make_data("SVC", rows=rows)
    with asserting(*["rbf_error_bound"] * bool(params)):
        model = svmrs.SVC(**params).fit(X, y)
    assert kkt_gap(model, X, y) == pytest.approx(model.kkt_gap_, abs=1e-9)
    values = model.decision_function(X)
    low, high = X[values < 0][:200], X[values > 0][:200]
    for _ in range(35):
        middle = (low + high) / 2
        above = model.decision_function(middle)[:, None] > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    assert np.abs(model.decision_function(low)).max() < 1e-8
    assert_array_equal(model.predict(np.r_[low, high]), np.repeat([0, 1], 200))


def check_every_tile_shape():
    """Rows of each density take another shape of tile."""
    random = np.random.default_rng(0)
    for columns, filled in ((7, 1), (150, 1), (60, 0.3), (100, 0.1), (5000, 0.004)):
        X = sp.random(333, columns, density=filled, format="csr", random_state=random)
        y = random.normal(size=333)
        for kernel in ("rbf", "poly", "sigmoid", "linear"):
            model = svmrs.SVR(kernel=kernel, coef0=0.2, tol=1e-6).fit(X, y)
            assert kkt_gap(model, X, y) < 1.01e-6
            for count in (1, 3, 5):
                assert_array_equal(model.predict(X[:count]), model.predict(X)[:count])


@pytest.mark.parametrize("level", _core.simd_levels()[1])
def test_each_simd_level(level, monkeypatch, capsys):
    monkeypatch.setenv("SVMRS_SIMD", level)
    svmrs.show_config()
    assert f"SIMD: {level}\n" in capsys.readouterr().out
    with asserting("sparse_tile", "wide_panel", "inverted_index", "narrow_tile", "vector_panels"):
        check_every_tile_shape()


def test_a_misspelt_simd_level_is_an_error(monkeypatch):
    monkeypatch.setenv("SVMRS_SIMD", "avx3")
    with pytest.raises(ValueError, match="SVMRS_SIMD must be one of"):
        svmrs.SVC().fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("first", "later"), [("1", "2"), ("2", "1")])
def test_default_threads_honour_openmp_as_it_was_at_import(first, later):
    code = f"import os, svmrs; os.environ['OMP_NUM_THREADS'] = '{later}'; svmrs.show_config()"
    expected = min(int(first), os.process_cpu_count())
    assert f"threads: {expected}\n" in run_python(code, OMP_NUM_THREADS=first)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cache_is_a_ceiling_taken_only_as_used():
    growth = run_in_child(
        """
        import svmrs
        from oracles import make_data
        from paths import peak_growth

        svmrs.SVC().fit(*make_data("SVC"))
        for rows, cache_size in ((7000, 20), (600, 1000), (7000, 1000)):
            X, y = make_data("SVC", rows=rows, columns=50)
            print(peak_growth(lambda: svmrs.SVC(cache_size=cache_size, n_jobs=2).fit(X, y)))
        """
    )
    capped, small, uncapped = map(float, growth.split())
    assert capped < 20 + 35 < uncapped
    assert small < 20


@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize("strategy", dict(_core.Experiment.strategies()))
def test_forcing_any_strategy_leaves_the_optimum(strategy, is_on):
    problems = [
        (svmrs.SVC(C=10), *make_data("SVC", rows=700)),
        (svmrs.NuSVR(), *make_data("SVR", rows=300, columns=300)),
        (svmrs.SVR(kernel="linear"), *make_data("SVR", rows=300, columns=20)),
    ]
    for model, X, y in problems:
        with asserting(without=[strategy] * (not is_on), **{strategy: is_on}):
            assert kkt_gap(model.fit(X, y), X, y) < model.tol


def test_an_unknown_strategy_is_refused():
    with pytest.raises(ValueError, match='no strategy "shrnking"'):
        _core.Experiment(shrnking=False)

"""A fit on worker processes reaches the optimum that a fit on one machine does."""

import pickle
from threading import get_native_id

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from oracles import NAMES, kkt_gap, make_data, solve_by_qp, values_of
from sklearn.base import clone
from svmrs._core import Experiment
from svmrs.distributed import fit, predict
from svmrs.distributed._shards import Shards


def assert_as_local(model, X, y, weights=None):
    local = clone(model).fit(X, y, weights)
    assert kkt_gap(model, X, y, weights) < model.tol
    assert model._gamma == pytest.approx(local._gamma, rel=1e-12)
    assert model.objective_ == pytest.approx(local.objective_, rel=1e-6)
    np.testing.assert_allclose(values_of(model, X), values_of(local, X), atol=100 * model.tol)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
@pytest.mark.parametrize("name", NAMES)
def test_each_estimator_passes_the_float64_check(client, name, kernel):
    X, y = make_data(name, rows=1500)
    X += name == "OneClassSVM"
    model = getattr(svmrs, name)(kernel=kernel, coef0=1, tol=1e-5)
    if name == "NuSVC":
        model.nu = 0.7
    assert fit(model, da.from_array(X, (400, 2)), da.from_array(y, 700), client=client) is model
    assert_as_local(model, X, y)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_that_is_large_enough_for_a_pilot(client, name):
    X, y = make_data(name, rows=3100)
    assert_as_local(fit(getattr(svmrs, name)(tol=1e-5), X, y, client=client), X, y)


def test_shards_that_set_samples_aside_before_the_first_move(client):
    X, y = make_data("SVR", rows=2500)
    y = np.clip(y / 12, -0.125, 0.125)
    assert_as_local(fit(svmrs.SVR(C=0.01, tol=1e-5), X, y, client=client), X, y)


def test_a_local_kernel_that_starts_from_regions(client):
    X, y = make_data("SVC", rows=6100)
    assert_as_local(fit(svmrs.SVC(C=300, gamma=2, tol=1e-5), X, y, client=client), X, y)


@pytest.mark.parametrize("name", NAMES)
def test_a_small_weighted_problem_matches_a_general_solver(client, name):
    X, y = make_data(name, rows=50)
    weights = np.random.default_rng(0).uniform(0.5, 2, 50)
    model = fit(getattr(svmrs, name)(tol=1e-9), X, y, weights, client=client)
    objective, values, _ = solve_by_qp(model, X, y, weights)
    assert model.objective_ == pytest.approx(objective, rel=1e-7)
    np.testing.assert_allclose(values_of(model, X), values, atol=1e-5)


def test_shards_that_are_uneven_empty_weightless_or_of_one_class(client):
    X, y = make_data("SVC", rows=1800, classes=4)
    X, y = X[np.argsort(y)], np.sort(y)
    weights = np.random.default_rng(0).uniform(0.5, 2, 1800)
    weights[600:1200] = 0
    X[600:1200] *= 1000
    chunks = da.from_array(X, ((0, 1, 1500, 0, 299, 0), 5))
    model = svmrs.SVC(class_weight="balanced", tol=1e-5, decision_function_shape="ovo")
    fit(model, chunks, y, da.from_array(weights, 333), client=client)
    assert_as_local(model, X, y, weights)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])


def test_a_coordinator_with_threads_finds_a_client_that_is_not_the_default(client):
    X, y = make_data("SVC", rows=2000)
    assert kkt_gap(fit(svmrs.SVC(n_jobs=2), X, y, client=client), X, y) < 1e-3


def test_fewer_rows_than_workers(client):
    model = fit(svmrs.SVC(kernel="linear", C=10), [[0], [2]], ["a", "b"], client=client)
    np.testing.assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1, -1])


def test_a_hard_problem_with_wide_rows_uses_shrinking_and_the_cache(client):
    X, y = make_data("SVR", rows=4000, columns=60)
    model = fit(svmrs.SVR(C=30, gamma=0.003, cache_size=4), X, y, client=client)
    assert_as_local(model, X, y)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_wide_sparse_rows_whose_columns_differ_between_shards(client, is_lazy):
    random = np.random.default_rng(0)
    X = sp.random_array((900, 20_000), density=0.002, rng=random, format="lil")
    y = random.integers(2, size=900)
    X[:600, 7] = (1 + y[:600])[:, None]  # Its median is not zero, yet the last shard lacks it.
    X = sp.csr_matrix(X)
    given = da.from_array(X, (250, -1), asarray=False) if is_lazy else X
    model = fit(svmrs.SVC(gamma=0.1, tol=1e-5), given, y, client=client)
    local = clone(model).fit(X, y)
    assert sp.issparse(model.support_vectors_)
    np.testing.assert_allclose(model.decision_function(X), local.decision_function(X), atol=1e-4)
    lazy = predict(model, da.from_array(X, (250, -1), asarray=False))
    np.testing.assert_array_equal(lazy.compute(scheduler=client), model.predict(X))


def test_a_filtered_dataframe_with_names_labels_and_probabilities(client):
    X, y = make_data("SVC", rows=900, classes=3)
    table = pd.DataFrame(X, columns=list("abcde")).assign(label=np.array(["x", "y", "z"])[y])
    table["e"] = (table["e"] > 0).astype(int)
    keep = lambda table: table[(table.index < 200) | (table.index >= 500)]  # noqa: E731
    lazy, table = dd.from_pandas(table, npartitions=9).map_partitions(keep), keep(table)
    features = list("abcde")
    model = svmrs.SVC(probability=True, random_state=0)
    fit(model, lazy[features], lazy["label"], client=client)
    local = clone(model).fit(table[features], table["label"])
    assert model.feature_names_in_.tolist() == features
    assert model.classes_.tolist() == ["x", "y", "z"]
    lazily = predict(pickle.loads(pickle.dumps(model)), lazy[features], "predict_proba")
    expected = local.predict_proba(table[features])
    np.testing.assert_allclose(lazily.compute(scheduler=client), expected, atol=0.02)


def test_prediction_is_lazy_and_keeps_the_model_as_it_was(client):
    X, y = make_data("SVR")
    model = svmrs.SVR().fit(X, y)
    expected, lazy = model.predict(X), predict(model, da.from_array(X, ((50, 0, 70), 2)))
    model.fit(X, -y)
    assert lazy.chunks == ((50, 70),)
    np.testing.assert_array_equal(lazy.compute(scheduler=client), expected)
    with pytest.raises(ValueError, match="expecting 5 features"):
        predict(model, da.zeros((4, 3)))


@pytest.mark.parametrize(
    ("estimator", "change", "error", "message"),
    [
        (svmrs.SVC(), lambda X: X[:-1], ValueError, "inconsistent numbers"),
        (svmrs.SVC(), lambda X: X[:0], ValueError, "no samples"),
        (svmrs.SVC(), lambda X: X[:, 0], ValueError, "two dimensions"),
        (svmrs.SVC(), lambda X: X * 1j, ValueError, "Complex"),
        (svmrs.SVC(), lambda X: da.where(X[100, 3] == X, np.nan, X), ValueError, "row 100, col"),
        (svmrs.SVC(C=-1), lambda X: X, ValueError, "C must be positive"),
        (svmrs.SVC(kernel="precomputed"), lambda X: X, ValueError, "kernel must be"),
        (svmrs.SVC(C=np.inf, kernel="linear"), lambda X: X, svmrs.NotSeparableError, "C=inf"),
        (svmrs.SVCCV(), lambda X: X, TypeError, "estimator must be"),
    ],
)
def test_bad_input_is_named(client, estimator, change, error, message):
    X, y = make_data("SVC")
    with pytest.raises(error, match=message):
        fit(estimator, change(da.from_array(X, (50, 5))), y, client=client)
    assert not hasattr(estimator, "support_")


@pytest.mark.parametrize(("name", "kernel"), [("SVC", "laplacian"), ("SVR", "tanimoto")])
def test_several_outputs_with_another_kernel(client, name, kernel):
    X, _ = make_data(name, rows=600)
    y = np.sin(X[:, :3]) if name == "SVR" else X[:, :3] * X[:, 1:4] > 0
    model = getattr(svmrs, name)(kernel=kernel, tol=1e-5)
    fit(model, lazy := da.from_array(X, (250, 5)), da.from_array(y, (200, 2)), client=client)
    for single, column in zip(model.estimators_, y.T, strict=True):
        assert kkt_gap(single, X, column) < model.tol
    np.testing.assert_array_equal(predict(model, lazy).compute(scheduler="sync"), model.predict(X))


def test_a_coordinator_that_is_given_one_thread_starts_no_more(client, monkeypatch):
    X, y = make_data("SVC", rows=300, classes=6)
    senders, send = set(), Shards.send
    monkeypatch.setattr(Shards, "send", lambda *given: (senders.add(get_native_id()), send(*given)))
    assert_as_local(fit(svmrs.SVC(tol=1e-5, n_jobs=1), X, y, client=client), X, y)
    assert senders == {get_native_id()}


def test_pairs_of_classes_and_their_folds_share_rounds(client, monkeypatch):
    X, y = make_data("SVC", rows=300, classes=6)
    sent, send = [], Shards.send
    monkeypatch.setattr(Shards, "send", lambda *given: (sent.append(given), send(*given)))
    local, rounds = svmrs.SVC(tol=1e-8, probability=True, random_state=0).fit(X, y), []
    for is_shared in (True, False):
        with Experiment(shared_rounds=is_shared):
            model = fit(clone(local), X, y, client=client)
        np.testing.assert_allclose(
            model.decision_function(X), local.decision_function(X), atol=1e-5
        )
        np.testing.assert_allclose(model.predict_proba(X), local.predict_proba(X), atol=0.03)
        rounds.append(len(sent) - sum(rounds))
    assert 2 * rounds[0] < rounds[1]

"""Linear SVMs on rows that are spread over workers."""

import dask.array as da
import numpy as np
import psutil
import pytest
import scipy.sparse as sp
import svmrs
from linear_programmes import OBJECTIVES, assert_optimal, estimator, samples
from numpy.testing import assert_allclose
from svmrs.distributed import fit, predict
from svmrs.distributed._shards import Shards


@pytest.mark.parametrize("name", [name for name in OBJECTIVES if name != "crammer_singer"])
def test_a_cluster_reaches_the_optimum(client, name):
    X, y = samples(name, 900, 6)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    model = fit(estimator(name), da.from_array(X, 200), y, weights, client=client)
    assert_optimal(model, X, y, weights)
    with client.as_current():
        assert_allclose(predict(model, da.from_array(X, 200)).compute(), model.predict(X))


@pytest.mark.parametrize("name", ["squared_hinge", "l1"])
def test_wide_sparse_rows(client, name):
    X, y = samples(name, 300, 2500, 2, filled=0.004)
    X = sp.csr_array(X)
    assert_optimal(fit(estimator(name, C=0.2), X, y, client=client), X, y)


def test_probabilities_and_several_labels(client):
    X, y = samples("hinge", 300)
    Y, model = (
        np.c_[y == 0, y < 2].astype(int),
        svmrs.LinearSVC(probability=True, random_state=0, tol=1e-10),
    )
    expected = model.fit(X, Y).predict_proba(X)
    assert_allclose(fit(model, X, Y, client=client).predict_proba(X), expected, atol=1e-5)


def test_a_lost_worker_costs_time_and_not_the_fit(client, monkeypatch):
    client.wait_for_workers(3, timeout=120)
    before, sent, send = set(client.nthreads()), [], Shards.send

    def kill_once(shards, requests):
        sent.append(requests)
        if len(sent) == 9:
            psutil.Process(next(iter(client.cluster.workers.values())).pid).kill()
        send(shards, requests)

    monkeypatch.setattr(Shards, "send", kill_once)
    X, y = samples("hinge", 900, classes=2)
    assert_optimal(fit(estimator("hinge"), X, y, client=client), X, y)
    assert before - set(client.nthreads())


def test_what_a_cluster_cannot_do_is_refused(client):
    X, y = samples("hinge")
    with pytest.raises(ValueError, match="multi_class must be 'ovr' on a cluster"):
        fit(estimator("crammer_singer"), X, y, client=client)
    with pytest.raises(ValueError, match="no checkpoints"):
        fit(estimator("hinge"), X, y, client=client, checkpoint="file")
    X[140, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at row 140, column 2"):
        fit(estimator("hinge"), X, y, client=client)

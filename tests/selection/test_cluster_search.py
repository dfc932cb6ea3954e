"""Searches on a Dask cluster of worker processes, against the same ones in this process."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from processes import local_cluster
from selection_samples import classes, curve, table, weights
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, ParameterGrid, cross_val_score
from svmrs import SVC, SVCCV, SVRCV, OneClassSVMCV, _core
from svmrs.selection._cluster import _divide, _score_part
from svmrs.selection._prepared import Prepared
from svmrs.selection._scoring import Scoring

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")
GRID = {"Cs": [10, 0.3, 1], "gammas": [0.4, "scale"], "cv": 3, "tol": 1e-8}


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def fit_on_workers(search, X, y, **options):
    """Fails if this process solves anything."""
    refuse = mock.Mock(side_effect=AssertionError("a fit ran outside the cluster"))
    with (
        mock.patch.object(_core, "fit", refuse),
        mock.patch.object(_core.selection, "cross_validate", refuse),
        joblib.parallel_config(backend="dask"),
    ):
        return clone(search).set_params(refit=False).fit(X, y, **options)


def compare(search, X, y, **options):
    spread = fit_on_workers(search, X, y, **options)
    search.fit(X, y, **options)
    assert spread.cv_results_.keys() == search.cv_results_.keys()
    assert spread.cv_results_["params"] == search.cv_results_["params"]
    for key in search.cv_results_:
        if key.endswith("test_score"):
            assert_allclose(spread.cv_results_[key], search.cv_results_[key], atol=1e-6)
    assert spread.best_params_ == search.best_params_


@pytest.mark.parametrize("kinds", [2, 3])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced", "scoring": "f1_macro"},
        {"scoring": "neg_log_loss", "probability": True, "random_state": 0},
    ],
    ids=str,
)
def test_classification(client, params, kinds):
    compare(SVCCV(**GRID, **params), *classes(150, kinds), sample_weight=weights(150))


def test_regression_with_groups_and_the_default_grid(client):
    compare(SVRCV(cv=GroupKFold(4), tol=1e-9), *curve(100), groups=np.arange(100) % 7)


def test_preprocessing_several_outputs_and_novelty(client):
    X, y = table()
    compare(
        SVRCV(**GRID, epsilons=1, preprocess=True),
        X,
        np.column_stack([y, -3 * y + X["age"].isna()]),
    )
    compare(OneClassSVMCV(nu=0.2, gammas=3, tol=1e-8, preprocess=True), X, None)


def test_containers(client):
    X, y = classes(150, 3)
    y = np.array(["a", "b", "c"])[y]
    compare(SVCCV(**GRID), sp.csr_array(X * (X > 0)), y)
    compare(SVCCV(**GRID, class_weight={"a": 3}), pd.DataFrame(X, columns=[*"uvw"]), pd.Series(y))
    compare(SVCCV(**GRID, kernel="precomputed"), rbf_kernel(X), y)
    compare(SVCCV(**GRID, kernel=lambda A, B: rbf_kernel(A, B)), X.tolist(), y)


def test_grid_search_over_the_plain_estimator(client):
    compare(GridSearchCV(SVC(), {"C": [0.3, 3], "gamma": [0.1, 1]}), *classes(150, 3))


@pytest.mark.parametrize(
    "search", [SVCCV(**GRID), GridSearchCV(SVC(), {"C": [1, 2, 3, 4]}, cv=3)], ids=["CV", "grid"]
)
def test_every_worker_takes_part_with_one_thread(client, search, tmp_path):
    def process(*_):
        # Dask leaves brief tasks on the worker that has their data, so these wait for company.
        (tmp_path / str(os.getpid())).touch()
        while len(os.listdir(tmp_path)) < 2 and time.time() < deadline:
            time.sleep(0.05)
        return os.getpid()

    def reported(scorer):
        results = fit_on_workers(clone(search).set_params(scoring=scorer), *classes()).cv_results_
        return {value for split in range(3) for value in results[f"split{split}_test_score"]}

    deadline = time.time() + 60
    assert reported(process) == set(client.run(os.getpid).values())
    assert reported(lambda *_: _core.default_threads()) == {1}


def test_a_task_takes_one_thread_where_nothing_caps_them(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = classes()
    splits = [(np.arange(40), np.arange(40, 60))]
    scores, _ = _score_part(
        Prepared,
        SVC(n_jobs=-1),
        X,
        y,
        None,
        Scoring(lambda model, *_: model.n_jobs, {}),
        [{"C": 1}],
        splits,
    )
    assert scores.tolist() == [[1]]


def test_the_refit_and_the_progress_bar(client, capsys):
    X, y = classes(150)
    with joblib.parallel_config(backend="dask"):
        search = SVCCV(**GRID, verbose=True).fit(X, y)
    assert "18/18" in capsys.readouterr().err
    assert_array_equal(search.decision_function(X), SVCCV(**GRID).fit(X, y).decision_function(X))


def test_a_search_inside_cross_validation(client):
    X, y = classes(150)
    with joblib.parallel_config(backend="dask"):
        scores = cross_val_score(SVCCV(**GRID), X, y, cv=2)
    assert_array_equal(scores, cross_val_score(SVCCV(**GRID), X, y, cv=2))


@pytest.mark.parametrize("scoring", [None, lambda model, *_: len(model.support_)])
def test_unconverged_fits_warn_here(client, scoring):
    with pytest.warns(ConvergenceWarning, match="held-out problems"):
        fit_on_workers(SVCCV(**GRID, max_iter=1, scoring=scoring), *classes())


def test_errors_are_raised_here(client):
    with pytest.raises(ValueError, match="C must be positive"):
        fit_on_workers(SVCCV(Cs=[1, -1]), *classes())


@pytest.mark.parametrize(("wanted", "tasks"), [(2, 3), (4, 6), (100, 15)])
def test_tasks_cover_the_grid_once_and_keep_each_walk_whole(wanted, tasks):
    points = list(ParameterGrid({"C": [1, 2], "gamma": [0.1, 1, "scale"]}))
    parts = _divide(points, 5, wanted)
    assert len(parts) == tasks
    cells = [(point, split) for path, splits in parts for point in path for split in splits]
    assert sorted(cells) == list(np.ndindex(6, 5))
    assert all([points[at]["C"] for at in path] == [1, 2] for path, _ in parts)


def test_the_manuals_example_runs_as_a_script(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "model-selection.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (example,) = [example for example in examples if "Client" in example]
    data = "import svmrs\nX_train, y_train = [[x] for x in range(20)], [0] * 10 + [1] * 10\n"
    (script := tmp_path / "example.py").write_text(data + example)
    subprocess.run([sys.executable, script], check=True, timeout=120)


def test_other_backends_leave_the_search_here_and_dask_unloaded():
    script = """if True:
        import os, sys, joblib, svmrs
        with joblib.parallel_config(backend="loky", n_jobs=2):
            search = svmrs.SVRCV(scoring=lambda *_: os.getpid())
            search.fit([[x] for x in range(20)], range(20))
        assert search.best_score_ == os.getpid()
        assert not {"dask", "distributed"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)

"""The cross-validation behind the commands."""

import subprocess
import sys

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose
from selection_samples import classes, curve
from svmrs import _core
from svmrs._names import CLASSIFIERS
from svmrs._params import select_params
from svmrs.selection._grid import Data, cross_val_predict, grid_search

PEERS = {
    "c_svc": sklearn.svm.SVC(C=3),
    "nu_svc": sklearn.svm.NuSVC(nu=0.4),
    "epsilon_svr": sklearn.svm.SVR(C=3),
    "nu_svr": sklearn.svm.NuSVR(C=3),
    "one_class": sklearn.svm.OneClassSVM(nu=0.33),
}


def problem(formulation):
    X, y = classes(kinds=3) if formulation in CLASSIFIERS else curve()
    peer = PEERS[formulation].set_params(tol=1e-8, gamma=0.5)
    params = select_params({**peer.get_params(), "formulation": formulation, "probability": False})
    return Data(X, y.astype(float)), params, peer


@pytest.mark.parametrize("formulation", PEERS)
@pytest.mark.parametrize("folds", [4, 10**30])
def test_predictions_equal_libsvm_on_the_same_folds(formulation, folds):
    data, params, peer = problem(formulation)
    X, y = data.samples, data.targets
    expected = np.full(60, np.nan)
    for test in _core.selection.deal_folds(y * (formulation in CLASSIFIERS), min(folds, 60), 5):
        expected[test] = peer.fit(np.delete(X, test, 0), np.delete(y, test)).predict(X[test])
    assert_allclose(cross_val_predict(data, params, folds, seed=5).values, expected, atol=1e-4)


def test_folds_are_a_stratified_partition_that_follows_the_seed():
    y = classes(101, 3)[1].astype(float)
    folds = _core.selection.deal_folds(y, 7, 0)
    assert sorted(np.concatenate(folds)) == list(range(101))
    counts = [np.bincount(y[fold].astype(int)) for fold in folds]
    assert np.ptp(counts, axis=0).max() == 1
    assert set(folds[0]) != set(_core.selection.deal_folds(y, 7, 1)[0])


@pytest.mark.parametrize("formulation", list(PEERS)[:4])
def test_grid_scores_are_those_of_each_point_alone(formulation):
    data, params, _ = problem(formulation)
    grid = grid_search(data, params, 3, axes={"gamma": [1.0, 0.5], "C": 4})
    for point, score in zip(grid.points, grid.scores, strict=True):
        errors = cross_val_predict(data, params | point, 3).values - data.targets
        expected = np.mean(errors == 0 if formulation in CLASSIFIERS else errors**2)
        assert score == pytest.approx(expected, abs=1e-5)
    best = max if formulation in CLASSIFIERS else min
    assert grid.scores[grid.best_index] == best(grid.scores)


def test_it_loads_neither_scikit_learn_nor_scipy():
    code = "import sys, svmrs.selection._grid; assert not {'sklearn', 'scipy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

"""Exported graphs, run in onnxruntime, against the estimators."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runs import check, run
from svmrs._names import KERNELS
from svmrs._onnx import _kernels
from svmrs.commands import main
from table_samples import customers


def samples(classes=4):
    rng = np.random.default_rng(0)
    X = (rng.random((240, 5)) * (rng.random((240, 5)) < 0.8)).astype(np.float32)
    X[[0, -1]] = 0
    return X, (X[:, :classes] + 0.3 * rng.normal(size=(240, classes))).argmax(axis=1)


@pytest.mark.parametrize("kernel", [name for name, it in KERNELS.items() if not it.is_given])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_each_kernel(kernel, container):
    X, y = samples()
    model = svmrs.SVC(kernel=kernel, coef0=0.5, probability=True, decision_function_shape="ovo")
    check(model.fit(container(X[:150]), y[:150]), X)


@pytest.mark.parametrize("preprocess", [False, True])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (svmrs.SVC(probability=True), lambda X, y: y > 1),
        (svmrs.SVC(), lambda X, y: np.array(["a", "b", "é", "d"])[y]),
        (svmrs.NuSVC(nu=0.3, break_ties=True), lambda X, y: y - 2**60),
        (svmrs.SVC(multi_class="ovr", probability=True), lambda X, y: y),
        (svmrs.SVC(probability=True), lambda X, y: (X[:, :3] > 0.5).astype(int)),
        (svmrs.SVC(class_weight={1: 0}, probability=True), lambda X, y: y),
        (svmrs.SVR(), lambda X, y: 1e4 * X[:, 0]),
        (svmrs.SVR(epsilon=1e9), lambda X, y: X[:, 0]),
        (svmrs.NuSVR(), lambda X, y: X[:, :2] * [1, 50]),
        (svmrs.OneClassSVM(nu=0.3, probability=True), lambda X, y: None),
    ],
)
def test_each_kind_of_model(model, target, preprocess):
    X, y = samples()
    y = target(X, y)
    if preprocess:
        X[::7, 1] = np.nan
    check(model.set_params(preprocess=preprocess).fit(X, y), X)


def test_tied_votes_go_the_same_way(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 3)).astype(np.float32), rng.integers(0, 5, 400)
    model = svmrs.SVC(gamma=1, probability=True).fit(X[:100], y[:100])
    assert (model.predict(X) != model.decision_function(X).argmax(axis=1)).any()
    check(model, X)
    svmrs.write_svmlight(tmp_path / "data", X[:100], y[:100])
    assert main(["train", "-q", "-b", "1", str(tmp_path / "data"), str(tmp_path / "model")]) == 0
    model = svmrs.load(tmp_path / "model")
    assert not model._model.ties_follow_classes
    check(model, X)
    wider = np.hstack([X, X])
    assert_array_equal(run(model.to_onnx(6), wider)["prediction"], model.predict(wider))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_model_from_scikit_learn():
    X, y = samples(2)
    check(svmrs.from_sklearn(sklearn.svm.NuSVC().fit(X, y)), X)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize("offset", [1, 1000])
def test_points_on_a_one_class_boundary_stay_inside(kernel, offset):
    X = samples()[0] + np.float32(offset if kernel in ("rbf", "laplacian") else 1)
    model = svmrs.OneClassSVM(kernel=kernel, nu=0.2, tol=1e-9).fit(X)
    assert np.abs(model.decision_function(X)).min() < 1e-8
    assert_array_equal(run(model.to_onnx(), X)["prediction"], model.predict(X))


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 100])
def test_rows_go_through_in_blocks(rows, monkeypatch):
    X, y = samples()
    model = svmrs.SVC().fit(X, y)
    monkeypatch.setattr(_kernels, "_BLOCK_VALUES", 7 * len(model.support_))
    values = run(model.to_onnx(), X[:rows])["decision_values"]
    assert_allclose(values, model.decision_function(X)[:rows], atol=1e-9, strict=True)


def test_a_table_has_an_input_for_each_column():
    (X, labels, amounts), (new, _, _) = customers(), customers(seed=1)
    new.loc[0, "city"] = "Turku"
    model = svmrs.SVC(preprocess=True, probability=True).fit(X, labels)
    check(model, new)
    assert json.loads(model.to_onnx().metadata_props[0].value) == ["no", "yes"]
    check(svmrs.SVR(preprocess=True).fit(X[["city"]], amounts), new[["city"]])
    check(svmrs.SVR().fit(X[["spend"]], amounts), new[["spend"]])


def test_a_column_may_have_any_name():
    X, _, y = customers()
    X.columns = ["prediction", "svmrs/1", "a b", "X"]
    model = svmrs.SVR(preprocess=True).fit(X, y)
    assert_allclose(run(model.to_onnx(), X)["prediction_"], model.predict(X))


def test_a_precomputed_kernel_is_the_input_and_a_callable_is_refused():
    X, y = samples()
    check(svmrs.SVC(kernel="precomputed").fit(X @ X.T, y), X[:9] @ X.T)
    with pytest.raises(ValueError, match="callable"):
        svmrs.SVC(kernel=lambda a, b: a @ b.T).fit(X, y).to_onnx()


def test_a_model_too_large_for_the_format_is_refused():
    X = sp.csr_array((np.ones(30), (np.arange(30), np.arange(30))), (30, 10**8))
    with pytest.raises(ValueError, match="under 2 GiB"):
        svmrs.SVC(gamma=1).fit(X, np.arange(30) % 2).to_onnx()

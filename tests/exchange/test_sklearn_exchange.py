"""`to_sklearn` and `from_sklearn`, judged by scikit-learn's own predictions and by ONNX."""

import pickle
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn.linear_model
import sklearn.svm
import svmrs
from oracles import NAMES, dense
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from specimens import KERNELS, assert_identical, fitted, outputs, problem, shared_letters

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.* deprecated:FutureWarning")
KINDS = [*((name, 3) for name in NAMES), ("SVC", 2)]


def assert_same_outputs(ours, theirs, X, probability_error=1e-9):
    actual, expected = outputs(ours, X), outputs(theirs, X)
    assert actual.keys() == expected.keys()
    for method, values in expected.items():
        error = probability_error if method == "predict_proba" else 1e-9
        np.testing.assert_allclose(actual[method], values, rtol=0, atol=error, err_msg=method)
    for name in ("support_", "support_vectors_", "dual_coef_", "intercept_"):
        np.testing.assert_array_equal(dense(getattr(ours, name)), dense(getattr(theirs, name)))
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "classes"), KINDS)
def test_to_sklearn(name, classes, kernel, sparse):
    ours, X = fitted(name, kernel, sparse=sparse, classes=classes, probability="SVC" in name)
    theirs = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(theirs) is getattr(sklearn.svm, name)
    # With two classes scikit-learn iterates until |p - sigmoid| max(p, 1 - p) is below 0.0025.
    assert_same_outputs(ours, theirs, X, probability_error=0.0051 if classes == 2 else 1e-9)
    if kernel == "linear":
        np.testing.assert_allclose(dense(theirs.coef_), dense(ours.coef_), atol=1e-12)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "classes"), KINDS)
def test_from_sklearn(name, classes, kernel, sparse, tmp_path):
    X, y, new = problem(name, kernel, sparse=sparse, classes=classes)
    options = {"probability": True, "random_state": 0} if "SVC" in name else {}
    theirs = getattr(sklearn.svm, name)(kernel=kernel, coef0=0.25, **options).fit(X, y)
    ours = svmrs.from_sklearn(theirs)
    assert type(ours) is getattr(svmrs, name)
    assert_same_outputs(ours, theirs, new)
    np.testing.assert_array_equal(ours.n_iter_, theirs.n_iter_)
    ours.save(tmp_path / "model")
    assert_identical(svmrs.load(tmp_path / "model"), ours, new)


def run_in_onnx(estimator, X):
    # skl2onnx 1.20 imports two classes that scikit-learn 1.10 no longer has.
    gone = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")
    with mock.patch.dict(vars(sklearn.linear_model), {name: type(name, (), {}) for name in gone}):
        import skl2onnx
    options = {"zipmap": False} if hasattr(estimator, "classes_") else None
    graph = skl2onnx.to_onnx(estimator, X[:1], options=options).SerializeToString()
    return onnxruntime.InferenceSession(graph).run(None, {"X": X})


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", KERNELS[:4])
@pytest.mark.parametrize(("name", "classes"), KINDS)
def test_export_to_onnx(name, classes, kernel, sparse):
    ours, X = fitted(name, kernel, sparse=sparse, classes=classes, probability="SVC" in name)
    X = dense(X).astype(np.float32)
    results = run_in_onnx(ours.to_sklearn(), X)
    np.testing.assert_allclose(results[0].ravel(), ours.predict(X), atol=1e-4)
    if "SVC" in name:
        error = 0.0051 if classes == 2 else 1e-4
        np.testing.assert_allclose(results[1], ours.predict_proba(X), atol=error)


def test_a_libsvm_model_reaches_onnx_at_the_width_of_its_data(tmp_path):
    X, y, new = problem("SVR")
    svmrs.SVR().fit(X * [1, 1, 1, 0, 0], y).save(tmp_path / "model", format="libsvm")
    ours, new = svmrs.load(tmp_path / "model"), new.astype(np.float32)
    theirs = ours.to_sklearn(n_features=5)
    np.testing.assert_allclose(theirs.predict(new), ours.predict(new), atol=1e-9)
    np.testing.assert_allclose(run_in_onnx(theirs, new)[0].ravel(), ours.predict(new), atol=1e-4)
    with pytest.raises(ValueError, match="at least 3"):
        ours.to_sklearn(n_features=2)


def test_another_order_of_ties_is_warned_of(tmp_path):
    header = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 1\nrho -1 1 -1\n"
    (tmp_path / "model").write_text(f"{header}label 5 2 9\nnr_sv 1 0 0\nSV\n0 0 1:1\n")
    with pytest.warns(UserWarning, match="tied vote"):
        svmrs.load(tmp_path / "model").to_sklearn()


def test_labels_names_and_parameters_cross_both_ways():
    X, y, _ = problem("SVC")
    X, y = pd.DataFrame(X, columns=list("abcde")), np.array(["x", "y", "z"])[y]
    original = sklearn.svm.SVC(C=3, class_weight={"x": 2}, break_ties=True).fit(X, y)
    ours = svmrs.from_sklearn(original)
    back = ours.to_sklearn()
    assert back.get_params() == original.get_params()
    assert not hasattr(ours, "predict_proba")
    for estimator in (ours, back, clone(back).fit(X, y)):
        assert estimator.feature_names_in_.tolist() == list("abcde")
        np.testing.assert_array_equal(estimator.predict(X), original.predict(X))


def test_callable_kernels_cross_both_ways():
    words, y = ["abc", "abd", "abcd", "xyz", "xyw", "axy"], [0, 0, 0, 1, 1, 1]
    original = sklearn.svm.SVC(kernel=shared_letters).fit(words, y)
    ours = svmrs.from_sklearn(original)
    for estimator in (ours, ours.to_sklearn()):
        np.testing.assert_allclose(
            estimator.decision_function(words), original.decision_function(words), atol=1e-12
        )


@pytest.mark.parametrize("sparse", [False, True])
def test_a_model_without_support_vectors_crosses_both_ways(sparse):
    X, y, new = problem("SVR", sparse=sparse)
    original = sklearn.svm.SVR(epsilon=100).fit(X, y)
    ours = svmrs.from_sklearn(original)
    np.testing.assert_array_equal(ours.predict(new), original.predict(new))
    np.testing.assert_array_equal(ours.to_sklearn().predict(new), original.predict(new))


def test_what_cannot_be_converted():
    with pytest.raises(TypeError, match="last step"):
        svmrs.from_sklearn(make_pipeline(sklearn.svm.SVC()))
    with pytest.raises(NotFittedError):
        svmrs.from_sklearn(sklearn.svm.SVC())
    with pytest.raises(NotFittedError):
        svmrs.SVC().to_sklearn()


def test_probabilities_that_scikit_learn_lacks_are_warned_of(monkeypatch):
    class SVC(sklearn.svm.SVC):
        def __init__(self, kernel="rbf", degree=3, coef0=0.0):
            super().__init__(kernel=kernel, degree=degree, coef0=coef0)

    monkeypatch.setattr(sklearn.svm, "SVC", SVC)
    for name in ("SVC", "SVR", "OneClassSVM"):
        ours, X = fitted(name, "rbf", probability=True)
        with pytest.warns(UserWarning, match="has no probabilities"):
            theirs = ours.to_sklearn()
        np.testing.assert_allclose(theirs.predict(X), ours.predict(X))

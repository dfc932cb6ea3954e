"""A model trained by either program predicts the same in the other."""

import ctypes
import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from libsvm.svm import gen_svm_nodearray, libsvm
from libsvm.svmutil import svm_load_model, svm_save_model, svm_train
from specimens import KERNELS, assert_identical, fitted, problem, shared_letters

TYPES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def rows(X, kernel="rbf", first=1):
    if kernel == "precomputed":
        return [dict(enumerate([serial, *x])) for serial, x in enumerate(X, 1)]
    return [{index: value for index, value in enumerate(x, first) if value} for x in X]


def train_in_libsvm(path, X, y, options, kernel="rbf", first=1):
    options = f"{options} -t {KERNELS.index(kernel)} -q"
    svm_save_model(str(path), svm_train(list(y), rows(X, kernel, first), options))


def predict_in_libsvm(model, samples, function=libsvm.svm_predict_values):
    """Predictions, and the values that `function` leaves in its buffer, padded with zeros.

    The package's own `svm_predict` overruns that buffer for a nu-SVC of several classes.
    """
    predictions, values = [], np.zeros((len(samples), model.nr_class**2))
    for sample, buffer in zip(samples, values, strict=True):
        nodes, _ = gen_svm_nodearray(sample, isKernel=True)
        pointer = buffer.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
        predictions.append(function(model, nodes, pointer))
    return predictions, values


def assert_libsvm_agrees(estimator, path, X, first=1):
    model, samples = svm_load_model(str(path)), rows(X, estimator.kernel, first)
    predictions, values = predict_in_libsvm(model, samples)
    np.testing.assert_allclose(estimator.predict(X), predictions, rtol=0, atol=1e-9)
    if hasattr(estimator, "noise_scale_"):
        assert estimator.noise_scale_ == model.get_svr_probability()
    if isinstance(estimator, svmrs.OneClassSVM):
        np.testing.assert_allclose(estimator.decision_function(X), values[:, 0], atol=1e-9)
    if hasattr(estimator, "predict_proba"):
        _, expected = predict_in_libsvm(model, samples, libsvm.svm_predict_probability)
        order = np.argsort(model.get_labels()) if hasattr(estimator, "classes_") else [1, 0]
        np.testing.assert_allclose(estimator.predict_proba(X), expected[:, order], atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", TYPES)
def test_libsvm_predicts_with_our_models(name, kernel, path):
    estimator, X = fitted(name, kernel, probability=True)
    estimator.save(path, format="libsvm")
    assert_libsvm_agrees(estimator, path, X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "classes"), [*((name, 4) for name in TYPES), ("SVC", 2)])
def test_we_predict_with_libsvm_models(name, classes, kernel, path):
    X, y, new = problem(name, kernel, classes=classes)
    y = np.array([1, -1, 30, 4])[y] if name.endswith("SVC") else y
    train_in_libsvm(path, X, y, f"-s {TYPES.index(name)} -b 1 -g 0.1 -r 0.25 -n 0.4", kernel)
    estimator = svmrs.load(path)
    assert (type(estimator).__name__, estimator.probability) == (name, True)
    assert_libsvm_agrees(estimator, path, new)

    # Its conventions last through a pickle, our own format, and LIBSVM's again.
    assert_identical(pickle.loads(pickle.dumps(estimator)), estimator, new)
    estimator.save(path)
    assert_identical(svmrs.load(path), estimator, new)
    svmrs.load(path).save(path, format="libsvm")
    assert_libsvm_agrees(estimator, path, new)


def test_the_larger_label_is_positive_as_metrics_expect(path):
    X, y, _ = problem("SVC", classes=2)
    train_in_libsvm(path, X, 2 * y - 1, "")
    assert "label 1 -1" in path.read_text()
    estimator = svmrs.load(path)
    assert estimator.classes_.tolist() == [-1, 1]
    _, expected = predict_in_libsvm(svm_load_model(str(path)), rows(X))
    np.testing.assert_allclose(estimator.decision_function(X), expected[:, 0], atol=1e-12)


@pytest.mark.parametrize("labels", ["5 2 9", "9 5 2", "2 9 5"])
@pytest.mark.parametrize("rho", ["-1 1 -1", "0 0 0"], ids=["a cycle", "zeros"])
def test_ties_go_as_in_libsvm(labels, rho, path):
    header = f"svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 1\nrho {rho}\n"
    sigmoids = "probA -1 -2 -3\nprobB 0.1 0.2 0.3\n"
    path.write_text(f"{header}label {labels}\n{sigmoids}nr_sv 1 0 0\nSV\n0 0 1:1\n")
    estimator = svmrs.load(path)
    assert_libsvm_agrees(estimator, path, np.ones((1, 1)))
    estimator.save(path, format="libsvm")
    assert f"rho {rho}\nlabel {labels}\n{sigmoids}" in path.read_text()


def test_a_sample_on_the_boundary_is_an_outlier(path):
    path.write_text(
        "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 2\nSV\n1 1:1\n"
    )
    X = np.array([[1.0], [2.0], [3.0]])
    assert svmrs.load(path).predict(X).tolist() == [-1, -1, 1]
    assert_libsvm_agrees(svmrs.load(path), path, X)


@pytest.mark.parametrize("options", ["", "-b 1"])
def test_a_single_class(options, path):
    train_in_libsvm(path, np.eye(3), [7, 7, 7], options)
    estimator = svmrs.load(path)
    assert estimator.predict(np.eye(3)).tolist() == [7, 7, 7]
    estimator.save(path, format="libsvm")
    assert predict_in_libsvm(svm_load_model(str(path)), [{1: 1}])[0] == [7]


@pytest.mark.parametrize("kernel", KERNELS[:4])
def test_samples_of_another_width(kernel, path):
    X, y, new = problem("SVR")
    train_in_libsvm(path, X[:, :3], y, "-s 3", kernel)
    estimator = svmrs.load(path)
    assert estimator.n_features_in_ == 3
    assert_libsvm_agrees(estimator, path, new)
    narrow = new * [1, 1, 0, 0, 0]
    np.testing.assert_array_equal(
        estimator.predict(sp.csr_matrix(new[:, :2])), estimator.predict(narrow)
    )
    with pytest.raises(ValueError, match="at least 3 features"):
        estimator.predict(new[:, :2])
    with pytest.raises(ValueError, match="NaN at row 0, column 4"):
        estimator.predict([[0, 0, 0, 0, np.nan]])


def test_the_largest_index_costs_no_memory(path):
    header = "svm_type nu_svr\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n"
    path.write_text(f"{header}2 2147483647:1\n")
    assert svmrs.load(path).predict(sp.csr_matrix([[1.0]])) == pytest.approx(2 * np.exp(-2))


def test_index_zero_is_the_first_column(path):
    X, y, new = problem("SVR")
    train_in_libsvm(path, X, y, "-s 3", first=0)
    estimator = svmrs.load(path)
    assert_libsvm_agrees(estimator, path, new, first=0)
    estimator.save(path, format="libsvm")
    assert_libsvm_agrees(estimator, path, new, first=0)

    train_in_libsvm(path, X * [0, 1, 1, 1, 1], y, "-s 3", first=0)
    assert_libsvm_agrees(svmrs.load(path, zero_based=True), path, new, first=0)


def test_a_large_offset_keeps_its_digits(path):
    X, y, new = problem("SVR")
    estimator = svmrs.SVR(gamma=0.2).fit(X + 1e9, y)
    estimator.save(path, format="libsvm")
    assert_libsvm_agrees(estimator, path, new + 1e9)
    np.testing.assert_array_equal(svmrs.load(path).predict(new + 1e9), estimator.predict(new + 1e9))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" \n", "\n").replace(" ", "\t"),
        lambda text: "\n" + text.replace("\n", "\n\n  "),
        lambda text: text.removesuffix("\n"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: '# meta: {"a": 1}\n' + text.replace("SV\n", "SV # rows\n") + "# the end",
        str.upper,
        str.lower,
    ],
    ids=[
        *("CRLF", "CR", "byte-order mark", "tabs", "blank lines", "no last line feed"),
        *("no-break spaces", "comments", "capitals", "lower case"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_model_that_went_through_an_editor(resave, path):
    estimator, X = fitted("SVC", probability=True)
    estimator.save(path, format="libsvm")
    clean = svmrs.load(path)
    path.write_bytes(resave(path.read_text()).encode())
    assert_identical(svmrs.load(path), clean, X)


def test_a_kernel_named_by_libsvms_constant_under_a_comment_in_latin_1(path):
    header = b"svm_type NU_SVR\nkernel_type POLY\ndegree 2\ngamma 1\ncoef0 0\nnr_class 2\n"
    path.write_bytes(b"# f\xe9vrier\n" + header + b"total_sv 1\nrho 0\nSV\n1 1:2\n")
    assert svmrs.load(path).predict([[3]]) == 36


DENSE = ["1 1:0.5 3:2", "1 1:1 2:4 3:2"] * 3
SPARSE = ["1 1:2", "1 2:3", "1 1:1 3:1"] * 2
ONE_HOT = ["1 1:1 3:1", "1 2:1 4:1"] * 3


@pytest.mark.parametrize(
    ("earlier", "separator", "last", "verdict"),
    [
        (DENSE, " \n", "1 1:1 3:25 ", "whole"),
        (DENSE, " \n", "1 1:1 3:2", "cut"),
        (DENSE, " \n", "1 1:1 ", "cut"),
        (DENSE, "\n", "1 1:1 3:2", "doubtful"),
        (DENSE, "\n", "1 1:1", "cut"),
        (DENSE, "\n", "1 1:1 3:", "cut"),
        (DENSE[:1], "\n", "1 1:1", "doubtful"),
        (SPARSE, " \n", "1 1:1 ", "doubtful"),
        (SPARSE, "\n", "1 1:1", "doubtful"),
        (ONE_HOT, "\n", "1 2:1 3:1", "whole"),
        (ONE_HOT, "\n", "1 2:1", "cut"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_last_line_without_a_line_feed(earlier, separator, last, verdict, path):
    header = f"svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv {len(earlier) + 1}\n"
    text = f"{header}rho 0\nSV\n{separator.join([*earlier, last])}"
    path.write_text(text)
    with {
        "whole": nullcontext(),
        "doubtful": pytest.warns(UserWarning, match="may have been cut short"),
        "cut": pytest.raises(ValueError, match="is truncated"),
    }[verdict]:
        assert len(svmrs.load(path).support_) == len(earlier) + 1


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (svmrs.SVC(), np.eye(2), ["a", "b"], "class labels"),
        (svmrs.SVC(), np.eye(2), [0, 2**31], "class label 2147483648"),
        (svmrs.SVC(), pd.DataFrame({"a": [0, 1]}), [0, 1], "feature names"),
        (svmrs.SVC(break_ties=True), np.eye(3), [0, 1, 2], "break_ties"),
        (svmrs.SVC(kernel=shared_letters), ["a", "b"], [0, 1], "a callable kernel"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(estimator, X, y, message, path):
    with pytest.raises(ValueError, match=f"cannot hold .*{message}"):
        estimator.fit(X, y).save(path, format="libsvm")
    assert not path.exists()

"""What `save` and pickles keep, and how a file is replaced."""

import copy
import os
import pickle
import signal
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from oracles import NAMES
from safetensors.numpy import load_file
from sklearn.exceptions import NotFittedError
from specimens import KERNELS, assert_identical, fitted, problem, shared_letters
from svmrs import _core

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svmrs"


def reloaded(estimator, path, **options):
    estimator.save(path)
    return svmrs.load(path, **options)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", NAMES)
def test_files_and_pickles_keep_everything(name, kernel, sparse, path):
    estimator, X = fitted(name, kernel, sparse=sparse, probability=True)
    assert_identical(reloaded(estimator, path), estimator, X)
    assert_identical(pickle.loads(pickle.dumps(estimator)), estimator, X)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["naïve", 'a"b\n', "猫"]),
        np.array(["x", "y", "z"], dtype=object),
        np.array([True, False, True]),
        np.array([-3, 100, 7], dtype=np.int8),
        np.array([2**63 + 1, 2**63 + 2, 0], dtype=np.uint64),
        np.array([1, 2, -5], dtype=np.float32),
        np.array(["2020-01-01", "2021-06-01", "1960-01-01"], dtype="datetime64[D]"),
        np.array(["2020-01-01", "2021-06-01", "1960-01-01"], dtype="datetime64[ns]"),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels_keep_their_type(labels, path):
    X, y, new = problem("SVC")
    estimator = svmrs.SVC().fit(X, labels[y])
    assert_identical(reloaded(estimator, path), estimator, new)


def test_unusual_parameters_survive(path):
    X, y, new = problem("SVC", classes=2)
    weights = {np.int64(0): np.float32(2), 1: 0.5}
    estimator = svmrs.SVC(C=np.inf, gamma=np.float64(3), class_weight=weights, max_time=60.0)
    assert_identical(reloaded(estimator.fit(X, y), path), estimator, new)

    estimator = svmrs.SVC(probability=True, random_state=np.random.RandomState(3)).fit(X, y)
    assert reloaded(estimator, path).random_state.rand() == estimator.random_state.rand()


def test_feature_names_are_still_checked(path):
    X, y, _ = problem("SVR")
    frame = pd.DataFrame(X, columns=list("abcdé"))
    estimator = svmrs.SVR().fit(frame, y)
    assert_identical(loaded := reloaded(estimator, path), estimator, frame)
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("sparse", [False, True])
def test_a_model_without_support_vectors(sparse, path):
    estimator, X = fitted("SVR", epsilon=100, sparse=sparse)
    assert len(estimator.support_) == 0
    assert_identical(reloaded(estimator, path), estimator, X)


def dot(left, right):
    return left @ right.T if sp.issparse(left) else np.asarray(left) @ np.asarray(right).T


def shared_parts(left, right):
    parts = [[(day.year, day.month) for day in side] for side in (left, right)]
    return shared_letters(*parts)


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (shared_letters, ["abc", "abd", "xyz", "xyw"]),
        (shared_letters, pd.Series(["abc", "abd", "xyz", "xyw"])),
        (shared_letters, [{1, 2}, {1, 3}, {7, 8}, {7, 9}]),
        (shared_letters, [b"abc", b"abd", b"xyz", b"xyw"]),
        (shared_parts, [date(2000, 1, 1), date(2000, 2, 1), date(2010, 7, 1), date(2010, 8, 1)]),
        (dot, np.eye(4, dtype=np.float32) + 0.1),
        (dot, sp.csr_matrix(np.eye(4))),
        (dot, pd.DataFrame(np.eye(4), columns=list("abcd"))),
    ],
)
def test_a_callable_kernel_is_passed_again(kernel, X, path):
    estimator = svmrs.SVC(kernel=kernel).fit(X, [0, 0, 1, 1])
    assert_identical(reloaded(estimator, path, kernel=kernel), estimator, X)
    with pytest.raises(ValueError, match="pass it again"):
        svmrs.load(path)


def test_what_cannot_be_saved_leaves_the_earlier_file(path):
    fitted("SVC")[0].save(path)
    earlier = path.read_bytes()
    with pytest.raises(NotFittedError):
        svmrs.SVC().save(path)
    with pytest.raises(ValueError, match="format must be"):
        fitted("SVR")[0].save(path, format="onnx")
    ranges = svmrs.SVC(kernel=shared_letters).fit([range(3), range(2, 9)], [0, 1])
    with pytest.raises(ValueError, match=r"support_samples.*range.*pickle"):
        ranges.save(path)
    with pytest.raises(ValueError, match="omit kernel"):
        svmrs.load(path, kernel=dot)
    assert path.read_bytes() == earlier


def test_a_loaded_estimator_can_be_fitted_again(path):
    X, y, new = problem("SVC")
    loaded = reloaded(svmrs.SVC().fit(pd.DataFrame(X, columns=list("abcde")), y), path)
    assert_identical(loaded.fit(X[:, :3], y > 0), svmrs.SVC().fit(X[:, :3], y > 0), new[:, :3])


class Annotated(svmrs.SVC):
    def fit(self, X, y):
        super().fit(X, y)
        self.note_ = "fitted"
        return self


def test_pickles_keep_subclasses_and_added_attributes():
    X, y, new = problem("SVC")
    estimator = Annotated(C=3).fit(X, y)
    for twin in (pickle.loads(pickle.dumps(estimator)), copy.deepcopy(estimator)):
        assert_identical(twin, estimator, new)
    assert vars(pickle.loads(pickle.dumps(svmrs.SVR(C=2)))) == vars(svmrs.SVR(C=2))


def test_a_newer_pickle_is_refused():
    state = {**svmrs.SVC().__getstate__(), "version": 3}
    with pytest.raises(ValueError, match="newer"):
        svmrs.SVC().__setstate__(state)


def test_other_readers_see_the_model_and_its_labels(path):
    X, y, new = problem("SVC")
    estimator = svmrs.SVC().fit(X, np.array([-4, 10, 7])[y])
    estimator.save(path)
    np.testing.assert_array_equal(load_file(path)["vectors"], estimator.support_vectors_)
    model, _ = _core.files.load(path)
    np.testing.assert_array_equal(model.apply(new, "prediction")[:, 0], estimator.predict(new))


@pytest.mark.parametrize("metadata", [None, "a Rust program's own text"])
@pytest.mark.parametrize(
    "estimator",
    [
        svmrs.SVC(C=3.0, gamma=0.2, loss="squared_hinge"),
        svmrs.NuSVC(nu=0.6, kernel="linear"),
        svmrs.SVR(C=2.0, epsilon=0.3, kernel="poly", degree=2, gamma=0.2, coef0=1.0),
        svmrs.NuSVR(C=2.0, nu=0.3, gamma=0.2),
        svmrs.OneClassSVM(nu=0.2, gamma=0.2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_file_from_the_core_alone_is_an_estimator(estimator, metadata, path):
    X, y, new = problem(type(estimator).__name__)
    y = 5 * y - 3
    parameters = estimator._core_params()
    model = _core.fit(X, y.astype(float), parameters)
    kind = parameters["formulation"]
    _core.files.save(model, path, format="svmrs", formulation=kind, metadata=metadata)
    loaded = svmrs.load(path)
    assert loaded.get_params() == estimator.get_params()
    np.testing.assert_array_equal(
        loaded.predict(new), estimator.fit(X, y).predict(new), strict=True
    )


def test_missing_files_raise_what_open_would(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        svmrs.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        fitted("SVC")[0].save(tmp_path / "absent" / "model")


@posix_only
def test_saving_keeps_links_and_permissions(path, tmp_path):
    (link := tmp_path / "latest").symlink_to(path.name)
    fitted("SVC")[0].save(link)
    (plain := tmp_path / "plain").touch()
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    fitted("SVR")[0].save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert isinstance(svmrs.load(path), svmrs.SVR)


SAVE_PAST_THE_LIMIT = """
import resource, signal, sys
from svmrs import _core
path, format, action = sys.argv[1:]
model, _ = _core.files.load(path)
signal.signal(signal.SIGXFSZ, getattr(signal, action))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
_core.files.save(model, path, format=format, formulation="c_svc")
"""


@posix_only
@pytest.mark.parametrize("format", ["svmrs", "libsvm"])
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["no room", "killed"])
def test_a_write_that_stops_halfway_leaves_the_earlier_file(action, format, path):
    fitted("SVC")[0].save(path)
    earlier = path.read_bytes()
    command = [sys.executable, "-B", "-c", SAVE_PAST_THE_LIMIT, path, format, action]
    run = subprocess.run(command, capture_output=True, text=True)
    if action == "SIG_DFL":
        assert run.returncode == -signal.SIGXFSZ
    else:
        assert "OSError" in run.stderr
        assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == earlier

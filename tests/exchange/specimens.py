"""Small fitted estimators of every kind, and ways to compare them."""

import hashlib
import json

import numpy as np
import scipy.sparse as sp
import svmrs
from oracles import dense, make_data
from safetensors import safe_open
from safetensors.numpy import load_file, save

KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
METHODS = ["predict", "decision_function", "predict_proba", "score_samples"]


def problem(name, kernel="rbf", *, sparse=False, classes=3):
    """Training samples, targets, and new samples."""
    X, y = make_data(name, rows=130, classes=classes)
    X[:, 4] += 1 + y
    X[np.abs(X) < 0.3] = 0
    train, new = X[:70], X[70:]
    if kernel == "precomputed":
        return train @ train.T, y[:70], new @ train.T
    return (sp.csr_matrix(train), y[:70], sp.csr_matrix(new)) if sparse else (train, y[:70], new)


def fitted(name, kernel="rbf", *, sparse=False, classes=3, **parameters):
    """An estimator, and new samples for it."""
    X, y, new = problem(name, kernel, sparse=sparse, classes=classes)
    parameters = {"gamma": 0.02, "coef0": 0.25, "random_state": 0, **parameters}
    return getattr(svmrs, name)(kernel=kernel, **parameters).fit(X, y), new


def shared_letters(left, right):
    """A kernel between strings."""
    return np.array([[len(set(a) & set(b)) for b in right] for a in left], dtype=float)


def outputs(estimator, X):
    return {name: getattr(estimator, name)(X) for name in METHODS if hasattr(estimator, name)}


def assert_identical(actual, expected, X):
    """The same class, parameters, public attributes and outputs, to the bit."""
    assert type(actual) is type(expected)
    assert actual.get_params() == expected.get_params()
    np.testing.assert_equal(outputs(actual, X), outputs(expected, X))
    names = [name for name in dir(expected) if name[0] != "_" and name[-1] == "_"]
    for name in filter(lambda name: hasattr(expected, name), names):
        one, other = getattr(actual, name), getattr(expected, name)
        assert type(one) is type(other), name
        np.testing.assert_array_equal(dense(one), dense(other), err_msg=name, strict=True)


def sealed(contents):
    """A file's bytes with the checksum that the format's documentation prescribes."""
    return contents[:-32] + hashlib.sha256(contents[:-32]).digest()


def rewrite(path, change):
    """Writes a well-formed file of the description and tensors as `change` leaves them."""
    with safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["svmrs"])
    tensors = {name: tensor.copy() for name, tensor in load_file(path).items()}
    change(description, tensors)
    path.write_bytes(sealed(save(tensors, {"svmrs": json.dumps(description)})))

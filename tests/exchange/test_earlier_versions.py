"""Files and pickles of every released version still open, and predict what they did.

Each folder under fixtures/ is written once, by running this file, and never changed.
"""

import json
import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
import svmrs
from oracles import dense
from specimens import outputs, problem, shared_letters

FIXTURES = Path(__file__).parent / "fixtures"
RECORDS = sorted(FIXTURES.glob("*/*.json"))


def test_version_1_is_all_there():
    assert sum(record.parent.name == "version1" for record in RECORDS) == 8


@pytest.mark.parametrize("suffix", [".svmrs", ".pickle"])
@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_fixture_predicts_what_it_did(record, suffix):
    expected, path = json.loads(record.read_text()), record.with_suffix(suffix)
    if suffix == ".pickle":
        estimator = pickle.loads(path.read_bytes())
    else:
        estimator = svmrs.load(path, kernel=shared_letters if path.stem == "callable" else None)
    assert type(estimator).__name__ == expected["class"]
    assert estimator.get_params().items() >= expected["parameters"].items()
    X = expected["samples"]
    actual = outputs(estimator, pd.DataFrame(X) if isinstance(X, dict) else X)
    for method, values in expected["outputs"].items():
        if actual[method].dtype.kind == "f":
            # Processors differ in the last bits.
            np.testing.assert_allclose(actual[method], values, rtol=0, atol=1e-10)
        else:
            assert actual[method].tolist() == values


def specimens():
    """Each fixture's name, estimator and new samples."""

    def fit(estimator, kernel="rbf", sparse=False):
        X, y, new = problem(type(estimator).__name__, kernel, sparse=sparse)
        return estimator.fit(X[:24, :24], y[:24]), dense(new[:4, :24]).tolist()

    calibrated = {"probability": True, "random_state": 0}
    X, y, new = problem("SVC")
    frame, labels = pd.DataFrame(X[:24], columns=list("abcde")), np.array(["x", "y", "z"])[y[:24]]
    named = svmrs.SVC(C=2.0, class_weight={"x": 2.0}, **calibrated).fit(frame, labels)
    yield "svc", named, dict(zip("abcde", new[:4].T.tolist(), strict=True))
    yield "nu_svc", *fit(svmrs.NuSVC(nu=0.3, kernel="poly", coef0=1.0), sparse=True)
    yield "svr", *fit(svmrs.SVR(kernel="precomputed", **calibrated), "precomputed")
    yield "nu_svr", *fit(svmrs.NuSVR(kernel="linear"))
    yield "one_class", *fit(svmrs.OneClassSVM(**calibrated))
    words = ["abc", "abd", "xyz", "xyw"]
    yield "callable", svmrs.SVC(kernel=shared_letters).fit(words, [0, 0, 1, 1]), ["ab", "awz"]
    converted, samples = fit(sklearn.svm.SVC(kernel="sigmoid"))
    yield "from_sklearn", svmrs.from_sklearn(converted), samples
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_text(
            "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 3\n"
            "rho -0.1 0.1 -0.1\nlabel 5 2 9\nnr_sv 1 1 1\nSV\n1 1 0:1\n-1 1 1:1\n-1 -1 1:-1\n"
        )
        yield "from_libsvm", svmrs.load(path), [[1, 0, 0.5], [0, 1, 0], [0, -1, 0], [0, 0, 9]]


def write_fixtures(folder):
    folder.mkdir(parents=True)
    for name, estimator, X in specimens():
        estimator.save(folder / f"{name}.svmrs")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator, protocol=4))
        results = outputs(estimator, pd.DataFrame(X) if isinstance(X, dict) else X)
        record = {
            "class": type(estimator).__name__,
            "parameters": {k: v for k, v in estimator.get_params().items() if not callable(v)},
            "samples": X,
            "outputs": {method: values.tolist() for method, values in results.items()},
        }
        (folder / f"{name}.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    write_fixtures(FIXTURES / sys.argv[1])

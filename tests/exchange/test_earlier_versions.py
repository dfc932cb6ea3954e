"""Files and pickles of every released version still open, and predict what they did.

Each folder under fixtures/ is written once, by running this file, and never changed.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from specimens import outputs, problem, shared_letters

FIXTURES = Path(__file__).parent / "fixtures"
RECORDS = sorted(FIXTURES.glob("*/*.json"))


@pytest.mark.parametrize(("version", "count"), [("version1", 8), ("version2", 8)])
def test_each_version_is_all_there(version, count):
    assert sum(record.parent.name == version for record in RECORDS) == count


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
    """Each fixture's name, estimator and new samples, for what the latest version adds."""
    X, y, new = problem("SVC")
    X, y, new = np.abs(X[:24]), y[:24], np.abs(new[:4]).tolist()
    calibrated = {"probability": True, "random_state": 0}
    one_vs_rest = svmrs.SVC(kernel="laplacian", multi_class="ovr", **calibrated)
    yield "one_vs_rest", one_vs_rest.fit(X, np.array(["x", "y", "z"])[y]), new
    multilabel = svmrs.NuSVC(nu=0.3, kernel="tanimoto", **calibrated)
    yield "multilabel", multilabel.fit(sp.csr_array(X), X[:, :2] > 0.6), new
    yield "targets", svmrs.NuSVR(kernel="chi2", **calibrated).fit(X, X[:, :3] ** 2), new
    yield "intersection", svmrs.OneClassSVM(kernel="intersection").fit(X), new
    table = pd.DataFrame({"size": 100 * X[:, 0], "kind": np.array(["p", "q", "r"])[y]})
    rows = {"size": [30.0, 80.0], "kind": ["q", "unseen"]}
    yield "preprocessed_svc", svmrs.SVC(preprocess=True).fit(table, y > 0), rows
    yield "preprocessed_svr", svmrs.SVR(preprocess=True).fit(table, 50 * X[:, :2]), rows
    yield "linear_svc", svmrs.LinearSVC(**calibrated).fit(X, np.array(["y", "x"])[y % 2]), new
    yield "linear_svr", svmrs.LinearSVR(preprocess=True).fit(table, 50 * X[:, :2]), rows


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

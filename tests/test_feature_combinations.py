"""Each kind of model, with several options at once, through everything that takes a model.

The folders' own tests compare each feature with an outside oracle. These compare the features
with each other, on settings in which any two of `OPTIONS` occur together.
"""

import pickle
from functools import cache
from typing import NamedTuple

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import svmrs
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runs import check as check_onnx
from oracles import values_of
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing as take

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")

ROWS = 36
RANDOM = np.random.default_rng(0)
# Sixty-fourths, which ONNX's float32 input holds exactly.
X = RANDOM.integers(1, 128, (ROWS, 4)) / 64 * (RANDOM.random((ROWS, 4)) < [1, 0.8, 0.8, 0.8])
SCORES = X[:, :3] - X[:, 1:] + 0.3 * RANDOM.normal(size=(ROWS, 3))
RANKS = SCORES.argsort(axis=0).argsort(axis=0)
WEIGHTS = RANDOM.choice([0, 1, 1, 2, 3], ROWS)
TARGETS = {
    "two classes": np.array(["no", "yes"])[RANKS[:, 0] * 2 // ROWS],
    "classes": RANKS[:, 0] * 3 // ROWS + 2,
    "labels": (RANKS > ROWS / 2).astype(int),
    "target": 5 + 3 * SCORES[:, 0],
    "targets": 4 + SCORES * [3, 1, 20],
    "novelty": None,
}
MODELS = [
    ("SVC", "two classes", {"kernel": "tanimoto", "loss": "squared_hinge"}),
    ("SVC", "classes", {"kernel": "poly", "coef0": 1}),
    ("SVC", "labels", {"kernel": "chi2", "class_weight": "balanced"}),
    ("NuSVC", "classes", {"kernel": "laplacian", "nu": 0.2, "multi_class": "ovr"}),
    ("SVR", "targets", {"kernel": "intersection"}),
    ("NuSVR", "target", {"kernel": "linear"}),
    ("OneClassSVM", "novelty", {}),
    ("LinearSVC", "classes", {"penalty": "l1", "class_weight": "balanced"}),
    ("LinearSVC", "labels", {"loss": "hinge", "intercept_scaling": 3}),
    ("LinearSVR", "targets", {"epsilon": 0.1}),
]
OPTIONS = [
    "sparse weights preprocess probability",
    "sparse weights",
    "table weights preprocess probability",
    "table probability",
    "array preprocess",
]


class Case(NamedTuple):
    name: str
    target: str
    options: str

    def __str__(self):
        return ", ".join(self)


def cases(keep=lambda case: True):
    every = (Case(*model[:2], options) for model in MODELS for options in OPTIONS)
    return pytest.mark.parametrize("case", list(filter(keep, every)), ids=str)


def has_kernel(case):
    return not case.name.startswith("Linear")


@cache
def fitted(case):
    """A model, which no test may change, and the arguments of its `fit`."""
    (params,) = (model[2] for model in MODELS if model[:2] == case[:2])
    model = getattr(svmrs, case.name)(tol=1e-9, random_state=0, **params)
    switches = {"preprocess", "probability"} & {*case.options.split()} & model.get_params().keys()
    model.set_params(
        **dict.fromkeys(switches, True), **({"gamma": 0.4} if has_kernel(case) else {})
    )
    samples = sp.csr_array(X) if "sparse" in case.options else X
    if "table" in case.options:
        samples = pd.DataFrame(X, columns=[*"abcd"])
        if model.preprocess:
            samples["b"] = samples["b"].mask(RANKS[:, 2] < 3)
            samples["kind"] = np.array([*"uvw"])[RANKS[:, 1] % 3]
    data = samples, TARGETS[case.target], WEIGHTS if "weights" in case.options else None
    return model.fit(*data), data


def subset(data, rows):
    return [None if each is None else take(each, rows) for each in data]


def assert_same_values(first, second, samples, atol=1e-5):
    assert_allclose(values_of(first, samples), values_of(second, samples), rtol=0, atol=atol)


def assert_travels(model, samples, path):
    """Through a file and a pickle, and from there to ONNX."""
    model.save(path)
    for twin in (pickle.loads(pickle.dumps(model)), svmrs.load(path)):
        for method in ("predict", "decision_function", "predict_proba"):
            if hasattr(model, method):
                assert_array_equal(getattr(twin, method)(samples), getattr(model, method)(samples))
    # New rows, since a one-class probability has its steps exactly at training rows.
    is_table = hasattr(samples, "columns")
    check_onnx(twin, samples.assign(a=X[:, 0] + 1 / 4) if is_table else np.float32(X + 1 / 4))


@cases(lambda case: "weights" in case.options)
def test_a_weight_repeats_a_row(case):
    model, data = fitted(case)
    repeated = subset(data[:2], np.repeat(np.arange(ROWS), WEIGHTS))
    assert_same_values(clone(model).fit(*repeated), model, data[0])


@cases(lambda case: "preprocess" in case.options and "table" not in case.options)
def test_preprocessing_is_scikit_learns_scaling(case):
    model, (samples, y, weights) = fitted(case)
    is_centred = samples is X and model.kernel not in ("chi2", "intersection", "tanimoto")
    scaled = StandardScaler(with_mean=is_centred).fit_transform(X, sample_weight=weights)
    plain = clone(model).set_params(preprocess=False)
    if is_regressor(model):
        columns, scaler = y.reshape(ROWS, -1), StandardScaler()
        plain.fit(scaled, scaler.fit_transform(columns, sample_weight=weights).squeeze(), weights)
        expected = plain.predict(scaled) * scaler.scale_ + scaler.mean_
    else:
        expected = plain.fit(scaled, y, weights).decision_function(scaled)
    assert_allclose(values_of(model, samples), expected, atol=1e-5)


@cases()
def test_a_saved_model_predicts_exports_and_resumes(case, tmp_path):
    model, data = fitted(case)
    assert_travels(model, data[0], tmp_path / "model")
    resumed = svmrs.load(tmp_path / "model").set_params(warm_start=True).fit(*data)
    assert_same_values(resumed, model, data[0])


@cases(has_kernel)
def test_a_saved_model_is_certified(case, tmp_path):
    model, data = fitted(case)
    model.save(tmp_path / "model")
    certificate = svmrs.diagnose(svmrs.load(tmp_path / "model"), *data).certificate
    assert certificate.kkt_gap < 1e-7
    assert certificate.dual == pytest.approx(-model.objective_)


@cases(has_kernel)
def test_a_compressed_model_travels_and_can_be_fitted_again(case, tmp_path):
    model, data = fitted(case)
    small = svmrs.compress(model, data[0], n_vectors=6)
    assert len(small.support_) <= 6
    assert_travels(small, data[0], tmp_path / "model")
    assert_same_values(small.set_params(warm_start=True).fit(*data), model, data[0])
    assert not hasattr(small, "compression_")


@cases(has_kernel)
def test_leave_one_out_is_a_fit_without_the_row(case):
    model, data = fitted(case)
    result = svmrs.leave_one_out(model, *data)
    found = result.predictions if is_regressor(model) else result.decision_values
    for row in (0, 7, 20):
        others = subset(data, np.delete(np.arange(ROWS), row))
        without = clone(model).set_params(probability=False).fit(*others)
        assert_allclose(found[row], values_of(without, data[0])[row], atol=1e-5)


@cases(
    lambda case: case.name.removeprefix("Linear") in ("SVC", "SVR") and "weights" in case.options
)
def test_a_search_scores_as_grid_search_does_and_travels(case, tmp_path):
    model, (samples, y, weights) = fitted(case)
    search, params = getattr(svmrs, f"{case.name}CV")(cv=KFold(3), Cs=[0.5, 2]), model.get_params()
    for name in search.get_params():
        if name in params:
            search.set_params(**{name: params[name]})
        elif name in ("gammas", "epsilons"):
            search.set_params(**{name: [params[name[:-1]]]})
    theirs = GridSearchCV(model, {"C": search.Cs}, cv=KFold(3), refit=False)
    results = (it.fit(samples, y, sample_weight=weights).cv_results_ for it in (search, theirs))
    assert_allclose(*(result["mean_test_score"] for result in results), atol=1e-5)
    assert_travels(search, samples, tmp_path / "model")


@cases(lambda case: case.options == "sparse weights")
def test_sparse_chunks_give_the_model_of_dense_rows(case):
    model, (samples, y, weights) = fitted(case)
    chunks = da.from_array(samples, (13, -1), asarray=False)
    spread = svmrs.distributed.fit(clone(model), chunks, y, weights)
    assert_same_values(spread, clone(model).fit(X, y, weights), X)
    assert_same_values(clone(model).fit(chunks, y, weights), model, chunks, atol=0)
    assert_array_equal(svmrs.distributed.predict(spread, chunks).compute(), spread.predict(samples))


@cases()
def test_another_librarys_form_is_exact_or_refused(case, tmp_path):
    model, (samples, _, _) = fitted(case)
    is_plain = not model.preprocess and case.target in ("classes", "target", "novelty")
    is_plain &= model.kernel != "laplacian" and "table" not in case.options
    format = "libsvm" if has_kernel(case) else "liblinear"
    if is_plain:
        model.save(tmp_path / "model", format)
        for twin in (svmrs.load(tmp_path / "model"), model.to_sklearn()):
            assert_same_values(twin, model, samples, atol=1e-9)
    else:
        with pytest.raises(ValueError, match=r"cannot hold .*svmrs"):
            model.save(tmp_path / "model", format)
        assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("function", [svmrs.diagnose, svmrs.leave_one_out, svmrs.compress])
def test_what_needs_support_vectors_refuses_a_linear_svm_by_name(function):
    model = svmrs.LinearSVC().fit(X, y := TARGETS["classes"])
    with pytest.raises(TypeError, match="LinearSVC"):
        function(model, X, *[y] * (function is not svmrs.compress))


def test_a_cluster_refuses_preprocessing_before_it_reads_the_text():
    model, data = fitted(Case("SVC", "classes", "table weights preprocess probability"))
    with pytest.raises(ValueError, match="preprocess=True"):
        svmrs.distributed.fit(clone(model), *data)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(
    "model", [svmrs.SVR(kernel="chi2"), svmrs.SVR(), svmrs.LinearSVR()], ids=str
)
def test_a_tube_follows_the_predictions(model, has_gaps):
    samples, y = np.where(has_gaps & (RANKS[:, :1] < 3), np.nan, X[:, 1:2]), TARGETS["target"]
    model = clone(model).set_params(preprocess=has_gaps).fit(samples, y)
    ax = svmrs.plot.regression_tube(model, samples, y, ax=Figure().subplots())
    places, heights = ax.lines[0].get_data()
    assert places.min() <= np.nanmin(samples) < np.nanmax(samples) < places.max()
    assert_allclose(heights, model.predict(places[:, None]))


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(
    "model", [svmrs.SVC(kernel="chi2"), svmrs.SVC(), svmrs.LinearSVC()], ids=str
)
def test_a_boundary_is_where_the_decision_is_zero(model, has_gaps):
    samples, y = np.where(has_gaps & (RANKS[:, :2] < 3), np.nan, X[:, :2]), TARGETS["two classes"]
    model = clone(model).set_params(preprocess=has_gaps).fit(samples, y)
    ax = svmrs.plot.decision_boundary(model, samples, y, ax=Figure().subplots())
    boundary = next(it for it in ax.collections if list(getattr(it, "levels", ())) == [0])
    assert np.abs(model.decision_function(boundary.get_paths()[0].vertices)).max() < 0.01


def test_a_column_of_text_has_a_tube_and_no_boundary():
    table, y = pd.DataFrame({"kind": TARGETS["two classes"], "size": X[:, 0]}), TARGETS["target"]
    model = svmrs.SVR(preprocess=True).fit(table[["kind"]], y)
    ax = svmrs.plot.regression_tube(model, table[["kind"]], y, ax=Figure().subplots())
    assert ax.get_xlabel() == "prediction"
    with pytest.raises(ValueError, match=r"text \('kind'\)"):
        svmrs.plot.decision_boundary(svmrs.SVC(preprocess=True).fit(table, y > 5), table, y > 5)


@pytest.mark.parametrize("vectors", range(3, 19, 3))
def test_a_compressed_detector_is_not_taken_for_an_optimum(vectors):
    model = svmrs.OneClassSVM().fit(X)
    assert svmrs.diagnose(model, X).is_training_set
    assert not svmrs.diagnose(svmrs.compress(model, X, vectors), X).is_training_set


def test_a_compressed_regressor_has_no_leave_one_out_bound():
    model = svmrs.SVR().fit(X, y := TARGETS["target"])
    assert svmrs.diagnose(model, X, y).leave_one_out_bound is not None
    assert svmrs.diagnose(svmrs.compress(model, X, 6), X, y).leave_one_out_bound is None


@pytest.mark.parametrize("kind", [svmrs.SVC, svmrs.NuSVC])
def test_a_class_without_weight_has_no_report_against_the_rest(kind):
    model = kind(multi_class="ovr", class_weight={2: 0}).fit(X, y := TARGETS["classes"])
    report = svmrs.diagnose(model, X, y)
    assert list(report.outputs) == [3, 4]
    assert report.certificate.kkt_gap < model.tol

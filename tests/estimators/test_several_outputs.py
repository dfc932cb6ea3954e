"""Several labels, several targets and one-vs-rest, against scikit-learn's wrappers."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, kkt_gap, values_of
from paths import assert_identical, asserting
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from svmrs.distributed import fit

TASKS = [
    ("SVC", "labels"),
    ("SVC", "classes"),
    ("NuSVC", "labels"),
    ("NuSVC", "classes"),
    ("SVR", "targets"),
    ("NuSVR", "targets"),
]
each_task = pytest.mark.parametrize(("name", "kind"), TASKS)
each_kind = pytest.mark.parametrize(("name", "kind"), [*TASKS[:2], TASKS[4]])


def problem(kind, rows=300, columns=12, outputs=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = np.sin(X[:, :outputs]) + X[:, -outputs:] / 3 + 0.3 * random.normal(size=(rows, outputs))
    if kind == "classes":
        return X, np.array(list("pqrstuvw"))[y.argmax(axis=1)]
    return X, y if kind == "targets" else (y > np.linspace(0, 0.6, outputs)).astype(int)


def ours(name, kind, **parameters):
    parameters |= {"nu": 0.3} if "Nu" in name else {}
    parameters |= {"multi_class": "ovr"} if kind == "classes" else {}
    return getattr(svmrs, name)(**parameters)


def wrapped(model, module=sklearn.svm):
    """A module's estimator of the same name and parameters, for each output."""
    single = getattr(module, type(model).__name__)()
    names = single.get_params().keys() - (set() if module is svmrs else {"probability"})
    single.set_params(**{name: getattr(model, name) for name in names})
    return (OneVsRestClassifier if hasattr(model, "class_weight") else MultiOutputRegressor)(single)


def columns_of(model, y):
    return (y[:, None] == model.classes_).T.astype(int) if y.ndim == 1 else y.T


@each_task
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_results_are_the_wrappers(name, kind, kernel):
    X, y = problem(kind, rows=400)
    model = ours(name, kind, kernel=kernel, coef0=1, tol=1e-7)
    if (name, kernel) == ("NuSVC", "linear"):
        model.nu = 0.425 if kind == "classes" else 0.455
    model.fit(X[:300], y[:300])
    wrapper = wrapped(model).fit(X[:300], y[:300])
    assert_allclose(values_of(model, X), values_of(wrapper, X), atol=2e-3, strict=True)
    # A training sample can be on the margins of two classes, which is a tie.
    X, y = X[300:], y[300:]
    assert model.score(X, y) == pytest.approx(wrapper.score(X, y), abs=1e-4)
    if kind != "targets":
        assert_array_equal(model.predict(X), wrapper.predict(X), strict=True)
        assert_array_equal(model.classes_, wrapper.classes_)
    if kernel == "linear":
        assert_allclose(X @ model.coef_.T + model.intercept_, values_of(model, X), atol=1e-9)


@each_task
def test_the_attributes_give_the_values_and_each_output_is_optimal(name, kind):
    X, y = problem(kind)
    weights = np.random.default_rng(1).integers(0, 3, len(X)).astype(float)
    model = ours(name, kind, gamma=0.1).fit(X, y, weights)
    values = rbf_kernel(X, model.support_vectors_, gamma=0.1) @ model.dual_coef_.T
    assert_allclose(values + model.intercept_, values_of(model, X), atol=1e-10)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert len(set(model.support_)) == model.n_support_.sum() == len(model.support_)
    assert model.n_iter_.shape == (4,)
    for single, column, own in zip(
        model.estimators_, columns_of(model, y), values_of(model, X).T, strict=True
    ):
        assert kkt_gap(single, X, column, weights) < model.tol
        assert_allclose(values_of(single, X), own, atol=1e-10)
    assert not hasattr(model.fit(X, columns_of(model, y)[0]), "estimators_")


@each_kind
def test_one_matrix_is_shared_and_changes_no_bit(name, kind):
    X, y = problem(kind, rows=700, columns=30)
    with asserting("shared_outputs", "in_full", without=["in_recomputed"]):
        shared = ours(name, kind).fit(X, y)
    with asserting("in_recomputed", without=["in_full"]):
        assert_identical(ours(name, kind, cache_size=0.5, n_jobs=1).fit(X, y), shared, X)
    assert_identical(ours(name, kind).fit(sp.csr_array(X), y), shared, X)


@pytest.mark.parametrize("kind", ["labels", "classes"])
def test_quick_labels_are_those_of_the_exact_values(kind):
    X, y = problem(kind, columns=120)
    model = ours("SVC", kind).fit(X, y)
    # Bisection gives samples on a boundary, which only float64 can label.
    low, high = X[:100].copy(), X[100:200].copy()
    for _ in range(32):
        middle = (low + high) / 2
        same = (model.predict(middle) == model.predict(low)).reshape(100, -1).all(axis=1)
        low[same], high[~same] = middle[same], middle[~same]
    new = np.vstack([X, low, high])
    values = model.decision_function(new)
    with asserting("labels_in_int16", "labels_in_float32", "labels_in_float64", int16=True):
        labels = model.predict(new)
    assert_array_equal(labels, values > 0 if y.ndim == 2 else model.classes_[values.argmax(axis=1)])


@pytest.mark.parametrize(
    ("kind", "class_weight"),
    [("labels", "balanced"), ("classes", "balanced"), ("labels", {1: 3.0})],
)
def test_class_weights_apply_to_each_problem(kind, class_weight):
    X, y = problem(kind)
    model = ours("SVC", kind, class_weight=class_weight, tol=1e-7).fit(X, y)
    wrapper = wrapped(model).fit(X, y)
    assert_allclose(model.decision_function(X), wrapper.decision_function(X), atol=1e-4)
    assert_allclose(model.class_weight_, [each.class_weight_ for each in wrapper.estimators_])


def test_each_label_or_class_may_have_its_own_factor():
    X, y = problem("labels", outputs=2)
    each = [{1: 4.0}, {0: 0.5}]
    values = svmrs.SVC(class_weight=each, tol=1e-7).fit(X, y).decision_function(X)
    for own, column, class_weight in zip(values.T, y.T, each, strict=True):
        single = sklearn.svm.SVC(class_weight=class_weight, tol=1e-7).fit(X, column)
        assert_allclose(own, single.decision_function(X), atol=1e-4)
    X, y = problem("classes")
    by_class = ours("SVC", "classes", gamma=0.1, class_weight={"q": 3}).fit(X, y)
    assert_identical(by_class, ours("SVC", "classes", gamma=0.1).fit(X, y, 1 + 2 * (y == "q")), X)


@each_kind
def test_calibration_is_that_of_separate_fits(name, kind):
    X, y = problem(kind)
    model = ours(name, kind, probability=True, random_state=0).fit(X, y)
    wrapper = wrapped(model, svmrs).fit(X, y)
    if kind == "targets":
        scales = [single.noise_scale_ for single in wrapper.estimators_]
        assert_allclose(model.noise_scale_, scales, rtol=0.01)
        assert model.estimators_[2].noise_scale_ == model.noise_scale_[2]
        return
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities, wrapper.predict_proba(X), atol=0.01)
    own = np.column_stack([single.predict_proba(X)[:, 1] for single in model.estimators_])
    assert_allclose(probabilities, own if y.ndim == 2 else own / own.sum(axis=1, keepdims=True))


def test_a_label_that_is_never_or_always_present_is_constant():
    X, y = problem("labels")
    y[:, 0], y[:, 2] = 0, 1
    for model in (svmrs.SVC(probability=True), svmrs.NuSVC(nu=0.3, class_weight="balanced")):
        model.set_params(probability=True).fit(X, y)
        assert_array_equal(model.predict(X)[:, ::2], y[:, ::2])
        assert_allclose(model.predict_proba(X)[:, ::2], y[:, ::2], atol=1e-6)
        assert_array_equal(model.estimators_[2].predict(X), 1)


def test_a_class_without_weight_never_wins_against_the_rest():
    X, y = problem("classes")
    model = ours("SVC", "classes", kernel="poly", degree=2, C=10, tol=1e-7)
    without = clone(model).fit(X[y != "q"], y[y != "q"])
    new = np.random.default_rng(1).normal(size=(2000, 12))
    assert without.decision_function(new).max(axis=1).min() < -1
    assert_array_equal(model.fit(X, y, y != "q").predict(new), without.predict(new))


def test_y_may_come_in_any_container():
    X, y = problem("labels", outputs=2)
    expected = svmrs.SVC().fit(X, y)
    assert expected.decision_function(X).shape == expected.predict(X).shape == y.shape
    for given in (y.tolist(), y == 1, np.asfortranarray(y), sp.csr_array(y), pd.DataFrame(y)):
        assert_identical(model := svmrs.SVC().fit(X, given), expected, X)
        assert model.score(X, given) == expected.score(X, y)


def test_one_vs_rest_with_two_classes_is_the_plain_classifier():
    X, y = problem("classes", outputs=2)
    assert_identical(svmrs.SVC(multi_class="ovr").fit(X, y), svmrs.SVC().fit(X, y), X)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (svmrs.SVC(), lambda y: 2 * y, "only 0 and 1"),
        (svmrs.SVC(), lambda y: np.where(y, "a", "b"), "MultiLabelBinarizer"),
        (svmrs.SVR(), lambda y: y * np.nan, "NaN"),
        (svmrs.SVR(), lambda y: y[1:], "inconsistent numbers"),
        (svmrs.NuSVC(nu=0.9), lambda y: y, "largest feasible value is 0.4"),
        (svmrs.SVC(class_weight={2: 1}), lambda y: y, "0 for absent"),
        (svmrs.SVC(multi_class="all"), lambda y: y, "'ovo' or 'ovr'"),
        (svmrs.SVC(multi_class="ovr", decision_function_shape="ovo"), lambda y: y, "a pair"),
    ],
)
def test_bad_input_is_explained(model, change, message):
    X, y = problem("labels")
    with pytest.raises(ValueError, match=message):
        model.fit(X, change(y))


@each_task
@pytest.mark.parametrize("preprocess", [False, True])
def test_files_and_pickles_hold_them(name, kind, preprocess, tmp_path):
    X, y = problem(kind, rows=100)
    model = ours(name, kind, probability=True, preprocess=preprocess).fit(X, y)
    model.save(path := tmp_path / "model")
    for twin in (svmrs.load(path), pickle.loads(pickle.dumps(model))):
        assert twin.get_params() == model.get_params()
        assert_identical(twin, model, X)
        assert_array_equal(twin.predict(X), model.predict(X), strict=True)
        assert_allclose(values_of(twin.estimators_[1], X), values_of(model, X)[:, 1], atol=1e-10)
        if kind != "targets":
            assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="LIBSVM model file cannot hold"):
        model.save(path, format="libsvm")
    with pytest.raises(ValueError, match=r"estimators_|preprocessing"):
        model.to_sklearn()


@each_kind
def test_given_kernels(name, kind):
    X, y = problem(kind)
    expected = values_of(ours(name, kind, gamma="auto", tol=1e-7).fit(X, y), X)
    for kernel, samples in [(rbf_kernel, X), ("precomputed", rbf_kernel(X))]:
        model = ours(name, kind, kernel=kernel, tol=1e-7).fit(samples, y)
        assert_allclose(values_of(model, samples), expected, atol=1e-5)
        assert_allclose(values_of(model.estimators_[3], samples), expected[:, 3], atol=1e-5)


@each_kind
def test_shards_and_their_checkpoint_keep_the_outputs_apart(name, kind, tmp_path):
    X, y = problem(kind)
    model = ours(name, kind, tol=1e-7)
    local = clone(model).fit(X, y)
    for _ in range(2):
        fit(model, X, y, checkpoint=tmp_path / "checkpoint")
        assert_allclose(values_of(model, X), values_of(local, X), atol=1e-5)
    assert model.n_iter_.sum() < local.n_iter_.sum() / 10


@each_kind
@pytest.mark.parametrize("limit", [{"max_iter": 20}, {"max_time": 1e-9}])
def test_a_fit_that_stops_early_can_be_resumed(name, kind, limit):
    X, y = problem(kind)
    with pytest.warns(ConvergenceWarning, match="stopped early"):
        model = ours(name, kind, warm_start=True, tol=1e-7, **limit).fit(X, y)
    assert model.predict(X).shape == y.shape
    model.set_params(max_iter=-1, max_time=100).fit(X, y)
    fresh = ours(name, kind, tol=1e-7).fit(X, y)
    assert_allclose(dense(model.intercept_), fresh.intercept_, atol=1e-5)
    assert model.fit(X, y).n_iter_.sum() < fresh.n_iter_.sum() / 10

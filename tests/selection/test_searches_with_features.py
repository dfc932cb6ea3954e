"""Searches and leave-one-out with several outputs, the further kernels and preprocessing."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from search_oracle import GRID, compare
from selection_samples import classes, curve, labels, table, weights
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from svmrs import SVC, SVCCV, SVR, SVRCV, OneClassSVM, leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")
EXACT = {"gamma": 0.5, "tol": 1e-8}
REGRESSION_GRID = {**GRID, "epsilon": [0.1]}


def two_targets(count):
    X, y = curve(count)
    return X, np.column_stack([y, 5 * X[:, 0] - y])


def assert_same_means(ours, theirs, atol=1e-9):
    means = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    assert_allclose(*means, atol=atol)


@pytest.mark.parametrize("count", [90, 300])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("scoring", [None, "f1_micro", "roc_auc"])
def test_labels_equal_a_search_over_one_libsvm_for_each(count, class_weight, scoring):
    X, Y = labels(count)
    shared, Cs = {"tol": 1e-8, "class_weight": class_weight}, [0.3, 1, 3]
    ours = SVCCV(Cs=Cs, gammas=[0.5], cv=3, scoring=scoring, **shared).fit(X, Y)
    peer = OneVsRestClassifier(sklearn.svm.SVC(gamma=0.5, **shared))
    theirs = GridSearchCV(peer, {"estimator__C": Cs}, cv=3, scoring=scoring).fit(X, Y)
    assert_same_means(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.classes_, theirs.classes_)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
@pytest.mark.parametrize("kinds", [3, 4])
def test_one_against_the_rest_even_where_a_fold_lacks_a_class(scoring, kinds):
    X, y = classes(100, kinds)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    options = {"cv": KFold(3), "scoring": scoring}
    ours = SVCCV(Cs=[0.3, 30], gammas=[0.5], multi_class="ovr", tol=1e-8, **options).fit(X, y)
    peer = OneVsRestClassifier(sklearn.svm.SVC(**EXACT))
    assert_same_means(ours, GridSearchCV(peer, {"estimator__C": [0.3, 30]}, **options).fit(X, y))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_targets_equal_a_search_over_one_libsvm_for_each(scoring):
    X, Y = two_targets(300)
    ours = SVRCV(Cs=[1, 3], gammas=[0.5], epsilons=[0.1], scoring=scoring, tol=1e-7).fit(X, Y)
    peer = MultiOutputRegressor(sklearn.svm.SVR(**EXACT))
    theirs = GridSearchCV(peer, {"estimator__C": [1, 3]}, scoring=scoring).fit(X, Y)
    assert_same_means(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}], ids=str)
def test_outputs_with_weights_and_probabilities(class_weight):
    fit = {"sample_weight": weights(90)}
    compare(*labels(), fit=fit, class_weight=class_weight, scoring="f1_macro")
    options = {"fit": fit, "class_weight": class_weight, "multi_class": "ovr"}
    compare(*classes(90, 4), **options)
    calibrated = {"scoring": "neg_log_loss", "probability": True, "random_state": 0}
    compare(*classes(90, 4), grid={"C": [1, 3], "gamma": [0.4]}, **options, **calibrated)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_leave_one_out_with_outputs_equals_separate_libsvm_fits(class_weight):
    peer = OneVsRestClassifier(sklearn.svm.SVC(class_weight=class_weight, **EXACT))
    estimator = SVC(class_weight=class_weight, multi_class="ovr", **EXACT)
    for X, y in (labels(30), classes(30, 3)):
        separate = partial(cross_val_predict, peer, X, y, cv=LeaveOneOut())
        result, expected = leave_one_out(estimator, X, y), separate()
        assert_array_equal(result.predictions, expected)
        assert_array_equal(
            leave_one_out(estimator, X, y, decision_values=False).predictions, expected
        )
        assert_allclose(result.decision_values, separate(method="decision_function"), atol=1e-5)
        assert result.error == pytest.approx(np.mean(expected != y))


def test_leave_one_out_with_targets_equals_separate_libsvm_fits():
    X, Y = two_targets(40)
    peer = MultiOutputRegressor(sklearn.svm.SVR(**EXACT))
    expected = cross_val_predict(peer, X, Y, cv=LeaveOneOut())
    result = leave_one_out(SVR(**EXACT), X, Y)
    assert_allclose(result.errors, Y - expected, atol=1e-5)
    assert result.error == pytest.approx(np.mean((Y - expected) ** 2), abs=1e-5)


def tanimoto_kernel(X):
    products = X @ X.T
    return products / (products.diagonal() + products.diagonal()[:, None] - products)


MATRICES = {
    "laplacian": partial(laplacian_kernel, gamma=0.5),
    "chi2": partial(chi2_kernel, gamma=0.5),
    "intersection": lambda X: np.minimum(X[:, None], X).sum(axis=2),
    "tanimoto": tanimoto_kernel,
}


@pytest.mark.parametrize("kernel", MATRICES)
def test_kernels_equal_libsvm_on_their_matrix(kernel):
    X, y = classes(300, 3, features=6)
    X = np.abs(X) * (np.abs(X) > [0, *[0.5] * 5])
    K, peer = MATRICES[kernel](X), sklearn.svm.SVC(kernel="precomputed", tol=1e-8)
    theirs = GridSearchCV(peer, {"C": [0.3, 3]}, cv=3).fit(K, y)
    for samples in (X, sp.csr_array(X)):
        ours = SVCCV(kernel=kernel, Cs=[0.3, 3], gammas=[0.5], cv=3, tol=1e-8).fit(samples, y)
        assert_same_means(ours, theirs)
    expected = cross_val_predict(peer, K[:40, :40], y[:40], cv=LeaveOneOut())
    for exact in (True, False):
        result = leave_one_out(SVC(kernel=kernel, **EXACT), X[:40], y[:40], decision_values=exact)
        assert_array_equal(result.predictions, expected)


def test_a_negative_value_is_refused_with_its_columns_name():
    X = pd.DataFrame({"count": np.arange(20.0), "change": np.arange(20.0) - 3})
    for attempt in (SVCCV(kernel="chi2").fit, partial(leave_one_out, SVC(kernel="chi2"))):
        with pytest.raises(ValueError, match=r"Negative.*'change'"):
            attempt(X, np.arange(20) % 2)


def by_scikit_learn(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((numbers, ["age", "income"]), (texts, ["job"]))
    return make_pipeline(columns, estimator)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_preprocessing_equals_a_pipeline_fitted_in_each_fold(container, scoring):
    X, y = table()
    peer = TransformedTargetRegressor(sklearn.svm.SVR(**EXACT), transformer=StandardScaler())
    grid = {"transformedtargetregressor__regressor__C": [0.3, 3]}
    theirs = GridSearchCV(by_scikit_learn(peer), grid, cv=3, scoring=scoring).fit(X, y)
    given = container(X.to_dict("list"))
    ours = SVRCV(Cs=[0.3, 3], gammas=[0.5], epsilons=[0.1], cv=3, scoring=scoring, tol=1e-8)
    ours.set_params(preprocess=True).fit(given, y)
    assert_allclose(*(it.cv_results_["mean_test_score"] for it in (ours, theirs)), rtol=1e-5)
    assert_allclose(ours.predict(given), theirs.predict(X), rtol=1e-5)
    assert (ours.n_features_in_, list(ours.feature_names_in_)) == (3, list(X))


def test_preprocessing_with_weights_and_any_scorer_equals_separate_fits():
    X, y = table()
    shared = {"preprocess": True, "fit": {"sample_weight": weights(80)}}
    compare(X, y > np.median(y), class_weight="balanced", scoring="roc_auc", **shared)
    compare(X, y > np.median(y), kernel=laplacian_kernel, grid={"C": [1, 3]}, **shared)
    both = np.column_stack([y, X["income"]])
    compare(X, both, plain=SVR, grid=REGRESSION_GRID, atol=1e-6, **shared)

    def curious(model, X, y, sample_weight=None):
        return model.predict(X[:5]).mean() + model.preprocessor_.means[0]

    compare(X, y, plain=SVR, grid=REGRESSION_GRID, scoring=curious, **shared)
    X, y = classes(90)
    compare(sp.coo_array(X * (X > 0) * 50), y, preprocess=True)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
def test_leave_one_out_learns_the_preprocessing_without_the_sample(kind):
    (X, y), w = table(30), weights(30)
    y = y > np.median(y) if kind is SVC else y
    estimator = kind(preprocess=True, tol=1e-9)
    result, method = (
        leave_one_out(estimator, X, y, w),
        "predict" if kind is SVR else "decision_function",
    )
    models = (clone(estimator).fit(X.drop(i), np.delete(y, i), np.delete(w, i)) for i in range(30))
    expected = [getattr(model, method)(X[i : i + 1])[0] for i, model in enumerate(models)]
    found = result.predictions if kind is SVR else result.decision_values
    assert_allclose(found, expected, rtol=1e-6, atol=1e-6)

"""The estimators in scikit-learn's checks and meta-estimators."""

import copy
import pickle

import numpy as np
import pytest
import sklearn
import sklearn.svm
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kernel_matrix, make_data, values_of
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    results = check_estimator(getattr(svmrs, name)(tol=1e-10), on_fail=None)
    failures = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert {check: why for check, why in failures.items() if "is infeasible" not in why} == {}


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_attributes_cover_scikit_learns(name):
    X, y = make_data(name, classes=3)
    theirs = getattr(sklearn.svm, name)(kernel="linear", **({"nu": 0.8} if "Nu" in name else {}))
    ours = getattr(svmrs, name)(**theirs.get_params()).fit(X + 1, y)
    theirs.fit(X + 1, y)
    for attribute in [*vars(theirs), "coef_", "n_support_"]:
        if attribute.endswith("_") and not attribute.startswith("_") and "support" not in attribute:
            shapes = [np.shape(getattr(model, attribute)) for model in (ours, theirs)]
            assert shapes[0][:1] == shapes[1][:1], attribute
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-2)
    defaults = getattr(svmrs, name)().get_params()
    changed = {k for k, v in getattr(sklearn.svm, name)().get_params().items() if defaults[k] != v}
    assert changed <= {"cache_size", "probability"}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda SVC: make_pipeline(StandardScaler(), SVC()),
        lambda SVC: GridSearchCV(SVC(), {"C": [0.1, 10], "gamma": [0.02, 2]}, n_jobs=2),
        lambda SVC: CalibratedClassifierCV(SVC()),
        lambda SVC: RFE(SVC(kernel="linear"), n_features_to_select=2),
        lambda SVC: BaggingClassifier(SVC(gamma=0.2), random_state=0),
    ],
    ids=["Pipeline", "GridSearchCV", "CalibratedClassifierCV", "RFE", "BaggingClassifier"],
)
def test_meta_estimators_give_what_they_give_with_scikit_learn(wrap):
    X, y = make_data("SVC", rows=200, classes=3)
    ours, theirs = (
        wrap(lambda module=module, **params: module.SVC(tol=1e-7, **params)).fit(X, y)
        for module in (svmrs, sklearn.svm)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_cross_validation_slices_a_precomputed_kernel():
    X, y = make_data("SVC")
    model = svmrs.SVC(gamma=0.2)
    scores = cross_val_score(svmrs.SVC(kernel="precomputed"), kernel_matrix(model, X), y)
    assert_array_equal(scores, cross_val_score(model, X, y))


def test_metadata_routing():
    X, y = make_data("SVC")
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(svmrs.SVC().set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=1 + y)
    assert_array_equal(pipeline[0].dual_coef_, svmrs.SVC().fit(X, y, 1 + y).dual_coef_)


@pytest.mark.parametrize("name", NAMES)
def test_pickles_and_copies_predict_the_same_bits(name):
    X, y = make_data(name, rows=400, classes=3)
    model = getattr(svmrs, name)(probability=True).fit(X, y)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(values_of(twin, X), values_of(model, X))
        assert_array_equal(twin.support_vectors_, model.support_vectors_)


def test_altered_attributes_do_not_reach_the_core():
    X, y = make_data("SVC", classes=3)
    model = svmrs.SVC().fit(X, y)
    expected = model.predict(X)
    model.n_support_[0], model.support_[:] = 10**6, -1
    model.dual_coef_, model.intercept_, model.support_vectors_ = None, np.empty(0), np.empty((1, 1))
    assert_array_equal(model.predict(X), expected)
    model.n_features_in_ = 2
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.predict(X[:, :2])

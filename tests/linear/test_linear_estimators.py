"""The linear estimators as scikit-learn's users meet them."""

import _thread
import pickle
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from linear_programmes import OBJECTIVES, assert_optimal, estimator, objective, samples
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_in_child
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import check_estimator

every_objective = pytest.mark.parametrize("name", OBJECTIVES)
pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        svmrs.LinearSVC(),
        svmrs.LinearSVC(loss="hinge"),
        svmrs.LinearSVR(),
        svmrs.LinearSVCCV(Cs=[1.0], cv=2),
        svmrs.LinearSVRCV(Cs=[1.0], cv=2),
    ],
    ids=repr,
)
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None)
    failures = {r["check_name"]: str(r["exception"]) for r in results if r["status"] == "failed"}
    assert len(results) > 40
    assert failures == {}


@every_objective
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_scikit_learn_finds_the_same_model(name, classes, fit_intercept):
    X, y = samples(name, classes=classes)
    kind, own = OBJECTIVES[name]
    own = own | {
        "fit_intercept": fit_intercept,
        "intercept_scaling": 2,
        "tol": 1e-9,
        "max_iter": 10**6,
    }
    if kind == "LinearSVC":
        own["class_weight"] = "balanced"
    theirs = getattr(sklearn.svm, kind)(**own, random_state=0).fit(X, y)
    ours = getattr(svmrs, kind)(**theirs.get_params()).fit(X, y)
    for attribute in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=1e-4)
    assert {key for key in vars(theirs) if key.endswith("_")} <= vars(ours).keys()


@pytest.mark.parametrize("name", ["squared_hinge", "crammer_singer"])
def test_a_class_without_weight_keeps_its_place_and_is_never_predicted(name):
    X, y = samples(name, classes=4)
    model = estimator(name, probability=True).fit(X, y, y != 1)
    without = estimator(name).fit(X[y != 1], y[y != 1])
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert_allclose(model.coef_[[0, 2, 3]], without.coef_, atol=1e-5)
    assert_array_equal(model.predict(50 * X), without.predict(50 * X))
    assert model.predict_proba(X)[:, 1].max() < 1e-6


@every_objective
def test_max_iter_is_kept_and_reported(name):
    X, y = samples(name, 900, 10)
    with pytest.warns(ConvergenceWarning, match="duality gap .* max_iter=1. Raise max_iter"):
        model = estimator(name, max_iter=1, C=10).fit(X, y)
    assert (model.n_iter_, model.fit_status_) == (1, 1)
    assert model.duality_gap_ > model.tol
    assert model.objective_ == pytest.approx(objective(model, X, y))
    assert_optimal(model.set_params(max_iter=-1, warm_start=True).fit(X, y), X, y)


@every_objective
def test_max_time_ends_a_fit(name):
    X, y = samples(name, 900, 10)
    with pytest.warns(ConvergenceWarning, match="max_time=1e-09"):
        model = estimator(name, max_time=1e-9).fit(X, y)
    assert model.objective_ == pytest.approx(objective(model, X, y))


def test_an_interrupt_leaves_the_earlier_model():
    X, y = samples("hinge", 6000, 300, 40)
    model = svmrs.LinearSVC(loss="hinge", C=1e-6).fit(X[:, :2], y)
    before = model.coef_.copy()
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.set_params(C=1e4, tol=1e-12).fit(X, y)
    assert_array_equal(model.coef_, before)


def test_verbose_shows_the_gap(capsys):
    svmrs.LinearSVC(verbose=True).fit(*samples("hinge"))
    assert "duality gap" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"C": 0}, "C must be positive and finite"),
        ({"C": np.inf}, "C must be positive and finite"),
        ({"C": "1"}, "C must be a number"),
        ({"tol": -1}, "tol must be positive"),
        ({"loss": "log"}, "loss must be 'hinge' or 'squared_hinge'"),
        ({"loss": "hinge", "penalty": "l1"}, "loss must be 'squared_hinge' when penalty is 'l1'"),
        ({"penalty": "elasticnet"}, "penalty must be 'l1' or 'l2'"),
        ({"multi_class": "ovo"}, "multi_class must be 'ovr' or 'crammer_singer'"),
        ({"intercept_scaling": 0}, "intercept_scaling must be positive"),
        ({"dual": "yes"}, "dual must be"),
        ({"max_iter": -2}, "max_iter must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        svmrs.LinearSVC(**parameters).fit(*samples("hinge"))


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize("filled", [1.0, 0.01, np.r_[1, np.full(99, 0.1)]])
def test_a_missing_value_is_found_in_every_layout(container, filled):
    X, y = samples("hinge", 300, 100, filled=filled)
    model = svmrs.LinearSVC().fit(X, y)
    X[211, 77] = np.nan
    for method in (lambda X: model.fit(X, y), model.predict):
        with pytest.raises(ValueError, match="NaN at row 211, column 77"):
            method(container(X))


@every_objective
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_extreme_values_give_a_finite_model_or_an_error(name):
    X, y = samples(name, 60, 5)
    for factor, C in [(1e200, 1), (1e-200, 1), (0, 1), (1, 1e-300), (1, 1e300), (1e30, 1)]:
        for given in (factor * X, factor * np.tile(X, 8 if name == "crammer_singer" else 80)):
            try:
                assert np.isfinite(estimator(name, C=C).fit(given, y).coef_).all()
            except ValueError as error:
                assert "too large for float64" in str(error)  # noqa: PT017


@pytest.mark.parametrize("classes", [2, 3, 13])
def test_predictions_are_those_of_the_weights_in_every_layout(classes):
    X, y = samples("hinge", 700, 40, classes, filled=0.5)
    X = X.astype(np.float32)
    model = svmrs.LinearSVC().fit(X, y)
    model.coef_[0] *= 2
    expected = np.squeeze(X.astype(float) @ model.coef_.T + model.intercept_)
    layouts = [np.asarray, np.asfortranarray, sp.csr_array]
    for given in (layout(X.astype(kind)) for layout in layouts for kind in (np.float32, float)):
        assert_allclose(model.decision_function(given), expected, atol=1e-12)
        assert_allclose(model.decision_function(given[:1]), expected[:1], atol=1e-12)
    assert sp.issparse(model.sparsify().coef_)
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(X), expected, atol=1e-12)
    assert isinstance(model.densify().coef_, np.ndarray)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_agree_with_scikit_learns_calibration(classes):
    X, y = samples("hinge", 3000, classes=classes)
    model = svmrs.LinearSVC(probability=True, random_state=0).fit(X, y)
    theirs = CalibratedClassifierCV(sklearn.svm.LinearSVC(), ensemble=False).fit(X, y)
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), atol=0.02)
    assert_array_equal(model.coef_, svmrs.LinearSVC().fit(X, y).coef_)
    with pytest.raises(NotFittedError, match="probability=False"):
        svmrs.LinearSVC().fit(X, y).set_params(probability=True).predict_proba(X)


def table(name):
    X, y = samples(name, 200, 3)
    frame = pd.DataFrame(
        {"size": 1e4 * X[:, 0], "age": X[:, 1], "town": np.where(X[:, 2] > 0, "Oslo", "Rome")}
    )
    frame.loc[::9, "age"] = np.nan
    return frame, y * 100


@pytest.mark.parametrize("name", ["hinge", "tube"])
def test_preprocessing_is_part_of_the_model(name):
    frame, y = table(name)
    model = estimator(name, preprocess=True).fit(frame, y)
    features = model.preprocessor_.transform(frame)
    if name == "hinge":
        expected = estimator(name).fit(features, y).predict(features)
    else:
        scaled = (y - y.mean()) / y.std()
        expected = estimator(name).fit(features, scaled).predict(features) * y.std() + y.mean()
    assert_allclose(model.predict(frame), expected, rtol=1e-6)


@every_objective
@pytest.mark.parametrize("shape", ["tall", "wide", "table", "columns"])
def test_a_path_scores_as_separate_fits_do(name, shape):
    X, y = samples(name, 160, 400, 4, filled=0.03) if shape == "wide" else samples(name)
    X, y = table(name) if shape == "table" else (X, y)
    plain = estimator(name, tol=1e-9, preprocess=shape == "table")
    is_classifier, Cs = isinstance(plain, svmrs.LinearSVC), [3.0, 0.05, 0.4]
    if shape == "columns" and name != "crammer_singer":
        y = np.c_[y == 0, y < 2].astype(int) if is_classifier else np.c_[y, y**2]
    if is_classifier:
        plain.class_weight = "balanced"
    shared = {k: v for k, v in plain.get_params().items() if k not in ("C", "warm_start")}
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ranking = "roc_auc" if y.ndim == 2 else "f1_macro"
    for scoring in (None, ranking if is_classifier else "neg_mean_absolute_error"):
        options = {"cv": KFold(3), "scoring": scoring}
        ours = getattr(svmrs, f"{type(plain).__name__}CV")(Cs=Cs, **options, **shared)
        theirs = GridSearchCV(clone(plain), {"C": Cs}, **options).fit(X, y, sample_weight=weights)
        scores = ours.fit(X, y, weights).cv_results_["mean_test_score"]
        assert_allclose(scores, theirs.cv_results_["mean_test_score"], rtol=1e-3, atol=1e-4)
        assert_array_equal(
            ours.coef_, clone(plain).set_params(**ours.best_params_).fit(X, y, weights).coef_
        )


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_default_path_follows_the_scale_of_the_data(penalty):
    X, y = samples("hinge", 200, 60, 2)
    search = svmrs.LinearSVCCV(penalty=penalty, fit_intercept=False)
    small, large = (clone(search).fit(factor * X, y) for factor in (1, 1024))
    power = 1 if penalty == "l1" else 2
    assert small.best_params_["C"] == pytest.approx(large.best_params_["C"] * 1024**power)
    wide = search.set_params(Cs=np.logspace(-5, 3, 17)).fit(X, y)
    assert small.best_score_ > wide.best_score_ - 0.02


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_fit_adds_at_most_one_and_a_half_times_x():
    shares = run_in_child(
        """
        import numpy as np, scipy.sparse as sp, svmrs
        from paths import peak_growth

        random = np.random.default_rng(0)
        dense = random.standard_normal((150_000, 60), np.float32)
        mixed = dense * (np.arange(60) < 6 + random.integers(9, size=(len(dense), 1)))
        sparse = sp.random_array((40_000, 20_000), density=0.004, format="csr", dtype="f4", rng=0)
        svmrs.LinearSVC().fit(dense[:500], dense[:500, 0] > 0)
        for X in (dense, np.asfortranarray(dense), mixed, sparse):
            y = X @ random.normal(size=X.shape[1]).astype("f4") > random.normal(size=X.shape[0])
            size = (X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes) / 2**20
            print(peak_growth(lambda: svmrs.LinearSVC(C=0.1, n_jobs=2).fit(X, y)) / size)
        """
    )
    assert max(map(float, shares.split())) <= 1.5

"""Linear models in files, in scikit-learn and in ONNX, with LIBLINEAR itself as the reference."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from liblinear import liblinearutil as liblinear
from linear_programmes import OBJECTIVES, estimator, samples
from numpy.testing import assert_allclose, assert_array_equal

every_objective = pytest.mark.parametrize("name", OBJECTIVES)


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model")


def fitted_variety():
    X, y = samples("hinge")
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(d=np.array(list("pqr"))[y])
    words = np.array(["cat", "ant", "bee"])[y]
    yield svmrs.LinearSVC(probability=True).fit(X, words), X
    yield svmrs.LinearSVC(probability=True, class_weight={7: 2}).fit(X, 7 * (y > 0)), X
    yield svmrs.LinearSVC("l1", fit_intercept=False).fit(X, y > 0).sparsify(), np.r_[X, 0 * X]
    yield svmrs.LinearSVC(multi_class="crammer_singer").fit(X, y, y != 2), X
    yield svmrs.LinearSVC(probability=True).fit(X, np.c_[y > 0, y == 1].astype(int)), X
    yield svmrs.LinearSVC(preprocess=True).fit(frame, words), frame
    yield svmrs.LinearSVR(epsilon=0.1).fit(X, y), X
    yield svmrs.LinearSVR(preprocess=True).fit(frame, 9 * X[:, 3:5]), frame


def outputs(model, X):
    methods = ("predict", "decision_function", "predict_proba")
    return [getattr(model, method)(X) for method in methods if hasattr(model, method)]


@pytest.mark.parametrize("ending", ["", ".zst"])
def test_a_saved_model_comes_back_whole(path, ending):
    for model, X in fitted_variety():
        model.save(path + ending)
        loaded = svmrs.load(path + ending)
        assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
        assert (loaded.duality_gap_, loaded.n_iter_) == (model.duality_gap_, model.n_iter_)
        for ours, expected in zip(outputs(loaded, X), outputs(model, X), strict=True):
            assert_array_equal(ours, expected)


def test_onnx_predicts_the_same():
    for model, X in fitted_variety():
        session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
        if isinstance(X, pd.DataFrame):
            continue
        X = X.astype(np.float32)
        found, expected = session.run(None, {"X": X}), outputs(model, X)
        for ours, theirs in zip(found, expected, strict=True):
            if theirs.dtype.kind == "f":
                assert_allclose(ours, theirs, atol=1e-9)
            else:
                assert ours.tolist() == theirs.tolist()


@every_objective
@pytest.mark.parametrize("classes", [2, 3])
def test_to_and_from_scikit_learn(name, classes):
    X, y = samples(name, classes=classes)
    model = estimator(name, C=0.5).fit(X, y)
    theirs = model.to_sklearn()
    back = svmrs.from_sklearn(theirs)
    assert type(theirs) is getattr(sklearn.svm, type(model).__name__)
    assert back.get_params() == model.get_params() | {"max_iter": 1000}
    assert_allclose(theirs.predict(X), model.predict(X), atol=1e-12)
    assert_array_equal(back.predict(X), model.predict(X))


def as_liblinear_predicts(path, X):
    model = liblinear.load_model(path)
    return liblinear.predict([], sp.csr_matrix(X), model, "-q")[0]


@pytest.mark.parametrize("solver", [1, 2, 3, 4, 5, 11, 12, 13])
@pytest.mark.parametrize("labels", [[3, 8], [8, 3], [5, -2, 9, 0]])
@pytest.mark.parametrize("bias", [-1, 2])
def test_liblinears_models_predict_as_it_does(path, solver, labels, bias):
    X, y = samples("hinge", classes=len(labels))
    y[: len(labels)] = range(len(labels))
    y = np.array(labels, float)[y]
    liblinear.save_model(path, liblinear.train(y, sp.csr_matrix(X), f"-q -s {solver} -B {bias}"))
    model = svmrs.load(path)
    assert model.fit_intercept == (bias > 0)
    assert solver > 10 or model.classes_.tolist() == sorted(labels)
    # A row of zeros ties every class, and LIBLINEAR ignores features that it has not seen.
    for given in (np.r_[X, 0 * X[:1]], np.c_[X, X], sp.csr_array(X[:, :5])):
        assert_allclose(model.predict(given), as_liblinear_predicts(path, given), atol=1e-12)
    model.save(path + ".svmrs")
    assert_array_equal(svmrs.load(path + ".svmrs").predict(np.c_[X, X]), model.predict(X))


@every_objective
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_liblinear_reads_our_models(path, name, classes, fit_intercept):
    X, y = samples(name, classes=classes)
    model = estimator(name, fit_intercept=fit_intercept, intercept_scaling=4).fit(X, 5 * y - 3)
    model.save(path, "liblinear")
    X[0] = 0
    assert_allclose(as_liblinear_predicts(path, X), model.predict(X), atol=1e-12)
    assert_array_equal(svmrs.load(path).coef_, model.coef_)


def test_what_other_formats_cannot_hold_is_refused(path):
    models = [model for model, _ in fitted_variety()]
    causes = {0: "class labels", 1: "probabilities", 4: "several outputs", 5: "preprocessing"}
    for place, cause in causes.items():
        with pytest.raises(ValueError, match=f"cannot hold (the )?{cause}"):
            models[place].save(path, "liblinear")
    for place, cause in {4: "one output", 5: "preprocessing"}.items():
        with pytest.raises(ValueError, match=cause):
            models[place].to_sklearn()


GOOD = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias 1\n"
GOOD += "w\n0.5 \n-2 \n0.25 \n"


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        GOOD.replace("\n", "\r\n"),
        "\ufeff" + GOOD,
        GOOD.replace(" \n", "\n\n").replace(" ", "\t"),
    ],
)
def test_a_liblinear_file_as_editors_save_it(tmp_path, text):
    (tmp_path / "model").write_bytes(text.encode())
    assert svmrs.load(tmp_path / "model").decision_function([[1, 1]]).tolist() == [-1.25]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L2R_L2LOSS_SVC", "L2R_LR", '"L2R_LR" is logistic regression'),
        ("L2R_L2LOSS_SVC", "ONECLASS_SVM", "is a one-class SVM"),
        ("0.25 \n", "", "truncated: its header implies 3 lines of weights, but 2 follow"),
        ("nr_feature 2", "nr_feature 2000000000", "truncated"),
        ("nr_feature 2", "nr_feature 1", "inconsistent"),
        ("-2 ", "-2 4", "line 8: it must have 1 weight"),
        ("-2 ", "-2,5", "line 8: a weight must be a finite number"),
        ("label 1 -1", "label 1 1", "same label"),
        ("nr_class 2", "nr_class 0", "nr_class cannot be 0"),
        ("bias 1\n", "", "the header has no bias"),
    ],
)
def test_a_damaged_liblinear_file_is_refused(tmp_path, old, new, message):
    (tmp_path / "model").write_text(GOOD.replace(old, new))
    with pytest.raises(ValueError, match=message):
        svmrs.load(tmp_path / "model")

"""What a report says and withholds, and how it meets awkward input."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from primal_programmes import overlapping, wavy
from processes import run_python
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel, sigmoid_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from svmrs import SVC, SVR, NuSVC, NuSVR, diagnose

X, y, weights = overlapping(200)


def said(sentences, words):
    return any(words in sentence for sentence in sentences)


def test_flipped_labels_are_the_worst_outliers():
    X, y, _ = overlapping(200, shift=4)
    y[[7, 50, 121]] *= -1
    assert set(diagnose(SVC().fit(X, y), X, y).outliers[:3]) == {7, 50, 121}


@pytest.mark.parametrize("rows", [slice(100, 200), slice(0, 200), slice(0, 50), slice(0, 200, 2)])
@pytest.mark.parametrize("kernel", ["rbf", "precomputed", rbf_kernel])
def test_other_data_gets_margins_and_no_bounds(rows, kernel):
    samples = rbf_kernel(X, X[:100]) if kernel == "precomputed" else X
    model = SVC(kernel=kernel).fit(samples[:100], y[:100])
    report = diagnose(model, samples[rows], y[rows])
    assert not report.is_training_set
    assert report.certificate is report.leave_one_out_bound is report.margin_risk_bound is None
    assert_allclose(report.functional_margins, y[rows] * model.decision_function(samples[rows]))
    assert said(report.notes, "not trained on exactly these")
    if kernel == "rbf":
        assert report.margin == diagnose(model, X[:100], y[:100]).margin


def test_a_shuffled_training_set_with_repeated_rows_is_recognised():
    X, y, _ = wavy(90)
    X, order = np.tile(X[:30], (3, 1)), np.random.default_rng(0).permutation(90)
    model = SVR().fit(X, y)
    report, shuffled = diagnose(model, X, y), diagnose(model, X[order], y[order])
    assert_array_equal(shuffled.roles, report.roles[order])
    assert shuffled.certificate.kkt_gap == pytest.approx(report.certificate.kkt_gap)


def test_forgotten_weights_get_no_clean_certificate():
    assert diagnose(SVC().fit(X, y, weights), X, y).certificate is None
    assert said(diagnose(SVC().fit(X, y, weights / 3), X, y).advice, "other weights")


def test_an_unfinished_fit_is_called_one():
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=10).fit(X, y)
    report = diagnose(model, X, y)
    assert report.certificate.kkt_gap == pytest.approx(model.kkt_gap_)
    assert said(report.advice, "stopped early")


@pytest.mark.parametrize("kernel", ["sigmoid", "poly", "precomputed", sigmoid_kernel])
def test_an_indefinite_kernel_has_no_geometry(kernel):
    samples = sigmoid_kernel(X) if kernel == "precomputed" else X
    report = diagnose(SVC(kernel=kernel, coef0=-1).fit(samples, y), samples, y)
    assert report.margin is report.radius is report.geometric_margins is None
    assert report.margin_risk_bound is report.leave_one_out_bound is None
    assert report.certificate.kkt_gap < 1e-3
    assert said(report.notes, "indefinite")


def test_rounding_does_not_make_a_kernel_indefinite():
    gram = (X @ X.T).astype(np.float32)
    report = diagnose(SVC(kernel="precomputed").fit(gram, y), gram, y)
    expected = diagnose(SVC(kernel="linear").fit(X, y), X, y).margin
    assert report.margin == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize(
    ("model", "reason"),
    [(SVC(class_weight="balanced"), "balanced"), (SVC(C=1e-3), "intercept"), (NuSVC(), "with nu")],
)
def test_the_leave_one_out_bound_is_withheld_where_it_may_fail(model, reason):
    report = diagnose(model.fit(X, y), X, y)
    assert report.leave_one_out_bound is None
    assert said(report.notes, reason)


def test_degenerate_models_have_reports():
    with pytest.warns(ConvergenceWarning):
        marginless = diagnose(NuSVC(nu=0.05, kernel="linear").fit(X, y), X, y)
    assert marginless.margin is marginless.certificate is None
    assert "margin is zero" in str(marginless)
    flat = diagnose(SVR(epsilon=5).fit(X, y), X, y)
    assert (flat.n_support, flat.margin, flat.certificate.duality_gap) == (0, np.inf, 0)
    collapsed = diagnose(NuSVR(nu=1, C=100).fit(X, X[:, 0]), X, X[:, 0])
    assert collapsed.certificate.kkt_gap < 1e-3
    for same in (np.zeros((200, 2)), np.ones((200, 2))):
        for kernel in ("linear", "rbf"):
            report = diagnose(SVC(kernel=kernel).fit(same, y), same, y)
            assert report.radius == pytest.approx(0, abs=1e-7)
            assert "nan" not in str(report)


def test_a_class_without_weight_has_no_pairs():
    X, y = load_iris(return_X_y=True)
    report = diagnose(SVC(class_weight={0: 0}).fit(X, y), X, y)
    assert list(report.pairs) == [(1, 2)]
    assert report.error == report.pairs[1, 2].error
    assert report.leave_one_out_bound == report.n_support / 100


@pytest.mark.parametrize(
    ("params", "words"),
    [({}, None), ({"gamma": 50}, "Lower gamma"), ({"C": 1e-3}, "Raise C"), ({"C": 1e3}, None)],
)
def test_advice_comes_only_when_warranted(params, words):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X[9:109]), y[9:109]
    advice = diagnose(SVC(**params).fit(X, y), X, y).advice
    assert [words in sentence for sentence in advice] == ([True] if words else [])


def test_pipelines_and_searches_are_seen_through():
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert said(diagnose(SVC().fit(X, y), X, y).advice, "'proline'")
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [3]}, cv=2).fit(X, y)
    report = diagnose(search, X, y)
    assert report.advice == ()
    assert report.margin == pytest.approx(diagnose(SVC(C=3).fit(scale(X), y), scale(X), y).margin)


def test_names_stay_text_in_html():
    class Page(HTMLParser):
        tags, text = frozenset(), ""

        def handle_starttag(self, tag, attributes):
            self.tags |= {tag}

        def handle_data(self, data):
            self.text += data

    frame = pd.DataFrame(X * [1, 1, 500], columns=["a", "b", "<i>wide</i>"])
    labels = np.resize(["<b>bold", "R&amp;D", "plain"], 200)
    page = Page()
    page.feed(diagnose(SVC().fit(frame, labels), frame, labels)._repr_html_())
    assert not page.tags & {"b", "i"}
    assert all(name in page.text for name in ("<b>bold", "R&amp;D", "<i>wide</i>"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"y": None}, "requires y"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"y": y + 4}, "label 5.0, which is not among"),
        ({"X": X[:, :2]}, "2 features"),
        ({"X": np.where(X > 2, np.nan, X)}, "NaN"),
        ({"sample_weight": np.zeros(200)}, "weights are zero"),
        ({"delta": 1}, "delta must be between 0 and 1"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(ValueError, match=words):
        diagnose(SVC().fit(X, y), **{"X": X, "y": y, **changes})


def test_other_estimators_are_refused():
    with pytest.raises(NotFittedError):
        diagnose(SVC(), X, y)
    with pytest.raises(TypeError, match="from_sklearn"):
        diagnose(sklearn.svm.SVC().fit(X, y), X, y)
    with pytest.raises(TypeError, match="pass its regressor_"):
        diagnose(TransformedTargetRegressor(SVR()).fit(X, y), X, y)


def test_the_core_form_needs_only_numpy_and_answers_an_interrupt():
    printed = run_python(
        """
        import _thread, sys, threading
        import numpy as np
        from svmrs import _core
        from svmrs.diagnostics import diagnose_model

        X, y = np.array([[0.0], [4.0], [10.0]]), np.array([7.0, 2.0, 2.0])
        params = {"formulation": "c_svc", "C": 1.0, "kernel": "linear"}
        model = _core.fit(X, y, params)
        print("radius 5" in " ".join(str(diagnose_model(model, params, X, y)).split()))
        print(not {"scipy", "sklearn"} & sys.modules.keys())

        # Finding this ball would take many minutes.
        X = np.random.default_rng(0).normal(size=(200_000, 8))
        y = np.zeros(len(X))
        params = {"formulation": "epsilon_svr", "C": 1.0, "epsilon": 1.0, "gamma": 50.0}
        model = _core.fit(X[:2], y[:2], params)
        params["tol"] = 1e-9
        threading.Timer(0.5, _thread.interrupt_main).start()
        try:
            diagnose_model(model, params, X, y)
        except KeyboardInterrupt:
            print(True)
        """
    )
    assert printed.split() == ["True"] * 3

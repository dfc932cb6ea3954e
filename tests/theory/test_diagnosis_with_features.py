"""Diagnosing several outputs, the further kernels, preprocessing and false alarms."""

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel
from svmrs import SVC, SVR, OneClassSVM, diagnose, leave_one_out, plot
from svmrs.diagnostics import Role

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 3))
TARGETS = X * [1, 2, 3] + RANDOM.normal(size=X.shape)
WEIGHTS = RANDOM.choice([0, 0.5, 1, 3], 150)
EXACT = {"gamma": 0.5, "tol": 1e-8}


def assert_same(report, expected):
    assert report.is_training_set
    for name in ("margin", "radius", "n_support", "error", "leave_one_out_bound"):
        value = getattr(expected, name)
        assert getattr(report, name) == (value and pytest.approx(value, rel=1e-5)), name
    assert_allclose(report.slack, expected.slack, atol=1e-5)
    assert report.certificate.dual == pytest.approx(expected.certificate.dual, rel=1e-6)
    assert report.certificate.kkt_gap < 1e-6


@pytest.mark.parametrize("kernel", ["rbf", rbf_kernel])
@pytest.mark.parametrize("kind", ["labels", "balanced", "classes", "targets"])
def test_each_output_has_the_report_of_a_model_of_its_own(kind, kernel):
    make, params, names = SVR if kind == "targets" else SVC, {"kernel": kernel, **EXACT}, [0, 1, 2]
    y = columns = TARGETS if kind == "targets" else (TARGETS > 0.5).astype(int)
    whole, weights = {}, WEIGHTS
    if kind == "balanced":
        params["class_weight"] = "balanced"
    if kind == "classes":
        names = ["a", "b", "c"]
        y = np.array(names)[TARGETS.argmax(axis=1)]
        whole = {"multi_class": "ovr", "class_weight": {"a": 2}}
        columns, weights = y[:, None] == names, WEIGHTS * np.where(y == "a", 2, 1)
    model = make(**params, **whole).fit(X, y, WEIGHTS)
    report = diagnose(model, X, y, WEIGHTS)
    assert list(report.outputs) == names
    for own, column in zip(report.outputs.values(), columns.T, strict=True):
        assert_same(own, diagnose(make(**params).fit(X, column, weights), X, column, weights))
    assert report.certificate.dual == pytest.approx(-model.objective_, rel=1e-6)
    if kind != "targets":
        is_wrong = (model.predict(X) != y).reshape(150, -1).any(axis=1)
        assert_array_equal(report.roles == Role.MISCLASSIFIED, is_wrong)
    assert "Outputs" in str(report)


def test_outputs_need_their_columns_and_a_constant_label_has_no_report():
    Y = np.column_stack([TARGETS > 0, np.zeros(150)])
    model = SVC().fit(X[:, :2], Y)
    assert list(diagnose(model, X[:, :2], Y).outputs) == [0, 1, 2]
    for wrong in (Y[:, 0], Y[:, :2]):
        with pytest.raises(ValueError, match="y needs"):
            diagnose(model, X[:, :2], wrong)
    with pytest.raises(ValueError, match="y needs"):
        diagnose(SVR().fit(X, TARGETS[:, 0]), X, TARGETS)
    with pytest.raises(TypeError, match="estimators_"):
        plot.decision_boundary(model, X[:, :2], Y)


@pytest.mark.parametrize(
    ("kernel", "matrix"),
    [
        ("laplacian", lambda X: laplacian_kernel(X, gamma=0.5)),
        ("chi2", lambda X: chi2_kernel(X, gamma=0.5)),
        ("intersection", lambda X: np.minimum(X[:, None], X).sum(axis=2)),
        ("tanimoto", lambda X: X @ X.T / (X @ X.T + ((X[:, None] - X) ** 2).sum(axis=2))),
    ],
)
def test_a_kernel_has_the_report_of_its_matrix(kernel, matrix):
    Z, y = np.abs(X), TARGETS[:, 2] ** 2 > 4
    given = SVC(kernel="precomputed", **EXACT).fit(matrix(Z), y)
    assert_same(
        diagnose(SVC(kernel=kernel, **EXACT).fit(Z, y), Z, y), diagnose(given, matrix(Z), y)
    )


def test_the_printed_pairs_have_their_radius_and_the_others_on_request():
    y = np.hstack([TARGETS, -TARGETS]).argmax(axis=1)
    model = SVC(**EXACT).fit(X, y)
    brief, full = diagnose(model, X, y), diagnose(model, X, y, radius=True)
    assert str(brief) == str(full)
    assert sum(pair.radius is not None for pair in brief.pairs.values()) == 10
    for key, pair in full.pairs.items():
        given = X[pair.samples], y[pair.samples]
        assert_same(pair, diagnose(SVC(**EXACT).fit(*given), *given))
        assert (brief.pairs[key].radius is None) == ("radius=True" in str(brief.pairs[key].notes))
    assert_array_equal(brief.roles == Role.MISCLASSIFIED, model.predict(X) != y)


@pytest.mark.parametrize("columns", [0, slice(None)])
def test_a_preprocessed_regressor_reports_in_the_units_of_its_targets(columns):
    table = pd.DataFrame({"size": 1e4 * X[:, 0], "kind": np.where(X[:, 1] > 2, "rare", "usual")})
    y = 1000 + 50 * TARGETS[:, columns]
    model = SVR(preprocess=True, **EXACT).fit(table, y)
    report = diagnose(model, table, y)
    assert report.certificate.kkt_gap < 1e-6
    assert report.advice == ()
    residuals, spreads = (y - model.predict(table)).reshape(150, -1).T, np.ravel(y.std(axis=0))
    parts = report.outputs.values() or [report]
    for part, expected, spread in zip(parts, residuals, spreads, strict=True):
        assert_allclose(part.residuals, expected, atol=1e-8)
        assert part.epsilon == pytest.approx(0.1 * spread)
        assert_allclose(part.slack, np.maximum(np.abs(expected) - part.epsilon, 0), atol=1e-8)


@pytest.mark.parametrize(("nu", "gamma"), [(0.01, 0.02), (0.01, 0.6), (0.2, 0.1), (0.2, 0.6)])
def test_the_false_alarm_rate_is_that_of_leave_one_out_and_of_new_samples(nu, gamma):
    train, new = np.split(np.random.default_rng(1).normal(size=(6000, 6)), [600])
    model = OneClassSVM(nu=nu, gamma=gamma, tol=1e-6).fit(train)
    report = diagnose(model, train)
    assert report.false_alarm_rate == pytest.approx(leave_one_out(model, train).error, abs=0.01)
    rate = np.mean(sklearn.svm.OneClassSVM(nu=nu, gamma=gamma).fit(train).predict(new) < 0)
    assert report.false_alarm_rate == pytest.approx(rate, abs=3 * np.sqrt(rate * (1 - rate) / 600))
    assert any("OneClassSVMCV" in advice for advice in report.advice) == (gamma == 0.6)
    assert "false alarms" in str(report)
    assert diagnose(model, new).false_alarm_rate is None

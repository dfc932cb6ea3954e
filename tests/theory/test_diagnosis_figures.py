"""Each figure of a report against a closed form, the primal programme or brute force."""

import math
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kkt_gap
from primal_programmes import embed, enclosing_radius, overlapping, solve_primal, wavy
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from svmrs import SVC, SVR, NuSVC, NuSVR, OneClassSVM, diagnose
from svmrs.diagnostics import Role

MODELS = {
    "hinge": SVC(C=2),
    "squared": SVC(C=2, loss="squared_hinge"),
    "nu_svc": NuSVC(nu=0.5),
    "svr": SVR(C=2, epsilon=0.2),
    "nu_svr": NuSVR(C=2, nu=0.4),
    "one_class": OneClassSVM(nu=0.3),
}


def case(name, count, seed=0, **params):
    data = wavy(count, seed) if "svr" in name else overlapping(count, seed)
    return clone(MODELS[name]).set_params(**{"gamma": 0.5, **params}), *data


def primal_of(name, features, y, weights):
    """The solution in the model's scale, with one slack for each sample."""
    zeros, ones, total = np.zeros(len(y)), np.ones(len(y)), weights.sum()
    if name in ("hinge", "squared"):
        return solve_primal(features, y, ones, 2 * weights, squared=name == "squared")
    if name == "one_class":
        return solve_primal(features, ones, zeros, weights, rho_cost=-0.3 * total, offset=False)
    if name == "nu_svc":
        found = solve_primal(features, y, zeros, weights, rho_cost=-0.5 * total)
        return {key: found[key] / found["rho"] ** (1 + (key == "value")) for key in found}
    sides, costs = np.r_[ones, -ones], np.tile(2 * weights, 2)
    if name == "svr":
        found = solve_primal(features, sides, np.r_[y, -y] - 0.2, costs)
    else:
        found = solve_primal(features, sides, np.r_[y, -y], costs, rho_cost=-2 * 0.4 * total)
    return {**found, "slack": found["slack"].reshape(2, -1).sum(axis=0)}


def test_a_line_has_closed_forms():
    X, y = [[-1], [0], [4], [10]], ["a", "a", "b", "b"]
    report = diagnose(SVC(kernel="linear", C=np.inf, tol=1e-9).fit(X, y), X, y)
    assert (report.margin, report.radius) == pytest.approx((2, 5.5))
    assert report.radius_margin_ratio == pytest.approx(5.5**2 / 4)
    assert_allclose(report.geometric_margins, [3, 2, 2, 8])
    assert report.roles.tolist() == [Role.NOT_SUPPORT, *[Role.ON_MARGIN] * 2, Role.NOT_SUPPORT]
    assert (report.certificate.primal, report.certificate.dual) == pytest.approx((1 / 8, 1 / 8))
    assert (report.leave_one_out_bound, report.error, len(report.outliers)) == (0.5, 0, 0)


@pytest.mark.parametrize("name", MODELS)
def test_figures_match_the_primal_programme(name):
    model, X, y, weights = case(name, 50, tol=1e-8)
    report = diagnose(model.fit(X, y, weights), X, y, weights)
    primal = primal_of(name, embed(rbf_kernel(X, gamma=0.5)), y, weights)
    height = primal["rho"] if name == "one_class" else 1
    assert report.margin == pytest.approx(height / primal["norm"], rel=1e-5)
    assert_allclose(report.slack, primal["slack"], atol=2e-4)
    assert report.certificate.primal == pytest.approx(primal["value"], rel=1e-6)
    assert report.certificate.dual == pytest.approx(primal["value"], rel=1e-6)
    assert_array_equal(report.roles >= Role.MARGIN_ERROR, primal["slack"] > 2e-4)
    assert_array_equal(np.flatnonzero(report.roles), np.sort(model.support_))
    worst = np.argsort(-primal["slack"])[:10]
    assert_array_equal(report.outliers, worst[primal["slack"][worst] > 2e-4])
    if "svr" not in name:
        signed = primal["f"] - primal["rho"] if name == "one_class" else y * primal["f"]
        assert_allclose(report.geometric_margins, signed / primal["norm"], atol=1e-4)
    if report.purpose == "classify":
        assert_array_equal(report.roles == Role.MISCLASSIFIED, model.predict(X) != y)


@pytest.mark.parametrize("name", MODELS)
def test_a_rough_fit_is_certified_as_rough(name):
    model, X, y, weights = case(name, 400, tol=0.05)
    proof = diagnose(model.fit(X, y, weights), X, y, weights).certificate
    assert proof.kkt_gap == pytest.approx(model.kkt_gap_, rel=1e-3)
    assert proof.dual == pytest.approx(-model.objective_, rel=1e-4)
    exact = clone(model).set_params(tol=1e-8).fit(X, y, weights)
    # A nu-SVC's objective is in units of its own equivalent C, squared.
    units = (model.C_[0] / exact.C_[0]) ** 2 if name == "nu_svc" else 1
    assert proof.dual < -exact.objective_ * units < proof.primal
    if name in ("hinge", "svr"):
        assert proof.kkt_gap == pytest.approx(kkt_gap(model, X, y, weights), rel=1e-6)


def test_a_rough_hard_margin_still_brackets_the_optimum():
    model, X, y, _ = case("hinge", 300, C=np.inf, gamma=3, tol=0.1)
    proof = diagnose(model.fit(X, y), X, y).certificate
    assert proof.dual < -model.set_params(tol=1e-8).fit(X, y).objective_ < proof.primal < np.inf


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
@pytest.mark.parametrize("count", [30, 600])
def test_the_linear_radius_is_the_smallest_ball(size, count):
    X, y, _ = overlapping(count)
    model = SVC(kernel="linear", C=size**-2).fit(size * X, y)
    assert 1 - 1e-9 <= diagnose(model, size * X, y).radius / size / enclosing_radius(X) <= 1.001


@pytest.mark.parametrize(("kernel", "function"), [("rbf", rbf_kernel), ("poly", polynomial_kernel)])
def test_the_radius_is_in_feature_space_and_spares_weightless_samples(kernel, function):
    model, X, y, weights = case("hinge", 30, kernel=kernel, coef0=1, tol=1e-8)
    X[0], weights[0] = 9, 0
    report = diagnose(model.fit(X, y, weights), X, y, weights)
    assert report.radius == pytest.approx(enclosing_radius(embed(function(X[1:], gamma=0.5))), 1e-6)
    assert len(report.slack) == 30
    assert report.leave_one_out_bound == len(model.support_) / 29


def test_orthogonal_samples_lie_on_a_simplex():
    X, y = np.arange(400.0)[:, None], np.arange(400) % 2
    report = diagnose(SVC(gamma=100, C=10, tol=1e-7).fit(X, y), X, y)
    assert (report.radius**2, report.margin) == pytest.approx((1 - 1 / 400, 1 / 20))
    assert report.margin_risk_bound.is_vacuous


def test_risk_bounds_follow_the_formula_and_know_their_assumptions():
    X, y, _ = overlapping(3000, shift=3)
    model = SVC(kernel="linear", C=0.1).fit(X, y)
    report, error = diagnose(model, X, y, delta=0.01), 1 - model.score(X, y)
    by_margin = (enclosing_radius(X) * np.linalg.norm(model.coef_)) ** 2 + 1
    for bound, d in ((report.dimension_risk_bound, 4), (report.margin_risk_bound, by_margin)):
        capacity = math.sqrt(2 * d * math.log(math.e * 3000 / d) / 3000)
        assert bound.dimension == pytest.approx(d, rel=1e-3)
        assert bound.value == pytest.approx(error + capacity + (math.log(100) / 6000) ** 0.5, 1e-3)
    assert report.dimension_risk_bound.is_guarantee
    assert not report.margin_risk_bound.is_vacuous
    assert "does not separate" in report.margin_risk_bound.failed_assumptions[0]

    X, y, _ = overlapping(3000, shift=12)
    separable = diagnose(model.set_params(C=np.inf).fit(X, y), X, y).margin_risk_bound
    assert ["in advance" in reason for reason in separable.failed_assumptions] == [True]
    assert not separable.is_guarantee
    few = diagnose(model.fit(X[:4], y[:4]), X[:4], y[:4])
    assert few.dimension_risk_bound.value == np.inf
    assert not few.dimension_risk_bound.is_guarantee
    assert "vacuous at d = 4: d >= m" in str(few)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", ["sparse", "precomputed", "callable"])
def test_every_form_of_input_gives_one_report(name, form):
    model, X, y, weights = case(name, 80, tol=1e-8)
    expected = diagnose(model.fit(X, y, weights), X, y, weights)
    kernel, X = {
        "sparse": ("rbf", sp.csc_array(X)),
        "precomputed": ("precomputed", rbf_kernel(X, gamma=0.5)),
        "callable": (lambda A, B: rbf_kernel(A, B, gamma=0.5), X.tolist()),
    }[form]
    report = diagnose(model.set_params(kernel=kernel).fit(X, y, weights), X, y, weights)
    assert (report.margin, report.radius) == pytest.approx((expected.margin, expected.radius))
    assert report.certificate.primal == pytest.approx(expected.certificate.primal)
    assert_array_equal(report.roles, expected.roles)


def test_each_pair_is_the_report_of_its_two_classes():
    X, codes = load_iris(return_X_y=True)
    y, factors = np.array(["c", "a", "b"])[codes], {"a": 2, "b": 1, "c": 0.1}
    model = SVC(gamma=0.5, tol=1e-9, class_weight=factors).fit(X, y)
    report = diagnose(model, X, y)
    assert list(report.pairs) == list(combinations("abc", 2))
    worst = np.zeros(150)
    for classes, pair in report.pairs.items():
        rows = np.flatnonzero(np.isin(y, classes))
        weights = [factors[label] for label in y[rows]]
        alone = SVC(gamma=0.5, tol=1e-9).fit(X[rows], y[rows], weights)
        alone = diagnose(alone, X[rows], y[rows], weights)
        assert_array_equal(pair.samples, rows)
        assert_allclose(pair.geometric_margins, alone.geometric_margins, atol=1e-7)
        assert pair.radius == pytest.approx(alone.radius)
        worst[rows] = np.maximum(worst[rows], alone.slack)
    assert_allclose(report.slack, worst, atol=1e-7)
    assert report.certificate.dual == pytest.approx(-model.objective_)
    assert_array_equal(report.roles == Role.MISCLASSIFIED, model.predict(X) != y)


def test_many_classes_are_evaluated_in_parts():
    y = np.arange(1800) % 100
    X = np.c_[y, np.sin(np.arange(1800))]
    for kernel in ("linear", lambda A, B: A @ B.T):
        model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X[:100], y[:100])
        last = diagnose(model, X, y, radius=False).pairs[98, 99]
        expected = model.decision_function(X[last.samples])[:, -1] * np.resize([1, -1], 36)
        assert_allclose(last.functional_margins, expected)


@settings(max_examples=120)
@given(
    name=st.sampled_from(list(MODELS)),
    kernel=st.sampled_from(["rbf", "poly"]),
    seed=st.integers(0, 999),
    nu=st.floats(0.3, 0.7),
)
def test_weak_duality_and_the_nu_property(name, kernel, seed, nu):
    model, X, y, weights = case(name, 60, seed, kernel=kernel, coef0=1, degree=5)
    weights[seed % 60] = 0
    model.set_params(**({"nu": nu} if hasattr(model, "nu") else {"C": 10 ** (5 * nu - 3)}))
    report = diagnose(model.fit(X, y, weights), X, y, weights)
    assert report.certificate.duality_gap >= -1e-9 * abs(report.certificate.dual)
    assert report.certificate.kkt_gap <= model.tol
    if hasattr(model, "nu"):
        support = weights[model.support_].sum() / weights.sum()
        assert report.nu_property.support_vectors == pytest.approx(support)
        assert report.nu_property.margin_errors - 1e-9 <= nu <= support + 1e-9
        assert report.nu_property.holds
        assert report.leave_one_out_bound is None


@settings(max_examples=25)
@given(name=st.sampled_from(["hinge", "squared", "svr"]), seed=st.integers(0, 999))
def test_leaving_out_a_sample_errs_only_on_support_vectors(name, seed):
    model, X, y, _ = case(name, 24, seed, C=30, gamma=0.1, tol=1e-8)
    report = diagnose(model.fit(X, y), X, y)
    errors = np.abs(cross_val_predict(model, X, y, cv=LeaveOneOut()) - y) > 0.2 + 1e-6
    assert not errors[report.roles == Role.NOT_SUPPORT].any()
    assert errors.mean() <= report.leave_one_out_bound == len(model.support_) / 24

"""Reports on models that other programs trained, which record less."""

import numpy as np
import pytest
import sklearn.svm
import svmrs
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from primal_programmes import overlapping, wavy
from sklearn.metrics.pairwise import rbf_kernel
from svmrs import diagnose

NAMES = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]


def own_report(name):
    X, y, _ = wavy(120) if "SVR" in name else overlapping(120)
    return diagnose(getattr(svmrs, name)(gamma=0.5, tol=1e-7).fit(X, y), X, y), X, y


def from_libsvm(folder, X, y, options):
    rows = [dict(enumerate(row, 0 if "-t 4" in options else 1)) for row in X.tolist()]
    problem = svmutil.svm_problem(y.tolist(), rows, isKernel="-t 4" in options)
    svmutil.svm_save_model(str(folder / "m"), svmutil.svm_train(problem, f"-q -e 1e-7 {options}"))
    return svmrs.load(folder / "m")


@pytest.mark.parametrize("name", NAMES)
def test_a_scikit_learn_model_gets_the_whole_report(name):
    expected, X, y = own_report(name)
    theirs = getattr(sklearn.svm, name)(gamma=0.5, tol=1e-5).fit(X, y)
    report = diagnose(svmrs.from_sklearn(theirs), X, y)
    assert report.certificate.primal == pytest.approx(expected.certificate.primal, rel=1e-4)
    assert_allclose(report.slack, expected.slack, atol=1e-3)
    assert report.leave_one_out_bound == expected.leave_one_out_bound


@pytest.mark.parametrize("name", NAMES)
def test_a_libsvm_file_gets_what_can_be_known(name, tmp_path):
    expected, X, y = own_report(name)
    model = from_libsvm(tmp_path, X, y, f"-s {NAMES.index(name)} -g 0.5")
    report = diagnose(model, X, y)
    assert report.is_training_set
    assert (report.margin, report.radius) == pytest.approx((expected.margin, expected.radius), 1e-3)
    assert report.leave_one_out_bound == expected.leave_one_out_bound
    assert report.certificate is report.nu_property is None
    assert "does not record" in report.notes[0]
    assert "C=1" not in str(report)
    assert_array_equal(report.outliers, expected.outliers)
    assert_array_equal(report.roles, None if "SVR" in name else expected.roles)
    assert not diagnose(model, X + 0.01, y).is_training_set


def test_a_libsvm_model_may_be_narrower_than_its_data(tmp_path):
    X, y = np.array([[0.0, 0], [2, 0], [9, 8]]), np.array([5, 3, 3])
    report = diagnose(from_libsvm(tmp_path, X[:, :1], y, "-t 0"), X, y)
    assert (report.margin, report.radius) == pytest.approx((1, np.hypot(9, 8) / 2), 1e-3)
    assert report.dimension_risk_bound.dimension == 3


def test_a_precomputed_libsvm_model_finds_its_support(tmp_path):
    X, y, _ = overlapping(60, shift=4)
    gram = rbf_kernel(X, gamma=0.05)
    model = from_libsvm(tmp_path, np.c_[np.arange(1, 61), gram], y, "-t 4 -c 50")
    expected = diagnose(svmrs.SVC(gamma=0.05, C=50, tol=1e-7).fit(X, y), X, y)
    assert model.n_features_in_ < 60
    assert diagnose(model, gram, y).margin == pytest.approx(expected.margin, 1e-4)

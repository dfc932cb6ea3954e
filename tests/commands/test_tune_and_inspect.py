"""svmrs tune and svmrs inspect, and the commands on models that Python saved."""

from pathlib import Path

import numpy as np
import pytest
import sklearn.svm
import svmrs
from commands.command_line import attempt, generate, run
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(("options", "pick"), [("-s 0 -w7 2", max), ("-s 3 -p 0.2", min)])
def test_each_score_of_tune_is_that_of_train_v(options, pick):
    generate(regression="-s 3" in options)
    options += " -e 1e-8 --seed 3"
    lines = run(f"tune {options} --log2c 3,-1,-2 -g 0,0.5 -v 4 train tuned").splitlines()
    table = [line.rstrip("%").split() for line in lines[1:-2]]
    scores = {(row[0], row[-2]): float(row[-1]) for row in table}
    assert list(scores) == [(c, g) for c in ("0.5", "2", "8") for g in ("0.2", "0.5")]
    for (c, g), score in scores.items():
        line = run(f"train {options} -c {c} -g {g} -v 4 train").splitlines()[0]
        assert float(line.split()[-1].rstrip("%")) == pytest.approx(score, rel=1e-5)
    best = lines[-1].split()
    assert scores[best[1], best[-1]] == pick(scores.values())
    run(f"train {options} {lines[-1]} train again")
    assert Path("tuned").read_text() == Path("again").read_text()


def test_quiet_tuning_prints_only_options_for_train():
    generate()
    assert run("tune -q train").split()[::2] == ["-c", "-g"]
    assert "-g is ignored" in attempt("tune -t 0 -c 1 -g 1 train").err


def test_inspect_describes_a_model():
    generate()
    total = run("train -t 1 -d 2 -b 1 train model").split()[-1]
    facts = {line[:17].strip(): line[17:] for line in run("inspect model").splitlines()}
    assert facts["kernel"] == "poly, degree=2, gamma=0.2, coef0=0"
    assert (facts["type"], facts["probabilities"]) == ("c_svc", "yes")
    assert (facts["support vectors"], facts["largest index"]) == (total, "5")


@pytest.mark.parametrize("kernel", [2, 4])
@pytest.mark.parametrize(
    ("kind", "options"), [(0, "-c 2 -w7 3"), (1, "-n 0.4"), (2, "-n 0.2"), (3, "-c 2 -p 0.2")]
)
def test_inspect_certifies_a_model_given_its_options(kind, options, kernel):
    generate(regression=kind == 3, precomputed=kernel == 4)
    run(f"train -s {kind} -t {kernel} {options} train model")

    def report(arguments):
        return " ".join(run(f"inspect {arguments}").split())

    full = report(f"{options} model train")
    assert "KKT gap" in full
    assert "far above the tolerance" not in full
    assert "not trained on exactly" not in full
    assert "does not record" in report("model train")
    assert "not trained on exactly" in report(f"{options} model test")


@pytest.mark.parametrize(
    "estimator",
    [
        svmrs.SVC(C=3, class_weight="balanced", break_ties=True),
        svmrs.NuSVC(nu=0.3),
        svmrs.SVR(epsilon=0.3),
    ],
    ids=repr,
)
def test_a_saved_estimator_predicts_and_reports_as_in_python(estimator):
    generate(regression=isinstance(estimator, svmrs.SVR))
    X, y = svmrs.read_svmlight("train", n_features=6)
    # The command prints whole labels as integers.
    y = y if isinstance(estimator, svmrs.SVR) else y.astype(int)
    estimator.fit(X, y).save("model")
    run("predict test model out")
    assert_array_equal(np.loadtxt("out"), estimator.predict(svmrs.read_svmlight("test")[0]))
    assert run("inspect model train").startswith(str(svmrs.diagnose(estimator, X, y)))


def test_inspect_knows_the_parameters_of_a_converted_estimator():
    generate(regression=True)
    X, y = svmrs.read_svmlight("train", n_features=6)
    estimator = svmrs.from_sklearn(sklearn.svm.SVR(C=3, epsilon=0.3).fit(X.toarray(), y))
    estimator.save("model")
    report = run("inspect model train")
    assert "KKT gap" in report
    assert report.startswith(str(svmrs.diagnose(estimator, X, y)))


def test_a_saved_estimator_breaks_ties_by_a_numpy_flag():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 2)), random.integers(6, size=300)
    estimator = svmrs.SVC(break_ties=np.True_).fit(X, y)
    estimator.save("model")
    svmrs.write_svmlight("test", X, y)
    run("predict test model out")
    assert_array_equal(np.loadtxt("out"), estimator.predict(X))
    assert (estimator.predict(X) != svmrs.SVC().fit(X, y).predict(X)).any()


def test_a_saved_estimator_is_never_shifted_to_fit_index_zero():
    generate(first=0)
    X, y = svmrs.read_svmlight("train", zero_based=True)
    estimator = svmrs.SVC().fit(X, np.array(["a", "b"])[(y > 0).astype(int)])
    estimator.save("model")
    assert "pass --zero-based" in attempt("predict train model out").err
    assert "stand for the classes ['a', 'b']" in attempt("predict --zero-based train model out").err
    assert_array_equal(estimator.classes_[np.loadtxt("out", dtype=int)], estimator.predict(X))

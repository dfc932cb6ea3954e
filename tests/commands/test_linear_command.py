"""svmrs train-linear and predict, beside LIBLINEAR."""

import re
from pathlib import Path

import numpy as np
import pytest
import sklearn.svm
import svmrs
from command_line import attempt, generate, run
from liblinear import liblinearutil as liblinear
from numpy.testing import assert_allclose


def train_with_liblinear(flags):
    model = liblinear.train(*liblinear.svm_read_problem("train"), f"-q -e 1e-9 {flags}")
    liblinear.save_model("theirs", model)


def converged_weights(solver, flags):
    """LIBLINEAR ends these two solvers after 300 passes. scikit-learn's copy of them goes on."""
    given = {flag: float(value) for flag, value in re.findall(r"-(\w) ([\d.]+)", flags)}
    options = {
        "C": given["c"],
        "fit_intercept": "B" in given,
        "intercept_scaling": given.get("B", 1),
    }
    options |= {"tol": 1e-10, "max_iter": 10**7, "random_state": 0}
    if solver == 3:
        model = sklearn.svm.LinearSVC(loss="hinge", class_weight={7: 2}, **options)
    else:
        model = sklearn.svm.LinearSVR(epsilon=given.get("p", 0.1), **options)
    return model.fit(*svmrs.read_svmlight("train")).coef_


def liblinear_predictions(name):
    return liblinear.predict(*liblinear.svm_read_problem("test"), liblinear.load_model(name), "-q")


def weights(name):
    return np.loadtxt(Path(name).read_text().split("w\n")[1].splitlines())


@pytest.mark.parametrize("solver", [1, 2, 3, 4, 5, 11, 12, 13])
@pytest.mark.parametrize("flags", ["-c 0.1", "-c 0.2 -B 1.5 -p 0.2"])
def test_the_model_is_liblinears_and_each_program_reads_the_others(solver, flags):
    generate(regression=solver > 10)
    flags = f"-s {solver} {flags}" + " -w7 2" * (solver < 10)
    train_with_liblinear(flags)
    assert "Objective value = " in run(f"train-linear {flags} train ours")
    headers = [
        Path(name).read_text().split("w\n")[0].split("\n", 1)[1] for name in ("ours", "theirs")
    ]
    assert headers[0] == headers[1]
    if solver in (3, 13):
        assert_allclose(svmrs.load("ours").coef_, converged_weights(solver, flags), atol=1e-6)
    else:
        assert_allclose(weights("ours"), weights("theirs"), atol=1e-6)
    for name in ("ours", "theirs"):
        printed = run(f"predict test {name} out")
        expected, (accuracy, error, _), _ = liblinear_predictions(name)
        assert_allclose(np.loadtxt("out"), expected, atol=1e-12)
        line = f"Mean squared error = {error:g} " if solver > 10 else f"Accuracy = {accuracy:g}% "
        assert printed.startswith(line)


@pytest.mark.parametrize("labels", [("-1", "1"), ("4", "2")])
def test_two_classes_keep_liblinears_order(labels):
    Path("train").write_text(
        "".join(f"{labels[i % 2]} 1:{i % 2 - 0.3} 2:{i / 9}\n" for i in range(9))
    )
    train_with_liblinear("-s 2")
    run("train-linear -s 2 train")
    assert (
        Path("train.model").read_text().splitlines()[2]
        == Path("theirs").read_text().splitlines()[2]
    )
    assert_allclose(weights("train.model"), weights("theirs"), atol=1e-5)


@pytest.mark.parametrize("solver", [2, 11])
def test_leaving_each_sample_out_scores_as_liblinear_does(solver):
    generate(regression=solver > 10)
    expected = liblinear.train(
        *liblinear.svm_read_problem("train"), f"-q -e 1e-9 -s {solver} -v 90"
    )
    printed = run(f"train-linear -s {solver} -v 90 train")
    assert float(re.search(r"= ([\d.]+)", printed)[1]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("solver", [2, 11])
def test_the_search_reports_a_score_that_its_choice_repeats(solver):
    generate(regression=solver > 10)
    printed = run(f"train-linear -s {solver} -C -q train")
    C, *tube, score = map(float, re.findall(r"= ([\d.e-]+)", printed))
    again = run(
        f"train-linear -s {solver} -v 5 -c {C} {'-p' * len(tube)} {''.join(map(str, tube))} train"
    )
    assert float(re.search(r"= ([\d.]+)", again)[1]) == pytest.approx(score, rel=1e-4)
    assert not Path("train.model").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-s 0", "0 is L2-regularised logistic regression"),
        ("-s 6", "6 is L1-regularised logistic regression"),
        ("-s 21", "one-class"),
        ("-s 9", "choose one of the SVM solvers"),
        ("-c 0", "C must be positive"),
        ("-R", "-R is not offered"),
    ],
)
def test_what_is_not_offered_is_refused_by_name(flags, message):
    generate()
    outcome = attempt(f"train-linear {flags} train")
    assert (outcome.status, message in outcome.err) == (1, True), outcome.err


def test_the_commands_take_a_model_saved_in_python():
    generate()
    X, y = svmrs.read_svmlight("train")
    model = svmrs.LinearSVC().fit(X, y)
    model.save("model")
    run("predict train model out")
    assert np.loadtxt("out").tolist() == model.predict(X).tolist()
    assert "linear SVM" in run("inspect model")
    assert "no support vectors" in attempt("inspect model train").err

"""The commands against LIBSVM itself: each reads the other's models, and they print the same."""

import re
from ctypes import c_double
from pathlib import Path

import numpy as np
import pytest
from commands.command_line import attempt, generate, run, write_rows
from libsvm import svm, svmutil
from numpy.testing import assert_allclose, assert_array_equal


def libsvm_train(options, model="theirs"):
    y, X = svmutil.svm_read_problem("train")
    problem = svmutil.svm_problem(y, X, isKernel="-t 4" in options)
    result = svmutil.svm_train(problem, svmutil.svm_parameter(options))
    svmutil.svm_save_model(model, result)
    return result


def libsvm_predict(path, function=svm.libsvm.svm_predict_values):
    """Calls the C library, since svmutil overruns a buffer for a multiclass nu-SVC."""
    y, X = svmutil.svm_read_problem("test")
    model, labels, values = svmutil.svm_load_model(path), [], []
    for row in X:
        # Three classes have three decision values, and three probabilities.
        out = (c_double * 3)()
        labels.append(function(model, svm.gen_svm_nodearray(row, isKernel=True)[0], out))
        values.append(out[: 3 if model.get_nr_class() == 3 else 2])
    return labels, svmutil.evaluations(y, labels), values


def assert_exchange(options):
    """Both programs predict alike with either's model, and the two models agree."""
    run(f"train {options} train ours")
    libsvm_train(f"-q {options}")
    decisions = []
    for model in ("ours", "theirs"):
        printed = run(f"predict test {model} out")
        labels, (accuracy, error, correlation), values = libsvm_predict(model)
        assert_allclose(np.loadtxt("out"), labels, rtol=0, atol=1e-9)
        decisions.append(values)
        assert printed in (
            f"Accuracy = {accuracy:g}% ({round(0.6 * accuracy)}/60) (classification)\n",
            f"Mean squared error = {error:g} (regression)\n"
            f"Squared correlation coefficient = {correlation:g} (regression)\n",
        )
    assert_allclose(*decisions, atol=1e-3)


@pytest.mark.parametrize("kernel", ["0", "1 -d 2 -r 1", "2", "3 -g 0.02 -r -1e-1", "4"])
@pytest.mark.parametrize("formulation", ["0 -c 2", "1", "2 -n 0.3", "3 -p 0.2", "4 -c 3"])
def test_a_model_of_either_program_predicts_the_same_in_the_other(formulation, kernel):
    generate(regression=formulation[0] in "34", precomputed=kernel == "4")
    assert_exchange(f"-s {formulation} -t {kernel} -e 1e-7")


def test_class_weights_multiply():
    generate()
    assert_exchange("-w-2 5 -w7 0.5 -w-2 2 -h 0 -m 1 -e 1e-7")


def test_index_zero_is_a_feature_even_if_the_test_file_lacks_it():
    generate(first=0)
    run("train -e 1e-7 train ours")
    run("predict test ours out")
    assert " 0:" in Path("ours").read_text()
    generate(first=1)
    libsvm_train("-q -e 1e-7 -g 0.25")
    assert_array_equal(np.loadtxt("out"), libsvm_predict("theirs")[0])


@pytest.mark.parametrize("trainer", ["svmrs", "libsvm"])
@pytest.mark.parametrize("formulation", [0, 1, 2])
def test_probabilities(formulation, trainer):
    generate()
    options = f"-q -s {formulation} -b 1"
    run(f"train {options} train m") if trainer == "svmrs" else libsvm_train(options, "m")
    run("predict -b 1 test m out")
    labels, _, probabilities = libsvm_predict("m", svm.libsvm.svm_predict_probability)
    assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, probabilities], atol=1e-6)
    order = " ".join(map(str, svmutil.svm_load_model("m").get_labels()))
    heading = "label normal outlier" if formulation == 2 else f"labels {order}"
    assert Path("out").read_text().splitlines()[0] == heading


def test_regression_reports_its_noise_scale():
    generate(regression=True)
    run("train -s 3 -b 1 train m")
    sigma = svmutil.svm_load_model("m").get_svr_probability()
    assert f"sigma={sigma:g}\n" in run("predict -b 1 test m out")
    assert np.loadtxt("out").shape == (60,)


@pytest.mark.parametrize("options", ["-s 0", "-s 0 -w3 2", "-s 1", "-s 2", "-s 3", "-s 4"])
def test_training_prints_libsvms_figures(options, capfd):
    def figures(text):
        return re.findall(r"(nu|C|epsilon|obj|rho|nSV|nBSV|Total nSV) = (-?[\d.]+)", text)

    generate(regression=options[3] in "34")
    ours = figures(run(f"train {options} -e 1e-8 train"))
    libsvm_train(f"{options} -e 1e-8")
    theirs = figures(capfd.readouterr().out)
    assert [name for name, _ in ours] == [name for name, _ in theirs] != []
    assert_allclose(*([float(v) for _, v in side] for side in (ours, theirs)), atol=1e-4, rtol=1e-5)
    assert Path("train.model").exists()


@pytest.mark.parametrize("labels", [[-1, 1], [0, 1], [5, -1, 1]])
def test_the_order_of_labels_is_libsvms(labels):
    write_rows("train", labels, np.eye(len(labels)))
    run("train train ours")
    assert svmutil.svm_load_model("ours").get_labels() == libsvm_train("-q").get_labels()


def test_one_class_of_labels_gives_a_constant_model():
    generate()
    write_rows("train", [4, 4], np.eye(2))
    assert "only one class" in attempt("train train ours").err
    run("predict test ours out")
    assert np.loadtxt("out").tolist() == libsvm_predict("ours")[0] == [4] * 60


@pytest.mark.parametrize("options", ["-s 0 -w7 3", "-s 0 -t 4", "-s 1", "-s 3", "-s 4"])
def test_leaving_one_out_scores_as_libsvm_does(options):
    is_regression = options[3] in "34"
    generate(regression=is_regression, precomputed="-t 4" in options)
    # LIBSVM's own -v shuffles with C's rand(), and the labels' order then breaks ties in the vote.
    y, X = svmutil.svm_read_problem("train")
    is_kernel, held_out = "-t 4" in options, []
    for i in range(len(y)):
        others = svmutil.svm_problem(y[:i] + y[i + 1 :], X[:i] + X[i + 1 :], isKernel=is_kernel)
        model = svmutil.svm_train(others, svmutil.svm_parameter(f"-q {options} -e 1e-7"))
        held_out.append(
            svm.libsvm.svm_predict(model, svm.gen_svm_nodearray(X[i], isKernel=True)[0])
        )
    expected = svmutil.evaluations(y, held_out)[1 if is_regression else 0]
    lines = run(f"train -q {options} -e 1e-7 -v 1000 train").splitlines()
    if is_regression:
        assert lines[0].startswith("Cross Validation Mean squared error = ")
        assert lines[1].startswith("Cross Validation Squared correlation coefficient = ")
        assert float(lines[0].split()[-1]) == pytest.approx(expected, rel=1e-4)
    else:
        assert lines == [f"Cross Validation Accuracy = {expected:g}%"]
    assert not Path("train.model").exists()

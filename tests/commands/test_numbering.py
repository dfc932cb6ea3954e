"""Data that counts its features from 0, against a model or ranges from 1, and the converse."""

from pathlib import Path

import numpy as np
import pytest
import svmrs
from commands.command_line import attempt, generate, run, write_rows
from sklearn.datasets import load_digits, load_iris

X, Y = load_iris(return_X_y=True)
FLAGS = ["--zero-based", "--one-based"]
COMMANDS = ["predict {} model -", "inspect model {}", "scale -r ranges {}"]


def prepare(first, samples=X, labels=Y):
    """A model and ranges that count from `first`, with the data as `alike` and as `unlike`."""
    write_rows("alike", labels, samples, first)
    write_rows("unlike", labels, samples, 1 - first)
    run("train -g 0.01 alike model")
    run("scale -s ranges alike")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("first", [0, 1])
def test_an_evident_mismatch_is_refused_and_its_remedy_works(first, command):
    prepare(first)
    refused = attempt(command.format("unlike"))
    assert refused[:2] == (1, "")
    assert "index 0" in refused.err
    assert f"pass {FLAGS[1 - first]}" in refused.err
    remedied = attempt(f"{command.format('unlike')} {FLAGS[1 - first]}")
    assert remedied == attempt(command.format("alike"))
    assert remedied.status == 0
    assert "WARNING" not in remedied.err


@pytest.mark.parametrize("first", [0, 1])
def test_a_converted_model_has_the_same_remedies(first):
    prepare(first)
    svmrs.load("model").save("converted")
    assert f"pass {FLAGS[1 - first]}" in attempt("predict unlike converted -").err
    assert run(f"predict {FLAGS[1 - first]} unlike converted -") == run("predict alike model -")


def test_same_indices_matches_them_as_libsvm_does():
    prepare(1)
    # To a linear kernel, a feature that the model lacks is no feature.
    run("train -t 0 alike model")
    write_rows("literal", Y, X[:, 1:])
    outcome = attempt("predict --same-indices unlike model -")
    assert outcome == attempt("predict literal model -")
    assert outcome.status == 0


def test_a_later_batch_can_clear_the_file(monkeypatch):
    prepare(1)
    Path("test").write_text("0 0:1 1:5\n" * 50 + "2 1:7 2:3 3:6 4:2\n")
    expected = run("predict --same-indices test model -")
    monkeypatch.setattr("svmrs.data_files._rows._BLOCK_BYTES", 100)
    outcome = attempt("predict test model -")
    assert outcome[:2] == (0, expected)
    assert "WARNING: test seems to count its features from 0" in outcome.err


def test_sparse_data_that_may_count_from_1_is_a_warning():
    generate(first=0)
    run("train train model")
    outcome = attempt("predict test model out")
    assert outcome.status == 0
    assert "pass --one-based" in outcome.err


@pytest.mark.parametrize("format", ["svmrs", "libsvm"])
def test_a_file_that_counts_from_0_without_using_it_is_a_warning(format):
    samples, labels = (part[:300] for part in load_digits(return_X_y=True))
    prepare(1, samples, labels)
    svmrs.SVC().fit(samples, labels).save("model", format)
    assert "pass --zero-based" in attempt("predict unlike model -").err
    alike = attempt("predict alike model -")
    assert attempt("predict --zero-based unlike model -") == alike
    assert "WARNING" not in alike.err


def test_zero_based_on_a_file_that_counts_from_1_is_a_warning():
    prepare(1)
    assert "omit --zero-based" in attempt("predict --zero-based alike model out").err


def test_a_model_records_index_0_although_no_support_vector_uses_it():
    Path("train").write_text("1 1:1 2:1\n-1 1:-1 2:1\n1 0:0.1 1:9\n")
    run("train -t 0 train model")
    Path("test").write_text("1 0:1 1:3\n")
    assert attempt("predict -q test model -") == (0, "1\n", "")
    assert svmrs.load("model").predict([[0, 1, 0], [0, -1, 0]]).tolist() == [1, -1]


def test_a_constant_at_index_0_is_no_sign_of_a_mismatch():
    write_rows("train", Y, np.c_[np.ones(len(X)), X], 0)
    scaled = run("scale -s ranges train")
    assert attempt("scale -r ranges train") == (0, scaled, "")

"""svmrs scale, against the scaling in LIBSVM's Python package and svm-scale's exact formats."""

from pathlib import Path

import numpy as np
import pytest
from commands.command_line import attempt, generate, run
from libsvm import commonutil
from numpy.testing import assert_allclose

DATA = "10 1:1 2:7 3:3\n20 1:2 2:7\n40.1 1:3 2:7 3:1\n"


@pytest.mark.parametrize(("lower", "upper"), [(-1, 1), (0, 1), (-3, -0.5)])
def test_saved_ranges_scale_both_files_as_libsvm_does(lower, upper):
    generate()
    Path("train.scaled").write_text(run(f"scale -l {lower} -u {upper} -s ranges train"))
    Path("test.scaled").write_text(run("scale -l 5 -u 6 -r ranges test"))
    train = commonutil.svm_read_problem("train", return_scipy=True)[1]
    ranges = commonutil.csr_find_scale_param(train, lower, upper)
    for name in ("train", "test"):
        y, X = commonutil.svm_read_problem(name, return_scipy=True)
        labels, scaled = commonutil.svm_read_problem(f"{name}.scaled", return_scipy=True)
        expected = commonutil.csr_scale(X[:, :5], ranges).toarray()
        assert_allclose(scaled.toarray(), expected, rtol=5e-6, atol=1e-12)
        assert np.array_equal(labels, y)


def test_the_formats_are_svm_scales():
    Path("data").write_text(DATA)
    assert run("scale data") == "10 1:-1 3:1 \n20 3:-1 \n40.100000000000001 1:1 3:-0.333333 \n"
    scaled = run("scale -y -1 1 -l 0 -s ranges data")
    assert scaled == "-1 3:1 \n-0.33554817275747506 1:0.5 \n1 1:1 3:0.333333 \n"
    assert Path("ranges").read_text() == "y\n-1 1\n10 40.100000000000001\nx\n0 1\n1 1 3\n3 0 3\n"
    assert run("scale -r ranges data") == scaled


def test_restored_ranges_do_not_clip_and_drop_unknown_features():
    Path("ranges").write_bytes(b"\xef\xbb\xbfx\r\n0\t1\r\n\r\n9 -1 1 # unused\r\n1 0 2")
    Path("data").write_text(DATA)
    outcome = attempt("scale -r ranges data")
    assert outcome.out.splitlines()[2] == "40.100000000000001 1:1.5 9:0.5 "
    assert outcome.err == "WARNING: features that ranges has no range for are dropped: 3\n"


def test_a_range_file_may_have_unicode_spaces():
    Path("ranges").write_text("x\n0\xa01\n1\u20090\u30002\n", encoding="utf-8")
    Path("data").write_text("1 1:1\n")
    assert run("scale -r ranges data") == "1 1:0.5 \n"


def test_numbers_are_printed_as_c_prints_them():
    rng = np.random.default_rng(0)
    edges = np.outer(10.0 ** np.arange(-20, 20), [1, 1 - 1e-16, 1 - 4e-7, 1 - 6e-7, 1.5, -1.25])
    anywhere = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    values = [*edges.ravel().tolist(), *anywhere.tolist(), 5e-324, 123456.5, 100000.5]
    Path("data").write_text("".join(f"{value!r} 1:{value!r}\n" for value in values))
    Path("ranges").write_text("x\n0 1\n1 0 1\n")
    # Python's g follows C's rules.
    expected = [f"{value:.17g} 1:{value:g} " for value in values]
    assert run("scale -r ranges data").splitlines() == expected


def test_filling_in_sparse_data_warns():
    Path("data").write_text("1 1:1\n1 2147483647:1\n")
    outcome = attempt("scale data")
    assert outcome.out == "1 1:1 2147483647:-1 \n1 1:-1 2147483647:1 \n"
    assert "-l 0" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the range file ends before"),
        ("y\n0 1\n2 3\n", "the range file ends before"),
        (DATA, "line 1: expected"),
        ("x\n1 1\n", "line 2: the limits"),
        ("x\n0 1\n1 0\n", "line 3: expected"),
        ("x\n0 1\n1 0 0,5\n", "line 3: the upper end"),
        ("x\n0\u20601\n", "line 2: character 2 is U+2060"),
        ("x\n0 1\n1 2 1\n", "line 3: the lower end"),
        ("x\n0 1\n1 0 1\n1 0 2\n", "line 4: index 1 is repeated"),
    ],
)
def test_a_bad_range_file_is_refused(text, cause):
    Path("ranges").write_text(text, encoding="utf-8")
    Path("data").write_text(DATA)
    outcome = attempt("scale -r ranges data")
    assert outcome[:2] == (1, "")
    assert outcome.err.startswith(f"svmrs scale: ranges: {cause}")

"""read_svmlight and write_svmlight, against scikit-learn's reader and hand-written files."""

import io
import os
import re
from compression import bz2, gzip, lzma, zstd

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from svmrs import read_svmlight, write_svmlight

CLEAN = b"1 1:0.5 3:-2\n-1\n2.5 2:1e-3\n"
X = np.array([[0.5, 0, -2], [0, 0, 0], [0, 1e-3, 0]])
Y = [1, -1, 2.5]
COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}


def assert_is_clean(result):
    assert result[0].format == "csr"
    assert_array_equal(result[0].toarray(), X)
    assert_array_equal(result[1], Y)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b"\t"),
        *(CLEAN.replace(b" ", space.encode()) for space in "\xa0\u2009\u202f\u3000"),
        CLEAN.replace(b"\n", b" \n\n \t\n  "),
        CLEAN.replace(b":", b": "),
        CLEAN.replace(b"\n", b" # caf\xe9 4:1\n#\n"),
        b"\xef\xbb\xbf" + CLEAN,
        b"+1 qid:7 3:-2.0 01:.5\n-1.0 qid:7\n25e-1 qid:8 2:+1E-3\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text):
    assert_is_clean(read_svmlight(io.BytesIO(text)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1,0.5,3", "CSV"),
        (b"label;a;b", "CSV"),
        (b"1 0.5 3", "expected index:value"),
        (b"1 1:0,5", "decimals with a point"),
        (b"1 1:nan", "NaN"),
        (b"nan 1:1", "label .* NaN"),
        (b"1 1:1e999", "too large"),
        (b"1 2:1 1:1 2:3", "index 2 is repeated"),
        (b"1,2 1:1", "multilabel"),
        (b" 1:1 2:1", "label is missing"),
        (b"cat 1:1", "not a number"),
        (b"1 1: 2:1", "empty"),
        (b"1 -1:1", "index"),
        (b"1 2147483648:1", "index"),
        (b"1 0:1", "zero_based=True"),
        ("1 1:\N{MINUS SIGN}1".encode(), "outside ASCII"),
        ("1 1:1".encode("utf-16"), "UTF-16"),
        ("1\u200b1:1".encode(), r"character 2 is U\+200B"),
        ("1 1:1\u202f000".encode(), "expected index:value"),
        (b"1\xa01:1", "another encoding"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(tmp_path, line, cause):
    path = tmp_path / "data"
    path.write_bytes(b"# heading\r\n\r\n1 1:1\r\n" + line + b"\n1 1:1\n")
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}: line 4: .*{cause}"):
        read_svmlight(path)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files(tmp_path, suffix):
    path, packed = tmp_path / f"data{suffix}", COMPRESSORS[suffix].compress(CLEAN)
    path.write_bytes(packed)
    assert_is_clean(read_svmlight(path))
    write_svmlight(path, X, Y)
    assert COMPRESSORS[suffix].decompress(path.read_bytes()) == CLEAN.replace(b"1e-3", b"0.001")
    for damaged in (packed[:-9], CLEAN, packed[:12] + bytes(9) + packed[21:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"data{suffix}: "):
            read_svmlight(path)


def test_a_file_of_several_blocks_reads_as_in_scikit_learn(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "data"
    dense = rng.normal(size=(12_000, 40)) * 10.0 ** rng.integers(-30, 30, 40)
    dense[rng.random(dense.shape) < 0.5] = 0
    dump_svmlight_file(dense, rng.normal(size=len(dense)), str(path), zero_based=False)
    assert path.stat().st_size > 2**22
    expected, labels = load_svmlight_file(str(path))
    for n_jobs in (1, 3):
        samples, y = read_svmlight(path, n_jobs=n_jobs)
        assert (samples != expected).nnz == 0
        assert_array_equal(y, labels)
    with path.open("ab") as file:
        file.write(b"1 oops\n")
    with pytest.raises(ValueError, match="line 12001: "):
        read_svmlight(path, n_jobs=3)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_blocks_that_are_read_ahead_keep_their_order_and_their_errors(
    tmp_path, monkeypatch, n_jobs
):
    monkeypatch.setattr("svmrs.data_files._rows._BLOCK_BYTES", 300_001)
    path, lines = tmp_path / "data.gz", [b"%d 2:%d\r\n" % (row, -row) for row in range(1, 70_001)]
    path.write_bytes(packed := gzip.compress(b"".join(lines), 1))
    samples, y = read_svmlight(path, n_jobs=n_jobs)
    assert_array_equal(y, np.arange(1, 70_001))
    assert_array_equal(samples.toarray()[:, 1], -y)
    path.write_bytes(packed[: len(packed) * 2 // 5])
    with pytest.raises(ValueError, match="it is damaged"):
        read_svmlight(path, n_jobs=n_jobs)
    # The second block is damaged too, but the fault in the first comes before that.
    lines[15_000] = b"1 oops\n"
    path.write_bytes(gzip.compress(b"".join(lines), 1)[: len(packed) * 2 // 5])
    with pytest.raises(ValueError, match="line 15001: "):
        read_svmlight(path, n_jobs=n_jobs)


def test_index_zero_never_shifts_a_file():
    train, _ = read_svmlight(io.BytesIO(b"1 0:5 2:7\n"), zero_based=True)
    test, _ = read_svmlight(io.BytesIO(b"1 1:6\n"), zero_based=True, n_features=train.shape[1])
    assert_array_equal(sp.vstack([train, test]).toarray(), [[5, 0, 7], [0, 6, 0]])
    with pytest.raises(ValueError, match="True or False"):
        read_svmlight(io.BytesIO(CLEAN), zero_based="auto")


def test_an_index_past_n_features_is_an_error():
    with pytest.raises(ValueError, match="line 3: index 5 is past n_features=4"):
        read_svmlight(io.BytesIO(b"1 4:1\n1\n1 5:1\n"), n_features=4)


@pytest.mark.parametrize("zero_based", [False, True])
def test_the_largest_index_costs_nothing(zero_based):
    text, written = b"1 2147483647:3\n", io.BytesIO()
    samples, y = read_svmlight(io.BytesIO(text), zero_based=zero_based)
    assert samples.shape == (1, 2**31 - 1 + zero_based)
    write_svmlight(written, samples, y, zero_based=zero_based)
    assert written.getvalue() == text


@given(
    arrays(
        np.float64,
        array_shapes(min_dims=2, max_dims=2),
        elements=st.just(0.0) | st.floats(allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array, sp.coo_matrix]),
    st.booleans(),
)
def test_writing_is_the_exact_inverse_of_reading(dense, container, zero_based):
    file = io.BytesIO()
    write_svmlight(file, container(dense), dense[:, 0], zero_based=zero_based)
    for read in (read_svmlight, load_svmlight_file):
        samples, y = read(io.BytesIO(file.getvalue()), zero_based=zero_based)
        assert_array_equal(samples.toarray(), dense)
        assert_array_equal(y, dense[:, 0])


@pytest.mark.parametrize(
    ("samples", "y", "cause"),
    [
        ([[1.0], [np.nan]], [1, 2], "NaN at row 1"),
        ([[1.0]], [np.inf], "y contains"),
        ([[1.0]], [1, 2], "y has 2"),
        ([[1.0]], ["cat"], "numeric"),
        ([[1.0]], [2**60 + 1], "rounds"),
    ],
)
def test_a_failed_write_leaves_the_earlier_file(tmp_path, samples, y, cause):
    path = tmp_path / "data"
    path.write_bytes(CLEAN)
    with pytest.raises(ValueError, match=cause):
        write_svmlight(path, samples, y)
    assert path.read_bytes() == CLEAN
    assert os.listdir(tmp_path) == ["data"]


def test_an_archive_does_not_record_the_drafts_name(tmp_path):
    write_svmlight(tmp_path / "data.gz", X, Y)
    assert b".svmrs-" not in (tmp_path / "data.gz").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    path, link = tmp_path / "data", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_svmlight(link, X, Y)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert_is_clean(read_svmlight(path))

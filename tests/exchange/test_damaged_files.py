"""A file that is not what was saved is refused, with the reason."""

import json
import pickle

import numpy as np
import pytest
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save
from specimens import fitted, outputs, rewrite, sealed
from svmrs import _core
from svmrs.commands import main


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A scratch path, and one model's bytes in each format."""
    path = tmp_path_factory.mktemp("damaged") / "model"
    X, y = [[0, 1], [1, 0], [2, 2], [3, 0.5]] * 3, [0, 1, 2, 2] * 3
    estimator = svmrs.SVC(probability=True, random_state=0).fit(X, y)
    contents = {}
    for format in ("svmrs", "libsvm"):
        estimator.save(path, format)
        contents[format] = path.read_bytes()
    return path, contents


def load(path, contents):
    path.write_bytes(contents)
    return svmrs.load(path)


@pytest.mark.parametrize("format", ["svmrs", "libsvm"])
def test_every_truncation_is_named(format, saved):
    # A LIBSVM model that lacks only its last line feed has lost nothing.
    whole = saved[1][format].removesuffix(b"\n")
    for length in [0, *range(8, len(whole))]:
        with pytest.raises(ValueError, match="is truncated"):
            _core.Model(whole[:length])


def test_every_altered_byte_is_named(saved):
    path, whole = saved[0], saved[1]["svmrs"]
    for place in range(len(whole)):
        with pytest.raises(ValueError, match=r"altered|too damaged to read"):
            _core.Model(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
    with pytest.raises(ValueError, match=r"altered.*1 extra bytes"):
        load(path, whole + b"\n")


@pytest.mark.parametrize(
    "contents",
    [b"+1 1:0.5\n", pickle.dumps([1]), save({"weights": np.ones(3)}), "svm_type".encode("utf-16")],
)
def test_other_files_are_not_models(contents, tmp_path):
    with pytest.raises(ValueError, match="other: not an svmrs or LIBSVM model"):
        load(tmp_path / "other", contents)


def test_logistic_regression_is_named(tmp_path):
    with pytest.raises(ValueError, match="logistic regression"):
        load(tmp_path / "other", b"solver_type L2R_LR\nnr_class 2\nw\n")


def in_description(**entries):
    return lambda description, _: description.update(entries)


def in_tensor(name, change):
    return lambda _, tensors: tensors.update({name: np.ascontiguousarray(change(tensors[name]))})


def in_metadata(part, **entries):
    def change(tensor):
        document = json.loads(tensor.tobytes())
        state = document["svmrs.estimator"]
        (state[part] if part else state).update(entries)
        return np.frombuffer(json.dumps(document).encode(), np.uint8)

    return in_tensor("metadata", change)


def array(dtype, shape, items):
    return {"array": {"dtype": dtype, "shape": shape, "items": items}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (in_description(version=3), "newer.*version 3"),
        (in_metadata(None, version=3), "newer.*version 3"),
        (in_metadata("parameters", novelty=1), "newer.*novelty"),
        (in_description(features=2**31), "inconsistent.*features"),
        (in_description(features=2**63), "inconsistent.*limit"),
        (in_description(gamma=-1), "inconsistent.*gamma"),
        (in_description(kernel_type="cubic"), "inconsistent.*cubic"),
        (in_description(kernel_type="precomputed"), "inconsistent.*precomputed"),
        (in_description(svm_type="nu_svr"), "inconsistent"),
        (in_description(stops=[]), "inconsistent.*report"),
        (in_tensor("counts", lambda counts: counts + 2**62), "inconsistent.*counts"),
        (in_tensor("labels", np.zeros_like), "inconsistent.*same label"),
        (in_tensor("precedence", np.zeros_like), "inconsistent.*precedence"),
        (in_tensor("coefficients", np.transpose), "inconsistent.*coefficients"),
        (in_tensor("vectors", lambda vectors: vectors * np.nan), "inconsistent.*finite"),
        (in_tensor("vectors.columns", lambda columns: columns + 1), "inconsistent.*column"),
        (in_tensor("intercepts", np.float32), "inconsistent.*intercepts"),
        (in_tensor("calibration", lambda values: values[2:]), "inconsistent.*calibration"),
        (in_metadata("attributes", classes_=array("int8", [2], [0, 1])), "inconsistent.*classes_"),
        (in_metadata("attributes", classes_=array("int8", [10**12], [0])), "inconsistent"),
        (in_metadata("attributes", classes_=array("U99999999", [1], [""])), "inconsistent.*dtype"),
        (in_metadata("attributes", n_features_in_=4), "inconsistent.*n_features_in_"),
        (in_metadata("parameters", C={"eval": "1"}), "inconsistent.*metadata"),
    ],
)
def test_a_well_formed_file_with_wrong_contents(change, message, tmp_path):
    fitted("SVC", sparse=True, probability=True)[0].save(path := tmp_path / "model")
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        svmrs.load(path)


def test_the_commands_refuse_newer_metadata_too(tmp_path, capsys):
    fitted("SVC")[0].save(path := tmp_path / "model")
    rewrite(path, in_metadata(None, version=3))
    assert main(["inspect", str(path)]) == 1
    assert "newer than this release" in capsys.readouterr().err


def test_a_precomputed_kernel_of_absurd_width(tmp_path):
    fitted("SVR", "precomputed")[0].save(path := tmp_path / "model")
    rewrite(path, in_description(features=2**63, any_width=True))
    with pytest.raises(ValueError, match=r"more than 2\^31 features"):
        svmrs.load(path)


def test_a_header_that_claims_a_petabyte(tmp_path):
    header = json.dumps({"x": {"dtype": "U8", "shape": [2**50], "data_offsets": [0, 2**50]}})
    with pytest.raises(ValueError, match="truncated"):
        load(tmp_path / "model", len(header).to_bytes(8, "little") + header.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"nr_class 3", b"nr_class 2000000000", "inconsistent.*label on line 7 has 3 values"),
        (b"total_sv ", b"total_sv 99999999", "truncated.*total_sv"),
        (b"SV\n", b"SV\n1 1 1:1\n", "inconsistent.*total_sv"),
        (b"nr_sv ", b"nr_sv 1", "inconsistent.*counts"),
        (b"label 0 1", b"label 0 0.5", "line 7: label must be an integer"),
        (b"gamma 0.", b"gamma 0,", "line 3: gamma must be a finite number"),
        (b"gamma", b"coef0", "no gamma"),
        (b"gamma", b"sigma", 'line 3: "sigma" is not a keyword'),
        (b"gamma ", "gamma\u200b".encode(), r"line 3: character 6 is U\+200B"),
        (b"probB", b"probA", "probA is given twice"),
        (b"rbf", b"laplace", "laplace"),
        (b"1:2 2:2", b"2:2 1:2", "indices must increase"),
        (b"1:2 2:2", b"1:nan", "a feature must be a finite number"),
        (b"1:2 2:2", b"2147483648:1", "an index must be"),
    ],
)
def test_a_faulty_libsvm_model(old, new, message, saved):
    path, whole = saved[0], saved[1]["libsvm"]
    # A missing last line feed does not hide the fault.
    for contents in (whole, whole.removesuffix(b"\n")):
        with pytest.raises(ValueError, match=message):
            load(path, contents.replace(old, new, 1))


@settings(max_examples=200)
@given(
    format=st.sampled_from(["svmrs", "libsvm"]),
    edits=st.lists(
        st.tuples(st.floats(0, 1, exclude_max=True), st.sampled_from(b"019-.: \n\0\xff"))
    ),
)
def test_any_edit_gives_an_estimator_or_a_value_error(format, edits, saved):
    path, contents = saved[0], bytearray(saved[1][format])
    for place, byte in edits[:3]:
        contents[int(place * len(contents))] = byte
    try:
        estimator = load(path, sealed(contents) if format == "svmrs" else contents)
        results = outputs(estimator, np.ones((2, estimator.n_features_in_)))
    except ValueError:
        assert edits
    else:
        assert np.isin(results["predict"], estimator.classes_).all()

"""Where a saved file ends up: behind a descriptor, in place of another file, or compressed."""

import errno
import os
import socket
import struct
import subprocess
import sys
import tempfile
from compression import bz2, gzip, lzma, zstd
from pathlib import Path

import pytest
import svmrs
from commands.command_line import attempt, run
from specimens import assert_identical, fitted

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files")
root_only = pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="changes owners")
COMPRESSORS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
DATA = "1 1:1 2:3\n-1 1:-1 2:2\n"
X, Y = [[1, 3], [-1, 2]], [1, -1]
WRITERS = {
    "svmrs": lambda name: svmrs.SVC().fit(X, Y).save(name),
    "libsvm": lambda name: svmrs.SVC().fit(X, Y).save(name, "libsvm"),
    "data": lambda name: svmrs.write_svmlight(name, X, Y),
    "train": lambda name: run(f"train data {name}"),
    "predict": lambda name: run(f"predict data model {name}"),
    "ranges": lambda name: run(f"scale -s {name} data"),
}


@pytest.fixture(autouse=True)
def _with_data_and_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").write_text(DATA)
    run("train data model")


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]


@pytest.fixture
def expected(write):
    write("plain")
    return Path("plain").read_bytes()


@linux_only
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
@pytest.mark.parametrize("kind", ["named", "appended", "deleted"])
def test_a_descriptor_is_written_at_its_position(kind, folder, write, expected):
    with open("out", "a+b" if kind == "appended" else "w+b", buffering=0) as file:
        if kind == "deleted":
            os.remove("out")
        names = set(os.listdir())
        file.write(b"before")
        write(f"{folder}/{file.fileno()}")
        file.write(b"after")
        file.seek(0)
        assert file.read() == b"before" + expected + b"after"
    assert set(os.listdir()) == names


@linux_only
@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_a_stream_is_written_through_a_link_to_its_descriptor(kind, write, expected):
    ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
    os.symlink(f"/dev/fd/{ends[1]}", "link")
    write("link")
    os.close(ends[1])
    with open(ends[0], "rb") as stream:
        assert stream.read() == expected


@linux_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/proc/{pid}/fd/{number}"])
def test_standard_output_gets_the_model_alone(name):
    with tempfile.TemporaryFile() as file:
        name = name.format(pid=os.getpid(), number=file.fileno())
        command = [sys.executable, "-m", "svmrs", "train", "data", name]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=True)
        file.seek(0)
        assert file.read() == Path("model").read_bytes()
    assert b"Total nSV" in done.stderr


def access(name):
    status = os.stat(name)
    return status.st_uid, status.st_gid, status.st_mode


@root_only
def test_the_owner_and_the_group_are_kept(write, expected):
    Path("out").touch(0o640)
    os.chown("out", 1234, 4321)
    earlier = access("out")
    write("out")
    assert (access("out"), Path("out").read_bytes()) == (earlier, expected)


@root_only
@pytest.mark.parametrize("writer", ["svmrs", "data"])
def test_a_user_who_cannot_give_files_away_keeps_the_owner_too(writer):
    WRITERS[writer]("plain")
    # The test's own folder is closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        (path := Path(folder, "out")).touch()
        path.chmod(0o666)
        os.chown(path, 1234, 4321)
        earlier = access(path)
        os.seteuid(2345)
        try:
            WRITERS[writer](path)
        finally:
            os.seteuid(0)
        assert (access(path), path.read_bytes()) == (earlier, Path("plain").read_bytes())
        assert os.listdir(folder) == ["out"]


@linux_only
def test_a_hard_link_keeps_the_earlier_contents(write, expected):
    Path("out").write_bytes(b"earlier")
    os.link("out", "other")
    write("out")
    assert Path("other").read_bytes() == b"earlier"
    assert Path("out").read_bytes() == expected


@linux_only
def test_an_access_control_list_is_kept():
    # The owner, one more user, the group, the mask and the others.
    entries = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    listed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr("model", "system.posix_acl_access", listed)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip("the file system has no access control lists")
    WRITERS["svmrs"]("model")
    assert os.getxattr("model", "system.posix_acl_access") == listed


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressions_ending_compresses(suffix, write, expected):
    write(f"out{suffix}")
    assert COMPRESSORS[suffix].decompress(Path(f"out{suffix}").read_bytes()) == expected


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_the_commands_read_compressed_files(suffix):
    svmrs.write_svmlight(f"data{suffix}", X, Y)
    scaled = run(f"scale -s ranges{suffix} data{suffix}")
    assert run(f"scale -r ranges{suffix} data") == scaled
    run(f"train data{suffix} model{suffix}")
    assert run(f"predict data{suffix} model{suffix} -") == "1\n-1\n"


def test_a_model_loads_from_a_compressions_name_whether_or_not_it_is_compressed():
    estimator, samples = fitted("SVC")
    estimator.save("packed.zst")
    estimator.save("plain")
    os.rename("plain", "plain.zst")
    for name in ("packed.zst", "plain.zst"):
        assert_identical(svmrs.load(name), estimator, samples)
    os.truncate("packed.zst", 100)
    with pytest.raises(ValueError, match=r"packed\.zst: it is damaged"):
        svmrs.load("packed.zst")


@pytest.mark.parametrize("name", ["out.zip", "out.LZ4"])
def test_another_compressions_ending_is_refused(name):
    for writer in ("svmrs", "data"):
        with pytest.raises(ValueError, match="choose another ending"):
            WRITERS[writer](name)
    assert "choose another ending" in attempt(f"predict data model {name}").err
    assert not Path(name).exists()

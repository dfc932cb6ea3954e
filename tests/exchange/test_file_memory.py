"""Reading and writing files with too little memory raises MemoryError, whatever runs out first."""

import subprocess
import sys

import pytest

SWEEP = """
import pickle, resource, sys
import numpy as np, scipy.sparse as sp
import svmrs

shape, *names = sys.argv[1:]
shapes = {"long": (100_000, 10, 2), "wide": (2, 500_000, 2), "classes": (520, 1, 520)}
shapes["reports"] = 290, 1, 290
rows, width, classes = shapes[shape]
X, y = sp.csr_array(np.full((rows, width), 0.125)), np.zeros(rows)
pairs = classes * (classes - 1) // 2
with open("libsvm", "w") as file:
    print("svm_type c_svc\\nkernel_type linear\\nnr_class", classes, "\\ntotal_sv", rows, file=file)
    for keyword in ("rho", "probA", "probB"):
        print(keyword, "-1 " * pairs, file=file)
    print("label", *range(classes, 0, -1), file=file)
    print("nr_sv", *[rows // classes] * classes, "\\nSV", file=file)
    entries = "".join(f"{i + 1}:0.125 " for i in range(width))
    file.write(("1 " * (classes - 1) + entries + "\\n") * rows)
model = svmrs.load("libsvm")
if shape == "reports":
    model = svmrs.SVC(n_jobs=1).fit(np.arange(rows)[:, None], np.arange(rows))
model.save("svmrs")
svmrs.write_svmlight("data", X, y, n_jobs=1)
pickled = pickle.dumps(model)
actions = {
    "read_svmlight": lambda: svmrs.read_svmlight("data", n_jobs=1),
    "write_svmlight": lambda: svmrs.write_svmlight("out", X, y, n_jobs=1),
    "load svmrs": lambda: svmrs.load("svmrs"),
    "load libsvm": lambda: svmrs.load("libsvm"),
    "save svmrs": lambda: model.save("out"),
    "save libsvm": lambda: model.save("out", "libsvm"),
    "pickle": lambda: pickle.dumps(model),
    "unpickle": lambda: pickle.loads(pickled),
}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
for name in names:
    for step in range(200):
        with open("/proc/self/statm") as file:
            used = int(file.read().split()[0]) * resource.getpagesize()
        print(name, step, file=sys.stderr)
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 + 3 * step) * 2**20, hard))
        try:
            actions[name]()
            break
        except MemoryError:
            pass
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    print(step)
"""
MODELS = ["load svmrs", "load libsvm", "save svmrs", "save libsvm", "pickle", "unpickle"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ("long", ["read_svmlight", *MODELS]),
        ("wide", ["read_svmlight", "write_svmlight", *MODELS]),
        ("classes", MODELS),
        ("reports", ["load svmrs", "save svmrs", "pickle", "unpickle"]),
    ],
)
def test_each_amount_of_memory_gives_a_result_or_a_memory_error(
    shape, names, tmp_path, monkeypatch
):
    # Otherwise glibc keeps freed blocks, which the limit counts as used.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")
    command = [sys.executable, "-c", SWEEP, shape, *names]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    failures = dict(zip(names, map(int, done.stdout.split()), strict=True))
    assert all(0 < count < 199 for count in failures.values()), failures

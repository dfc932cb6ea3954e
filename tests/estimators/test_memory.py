"""With too little memory a call raises MemoryError, whichever allocation is the first to fail."""

import sys

import pytest
from processes import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

LIMITED = """
import os, resource, warnings
import numpy as np, scipy.sparse as sp, svmrs
from oracles import make_data

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
svmrs.diagnose, svmrs.SVCCV, svmrs.SVC(n_jobs=2).fit(*make_data("SVC", rows=2000))

def succeeds(call, megabytes):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + int(megabytes * 2**20), hard))
    try:
        call()
    except MemoryError:
        return False
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    return True
"""
CASES = {
    "long": "X, y = make_data('SVR', 300_000); call = lambda: svmrs.SVR(max_iter=9).fit(X, y)",
    "wide": "X = random.random((40, 150_000)); "
    "call = lambda: svmrs.SVR().fit(X, X[:, 0]).predict(X)",
    "sparse": "X = sp.random_array((300, 10**9), density=5e-7, format='csr', rng=0); "
    "call = lambda: svmrs.SVC(kernel='linear').fit(X, np.arange(300) % 3).coef_",
    "classes": "X = random.random((900, 2)); y = np.arange(900) % 450; "
    "call = lambda: svmrs.SVC(max_time=0.01).fit(X, y).predict(X[:200])",
    "outputs": "model = svmrs.SVC(decision_function_shape='ovo'); "
    "model.fit(random.random((120, 2)), np.arange(120) % 40); X = np.zeros((20_000, 2)); "
    "call = lambda: model.decision_function(X)",
    "search": "X, y = make_data('SVC', 40_000); "
    "call = lambda: svmrs.SVCCV(Cs=1, gammas=1, cv=30, max_iter=9).fit(X, y)",
    "diagnosis": "X, y = make_data('SVC', 30_000, classes=30); "
    "model = svmrs.SVC().fit(X[::100], y[::100]); call = lambda: svmrs.diagnose(model, X, y)",
}


def test_each_amount_of_memory_gives_a_result_or_a_memory_error():
    # Each case has a fork of its own, so it finds no memory that another has freed.
    sweeps = f"""
for case, code in {CASES}.items():
    if os.fork() == 0:
        exec(code)
        print(case, next(step for step in range(99) if succeeds(call, 1.25**step)), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0, case
"""
    # Otherwise glibc keeps freed blocks and arenas, which the limit counts as used.
    glibc = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    failures = dict(map(str.split, run_python(LIMITED + sweeps, **glibc).splitlines()))
    assert all(int(failures[case]) > 3 for case in CASES), failures


def test_a_cache_larger_than_the_memory_takes_what_there_is():
    fit = """
X, y = make_data("SVC", rows=12_000, columns=50)
model = svmrs.SVC(cache_size=100_000, n_jobs=1)
print(succeeds(lambda: model.fit(X, y), 200), model.objective_ == model.fit(X, y).objective_)
"""
    assert run_python(LIMITED + fit).split() == ["True", "True"]

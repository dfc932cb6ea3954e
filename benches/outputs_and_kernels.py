"""Time several outputs and the kernels that LIBSVM lacks, and print Markdown tables.

    python benches/outputs_and_kernels.py DATA_FOLDER [outputs] [kernels] [callables] [CASE ...]

outputs: one fit on all of them, beside scikit-learn's wrappers around svmrs's own estimator.
kernels: a native kernel, beside scikit-learn on the Gram matrix, whose computation is timed too.
callables: the same function in svmrs and in scikit-learn.

See workloads.py for the folder.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.svm
import svmrs
from sklearn.base import clone
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from workloads import SEVERAL_OUTPUTS, Split, Workload

# A call that takes longer than this many seconds is timed once, and any other three times.
LONG = 1.0


class Case(NamedTuple):
    ours: Any
    theirs: Any
    data: Split


def tanimoto(A: Any, B: Any) -> Any:
    """By a dense matrix product, which is quicker than a sparse one on fingerprints."""
    A, B = (each.toarray() if sp.issparse(each) else each for each in (A, B))
    shared = A @ B.T
    return shared / ((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - shared)


def intersection(A: Any, B: Any) -> Any:
    """Through the Manhattan distance, as min(a, b) = (a + b - |a - b|) / 2."""
    distances = sklearn.metrics.pairwise.manhattan_distances(A, B)
    return (A.sum(axis=1)[:, None] + B.sum(axis=1) - distances) / 2


def several_outputs(workload: Workload, folder: Path) -> Case:
    model = getattr(svmrs, workload.estimator)(**workload.params)
    wrapper = OneVsRestClassifier if workload.estimator == "SVC" else MultiOutputRegressor
    return Case(model, wrapper(clone(model)), workload.load(folder))


def native_kernel(workload: Workload, kernel: str, folder: Path) -> Case:
    data = workload.load(folder)
    if kernel in ("chi2", "intersection"):
        scaler = MinMaxScaler(clip=True).fit(data.X)
        data = data._replace(X=scaler.transform(data.X), X_test=scaler.transform(data.X_test))
    gamma = 1 / (data.X.shape[1] * (1 if sp.issparse(data.X) else data.X.std()))
    functions: dict[str, Callable[..., Any]] = {
        "laplacian": partial(laplacian_kernel, gamma=gamma),
        "chi2": partial(chi2_kernel, gamma=gamma),
        "intersection": intersection,
        "tanimoto": tanimoto,
    }
    gram = FunctionTransformer(lambda X: functions[kernel](X, data.X))
    theirs = getattr(sklearn.svm, workload.estimator)(kernel="precomputed")
    ours = getattr(svmrs, workload.estimator)(kernel=kernel, gamma=gamma)
    return Case(ours, make_pipeline(gram, theirs), data)


def callable_kernel(workload: Workload, folder: Path) -> Case:
    ours, theirs = (getattr(module, workload.estimator) for module in (svmrs, sklearn.svm))
    return Case(ours(kernel=rbf_kernel), theirs(kernel=rbf_kernel), workload.load(folder))


# The peer's matrix for all of hiv_morgan would take 9 GB, and as much again for each temporary.
KERNEL_DATA = {
    "hiv": Workload("kernels", "hiv_morgan", rows=12_000),
    "lipophilicity": Workload("kernels", "lipophilicity_morgan", "SVR"),
    "usps": Workload("kernels", "usps", is_scaled=False),
    "magic": Workload("kernels", "magic"),
}
KERNEL_CASES = {
    "hiv": ["tanimoto"],
    "lipophilicity": ["tanimoto", "laplacian"],
    "usps": ["laplacian", "chi2", "intersection"],
    "magic": ["laplacian", "chi2", "intersection"],
}
GROUPS: dict[str, dict[str, Callable[[Path], Case]]] = {
    "outputs": {name: partial(several_outputs, each) for name, each in SEVERAL_OUTPUTS.items()},
    "kernels": {
        f"{name}-{kernel}": partial(native_kernel, KERNEL_DATA[name], kernel)
        for name, kernels in KERNEL_CASES.items()
        for kernel in kernels
    },
    "callables": {
        f"{data}-callable": partial(callable_kernel, Workload("callables", data, kind, rows=7_500))
        for data, kind in [("usps", "SVC"), ("letter", "SVC"), ("cpu_act", "SVR")]
    },
}


def timed(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 and max(times, default=0) < LONG:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(model: Any, data: Split) -> tuple[float, float, Any]:
    """The seconds to fit and to predict, and the predictions."""
    fit, found = timed(lambda: model.fit(data.X, data.y)), []
    return fit, timed(lambda: found.append(model.predict(data.X_test))), found[0]


def compare(name: str, case: Case) -> tuple[float, float]:
    """Prints a row, and returns how many times faster the fit and the prediction are."""
    (*ours, own), (*theirs, other) = measure(case.ours, case.data), measure(case.theirs, case.data)
    cells = (f"{a:.3g} | {b:.3g} | {b / a:.1f}x" for a, b in zip(ours, theirs, strict=True))
    agreement = np.mean(np.abs(own - other) < 0.01)
    print(f"| {name} | {' | '.join(cells)} | {agreement:.2%} |", flush=True)
    return theirs[0] / ours[0], theirs[1] / ours[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*GROUPS, *(name for cases in GROUPS.values() for name in cases)]
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", choices=names, help="by default, all")
    args = parser.parse_args()
    for group, cases in GROUPS.items():
        chosen = [name for name in cases if not args.names or {group, name} & set(args.names)]
        if not chosen:
            continue
        print(f"\n| {group} | fit, s | peer | ratio | predict, s | peer | ratio | same to 0.01 |")
        print("|---" + "|--:" * 7 + "|")
        ratios = [compare(name, cases[name](args.folder)) for name in chosen]
        fit, predict = map(geometric_mean, zip(*ratios, strict=True))
        print(f"| geometric mean | | | {fit:.1f}x | | | {predict:.1f}x | |")


if __name__ == "__main__":
    main()

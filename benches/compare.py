"""Time svmrs beside its fastest peer, and print a Markdown table.

    python benches/compare.py DATA_FOLDER core sparse

The peers are scikit-learn and, if installed, scikit-learn-intelex in float32 with a small and a
large cache. svmrs gets float64 and its defaults. Each contender runs in a process of its own.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from workloads import WORKLOADS, Workload


class Contender(NamedTuple):
    name: str
    module: str
    dtype: str
    params: dict[str, Any]


class Result(NamedTuple):
    name: str
    fit: float
    predict: float
    predictions: Any
    gap: float


OURS = Contender("svmrs", "svmrs", "float64", {})
SKLEARN = Contender("scikit-learn", "sklearn.svm", "float64", {"cache_size": 2000})
INTEL = [Contender("Intel", "sklearnex.svm", "float32", {"cache_size": mb}) for mb in (200, 2000)]


def best_time(call: Callable[[], object], seconds: float) -> float:
    """The shortest of the calls that start within `seconds`."""
    best, deadline = np.inf, time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        call()
        best = min(best, time.perf_counter() - start)
    return best


def measure(contender: Contender, workload: Workload, folder: Path) -> Result:
    estimator = getattr(import_module(contender.module), workload.estimator)
    model = estimator(**workload.params, **contender.params)
    X, y, X_test, _ = workload.load(folder)
    X, X_test = X.astype(contender.dtype), X_test.astype(contender.dtype)
    fit = best_time(lambda: model.fit(X, y), 1.5)
    predictions = model.predict(X_test)
    predict = best_time(lambda: model.predict(X_test), 0.5)
    return Result(contender.name, fit, predict, predictions, getattr(model, "kkt_gap_", np.nan))


def peers_of(workload: Workload, *, always_sklearn: bool) -> list[Contender]:
    """Where Intel's library applies, scikit-learn is the faster peer only on tiny data."""
    if not find_spec("sklearnex") or workload.estimator == "OneClassSVM":
        return [SKLEARN]
    return [*INTEL, SKLEARN] if always_sklearn or workload.group == "tiny" else INTEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", default=["core"], help="groups or workloads")
    parser.add_argument("--sklearn", action="store_true", help="run scikit-learn everywhere")
    args = parser.parse_args()
    chosen = {name: w for name, w in WORKLOADS.items() if {name, w.group} & set(args.names)}
    if not chosen:
        parser.error(f"no such workload; choose from {', '.join(WORKLOADS)}")

    print("| workload | fit, s | fastest peer, s | fit | predict | KKT gap | same predictions |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, workload in chosen.items():
            contenders = [OURS, *peers_of(workload, always_sklearn=args.sklearn)]
            ours, *peers = (
                pool.submit(measure, c, workload, args.folder).result() for c in contenders
            )
            peer = min(peers, key=lambda result: result.fit)
            predict = min(result.predict for result in peers)
            same = np.mean(np.abs(ours.predictions - peer.predictions) < 0.02)
            ratios.setdefault(workload.group, []).append(peer.fit / ours.fit)
            print(
                f"| {name} | {ours.fit:.3g} | {peer.fit:.3g} {peer.name} "
                f"| {peer.fit / ours.fit:.1f}x | {predict / ours.predict:.1f}x "
                f"| {ours.gap:.1e} | {same:.1%} |",
                flush=True,
            )
    for group, values in ratios.items():
        print(f"\n{group}: fits are {geometric_mean(values):.1f}x in geometric mean", end="")
    print()


if __name__ == "__main__":
    main()

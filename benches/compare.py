"""Time svmrs beside its fastest peer on Linux, and print a Markdown table.

    python benches/compare.py DATA_FOLDER core sparse --chart speed.png

The peers are scikit-learn and, if installed, scikit-learn-intelex in float32 with a small and a
large cache. svmrs gets its defaults. Each contender runs in a process of its own.
"""

import argparse
import re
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
from chart import draw_ratios
from optimality import Dual, kkt_gap
from workloads import WORKLOADS, Workload


class Contender(NamedTuple):
    name: str
    module: str
    dtype: str | None
    params: dict[str, Any]


class Result(NamedTuple):
    name: str
    fit: float
    predict: float
    one_row: float
    megabytes: float
    dual: Dual


OURS = Contender("svmrs", "svmrs", None, {})
SKLEARN = Contender("scikit-learn", "sklearn.svm", "float64", {"cache_size": 2000})
INTEL = [Contender("Intel", "sklearnex.svm", "float32", {"cache_size": mb}) for mb in (200, 2000)]
HEADER = """\
| workload | fit, s | fastest peer, s | fit | predict | one row | KKT gap | peer's | MB | peer's |
|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"""


def best_time(call: Callable[[], object], seconds: float) -> float:
    """The shortest of the calls that start within `seconds`."""
    best, deadline = np.inf, time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        call()
        best = min(best, time.perf_counter() - start)
    return best


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(contender: Contender, workload: Workload, folder: Path) -> Result:
    estimator = getattr(import_module(contender.module), workload.estimator)
    model = estimator(**workload.params, **contender.params)
    X, y, X_test, _ = workload.load(folder)
    X, X_test = (part.astype(contender.dtype or workload.dtype) for part in (X, X_test))
    # This sets the peak back to the memory in use.
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    fit = best_time(lambda: model.fit(X, y), 1.5)
    peak, method, row = megabytes("VmHWM") - before, getattr(model, workload.method), X_test[:1]
    predict, one_row = best_time(lambda: method(X_test), 0.5), best_time(lambda: method(row), 0.1)
    return Result(contender.name, fit, predict, one_row, peak, Dual.of(model))


def peers_of(workload: Workload, *, always_sklearn: bool) -> list[Contender]:
    """Where Intel's library applies, scikit-learn is the faster peer only on few rows."""
    kernel = workload.params.get("kernel")
    is_beyond_intel = (
        workload.estimator == "OneClassSVM" or kernel == "precomputed" or callable(kernel)
    )
    if is_beyond_intel or not find_spec("sklearnex"):
        return [SKLEARN]
    if workload.needs_float64:
        return [INTEL[-1]._replace(dtype="float64")]
    return [*INTEL, SKLEARN] if always_sklearn or workload.group in ("tiny", "genes") else INTEL


def race(name: str, contenders: list[Contender], folder: Path) -> float:
    """Prints the workload's row, and returns the ratio of the fits."""
    workload = WORKLOADS[name]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        ours, *peers = [pool.submit(measure, c, workload, folder).result() for c in contenders]
    peer = min(peers, key=lambda result: result.fit)
    X, y, *_ = workload.load(folder)
    X = X.astype(workload.dtype).astype(float)
    cells = [name, f"{ours.fit:.3g}", f"{peer.fit:.3g} {peer.name}"]
    for timing in ("fit", "predict", "one_row"):
        cells.append(f"{min(getattr(p, timing) for p in peers) / getattr(ours, timing):.1f}x")
    cells += [f"{kkt_gap(result.dual, workload, X, y):.1e}" for result in (ours, peer)]
    cells += [f"{result.megabytes:.0f}" for result in (ours, peer)]
    print("|", " | ".join(cells), "|", flush=True)
    return peer.fit / ours.fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", default=["core"], help="groups or workloads")
    parser.add_argument("--sklearn", action="store_true", help="run scikit-learn everywhere")
    parser.add_argument("--chart", type=Path, help="a picture to write")
    args = parser.parse_args()
    chosen = {name: w for name, w in WORKLOADS.items() if {name, w.group, "all"} & set(args.names)}
    if not chosen:
        parser.error(f"no such workload; choose from {', '.join(WORKLOADS)}")

    print(HEADER)
    ratios: dict[str, dict[str, float]] = {}
    for name, workload in chosen.items():
        contenders = [OURS, *peers_of(workload, always_sklearn=args.sklearn)]
        ratios.setdefault(workload.group, {})[name] = race(name, contenders, args.folder)
    print()
    for group, own in ratios.items():
        print(f"{group}: fits are {geometric_mean(own.values()):.1f}x in geometric mean")
    if args.chart:
        draw_ratios(ratios, args.chart)


if __name__ == "__main__":
    main()

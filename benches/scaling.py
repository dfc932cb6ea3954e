"""How fits grow with threads and rows, and how near the tile comes to a matrix product.

python benches/scaling.py DATA_FOLDER adult mnist-parity large
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import svmrs
from ablation import ALL
from compare import best_time
from svmrs._core import Experiment
from workloads import WORKLOADS, Split, Workload


def time_fit(workload: Workload, data: Split, threads: int) -> tuple[svmrs.Timing, Any]:
    """The quickest of the fits that start within three seconds, and the model."""
    model = getattr(svmrs, workload.estimator)(**workload.params, n_jobs=threads)
    timings: list[svmrs.Timing] = []
    while sum(timing.seconds for timing in timings) < 3:
        with svmrs.time_phases() as timing:
            model.fit(data.X, data.y)
        timings.append(timing)
    return min(timings, key=lambda timing: timing.seconds), model


def by_threads(workloads: dict[str, Workload], folder: Path, cores: int) -> None:
    print(
        f"| workload | 1 thread, s | serial share | GB moved | {cores} threads "
        f"| {cores}, projected | 16, projected | 64, projected |"
    )
    print("|---" + "|--:" * 7 + "|")
    for name, workload in workloads.items():
        data = workload.load(folder)
        one, more = (time_fit(workload, data, threads)[0] for threads in (1, cores))
        cells = [name, f"{one.seconds:.3g}", f"{one.serial_share:.1%}"]
        cells += [f"{sum(one.memory_traffic.values()) / 1e9:.1f}"]
        cells += [f"{it:.2f}x" for it in (one.seconds / more.seconds, one.projected_speedup(cores))]
        cells += [f"{one.projected_speedup(count):.1f}x" for count in (16, 64)]
        print("|", " | ".join(cells), "|", flush=True)


def by_rows(folder: Path, cores: int) -> None:
    for rows in (10_000, 100_000):
        workload = replace(WORKLOADS["covtype-100k"], rows=rows)
        timing, model = time_fit(workload, workload.load(folder), cores)
        each = timing.seconds / rows / len(model.support_) * 1e9
        print(f"covtype, {rows:,} rows: {each:.1f} ns for each row x support vector")


def tile_rate() -> None:
    """Labels for dense rows of 512 features are nearly all the tile's work."""
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(4_000, 512)), random.normal(size=(20_000, 512))
    model = svmrs.SVC(C=0.01).fit(X, np.arange(len(X)) % 2, 1 + np.arange(len(X)) % 2)
    left, right = queries.astype(np.float32), model.support_vectors_.T.astype(np.float32)
    work = 2 * left.size * right.shape[1] / 1e9
    for name, is_int16 in ("float32", False), ("16-bit integers", True):
        with Experiment(int16=is_int16):
            print(f"tile in {name}: {work / best_time(lambda: model.predict(left), 3):.0f} GFLOP/s")
    print(f"NumPy's float32 product: {work / best_time(lambda: left @ right, 3):.0f} GFLOP/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", default=["core"], help="groups or workloads")
    args, cores = parser.parse_args(), os.process_cpu_count() or 1
    chosen = {name: w for name, w in ALL.items() if {name, w.group} & set(args.names)}
    by_threads(chosen, args.folder, cores)
    print()
    by_rows(args.folder, cores)
    tile_rate()


if __name__ == "__main__":
    main()

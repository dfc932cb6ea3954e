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
from compare import best_time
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
        f"| workload | 1 thread, s | {cores} threads | {8 * cores} threads | serial share "
        "| regions | mean region, ms | 16 cores, projected | 64 cores, projected |"
    )
    print("|---" + "|--:" * 8 + "|")
    for name, workload in workloads.items():
        data = workload.load(folder)
        one, *more = (time_fit(workload, data, threads)[0] for threads in (1, cores, 8 * cores))
        regions = sum(count for _, count, _ in one.regions)
        mean = (1 - one.serial_share) * one.seconds / max(regions, 1)
        cells = [name, f"{one.seconds:.3g}", *(f"{one.seconds / t.seconds:.2f}x" for t in more)]
        cells += [f"{one.serial_share:.1%}", str(regions), f"{mean * 1e3:.1f}"]
        cells += [f"{one.projected_speedup(count):.1f}x" for count in (16, 64)]
        print("|", " | ".join(cells), "|", flush=True)


def by_rows(folder: Path, cores: int) -> None:
    for rows in (10_000, 100_000):
        workload = replace(WORKLOADS["covtype-100k"], rows=rows)
        timing, model = time_fit(workload, workload.load(folder), cores)
        each = timing.seconds / rows / len(model.support_) * 1e9
        print(f"covtype, {rows:,} rows: {each:.1f} ns for each row x support vector")


def tile_rate() -> None:
    """Labels for dense rows of 512 features are nearly all the float32 tile's work."""
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(4_000, 512)), random.normal(size=(20_000, 512))
    model = svmrs.SVC(C=0.01).fit(X, np.arange(len(X)) % 2, 1 + np.arange(len(X)) % 2)
    left, right = queries.astype(np.float32), model.support_vectors_.T.astype(np.float32)
    work = 2 * left.size * right.shape[1] / 1e9
    ours, blas = best_time(lambda: model.predict(left), 3), best_time(lambda: left @ right, 3)
    print(f"tile: {work / ours:.0f} GFLOP/s; NumPy's matrix product: {work / blas:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", default=["core"], help="groups or workloads")
    args, cores = parser.parse_args(), os.process_cpu_count() or 1
    chosen = {name: w for name, w in WORKLOADS.items() if {name, w.group} & set(args.names)}
    by_threads(chosen, args.folder, cores)
    print()
    by_rows(args.folder, cores)
    tile_rate()


if __name__ == "__main__":
    main()

"""How jobs gain from threads and grow with rows, and how near the tile comes to a matrix product.

python benches/scaling.py DATA_FOLDER             # all that the performance page lists
python benches/scaling.py DATA_FOLDER adult long  # workloads, or groups of them
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import svmrs
from ablation import ALL
from compare import best_time
from files import generate
from svmrs._core import Experiment
from workloads import WORKLOADS, Workload

#: What to time, for a number of threads.
type Job = Callable[[int], object]

JOBS = {
    **ALL,
    "mnist-full-parity": replace(WORKLOADS["mnist-parity"], rows=None),
    "imdb-full": replace(WORKLOADS["imdb"], rows=None),
    "kin40k-c10": replace(WORKLOADS["kin40k"], params={"C": 10}),
    "adult-search": Workload("search", "adult", "SVCCV", rows=4_000),
    "sst2-search": Workload("search", "sst2_minilm", "SVCCV", rows=4_000),
    "adult-proba": replace(WORKLOADS["adult"], params={"probability": True}),
}
GROUPS = {
    "long": ["covtype-100k", "mnist-full-parity", "sst2", "hiv", "imdb-full", "mnist"],
    "SMO-bound": ["adult-c100", "kin40k-c10", "cpu-c100", "magic-c1000"],
    "other": [
        *("adult-search", "sst2-search", "adult-proba", "mnist-parity-proba"),
        *("phishing-precomputed", "adult-predict", "mnist-parity-predict", "read"),
    ],
}


def job_of(name: str, folder: Path, scratch: Path) -> Job:
    """A fit, a prediction of 10,000 rows, or the reading of a file of 200 MB."""
    if name == "read":
        generate(path := scratch / "data")
        return lambda threads: svmrs.read_svmlight(path, n_jobs=threads)
    workload = JOBS[name.removesuffix("-predict")]
    data, model = workload.load(folder), getattr(svmrs, workload.estimator)(**workload.params)
    if name.endswith("-predict"):
        model.fit(data.X, data.y).predict(X := data.X[:10_000])
        return lambda threads: model.set_params(n_jobs=threads).predict(X)
    return lambda threads: model.set_params(n_jobs=threads).fit(data.X, data.y)


def best_timings(job: Job, threads: list[int], seconds: float) -> list[svmrs.Timing]:
    """The quickest for each number of threads. They take turns, so that noise falls on all."""
    timings: list[svmrs.Timing] = []
    while sum(timing.seconds for timing in timings) < seconds:
        for count in threads:
            with svmrs.time_phases() as timing:
                job(count)
            timings.append(timing)
    each = (timings[first :: len(threads)] for first in range(len(threads)))
    return [min(own, key=lambda timing: timing.seconds) for own in each]


def by_threads(name: str, job: Job, cores: int, seconds: float) -> list[float]:
    """Prints a row, and returns its speed-ups."""
    one, more = best_timings(job, [1, cores], seconds)
    ratios = [one.seconds / more.seconds, *map(one.projected_speedup, (cores, 16, 64))]
    print_row([name, f"{one.seconds:.3g}", f"{one.serial_share:.1%}"], ratios)
    return ratios


def print_row(cells: list[str], ratios: list[float]) -> None:
    shown = [f"{ratio:.2f}x" for ratio in ratios[:2]] + [f"{ratio:.1f}x" for ratio in ratios[2:]]
    print("|", " | ".join(cells + shown), "|", flush=True)


def by_rows(folder: Path) -> None:
    for rows in (10_000, 100_000):
        workload = replace(WORKLOADS["covtype-100k"], rows=rows)
        data, model = workload.load(folder), svmrs.SVC(**workload.params)
        each = best_time(partial(model.fit, data.X, data.y), 3) / rows / len(model.support_) * 1e9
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
    parser.add_argument("names", nargs="*", help="groups or workloads")
    parser.add_argument("--seconds", type=float, default=15, help="to repeat each job for")
    args, cores = parser.parse_args(), os.process_cpu_count() or 1
    print(
        f"| job | 1 thread, s | serial share | {cores} threads "
        f"| {cores}, projected | 16, projected | 64, projected |\n|---" + "|--:" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for group in args.names or GROUPS:
            in_group = [name for name, workload in JOBS.items() if group in (name, workload.group)]
            rows = [
                by_threads(name, job_of(name, args.folder, Path(scratch)), cores, args.seconds)
                for name in GROUPS.get(group) or in_group or [group]
            ]
            if len(rows) > 1:
                means = [geometric_mean(column) for column in zip(*rows, strict=True)]
                print_row([f"**{group}**, geometric mean", "", ""], means)
    if not args.names:
        print()
        by_rows(args.folder)
        tile_rate()


if __name__ == "__main__":
    main()

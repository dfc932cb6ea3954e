"""From a table to a served model: ``python benches/serving.py DATA_FOLDER [CASE ...]``.

It times `compress` beside the fit, the cost of preprocessing one row, a graph in onnxruntime, and
the memory of ``svmrs predict`` on a large CSV file. See workloads.py for the folder.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import psutil
import svmrs
from workloads import WORKLOADS

COMPRESSED = ["adult", "magic", "sst2", "housing"]


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def compression(case: str, folder: Path) -> str:
    workload = WORKLOADS[case]
    X, y, X_test, y_test = workload.load(folder)
    exact, fit = timed(partial(getattr(svmrs, workload.estimator)(**workload.params).fit, X, y))
    small, compress = timed(partial(svmrs.compress, exact, X))
    (before, slow), (after, quick) = (
        timed(partial(model.score, X_test, y_test)) for model in (exact, small)
    )
    return (
        f"{len(exact.support_)} to {len(small.support_)} vectors, test score {before:.4f} to "
        f"{after:.4f}; fit {fit:.2f} s, compress {compress:.2f} s ({compress / fit:.1f} fits); "
        f"predicts {slow / quick:.1f}x faster"
    )


def one_row() -> str:
    X = np.random.default_rng(0).normal(size=(500, 30))
    models = (svmrs.SVC(preprocess=choice).fit(X, X[:, 0] > 0) for choice in (False, True))
    plain, preprocessed = (
        1e3 * min(timeit.repeat(partial(model.predict, X[:1]), number=1000)) for model in models
    )
    return f"{plain:.1f} us plain, {preprocessed:.1f} us with preprocessing"


def graph(folder: Path) -> str:
    X, y, X_test, _ = WORKLOADS["magic"].load(folder)
    model, rows = svmrs.SVC().fit(X, y), X_test.astype(np.float32)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    (labels, *_), runtime = timed(partial(session.run, None, {"X": rows}))
    expected, own = timed(partial(model.predict, rows))
    differing = np.count_nonzero(labels != expected)
    return f"onnxruntime {runtime:.3f} s, svmrs {own:.3f} s; {differing} labels differ"


def large_file(megabytes: int) -> str:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 12)).round(5)).add_prefix("x")
    for name in ("plan", "city", "device", "channel"):
        table[name] = rng.choice([f"{name} {level}" for level in range(6)], len(table))
    table["y"] = np.where(table["x0"] > 0, "yes", "no")
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.csv"), Path(folder, "model")
        svmrs.SVC(preprocess=True).fit(table.iloc[:300, :-1], table["y"][:300]).save(model)
        rows = table.to_csv(index=False, header=False)
        with data.open("w") as file:
            file.write(",".join(table.columns) + "\n")
            file.writelines([rows] * (megabytes * 10**6 // len(rows) + 1))
        arguments = ["predict", "-q", "--target", "y", data, model, Path(folder, "out.csv")]
        peak, seconds = timed(partial(peak_memory, [sys.executable, "-m", "svmrs", *arguments]))
    return f"{megabytes} MB in {seconds:.1f} s, with at most {peak / 1e6:.0f} MB of memory"


def peak_memory(command: list[Any]) -> int:
    with subprocess.Popen(command) as child:
        process, peak = psutil.Process(child.pid), 0
        while child.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    usual = [*COMPRESSED, "one-row", "onnx", "large-file"]
    parser.add_argument("cases", nargs="*", default=usual, help=f"{usual}, or any other workload")
    parser.add_argument("--megabytes", type=int, default=1000, help="the large file's size")
    arguments = parser.parse_args()
    others: dict[str, Callable[[], str]] = {
        "one-row": one_row,
        "onnx": partial(graph, arguments.folder),
        "large-file": partial(large_file, arguments.megabytes),
    }
    for case in arguments.cases:
        measure = others.get(case) or partial(compression, case, arguments.folder)
        print(f"{case}: {measure()}", flush=True)


if __name__ == "__main__":
    main()

"""Time model selection against separate fits: python benches/selection.py DATA_FOLDER

The folder holds magic.npz and adult.npz; see workloads.py.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import svmrs
from numpy.typing import NDArray
from sklearn.model_selection import GridSearchCV
from workloads import Workload

type Array = NDArray[Any]


def load(folder: Path, name: str, rows: int | None) -> tuple[Array, Array]:
    return Workload("selection", name, rows=rows).load(folder)[:2]


def timed(work: Callable[[], Any]) -> tuple[Any, Array]:
    """The result, with the wall and the CPU seconds that it took."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), np.array([time.perf_counter() - wall, time.process_time() - cpu])


def show(title: str, seconds: Array, ours: Array, note: str = "") -> None:
    (wall, cpu), (wall_ratio, cpu_ratio) = seconds, seconds / ours
    print(
        f"  {title:<22} wall {wall:8.1f} s ({wall_ratio:5.2f}x)"
        f"  CPU {cpu:8.1f} s ({cpu_ratio:5.2f}x)  {note}",
        flush=True,
    )


def peer() -> dict[str, Any]:
    """Intel's library if it is installed, since it is the faster by far."""
    name = "sklearnex" if find_spec("sklearnex") else "sklearn"
    return {name: import_module(f"{name}.svm").SVC()}


def time_grid(X: Array, y: Array, options: argparse.Namespace) -> None:
    Cs, gammas = np.logspace(-1, 2, 7), np.array(options.gammas) / (X.shape[1] * X.var())
    ours, seconds = timed(partial(svmrs.SVCCV(Cs=Cs, gammas=gammas).fit, X, y))
    show("SVCCV", seconds, seconds, f"best {ours.best_score_:.4f}")
    for name, estimator in {
        "svmrs.SVC": svmrs.SVC(),
        **({} if options.no_peer else peer()),
    }.items():
        # LIBSVM has one thread, so the search uses the cores. Its workers' CPU is not counted.
        # Intel's library is fastest in float32.
        jobs = -1 if name == "sklearn" else None
        search = GridSearchCV(estimator, {"C": Cs, "gamma": gammas}, n_jobs=jobs)
        theirs, spent = timed(partial(search.fit, X.astype("f4") if name == "sklearnex" else X, y))
        means = [each.cv_results_["mean_test_score"] for each in (ours, theirs)]
        show(f"over {name}", spent, seconds, f"scores differ by {np.ptp(means, axis=0).max():.1e}")


def time_leave_one_out(X: Array, y: Array, fits: int) -> None:
    estimator = svmrs.SVC(C=10, gamma=1 / (X.shape[1] * X.var()))
    result, seconds = timed(partial(svmrs.leave_one_out, estimator, X, y))
    show("leave_one_out", seconds, seconds, f"error {result.error:.4f}")

    def agrees(i: int) -> bool:
        model = estimator.fit(np.delete(X, i, axis=0), np.delete(y, i))
        return bool(model.predict(X[[i]])[0] == result.predictions[i])

    agreed, spent = timed(lambda: [agrees(i) for i in range(len(y))[:fits]])
    note = f"scaled up from {len(agreed)} fits, of which {sum(agreed)} agree"
    show(f"{len(y)} fits", spent * len(y) / len(agreed), seconds, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-peer", action="store_true", help="compare with svmrs.SVC only")
    parser.add_argument("--only", choices=["magic", "adult", "leave-one-out"])
    parser.add_argument("--fits", type=int, default=200, help="separate fits to time")
    parser.add_argument(
        "--gammas",
        type=float,
        nargs="+",
        default=np.logspace(-1, 1, 5),
        help="multiples of 'scale'",
    )
    options = parser.parse_args()
    for name, rows in (("magic", None), ("adult", 10_000)):
        if options.only in (None, name):
            X, y = load(options.folder, name, rows)
            print(f"{name}, {len(y)} rows: 7 x {len(options.gammas)} grid, 5 folds")
            time_grid(X, y, options)
    if options.only in (None, "leave-one-out"):
        print("magic, 5000 rows: leave-one-out at C=10")
        time_leave_one_out(*load(options.folder, "magic", 5000), options.fits)


if __name__ == "__main__":
    main()

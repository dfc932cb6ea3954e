"""Time model selection against separate fits: python benches/selection.py DATA_FOLDER [CASE ...]

Each search runs on its default grid, and GridSearchCV then scores the same points on the same five
folds. The target is 4x. See workloads.py for the folder.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import svmrs
from sklearn.model_selection import GridSearchCV
from workloads import HOUSING, Workload

LINEAR = {"kernel": "linear"}
SEARCHES = {
    "cancer": Workload("small", "breast_cancer"),
    "diabetes": Workload("small", "diabetes", "SVR"),
    "digits": Workload("small", "digits"),
    "leukemia": Workload("wide", "leukemia", "SVC", LINEAR),
    "usps": Workload("wide", "usps", rows=3_000),
    "sst2": Workload("wide", "sst2_minilm", rows=3_000),
    "imdb": Workload("wide", "imdb", rows=3_000),
    "lipophilicity": Workload("wide", "lipophilicity_morgan", "SVR", rows=1_500),
    "letter": Workload("narrow", "letter", rows=3_000),
    "housing": Workload("narrow", HOUSING, "SVR", rows=2_000),
    "adult": Workload("narrow", "adult", rows=10_000),
    "magic": Workload("narrow", "magic"),
}


def timed(work: Callable[[], Any]) -> tuple[Any, Any]:
    """The result, with the wall and the CPU seconds that it took."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), np.array([time.perf_counter() - wall, time.process_time() - cpu])


def show(title: str, ours: Any, theirs: Any, note: str) -> None:
    wall, cpu = theirs / ours
    times = f"{ours[0]:7.2f} s against {theirs[0]:7.2f} s: {wall:5.1f}x ({cpu:4.1f}x in CPU)"
    print(f"{title:<24}{times}  {note}", flush=True)


def time_search(name: str, options: argparse.Namespace) -> float:
    workload = SEARCHES[name]
    X, y = workload.load(options.folder)[:2]
    search = getattr(svmrs, f"{workload.estimator}CV")(**workload.params, n_jobs=options.threads)
    _, seconds = timed(partial(search.fit, X, y))
    points = search.cv_results_["params"]
    grid = [{key: [value] for key, value in point.items()} for point in points]
    plain = getattr(import_module(options.against), workload.estimator)(**workload.params)
    if options.against == "svmrs":
        plain.set_params(n_jobs=options.threads)
    # LIBSVM has one thread, so the search uses the cores. Its workers' CPU is not counted.
    peer = GridSearchCV(plain, grid, n_jobs=-1 if options.against == "sklearn.svm" else None)
    # Intel's library is fastest in float32.
    _, spent = timed(partial(peer.fit, X.astype("f4") if "sklearnex" in options.against else X, y))
    means = [each.cv_results_["mean_test_score"] for each in (search, peer)]
    note = f"{len(points)} points, best {search.best_score_:.4f}"
    note += f", scores differ by {np.ptp(means, axis=0).max():.0e}"
    show(f"{name}, {len(y)} rows", seconds, spent, note)
    return float(spent[0] / seconds[0])


def time_leave_one_out(options: argparse.Namespace) -> None:
    X, y = Workload("selection", "magic", rows=5_000).load(options.folder)[:2]
    estimator = svmrs.SVC(C=10, gamma=1 / (X.shape[1] * X.var()), n_jobs=options.threads)

    def predict(i: int) -> Any:
        return estimator.fit(np.delete(X, i, axis=0), np.delete(y, i)).predict(X[[i]])[0]

    labels, spent = timed(lambda: [predict(i) for i in range(options.fits)])
    for title, wanted in (("labels", False), ("values", True)):
        work = partial(svmrs.leave_one_out, estimator, X, y, decision_values=wanted)
        result, seconds = timed(work)
        agreed = np.sum(result.predictions[: options.fits] == labels)
        note = f"scaled up from {options.fits} fits, of which {agreed} agree"
        show(f"leave-one-out {title}", seconds, spent * len(y) / options.fits, note)


def main() -> None:
    cases = [*SEARCHES, "leave-one-out"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument(
        "--against", default="svmrs", choices=["svmrs", "sklearn.svm", "sklearnex.svm"]
    )
    parser.add_argument("--threads", type=int, help="by default, every core")
    parser.add_argument("--fits", type=int, default=100, help="separate fits for leave-one-out")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The kernel has degenerated")
    # So that no case is charged for the imports.
    svmrs.SVCCV(Cs=1, gammas=1).fit(np.eye(10), np.arange(10) % 2)
    if ratios := [time_search(name, options) for name in options.cases if name in SEARCHES]:
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}x, least {min(ratios):.1f}x")
    if "leave-one-out" in options.cases:
        time_leave_one_out(options)


if __name__ == "__main__":
    main()

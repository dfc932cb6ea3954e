"""Time LinearSVC and LinearSVR beside their peers, to the same quality, as a Markdown table.

    python benches/linear.py DATA_FOLDER [WORKLOAD ...]

The peers are scikit-learn and, if installed, liblinear-multicore and rehline. A fit is good enough
when its primal objective, recomputed here, is within 1e-4 of the minimum. svmrs has its defaults.
A peer has its own layout of X for free, and the loosest tolerance that is good enough.
"""

import argparse
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import sklearn.svm
import svmrs
from compare import best_time
from workloads import LINEAR_SVMS, Split

EXCESS = 1e-4
THREADS = os.process_cpu_count() or 1
# LIBLINEAR's primal and dual solver for each penalty and loss.
SOLVERS = {
    ("l2", "squared_hinge"): (2, 1),
    ("l2", "hinge"): (None, 3),
    ("l1", "squared_hinge"): (5, None),
    ("l2", "squared_epsilon_insensitive"): (11, 12),
    ("l2", "epsilon_insensitive"): (None, 13),
}
PRIMAL_TOLS = tuple(10.0**-power for power in range(1, 11))
DUAL_TOLS = (1, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)

#: From a tolerance to a row of weights for each function, with the intercept last.
type Fit = Callable[[float], Any]


class Peer(NamedTuple):
    name: str
    prepare: Callable[[], Fit]
    tols: tuple[float, ...]


def weights_of(model: Any) -> Any:
    return np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])


def objective(model: Any, data: Split, weights: Any) -> float:
    values = data.X @ weights[:, :-1].T + weights[:, -1]
    if isinstance(model, svmrs.LinearSVR):
        slack = np.abs(values[:, 0] - data.y) - model.epsilon
    else:
        is_own = data.y[:, None] == np.unique(data.y)[-len(weights) :]
        slack = 1 - np.where(is_own, values, -values)
    loss = np.sum(np.maximum(slack, 0) ** (2 if model.loss.startswith("squared") else 1))
    is_l1 = getattr(model, "penalty", "l2") == "l1"
    return float(model.C * loss + (np.abs(weights).sum() if is_l1 else np.sum(weights**2) / 2))


def with_liblinear(model: Any, data: Split, flags: str) -> Fit:
    api = import_module("liblinear.liblinearutil")
    problem = api.problem(data.y, sp.csr_matrix(data.X), 1)
    flags += f" -q -B 1 -c {model.C} -p {getattr(model, 'epsilon', 0)}"

    def fit(tol: float) -> Any:
        found = api.train(problem, api.parameter(f"{flags} -e {tol}"))
        shape = problem.n, found.nr_class if found.nr_class > 2 else 1
        weights = np.ctypeslib.as_array(found.w, shape).T.copy()
        if isinstance(model, svmrs.LinearSVR):
            return weights
        labels = found.get_labels()
        return (
            weights[np.argsort(labels)]
            if len(labels) > 2
            else weights * np.sign(labels[0] - labels[1])
        )

    return fit


def with_estimator(make: Callable[..., Any], data: Split) -> Fit:
    return lambda tol: weights_of(make(tol=tol, max_iter=10**8).fit(data.X, data.y))


def peers(model: Any, data: Split, params: dict[str, Any]) -> Iterator[Peer]:
    """The likely fastest come first, since they set the others' time limit."""
    primal, dual = SOLVERS[getattr(model, "penalty", "l2"), model.loss]
    solvers = [(it, tols) for it, tols in ((primal, PRIMAL_TOLS), (dual, DUAL_TOLS)) if it]
    solvers = solvers[::-1] if sp.issparse(data.X) else solvers
    if dual and not model.loss.startswith("squared") and find_spec("rehline"):
        rehline = import_module("rehline")
        make = partial(rehline.plq_Ridge_Classifier, {"name": "hinge"}, C=model.C)
        if isinstance(model, svmrs.LinearSVR):
            loss = {"name": "SVR", "epsilon": model.epsilon}
            make = partial(rehline.plq_Ridge_Regressor, loss, C=model.C)
        yield Peer("rehline", partial(with_estimator, make, data), DUAL_TOLS[1:])
    if find_spec("liblinear"):
        has_threads = hasattr(import_module("liblinear.liblinearutil").parameter, "nr_thread")
        for solver, tols in solvers:
            for flags in [f"-s {solver} -m {THREADS}"] * (has_threads and solver < 12) + [
                f"-s {solver}"
            ]:
                yield Peer(
                    f"LIBLINEAR `{flags}`", partial(with_liblinear, model, data, flags), tols
                )
    for solver, tols in solvers:
        kind = getattr(sklearn.svm, type(model).__name__)
        make = partial(kind, **params, dual=solver == dual, random_state=0)
        yield Peer("scikit-learn", partial(with_estimator, make, data), tols)


def climb(peer: Peer, is_good: Callable[[Any], bool], pipe: Connection) -> None:
    """Sends None when it is ready and after each tolerance that fails, and then the best time."""
    warnings.simplefilter("ignore")
    fit = peer.prepare()
    for tol in peer.tols:
        pipe.send(None)
        start = time.perf_counter()
        weights = fit(tol)
        seconds = time.perf_counter() - start
        pipe.send(None)
        if is_good(weights):
            pipe.send(seconds)
            pipe.send(best_time(partial(fit, tol), 0.5) if seconds < 0.5 else seconds)
            return


def time_peer(peer: Peer, is_good: Callable[[Any], bool], limit: float) -> float:
    """In a process of its own, which is ended once a fit takes longer than `limit`."""
    context = multiprocessing.get_context("fork")
    inbox, outbox = context.Pipe(duplex=False)
    process = context.Process(target=climb, args=(peer, is_good, outbox))
    process.start()
    outbox.close()
    try:
        while (seconds := inbox.recv()) is None:
            if not inbox.poll(limit):
                return np.inf
            inbox.recv()
        return float(min(seconds, inbox.recv()))
    except EOFError:
        return np.inf
    finally:
        process.kill()
        process.join()


def race(name: str, folder: Path, limit: float) -> float:
    """Prints a row of the table, and returns the speed-up."""
    workload = LINEAR_SVMS[name]
    data, make = (
        workload.load(folder),
        partial(getattr(svmrs, workload.estimator), **workload.params),
    )
    model = make()
    ours = best_time(lambda: model.fit(data.X, data.y), 1)
    least = make(tol=1e-7).fit(data.X, data.y).objective_

    def is_good(weights: Any) -> bool:
        return bool(objective(model, data, weights) / least - 1 <= EXCESS)

    assert is_good(weights_of(model))
    best = limit, "over the time limit"
    for peer in peers(model, data, workload.params):
        seconds = time_peer(peer, is_good, 1.3 * best[0] + 0.05)
        best = min(best, (seconds, peer.name))
    twin, row = model.to_sklearn(), data.X_test[:1]
    bulk, single = (
        best_time(partial(twin.predict, X), 0.1) / best_time(partial(model.predict, X), 0.1)
        for X in (data.X_test, row)
    )
    times = f"{ours:.3g} | {best[0]:.3g} {best[1]} | {best[0] / ours:.1f}x"
    print(
        f"| {name.removesuffix('-linearsvc')} | {times} | {bulk:.1f}x | {single:.1f}x |", flush=True
    )
    return best[0] / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    parser.add_argument("names", nargs="*", help="workloads, or a group (default: linear)")
    parser.add_argument("--limit", type=float, default=10, help="seconds for one fit of a peer")
    args = parser.parse_args()
    wanted = args.names or ["linear"]
    names = [name for name, it in LINEAR_SVMS.items() if name in wanted or it.group in wanted]
    print("| workload | fit, s | fastest peer, s | fit | predict | one row |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = [race(name, args.folder, args.limit) for name in names]
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")


if __name__ == "__main__":
    main()

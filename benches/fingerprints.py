"""Print a hash of each of some fits that cover every path of the solver.

    python benches/fingerprints.py > before.txt

Compare the output before and after a change that should alter no bit of any model. The hashes
depend on the processor, so none is kept in the repository.
"""

import hashlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
import svmrs
from generated import noisy_plane
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

ESTIMATORS = svmrs.SVC, svmrs.NuSVC, svmrs.SVR, svmrs.NuSVR, svmrs.OneClassSVM
type Case = tuple[str, Any, Any, Any]


def wavy(rows: int, columns: int, filled: float = 1, classes: int = 0) -> tuple[Any, Any]:
    """A smooth function of a few columns, with noise."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < filled)
    y = np.sin(2 * X[:, 0]) + X[:, 1 : 2 + int(2 / filled)].sum(axis=1)
    y += 0.4 * random.normal(size=rows)
    return X, np.argsort(np.argsort(y)) * classes // rows if classes else y


def two(rows: int, columns: int, filled: float = 1) -> tuple[Any, Any]:
    return wavy(rows, columns, filled, classes=2)


def cases() -> Iterator[Case]:
    shapes = (60, 5, 1), (900, 5, 1), (4000, 6, 1), (700, 150, 1), (2500, 60, 1), (900, 100, 0.1)
    for estimator in ESTIMATORS:
        classes = 2 * estimator.__name__.endswith("SVC")
        for shape in (*shapes, (900, 60, 0.3), (1500, 3000, 0.02)):
            X, y = wavy(shape[0], shape[1], shape[2], classes)
            for kernel in ("rbf", "linear", "poly", "sigmoid"):
                yield f"{shape}", estimator(kernel=kernel, coef0=0.2), X, y
        X, y = wavy(800, 5, classes=classes)
        yield "offset", estimator(kernel="linear"), X + 1e3, y
        yield "precomputed", estimator(kernel="precomputed"), rbf_kernel(X), y
        yield "callable", estimator(kernel=laplacian_kernel), X, y
        yield "probability", estimator(probability=True, random_state=0), X, y
        yield "resumed", estimator(max_iter=50, warm_start=True).fit(X, y), X, y
        yield "no shrinking", estimator(shrinking=False, tol=1e-9), X, y
    yield "many classes", svmrs.SVC(probability=True, random_state=0), *wavy(2400, 50, classes=24)
    yield "sparse", svmrs.SVC(), sp.csr_array(two(900, 400, 0.05)[0]), two(900, 400, 0.05)[1]
    yield "small cache", svmrs.SVC(C=30, cache_size=2), *two(3000, 50)
    yield "squared hinge", svmrs.SVC(loss="squared_hinge", C=30), *two(3500, 5)
    yield "hard margin", svmrs.SVC(C=np.inf, gamma=2), *two(500, 5)
    yield "large C", svmrs.SVC(C=1e4), *two(3000, 4)
    yield "huge C", svmrs.SVC(C=1e7), *two(400, 3)
    yield "local kernel", svmrs.SVR(C=300, gamma=3), *wavy(7000, 5)
    yield "subsample start", svmrs.SVC(), *two(30_000, 4)
    yield (
        "unscaled",
        svmrs.SVR(kernel="linear"),
        wavy(900, 4)[0] * [1, 9, 1e3, 1e5],
        wavy(900, 4)[1],
    )
    yield "singular", svmrs.SVR(kernel="linear"), *noisy_plane(600, 450)
    yield "enlarged", svmrs.SVR(kernel="linear"), *noisy_plane(1300, 900)
    yield "linear with a cache", svmrs.SVC(kernel="linear"), *two(3000, 450)
    yield "fat", svmrs.SVC(), *two(90, 3000)
    yield "fat and linear", svmrs.SVC(kernel="linear"), *two(700, 900)
    yield "large", svmrs.SVC(C=3, gamma=3), *two(80_000, 5)
    yield "search", svmrs.SVCCV(Cs=4, gammas=2), *two(3200, 5)
    yield "search of pairs", svmrs.SVCCV(Cs=3, gammas=2), *wavy(900, 50, classes=3)
    yield "search", svmrs.SVRCV(Cs=3, gammas=2), *wavy(600, 5)


def fingerprint(model: Any, X: Any, y: Any) -> str:
    model.fit(X, y)
    names = ["dual_coef_", "intercept_", "support_", "n_iter_", "kkt_gap_", "objective_", "probA_"]
    names += "noise_scale_", "best_score_"
    arrays: list[Any] = [getattr(model, name, 0) for name in names]
    arrays += [model.predict(X[:300]), getattr(model, "decision_function", model.predict)(X[:3])]
    digest = hashlib.sha256()
    for array in arrays:
        digest.update((array.toarray() if sp.issparse(array) else np.asarray(array)).tobytes())
    return digest.hexdigest()[:16]


def main() -> None:
    warnings.simplefilter("ignore")
    for name, model, X, y in cases():
        print(fingerprint(model, X, y), name, type(model).__name__, str(model.kernel)[:11])


if __name__ == "__main__":
    main()

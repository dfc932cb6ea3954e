"""A kernel model's decision values."""

from collections.abc import Callable
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._data.containers import from_matrix, is_sparse
from svmrs._data.matrices import Matrix
from svmrs._data.types import Floats
from svmrs._onnx._graph import MATRIX, Tensor, check_size, join

if TYPE_CHECKING:
    from svmrs._core import _Parts

# The rows go through in blocks whose largest temporary tensor has about this many values.
_BLOCK_VALUES = 1 << 21


def decision_values(model: _core.Model, X: Tensor, width: int) -> Tensor:
    """A column for each decision function. X has `width` features."""
    parts, vectors = model.parts(), model.vectors()
    intercepts, count = parts["intercepts"], len(parts["support"])
    if not count:
        return X.column_range(0, 1) @ np.zeros((1, len(intercepts))) + intercepts
    if vectors is None:
        return _combine(X.columns(parts["support"]), parts) + intercepts
    if parts["kernel"] == "linear":
        return X @ dense(model.weights(None), width).T + intercepts
    support = dense(vectors, width)
    kernel = _KERNELS[parts["kernel"]]
    per_row = count * (width if parts["kernel"] in _ELEMENTWISE else 1)
    most_rows = max(_BLOCK_VALUES // per_row, 1)

    def block(rows: Tensor) -> Tensor:
        return _combine(kernel(rows, support, parts), parts)

    return _in_blocks(block, X, (width, len(intercepts)), most_rows) + intercepts


def dense(matrix: Matrix, width: int) -> Floats:
    """A matrix of the core's, with columns of zeros up to `width`."""
    source = from_matrix(matrix)
    check_size(8 * source.shape[0] * width)
    array = np.zeros((source.shape[0], width))
    array[:, : source.shape[1]] = source.toarray() if is_sparse(source) else source
    return array


def _in_blocks(
    compute: Callable[[Tensor], Tensor], X: Tensor, widths: tuple[int, int], most_rows: int
) -> Tensor:
    """`compute(X)`, in memory that does not grow with the rows. It maps one width to the other."""
    graph = X.graph
    rows = X.apply("Shape", end=1)
    blocks = ((rows + (most_rows - 1)) / most_rows).apply("Max", [1])
    size = ((rows + blocks - 1) / blocks).apply("Max", [1])
    padded = X.apply("Pad", join([[0, 0], blocks * size - rows, [0]], graph, axis=0))
    stack = padded.apply("Reshape", join([blocks, size, [widths[0]]], graph, axis=0))
    body = graph.body(lambda block: [compute(block)], [MATRIX], [MATRIX])
    results = stack.apply("Scan", body=body, num_scan_inputs=1)
    return results.apply("Reshape", [-1, widths[1]]).apply("Slice", [0], rows, [0])


def _combine(kernel: Tensor, parts: _Parts) -> Tensor:
    """Each function's sum of coefficients times kernel values."""
    coefficients = parts["coefficients"].reshape(-1, len(parts["support"]))
    if parts["purpose"] != "classify" or len(coefficients) == 1:
        return kernel @ coefficients.T
    # In LIBSVM's layout a class's vectors have a coefficient against each of the other classes.
    others, ends = len(coefficients), np.cumsum([0, *parts["counts"]]).tolist()
    shares = [
        kernel.column_range(start, stop) @ coefficients[:, start:stop].T
        if stop > start
        else kernel.column_range(0, 1) @ np.zeros((1, others))
        for start, stop in pairwise(ends)
    ]
    first, second = np.transpose(list(combinations(range(others + 1), 2)))
    joined = join(shares, kernel.graph)
    return joined.columns(first * others + second - 1) + joined.columns(second * others + first)


def _squared_norms(rows: Tensor) -> Tensor:
    return (rows * rows).sum(1, keep=True)


def _rbf(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    # Without centring, an offset would cancel the distances' digits.
    centre = np.median(support, axis=0)
    rows, support = rows - centre, support - centre
    distances = rows @ (-2 * support.T) + _squared_norms(rows) + (support**2).sum(axis=1)
    return (distances.apply("Max", 0.0) * -parts["gamma"]).apply("Exp")


def _polynomial(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    return (rows @ support.T * parts["gamma"] + parts["coef0"]).apply("Pow", float(parts["degree"]))


def _sigmoid(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    return (rows @ support.T * parts["gamma"] + parts["coef0"]).apply("Tanh")


def _tanimoto(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    products = rows @ support.T
    unions = _squared_norms(rows) + (support**2).sum(axis=1) - products
    return (unions > 0.0).where(products / unions, 1.0)


def _laplacian(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    return ((rows.with_axis(1) - support).apply("Abs").sum(2) * -parts["gamma"]).apply("Exp")


def _chi2(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    left, right = rows.with_axis(1), rows.graph.constant(support)
    differences = left - right
    # Where the sum is 0, so is the difference.
    terms = differences * differences / (left + right).apply("Max", np.finfo(np.float64).tiny)
    return (terms.sum(2) * -parts["gamma"]).apply("Exp")


def _intersection(rows: Tensor, support: Floats, parts: _Parts) -> Tensor:
    return rows.with_axis(1).apply("Min", support).sum(2)


_KERNELS = {
    "rbf": _rbf,
    "poly": _polynomial,
    "sigmoid": _sigmoid,
    "tanimoto": _tanimoto,
    "laplacian": _laplacian,
    "chi2": _chi2,
    "intersection": _intersection,
}
# These are no matrix product, so they need a value for each row, vector and feature.
_ELEMENTWISE = ("laplacian", "chi2", "intersection")

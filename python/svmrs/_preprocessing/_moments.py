"""The weighted means and standard deviations of columns that have gaps."""

from typing import Any

import numpy as np

from svmrs._data.containers import is_sparse, take
from svmrs._data.types import Floats

# Dense columns are taken this many values at a time, which bounds the temporary arrays.
_BLOCK_VALUES = 1 << 20
# A deviation below this share of the values' size is the rounding error of a constant column.
_ROUNDING = 1e-14


def column_moments(numbers: Any, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean, and its deviation once the mean fills its gaps; 1 if it is constant."""
    rows = np.flatnonzero(weights)
    shares = weights[rows] / weights.max()
    shares /= shares.sum()
    if is_sparse(numbers):
        means, deviations = _sparse_moments(take(numbers, rows), shares)
    else:
        means, deviations = np.empty((2, numbers.shape[1]))
        step = max(_BLOCK_VALUES // len(rows), 1)
        for start in range(0, numbers.shape[1], step):
            block = slice(start, start + step)
            lines = np.ascontiguousarray(numbers[:, block].T[:, rows])
            means[block], deviations[block] = _dense_moments(lines, shares)
    return means, np.where(deviations > _ROUNDING * np.abs(means), deviations, 1.0)


def _units(sizes: Floats) -> Floats:
    """Powers of two to divide the columns by, so that no square overflows or vanishes."""
    return np.ldexp(1.0, np.frexp(sizes)[1] - 1)


def _ratio(sums: Floats, totals: Floats) -> Floats:
    return np.divide(sums, totals, out=np.zeros(len(sums)), where=totals > 0)


def _dense_moments(lines: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """`lines` has a row for each column, and is overwritten."""
    is_present = ~np.isnan(lines)
    lines[~is_present] = 0
    units = _units(np.abs(lines).max(axis=1))
    lines /= units[:, None]
    means = _ratio((lines * shares).sum(axis=1), (is_present * shares).sum(axis=1))
    lines -= means[:, None]
    lines *= is_present
    return units * means, units * np.sqrt((lines * lines * shares).sum(axis=1))


def _sparse_moments(matrix: Any, shares: Floats) -> tuple[Floats, Floats]:
    columns, width = matrix.indices, matrix.shape[1]
    entry_shares = np.repeat(shares, np.diff(matrix.indptr))

    def total(terms: Any) -> Floats:
        return np.bincount(columns, entry_shares * terms, width).astype(np.float64)

    is_present = ~np.isnan(matrix.data)
    values, sizes = np.where(is_present, matrix.data, 0.0), np.zeros(width)
    np.maximum.at(sizes, columns, np.abs(values))
    units = _units(sizes)
    values /= units[columns]
    has_zeros = np.bincount(columns, minlength=width) < len(shares)
    zeros = np.maximum(1 - total(1.0), 0) * has_zeros
    means = _ratio(total(values), total(is_present) + zeros)
    variances = total(is_present * (values - means[columns]) ** 2) + zeros * means**2
    return units * means, units * np.sqrt(variances)

"""From a data file's rows to what the core takes.

The commands read every file from index 0, so that a column is an index, as it is to LIBSVM.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from svmrs._data.types import Floats
from svmrs.commands._console import source
from svmrs.data_files._rows import Rows, read_rows

if TYPE_CHECKING:
    from svmrs._core import _Csr


def read_data(name: str, threads: int | None) -> Rows:
    """A whole data file, which must have samples."""
    rows = read_rows(source(name), zero_based=True, threads=threads)
    if not len(rows.labels):
        raise ValueError(f"{rows.file}: it has no samples")
    return rows


def uses_index_zero(rows: Rows) -> bool:
    return not rows.samples[1].all()


def features(rows: Rows, *, zero_based: bool) -> _Csr:
    """The samples, with index 0 or index 1 as the first column."""
    values, indices, starts, width = rows.samples
    if zero_based:
        return rows.samples
    if uses_index_zero(rows):
        cause = "index 0 is used, but the first feature is index 1; pass --zero-based"
        raise rows.error(rows.first_row_with(indices == 0), f"{cause} if the file counts from 0")
    return values, indices - np.uint32(1), starts, max(width - 1, 0)


def kernel_table(rows: Rows) -> Floats:
    """A precomputed kernel's lines, ``label 0:number 1:K1 ... L:KL``, without their labels."""
    values, _, starts, width = rows.samples
    incomplete = np.diff(starts) != max(width, 1)
    if incomplete.any():
        raise rows.error(
            incomplete.argmax(),
            "with a precomputed kernel each line needs 0:number and then every kernel value, "
            f"zeros included, up to index {max(width - 1, 1)}",
        )
    return np.asarray(values, np.float64).reshape(-1, width)


def training_kernel(rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """The square kernel matrix of the samples, and each one's place among the file's columns."""
    table = kernel_table(rows)
    numbers, largest = table[:, 0], table.shape[1] - 1
    wrong = (numbers < 1) | (numbers > largest) | (numbers % 1 != 0)
    if wrong.any():
        row = wrong.argmax()
        cause = f"0:{numbers[row]:g} must be the sample's number, from 1 to {largest}"
        raise rows.error(row, cause)
    indices = numbers.astype(np.uint32)
    return table.take(indices, axis=1), indices - np.uint32(1)

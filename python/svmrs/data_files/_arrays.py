"""Between data files and SciPy's matrices, which load on first use: the commands need none."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmrs import _core
from svmrs._config import thread_count
from svmrs._data.types import Features
from svmrs.data_files._rows import read_rows
from svmrs.data_files._streams import File, writing


def read_svmlight(
    path: File,
    *,
    n_features: int | None = None,
    zero_based: bool = False,
    n_jobs: int | None = None,
) -> tuple[Any, NDArray[np.float64]]:
    """Read a data file in the svmlight format that LIBSVM uses.

    Parameters
    ----------
    path : str, path or binary file
        A name that ends in ``.gz``, ``.bz2``, ``.xz`` or ``.zst`` is decompressed.
    n_features : int, default=None
        The width of X; by default, just enough for the largest index. Pass the training
        set's width when reading a test set.
    zero_based : bool, default=False
        Whether index 0 is the first column. Otherwise index 1 is, and index 0 is an error.
        It is never guessed, so two files that are read alike always line up.
    n_jobs : int, default=None
        The most threads to use; by default every core.

    Returns
    -------
    X : CSR matrix of shape (n_samples, n_features)
        The samples, in float64.
    y : ndarray of shape (n_samples,)
        Their labels or targets.

    Raises
    ------
    ValueError
        If the file is malformed, with its name, the line and the cause.
    """
    from svmrs._data.containers import from_matrix

    _check_zero_based(zero_based)
    if not (n_features is None or (isinstance(n_features, Integral) and 0 <= n_features <= 2**31)):
        raise ValueError(f"n_features must be an integer from 0 to 2^31; got {n_features!r}")
    rows = read_rows(path, zero_based=zero_based, threads=thread_count(n_jobs))
    values, columns, starts, width = rows.samples
    if n_features is not None and width > n_features:
        beyond = columns >= n_features
        index = int(columns[beyond.argmax()]) + (not zero_based)
        cause = f"index {index} is past n_features={n_features}; the file needs {width}"
        raise rows.error(rows.first_row_with(beyond), cause)
    return from_matrix((values, columns, starts, int(n_features or width))), rows.labels


def write_svmlight(
    path: File, X: Features, y: ArrayLike, *, zero_based: bool = False, n_jobs: int | None = None
) -> None:
    """Write a data file from which `read_svmlight` returns exactly X and y.

    If writing fails, an earlier file of that name stays whole.

    Parameters
    ----------
    path : str, path or binary file
        A name that ends in ``.gz``, ``.bz2``, ``.xz`` or ``.zst`` is compressed. The ending of
        any other compression, such as ``.zip``, is refused.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,)
        Numeric labels or targets.
    zero_based : bool, default=False
        Whether the first column gets index 0, rather than 1.
    n_jobs : int, default=None
        The most threads to use; by default every core.
    """
    from sklearn.utils import column_or_1d

    from svmrs._data.frames import naming_columns
    from svmrs._data.matrices import float_table, to_matrix

    if hasattr(path, "shape"):
        raise TypeError("the file comes first: write_svmlight(path, X, y)")
    _check_zero_based(zero_based)
    table = float_table(X, ensure_min_samples=0, ensure_min_features=0)
    given = column_or_1d(y)
    try:
        labels = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must be numeric, so encode the labels first: {error}") from None
    if given.dtype.kind in "iu" and (np.abs(labels) >= 2**53).any():
        raise ValueError("y has integers of 2^53 or more, which float64 rounds; encode them first")
    with writing(path) as stream, naming_columns(None, X):
        _core.svmlight.write(
            to_matrix(table), labels, stream.write, zero_based, thread_count(n_jobs)
        )


def _check_zero_based(zero_based: object) -> None:
    if not isinstance(zero_based, bool | np.bool_):
        raise ValueError(
            f"zero_based must be True or False; got {zero_based!r}. "
            "A guess could shift a test file's columns against its training file's"
        )

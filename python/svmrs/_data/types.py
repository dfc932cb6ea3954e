"""The types of the data that users pass, before and after it is checked."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
#: float32 or float64.
type Reals = NDArray[np.floating]
#: Class labels or regression targets, in the user's own type.
type Labels = NDArray[Any]
#: X as it is passed. With a callable kernel, the samples may be any objects.
type Features = ArrayLike | Table | Sequence[object]
#: X once it is checked.
type FloatTable = Reals | Sparse
#: The kernel values between two sets of samples, which come in the user's own container.
type KernelFunction = Callable[[Any, Any], ArrayLike | Sparse]


class Table(Protocol):
    """An array, a sparse matrix, a data frame or a Dask collection."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Sparse(Table, Protocol):
    """What svmrs uses of SciPy's sparse matrices. The three arrays are those of CSR."""

    data: Reals
    indices: NDArray[np.integer]
    indptr: NDArray[np.integer]

    def __getitem__(self, rows: slice, /) -> Sparse: ...

    def tocsr(self) -> Sparse: ...

    def toarray(self) -> Reals: ...


class Predictor(Protocol):
    """A fitted estimator, a pipeline or a search."""

    def predict(self, X: Features, /) -> Labels: ...

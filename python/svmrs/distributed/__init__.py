"""One exact SVM across machines, on Dask, which the extra ``dask`` installs."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from svmrs._lazy import on_first_use

if not find_spec("distributed"):
    raise ImportError('svmrs.distributed needs Dask; run pip install ".[dask]" in a clone of svmrs')

__all__ = ["fit", "predict"]

if TYPE_CHECKING:
    from svmrs.distributed._fit import fit
    from svmrs.distributed._predict import predict
else:
    # Workers import `_worker`, and need not load scikit-learn.
    __getattr__ = on_first_use(__name__, fit="_fit", predict="_predict")
